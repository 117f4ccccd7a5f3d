"""The choice of K for data that has no well-separated clusters."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from segmentation.clustering.bootstrap import compute_bootstrap_jaccard
from segmentation.clustering.distances import compute_squared_distances, find_nearest_centers
from segmentation.clustering.search import KSweep
from segmentation.clustering.weighted_sample import WeightedSample
from segmentation.common.parallel import map_parallel
from segmentation.features.correlation import compute_absolute_correlations

FALLBACK_K_RANGE = range(4, 8)
# 3%, plus a margin for the difference between the sweep's solution and the final fit.
MIN_SEGMENT_SHARE = 0.034
MIN_ROWS_PER_SEGMENT = 10
SUFFICIENT_SEGMENT_SIZE = 20
# Thresholds on the mean bootstrap Jaccard index.
_MIN_ACCEPTABLE_STABILITY = 0.5
_MIN_GOOD_STABILITY = 0.75
# The largest correlation that independent features have by chance, in standard errors.
_MAX_CHANCE_CORRELATION_Z_SCORE = 4
_SAMPLE_SIZE = 600
_BOOTSTRAP_COUNT = 3
# The distance between centres at which contrast reaches 1, in root mean square cluster radii.
_FULL_CONTRAST_RADII = 2.0
_PENALTY_PER_CLUSTER = 0.015


@dataclass(frozen=True)
class FallbackCandidate:
    """A candidate K with its scores, each from 0 to 1.

    `stability` is the mean bootstrap Jaccard index. `contrast` is the mean normalised distance
    from a centre to the nearest other centre.
    """

    k: int
    stability: float
    contrast: float

    @property
    def score(self) -> float:
        return self.stability + self.contrast - _PENALTY_PER_CLUSTER * self.k


def get_fallback_k_range(row_count: int, max_k: int, natural_k: int) -> range:
    """Return the candidate values of K, reduced for a table with too few rows."""
    max_k_for_rows = max(row_count // MIN_ROWS_PER_SEGMENT, min(natural_k, FALLBACK_K_RANGE[0] - 1))
    last_k = min(FALLBACK_K_RANGE[-1], max_k, max_k_for_rows)
    return range(min(FALLBACK_K_RANGE[0], last_k), last_k + 1)


def compute_min_cluster_share(sweep: KSweep, k: int) -> float:
    """Return the share of rows in the smallest cluster of the solution for `k`."""
    sizes = np.bincount(sweep.solutions[k].labels, sweep.subsample.weights, k)
    return float(sizes.min() / sizes.sum())


def rank_fallback_candidates(
    sweep: KSweep, k_values: Sequence[int], seed: int
) -> list[FallbackCandidate]:
    """Score each K by stability and contrast, and return the candidates with the best first."""
    sample = sweep.subsample.downsample(_SAMPLE_SIZE, seed)
    rng = np.random.default_rng(seed)
    resamples = [
        rng.multinomial(len(sample), np.full(len(sample), 1 / len(sample)))
        for _ in range(_BOOTSTRAP_COUNT)
    ]

    def score_candidate(k: int) -> FallbackCandidate:
        centers = sweep.solutions[k].centers
        nearest = find_nearest_centers(sample.points, centers)
        jaccard_indices = [
            compute_bootstrap_jaccard(
                sample, nearest.center_indices, draw_counts, k=k, seed=index, start_count=2
            )
            for index, draw_counts in enumerate(resamples)
        ]
        stability = np.mean([np.nanmean(per_cluster) for per_cluster in jaccard_indices])
        radius = np.average(nearest.squared_distances, weights=sample.weights) ** 0.5
        center_distances = np.sqrt(compute_squared_distances(centers, centers))
        np.fill_diagonal(center_distances, np.inf)
        contrasts = center_distances.min(axis=1) / (radius * _FULL_CONTRAST_RADII or 1)
        return FallbackCandidate(k, float(stability), float(np.minimum(contrasts, 1).mean()))

    candidates = map_parallel(score_candidate, k_values)
    return sorted(candidates, key=lambda candidate: candidate.score, reverse=True)


def is_partition_arbitrary(sample: WeightedSample, stability: float) -> bool:
    """Return whether a partition is unstable, or moderately stable with uncorrelated features."""
    if stability < _MIN_ACCEPTABLE_STABILITY:
        return True
    if stability >= _MIN_GOOD_STABILITY:
        return False
    max_correlation = np.triu(compute_absolute_correlations(sample.points.T), 1).max()
    return bool(max_correlation < _MAX_CHANCE_CORRELATION_Z_SCORE / len(sample) ** 0.5)
