"""Detection of the columns that give an order's amount: correct totals, or else a question."""

import openpyxl
import pandas as pd
import pytest

import segmentation as sg
from tests.support.messages import raises_code
from tests.support.order_aggregation import (
    AMBIGUOUS_AMOUNT_LOG,
    FIRST_LINE_TOTAL_LOG,
    capture_question,
    compute_log_totals,
    compute_totals_per_answer,
    fit_and_label,
    get_customer_totals,
    get_rfm_rows,
    read_case,
)
from tests.support.shop_exports import round_trip_csv
from tests.support.tables import read_inline_table

# The log, and the order count and total spend by customer.
UNAMBIGUOUS_LOGS = {
    "total_on_first_line": (FIRST_LINE_TOTAL_LOG, {"a@x.test": (1, 35), "b@x.test": (1, 9)}),
    "order_total_on_every_line": (
        "order id,customer,date,order total,item price / 1,a,2025-03-01,30,10 / "
        "1,a,2025-03-01,30,20 / 2,b,2025-03-02,8,8",
        {"a": (1, 30), "b": (1, 8)},
    ),
    "total_equal_to_sum_of_lines": (
        "invoice,customer,date,total,item price / 1,a,2025-03-01,30,10 / 1,a,2025-03-01,30,20 / "
        "2,b,2025-03-02,8,8",
        {"a": (1, 30), "b": (1, 8)},
    ),
    "converted_amount": (
        "customer,date,amount,currency,converted amount / a,2025-03-01,10,eur,10 / "
        "b,2025-03-02,1600,jpy,10",
        {"a": (1, 10), "b": (1, 10)},
    ),
    "negative_quantity": (
        "customer,date,quantity,amount / a,2025-03-01,1,40 / a,2025-03-05,-1,40 / b,2025-03-02,1,9",
        {"a": (1, 0), "b": (1, 9)},
    ),
    "price_includes_quantity": (
        "customer,date,product,quantity,price / a,2025-03-01,mug,1,40 / b,2025-03-02,mug,5,200",
        {"a": (1, 40), "b": (1, 200)},
    ),
    "paid_flag": (
        "order_id,customer_id,order_date,amount,paid / 1,a,2025-01-01,100,1 / "
        "2,a,2025-01-05,50,1 / 3,b,2025-01-09,80,1",
        {"a": (2, 150), "b": (1, 80)},
    ),
}


@pytest.mark.parametrize("name", UNAMBIGUOUS_LOGS)
def test_amount_is_detected_without_options(name):
    text, expected = UNAMBIGUOUS_LOGS[name]
    assert get_customer_totals(fit_and_label(read_inline_table(text))) == expected


@pytest.mark.parametrize(
    "header",
    [
        "Kundennummer;Bestelldatum;Menge;Preis;Gesamtbetrag",
        "cliente;fecha;cantidad;precio;importe",
        "user_id;created_at;items;unit_price;total_price",
        "email;date;quantity;discount_amount;order_value",
    ],
)
def test_amount_column_is_preferred_to_quantity_times_price(header):
    log = read_inline_table(
        f"{header} / a1;13.01.2024;2;5,5;10,5 / a1;15.01.2024;3;1,5;4,5 / b2;20.01.2024;1;2,5;2"
    )
    assert get_rfm_rows(sg.rfm(log)) == [["a1", 5, 2, 15], ["b2", 0, 1, 2]]


def test_total_including_tax_is_the_amount():
    log = read_inline_table(
        "Customer,Date,Total (incl. tax),Tax / a,2025-01-01,12,2 / a,2025-02-01,6,1"
    )
    assert compute_log_totals(log) == (1, 2, 18)


def test_empty_amount_column_is_ignored():
    assert compute_log_totals(read_case("empty_rival_amount")) == (12, 24, 624)


def test_line_numbers_are_not_detected_as_amounts():
    with raises_code("amount_column_not_detected"):
        sg.fit(read_case("no_amounts"))


@pytest.mark.parametrize(
    ("text", "currencies"),
    [
        (
            "customer,date,amount,currency / a,2025-03-01,10,eur / b,2025-03-02,1600,jpy",
            ["EUR", "JPY"],
        ),
        ("customer,date,amount / a,2025-03-01,$10 / b,2025-03-02,€16", ["$", "€"]),
    ],
    ids=["currency_column", "currency_symbols"],
)
def test_mixed_currencies_are_rejected(text, currencies):
    with raises_code("mixed_currencies", column="amount", currencies=currencies):
        sg.fit(read_inline_table(text), k=1)


def test_amount_question_shows_the_totals_of_each_answer():
    question = capture_question(read_inline_table(AMBIGUOUS_AMOUNT_LOG), "ambiguous_amount_column")
    assert sorted(map(str, question.answers)) == [
        '"Net": 2 customers, 3 orders, 35 in all',
        '"Total": 2 customers, 3 orders, 42 in all',
    ]


@pytest.mark.parametrize(
    ("text", "expected_spends"),
    [
        (
            "order,customer,date,amount,value / 1,a,2025-03-01,30,3 / 2,b,2025-03-02,8,1",
            [38, 4],
        ),
        (
            "cliente,data,produto,quantidade,valor_venda / a,2025-03-01,mesa,1,40 / "
            "b,2025-03-02,mesa,5,40",
            [240, 80],
        ),
    ],
    ids=["two_amount_columns", "unit_price_or_line_total"],
)
def test_ambiguous_amount_raises_a_question(text, expected_spends):
    log = read_inline_table(text)
    with raises_code("ambiguous_amount_column") as exception_info:
        sg.fit(log, k=1)
    totals = [compute_log_totals(log, answers=[answer]) for answer in exception_info.value.answers]
    assert sorted(totals, reverse=True) == [(2, 2, spend) for spend in expected_spends]


def test_amount_repeated_within_an_order_raises_a_question():
    log = read_inline_table(
        "order,customer,date,amount / 1,a,2025-03-01,30 / 1,a,2025-03-01,30 / 2,b,2025-03-02,8"
    )
    with raises_code("ambiguous_amount_level", column="amount"):
        sg.fit(log, k=1)


@pytest.mark.parametrize(("amount_per", "expected_spend"), [("line", 60), ("order", 30)])
def test_amount_per_sets_how_a_repeated_amount_is_summed(amount_per, expected_spend):
    log = read_inline_table("order,customer,date,amount / 1,a,2025-03-01,30 / 1,a,2025-03-01,30")
    assert sg.rfm(log, amount_per=amount_per)["total_spend"].tolist() == [expected_spend]


def test_identical_lines_are_not_assumed_to_repeat_an_order_total():
    rows = [(order, f"c{order % 9}", 10 * (1 + order % 4)) for order in range(60)]
    log = pd.DataFrame(rows + rows[::3], columns=["order_id", "customer_id", "Total Paid"])
    log["date"] = pd.Timestamp("2025-01-01") + pd.to_timedelta(log["order_id"], "D")
    totals = compute_totals_per_answer(round_trip_csv(log), "ambiguous_amount_level")
    assert (9, 60, log["Total Paid"].sum()) in totals


def test_bank_statement_raises_a_question_about_which_rows_are_sales():
    totals = compute_totals_per_answer(read_case("bank_statement"), "ambiguous_status")
    assert (12, 24, 720) in totals


def test_ambiguous_text_cell_among_numeric_cells_raises_a_question(tmp_path):
    workbook = openpyxl.Workbook()
    workbook.active.append(["customer_id", "order_date", "amount"])
    for day, amount in enumerate([10.5, 20.25, "3.000", 4.25], 1):
        workbook.active.append([f"c{day % 2}", f"2025-01-0{day}", amount])
    path = tmp_path / "orders.xlsx"
    workbook.save(path)
    totals = compute_totals_per_answer(sg.read_table(path), "ambiguous_decimal_mark")
    assert sorted(totals) == [(2, 4, 38), (2, 4, 3035)]
