"""The Offers page: offers, assumptions, costs, the control group and the outcome model."""

import io
import re

import pandas as pd
import pytest

from segmentation.project import downloads

REPORT_METRIC_PATTERN = r'<span class="muted">([^<]+)</span><b>([^<]+)</b>'


def read_exported_rows(dashboard):
    return pd.read_csv(io.BytesIO(downloads.export_csv(dashboard.project)))


@pytest.mark.parametrize(
    ("key", "text", "expected_code", "expected_values"),
    [
        ("name-1-", "vip", "duplicate_segment_name", {"segment": 2}),
        ("discount_pct-1-", "1,200", "invalid_number", {"value": "1,200"}),
        (
            "discount_pct-1-",
            "101",
            "invalid_parameter",
            {"parameter": "discount_pct", "limit": 100},
        ),
        ("assume margin_pct", "0", "invalid_parameter", {"parameter": "margin_pct", "value": 0}),
    ],
)
def test_invalid_edit_shows_an_error_and_leaves_the_state_unchanged(
    loaded_dashboard, key, text, expected_code, expected_values
):
    original_state = loaded_dashboard.enter_offer(2, "VIP", 25).project.state
    loaded_dashboard.set_widget_value("text_input", key, text)
    loaded_dashboard.assert_message(expected_code, **expected_values)
    assert loaded_dashboard.project.state == original_state


def test_typed_assumptions_are_stored(loaded_dashboard):
    expected = {
        "extra_sales_pct": 35,
        "average_revenue": 80,
        "revenue_days": 90,
        "campaign_days": 14,
    }
    loaded_dashboard.open_page("offers")
    for name, value in expected.items():
        loaded_dashboard.set_widget_value("text_input", f"assume {name}", str(value))
    actual = {name: getattr(loaded_dashboard.project.assumptions, name) for name in expected}
    assert actual == expected


def test_two_lifts_edited_in_one_rerun_are_both_stored(loaded_dashboard):
    loaded_dashboard.enter_offer(1, "A", 5).enter_offer(2, "B", 5)
    loaded_dashboard.find_widget("text_input", "expected-1-").set_value("50")
    loaded_dashboard.set_widget_value("text_input", "expected-2-", "70")
    assert loaded_dashboard.find_widget("text_input", "expected-1-").value == "50"
    assert loaded_dashboard.find_widget("text_input", "expected-2-").value == "70"


def test_page_report_and_workbook_show_the_same_metrics(loaded_dashboard):
    loaded_dashboard.open_page("offers", "Date and limits")
    loaded_dashboard.set_widget_value("text_input", "assume budget", "900")
    loaded_dashboard.enter_offer(2, "VIP", 12)
    loaded_dashboard.set_widget_value("text_input", "assume contact_cost", "0,1")
    loaded_dashboard.open_page("offers", "Control group")
    loaded_dashboard.set_widget_value("toggle", "Use a control group", True)
    loaded_dashboard.open_page("offers")
    page_metrics = {metric.label: metric.value for metric in loaded_dashboard.app.metric}
    assert {"Held back", "Cost of the offers", "Budget"} <= set(page_metrics)

    report = downloads.export_report(loaded_dashboard.project)
    assert dict(re.findall(REPORT_METRIC_PATTERN, report)) == page_metrics

    workbook = io.BytesIO(downloads.export_workbook(loaded_dashboard.project))
    sheets = pd.read_excel(workbook, sheet_name=None, dtype=str, engine="openpyxl")
    assert dict(sheets["Method"].head(len(page_metrics)).to_numpy()) == page_metrics
    total_cost = sheets["Offers"]["expected_cost"].astype(float).sum()
    assert f"{total_cost:,.0f}" == page_metrics["Cost of the offers"]

    loaded_dashboard.set_widget_value("toggle", "Show what the offers cost", False)
    assert "Cost" not in downloads.export_report(loaded_dashboard.project)


def test_control_share_and_draw_change_the_exported_control_group(loaded_dashboard):
    loaded_dashboard.open_page("offers", "Control group")
    loaded_dashboard.set_widget_value("toggle", "Use a control group", True)
    loaded_dashboard.set_widget_value("text_input", "control-1-", "50")
    rows = read_exported_rows(loaded_dashboard)
    is_control = rows["control_group"] == "yes"
    assert is_control[rows["segment"] == 1].mean() == pytest.approx(0.5, abs=0.06)
    assert is_control[rows["segment"] != 1].mean() == pytest.approx(0.1, abs=0.06)

    loaded_dashboard.set_widget_value("number_input", "Draw", 7)
    redrawn_rows = read_exported_rows(loaded_dashboard)
    assert redrawn_rows["control_group"].tolist() != rows["control_group"].tolist()


def test_selected_outcome_adds_a_likelihood_to_the_export(loaded_dashboard):
    loaded_dashboard.open_page("offers", "Likely to respond")
    loaded_dashboard.set_widget_value("selectbox", "outcome", "responded")
    likelihoods = read_exported_rows(loaded_dashboard).groupby("responded")["likelihood"].mean()
    assert likelihoods["yes"] > 1.2 * likelihoods["no"]
