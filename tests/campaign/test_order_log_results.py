"""Evaluating a campaign from a later order log."""

import numpy as np
import pandas as pd
import pytest

import segmentation as sg
from tests.support.campaigns import get_control_ids
from tests.support.messages import assert_notice, raises_code
from tests.support.tables import add_default_offers, read_inline_table

CUSTOMER_COUNT = 40
JANUARY_LINES = [
    "order_id,customer_id,order_date,quantity,unit_price,status",
    *(f"{n},c{n},2025-01-0{1 + n % 9},1,{10 + n},paid" for n in range(CUSTOMER_COUNT)),
]


@pytest.fixture(scope="module")
def segmented():
    """One segment with no forecast, an offer with no discount, and a 50% control group."""
    log = read_inline_table(" / ".join(JANUARY_LINES))
    return sg.fit(log, k=1).with_offer(1, discount_pct=0, offer="Hello").with_control(50).apply(log)


@pytest.fixture(scope="module")
def record(segmented):
    return sg.freeze(segmented, sg.Assumptions(campaign_days=10), on="2025-02-01")


@pytest.fixture(scope="module")
def control_ids(segmented):
    return get_control_ids(segmented.to_labeled_frame().to_dict("records"))


def make_later_log(control_ids, last_date="2025-03-01"):
    """Return a log in which, from 1 to 10 February, recipients pay 30 and the others 20."""
    lines = [
        f"{order_prefix}{n},c{n},{order_date},{quantity},10,{status}"
        for n in range(CUSTOMER_COUNT)
        for order_prefix, order_date, quantity, status in [
            ("before", "2025-01-31", 50, "paid"),
            ("first", "2025-02-01", 1, "paid"),
            ("void", "2025-02-03", 70, "cancelled"),
            ("last", "2025-02-10", 1 if f"c{n}" in control_ids else 2, "paid"),
            ("after", "2025-02-11", 90, "paid"),
        ]
        if order_date <= last_date
    ]
    return read_inline_table(" / ".join([*JANUARY_LINES, *lines]))


def test_only_paid_orders_in_the_campaign_period_count(record, control_ids):
    evaluation = sg.evaluate(sg.load_campaign(record.to_json()), make_later_log(control_ids))
    assert evaluation.overall["lift_pct"] == pytest.approx(50)
    # Each recipient adds sales of 10, at a margin of 40%.
    offered_count = CUSTOMER_COUNT - len(control_ids)
    assert evaluation.overall["extra_profit"] == pytest.approx(4 * offered_count)
    assert not evaluation.is_interim


def test_log_that_ends_during_the_campaign_gives_an_interim_result(record, control_ids):
    evaluation = sg.evaluate(record, make_later_log(control_ids, last_date="2025-02-03"))
    assert evaluation.is_interim
    assert evaluation.days == 3
    assert_notice(evaluation, "interim_result", covered_days=3, campaign_days=10)


def test_log_that_ends_before_the_campaign_is_rejected(record):
    with raises_code("orders_outside_campaign"):
        sg.evaluate(record, read_inline_table(" / ".join(JANUARY_LINES)))


def test_log_evaluates_a_campaign_sent_from_a_customer_table(sample, model):
    segmented = add_default_offers(model).with_control(30).apply(sample)
    totals = np.where(segmented.get_control_mask(), 10, 18)
    orders = pd.DataFrame({"buyer": sample["customer_id"], "total": totals})
    log = pd.concat([orders.assign(date="2025-01-05", total=500), orders.assign(date="2025-02-05")])
    log.insert(0, "order_id", range(len(log)))
    evaluation = sg.evaluate(sg.freeze(segmented, on="2025-02-01"), log)
    # 18 after a 10% discount is 20 at list price.
    assert evaluation.overall["lift_pct"] == pytest.approx(100)
