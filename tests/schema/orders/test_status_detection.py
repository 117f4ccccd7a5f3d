"""Detection of the columns and values that mark a row as cancelled, refunded or not a sale."""

import pytest

import segmentation as sg
from tests.support.order_aggregation import (
    STATUS_LOG,
    compute_log_totals,
    compute_totals_per_answer,
    fit_and_label,
    get_customer_totals,
    make_uniform_log,
    read_case,
)
from tests.support.tables import read_inline_table

# The log, and the order count and total spend by customer.
STATUS_LOGS = {
    "cancelled_and_refunded": (STATUS_LOG, {"a": (1, 10), "b": (0, 0)}),
    "chinese_statuses": (
        "店铺,买家,付款日期,订单状态,实付金额 / 甲,a,2025-03-01,交易成功,10 / "
        "甲,a,2025-03-04,退款成功,5 / 甲,b,2025-03-02,交易成功,9",
        {"a": (1, 10), "b": (1, 9)},
    ),
    "positive_refund_row": (
        "customer,date,type,amount / a,2025-03-01,sale,40 / a,2025-03-05,refund,15 / "
        "b,2025-03-02,sale,9",
        {"a": (1, 25), "b": (1, 9)},
    ),
    "refunded_order_with_negative_row": (
        "order,customer,date,status,total / 1,a,2025-03-01,refunded,40 / "
        "2,a,2025-03-05,refunded,-40 / 3,b,2025-03-02,completed,9",
        {"a": (0, 0), "b": (1, 9)},
    ),
}


def compute_reachable_spends(log, answers=()):
    """Return the total spend under every sequence of answers that starts with `answers`."""
    try:
        _, _, total_spend = compute_log_totals(log, answers=answers)
    except sg.Question as question:
        spends = set()
        for answer in question.answers:
            spends |= compute_reachable_spends(log, [*answers, answer])
        return spends
    return {total_spend}


@pytest.mark.parametrize("name", STATUS_LOGS)
def test_statuses_are_applied_without_options(name):
    text, expected = STATUS_LOGS[name]
    assert get_customer_totals(fit_and_label(read_inline_table(text))) == expected


@pytest.mark.parametrize(
    ("case_name", "expected_totals"),
    [
        ("marketplace_ledger", (12, 12, 600)),
        ("invoices_and_payments", (12, 12, 600)),
        ("payment_methods", (12, 24, 600)),
        ("on_hold", (12, 23, 1224)),
    ],
)
def test_only_sales_rows_are_summed(case_name, expected_totals):
    assert compute_log_totals(read_case(case_name)) == expected_totals


def test_refunded_order_with_a_refund_row_is_subtracted_once():
    _, _, total_spend = compute_log_totals(read_case("refund_twice"))
    assert total_spend == 600


def test_statuses_option_overrides_the_default_effect():
    customers = sg.rfm(read_inline_table(STATUS_LOG), statuses={"Cancelled": True})
    assert get_customer_totals(customers)["a"] == (2, 100)


def test_cancellation_date_excludes_an_order_and_blank_order_numbers_are_distinct():
    log = read_inline_table(
        "order,customer,date,amount,cancelled at / A1,a,2025-03-01,10, / "
        "A2,a,2025-03-02,90,2025-03-03 / ,a,2025-03-04,1, / ,a,2025-03-05,2, / "
        "A3,b,2025-03-05,7, / A4,b,2025-03-06,7,"
    )
    assert get_customer_totals(sg.rfm(log)) == {"a": (3, 13), "b": (2, 14)}


@pytest.mark.parametrize("null_marker", ["\\N", "0000-00-00 00:00:00"])
def test_database_null_marker_is_not_a_cancellation_date(null_marker):
    log = make_uniform_log(cancelled_at=[null_marker] * 4 + ["2025-03-01"])
    assert compute_log_totals(log) == (8, 32, 320)


@pytest.mark.parametrize(
    ("header", "cells"),
    [
        ("Makulerad", ["Nej"] * 4 + ["Ja"]),
        ("Sipariş Hâli", ["Teslim"] * 4 + ["İptal"]),
        ("Type", ["SI"] * 4 + ["SR"]),
        ("livemode", ["true"] * 4 + ["false"]),
        ("Teruggestort bedrag", [""] * 4 + ["10.00"]),
    ],
)
def test_unrecognized_column_that_may_reverse_sales_raises_a_question(header, cells):
    log = make_uniform_log(**{header: cells})
    assert compute_reachable_spends(log) >= {320, 400}


@pytest.mark.parametrize(
    ("header", "cells", "code"),
    [
        ("deleted_at", [""] * 4 + ["2025-03-01"], "possible_cancellation_column"),
        ("Notes", ["gift", "", "", "rush", "CANCELLED"], "possible_status_column"),
    ],
)
def test_possible_cancellation_marker_raises_a_question(header, cells, code):
    totals = compute_totals_per_answer(make_uniform_log(**{header: cells}), code)
    assert set(totals) >= {(8, 32, 320), (8, 40, 400)}
