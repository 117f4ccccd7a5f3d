"""A campaign's planned counts and costs, as the dashboard, the report and the workbook show."""

import math
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from segmentation.analysis.revenue import SegmentRevenue, read_revenue
from segmentation.campaign import economics
from segmentation.campaign.assumptions import (
    Assumptions,
    can_estimate_costs,
    get_campaign_days,
    guess_numeric_revenue_column,
)
from segmentation.campaign.power import format_power_advice
from segmentation.common.formatting import format_number
from segmentation.model.model import Model
from segmentation.model.segment import Segment
from segmentation.model.segmented import Segmented
from segmentation.naming.suggestions import DEFAULT_OFFERS

_TOTAL_TITLES = {
    "expected_cost": "Cost of the offers",
    "break_even_sales": "Extra sales to break even",
    "extra_profit": "Expected extra profit",
    "known_profit": "Extra profit, where the lift is known",
    "budget": "Budget",
    "budget_left": "Left in the budget",
}
# A suggested discount is the largest candidate whose break-even lift is within the maximum.
_CANDIDATE_DISCOUNT_PCTS = (5.0, 3.0, 2.0, 0.0)
_MAX_BREAK_EVEN_PCT = 20.0


@dataclass(frozen=True, eq=False)
class Plan:
    """A campaign's customer counts and costs.

    If the campaign is not costed, `costs` is None, and `totals` and `assumptions_text` are empty.
    """

    contacted: int
    held_back: int
    # The number of customers whom a contact rule suppresses.
    barred: int
    days: int
    costs: pd.DataFrame | None
    totals: dict[str, float]
    # The assumptions behind `costs`, in words.
    assumptions_text: str
    # The number of customers skipped in this campaign, by reason.
    skipped: dict[str, int] = field(default_factory=dict)
    # The minimum detectable lift in words, or empty without a control group.
    test_advice: str = ""

    @property
    def headlines(self) -> list[tuple[str, float]]:
        """The title and value of each summary metric, in display order."""
        metrics: list[tuple[str, float]] = [("Customers contacted", self.contacted)]
        if self.held_back:
            metrics.append(("Held back", self.held_back))
        if self.barred:
            metrics.append(("Not to be contacted", self.barred))
        metrics += self.skipped.items()
        metrics += [
            (title, self.totals[key]) for key, title in _TOTAL_TITLES.items() if key in self.totals
        ]
        # Break-even sales are infinite if a discount takes the whole margin.
        return [(title, value) for title, value in metrics if math.isfinite(value)]


def plan(segmented: Segmented, assumptions: Assumptions | None) -> Plan:
    """Count the campaign's customers and, given `assumptions` and revenue, cost its offers."""
    segmented.consent.require_resolved()
    is_in_campaign = segmented.get_campaign_mask()
    is_control = segmented.get_control_mask()
    uncosted_plan = Plan(
        contacted=int((is_in_campaign & ~is_control).sum()),
        held_back=int((is_in_campaign & is_control).sum()),
        barred=int(segmented.sum_by_segment(segmented.get_suppressed_mask()).sum()),
        days=get_campaign_days(segmented, assumptions or Assumptions()),
        costs=None,
        totals={},
        assumptions_text="",
        skipped={reason: int(mask.sum()) for reason, mask in segmented.skipped_masks.items()},
        test_advice=format_power_advice(segmented, assumptions or Assumptions()),
    )
    if assumptions is None or not can_estimate_costs(segmented, assumptions):
        return uncosted_plan
    baseline = economics.compute_baseline(segmented, assumptions)
    cost_table = economics.costs(segmented, assumptions, baseline)
    description = (
        f"Sales without any offer: {baseline.source_description}. "
        f"Margin: {assumptions.margin_pct:g}%."
    )
    if assumptions.contact_cost:
        description += f" A contact costs {format_number(assumptions.contact_cost)}."
    return replace(
        uncosted_plan,
        costs=cost_table,
        totals=economics.compute_cost_totals(cost_table, assumptions),
        assumptions_text=description,
    )


def suggest_offers(segmented: Segmented, assumptions: Assumptions) -> Model:
    """Return the model with each discount suggested from the segment's action and the margin.

    Discounts that the user set, new segments and offers from a past test are left unchanged.
    """
    model = segmented.model
    return model.with_segments(
        _suggest_offer(segment, assumptions.margin_pct)
        for segment in model.segments
        if "discount_pct" not in segment.typed and not segment.is_new and segment.action != "tested"
    )


def _suggest_offer(segment: Segment, margin_pct: float) -> Segment:
    """Return `segment` with the largest affordable discount up to its action's default."""
    default_discount_pct, offer_text = DEFAULT_OFFERS[segment.action]
    discount_pct = next(
        candidate_pct
        for candidate_pct in _CANDIDATE_DISCOUNT_PCTS
        if candidate_pct <= default_discount_pct
        and round(economics.break_even_pct(candidate_pct, margin_pct), 6) <= _MAX_BREAK_EVEN_PCT
    )
    if "offer" in segment.typed:
        offer_text = segment.offer
    elif default_discount_pct and not discount_pct:
        _, offer_text = DEFAULT_OFFERS["reminder"]
    return replace(segment, discount_pct=discount_pct, offer=offer_text)


def compute_segment_revenue(
    segmented: Segmented, assumptions: Assumptions | None = None
) -> SegmentRevenue | None:
    """Return each segment's total and mean revenue, or None if there is no positive revenue.

    The column is that of `assumptions`, or else guessed from the headers.
    """
    table = segmented.customers
    chosen_column = assumptions.revenue_column if assumptions else None
    column = chosen_column or guess_numeric_revenue_column(table)
    if not column:
        return None
    totals = segmented.sum_by_segment(read_revenue(table, column))
    if not totals.sum() > 0:
        return None
    return SegmentRevenue(column, totals, totals / np.maximum(segmented.segment_sizes, 1))
