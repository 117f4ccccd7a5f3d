"""Lifecycle stages of an order log's segments, and the name prefixes for them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from segmentation.common.arrays import FloatArray
from segmentation.features.matrix import Feature
from segmentation.naming.claims import Claim
from segmentation.naming.names import NamePrefix
from segmentation.orders.stages import LAPSED_STAGES, MIN_LOYAL_ORDERS
from segmentation.preprocessing.prepared_table import PreparedTable

SegmentStage = Literal["unpaid", "best", "loyal", "occasional", "new", "slipping", "lost", "mixed"]
_ACTIVE_STAGES: tuple[SegmentStage, ...] = "loyal", "occasional", "new"
_STAGE_NAMES: dict[SegmentStage, str] = {
    "unpaid": "No completed order",
    "best": "Best customers",
    "loyal": "Loyal customers",
    "occasional": "Occasional buyers",
    "new": "New customers",
    "slipping": "Slipping away",
    "lost": "Lost customers",
    "mixed": "Active and lapsed customers",
}
# Lapsed segments are distinguished by recency before spend if it differs by more than this factor.
_MIN_DISTINCT_RECENCY_RATIO = 1.4
_DAYS_PER_MONTH = 30.4
_SPEND_RANK_LABELS = ("spent more", "mid spend", "spent less")
_VALUE_RANK_LABELS = ("higher value", "mid value", "lower value")


@dataclass(frozen=True, eq=False)
class PurchaseStatistics:
    """Purchase statistics by segment. Each array has one item per segment."""

    median_recency_days: FloatArray
    median_order_count: FloatArray
    median_tenure_days: FloatArray
    median_spend: FloatArray
    # The mean of the spend column that ranks the segments; NaN for a segment named by a rule.
    mean_value: FloatArray
    counts_by_stage: dict[str, FloatArray]
    # The 80th percentile of all customers' total spend; infinite if that equals the median.
    big_spender_threshold: float


def has_stages(prepared: PreparedTable, features: Sequence[Feature]) -> bool:
    """Return whether segments follow lifecycle stages: in an order log, if recency is a feature."""
    aggregation = prepared.recipe.summing
    has_recency = any(feature.name == "recency_days" for feature in features)
    return bool(aggregation and aggregation.stage) and has_recency


def classify_segment_stages(statistics: PurchaseStatistics) -> list[SegmentStage]:
    """Return each segment's stage. A segment is lapsed only if it has no active customer."""
    stages: list[SegmentStage] = []
    for index in range(len(statistics.mean_value)):
        counts = {stage: values[index] for stage, values in statistics.counts_by_stage.items()}
        has_lapsed = any(counts[stage] for stage in LAPSED_STAGES)
        has_active = any(counts[stage] for stage in _ACTIVE_STAGES)
        if has_lapsed and has_active:
            stages.append("mixed")
        elif has_lapsed:
            stages.append("lost" if counts["lost"] > counts["slipping"] else "slipping")
        elif has_active:
            stages.append(max(_ACTIVE_STAGES, key=lambda stage: counts[stage]))
        else:
            stages.append("unpaid")
    best_index = int(np.nan_to_num(statistics.mean_value).argmax())
    if stages[best_index] in ("loyal", "occasional") and len(stages) > 1:
        stages[best_index] = "best"
    return stages


def build_merged_stage_prefix(claims: Sequence[Claim]) -> NamePrefix | None:
    """Return the prefix for a merge of segments with `claims`, or None if none is lapsed."""
    stages = {claim.level for claim in claims if claim.says == "stage"}
    if stages.isdisjoint(LAPSED_STAGES):
        return None
    if stages.issubset(LAPSED_STAGES):
        return NamePrefix("Slipping or lost", Claim("", "stage", "slipping"))
    return NamePrefix(_STAGE_NAMES["mixed"], Claim("", "stage", "mixed"))


def _format_duration(days: float) -> str:
    months = round(np.nan_to_num(days) / _DAYS_PER_MONTH)
    weeks = round(np.nan_to_num(days) / 7)
    return f"{months} months" if months > 1 else f"{max(weeks, 2)} weeks"


def _describe_rank(value: float, peer_values: FloatArray, labels: tuple[str, str, str]) -> str:
    """Return the first of `labels` for the maximum of `peer_values`, the last for the minimum."""
    highest, middle, lowest = labels
    if value == peer_values.max():
        return highest
    return lowest if value == peer_values.min() else middle


def build_stage_prefixes(
    statistics: PurchaseStatistics, stages: list[SegmentStage]
) -> list[NamePrefix]:
    """Return each segment's prefix, with alternatives that distinguish segments of one stage."""
    order_counts = np.nan_to_num(statistics.median_order_count)
    recency_days = statistics.median_recency_days
    spend = statistics.median_spend
    buyer_types = np.select(
        [
            spend >= statistics.big_spender_threshold,
            order_counts <= 1,
            order_counts < MIN_LOYAL_ORDERS,
        ],
        ["big spenders", "one-time buyers", "repeat buyers"],
        default="regulars",
    )
    prefixes = []
    for index, stage in enumerate(stages):
        text = _STAGE_NAMES[stage]
        is_peer = np.array(stages) == stage
        if stage in ("lost", "slipping"):
            is_peer &= buyer_types == buyer_types[index]
            with_type = f"{stage.capitalize()} {buyer_types[index]}"
            with_recency = f"{with_type}, {_format_duration(recency_days[index])} ago"
            spend_rank = _describe_rank(spend[index], spend[is_peer], _SPEND_RANK_LABELS)
            with_spend = f"{with_type}, {spend_rank}"
            peer_recency_days = recency_days[is_peer]
            if peer_recency_days.max() > _MIN_DISTINCT_RECENCY_RATIO * peer_recency_days.min():
                alternatives = [with_type, with_recency, with_spend]
            else:
                alternatives = [with_type, with_spend, with_recency]
            # Lapsed big spenders are always named as such.
            if buyer_types[index] == "big spenders":
                text = alternatives.pop(0)
        elif stage == "unpaid":
            alternatives = [f"{text}, {_format_duration(recency_days[index])} ago"]
        else:
            values = statistics.mean_value
            value_rank = _describe_rank(values[index], values[is_peer], _VALUE_RANK_LABELS)
            alternatives = [
                f"{text}, {value_rank}",
                f"{text}, about {order_counts[index]:,.0f} orders",
            ]
        prefixes.append(NamePrefix(text, Claim("", "stage", stage), tuple(alternatives)))
    return prefixes
