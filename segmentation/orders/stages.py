"""Lifecycle stages, which compare a customer's recency with their own gap between orders.

The stage is a SQL expression, so that the same text is evaluated in memory and in exported SQL.
"""

from typing import Literal

LifecycleStage = Literal["no order", "lost", "slipping", "new", "loyal", "occasional"]
STAGE_COLUMN = "stage"
LAPSED_STAGES: tuple[LifecycleStage, ...] = "slipping", "lost"
MIN_LOYAL_ORDERS = 3
# The quantile of total spend from which a customer is a big spender.
HIGH_SPEND_QUANTILE = 0.8
# Recency thresholds, as multiples of the customer's own gap between orders.
_SLIPPING_GAP_FACTOR = 1.5
_LOST_GAP_FACTOR = 3
# "slipping" also needs a recency above the shop's median gap, clipped to between a month and a
# quarter. "lost" also needs one above a quarter.
_MONTH_DAYS = 30
_QUARTER_DAYS = 90
# The maximum tenure of a new customer, as a multiple of the shop's median gap.
_NEW_GAP_FACTOR = 2
# A customer's mean gap is shrunk towards the shop's median gap, which counts as this many gaps.
_PRIOR_WEIGHT = 0.5
# The gap for a shop with no repeat customers.
_DEFAULT_GAP_DAYS = 60.0


def build_stage_expression(median_gap_days: float | None, look_back: int | None) -> str:
    """Return the SQL of the stage, in terms of `recency_days`, `tenure_days` and `order_count`.

    `look_back` is the length of the look-back window in days, if there is one.
    """
    shop_gap = round(median_gap_days or _DEFAULT_GAP_DAYS, 1)
    # Orders before a look-back window are not counted, so the days before it must not be either.
    tenure = f"least(tenure_days, {look_back})" if look_back else "tenure_days"
    customer_gap = (
        f"({tenure} - recency_days + {_PRIOR_WEIGHT * shop_gap:g}) "
        f"/ (order_count - {1 - _PRIOR_WEIGHT:g})"
    )

    def build_lapse_condition(gap_factor: float, min_days: float) -> str:
        return f"recency_days > {min_days:g} AND recency_days > {gap_factor:g} * {customer_gap}"

    min_slipping_days = min(max(shop_gap, _MONTH_DAYS), _QUARTER_DAYS)
    max_new_days = max(_NEW_GAP_FACTOR * shop_gap, _MONTH_DAYS)
    cases: list[tuple[str, LifecycleStage]] = [
        ("order_count = 0", "lost" if look_back else "no order"),
        (build_lapse_condition(_LOST_GAP_FACTOR, _QUARTER_DAYS), "lost"),
        (build_lapse_condition(_SLIPPING_GAP_FACTOR, min_slipping_days), "slipping"),
        (f"order_count >= {MIN_LOYAL_ORDERS}", "loyal"),
        (f"tenure_days <= {max_new_days:g}", "new"),
    ]
    branches = " ".join(f"WHEN {condition} THEN '{stage}'" for condition, stage in cases)
    return f"CASE {branches} ELSE 'occasional' END"
