"""Preparing a campaign in the dashboard: offer text, appended orders and limited lists."""

import pytest

import segmentation as sg
from segmentation.project import downloads
from tests.support.campaigns import (
    SEND_DATE,
    generate_order_log,
    list_offered_ids,
    select_orders_before,
)
from tests.support.messages import find_codes
from tests.support.tables import parse_csv_rows


def test_offer_editor_rejects_a_formula(loaded_dashboard):
    dashboard = loaded_dashboard.open_page("offers")
    dashboard.set_widget_value("text_input", "offer-1-", "=10 off")
    assert find_codes(dashboard.page_text)["text_is_formula"] == {"value": "=10 off"}
    dashboard.set_widget_value("text_input", "offer-1-", "-10% on everything")
    assert "text_is_formula" not in find_codes(dashboard.page_text)
    assert dashboard.project.model.get_segment(1).offer == "-10% on everything"


def test_monthly_orders_can_be_appended_and_removed(dashboard):
    log = select_orders_before(generate_order_log(600), "2023-04-01")
    history = select_orders_before(log, SEND_DATE)
    dashboard.upload_file("customers", history)
    dashboard.open_page("offers", "Date and limits").project.set_state_fields(rest_days=5)
    dashboard.open_page("data").upload_file("customers", log.drop(history.index))

    dashboard.click_button("Add them to the earlier orders")
    total_spend = dashboard.project.segmented.table["total_spend"].sum()
    assert total_spend == pytest.approx(log["amount"].sum())

    dashboard.click_button("Remove it")
    total_spend = dashboard.project.segmented.table["total_spend"].sum()
    assert total_spend == pytest.approx(history["amount"].sum())


def test_export_page_renders_a_list_with_a_recipient_limit(dashboard):
    project = dashboard.click_button("Try sample orders").project
    project.set_state_fields(assumptions=sg.Assumptions(at_most=50))
    for tab in ("Other files", "Columns", "SQL"):
        dashboard.open_page("export", tab)
    assert len(list_offered_ids(parse_csv_rows(downloads.export_csv(project)))) == 50
