"""Parsed values and default features of public files, against independently computed values."""

import numpy as np
import pandas as pd
import pytest

import segmentation as sg
from segmentation.parsing.dates import format_iso_date
from segmentation.schema.orders.recognition import is_likely_order_log
from segmentation.schema.table import Table
from tests.support.public_files import read_public_customers
from tests.support.tables import read_dates, read_numbers


@pytest.mark.parametrize(
    ("name", "row_count", "column", "mean", "blank_count", "non_features"),
    [
        ("mall", 200, "Annual Income (k$)", 60.56, 0, {"CustomerID", "Genre"}),
        ("wholesale", 440, "Fresh", 12000.30, 0, {"Channel", "Region"}),
        ("credit_cards", 8950, "MINIMUM_PAYMENTS", 864.21, 313, {"CUST_ID"}),
        ("telco", 7043, "TotalCharges", 2283.30, 11, {"customerID", "Churn", "gender"}),
        ("coded_categories", 2000, "Income", 120954.42, 0, {"ID"}),
        ("bank_pt", 10127, "Limite", 8631.95, 0, {"CLIENTNUM", "Educação"}),
        ("churn_ru", 4431, "income", 50318.09, 4, {"churn"}),
        ("marketing_campaign", 2240, "Income", 52247.25, 24, {"ID", "Z_Revenue", "Response"}),
        ("marketing_data", 2240, "Income", 52247.25, 24, {"ID", "Dt_Customer"}),
        ("bank", 4521, "balance", 1422.66, 0, {"y"}),
        ("german_credit_data", 1000, "Credit amount", 3271.26, 0, {"column_1", "Job"}),
    ],
)
def test_customer_file_is_parsed_and_labeled_with_default_features(
    corpus, name, row_count, column, mean, blank_count, non_features
):
    table = read_public_customers(corpus, name)
    assert len(table) == row_count
    assert not is_likely_order_log(Table.from_frame(table))

    numbers = read_numbers(table, column).numbers
    assert np.isnan(numbers).sum() == blank_count
    assert np.nanmean(numbers) == pytest.approx(mean, abs=0.005)

    model = sg.fit(table, k=2, max_k=2)
    assert column in model.features
    assert non_features <= set(table) - set(model.features)
    pd.testing.assert_frame_equal(model.label(table)[list(table)], table)


@pytest.mark.parametrize(
    "name", ["marketing_campaign", "marketing_data"], ids=["day-first", "month-first"]
)
def test_date_order_is_detected(corpus, name):
    day_numbers = read_dates(read_public_customers(corpus, name), "Dt_Customer").numbers
    assert format_iso_date(day_numbers.min()) == "2012-07-30"
    assert format_iso_date(day_numbers.max()) == "2014-06-29"


def test_cp1251_text_is_decoded(corpus):
    assert "Женский" in set(read_public_customers(corpus, "churn_ru")["gender"])


@pytest.mark.parametrize(
    ("path", "non_features"),
    [
        ("customers/airline.csv.gz", {"enrollment_month", "enrollment_year", "loyalty_number"}),
        ("campaigns/hillstrom.csv.gz", {"treatment", "visit", "conversion", "spend"}),
        ("campaigns/investment_emails.csv.gz", {"em1", "em2", "em3", "converted"}),
    ],
)
def test_ids_date_parts_treatments_and_outcomes_are_not_default_features(
    corpus, path, non_features
):
    table = sg.read_table(corpus / path)
    model = sg.fit(table, k=2, max_k=2)
    assert non_features <= set(table) - set(model.features)
    assert model.apply(table).question is None
