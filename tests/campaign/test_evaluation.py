"""The lift, profit and decision that `evaluate` computes for each segment and overall."""

import math

import numpy as np
import pandas as pd
import pytest

import segmentation as sg
from tests.support.campaigns import generate_campaign
from tests.support.messages import assert_notice, raises_code
from tests.support.tables import add_default_offers


@pytest.fixture(scope="module")
def campaign():
    return generate_campaign()


def test_evaluate_computes_the_exact_lift_and_profit(campaign):
    evaluation = sg.evaluate(campaign.record, campaign.results)
    offered_counts = np.bincount(campaign.segmented.segment_indices[~campaign.is_control])
    assert evaluation.table["offered"].tolist() == offered_counts.tolist()
    assert evaluation.table["control"].tolist() == (2_000 - offered_counts).tolist()
    assert evaluation.table["lift_pct"].tolist() == pytest.approx([60] * 3)
    # Sales of 160 at a margin of 30%, against 100 at 40%.
    assert evaluation.table["extra_profit"].tolist() == pytest.approx(8 * offered_counts)
    assert evaluation.overall["extra_profit"] == pytest.approx(8 * campaign.offered_count)
    assert evaluation.overall["lift_pct"] == pytest.approx(60)
    assert evaluation.overall["decision"] == "keep"


def test_decision_compares_the_interval_with_the_break_even_lift():
    campaign = generate_campaign(6_000, control_pct=20)
    segment_indices = campaign.segmented.segment_indices
    is_offered = ~campaign.is_control
    # The true lifts are above, below and at the break-even lift of 1/3.
    lifts = np.array([1, 0, 1 / 3])[segment_indices]
    is_buyer = np.random.default_rng(0).random(len(lifts)) < 0.3 * (1 + lifts * is_offered)
    ids = campaign.customers["id"]
    purchases = pd.DataFrame({"ID": ids, "paid": np.where(is_offered, 45.0, 50.0)})[is_buyer]
    unknown_purchase = pd.DataFrame({"ID": ["unknown"], "paid": [9.0]})

    evaluation = sg.evaluate(campaign.segmented, pd.concat([purchases, unknown_purchase]))
    assert evaluation.table["decision"].tolist() == ["keep", "stop", "too early to tell"]
    assert evaluation.unknown_id_count == 1
    assert evaluation.absent_count == (~is_buyer).sum()
    assert_notice(
        evaluation,
        "customers_absent_from_results",
        customer_count=(~is_buyer).sum(),
        assumed_outcome="bought nothing",
    )
    first_offered = is_buyer[(segment_indices == 0) & is_offered]
    control_rate = is_buyer[(segment_indices == 0) & ~is_offered].mean()
    expected_lift_pct = 100 * (first_offered.mean() / control_rate - 1)
    expected_profit = len(first_offered) * 50 * (0.3 * first_offered.mean() - 0.4 * control_rate)
    assert evaluation.table["lift_pct"][0] == pytest.approx(expected_lift_pct)
    assert evaluation.table["extra_profit"][0] == pytest.approx(expected_profit)

    # Purchase flags with an average revenue are equivalent to purchases of that amount.
    flags = pd.DataFrame({"id": ids, "bought": np.where(is_buyer, "Yes", "no")})
    flag_evaluation = sg.evaluate(campaign.segmented, flags, sg.Assumptions(average_revenue=50))
    columns = ["lift_pct", "extra_profit", "decision"]
    pd.testing.assert_frame_equal(flag_evaluation.table[columns], evaluation.table[columns])


def test_evaluate_requires_a_control_group(campaign):
    segmented = campaign.model.with_control(0).apply(campaign.customers)
    with raises_code("no_control_group"):
        sg.evaluate(segmented, campaign.results)


def test_unequal_control_shares_do_not_bias_the_overall_lift(campaign):
    segmented = campaign.model.with_control({1: 5, 2: 50, 3: 50}).apply(campaign.customers)
    results = campaign.results.assign(spend=np.where(segmented.segment_indices == 0, 1_000.0, 10.0))
    evaluation = sg.evaluate(segmented, results, before_discount=True)
    assert evaluation.overall["lift_pct"] == pytest.approx(0, abs=1e-6)


def test_segment_without_a_control_group_is_excluded_from_the_overall_lift(campaign):
    segmented = campaign.model.with_control({1: 0}).apply(campaign.customers)
    spend = np.where(segmented.get_control_mask(), 100.0, 144.0)
    spend[segmented.segment_indices == 0] *= 9
    evaluation = sg.evaluate(segmented, campaign.results.assign(spend=spend))
    assert evaluation.table["decision"].tolist() == ["no control group", "keep", "keep"]
    assert evaluation.overall["lift_pct"] == pytest.approx(60)


def test_duplicate_customer_rows_count_once(campaign):
    customers = pd.concat([campaign.customers, campaign.customers.head(500)])
    evaluation = sg.evaluate(campaign.model.apply(customers), campaign.results)
    assert evaluation.overall["offered"] == campaign.offered_count


def test_offer_with_no_sales_loses_the_baseline_margin(campaign):
    results = campaign.results.assign(spend=np.where(campaign.is_control, 100.0, 0.0))
    overall = sg.evaluate(campaign.record, results).overall
    assert overall["extra_profit"] == pytest.approx(-40 * campaign.offered_count)
    assert overall["decision"] == "stop"


def test_few_buyers_decide_only_a_discount_that_takes_the_whole_margin(campaign):
    spend = np.zeros(len(campaign.customers))
    spend[np.flatnonzero(~campaign.is_control)[:9]] = 500
    model = campaign.model.with_offer(1, discount_pct=0).with_offer(2, discount_pct=40)
    evaluation = sg.evaluate(model.apply(campaign.customers), campaign.results.assign(spend=spend))
    decisions = evaluation.table["decision"].tolist()
    assert decisions[1] == "stop"
    assert "keep" not in decisions


def test_measured_lift_applies_until_the_offer_changes_or_is_overridden(campaign):
    assumptions = sg.Assumptions(average_revenue=50, extra_sales_by_segment={3: 5})
    assumptions = sg.evaluate(campaign.record, campaign.results).next_assumptions(assumptions)
    segmented = campaign.model.with_offer(2, discount_pct=15).apply(campaign.customers)
    lift_pcts = sg.costs(segmented, assumptions)["expected_extra_sales_pct"]
    assert lift_pcts.tolist() == pytest.approx([60, math.nan, 5], nan_ok=True)


@pytest.mark.parametrize("lists_only_churned", [False, True])
def test_churn_results_measure_the_lift_in_retention(sample, model, lists_only_churned):
    segmented = add_default_offers(model).with_control(30).apply(sample)
    is_control = segmented.get_control_mask()
    has_churned = np.where(is_control, sample.index % 2 == 0, sample.index % 20 == 0)
    results = sample[["customer_id"]].assign(churned=np.where(has_churned, "yes", "no"))
    if lists_only_churned:
        results = results[has_churned]
    overall = sg.evaluate(segmented, results, value_column="churned").overall
    is_retained = ~has_churned
    retention_ratio = is_retained[~is_control].mean() / is_retained[is_control].mean()
    assert overall["lift_pct"] == pytest.approx(100 * (retention_ratio - 1))
    assert overall["decision"] == "keep"
