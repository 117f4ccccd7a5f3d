"""Fitting a `NumberFeature`: sentinel detection, imputation, skew correction and scaling."""

from dataclasses import replace

import numpy as np

from segmentation.common.arrays import FloatArray, IntArray, sample_from_indices, split_into_blocks
from segmentation.features.numeric import (
    DISTRIBUTION_SAMPLE_SIZE,
    NumberFeature,
    Scaling,
    compute_histogram,
)
from segmentation.features.skew import SkewTransform
from segmentation.parsing.header_keywords import RECENCY_KEYWORDS
from segmentation.schema.parsers import ParsedColumn

MIN_SKEW_FOR_LOG = 1.5
# With fewer values, an outlier cannot be distinguished from a cluster.
MIN_VALUES_FOR_OUTLIERS = 20
# The search for a log transform stops at this skewness.
_TARGET_SKEWNESS = 0.4
# A log transform is used only if it leaves less than this fraction of the skewness.
_MAX_RESIDUAL_SKEWNESS_RATIO = 0.55
_SENTINEL_CANDIDATES = frozenset({-1.0, -9.0, -99.0, -999.0, -9999.0, 999.0, 9999.0, 99999.0})
_MIN_SENTINEL_COUNT = 5
_MIN_SENTINEL_SHARE = 0.02
_MIN_DISTINCT_REGULAR_VALUES = 5
# -1 is adjacent to 0, so it is a sentinel only if it is this many times as frequent as 0.
_MIN_SENTINEL_TO_ZERO_RATIO = 5
_MIN_SCALE = 1e-100
_BIN_QUANTILES = [0.02, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.98]


def fit_number_feature(
    name: str,
    parsed: ParsedColumn,
    row_order: IntArray,
    as_of: int | None,
    scaling: Scaling,
    weight: float,
) -> NumberFeature:
    """Fit a feature's imputed value, skew transform, scale and any sentinel value for "never".

    `parsed` holds the training values, at least one of them non-blank. Samples are drawn along
    `row_order`. `as_of` is None unless the values are days before that date.
    """
    sentinel = _detect_sentinel(parsed, row_order) if scaling == "auto" and as_of is None else None
    if sentinel is None:
        return _fit_scaling(name, parsed, row_order, as_of, scaling, weight)
    regular_values = parsed.values[~np.isnan(parsed.values) & (parsed.values != sentinel)]
    # "Never" belongs at the high end of an elapsed time, and at the low end of an amount.
    is_elapsed_time = sentinel > 0 or RECENCY_KEYWORDS.matches(name) or "days" in name.lower()
    replacement = float(
        np.quantile(regular_values, 0.98) if is_elapsed_time else regular_values.min()
    )
    replaced = ParsedColumn(np.where(parsed.values == sentinel, replacement, parsed.values))
    feature = _fit_scaling(name, replaced, row_order, as_of, scaling, weight)
    shares = compute_histogram(parsed.values, np.array(feature.edges)) / len(parsed.values)
    return replace(feature, never=sentinel, never_as=replacement, shares=tuple(shares.tolist()))


def _detect_sentinel(parsed: ParsedColumn, row_order: IntArray) -> float | None:
    """Return the minimum or maximum if it is a frequent, isolated sentinel value, or else None."""
    for candidate in _SENTINEL_CANDIDATES.intersection(parsed.value_range):
        sample = parsed.values[sample_from_indices(row_order, DISTRIBUTION_SAMPLE_SIZE)]
        regular_values = sample[(sample != candidate) & ~np.isnan(sample)]
        candidate_count = np.count_nonzero(sample == candidate)
        distinct_values = np.unique(regular_values)
        if (
            candidate_count < max(_MIN_SENTINEL_COUNT, _MIN_SENTINEL_SHARE * len(sample))
            or len(distinct_values) < _MIN_DISTINCT_REGULAR_VALUES
        ):
            continue
        if candidate < 0:
            zero_count = np.count_nonzero(regular_values == 0)
            is_isolated = distinct_values[0] >= 0 and (
                candidate < -1 or candidate_count > _MIN_SENTINEL_TO_ZERO_RATIO * zero_count
            )
        else:
            is_isolated = distinct_values[-1] < candidate / 2
        if is_isolated:
            return candidate
    return None


def _fit_scaling(
    name: str,
    parsed: ParsedColumn,
    row_order: IntArray,
    as_of: int | None,
    scaling: Scaling,
    weight: float,
) -> NumberFeature:
    """Fit a feature to values that include no sentinel."""
    values = parsed.values
    observed = values[~np.isnan(values)] if parsed.has_missing else values
    observed_order = row_order[~np.isnan(values)[row_order]] if parsed.has_missing else row_order
    sorted_sample = np.sort(values[sample_from_indices(observed_order, DISTRIBUTION_SAMPLE_SIZE)])
    minimum, maximum = parsed.value_range
    skew_transform, inlier_range = fit_skew_transform(sorted_sample, minimum, maximum)
    if sorted_sample[0] == sorted_sample[-1]:
        skew_transform = SkewTransform()
        inlier_range = np.array([minimum, maximum])
    if scaling != "auto":
        skew_transform = SkewTransform()

    median = float(np.median(observed if parsed.has_missing else sorted_sample))
    imputed = np.where(np.isnan(values), median, values) if parsed.has_missing else values
    mean, standard_deviation = _compute_mean_and_std(imputed, skew_transform)
    if scaling == "robust":
        lower_quartile, center, upper_quartile = np.percentile(imputed, [25, 50, 75]).tolist()
        scale = upper_quartile - lower_quartile
    elif scaling == "minmax":
        center, scale = minimum, maximum - minimum
    elif scaling == "none":
        center, scale = 0.0, 1.0
    else:
        center, scale = mean, standard_deviation
    has_spread = minimum < maximum and scale > _MIN_SCALE
    factor = weight**0.5 / (scale if has_spread else 1.0)

    # Four significant digits, so that a saved model does not reproduce long values exactly.
    edges = np.unique([float(f"{edge:.4g}") for edge in np.quantile(sorted_sample, _BIN_QUANTILES)])
    bin_counts = compute_histogram(sorted_sample, edges)
    shares = bin_counts / len(sorted_sample) * len(observed) / len(values)
    shares[-1] = 1 - len(observed) / len(values)
    return NumberFeature(
        kind="number" if as_of is None else "date",
        name=name,
        as_of=as_of,
        weight=weight,
        fill=median,
        taming=skew_transform,
        centre=center,
        factor=factor,
        scaled_mean=(mean - center) * factor,
        scaled_deviation=standard_deviation * factor or 1.0,
        usual=(float(inlier_range[0]), float(inlier_range[1])),
        edges=tuple(edges.tolist()),
        shares=tuple(shares.tolist()),
    )


def _compute_mean_and_std(values: FloatArray, skew_transform: SkewTransform) -> tuple[float, float]:
    """Return the mean and the population standard deviation of the transformed `values`."""
    if len(values) <= DISTRIBUTION_SAMPLE_SIZE:
        # Sorting makes the rounding errors independent of the row order.
        values = np.sort(values)
    transformed = skew_transform.transform(values)
    mean = float(transformed.mean())
    sum_of_squares = sum(
        float(np.square(transformed[block] - mean).sum())
        for block in split_into_blocks(len(transformed))
    )
    return mean, (sum_of_squares / len(transformed)) ** 0.5


def compute_outlier_bounds(sorted_values: FloatArray, margin: float) -> FloatArray:
    """Return the central 98% range, extended on each side by `margin` times its width."""
    count = len(sorted_values)
    tail_count = int(np.ceil((count - 1) / 100)) if count >= MIN_VALUES_FOR_OUTLIERS else 0
    lower, upper = sorted_values[tail_count], sorted_values[-1 - tail_count]
    if lower == upper:
        lower, upper = sorted_values[0], sorted_values[-1]
    return np.array([lower - margin * (upper - lower), upper + margin * (upper - lower)])


def fit_skew_transform(
    sorted_sample: FloatArray, minimum: float, maximum: float
) -> tuple[SkewTransform, FloatArray]:
    """Return a column's clipping and log transform, and the range of its non-outlier values.

    `minimum` and `maximum` are over all rows. A side is clipped only if it has an outlier.
    """
    log_transform = SkewTransform(log_unit=_select_log_unit(sorted_sample))
    transformed = log_transform.transform(sorted_sample)
    inlier_range = log_transform.inverse_transform(compute_outlier_bounds(transformed, 1))
    clip_range = log_transform.inverse_transform(compute_outlier_bounds(transformed, 0.25))
    skew_transform = SkewTransform(
        lowest=float(clip_range[0]) if minimum < inlier_range[0] else None,
        highest=float(clip_range[1]) if maximum > inlier_range[1] else None,
        log_unit=log_transform.log_unit,
    )
    return skew_transform, inlier_range


def _compute_skewness(sorted_values: FloatArray) -> float:
    """Return the skewness of `sorted_values` after clipping their outliers."""
    clipped = np.clip(sorted_values, *compute_outlier_bounds(sorted_values, 1))
    deviations = clipped - clipped.mean()
    if not np.ptp(deviations):
        return 0.0
    # scipy.stats.skew is avoided: importing it takes longer than fitting a small table.
    deviations /= np.abs(deviations).max()
    squared_deviations = deviations * deviations
    return float(np.mean(squared_deviations * deviations) / np.mean(squared_deviations) ** 1.5)


def _select_log_unit(sorted_sample: FloatArray) -> float | None:
    """Return the `log_unit` of the weakest log transform that corrects right skew, or None."""
    original_skewness = _compute_skewness(sorted_sample)
    if len(sorted_sample) < MIN_VALUES_FOR_OUTLIERS or original_skewness < MIN_SKEW_FOR_LOG:
        return None
    median_magnitude = max(float(np.median(np.abs(sorted_sample[sorted_sample != 0]))), 1e-100)
    skewness_by_unit = {}
    for multiplier in (4, 2, 1, 0.5, 0.25, 0.1):
        log_unit = median_magnitude * multiplier
        transformed = SkewTransform(log_unit=log_unit).transform(sorted_sample)
        skewness_by_unit[log_unit] = abs(_compute_skewness(transformed))
        if skewness_by_unit[log_unit] < _TARGET_SKEWNESS:
            break
    best_unit = min(skewness_by_unit, key=lambda unit: skewness_by_unit[unit])
    # A small, distant cluster also causes skewness, which no log transform corrects.
    is_effective = skewness_by_unit[best_unit] < _MAX_RESIDUAL_SKEWNESS_RATIO * original_skewness
    return best_unit if is_effective else None
