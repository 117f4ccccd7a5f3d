"""Cluster separation, measured as the drop in density between neighbouring centres.

K-means partitions a unimodal distribution as readily as it finds real clusters, and scores such as
the silhouette are similar for both. But in a unimodal distribution with convex contours, the
density between two points is never lower than at both of them.
"""

from dataclasses import dataclass
from itertools import combinations
from typing import Literal

import numpy as np

from segmentation.clustering.distances import compute_squared_distances
from segmentation.clustering.weighted_sample import WeightedSample
from segmentation.common.arrays import FloatArray, Mask

SeparationLevel = Literal["strong", "fair", "weak", "none"]

# Density is estimated in windows along the axis from one centre (0) to the other (1).
_WINDOW_POSITIONS = np.linspace(-0.5, 1.5, 21)
_WINDOW_HALF_WIDTH = 0.15
# The windows in which a minimum is sought: positions 0.2 to 0.8.
_INNER_WINDOW_INDICES = range(7, 14)
# An empty interval that covers this fraction of the axis is a gap, whatever its z-score.
_MIN_EMPTY_INTERVAL = 0.55
MIN_SIGNIFICANT_Z_SCORE = 3.3
_MIN_SIGNIFICANT_MEAN_Z_SCORE = 2
# A gap's depth is the relative drop in density, from 0 to 1.
_MIN_SIGNIFICANT_GAP_DEPTH = 0.25
MIN_VISIBLE_GAP_DEPTH = 0.4
MIN_CLEAR_GAP_DEPTH = 0.7
MIN_SEPARATED_SHARE = 0.5
# A dimension with at most this many distinct values is treated as having real gaps.
_MAX_UNDITHERED_VALUES = 4
_SORT_DIMENSION_COUNT = 4
_MAX_REPEATED_POINTS = 4_000


@dataclass(frozen=True)
class DensityGap:
    """The drop in density between two neighbouring centres.

    `depth` is 1 if there are no points between them. `z_score` is the drop in standard errors.
    """

    first_cluster: int
    second_cluster: int
    depth: float
    z_score: float


def dither_points(points: FloatArray, coarse_mask: Mask | None = None, seed: int = 0) -> FloatArray:
    """Add uniform noise to discrete dimensions, so that adjacent values are not separate clusters.

    Dimensions in `coarse_mask` are dithered over their full spacing, however few values they have.
    """
    points = points.copy()
    rng = np.random.default_rng(seed)
    for dimension, column in enumerate(points.T):
        distinct_values, inverse = np.unique(column, return_inverse=True)
        is_coarse = coarse_mask is not None and coarse_mask[dimension]
        max_undithered_values = 1 if is_coarse else _MAX_UNDITHERED_VALUES
        if max_undithered_values < len(distinct_values) < len(column) / 2:
            spacings = np.diff(distinct_values)
            # The nearer adjacent value sets the noise width, which preserves a real gap.
            widths = np.minimum(np.append(spacings, spacings[-1]), np.append(spacings[0], spacings))
            if not is_coarse:
                widths = np.minimum(widths, 4 * np.median(spacings))
            column += rng.uniform(-0.5, 0.5, len(column)) * widths[inverse]
    return points


def measure_gaps(points: FloatArray, weights: FloatArray, centers: FloatArray) -> list[DensityGap]:
    """Measure the gap for each pair of non-empty clusters with no third centre between them."""
    squared_distances = compute_squared_distances(points, centers)
    center_squared_distances = compute_squared_distances(centers, centers)
    labels = squared_distances.argmin(axis=0)
    sizes = np.bincount(labels, weights, len(centers))
    min_cluster_size = np.clip(sizes.sum() / 8, 2, 10)
    gaps = []
    for i, j in combinations(np.flatnonzero(sizes).tolist(), 2):
        squared_length = center_squared_distances[i, j]
        # A centre is between the two if it is inside the sphere that has their axis as a diameter.
        squared_sums = center_squared_distances[i] + center_squared_distances[j]
        if not squared_length or (squared_sums < squared_length * (1 - 1e-9)).any():
            continue
        projections = (squared_distances[i] - squared_distances[j] + squared_length) / (
            2 * squared_length
        )
        squared_off_axis = np.maximum(squared_distances[i] - projections**2 * squared_length, 0)
        # Leave-one-out correction: each point pulls its centre towards itself, which in high
        # dimensions would produce a false gap.
        directions = (labels == i).astype(float) - (labels == j)
        pulls = squared_off_axis / squared_length / (sizes[labels] - 1).clip(min=1)
        projections += directions * pulls.clip(max=0.5)
        squared_radius = max(
            np.quantile(squared_off_axis[labels == label], 0.8) for label in (i, j)
        )
        is_near_axis = squared_off_axis <= squared_radius + 1e-9 * squared_length
        depth, z_score = _find_density_minimum(projections[is_near_axis], weights[is_near_axis])
        # A small table has too few rows for a significant z-score, even with a wide empty interval.
        empty_interval = projections[labels == j].min() - projections[labels == i].max()
        if empty_interval > _MIN_EMPTY_INTERVAL and min(sizes[i], sizes[j]) >= min_cluster_size:
            depth = 1.0
            z_score = max(z_score, MIN_SIGNIFICANT_Z_SCORE)
        gaps.append(DensityGap(i, j, depth, z_score))
    return gaps


def has_significant_gap(gaps: list[DensityGap]) -> bool:
    """Return whether one gap, or the mean of several, is statistically significant."""
    if not gaps:
        return False
    z_scores = [gap.z_score if gap.depth > _MIN_SIGNIFICANT_GAP_DEPTH else 0 for gap in gaps]
    return max(z_scores) >= MIN_SIGNIFICANT_Z_SCORE or (
        len(z_scores) > 1 and sum(z_scores) / len(z_scores) >= _MIN_SIGNIFICANT_MEAN_Z_SCORE
    )


def _find_density_minimum(projections: FloatArray, weights: FloatArray) -> tuple[float, float]:
    """Return the depth and z-score of the most significant density minimum between 0 and 1."""
    is_in_window = np.abs(projections - _WINDOW_POSITIONS[:, None]) < _WINDOW_HALF_WIDTH
    counts = is_in_window @ weights
    variances = is_in_window @ weights**2
    candidates = [(0.0, 0.0)]
    for window in _INNER_WINDOW_INDICES:
        left_peak = int(counts[:window].argmax())
        right_peak = window + 1 + int(counts[window + 1 :].argmax())
        lower_peak = right_peak if counts[right_peak] < counts[left_peak] else left_peak
        drop = counts[lower_peak] - counts[window]
        if drop > 0:
            standard_error = np.sqrt(variances[lower_peak] + variances[window])
            candidates.append((float(drop / standard_error), float(drop / counts[lower_peak])))
    z_score, depth = max(candidates)
    return depth, z_score


def rate_separation(
    sample: WeightedSample, centers: FloatArray, coarse_mask: Mask
) -> tuple[SeparationLevel, tuple[float, ...]]:
    """Return the overall separation level, and each cluster's smallest gap depth to a neighbour.

    `coarse_mask` marks the dimensions to dither however few distinct values they have.
    """
    # Sorting makes the dithering independent of the row order.
    order = np.lexsort(sample.points.T[:_SORT_DIMENSION_COUNT])
    # Duplicate rows are one weighted point. It is repeated, so that dithering can spread it.
    repeats_per_row = min(_MAX_REPEATED_POINTS / sample.weights.sum(), 1)
    repeat_counts = np.maximum(sample.weights * repeats_per_row, 1).astype(int)
    indices = np.repeat(order, repeat_counts[order])
    points = dither_points(sample.points[indices], coarse_mask)
    gaps = measure_gaps(points, (sample.weights / repeat_counts)[indices], centers)
    min_depths = tuple(
        min(
            (gap.depth for gap in gaps if label in (gap.first_cluster, gap.second_cluster)),
            default=0.0,
        )
        for label in range(len(centers))
    )
    if not has_significant_gap(gaps):
        return "none", min_depths
    if min(min_depths) >= MIN_CLEAR_GAP_DEPTH:
        return "strong", min_depths
    separated_share = np.mean(np.array(min_depths) >= MIN_VISIBLE_GAP_DEPTH)
    return "fair" if separated_share >= MIN_SEPARATED_SHARE else "weak", min_depths
