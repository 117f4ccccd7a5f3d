"""Power analysis: the minimum lift that a planned campaign's test can detect."""

import math

import numpy as np

from segmentation.campaign.assumptions import (
    DEFAULT_BUYERS_PCT,
    Assumptions,
    get_campaign_days,
    get_forecast,
    rescale_purchase_probabilities,
)
from segmentation.campaign.lift import DETECTABLE_EFFECT_Z_SCORE, compute_outlier_weights
from segmentation.model.segment import MAX_CONTROL_PCT
from segmentation.model.segmented import Segmented

# The squared coefficient of variation of a buyer's spend: its standard deviation is about its mean.
_BUYER_SPEND_SQUARED_CV = 1.0
_MIN_PURCHASE_PROBABILITY = 1e-3
# Caps the exponent, to avoid overflow.
_MAX_LOG_RATIO = 10
_MAX_PLAUSIBLE_LIFT_PCT = 300
_SUGGESTED_CONTROL_SHARE = 0.3


def compute_detectable_lift_pct(
    segmented: Segmented, assumptions: Assumptions, control_share: float | None = None
) -> float:
    """Return the smallest overall lift that the test detects with 80% power.

    `control_share` is the fraction held back, and defaults to each segment's own. The result is
    infinite if no sales are expected.
    """
    row_control_shares = segmented.broadcast_to_rows(
        (segment.control_pct / 100 for segment in segmented.model.segments), 0.0
    )
    is_in_test = segmented.get_campaign_mask() & (row_control_shares > 0)
    share = row_control_shares[is_in_test] if control_share is None else control_share
    if forecast := get_forecast(segmented):
        table = segmented.customers
        expected_spend = np.nan_to_num(table.parse_numbers("expected_spend").numbers[is_in_test])
        probabilities = rescale_purchase_probabilities(
            table.parse_numbers("buy_chance").numbers[is_in_test],
            get_campaign_days(segmented, assumptions) / forecast.horizon,
        )
    else:
        expected_spend = np.ones(np.count_nonzero(is_in_test))
        buyers_pct = assumptions.buyers_pct or DEFAULT_BUYERS_PCT
        probabilities = np.full(len(expected_spend), buyers_pct / 100)
    if not expected_spend.sum() > 0:
        return math.inf
    weighted_spend = expected_spend * compute_outlier_weights(expected_spend)
    variances = weighted_spend**2 * (
        (1 + _BUYER_SPEND_SQUARED_CV) / np.maximum(probabilities, _MIN_PURCHASE_PROBABILITY) - 1
    )
    standard_error = math.sqrt((variances / (share * (1 - share))).sum()) / weighted_spend.sum()
    return 100 * math.expm1(min(DETECTABLE_EFFECT_Z_SCORE * standard_error, _MAX_LOG_RATIO))


def format_power_advice(segmented: Segmented, assumptions: Assumptions) -> str:
    """Describe the minimum detectable lift and how to lower it. Empty without a control group."""
    if not segmented.model.has_control_group:
        return ""
    current_pct = compute_detectable_lift_pct(segmented, assumptions)
    if current_pct > _MAX_PLAUSIBLE_LIFT_PCT:
        return "This test has too few buyers to detect a plausible lift. It needs more customers."
    text = f"Minimum detectable lift: {current_pct:.0f}% overall, and more for a single segment."
    for control_share in (_SUGGESTED_CONTROL_SHARE, MAX_CONTROL_PCT / 100):
        alternative_pct = compute_detectable_lift_pct(segmented, assumptions, control_share)
        if round(alternative_pct) < round(current_pct):
            return (
                f"{text} A {control_share:.0%} control group would lower it to "
                f"{alternative_pct:.0f}%."
            )
    return f"{text} Only more customers or a longer campaign would lower it."
