"""Detection of an order log's customer, date and order number columns."""

import pandas as pd
import pytest

import segmentation as sg
from tests.support.messages import raises_code
from tests.support.order_aggregation import (
    FIRST_LINE_TOTAL_LOG,
    LINE_ITEM_LOG,
    SIGNUP_DATE_LOG,
    compute_log_totals,
    fit_and_label,
    get_customer_totals,
    get_rfm_rows,
    make_uniform_log,
    read_case,
)
from tests.support.shop_exports import generate_order_lines, round_trip_csv
from tests.support.tables import read_inline_table

# The log, and the order count and total spend by customer.
CUSTOMER_ID_LOGS = {
    "guests_with_id_zero": (
        "order_id,order_date,order_total,customer_id,customer_email / "
        "1,2025-03-01,10,0,a@x.test / 2,2025-03-02,20,0,b@x.test / 3,2025-03-03,30,7,c@x.test",
        {"a@x.test": (1, 10), "b@x.test": (1, 20), "c@x.test": (1, 30)},
    ),
    "mixed_case_email": (
        "email,date,amount / Ann@x.test,2025-03-01,10 / ann@x.test,2025-03-02,20 / "
        "b@x.test,2025-03-02,1",
        {"ann@x.test": (2, 30), "b@x.test": (1, 1)},
    ),
    "customer_on_first_line": (
        "order,email,date,amount / 1,a@x.test,2025-03-01,4 / 1,,,6 / 2,b@x.test,2025-03-02,9",
        {"a@x.test": (1, 10), "b@x.test": (1, 9)},
    ),
}


@pytest.mark.parametrize("name", CUSTOMER_ID_LOGS)
def test_customer_is_detected_without_options(name):
    text, expected = CUSTOMER_ID_LOGS[name]
    assert get_customer_totals(fit_and_label(read_inline_table(text))) == expected


def test_guests_are_identified_by_email_and_members_by_id():
    log = read_inline_table(
        "order_id,order_date,order_total,customer_id,email / 1,2025-03-01,10,0,a@x.test / "
        "2,2025-03-02,20,0,b@x.test / 3,2025-03-03,30,7, / 4,2025-03-04,5,0,A@x.test / "
        "5,2025-03-05,1,8, / 6,2025-03-06,2,8, / 7,2025-03-06,4,9,"
    )
    customers = sg.rfm(log)
    assert customers["customer_id"].tolist() == ["a@x.test", "b@x.test", "7", "8", "9"]
    assert customers["total_spend"].tolist() == [15, 20, 30, 3, 4]


def test_card_type_does_not_identify_rows_without_a_customer():
    log = read_inline_table(
        "Customer ID,Created,Amount,Card Funding / cus_1,2025-01-01,10,debit / "
        "cus_1,2025-02-01,20,debit / cus_2,2025-02-02,5,credit / ,2025-02-03,7,debit / "
        ",2025-02-04,9,credit"
    )
    assert sg.rfm(log)["Customer ID"].tolist() == ["cus_1", "cus_2"]


def test_customer_names_are_case_insensitive():
    log = make_uniform_log(customer_id=["Ann Smith", "ann smith", "Bo Li", "Cy Ott"])
    assert len(sg.rfm(log)) == 3


def test_customer_question_reports_the_empty_email_column():
    log = read_inline_table(
        "Name,Email,Total,Created at,Billing Name / #1,,35,2025-03-01,A / #2,,9,2025-03-05,B"
    )
    with raises_code("ambiguous_customer_column", empty_columns=["Email"]):
        sg.fit(log, k=1)


def test_rows_without_customer_date_and_order_number_are_rejected():
    log = make_uniform_log().drop(columns="order_id")
    log.loc[1::2, ["customer_id", "date"]] = ""
    with raises_code(
        "rows_without_customer_and_date", row_count=20, columns=["customer_id", "date"]
    ):
        sg.rfm(log)


def test_creation_date_is_preferred_to_payment_date():
    customers = sg.rfm(read_inline_table(FIRST_LINE_TOTAL_LOG))
    assert customers["recency_days"].tolist() == [4, 0]


def test_signup_date_is_a_customer_attribute_and_not_the_order_date():
    customers = sg.rfm(read_inline_table(SIGNUP_DATE_LOG))
    assert customers.iloc[0].tolist() == ["a", 0, 2, 20, 8, 10, "2020-01-01"]


def test_lines_without_order_numbers_are_grouped_into_orders():
    assert compute_log_totals(read_case("lines_without_orders")) == (40, 240, 6369.60)


def test_columns_with_unknown_headers_are_detected_from_their_values():
    lines = generate_order_lines(300)
    log = pd.DataFrame(
        {
            "k1": "R" + lines["order_number"].astype(str),
            "k2": "X" + lines["customer_number"].astype(str),
            "k3": lines["timestamp"],
            "k4": lines["quantity"] * 1.5,
        }
    )
    expected = (lines["customer_number"].nunique(), 300, log["k4"].sum())
    assert compute_log_totals(round_trip_csv(log)) == expected


def test_explicit_columns_override_detection():
    log = read_inline_table(LINE_ITEM_LOG)
    customers = sg.rfm(log, date="ship date", amount="Unit Price", order="")
    assert get_rfm_rows(customers)[0] == ["007", 0, 3, 35]
