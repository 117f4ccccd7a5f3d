"""Analysis of a randomised experiment: each offer's lift, extra profit and decision."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.stats import chi2_contingency

from segmentation.campaign.assumptions import Assumptions
from segmentation.campaign.lift import (
    UNKNOWN_INTERVAL,
    RatioInterval,
    compute_outlier_weights,
    estimate_adjusted_ratio,
    estimate_conversion_ratio,
    estimate_spend_ratio,
    estimate_stratified_ratio,
)
from segmentation.campaign.record import SegmentOffer
from segmentation.common.arrays import FloatArray, IntArray, Mask

MIN_BUYERS = 10
LIFT_COLUMNS = ["lift_pct", "lift_low_pct", "lift_high_pct"]
PROFIT_COLUMNS = ["extra_profit", "profit_low", "profit_high"]
DECISION_KEEP = "keep"
DECISION_STOP = "stop"
DECISION_TOO_EARLY = "too early to tell"
DECISION_INCONCLUSIVE = "inconclusive"
DECISION_NO_CONTROL = "no control group"
DECISION_NOT_SENT = "not sent"
# Below this chi-squared p-value, the segments' control shares are treated as unequal.
_UNEQUAL_SHARES_P_VALUE = 0.001
# Keeps the weights of an average from summing to zero.
_MIN_SALES_WEIGHT = 1e-12
_NAN_INTERVAL = (math.nan, math.nan, math.nan)

ResultRow = dict[str, Any]


@dataclass(frozen=True, eq=False)
class Experiment:
    """The observations of a test. Each array has one element per customer."""

    offers: Sequence[SegmentOffer]
    # Encoded as `Campaign.group_indices` is.
    group_indices: IntArray
    # Amounts if `is_spend`, otherwise 1 for a conversion and 0 for none.
    values: FloatArray
    expected_spend: FloatArray | None
    assumptions: Assumptions
    is_spend: bool
    # Whether the offered customers' amounts are net of the discount.
    is_discounted: bool
    is_finished: bool
    # Whether the sales are from an order log that lacks some of the campaign's days.
    is_interim: bool = False


@dataclass(frozen=True, eq=False)
class _Stratum:
    """One segment's offered and control customers, with their `sales` at list price."""

    offer: SegmentOffer
    sales: FloatArray
    is_offered: Mask
    # Actual and expected sales, times the outlier weights. None without a forecast.
    weighted_sales: tuple[FloatArray, FloatArray] | None
    # The revenue per unit of `sales`: 1 for amounts, the spend per buyer for conversions, or NaN.
    unit_revenue: float

    @property
    def offered_sales(self) -> FloatArray:
        return self.sales[self.is_offered]

    @property
    def control_sales(self) -> FloatArray:
        return self.sales[~self.is_offered]

    @property
    def has_both_arms(self) -> bool:
        return self.offer.was_sent and 0 < len(self.control_sales) < len(self.sales)


def evaluate_experiment(experiment: Experiment) -> tuple[list[ResultRow], ResultRow]:
    """Return a result row per segment, and an overall row for the segments with both arms."""
    strata = _split_by_segment(experiment)
    rows = [_evaluate_segment(experiment, stratum) for stratum in strata]
    tested_indices = [index for index, stratum in enumerate(strata) if stratum.has_both_arms]
    tested_strata = [strata[index] for index in tested_indices]
    total_profit = sum(rows[index]["extra_profit"] for index in tested_indices)
    return rows, _evaluate_overall(experiment, tested_strata, total_profit)


def _split_by_segment(experiment: Experiment) -> list[_Stratum]:
    expected_spend = experiment.expected_spend if experiment.is_spend else None
    weights = None if expected_spend is None else compute_outlier_weights(expected_spend)
    strata = []
    for offer_index, offer in enumerate(experiment.offers):
        is_member = experiment.group_indices // 2 == offer_index
        is_offered = experiment.group_indices[is_member] % 2 == 0
        sales = experiment.values[is_member]
        discount = offer.discount_pct / 100
        if experiment.is_discounted and discount < 1:
            sales = np.where(is_offered, sales / (1 - discount), sales)
        weighted_sales = None
        if expected_spend is not None and weights is not None:
            member_weights = weights[is_member]
            weighted_sales = (sales * member_weights, expected_spend[is_member] * member_weights)
        unit_revenue = 1.0 if experiment.is_spend else offer.purchase
        if unit_revenue is None:
            unit_revenue = math.nan
        strata.append(_Stratum(offer, sales, is_offered, weighted_sales, unit_revenue))
    return strata


def _estimate_ratio(experiment: Experiment, strata: Sequence[_Stratum]) -> RatioInterval:
    """Estimate the ratio of offered to control sales over `strata`, with the suitable estimator."""
    if not strata:
        return UNKNOWN_INTERVAL
    strata_with_forecast = [
        (*stratum.weighted_sales, stratum.is_offered)
        for stratum in strata
        if stratum.weighted_sales
    ]
    if strata_with_forecast:
        return estimate_adjusted_ratio(strata_with_forecast)
    arms = [(stratum.offered_sales, stratum.control_sales) for stratum in strata]
    arm_sizes = [[len(offered), len(control)] for offered, control in arms]
    has_equal_control_pcts = len({stratum.offer.control_pct for stratum in strata}) == 1
    if not has_equal_control_pcts or chi2_contingency(arm_sizes).pvalue < _UNEQUAL_SHARES_P_VALUE:
        return estimate_stratified_ratio(arms)
    pooled_offered = np.concatenate([offered for offered, _ in arms])
    pooled_control = np.concatenate([control for _, control in arms])
    if experiment.is_spend:
        return estimate_spend_ratio(pooled_offered, pooled_control)
    return estimate_conversion_ratio(pooled_offered, pooled_control)


def _evaluate_segment(experiment: Experiment, stratum: _Stratum) -> ResultRow:
    offer = stratum.offer
    labels = {"segment": offer.number, "segment_name": offer.name}
    offered_count = len(stratum.offered_sales)
    if not stratum.has_both_arms:
        decision = DECISION_NO_CONTROL if offer.was_sent and offered_count else DECISION_NOT_SENT
        sent_strata = [stratum] if offer.was_sent else []
        return labels | _build_result_row(sent_strata, _NAN_INTERVAL, _NAN_INTERVAL, decision)

    margin = experiment.assumptions.margin_pct / 100
    discount = offer.discount_pct / 100
    ratios = _estimate_ratio(experiment, [stratum])
    total_sales = stratum.offered_sales.sum()
    with np.errstate(divide="ignore", invalid="ignore"):
        # Of each unit sold with the offer, 1 / ratio would have sold without it, at full margin.
        unit_profits = margin - discount - margin / np.array(ratios)
    if total_sales > 0 and ratios[0] > 0:
        gains = unit_profits * total_sales
    else:
        # With no positive ratio, estimate the forgone profit from the control group's mean.
        forgone_profit = margin * stratum.control_sales.mean() * offered_count
        gains = np.array([total_sales * (margin - discount) - forgone_profit, -np.inf, np.inf])
    profits = gains * stratum.unit_revenue - experiment.assumptions.contact_cost * offered_count
    # Where the total profit has no interval, the profit per unit still gives its sign.
    _, lower, upper = (
        unit_profits if math.isnan(stratum.unit_revenue) or total_sales <= 0 else profits
    )
    decision = (
        DECISION_STOP
        if discount >= margin
        else _choose_decision(experiment, [stratum], lower, upper)
    )
    return labels | _build_result_row([stratum], ratios, profits.tolist(), decision)


def _evaluate_overall(
    experiment: Experiment, strata: Sequence[_Stratum], total_profit: float
) -> ResultRow:
    """Build the overall row. The interval of `total_profit` follows from that of the lift."""
    if not strata:
        return _build_result_row([], _NAN_INTERVAL, _NAN_INTERVAL, DECISION_NO_CONTROL)
    ratios = _estimate_ratio(experiment, strata)
    margin = experiment.assumptions.margin_pct / 100
    sales = np.array([max(stratum.offered_sales.sum(), _MIN_SALES_WEIGHT) for stratum in strata])
    discount = np.average([stratum.offer.discount_pct / 100 for stratum in strata], weights=sales)
    revenue = sales @ [stratum.unit_revenue for stratum in strata]
    with np.errstate(divide="ignore", invalid="ignore"):
        # The share of the offered customers' sales that would have occurred without the offer.
        baseline_shares = 1 / np.array(ratios)
        profits = total_profit - margin * revenue * (baseline_shares - baseline_shares[0])
    profits[0] = total_profit
    if np.isfinite(revenue * baseline_shares[0]):
        _, lower, upper = profits
    else:
        _, lower, upper = margin - discount - margin * baseline_shares
    decision = _choose_decision(experiment, strata, lower, upper)
    return _build_result_row(strata, ratios, profits.tolist(), decision)


def _choose_decision(
    experiment: Experiment, strata: Sequence[_Stratum], lower_profit: float, upper_profit: float
) -> str:
    """Decide to keep or stop if the profit interval excludes zero and there are enough buyers.

    An interim result is checked repeatedly, so it also needs `MIN_BUYERS` expected buyers in the
    control group, which is the smaller arm.
    """
    buyer_counts = [np.count_nonzero(stratum.sales) for stratum in strata]
    control_shares = [len(stratum.control_sales) / len(stratum.sales) for stratum in strata]
    has_enough_control_buyers = (
        not experiment.is_interim or np.dot(buyer_counts, control_shares) >= MIN_BUYERS
    )
    if sum(buyer_counts) >= MIN_BUYERS and has_enough_control_buyers:
        if upper_profit < 0:
            return DECISION_STOP
        if lower_profit > 0:
            return DECISION_KEEP
    return DECISION_INCONCLUSIVE if experiment.is_finished else DECISION_TOO_EARLY


def _build_result_row(
    strata: Sequence[_Stratum], ratios: Sequence[float], profits: Sequence[float], decision: str
) -> ResultRow:
    """Build a row from `ratios` and `profits`, each an estimate and its lower and upper bound."""
    lift_pcts = [100 * (float(ratio) - 1) for ratio in ratios]
    return {
        "offered": sum(len(stratum.offered_sales) for stratum in strata),
        "control": sum(len(stratum.control_sales) for stratum in strata),
        **dict(zip(LIFT_COLUMNS, lift_pcts, strict=True)),
        **dict(zip(PROFIT_COLUMNS, profits, strict=True)),
        "decision": decision,
    }
