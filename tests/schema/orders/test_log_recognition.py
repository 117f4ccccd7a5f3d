"""Classification of a table as an order log or as one row per customer."""

import pytest

from tests.support.order_aggregation import (
    SIGNUP_DATE_LOG,
    fit_and_label,
    fit_with_k,
    make_uniform_log,
)
from tests.support.tables import compute_order_totals, read_inline_table

CUSTOMER_TABLES = {
    "payment_counts": (
        "id,Email,Created (UTC),Total Spend,Payments / "
        "c1,a@x.test,2025-03-01,10,1 / c2,b@x.test,2025-03-02,90,4"
    ),
    "repeated_agent_id": (
        "customer_id,agent_id,date,revenue,age / 1,7,2025-03-01,10,30 / 2,7,2025-03-02,90,41"
    ),
    "signup_date": (
        "customer,signup_date,amount / a,2025-03-01,10 / a,2025-03-02,10 / b,2025-03-02,90"
    ),
    "lifetime_spend_and_last_order": (
        "customer,order_id,order_date,lifetime_spend / a,11,2025-03-01,900 / "
        "b,12,2025-03-02,40 / c,13,2025-03-05,70"
    ),
}


@pytest.mark.parametrize("name", CUSTOMER_TABLES)
def test_customer_table_is_not_aggregated(name):
    model = fit_with_k(read_inline_table(CUSTOMER_TABLES[name]), 2)
    assert model.recipe.summing is None


def test_billing_zip_is_neither_an_order_key_nor_a_feature():
    table = read_inline_table(
        "billing zip,spend / 75001,10 / 10002,20 / 94003,900 / 30004,950 / 2105,30 / 907,800"
    )
    model = fit_with_k(table, 2)
    assert model.recipe.summing is None
    assert list(model.features) == ["spend"]


def test_log_with_an_opened_date_is_aggregated():
    log = make_uniform_log().rename(columns={"date": "Opened"})
    assert compute_order_totals(fit_and_label(log)) == (8, 40, 400)


def test_rows_are_customers_disables_aggregation():
    labeled = fit_and_label(read_inline_table(SIGNUP_DATE_LOG), 2, rows_are_customers=True)
    assert labeled["customer"].tolist() == ["a", "a", "b"]
