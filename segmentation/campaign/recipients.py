"""Restricting a campaign's recipients by earlier campaigns, a maximum count and a budget."""

from collections.abc import Iterable

import numpy as np
import pyarrow as pa

from segmentation.analysis.revenue import read_revenue
from segmentation.campaign.assumptions import (
    Assumptions,
    can_estimate_costs,
    estimate_baseline_sales,
    guess_numeric_revenue_column,
)
from segmentation.campaign.economics import compute_extra_margin
from segmentation.campaign.record import Campaign
from segmentation.common.arrays import FloatArray, Mask
from segmentation.common.errors import SegmentationError
from segmentation.model.segmented import Segmented
from segmentation.parsing.ids import find_id_indices

SKIP_REASON_COOLDOWN = "Resting after an earlier offer"
SKIP_REASON_ACTIVE_CONTROL = "Held back in a running campaign"
SKIP_REASON_OVER_LIMIT = "Over the limit"
# Costs are divisors, so they must stay above zero.
_MIN_COST = 1e-6
# Scores are rounded so that floating-point error does not break ties.
_SCORE_DECIMALS = 9
# Priority tiers, in the order of selection.
_TIER_PROFITABLE = 0
_TIER_UNKNOWN = 1
_TIER_UNPROFITABLE = 2


def find_superseding_campaign(campaign: Campaign, others: Iterable[Campaign]) -> Campaign | None:
    """Return the first of `others` that ends `campaign` early, or None.

    That is one which starts while `campaign` runs, and makes an offer to any of its customers.
    """
    terms = campaign.terms
    for candidate in sorted(others, key=lambda other: other.terms.first_day):
        start_day = candidate.terms.first_day
        if start_day > terms.first_day and terms.is_running_on(start_day):
            is_shared = find_id_indices(candidate.ids, campaign.ids) >= 0
            if (is_shared & ~candidate.control_mask).any():
                return candidate
    return None


def apply_campaign_history(
    segmented: Segmented, earlier_campaigns: Iterable[Campaign], send_day: int, rest_days: int = 0
) -> Segmented:
    """Skip running campaigns' control groups, and recipients within `rest_days` of `send_day`."""
    started = [campaign for campaign in earlier_campaigns if campaign.terms.first_day <= send_day]
    for campaign in started:
        terms = campaign.terms
        if terms.id_column is None or not segmented.customers.has_column(terms.id_column):
            continue
        ids = segmented.customers.get_column(terms.id_column).normalize_ids()
        is_control = campaign.control_mask
        if terms.is_running_on(send_day) and not find_superseding_campaign(campaign, started):
            segmented = segmented.with_skipped_rows(
                _align_mask(is_control, campaign.ids, ids), SKIP_REASON_ACTIVE_CONTROL
            )
        if 0 <= send_day - terms.first_day < rest_days:
            segmented = segmented.with_skipped_rows(
                _align_mask(~is_control, campaign.ids, ids), SKIP_REASON_COOLDOWN
            )
    return segmented


def _align_mask(mask: Mask, source_ids: pa.ChunkedArray, target_ids: pa.ChunkedArray) -> Mask:
    """Reindex `mask` from `source_ids` to `target_ids`, with False for an unmatched id."""
    # An unmatched id has index -1, which selects the appended False.
    return np.asarray(np.append(mask, False)[find_id_indices(target_ids, source_ids)])


def apply_recipient_limits(segmented: Segmented, assumptions: Assumptions) -> Segmented:
    """Skip the lowest-priority customers until `at_most` and the budget are met.

    Profitable offers come first, by extra profit. Offers with an unknown or zero profit follow,
    by `_compute_fallback_scores`, and unprofitable offers come last. With only a budget, profit
    is ranked per unit of cost. The control group is drawn from the selected customers, and counts
    towards neither limit.
    """
    if assumptions.at_most is None and assumptions.budget is None:
        return segmented
    segments = segmented.model.segments
    sales = _estimate_ranking_sales(segmented, assumptions)
    discounts = segmented.broadcast_to_rows(
        (segment.discount_pct / 100 for segment in segments), 0.0
    )
    lift_pcts = [assumptions.get_lift_pct(segment) for segment in segments]
    lifts = segmented.broadcast_to_rows(
        (np.nan if lift_pct is None else lift_pct / 100 for lift_pct in lift_pcts), np.nan
    )
    margin = assumptions.margin_pct / 100
    profits = compute_extra_margin(sales, lifts, discounts, margin) - assumptions.contact_cost
    costs = np.maximum(sales, 0) * (1 + np.nan_to_num(lifts)) * discounts + assumptions.contact_cost
    tiers = np.select(
        [profits > 0, profits < 0], [_TIER_PROFITABLE, _TIER_UNPROFITABLE], _TIER_UNKNOWN
    )
    if assumptions.at_most is None:
        profits = profits / np.maximum(costs, _MIN_COST)
    scores = np.where(tiers == _TIER_UNKNOWN, _compute_fallback_scores(segmented, sales), profits)

    # Break ties by feature values, so that the selection does not depend on the file's row order.
    ranking = segmented.customers.argsort_by_columns(segmented.model.features)
    ranking = ranking[segmented.get_campaign_mask()[ranking]]
    # np.lexsort takes its primary key last.
    ranking = ranking[
        np.lexsort([-sales[ranking], -scores[ranking].round(_SCORE_DECIMALS), tiers[ranking]])
    ]
    is_offered = ~segmented.get_control_mask()

    if assumptions.budget is not None:
        if discounts.any() and not can_estimate_costs(segmented, assumptions):
            raise SegmentationError(
                "A budget needs revenue. Choose the revenue column, or give an average revenue.",
                code="budget_requires_revenue",
            )
        ranking = ranking[costs[ranking] <= assumptions.budget]
        cumulative_costs = np.cumsum((costs * is_offered)[ranking])
        ranking = ranking[(cumulative_costs <= assumptions.budget) | (costs[ranking] == 0)]
    if assumptions.at_most is not None:
        preceding_offer_counts = np.cumsum(is_offered[ranking]) - is_offered[ranking]
        ranking = ranking[preceding_offer_counts < assumptions.at_most]
    is_over_limit = np.ones(len(sales), bool)
    is_over_limit[ranking] = False
    return segmented.with_skipped_rows(is_over_limit, SKIP_REASON_OVER_LIMIT)


def _compute_fallback_scores(segmented: Segmented, sales: FloatArray) -> FloatArray:
    """Score rows by a past test's predicted lift, or by revenue at risk, or else by `sales`."""
    model = segmented.model
    lifts = segmented.expected_lift
    probabilities = segmented.likelihood
    if model.response and lifts is not None:
        return np.nan_to_num(model.response.direction * lifts)
    event = model.outcome.event if model.outcome else None
    if event and probabilities is not None and (event.is_churn or event.is_retention):
        churn_probabilities = probabilities if event.is_churn else 1 - probabilities
        return sales * np.nan_to_num(churn_probabilities, nan=1)
    return sales


def _estimate_ranking_sales(segmented: Segmented, assumptions: Assumptions) -> FloatArray:
    """Return each row's baseline sales or, as a proxy for ranking, a guessed revenue column.

    Without either, every row gets 1.
    """
    if can_estimate_costs(segmented, assumptions):
        return estimate_baseline_sales(segmented, assumptions)[0]
    table = segmented.customers
    column = guess_numeric_revenue_column(table)
    return read_revenue(table, column) if column else np.ones(len(table))
