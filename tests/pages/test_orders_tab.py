"""The Orders tab of the Data page: reconciliation, aggregation options and questions."""

import re

import pandas as pd
import pytest

from tests.support.tables import REPOSITORY_ROOT, compute_order_totals

SAMPLE_LOG = pd.read_csv(REPOSITORY_ROOT / "data" / "orders.csv")


def test_reconciliation_and_forecast_are_shown(dashboard):
    dashboard.click_button("Try sample orders").open_page("data", "Orders")
    reconciliation = dashboard.app.dataframe[0].value
    expected_amount = (SAMPLE_LOG["quantity"] * SAMPLE_LOG["unit_price"]).sum()
    assert reconciliation["Count"].sum() == len(SAMPLE_LOG)
    assert reconciliation["Amount"].sum() == pytest.approx(expected_amount)
    aggregation = dashboard.project.prepared_table.recipe.summing
    assert aggregation.backtest
    assert aggregation.forecast_sentence in dashboard.page_text


def test_as_of_date_and_aggregation_are_changed_and_restored(dashboard):
    log = SAMPLE_LOG.tail(2_000)
    dashboard.upload_file("customers", log).open_page("data", "Orders")
    original_header = dashboard.app.header[0].value
    dashboard.assert_message("orders_aggregated", as_of="2025-12-31")

    dashboard.set_widget_value("date_input", "As of", "2025-11-30")
    dashboard.assert_message("orders_aggregated", as_of="2025-11-30")
    dashboard.click_button("Use the last date again")
    dashboard.assert_message("orders_aggregated", as_of="2025-12-31")

    dashboard.set_widget_value("toggle", "is log", False)
    assert "2,000 customers" in dashboard.page_text
    dashboard.set_widget_value("toggle", "is log", True)
    assert dashboard.app.header[0].value == original_header


def test_amount_level_and_statuses_change_the_total(dashboard):
    data = (
        b"order,customer,date,amount,status\n"
        b"1,a,2025-03-01,30,paid\n"
        b"1,a,2025-03-01,30,paid\n"
        b"2,b,2025-03-02,8,paid\n"
        b"3,b,2025-03-03,90,cancelled\n"
    )
    dashboard.upload_file("customers", data).open_page("data", "Orders")
    dashboard.assert_message("ambiguous_amount_level", column="amount")
    dashboard.set_widget_value("selectbox", "The amount is per", "order")
    dashboard.assert_message("orders_aggregated", total_amount=38)
    dashboard.set_widget_value("multiselect", "status", ["paid", "cancelled"])
    dashboard.assert_message("orders_aggregated", total_amount=128)


def test_amount_column_question_is_answered_with_one_click(dashboard):
    data = b"customer,date,Total,Net\na,2025-01-01,12,10\na,2025-02-01,24,20\nb,2025-02-02,6,5\n"
    dashboard.upload_file("customers", data)
    dashboard.assert_message("ambiguous_amount_column")
    # The total of "Net" is shown beside its answer.
    assert re.search(r"\b35\b", dashboard.page_text)

    (answer_label,) = [button.label for button in dashboard.app.button if "Net" in button.label]
    dashboard.click_button(answer_label)
    assert compute_order_totals(dashboard.project.segmented.to_labeled_frame()) == (2, 3, 35)
    assert 'Spend is "Net"' in dashboard.open_page("data", "Orders").page_text
