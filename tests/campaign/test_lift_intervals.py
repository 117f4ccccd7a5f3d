"""Estimates of the lift, and the coverage of their 95% confidence intervals."""

import math
from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from scipy.stats import binomtest

import segmentation as sg
from benchmarks.lift_estimation import simulate_experiments
from segmentation.campaign.lift import (
    estimate_adjusted_ratio,
    estimate_conversion_ratio,
    estimate_spend_ratio,
    estimate_stratified_ratio,
    pool_ratio_intervals,
)
from tests.support.campaigns import SEND_DATE, generate_order_log, select_orders_before


def make_conversions(buyer_count, customer_count):
    return (np.arange(customer_count) < buyer_count).astype(float)


def compute_coverage(intervals, true_ratio):
    _, lower, upper = np.array(intervals).T
    return np.mean((lower <= true_ratio) & (true_ratio <= upper))


@pytest.mark.parametrize(
    ("buyer_ratio", "basket_ratio"), [(1, 1), (1.3, 1), (0.8, 1), (1, 1.3), (1, 0.8)]
)
@pytest.mark.parametrize("control_size", [100, 1_000])
@pytest.mark.parametrize("sigma", [0, 1])
def test_spend_interval_covers_the_true_ratio(buyer_ratio, basket_ratio, control_size, sigma):
    rng = np.random.default_rng(1)

    def generate_spend(customer_count, purchase_probability):
        is_buyer = rng.random(customer_count) < purchase_probability
        return is_buyer * rng.lognormal(3, sigma, customer_count)

    intervals = []
    for _ in range(1_000):
        offered = basket_ratio * generate_spend(2_000, 0.2 * buyer_ratio)
        control = generate_spend(control_size, 0.2)
        intervals.append(estimate_spend_ratio(offered, control))
    assert 0.915 <= compute_coverage(intervals, buyer_ratio * basket_ratio) <= 0.985


def test_spend_interval_of_equal_purchases_is_the_wilson_interval():
    offered = 50 * make_conversions(12, 4_000)
    control = 50 * make_conversions(6, 4_000)
    wilson = binomtest(12, 18).proportion_ci(method="wilson")
    expected = [share / (1 - share) for share in (12 / 18, wilson.low, wilson.high)]
    assert estimate_spend_ratio(offered, control) == pytest.approx(expected, rel=0.005)


@pytest.mark.parametrize(
    ("control_rate", "offered_rate"),
    [(0.05, 0.08), (0.3, 0.3), (0.7, 0.95), (0.95, 0.7), (0.95, 0.97), (0.98, 0.98)],
)
def test_conversion_interval_covers_the_true_ratio(control_rate, offered_rate):
    # The interval depends only on the buyer counts, which repeat between draws.
    @cache
    def estimate_interval(offered_buyer_count, control_buyer_count):
        return estimate_conversion_ratio(
            make_conversions(offered_buyer_count, 1_800), make_conversions(control_buyer_count, 200)
        )

    rng = np.random.default_rng(0)
    buyer_counts = rng.binomial([1_800, 200], [offered_rate, control_rate], (3_000, 2))
    intervals = [estimate_interval(*counts) for counts in buyer_counts.tolist()]
    assert 0.92 <= compute_coverage(intervals, offered_rate / control_rate) <= 0.98


def test_conversion_interval_combines_wilson_intervals_at_high_rates():
    offered = binomtest(98, 100).proportion_ci(method="wilson")
    control = binomtest(45, 50).proportion_ci(method="wilson")
    lower_error = math.hypot(math.log(offered.low / 0.98), math.log(control.high / 0.9))
    upper_error = math.hypot(math.log(offered.high / 0.98), math.log(control.low / 0.9))
    ratio = 0.98 / 0.9
    expected = ratio, ratio * math.exp(-lower_error), ratio * math.exp(upper_error)
    actual = estimate_conversion_ratio(make_conversions(98, 100), make_conversions(45, 50))
    assert actual == pytest.approx(expected)


def test_conversion_interval_has_a_finite_lower_bound_without_control_buyers():
    _, lower, _ = estimate_conversion_ratio(make_conversions(15, 20), np.zeros(20))
    assert 1 < lower < 10


@pytest.mark.parametrize("estimate_ratio", [estimate_spend_ratio, estimate_conversion_ratio])
@pytest.mark.parametrize(
    ("offered", "control"),
    [([0, 0, 1], [1]), ([0, 0, 0], [0, 0])],
    ids=["one control customer", "no sales"],
)
def test_interval_is_unbounded_with_too_little_data(estimate_ratio, offered, control):
    _, lower, upper = estimate_ratio(np.array(offered, float), np.array(control, float))
    assert (lower, upper) == (0, math.inf)


def test_stratified_interval_covers_the_true_ratio_with_unequal_control_shares():
    rng = np.random.default_rng(0)

    def generate_spend(customer_count, purchase_probability, scale):
        is_buyer = rng.random(customer_count) < purchase_probability
        return is_buyer * rng.gamma(3, scale, customer_count)

    intervals = []
    for _ in range(1_000):
        high_spend_stratum = generate_spend(900, 0.39, 90), generate_spend(200, 0.3, 90)
        low_spend_stratum = generate_spend(500, 0.26, 20), generate_spend(500, 0.2, 20)
        intervals.append(estimate_stratified_ratio([high_spend_stratum, low_spend_stratum]))
    assert 0.92 <= compute_coverage(intervals, 1.3) <= 0.98


def test_stratified_interval_of_one_stratum_matches_the_spend_interval():
    rng = np.random.default_rng(0)
    offered = rng.gamma(2, 60, 4_000)
    control = rng.gamma(2, 50, 4_000)
    expected = estimate_spend_ratio(offered, control)
    assert estimate_stratified_ratio([(offered, control)]) == pytest.approx(expected, rel=0.002)


def test_adjusted_ratio_is_exact_when_sales_match_the_forecast():
    expected_sales = np.arange(1.0, 101)
    is_offered = np.arange(100) % 4 > 0
    sales = expected_sales * np.where(is_offered, 1.5, 1)
    interval = estimate_adjusted_ratio([(sales, expected_sales, is_offered)])
    assert interval == pytest.approx((1.5, 1.5, 1.5), rel=1e-4)


def test_forecast_adjustment_reduces_variance_and_keeps_coverage():
    log = generate_order_log(6_000)
    history = select_orders_before(log, SEND_DATE)
    record = sg.freeze(sg.fit(history).with_control(20).apply(history), on=SEND_DATE)
    campaign_orders = log[log["order_date"].between(SEND_DATE, "2023-05-30")]
    sales_by_customer = campaign_orders.groupby("customer_id")["amount"].sum()
    sales = sales_by_customer.reindex(record.ids.to_pylist(), fill_value=0).to_numpy()

    placebo = simulate_experiments(record, sales, 1)
    unadjusted_placebo = simulate_experiments(replace(record, expected=None), sales, 1)
    assert unadjusted_placebo.log_variance > 1.5 * placebo.log_variance
    assert 0.92 <= placebo.compute_coverage(1) <= 0.98
    assert 0.92 <= simulate_experiments(record, sales, 3).compute_coverage(3) <= 0.98


def test_pooling_four_equal_intervals_halves_the_log_width():
    assert pool_ratio_intervals([(2.0, 0.5, 8.0)] * 4) == pytest.approx((2, 1, 4))


def test_pooling_prefers_an_earlier_estimate_to_an_uninformative_one():
    earlier_interval = (1.2, 0.4, math.inf)
    assert pool_ratio_intervals([earlier_interval, (math.nan, 0, math.inf)]) == earlier_interval
