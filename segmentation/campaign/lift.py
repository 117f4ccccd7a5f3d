"""Estimators of the ratio of offered to control sales, each with a 95% confidence interval."""

import math
from collections.abc import Sequence

import numpy as np
from scipy.special import stdtrit
from scipy.stats import binomtest

from segmentation.common.arrays import FloatArray, IntArray, Mask

# The estimate, the lower bound and the upper bound.
RatioInterval = tuple[float, float, float]
UNKNOWN_INTERVAL: RatioInterval = (math.nan, 0.0, math.inf)
Z_SCORE_95 = 1.959964
# 1.96 + 0.84 standard errors: the effect that a two-sided 5% test detects with 80% power.
DETECTABLE_EFFECT_Z_SCORE = 2.8016
_OUTLIER_QUANTILE = 0.99
_MIN_KATZ_NON_BUYERS = 15


def estimate_spend_ratio(offered: FloatArray, control: FloatArray) -> RatioInterval:
    """Estimate the ratio of the two arms' mean spend, from each customer's spend.

    Spend is mostly zeros with a long tail, and the control arm is small, so its sample variance is
    unreliable. This uses Wilson's interval for the offered arm's share of all sales, with sales
    counted in units of the pooled variance-to-mean ratio.
    """
    offered_total = max(offered.sum(), 0)
    total = offered_total + max(control.sum(), 0)
    if min(len(offered), len(control)) <= 1 or not total:
        return UNKNOWN_INTERVAL
    customer_count = len(offered) + len(control)
    degrees_of_freedom = customer_count - 2
    sum_of_squares = offered.var() * len(offered) + control.var() * len(control)
    dispersion = sum_of_squares / degrees_of_freedom / (total / customer_count)
    # The term z² / n of Wilson's formula, with Student's t for z.
    correction = stdtrit(degrees_of_freedom, 0.975) ** 2 * dispersion / total
    share = offered_total / total
    center = (share + correction / 2) / (1 + correction)
    half_width = math.sqrt(correction * share * (1 - share) + correction**2 / 4) / (1 + correction)

    def to_ratio(offered_share: float) -> float:
        if offered_share < 1 - 1e-12:
            return max(offered_share, 0) / (1 - offered_share) * len(control) / len(offered)
        return math.inf

    return to_ratio(share), to_ratio(center - half_width), to_ratio(center + half_width)


def estimate_conversion_ratio(offered: FloatArray, control: FloatArray) -> RatioInterval:
    """Estimate the ratio of the two arms' conversion rates, with Katz's log interval.

    `offered` and `control` hold 1 for each buyer and 0 for each other customer.
    """
    arm_sizes = np.array([len(offered), len(control)])
    buyer_counts = np.array([offered.sum(), control.sum()])
    if arm_sizes.min() <= 1 or not buyer_counts.any():
        return UNKNOWN_INTERVAL
    offered_rate, control_rate = buyer_counts / arm_sizes
    ratio = offered_rate / control_rate if control_rate else math.inf
    if not buyer_counts.all():
        # Add half a buyer and half a non-buyer to each arm, so that a zero count has an interval.
        arm_sizes = arm_sizes + 1
        buyer_counts = buyer_counts + 0.5
        offered_rate, control_rate = buyer_counts / arm_sizes
    elif (arm_sizes - buyer_counts < np.minimum(buyer_counts, _MIN_KATZ_NON_BUYERS)).any():
        # Katz's variance tends to 0 as a rate nears 100%, and its coverage then drops to 90%.
        return _combine_wilson_intervals(buyer_counts, arm_sizes)
    center = offered_rate / control_rate
    error_factor = math.exp(Z_SCORE_95 * math.sqrt((1 / buyer_counts - 1 / arm_sizes).sum()))
    return float(ratio), min(center / error_factor, ratio), max(center * error_factor, ratio)


def _combine_wilson_intervals(buyer_counts: FloatArray, arm_sizes: IntArray) -> RatioInterval:
    """Estimate the ratio of two rates by combining their Wilson intervals on the log scale."""
    rates = buyer_counts / arm_sizes
    intervals = [
        binomtest(int(buyer_count), int(arm_size)).proportion_ci(method="wilson")
        for buyer_count, arm_size in zip(buyer_counts, arm_sizes, strict=True)
    ]
    lower_errors, upper_errors = np.log(np.array(intervals).T / rates)
    ratio = float(rates[0] / rates[1])
    lower_error = math.hypot(lower_errors[0], upper_errors[1])
    upper_error = math.hypot(upper_errors[0], lower_errors[1])
    return ratio, ratio * math.exp(-lower_error), ratio * math.exp(upper_error)


def estimate_stratified_ratio(strata: Sequence[tuple[FloatArray, FloatArray]]) -> RatioInterval:
    """Estimate the ratio over segments with unequal control shares, where pooling is biased.

    Each stratum is one segment's offered sales and control sales.
    """
    usable_strata = [
        (offered, control) for offered, control in strata if min(len(offered), len(control)) > 1
    ]
    offered_total = sum(offered.sum() for offered, _ in usable_strata)
    baseline_total = sum(control.mean() * len(offered) for offered, control in usable_strata)
    if not (offered_total > 0 and baseline_total > 0):
        return UNKNOWN_INTERVAL
    log_variance = 0.0
    for offered, control in usable_strata:
        # A small arm's sample variance is unreliable, so scale the pooled one to each arm's mean.
        pooled = np.concatenate([offered, control])
        dispersion = pooled.var() / pooled.mean() if pooled.mean() > 0 else 0
        baseline_variance = dispersion * max(control.mean(), 0) * len(offered) ** 2 / len(control)
        log_variance += dispersion * max(offered.sum(), 0) / offered_total**2
        log_variance += baseline_variance / baseline_total**2
    ratio = float(offered_total / baseline_total)
    error_factor = math.exp(Z_SCORE_95 * math.sqrt(log_variance))
    return ratio, ratio / error_factor, ratio * error_factor


def compute_outlier_weights(expected_spend: FloatArray) -> FloatArray:
    """Return weights that cap spend at the 99th percentile, so that no customer decides a test."""
    cap = np.quantile(expected_spend, _OUTLIER_QUANTILE) if len(expected_spend) else 0
    return cap / np.maximum(expected_spend, cap) if cap > 0 else np.ones(len(expected_spend))


def estimate_adjusted_ratio(strata: Sequence[tuple[FloatArray, FloatArray, Mask]]) -> RatioInterval:
    """Estimate the ratio of offered to control sales, with the forecast as a covariate.

    Each stratum is one segment's sales, expected sales and mask of offered customers. The interval
    inverts a score test: it holds each ratio for which, after the offered sales are divided by it,
    the forecast's residuals differ between the arms by no more than randomisation explains. As in
    Fieller's method, the bounds are the roots of a quadratic.
    """
    scores = np.zeros(2)
    covariance = np.zeros((2, 2))
    for sales, expected_sales, is_offered in strata:
        size = len(sales)
        offered_share = float(np.mean(is_offered)) if size else 0
        if not 0 < offered_share < 1:
            continue
        covariate = expected_sales if expected_sales.sum() > 0 else np.ones(size)
        sales_by_arm = np.array([sales * ~is_offered, sales * is_offered])
        residuals = sales_by_arm - np.outer(sales_by_arm.sum(axis=1), covariate / covariate.sum())
        scores += residuals @ (is_offered - offered_share)
        # An offer that adds buyers makes the arms' variances unequal, but a small arm's sample
        # variance is unreliable. So average the per-arm estimate and the pooled estimate.
        weights = ((is_offered - offered_share) ** 2 + offered_share * (1 - offered_share)) / 2
        covariance += (residuals * weights) @ residuals.T * size / (size - 1)
    control_score = -scores[0]
    offered_score = scores[1]
    if not (control_score > 0 or offered_score > 0):
        return UNKNOWN_INTERVAL
    ratio = max(offered_score, 0) / control_score if control_score > 0 else math.inf
    # The interval is the set of ratios r with a r² + 2 b r + c ≤ 0.
    (a, b), (_, c) = np.outer(scores, scores) - Z_SCORE_95**2 * covariance
    discriminant_root = math.sqrt(max(b * b - a * c, 0))
    lower = c / (discriminant_root - b) if c > 0 and discriminant_root > b else 0.0
    upper = (discriminant_root - b) / a if a > 0 else math.inf
    return float(ratio), float(min(lower, ratio)), float(max(upper, ratio))


def pool_ratio_intervals(intervals: Sequence[RatioInterval]) -> RatioInterval:
    """Pool several tests of one offer by inverse-variance weighting on the log scale.

    With fewer than two bounded intervals, return the most informative one, the last on a tie.
    """
    bounded = np.array([interval for interval in intervals if _is_bounded(interval)])
    if len(bounded) <= 1:
        return max(reversed(intervals), key=_rank_informativeness)
    log_ratios, log_lowers, log_uppers = np.log(bounded).T
    precisions = 1 / (log_uppers - log_lowers) ** 2
    center = np.average(log_ratios, weights=precisions)
    half_width = precisions.sum() ** -0.5 / 2
    return math.exp(center), math.exp(center - half_width), math.exp(center + half_width)


def _is_bounded(interval: RatioInterval) -> bool:
    _, lower, upper = interval
    return 0 < lower < upper < math.inf


def _rank_informativeness(interval: RatioInterval) -> tuple[bool, bool, bool]:
    estimate, lower, _ = interval
    return _is_bounded(interval), math.isfinite(estimate), lower > 0
