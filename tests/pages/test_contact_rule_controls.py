"""Consent questions and contact rules in the dashboard, and their effect on the exports."""

import numpy as np
import pandas as pd

from segmentation.project import downloads
from tests.support.tables import SAMPLE_FEATURES, SAMPLE_PATH, parse_csv_rows

ROW_COUNT = 120


def make_customers(column_name, cycled_values):
    """Return `ROW_COUNT` customers with an extra column that cycles through `cycled_values`."""
    table = pd.read_csv(SAMPLE_PATH, usecols=["customer_id", *SAMPLE_FEATURES], nrows=ROW_COUNT)
    table[column_name] = np.resize(cycled_values, ROW_COUNT)
    return table


def test_consent_question_blocks_downloads_but_not_segments(dashboard):
    dashboard.upload_file("customers", make_customers("gdpr", ["yes", "no", "no"]))
    assert "120 customers in" in dashboard.open_page("segments").page_text
    dashboard.open_page("offers").assert_message("ambiguous_consent_column", column="gdpr")
    dashboard.open_page("export").assert_message("ambiguous_consent_column", column="gdpr")
    assert not dashboard.app.get("download_button")
    assert "40 of 120" in dashboard.page_text

    dashboard.click_button("answer contact")
    assert dashboard.app.get("download_button")
    assert dashboard.project.segmented.get_suppressed_mask().sum() == 80


def test_rule_is_edited_per_value_and_dropped(dashboard):
    dashboard.upload_file("customers", make_customers("newsletter", ["yes", "no", ""]))
    dashboard.open_page("offers", "Who is contacted")
    assert "40 of 120 customers" in dashboard.page_text
    dashboard.set_widget_value("checkbox", "contact newsletter (blank)", True)
    assert "80 of 120 customers" in dashboard.page_text
    dashboard.click_button("Drop this rule")
    assert "Everyone may be contacted" in dashboard.page_text


def test_added_rule_removes_offers_from_the_export(dashboard):
    dashboard.upload_file("customers", make_customers("responded", ["yes", "no"]))
    dashboard.open_page("offers", "Who is contacted")
    dashboard.set_widget_value("selectbox", "Add a rule", "responded")
    rows = parse_csv_rows(downloads.export_csv(dashboard.project))
    assert {row["responded"] for row in rows if row["offer"]} == {"no"}


def test_mailing_export_has_only_contactable_rows_and_mailing_columns(dashboard):
    table = make_customers("opt_out", ["yes", "no"])
    dashboard.upload_file("customers", table).open_page("export", "Columns")
    dashboard.click_button("Only what a mail tool needs")
    rows = parse_csv_rows(downloads.export_csv(dashboard.project))
    assert list(rows[0]) == ["customer_id", "segment", "segment_name", "discount_pct", "offer"]
    assert all(row["offer"] for row in rows)
    contactable_ids = set(table["customer_id"][table["opt_out"] == "no"])
    assert {row["customer_id"] for row in rows} <= contactable_ids
