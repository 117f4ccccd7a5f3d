"""Small order logs, and functions that aggregate a log and select its totals."""

import numpy as np
import pandas as pd
import pytest

import segmentation as sg
from tests.support.shop_exports import round_trip_csv
from tests.support.tables import CASES_DIRECTORY, REPOSITORY_ROOT, compute_order_totals

SAMPLE_LOG_PATH = REPOSITORY_ROOT / "data" / "orders.csv"

# Inputs for `read_inline_table`. The first has returns, and a row with no customer.
LINE_ITEM_LOG = (
    "Invoice No,Customer ID,Ship Date,Order Date,Order Status,Qty,Unit Price / "
    "A1,007,2024-02-05,2024-01-01,paid,2,10 / A1,007,2024-02-05,2024-01-01,paid,1,5 / "
    "A2,007,2024-02-05,2024-01-21,paid,1,30 / C3,007,2024-02-05,2024-01-30,paid,-1,10 / "
    "A4,07,2024-02-05,2024-01-31,paid,3,2.5 / A5,,2024-02-05,2024-01-15,paid,1,99 / "
    "C6,9,2024-02-05,2024-01-11,paid,-1,4"
)
STATUS_LOG = (
    "customer,date,amount,status,refunded amount / a,2025-03-01,10,paid,0 / "
    "a,2025-03-08,90,cancelled,0 / b,2025-03-02,50,refunded,50"
)
SIGNUP_DATE_LOG = (
    "customer,customer_since,ordered,amount / a,2020-01-01,2025-03-01,10 / "
    "a,2020-01-01,2025-03-09,10 / b,2024-01-01,2025-03-02,9"
)
FIRST_LINE_TOTAL_LOG = (
    "Name,Email,Paid at,Subtotal,Total,Created at,Lineitem price / "
    "#1,a@x.test,2025-03-01,30,35,2025-03-01,10 / #1,a@x.test,,,,2025-03-01,20 / "
    "#2,b@x.test,,8,9,2025-03-05,8"
)
AMBIGUOUS_AMOUNT_LOG = (
    "customer,date,Total,Net / a,2025-01-01,12,10 / a,2025-02-01,24,20 / b,2025-02-02,6,5"
)


def read_case(name):
    return sg.read_table(CASES_DIRECTORY / f"{name}.csv")


def make_uniform_log(**extra_columns):
    """Return 40 orders of 10 by 8 customers. The values of `extra_columns` repeat cyclically."""
    columns = {
        "order_id": range(101, 141),
        "customer_id": list("abcdefgh") * 5,
        "date": pd.date_range("2025-01-01", periods=40).date,
        "total": 10.0,
    }
    columns |= {header: np.resize(cells, 40) for header, cells in extra_columns.items()}
    return round_trip_csv(pd.DataFrame(columns))


def fit_with_k(table, k, **options):
    """Fit `k` segments without searching any larger K, which saves time."""
    return sg.fit(table, k=k, max_k=max(k, 2), **options)


def fit_and_label(table, k=1, **options):
    """Fit and label `table`. Unlike `rfm`, this has to recognize that it is an order log."""
    return fit_with_k(table, k, **options).label(table)


def get_rfm_rows(customers):
    """Return [id, recency_days, order_count, total_spend] for each customer."""
    return customers.iloc[:, :4].to_numpy().tolist()


def get_customer_totals(customers):
    """Return {lowercase id: (order_count, total_spend)}."""
    totals = zip(customers["order_count"], customers["total_spend"], strict=True)
    return dict(zip(customers.iloc[:, 0].str.lower(), totals, strict=True))


def compute_log_totals(log, **options):
    """Return the customer count, order count and total spend of `rfm(log, **options)`."""
    return compute_order_totals(sg.rfm(log, **options))


def capture_question(log, code):
    """Assert that `rfm(log)` raises a question with `code`, and return the question."""
    with pytest.raises(sg.Question) as exception_info:
        sg.rfm(log)
    assert exception_info.value.code == code
    return exception_info.value


def compute_totals_per_answer(log, code):
    """Return `compute_log_totals` under each answer to the question `code` that `log` raises."""
    answers = capture_question(log, code).answers
    return [compute_log_totals(log, answers=[answer]) for answer in answers]
