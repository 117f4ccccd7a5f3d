"""Aggregation of an order log into recency, order count and spend per customer."""

import pandas as pd
import pytest

import segmentation as sg
from segmentation.orders.queries import LineDisposition
from tests.support.messages import assert_notice, raises_code
from tests.support.order_aggregation import (
    LINE_ITEM_LOG,
    SAMPLE_LOG_PATH,
    SIGNUP_DATE_LOG,
    fit_and_label,
    get_customer_totals,
    get_rfm_rows,
)
from tests.support.shop_exports import round_trip_csv
from tests.support.tables import read_inline_table


def test_rfm_sums_lines_subtracts_returns_and_excludes_rows_without_a_customer():
    customers = sg.rfm(read_inline_table(LINE_ITEM_LOG))
    assert get_rfm_rows(customers) == [["007", 10, 2, 45], ["07", 0, 1, 7.5], ["9", 20, 0, -4]]
    entry = {"disposition": LineDisposition.NO_CUSTOMER, "row_count": 1, "total_amount": 99}
    assert_notice(customers, "order_rows_excluded", entries=[entry])


def test_as_of_excludes_later_orders():
    customers = sg.rfm(read_inline_table(LINE_ITEM_LOG), as_of="2024-01-10")
    assert get_rfm_rows(customers) == [["007", 9, 1, 25]]
    entries = [
        {"disposition": LineDisposition.AFTER_AS_OF, "row_count": 4, "total_amount": 23.5},
        {"disposition": LineDisposition.NO_CUSTOMER, "row_count": 1, "total_amount": 99},
    ]
    assert_notice(customers, "order_rows_excluded", entries=entries)


def test_look_back_excludes_earlier_orders_and_keeps_their_customers():
    customers = sg.rfm(read_inline_table(SIGNUP_DATE_LOG), look_back=5)
    assert get_customer_totals(customers) == {"a": (1, 10), "b": (0, 0)}


def test_rfm_accepts_float_ids_and_timezone_aware_timestamps():
    timestamps = ["2024-01-01 10:00", "2024-01-03 09:00", "2024-01-02 00:00"]
    log = pd.DataFrame(
        {
            "customer": [12345678901.0, 12345678901.0, None],
            "when": pd.to_datetime(timestamps, utc=True),
            "amount": [1, 2, 4],
        }
    )
    assert get_rfm_rows(sg.rfm(log)) == [["12345678901", 0, 2, 3]]


@pytest.mark.parametrize(
    ("options", "code", "expected_values"),
    [
        ({"as_of": "01/02/2024"}, "invalid_date", {"value": "01/02/2024"}),
        ({"as_of": "2020-01-01"}, "no_customers_in_log", {"as_of": "2020-01-01"}),
        (
            {"date": "Order Status"},
            "column_type_mismatch",
            {"column": "Order Status", "expected_type": "date"},
        ),
        ({"customer": "buyer"}, "column_not_found", {"columns": ["buyer"]}),
        ({"look_back": 0}, "invalid_parameter", {"parameter": "look_back", "value": 0}),
        ({"amount_per": "day"}, "invalid_parameter", {"parameter": "amount_per", "value": "day"}),
    ],
)
def test_rfm_rejects_invalid_option(options, code, expected_values):
    with raises_code(code, **expected_values):
        sg.rfm(read_inline_table(LINE_ITEM_LOG), **options)


def test_undated_order_is_summed_but_does_not_affect_recency():
    log = read_inline_table(
        "customer,date,amount / a,2025-03-01,10 / a,,5 / b,2025-03-04,1 / b,2025-03-03,1"
    )
    customers = sg.rfm(log)
    assert get_rfm_rows(customers)[0] == ["a", 3, 2, 15]
    assert_notice(customers, "undated_rows_counted", row_count=1)


@pytest.mark.parametrize(("outlier_date", "row_count"), [("2052-03-01", 1), ("1970-01-01", 6)])
def test_outlier_dates_do_not_affect_other_customers(outlier_date, row_count):
    log = pd.read_csv(SAMPLE_LOG_PATH)
    outliers = log.head(row_count).assign(
        order_id="X", customer_id="outlier", order_date=outlier_date
    )
    labeled = fit_and_label(round_trip_csv(pd.concat([log, outliers])))
    other_customers = labeled.query("customer_id != 'outlier'")
    expected = sg.rfm(round_trip_csv(log))
    assert other_customers["recency_days"].tolist() == expected["recency_days"].tolist()
    assert other_customers["expected_spend"].notna().all()


def test_consent_attribute_takes_the_latest_of_many_changes():
    rows = [
        f"c{index % 3},2025-03-{index + 1:02},{index + 1},{'yes' if index % 2 else 'no'}"
        for index in range(27)
    ]
    log = read_inline_table(" / ".join(["customer,date,amount,accepts marketing", *rows]))
    assert sg.rfm(log)["accepts marketing"].tolist() == ["no", "yes", "no"]


def test_note_names_the_failed_line_filter_or_customer_filter():
    log = read_inline_table(
        "customer,date,amount / a,2025-03-01,1 / b,2025-03-02,9 / c,2025-03-03,50 / d,2025-03-03,60"
    )
    labeled = fit_and_label(log, where=["amount > 5", "total_spend > 20"])
    assert labeled["note"].tolist() == [
        "No segment: does not meet amount > 5",
        "No segment: does not meet total_spend > 20",
        "",
        "",
    ]
