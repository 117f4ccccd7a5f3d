"""Summary cards for the segments, which the dashboard and the report share."""

import math
from dataclasses import dataclass

import numpy as np

from segmentation.analysis.product_affinity import top_products
from segmentation.analysis.profiles import ColumnProfile, portraits, select_distinctive_traits
from segmentation.analysis.revenue import SegmentRevenue
from segmentation.analysis.risk import outcome_by_segment
from segmentation.common.formatting import format_count, format_number, quote_text
from segmentation.model.model import Model
from segmentation.model.segment import Segment
from segmentation.model.segmented import Segmented
from segmentation.naming.traits import Trait

_STATISTIC_TITLES = {
    "recency_days": "days since the last order",
    "order_count": "orders",
    "tenure_days": "days as a customer",
    "buy_chance": "chance to buy",
}
# The order log columns that a card shows elsewhere than in its statistics.
_NON_STATISTIC_COLUMNS = ("expected_spend", "stage", "favourite_product")
# None is for a segment with no stage.
_STAGE_ORDER = (None, "best", "loyal", "occasional", "new", "mixed", "slipping", "lost", "unpaid")


@dataclass(frozen=True)
class CardStatistic:
    """One column's formatted mean, in a segment and over all customers."""

    title: str
    segment_value: str
    overall_value: str


@dataclass(frozen=True)
class SegmentCard:
    """The summary of one segment.

    `mean_spend` is per customer. It and `revenue_share` are None without a revenue column.
    """

    segment: Segment
    size: int
    share: float
    mean_spend: float | None
    revenue_share: float | None
    statistics: tuple[CardStatistic, ...]
    story: str
    # The outcome rate and the revenue at risk, or "" if the model has no outcome.
    outcome_text: str = ""
    # The past and the forecast spend, each with its period.
    revenue_lines: tuple[str, ...] = ()
    products: tuple[str, ...] = ()


def _build_statistic(trait: Trait, segment_index: int) -> CardStatistic:
    segment_value, overall_value = (
        f"{mean:.0%}" if trait.column == "buy_chance" else trait.format_value(mean)
        for mean in (float(trait.means[segment_index]), trait.overall_mean)
    )
    title = _STATISTIC_TITLES.get(trait.title, trait.title.replace("_", " "))
    return CardStatistic(title, segment_value, overall_value)


def _format_outcome_texts(segmented: Segmented, revenue: SegmentRevenue | None) -> list[str]:
    """Return each segment's outcome rate and revenue at risk as text, or "" if it has no rate."""
    model = segmented.model
    outcomes = outcome_by_segment(segmented, revenue.column if revenue else None)
    if outcomes is None or model.outcome is None:
        return [""] * model.k
    qualifier = " expected" if outcomes["is_expected"].all() else ""
    texts = []
    for rate, revenue_at_risk in zip(outcomes["rate"], outcomes["revenue_at_risk"], strict=True):
        text = ""
        if not math.isnan(rate):
            text = f"{model.outcome.event.description}: {rate:.0%}{qualifier}"
            if revenue and not math.isnan(revenue_at_risk):
                text += f", with {format_number(revenue_at_risk)} of {revenue.column} at risk"
        texts.append(text)
    return texts


def build_segment_cards(
    segmented: Segmented, profiles: list[ColumnProfile], revenue: SegmentRevenue | None
) -> list[SegmentCard]:
    """Build a card for each segment, in the order of `get_lifecycle_order`."""
    sizes = segmented.segment_sizes.tolist()
    stories = portraits(segmented, profiles)
    # The revenue column has its own line on the card.
    excluded_names = {revenue.column if revenue else ""}
    if segmented.prepared.aggregated_orders:
        excluded_names.update(_NON_STATISTIC_COLUMNS)
    statistic_profiles = [profile for profile in profiles if profile.name not in excluded_names]
    outcome_texts = _format_outcome_texts(segmented, revenue)
    revenue_lines = _format_revenue_lines(segmented, revenue)
    products = top_products(segmented)
    cards = [
        SegmentCard(
            segment=segment,
            size=sizes[index],
            share=sizes[index] / (sum(sizes) or 1),
            mean_spend=float(revenue.means[index]) if revenue else None,
            revenue_share=float(revenue.shares[index]) if revenue else None,
            statistics=tuple(
                _build_statistic(trait, index)
                for trait in select_distinctive_traits(
                    statistic_profiles or profiles, segment, index
                )
            ),
            story=stories[index],
            outcome_text=outcome_texts[index],
            revenue_lines=revenue_lines[index],
            products=tuple(products["product"][products["segment"] == segment.number]),
        )
        for index, segment in enumerate(segmented.model.segments)
    ]
    return [cards[index] for index in get_lifecycle_order(segmented.model, revenue)]


def get_lifecycle_order(model: Model, revenue: SegmentRevenue | None) -> list[int]:
    """Return the segment indices by lifecycle stage, best first, and then by decreasing revenue.

    The segments of a model without stages stay in the order of their numbers.
    """

    def get_sort_key(index: int) -> tuple[int, float]:
        claims = model.segments[index].claims
        stage = next((claim.level for claim in claims if claim.says == "stage"), None)
        stage_rank = _STAGE_ORDER.index(stage) if stage in _STAGE_ORDER else 0
        return stage_rank, -revenue.means[index] if revenue else 0

    return sorted(range(model.k), key=get_sort_key) if model.has_stages else list(range(model.k))


def _format_revenue_lines(
    segmented: Segmented, revenue: SegmentRevenue | None
) -> list[tuple[str, ...]]:
    """Return each segment's lines of text: its mean spend and, with a forecast, its total."""
    if revenue is None:
        return [()] * segmented.model.k
    aggregation = segmented.model.recipe.summing
    table = segmented.customers
    currency = ""
    period = f"in {revenue.column}"
    if aggregation and revenue.column == "total_spend":
        days = aggregation.log.look_back
        period = f"spent in the last {format_count(days, 'day')}" if days else "spent so far"
        if aggregation.log.currency:
            currency = f" {aggregation.log.currency[1].upper()}".rstrip()
    spend_lines = [f"{format_number(mean)}{currency} each {period}" for mean in revenue.means]
    if not (aggregation and aggregation.forecast and table.has_column("expected_spend")):
        return [(line,) for line in spend_lines]
    forecast_totals = segmented.sum_by_segment(
        np.nan_to_num(table.parse_numbers("expected_spend").numbers)
    )
    horizon = format_count(aggregation.forecast.horizon, "day")
    return [
        (line, f"{format_number(total)}{currency} expected in total in the next {horizon}")
        for line, total in zip(spend_lines, forecast_totals, strict=True)
    ]


def format_headline(cards: list[SegmentCard], revenue: SegmentRevenue | None) -> str:
    """Describe the segment with the highest mean spend or, without revenue, the largest one."""
    if revenue is None or len(cards) <= 1:
        largest = max(cards, key=lambda card: card.size)
        name = quote_text(largest.segment.name)
        return f"The largest segment is {name}, with {largest.share:.0%} of the customers."
    top_card = max(cards, key=lambda card: card.mean_spend or 0)
    return (
        f"{quote_text(top_card.segment.name)} are {top_card.share:.0%} of the customers and bring "
        f"{top_card.revenue_share:.0%} of the revenue."
    )
