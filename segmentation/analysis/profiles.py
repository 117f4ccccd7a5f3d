"""Segment profiles: each column's statistics per segment, compared with all customers."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from segmentation.common.arrays import FloatArray, sample_row_indices
from segmentation.common.formatting import format_list, format_number
from segmentation.common.parallel import map_parallel
from segmentation.common.progress import report_progress
from segmentation.features.categorical import MAX_LEVELS
from segmentation.features.matrix import Feature
from segmentation.features.numeric import NumberFeature
from segmentation.model.segment import Segment
from segmentation.model.segmented import Segmented
from segmentation.naming.traits import Trait, compute_level_traits, compute_numeric_trait
from segmentation.schema.column import MAX_CATEGORY_COUNT, Column
from segmentation.schema.identifiers import list_non_identifying_levels

# The distance of a segment's mean from the overall mean, in standard deviations.
MIN_NOTABLE_Z_SCORE = 0.3
MAX_BINS = 14
_BIN_EDGE_SAMPLE_SIZE = 20_000


@dataclass(frozen=True, eq=False)
class ColumnProfile:
    """One column's statistics per segment.

    A numeric column has one trait, and each row's number in `values`. A categorical column has a
    trait per level, and `values` is None.
    """

    name: str
    title: str
    is_feature: bool
    traits: list[Trait]
    values: FloatArray | None
    # The share of the column's variance that lies between the segments.
    explained_variance_ratio: float

    @property
    def is_number(self) -> bool:
        return self.values is not None


def compute_feature_profiles(segmented: Segmented) -> list[ColumnProfile]:
    """Profile the model's features, in their order."""

    def profile_feature(feature_and_values: tuple[Feature, FloatArray]) -> ColumnProfile | None:
        feature, values = feature_and_values
        if isinstance(feature, NumberFeature):
            return _build_numeric_profile(
                segmented,
                feature.name,
                feature.title,
                feature.mask_sentinel(values),
                is_feature=True,
            )
        column = segmented.customers.get_column(feature.name)
        return _build_categorical_profile(segmented, column, is_feature=True)

    feature_values = (column.numbers for column in segmented.matrix.columns)
    profiles = map_parallel(
        profile_feature, zip(segmented.model.inputs, feature_values, strict=True)
    )
    return [profile for profile in profiles if profile]


def compute_column_profiles(segmented: Segmented) -> list[ColumnProfile]:
    """Profile every number, date and category column, by decreasing explained variance.

    A date that is not a feature is profiled as the days before the latest date in its column.
    """
    report_progress("Describing the segments", 0)
    table = segmented.customers
    feature_columns = {table.get_column(name) for name in segmented.model.features}

    def profile_column(column: Column) -> ColumnProfile | None:
        name = column.name
        role = table.resolve_role(column)[0]
        if role in ("id", "text") or table.resolve_format(column, role).error:
            return None
        if role == "category":
            if len(column.encode_strings().unique_values) > MAX_CATEGORY_COUNT:
                return None
            return _build_categorical_profile(segmented, column, is_feature=False)
        if role == "number":
            default_title = name
            values = table.parse_numbers(name).numbers
        else:
            default_title = f"days since {name}"
            days = table.parse_dates(name).numbers
            values = np.fmax.reduce(days) - days
        title = segmented.model.display_names.get(name) or default_title
        return _build_numeric_profile(segmented, name, title, values, is_feature=False)

    other_profiles = map_parallel(
        profile_column, (column for column in table.columns if column not in feature_columns)
    )
    profiles = compute_feature_profiles(segmented)
    profiles += [profile for profile in other_profiles if profile]
    return sorted(profiles, key=lambda profile: -profile.explained_variance_ratio)


def _build_numeric_profile(
    segmented: Segmented, name: str, title: str, values: FloatArray, *, is_feature: bool
) -> ColumnProfile | None:
    """Profile a numeric column, or return None if `values` give no trait."""
    trait = compute_numeric_trait(title, values, segmented.segment_indices, segmented.model.k)
    if trait is None:
        return None
    explained_variance_ratio = float(trait.counts @ trait.z_scores**2 / trait.counts.sum())
    return ColumnProfile(name, title, is_feature, [trait], values, explained_variance_ratio)


def _build_categorical_profile(
    segmented: Segmented, column: Column, *, is_feature: bool
) -> ColumnProfile | None:
    """Profile the levels of `column` that identify no customer, or return None if it has none."""
    categories = column.encode_categories()
    title = segmented.model.display_names.get(column.name, column.name)
    level_indices = list_non_identifying_levels(categories)[:MAX_LEVELS]
    # Each profiled level has a bin. The next bin is for the other levels, and the last for blanks.
    other_bin = len(level_indices)
    bin_by_code = np.append(np.full(len(categories.levels), other_bin), other_bin + 1)
    bin_by_code[level_indices] = np.arange(len(level_indices))
    labels = [categories.levels[index].label for index in level_indices]
    traits = compute_level_traits(
        title, labels, bin_by_code[categories.codes], segmented.segment_indices, segmented.model.k
    )
    if not traits:
        return None
    between_variance = sum(
        trait.counts @ np.nan_to_num(trait.means - trait.overall_mean) ** 2 / trait.counts.sum()
        for trait in traits
    )
    total_variance = sum(trait.standard_deviation**2 for trait in traits)
    explained_variance_ratio = float(between_variance / (total_variance or 1))
    return ColumnProfile(column.name, title, is_feature, traits, None, explained_variance_ratio)


def select_leading_trait(profile: ColumnProfile) -> Trait:
    """Return the trait whose mean varies most between the segments."""
    # Search from the rarest level, so that a binary column's tie goes to its minority value.
    return max(reversed(profile.traits), key=lambda trait: round(float(np.nanstd(trait.means)), 9))


@dataclass(frozen=True, eq=False)
class Distribution:
    """A column's normalised histogram. `shares` has shape (K, bins), and `labels` one per bin."""

    labels: list[str]
    shares: FloatArray
    overall_shares: FloatArray


def compute_distribution(segmented: Segmented, profile: ColumnProfile) -> Distribution:
    """Compute a column's histogram per segment, with a bin for each value if there are few."""
    if profile.values is None:
        return Distribution(
            labels=[str(trait.level) for trait in profile.traits],
            shares=np.array([trait.means for trait in profile.traits]).T,
            overall_shares=np.array([trait.overall_mean for trait in profile.traits]),
        )
    k = segmented.model.k
    is_counted = ~np.isnan(profile.values) & (segmented.segment_indices < k)
    values = profile.values[is_counted]
    sample = values[sample_row_indices(len(values), _BIN_EDGE_SAMPLE_SIZE)]
    distinct_values: FloatArray = np.unique(sample)
    if len(distinct_values) <= MAX_BINS:
        edges = (distinct_values[1:] + distinct_values[:-1]) / 2
        labels = list(map(format_number, distinct_values))
    else:
        edges = _compute_bin_edges(*np.percentile(sample, [2, 98]))
        labels = [
            f"under {format_number(edges[0])}",
            *(f"{format_number(edge)}+" for edge in edges),
        ]
    segment_indices = segmented.segment_indices[is_counted].astype(np.intp)
    flat_indices = segment_indices * len(labels) + np.digitize(values, edges)
    counts = np.bincount(flat_indices, minlength=k * len(labels)).reshape(k, -1)
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    return Distribution(labels, shares, counts.sum(axis=0) / len(values))


def _compute_bin_edges(low: float, high: float) -> FloatArray:
    """Return at least one edge above `low`, up to `high`, 1, 2 or 5 times a power of ten apart."""
    min_width = (high - low) / MAX_BINS or 1
    magnitude = 10 ** np.floor(np.log10(min_width))
    width = min(factor * magnitude for factor in (1, 2, 5, 10) if factor * magnitude >= min_width)
    first_multiple = np.floor(low / width) + 1
    return np.asarray(np.arange(first_multiple, max(high / width, first_multiple + 0.5)) * width)


def compare_segments(
    profiles: list[ColumnProfile], first_index: int, second_index: int
) -> list[Trait]:
    """Return each column's trait that differs most between two segments, the largest first."""

    def compute_difference(trait: Trait) -> float:
        return abs(float(trait.z_scores[first_index] - trait.z_scores[second_index]))

    traits = (max(profile.traits, key=compute_difference) for profile in profiles)
    return sorted(traits, key=compute_difference, reverse=True)


def portraits(segmented: Segmented, profiles: list[ColumnProfile] | None = None) -> list[str]:
    """Return each segment's story: the user's text, or a generated sentence in original units.

    `profiles` is the result of `compute_column_profiles`, if that is already computed.
    """
    profiles = profiles or compute_column_profiles(segmented)
    return [
        segment.story or _generate_story(profiles, segment, index)
        for index, segment in enumerate(segmented.model.segments)
    ]


def select_distinctive_traits(
    profiles: list[ColumnProfile], segment: Segment, segment_index: int, max_traits: int = 3
) -> list[Trait]:
    """Return the traits that the segment's name refers to, and then the most distinctive ones."""
    claimed_columns = {claim.column for claim in segment.claims if claim.says != "mid"}
    if any(claim.says == "stage" for claim in segment.claims):
        claimed_columns |= {"recency_days", "order_count", "total_spend"}
    candidates = []
    for profile in profiles:
        # For a category, take a level that is over-represented, favouring the frequent ones.
        trait = max(
            profile.traits,
            key=lambda trait: trait.z_scores[segment_index] * trait.overall_mean**0.25,
        )
        if not np.isnan(trait.means[segment_index]):
            deviation = abs(float(trait.z_scores[segment_index]))
            # A feature gets a bonus of one standard deviation.
            priority = (
                profile.name in claimed_columns,
                deviation >= MIN_NOTABLE_Z_SCORE,
                deviation + profile.is_feature,
            )
            candidates.append((priority, trait))
    candidates.sort(key=lambda candidate: candidate[0], reverse=True)
    return [trait for _, trait in candidates[:max_traits]]


def _generate_story(profiles: list[ColumnProfile], segment: Segment, segment_index: int) -> str:
    """Describe a segment in one sentence, by its distinctive traits against the overall means."""
    clauses = []
    for trait in select_distinctive_traits(profiles, segment, segment_index):
        if abs(trait.z_scores[segment_index]) < MIN_NOTABLE_Z_SCORE and not segment.claims:
            continue
        segment_mean = trait.format_value(float(trait.means[segment_index]))
        overall_mean = trait.format_value(trait.overall_mean)
        if trait.level is None:
            clauses.append(f"{trait.column} {segment_mean} (vs {overall_mean})")
        else:
            clauses.append(f"{trait.column} {trait.level} for {segment_mean} (vs {overall_mean})")
    if clauses:
        return f"Against the average customer, they have {format_list(clauses)}."
    feature_traits = [
        profile.traits[0] for profile in profiles if profile.is_feature and profile.is_number
    ]
    means = format_list(
        f"{trait.column} {trait.format_value(float(trait.means[segment_index]))}"
        for trait in feature_traits[:2]
    )
    suffix = f", with {means}" if means else ""
    return f"Close to the average customer{suffix}."


def summary(segmented: Segmented, profiles: list[ColumnProfile] | None = None) -> pd.DataFrame:
    """Return each segment's size, share, offer and column means, and a row for all customers.

    `profiles` is the result of `compute_column_profiles`, if that is already computed.
    """
    segments = segmented.model.segments
    total_size = int(segmented.segment_sizes.sum())
    sizes = [*segmented.segment_sizes.tolist(), total_size]
    columns = {
        "segment": pd.array([*segmented.model.segment_numbers, None], "Int64"),
        "segment_name": [*(segment.name for segment in segments), "All customers"],
        "customers": sizes,
        "share_pct": (100 * np.array(sizes) / max(total_size, 1)).round(1),
        "discount_pct": [*(segment.discount_pct for segment in segments), np.nan],
        "offer": [*(segment.offer for segment in segments), ""],
    }
    profiles = profiles or compute_column_profiles(segmented)
    for profile in sorted(profiles, key=lambda profile: not profile.is_feature):
        trait = select_leading_trait(profile)
        means = np.append(trait.means, trait.overall_mean)
        if profile.is_number:
            decimals = 2 if abs(trait.overall_mean) > 1 else 5
            columns[f"average {trait.title}"] = means.round(decimals)
        else:
            columns[f"% with {trait.title}"] = (100 * means).round(1)
    return pd.DataFrame(columns)
