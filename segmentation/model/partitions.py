"""K-means within each partition that the rules define, and the allocation of K among them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from segmentation.clustering.distances import find_nearest_centers
from segmentation.clustering.final_fit import (
    MAX_ITERATIONS,
    FinalFit,
    compute_outlier_radius,
    fit_all_rows,
)
from segmentation.clustering.kmeans import KMeansSolution, fit_with_restarts
from segmentation.clustering.weighted_sample import WeightedSample, draw_sample
from segmentation.common.arrays import FloatArray
from segmentation.features.matrix import FeatureMatrix, get_numeric_dimensions

_PARTITION_SAMPLE_SIZE = 2_000
_START_COUNT = 5
# An extra cluster has low priority if it leaves a segment below this share of all customers.
_MIN_SEGMENT_SHARE = 0.02


@dataclass(frozen=True, eq=False)
class PartitionFit:
    """The final clustering of one partition. `rule_key` is "" for the rows that match no rule."""

    rule_key: str
    clustering: FinalFit
    outlier_distance: float


def refine_partition(
    rule_key: str,
    matrix: FeatureMatrix,
    sample: WeightedSample,
    centers: FloatArray,
    max_iterations: int = MAX_ITERATIONS,
) -> PartitionFit:
    """Refine `centers` on all rows of `matrix`, and estimate the outlier distance on `sample`."""
    clustering = fit_all_rows(matrix, centers, max_iterations)
    return PartitionFit(rule_key, clustering, compute_outlier_radius(sample, clustering.centers))


def fit_single_segment(
    rule_key: str, matrix: FeatureMatrix, fallback_sample: WeightedSample, seed: int
) -> PartitionFit:
    """Fit one cluster to a partition. An empty one gets the centroid of `fallback_sample`."""
    if not len(matrix):
        clustering = FinalFit(fallback_sample.centroid[None], np.zeros(1, np.intp), np.zeros(1))
        return PartitionFit(rule_key, clustering, outlier_distance=0)
    sample = draw_sample(matrix, seed, matrix.row_order)
    return refine_partition(rule_key, matrix, sample, sample.centroid[None])


def cluster_partitions(
    partitions: Mapping[str, FeatureMatrix], k: int, seed: int, previous_rule_keys: Sequence[str]
) -> list[PartitionFit]:
    """Allocate `k` clusters greedily among `partitions`, which are keyed by rule, and fit them.

    Each extra cluster goes where it lowers the loss most. `previous_rule_keys` has the rule of each
    cluster in the previous model, so that a refit keeps the allocation.
    """
    samples = {
        key: draw_sample(matrix, seed, matrix.row_order).downsample(_PARTITION_SAMPLE_SIZE, seed)
        for key, matrix in partitions.items()
    }
    log_spends = {
        key: _compute_expected_log_spend(matrix, samples[key]) for key, matrix in partitions.items()
    }
    min_segment_size = _MIN_SEGMENT_SHARE * sum(map(len, partitions.values()))
    cluster_counts = dict.fromkeys(partitions, 1)
    solutions: dict[tuple[str, int], KMeansSolution] = {}

    def fit_clusters(key: str, cluster_count: int) -> KMeansSolution:
        """Return the solution with the lowest loss for one partition, and cache it."""
        if (key, cluster_count) not in solutions:
            sample, log_spend = samples[key], log_spends[key]
            candidates = [fit_with_restarts(sample, cluster_count, seed, start_count=_START_COUNT)]
            if log_spend is not None and cluster_count > 1:
                candidates += _cluster_by_log_spend(sample, log_spend, cluster_count, seed)
            solutions[key, cluster_count] = min(candidates, key=partial(compute_loss, key))
        return solutions[key, cluster_count]

    def compute_loss(key: str, solution: KMeansSolution) -> float:
        """Return the WCSS of the expected log spend or, without a forecast, of the features."""
        sample, log_spend = samples[key], log_spends[key]
        if log_spend is None:
            return solution.wcss
        sizes = np.bincount(solution.labels, sample.weights)
        means = np.bincount(solution.labels, sample.weights * log_spend) / np.maximum(sizes, 1e-9)
        return float(sample.weights @ np.square(log_spend - means[solution.labels]))

    def compute_priority(key: str) -> tuple[bool, bool, float]:
        """Return the sort key for giving the next cluster to this partition."""
        current = fit_clusters(key, cluster_counts[key])
        extended = fit_clusters(key, cluster_counts[key] + 1)
        smallest_size = np.bincount(extended.labels, samples[key].weights).min()
        return (
            cluster_counts[key] < previous_rule_keys.count(key),
            bool(smallest_size >= min_segment_size),
            compute_loss(key, current) - compute_loss(key, extended),
        )

    for _ in range(k - len(partitions)):
        if divisible_keys := [key for key in partitions if cluster_counts[key] < len(samples[key])]:
            cluster_counts[max(divisible_keys, key=compute_priority)] += 1
    return [
        refine_partition(
            key, partitions[key], samples[key], fit_clusters(key, count).centers, max_iterations=1
        )
        for key, count in cluster_counts.items()
    ]


def _compute_expected_log_spend(matrix: FeatureMatrix, sample: WeightedSample) -> FloatArray | None:
    """Return each sample point's expected log spend, or None if the forecast is not a feature.

    On this scale, long-lapsed customers are nearly identical, so no cluster is used to divide them.
    """
    dimensions = get_numeric_dimensions(matrix.features)
    if "buy_chance" not in dimensions or "expected_spend" not in dimensions:
        return None
    buy_chance, expected_spend = (
        np.maximum(feature.inverse_transform(sample.points[:, dimension]), 1e-9)
        for feature, dimension in (dimensions["buy_chance"], dimensions["expected_spend"])
    )
    return np.asarray(buy_chance * np.log1p(expected_spend / buy_chance))


def _cluster_by_log_spend(
    sample: WeightedSample, log_spend: FloatArray, k: int, seed: int
) -> list[KMeansSolution]:
    """Run K-means on `log_spend` alone, and use each cluster's centroid in feature space.

    Return a list of that one solution, or an empty list if it has fewer than `k` clusters.
    """
    if len(np.unique(log_spend)) < k:
        return []
    spend_sample = WeightedSample(log_spend[:, None], sample.weights, False)
    labels = fit_with_restarts(spend_sample, k, seed, start_count=2).labels
    member_weights = (labels == np.arange(k)[:, None]) * sample.weights
    cluster_weights = np.maximum(member_weights.sum(axis=1, keepdims=True), 1e-9)
    centers = member_weights @ sample.points / cluster_weights
    nearest = find_nearest_centers(sample.points, centers)
    if len(np.unique(nearest.center_indices)) < k:
        return []
    wcss = float(nearest.squared_distances @ sample.weights)
    return [KMeansSolution(centers, nearest.center_indices, wcss)]
