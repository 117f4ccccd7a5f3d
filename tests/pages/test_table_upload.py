"""The Data page: uploading tables, project files and saved models, and setting read options."""

import numpy as np
import pytest

from data.generate import generate_sample_customers
from segmentation.model.json_format import serialize_model
from segmentation.project import bundle
from tests.support.tables import SAMPLE_FEATURES

# The first 900 of the sample's 1,000 customers.
NEXT_SNAPSHOT = generate_sample_customers(1_000, 1, seed=1).head(900)


def test_sample_has_five_segments_by_salary_and_spending_score(loaded_dashboard):
    assert "5 segments" in loaded_dashboard.page_text
    loaded_dashboard.open_page("features")
    assert loaded_dashboard.find_widget("multiselect", "Features").value == SAMPLE_FEATURES


@pytest.mark.parametrize(
    ("data", "expected_code"),
    [(b"", "empty_file"), (b"a,b\n", "no_data_rows"), (b"%PDF-1.4", "not_a_table")],
)
def test_unreadable_file_shows_an_error_and_keeps_the_offers(loaded_dashboard, data, expected_code):
    loaded_dashboard.enter_offer(2, "VIP", 25)
    loaded_dashboard.open_page("data").upload_file("customers", data)
    loaded_dashboard.assert_message(expected_code)
    assert loaded_dashboard.get_offer(2) == ("VIP", 25)


def test_invalid_header_row_shows_an_error_and_keeps_the_offers(loaded_dashboard):
    loaded_dashboard.enter_offer(2, "VIP", 25).open_page("data", "How it was read")
    loaded_dashboard.set_widget_value("number_input", "Header row", 5_000)
    loaded_dashboard.assert_message("empty_header_row", row_number=5_000)
    assert loaded_dashboard.get_offer(2) == ("VIP", 25)


def test_date_order_option_changes_the_parsed_dates(dashboard):
    data = b"id,spend,seen\na,1,01/02/2024\nb,9,03/02/2024\nc,4,02/02/2024\n"
    dashboard.upload_file("customers", data).open_page("data", "How it was read")
    dashboard.set_widget_value("selectbox", "Date order", "day-first")
    days = dashboard.project.prepared_table.table.parse_dates("seen").numbers
    assert np.ptp(days) == 2


def test_second_upload_is_cancelled_or_added_as_a_snapshot(loaded_dashboard):
    loaded_dashboard.enter_offer(2, "VIP", 25).open_page("data")
    loaded_dashboard.upload_file("customers", NEXT_SNAPSHOT).click_button("Cancel")
    assert "1,000 customers" in loaded_dashboard.page_text

    loaded_dashboard.upload_file("customers", NEXT_SNAPSHOT)
    loaded_dashboard.click_button("Refit and keep my offers")
    assert "900 customers" in loaded_dashboard.page_text
    assert loaded_dashboard.get_offer(2) == ("VIP", 25)
    loaded_dashboard.open_page("segments", "Who moved")
    transition_counts = {metric.label: metric.value for metric in loaded_dashboard.app.metric}
    assert transition_counts["Left"] == "100"
    assert transition_counts["Joined"] == "0"


def test_second_upload_starts_a_separate_project(loaded_dashboard):
    loaded_dashboard.enter_offer(2, "VIP", 25).open_page("data")
    loaded_dashboard.upload_file(
        "customers", generate_sample_customers(300, 1, seed=1), "other.csv"
    )
    loaded_dashboard.click_button("Start a new project")
    segment_name, _ = loaded_dashboard.get_offer(2)
    assert segment_name != "VIP"
    project_names = loaded_dashboard.find_widget("selectbox", "Project").options
    assert project_names == ["generated sample customers", "other"]

    loaded_dashboard.open_page("data").click_button("Try sample customers")
    assert loaded_dashboard.get_offer(2) == ("VIP", 25)


def test_reactivated_snapshot_has_its_earlier_offers(loaded_dashboard):
    first_digest = loaded_dashboard.project.active_snapshot.source.upload.digest
    loaded_dashboard.enter_offer(2, "VIP", 25).open_page("data")
    loaded_dashboard.upload_file("customers", NEXT_SNAPSHOT)
    loaded_dashboard.click_button("Refit and keep my offers").enter_offer(2, "VIP", 3)
    loaded_dashboard.open_page("data").set_widget_value("selectbox", "period", first_digest)
    assert "1,000 customers" in loaded_dashboard.page_text
    assert loaded_dashboard.get_offer(2) == ("VIP", 25)


def test_project_file_opens_as_a_new_project(loaded_dashboard):
    loaded_dashboard.enter_offer(2, "VIP", 25)
    project_file = bundle.pack_project(loaded_dashboard.project, include_rows=True)
    loaded_dashboard.enter_offer(2, "Later", 1)
    loaded_dashboard.open_page("data").upload_file("customers", project_file, "project.zip")
    assert loaded_dashboard.get_offer(2) == ("VIP", 25)
    assert len(loaded_dashboard.find_widget("selectbox", "Project").options) == 2


def test_saved_model_replaces_the_offers_only_after_a_refit(loaded_dashboard, model):
    model_json = serialize_model(model.with_offer(3, name="Savers", discount_pct=9))
    loaded_dashboard.open_page("data").upload_file("saved", model_json, "model.json")
    segment_name, _ = loaded_dashboard.get_offer(3)
    assert segment_name != "Savers"

    loaded_dashboard.open_page("data")
    loaded_dashboard.click_button("Refit this table, keeping the saved names and offers")
    assert loaded_dashboard.get_offer(3) == ("Savers", 9)
    assert loaded_dashboard.project.state.opened is None
