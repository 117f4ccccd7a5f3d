"""The management report: one self-contained HTML file that identifies no customer."""

import math
from collections.abc import Sequence
from datetime import date
from importlib.resources import files
from typing import Any

from jinja2 import Environment, StrictUndefined

from segmentation.analysis.cards import build_segment_cards, format_headline
from segmentation.analysis.history import segment_history, trend
from segmentation.analysis.profiles import compute_column_profiles
from segmentation.analysis.uplift import format_lift_table
from segmentation.analysis.verdict import verdict
from segmentation.campaign.assumptions import Assumptions
from segmentation.campaign.planning import compute_segment_revenue, plan
from segmentation.campaign.record import CampaignTerms
from segmentation.campaign.results import Evaluation
from segmentation.charts.style import get_segment_color
from segmentation.common.errors import SegmentationError
from segmentation.common.formatting import (
    format_break_even_pct,
    format_count,
    format_interval,
    format_number,
)
from segmentation.exports.methodology import describe_methodology
from segmentation.model.segmented import Segmented
from segmentation.orders.trend import Trend


def report(
    segmented: Segmented,
    assumptions: Assumptions | None = None,
    *,
    costed: bool = True,
    source: str = "",
    results: Sequence[tuple[CampaignTerms, Evaluation]] = (),
) -> str:
    """Render the report as HTML.

    Costs are shown only if there are `assumptions` and `costed` is true. `source` is the name of
    the input file, and `results` holds the evaluated campaigns.
    """
    campaign_plan = plan(segmented, assumptions if costed else None)
    revenue = compute_segment_revenue(segmented, assumptions)
    cards = build_segment_cards(segmented, compute_column_profiles(segmented), revenue)
    order_trend, flows = _compute_trend_and_flows(segmented)
    environment = Environment(autoescape=True, undefined=StrictUndefined)
    environment.filters.update(
        format_break_even_pct=format_break_even_pct,
        format_count=format_count,
        format_number=format_number,
        get_segment_color=get_segment_color,
    )
    template = files(__package__).joinpath("report.html").read_text(encoding="utf-8")
    return environment.from_string(template).render(
        source=source,
        trend=order_trend,
        trend_columns=("revenue", "buyers", "new", "kept", "returned", "lapsed"),
        flows=flows,
        model=segmented.model,
        lifts=format_lift_table(segmented.model) if segmented.model.response else None,
        today=date.today().isoformat(),
        row_count=_count_source_rows(segmented),
        customer_count=int(segmented.segment_sizes.sum()),
        headline=format_headline(cards, revenue),
        cards=cards,
        max_share=max(max(card.share, card.revenue_share or 0) for card in cards) or 1,
        revenue=revenue,
        plan=campaign_plan,
        recipient_counts=segmented.sum_by_segment(segmented.to_be_mailed()),
        costs=None if campaign_plan.costs is None else campaign_plan.costs.to_dict("records"),
        results=results,
        profit_summary=_format_total_profit([evaluation for _, evaluation in results]),
        format_interval=format_interval,
        verdict=verdict(segmented),
        methodology=describe_methodology(segmented, campaign_plan),
    )


def _compute_trend_and_flows(segmented: Segmented) -> tuple[Trend | None, list[dict[Any, Any]]]:
    """Return the order trend and last quarter's segment flows, or (None, []) if either fails."""
    try:
        return trend(segmented), segment_history(segmented, 1).flows.to_dict("records")
    except SegmentationError:
        return None, []


def _count_source_rows(segmented: Segmented) -> int:
    """Return the input's row count; for an order log, the count before aggregation."""
    if orders := segmented.prepared.aggregated_orders:
        return sum(entry.row_count for entry in orders.reconciliation)
    return len(segmented.table)


def _format_total_profit(evaluations: Sequence[Evaluation]) -> str:
    """Return a sentence with the campaigns' total extra profit, or "" if none is known."""
    estimates = [evaluation.overall["extra_profit"] for evaluation in evaluations]
    profits = [profit for profit in estimates if math.isfinite(profit)]
    if not profits:
        return ""
    verb = "earned" if sum(profits) >= 0 else "lost"
    qualifier = " so far" if any(evaluation.is_interim for evaluation in evaluations) else ""
    return (
        f"Compared with the control groups, {format_count(len(profits), 'campaign')} {verb} an "
        f"estimated {format_number(abs(sum(profits)))}{qualifier}."
    )
