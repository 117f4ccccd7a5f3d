"""Aggregation of a scoring log with the recipe of the training log."""

import pandas as pd

import segmentation as sg
from tests.support.messages import assert_notice, raises_code
from tests.support.order_aggregation import LINE_ITEM_LOG, SAMPLE_LOG_PATH, fit_with_k
from tests.support.tables import compute_order_totals, read_inline_table


def make_log(statuses=None):
    """Return orders of 10 and 20 by customer "a" and of 40 by "b", optionally with `statuses`."""
    rows = [
        "customer_id,order_date,amount",
        "a,2025-01-01,10",
        "a,2025-02-01,20",
        "b,2025-02-02,40",
    ]
    if statuses:
        rows = [f"{row},{cell}" for row, cell in zip(rows, ["status", *statuses], strict=True)]
    return read_inline_table(" / ".join(rows))


def test_model_fitted_on_an_rfm_table_labels_the_log():
    log = sg.read_table(SAMPLE_LOG_PATH)
    customers = sg.rfm(log)
    model = fit_with_k(customers, 4)
    actual = model.label(log)["segment"]
    assert actual.nunique() == 4
    assert actual.tolist() == model.label(customers)["segment"].tolist()


def test_log_with_different_headers_gets_the_same_segments():
    log = pd.read_csv(SAMPLE_LOG_PATH, dtype=str)
    renamed_log = log.set_axis(["Invoice", "Client", "Date", "Qty", "Price"], axis=1)
    model = fit_with_k(log, 4)
    actual = model.label(renamed_log)["segment"]
    assert actual.nunique() == 4
    assert actual.tolist() == model.label(log)["segment"].tolist()


def test_log_with_different_headers_must_have_the_training_currency():
    training_log = read_inline_table(
        "customer,date,amount,currency / a,2025-03-01,1,eur / a,2025-03-04,2,eur / "
        "b,2025-03-02,9,eur"
    )
    scoring_log = read_inline_table(
        "client,day,total,currency / a,2025-04-01,1,usd / a,2025-04-02,1,usd"
    )
    model = fit_with_k(training_log, 1)
    with raises_code("mixed_currencies", currencies=["EUR", "USD"]):
        model.label(scoring_log)


def test_explicit_columns_are_reused_and_unparsable_cells_are_reported():
    choices = sg.OrderChoices(amount="Unit Price", order="")
    model = fit_with_k(read_inline_table(LINE_ITEM_LOG), 1, orders=choices)
    segmented = model.apply(read_inline_table(LINE_ITEM_LOG.replace("paid,1,30", "paid,1,free")))
    assert segmented.table["total_spend"][0] == 10 + 5 - 10
    assert_notice(segmented, "unparsable_cells", column="Unit Price", examples=['"free" in row 4'])


def test_new_status_column_is_applied():
    model = fit_with_k(make_log(), 2)
    labeled = model.label(make_log(["paid", "cancelled", "paid"]))
    assert compute_order_totals(labeled) == (2, 2, 50)


def test_excluded_status_may_be_absent_when_labeling_and_refitting():
    choices = sg.OrderChoices(statuses={"sample": False})
    model = fit_with_k(make_log(["paid", "sample", "paid"]), 2, orders=choices)
    scoring_log = make_log(["paid", "paid", "paid"])
    assert compute_order_totals(model.label(scoring_log)) == (2, 3, 70)
    refitted_model = sg.fit(scoring_log, previous=model)
    assert compute_order_totals(refitted_model.label(scoring_log)) == (2, 3, 70)


def test_unknown_status_raises_a_question_until_answered():
    model = fit_with_k(make_log(["paid", "paid", "paid"]), 2)
    scoring_log = make_log(["paid", "held", "paid"])
    with raises_code("ambiguous_status", statuses=["held"], row_count=1) as exception_info:
        model.label(scoring_log)
    include_answer, exclude_answer = exception_info.value.answers
    assert include_answer.effect == "2 customers, 3 orders, 70 in all"
    assert exclude_answer.effect == "2 customers, 2 orders, 50 in all"
    labeled = model.with_answer(exclude_answer).label(scoring_log)
    assert compute_order_totals(labeled) == (2, 2, 50)
