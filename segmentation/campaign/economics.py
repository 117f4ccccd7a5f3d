"""The cost, break-even lift and expected profit of each segment's offer."""

import math
from dataclasses import dataclass

import numpy as np
import pandas as pd

from segmentation.campaign.assumptions import (
    Assumptions,
    estimate_baseline_sales,
    estimate_buyer_shares,
)
from segmentation.campaign.lift import DETECTABLE_EFFECT_Z_SCORE
from segmentation.common.arrays import FloatArray
from segmentation.model.segmented import Segmented

# Buyer shares are divisors, so they must stay above zero.
_MIN_BUYER_SHARE = 1e-6


def break_even_pct(discount_pct: float, margin_pct: float) -> float:
    """Return the lift in sales that offsets a discount, or infinity if it takes the whole margin.

    >>> round(break_even_pct(10, 40), 1), break_even_pct(40, 40)
    (33.3, inf)
    """
    if discount_pct < margin_pct:
        return 100 * discount_pct / (margin_pct - discount_pct)
    return math.inf


@dataclass(frozen=True, eq=False)
class Baseline:
    """Customer counts and sales without an offer, one value per segment.

    Suppressed and skipped customers are excluded, and the `offered_` fields also exclude the
    control group. No field depends on the discounts.
    """

    customer_counts: FloatArray
    offered_counts: FloatArray
    offered_revenue: FloatArray
    mean_revenue: FloatArray
    mean_squared_revenue: FloatArray
    buyer_shares: FloatArray
    # For an order log, `mean_revenue` includes non-buyers, so it is divided by `buyer_shares`.
    spend_per_buyer: FloatArray
    source_description: str


def compute_baseline(segmented: Segmented, assumptions: Assumptions) -> Baseline:
    """Aggregate the customers' baseline sales by segment."""
    revenue, source_description = estimate_baseline_sales(segmented, assumptions)
    is_eligible = ~segmented.get_excluded_mask()
    is_offered = is_eligible & ~segmented.get_control_mask()
    customer_counts = segmented.sum_by_segment(is_eligible)
    divisors = np.maximum(customer_counts, 1)
    mean_revenue = segmented.sum_by_segment(revenue * is_eligible) / divisors
    buyer_shares = np.maximum(estimate_buyer_shares(segmented, assumptions), _MIN_BUYER_SHARE)
    is_order_log = segmented.model.recipe.summing is not None
    return Baseline(
        customer_counts=customer_counts,
        offered_counts=segmented.sum_by_segment(is_offered),
        offered_revenue=segmented.sum_by_segment(revenue * is_offered),
        mean_revenue=mean_revenue,
        mean_squared_revenue=segmented.sum_by_segment(revenue**2 * is_eligible) / divisors,
        buyer_shares=buyer_shares,
        spend_per_buyer=mean_revenue / buyer_shares if is_order_log else mean_revenue,
        source_description=source_description,
    )


def compute_extra_margin(
    baseline_sales: FloatArray, lift: FloatArray, discount: FloatArray, margin: float
) -> FloatArray:
    """Return the change in gross profit that an offer causes, before contact costs.

    `lift`, `discount` and `margin` are fractions, not percentages.
    """
    return baseline_sales * ((1 + lift) * (margin - discount) - margin)


def costs(
    segmented: Segmented, assumptions: Assumptions, baseline: Baseline | None = None
) -> pd.DataFrame:
    """Return a row per segment with the costs and profit of the customers who get its offer.

    `discount_cost` is the discount on baseline sales. `expected_cost` is the discount on the sales
    including the lift, plus contact costs. `extra_profit` is NaN where no lift was assumed or
    measured, and `control_needed` where the segment is too small for a test. `baseline` is a
    precomputed baseline.
    """
    baseline = baseline or compute_baseline(segmented, assumptions)
    segments = segmented.model.segments
    revenue = baseline.offered_revenue
    margin = assumptions.margin_pct / 100
    discount_pcts = [segment.discount_pct for segment in segments]
    discounts = np.array(discount_pcts) / 100
    assumed_pcts = [assumptions.get_lift_pct(segment) for segment in segments]
    lift_pcts = np.array([math.nan if lift_pct is None else lift_pct for lift_pct in assumed_pcts])
    is_contacted = np.array([segment.is_contacted for segment in segments])
    contact_costs = baseline.offered_counts * assumptions.contact_cost * is_contacted

    break_even_pcts = np.array(
        [break_even_pct(discount_pct, assumptions.margin_pct) for discount_pct in discount_pcts]
    )
    discounted_profit = np.maximum(revenue * (margin - discounts), 0)
    with np.errstate(divide="ignore"):
        break_even_pcts += 100 * np.divide(
            contact_costs, discounted_profit, out=np.zeros(len(segments)), where=contact_costs > 0
        )
    expected_sales = revenue * (1 + np.nan_to_num(lift_pcts) / 100)
    extra_margin = compute_extra_margin(revenue, lift_pcts / 100, discounts, margin)
    return pd.DataFrame(
        {
            "segment": segmented.model.segment_numbers,
            "segment_name": [segment.name for segment in segments],
            "customers_offered": baseline.offered_counts.astype(int) * is_contacted,
            "revenue": revenue,
            "discount_pct": discount_pcts,
            "discount_cost": revenue * discounts,
            "break_even_pct": break_even_pcts,
            "expected_extra_sales_pct": lift_pcts,
            "expected_cost": expected_sales * discounts + contact_costs,
            # Adding 0.0 turns -0.0 into 0.0.
            "extra_profit": extra_margin - contact_costs + 0.0,
            "control_needed": _compute_required_control_sizes(baseline, break_even_pcts / 100),
            "contact_cost": contact_costs,
            "buyers_pct": 100 * baseline.buyer_shares,
        }
    )


def _compute_required_control_sizes(baseline: Baseline, break_even_lifts: FloatArray) -> FloatArray:
    """Return the control group size that each segment needs to test whether its offer pays.

    The size is NaN if the segment is too small, or its break-even lift is zero or infinite.
    """
    counts = baseline.customer_counts
    with np.errstate(divide="ignore", invalid="ignore"):
        # The squared coefficient of variation of spend. Non-buyers, the majority, increase it.
        squared_cv = (
            baseline.mean_squared_revenue / baseline.mean_revenue**2 / baseline.buyer_shares - 1
        )
        # The test must distinguish break-even from no lift, and from twice the break-even lift.
        # On the log scale the latter is the smaller effect.
        log_effect = np.log((1 + 2 * break_even_lifts) / (1 + break_even_lifts))
        effective_sizes = DETECTABLE_EFFECT_Z_SCORE**2 * np.maximum(squared_cv, 0) / log_effect**2
        # The smaller root of n * (count - n) / count = effective size.
        sizes = np.ceil((counts - np.sqrt(counts**2 - 4 * counts * effective_sizes)) / 2)
    is_testable = (break_even_lifts > 0) & np.isfinite(break_even_lifts)
    return np.asarray(np.where(is_testable, np.maximum(sizes, 1), np.nan))


def compute_cost_totals(cost_table: pd.DataFrame, assumptions: Assumptions) -> dict[str, float]:
    """Return the totals of a `costs` table, the break-even sales and any remaining budget.

    The profit's key is `extra_profit` if every offer has a lift, and `known_profit` if only some
    have.
    """
    totals = {
        name: float(cost_table[name].sum())
        for name in ("revenue", "discount_cost", "expected_cost")
    }
    profits = cost_table["extra_profit"][cost_table["customers_offered"] > 0]
    if profits.notna().any():
        profit_key = "extra_profit" if profits.notna().all() else "known_profit"
        totals[profit_key] = float(profits.sum())
    rows_with_cost = cost_table[(cost_table["break_even_pct"] > 0) & (cost_table["revenue"] > 0)]
    totals["break_even_sales"] = float(
        (rows_with_cost["revenue"] * rows_with_cost["break_even_pct"]).sum() / 100
    )
    if assumptions.budget is not None:
        totals["budget"] = assumptions.budget
        totals["budget_left"] = assumptions.budget - totals["expected_cost"]
    return totals
