"""Aggregation of public order logs, against totals that were computed without this project."""

import pandas as pd
import pytest

import segmentation as sg
from segmentation.schema.orders.recognition import is_likely_order_log
from segmentation.schema.table import Table
from tests.support.messages import assert_notice, raises_code
from tests.support.public_files import ORDER_LOG_TOTALS, get_order_log_path, read_public_customers
from tests.support.tables import compute_order_totals


def test_cdnow_totals(corpus):
    orders = sg.read_table(corpus / "orders" / "cdnow.txt")
    assert is_likely_order_log(Table.from_frame(orders))
    customers = sg.rfm(orders)
    assert list(customers)[:4] == ["customer_id", "recency_days", "order_count", "total_spend"]
    assert len(customers) == 23570
    assert round(customers["total_spend"].sum(), 2) == 2500315.63
    assert customers.iloc[2, :4].tolist() == ["00003", 33, 6, 156.46]
    assert_notice(customers, "orders_aggregated", as_of="1998-06-30")


def test_online_retail_day_totals_exclude_rows_without_a_customer(corpus):
    customers = sg.rfm(sg.read_table(corpus / "orders" / "online_retail_day.csv"))
    assert len(customers) == 98
    assert round(customers["total_spend"].sum(), 2) == 46051.26
    assert customers.iloc[0, :4].tolist() == ["17850.0", 0, 10, 1499.34]
    assert_notice(customers, "order_rows_excluded", row_count=1_140)


@pytest.mark.parametrize("name", ORDER_LOG_TOTALS)
def test_labeled_customers_have_the_log_totals(corpus, name):
    orders = sg.read_table(get_order_log_path(corpus, name))
    labeled = sg.fit(orders, k=2, max_k=2).label(orders)
    assert compute_order_totals(labeled) == ORDER_LOG_TOTALS[name]


def test_fit_command_output_has_the_log_totals(corpus, cli):
    path = get_order_log_path(corpus, "grocer")
    result = cli("fit", path, "--k", 2, "--max-k", 2, "--out", "labeled.csv")
    assert result.exit_code == 0
    assert compute_order_totals(pd.read_csv("labeled.csv")) == ORDER_LOG_TOTALS["grocer"]


def test_monthly_and_yearly_amounts_raise_a_question(corpus):
    with raises_code("ambiguous_amount_column") as exception_info:
        sg.fit(sg.read_table(get_order_log_path(corpus, "subscriptions")))
    effects = {answer.choices["amount"]: answer.effect for answer in exception_info.value.answers}
    assert "500 customers, 5,000 orders, 11,338,747" in effects["mrr_amount"]


def test_household_attributes_are_joined_to_the_grocer_log(corpus):
    orders = sg.read_table(get_order_log_path(corpus, "grocer"))
    households = read_public_customers(corpus, "grocer_households")
    model = sg.fit(orders, join=households, k=2, max_k=2)
    assert_notice(model, "join_summary", matched_count=801, row_count=2_377)
