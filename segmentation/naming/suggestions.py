"""The suggested name, action and offer for each segment."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import get_args

import numpy as np

from segmentation.common.arrays import FloatArray, IntArray
from segmentation.common.formatting import format_number
from segmentation.features.exclusions import find_non_feature_columns
from segmentation.features.matrix import Feature, FeatureMatrix
from segmentation.features.numeric import NumberFeature
from segmentation.naming.claims import Action, Claim, ClaimKind
from segmentation.naming.names import NamePrefix, NameWithClaims, SegmentNamer
from segmentation.naming.phrases import MIN_NOTABLE_Z_SCORE, Phrase, build_phrases
from segmentation.naming.product_affinity import build_affinity_prefixes
from segmentation.naming.stages import (
    PurchaseStatistics,
    SegmentStage,
    build_merged_stage_prefix,
    build_stage_prefixes,
    classify_segment_stages,
    has_stages,
)
from segmentation.naming.traits import compute_numeric_trait, find_spend_columns
from segmentation.orders.stages import HIGH_SPEND_QUANTILE, LifecycleStage
from segmentation.parsing.header_keywords import (
    RECENCY_KEYWORDS,
    SPEND_KEYWORDS,
    TENURE_KEYWORDS,
    WEALTH_KEYWORDS,
)
from segmentation.parsing.headers import KeywordMatcher, make_unique_name
from segmentation.preprocessing.prepared_table import PreparedTable
from segmentation.schema.parse_results import ParseResult
from segmentation.schema.parsers import ParsedColumn
from segmentation.schema.table import Table

NAMING_SAMPLE_SIZE = 20_000
# The largest discount that breaks even under the default assumptions.
DEFAULT_DISCOUNT_PCT = 5.0
# A spend ratio is a segment's mean spend divided by the overall mean.
_MIN_TOP_SPEND_RATIO = 1.5
_MIN_HIGH_SPEND_RATIO = 1.25
_MAX_LOW_SPEND_RATIO = 0.65
# With fewer features, the features alone describe a segment as well as a spend prefix does.
_MIN_FEATURES_FOR_SPEND_PREFIX = 3
# The discount percentage and the offer text for each action.
DEFAULT_OFFERS: dict[Action, tuple[float, str]] = {
    "perk": (0.0, "Early access and a thank-you"),
    "reminder": (0.0, "A reminder of what is new"),
    "nudge": (DEFAULT_DISCOUNT_PCT, "Next-order discount"),
    "welcome": (DEFAULT_DISCOUNT_PCT, "Welcome offer on the next order"),
    "win-back": (DEFAULT_DISCOUNT_PCT, "Come-back offer"),
    "retain": (DEFAULT_DISCOUNT_PCT, "A reason to stay"),
    # The offer is the one that performed best in a past experiment.
    "tested": (0.0, ""),
}
_STAGE_ACTIONS: dict[SegmentStage, Action] = {
    "unpaid": "nudge",
    "best": "perk",
    "loyal": "reminder",
    "occasional": "nudge",
    "new": "welcome",
    "slipping": "win-back",
    "lost": "win-back",
    "mixed": "reminder",
}


@dataclass(frozen=True)
class Suggestion:
    """A segment's suggested name and action, with the `reason` for the action.

    `claims` are those that `name` makes. `valid_claims` are all that are true of the segment.
    """

    name: str
    claims: tuple[Claim, ...]
    action: Action
    reason: str
    valid_claims: frozenset[Claim]
    # Overrides the text in `DEFAULT_OFFERS`.
    offer: str | None = None


def suggest_names_and_actions(
    prepared: PreparedTable,
    matrix: FeatureMatrix,
    row_indices: IntArray,
    segment_indices: IntArray,
    centers: FloatArray,
    rule_names: Sequence[str | None],
) -> list[Suggestion]:
    """Return a suggestion for each segment, computed from a sample of `prepared`.

    `matrix` and `segment_indices` cover the sample, whose table indices are `row_indices`.
    `rule_names` has the name of each segment that a rule has named, and None for the others.
    """
    table = prepared.table
    aggregation = prepared.recipe.summing
    k = len(centers)
    # Sorting makes the names independent of the column order.
    matrix, new_dimensions = matrix.sort_features_by_name()
    centers = centers[:, np.argsort(new_dimensions)]
    feature_names = [feature.name for feature in matrix.features]
    phrases = build_phrases(matrix, segment_indices, centers)

    spend_columns = _select_spend_columns(table)
    spend_trait = None
    if spend_columns:
        spend = [table.parse_numbers_in_rows(name, row_indices) for name in spend_columns]
        spend_trait = compute_numeric_trait("", np.nansum(spend, axis=0), segment_indices, k)
    spend_ratios = np.full(k, np.nan)
    if spend_trait and spend_trait.overall_mean > 0:
        spend_ratios = spend_trait.means / spend_trait.overall_mean

    families = aggregation.products.families if aggregation and aggregation.products else ()
    is_by_product = any(family.column in feature_names for family in families)
    is_by_stage = spend_trait is not None and has_stages(prepared, matrix.features)
    prefixes: Sequence[NamePrefix | None] = [None] * k
    if is_by_stage and spend_trait and aggregation and aggregation.stage:
        has_rule_name = np.array([name is not None for name in rule_names])
        mean_value = np.where(has_rule_name, np.nan, spend_trait.means)
        statistics = _compute_purchase_statistics(
            table, row_indices, segment_indices, mean_value, str(aggregation.stage.name)
        )
        stages = classify_segment_stages(statistics)
        prefixes = build_stage_prefixes(statistics, stages)
        actions = _choose_stage_actions(stages, statistics, spend_ratios, rule_names)
    else:
        if is_by_product:
            prefixes = build_affinity_prefixes(families, matrix, segment_indices, k)
        elif (aggregation and spend_trait) or _is_spend_distinctive(
            spend_ratios, spend_columns, feature_names
        ):
            prefixes = [
                _build_spend_prefix(ratio, spend_ratios, spend_columns) for ratio in spend_ratios
            ]
        # If every feature has a long right tail, they are taken to be purchase amounts.
        are_amounts = all(
            isinstance(feature, NumberFeature) and feature.taming.log_unit
            for feature in matrix.features
        )
        actions = [
            _choose_action(segment_phrases, ratio, are_amounts=are_amounts)
            for segment_phrases, ratio in zip(phrases, spend_ratios, strict=True)
        ]
    sizes = np.bincount(segment_indices, minlength=k)[:k]
    for index in np.flatnonzero(sizes == 0).tolist():
        actions[index] = "reminder", "Nobody is in it yet."

    prefix_columns = spend_columns if any(prefixes) and len(spend_columns) == 1 else []
    names = _generate_missing_names(
        SegmentNamer(matrix.features, prefix_columns),
        prefixes,
        phrases,
        centers,
        rule_names,
        is_prefix_sufficient=is_by_stage or is_by_product,
    )
    suggestions = []
    for (name, claims), (action, reason), segment_phrases, prefix in zip(
        names, actions, phrases, prefixes, strict=True
    ):
        valid_claims = [phrase.claim for phrase in segment_phrases]
        if prefix:
            valid_claims.append(prefix.claim)
        suggestions.append(Suggestion(name, claims, action, reason, frozenset(valid_claims)))
    return suggestions


def _generate_missing_names(
    namer: SegmentNamer,
    prefixes: Sequence[NamePrefix | None],
    phrases: list[list[Phrase]],
    centers: FloatArray,
    rule_names: Sequence[str | None],
    *,
    is_prefix_sufficient: bool,
) -> list[NameWithClaims]:
    """Return all segments' names. Those with no rule name are contrasted only with each other."""
    names: list[NameWithClaims] = [(name or "", ()) for name in rule_names]
    unnamed_indices = [index for index, name in enumerate(rule_names) if name is None]
    if not unnamed_indices:
        return names
    generated = namer.generate_names(
        [prefixes[index] for index in unnamed_indices],
        [phrases[index] for index in unnamed_indices],
        centers[unnamed_indices],
        is_prefix_sufficient=is_prefix_sufficient,
    )
    reserved_names = [name for name in rule_names if name]
    for index, (name, claims) in zip(unnamed_indices, generated, strict=True):
        if len(unnamed_indices) == 1 and len(names) > 1:
            name = "Everyone else"
        unique_name = make_unique_name(name, reserved_names)
        names[index] = name if unique_name == name else unique_name.replace("_", " "), claims
    return names


def suggest_merged_name(
    features: Sequence[Feature], centers: FloatArray, claims: Sequence[Claim]
) -> NameWithClaims:
    """Name the merged segment `centers[0]` from the centres alone, without a table.

    `claims` are those of the two segments that were merged.
    """
    prefix = build_merged_stage_prefix(claims)
    if prefix and len(centers) > 1:
        return prefix.text, (prefix.claim,)
    empty_columns = tuple(ParseResult(ParsedColumn(np.zeros(0))) for _ in features)
    empty_matrix = FeatureMatrix(tuple(features), empty_columns)
    phrases = build_phrases(empty_matrix, np.zeros(0, np.uint8), centers)
    names = SegmentNamer(features, prefix_columns=[]).generate_names(
        [None] * len(phrases), phrases, centers, is_prefix_sufficient=False
    )
    return names[0]


def _is_spend_distinctive(
    spend_ratios: FloatArray, spend_columns: list[str], feature_names: list[str]
) -> bool:
    """Return whether spend is a feature and differs enough between segments to start the names."""
    return bool(
        (spend_ratios >= _MIN_HIGH_SPEND_RATIO).any()
        and (spend_ratios <= 1 / _MIN_HIGH_SPEND_RATIO).any()
        and len(feature_names) >= _MIN_FEATURES_FOR_SPEND_PREFIX
        and set(spend_columns) & set(feature_names)
    )


def _select_spend_columns(table: Table) -> list[str]:
    """Return the spend columns, excluding any that were measured after an experiment's offer."""
    unsuitable_names = find_non_feature_columns(table)
    fields = tuple(
        field
        for field in table.infer_schema().fields
        if field.format.decimal
        and field.name not in unsuitable_names
        and len(table.get_column(field.name).get_sample())
    )
    return find_spend_columns(fields)


def _build_spend_prefix(
    spend_ratio: float, all_spend_ratios: FloatArray, spend_columns: list[str]
) -> NamePrefix | None:
    """Return the prefix for a segment's spend level, or None if `spend_ratio` is NaN."""
    if np.isnan(spend_ratio):
        return None
    column = " + ".join(spend_columns)
    if spend_ratio >= _MIN_TOP_SPEND_RATIO and spend_ratio == np.nanmax(all_spend_ratios):
        return NamePrefix("Top spenders", Claim(column, "high"))
    if spend_ratio >= _MIN_HIGH_SPEND_RATIO:
        return NamePrefix("Big spenders", Claim(column, "high"))
    if spend_ratio <= _MAX_LOW_SPEND_RATIO:
        return NamePrefix("Low spenders", Claim(column, "low"))
    return NamePrefix("Mid spenders", Claim(column, "mid"))


def _compute_purchase_statistics(
    table: Table,
    row_indices: IntArray,
    segment_indices: IntArray,
    mean_value: FloatArray,
    stage_column: str,
) -> PurchaseStatistics:
    """Compute each segment's purchase statistics from the rows at `row_indices`."""
    k = len(mean_value)

    def compute_medians(name: str) -> FloatArray:
        if not table.has_column(name):
            return np.full(k, np.nan)
        values = table.parse_numbers_in_rows(name, row_indices)
        groups = (values[(segment_indices == index) & ~np.isnan(values)] for index in range(k))
        return np.array([np.median(group) if len(group) else np.nan for group in groups])

    encoded_stages = table.get_column(stage_column).take_rows(row_indices).encode_strings()
    customer_stages = np.array(encoded_stages.unique_values.to_pylist())[encoded_stages.codes]
    # The last bin counts the rows that have no segment.
    counts_by_stage = {
        stage: np.bincount(segment_indices, customer_stages == stage, k + 1)[:-1].astype(np.float64)
        for stage in get_args(LifecycleStage)
    }
    total_spend = table.parse_numbers_in_rows("total_spend", row_indices)
    high_spend = np.nanquantile(total_spend, HIGH_SPEND_QUANTILE)
    return PurchaseStatistics(
        median_recency_days=compute_medians("recency_days"),
        median_order_count=compute_medians("order_count"),
        median_tenure_days=compute_medians("tenure_days"),
        median_spend=compute_medians("total_spend"),
        mean_value=mean_value,
        counts_by_stage=counts_by_stage,
        big_spender_threshold=high_spend if high_spend > np.nanmedian(total_spend) else np.inf,
    )


def _choose_stage_actions(
    stages: list[SegmentStage],
    statistics: PurchaseStatistics,
    spend_ratios: FloatArray,
    rule_names: Sequence[str | None],
) -> list[tuple[Action, str]]:
    """Return each segment's action and the reason for it, from its lifecycle stage."""
    actions = []
    for index, stage in enumerate(stages):
        # A segment named by a rule is never classified as "best", but can qualify for its action.
        if (
            rule_names[index] is not None
            and spend_ratios[index] >= _MIN_HIGH_SPEND_RATIO
            and stage in ("loyal", "occasional")
        ):
            stage = "best"
        reason = _explain_stage_action(stage, statistics, index, spend_ratios[index])
        actions.append((_STAGE_ACTIONS[stage], reason))
    return actions


def _explain_stage_action(
    stage: SegmentStage, statistics: PurchaseStatistics, segment_index: int, spend_ratio: float
) -> str:
    recency_days = format_number(statistics.median_recency_days[segment_index])
    tenure_days = format_number(statistics.median_tenure_days[segment_index])
    order_count = statistics.median_order_count[segment_index]
    lapsed_reason = f"Last order about {recency_days} days ago, which is long for them."
    return {
        "unpaid": "Their orders were cancelled or sent back, so they have yet to keep one.",
        "mixed": "Some are still buying and some are not, so keep in touch without a discount.",
        "best": f"Worth {spend_ratio:.1f} times the average, and they buy without a discount.",
        "loyal": f"About {order_count:,.0f} orders each, and still buying anyway.",
        "occasional": "Still buying, but rarely: a small discount may bring an order forward.",
        "new": f"First order about {tenure_days} days ago: the next makes a habit.",
        "slipping": lapsed_reason,
        "lost": lapsed_reason,
    }[stage]


def _choose_action(
    phrases: list[Phrase], spend_ratio: float, *, are_amounts: bool
) -> tuple[Action, str]:
    """Return the action and the reason for it, for a segment with no lifecycle stage.

    `spend_ratio` is NaN if spend is unknown. `are_amounts` is whether all features are purchase
    amounts, whose mean z-score then substitutes for spend.
    """
    amount_z_score = np.mean([phrase.z_score for phrase in phrases]) if are_amounts else 0.0
    is_spend_unknown = np.isnan(spend_ratio)

    def has_claim(keywords: KeywordMatcher, kind: ClaimKind) -> bool:
        return any(
            phrase.claim.says == kind and keywords.matches(phrase.claim.column)
            for phrase in phrases
        )

    if has_claim(RECENCY_KEYWORDS, "high"):
        return "win-back", "They have been away longer than most."
    if spend_ratio >= _MIN_HIGH_SPEND_RATIO:
        return "perk", f"They spend {spend_ratio:.1f} times the average without a discount."
    if is_spend_unknown and has_claim(SPEND_KEYWORDS, "high"):
        return "perk", "They already spend well without a discount."
    if has_claim(TENURE_KEYWORDS, "low"):
        return "welcome", "They are newer than most, and habits form early."
    if spend_ratio <= _MAX_LOW_SPEND_RATIO or (
        is_spend_unknown and has_claim(SPEND_KEYWORDS, "low")
    ):
        return "nudge", "They spend little, so a small discount costs little and may lift it."
    if is_spend_unknown and (
        has_claim(WEALTH_KEYWORDS, "high") or amount_z_score >= MIN_NOTABLE_Z_SCORE
    ):
        return "perk", "They stand well above the average, so a perk suits them."
    if is_spend_unknown and (
        has_claim(WEALTH_KEYWORDS, "low") or amount_z_score <= -MIN_NOTABLE_Z_SCORE
    ):
        return "nudge", "They stand below the average customer, so price is likelier to move them."
    return "reminder", "Nothing shows that they need a discount, so keep in touch without one."
