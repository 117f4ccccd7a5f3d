"""Importance sampling, which represents millions of rows by thousands of weighted points.

Half of the sampling probability is uniform. The other half is proportional to the squared distance
from the mean, so that small, distant clusters are sampled. Inverse-probability weights keep sums
unbiased.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from segmentation.clustering.distances import PointSource, split_row_blocks
from segmentation.common.arrays import FloatArray, IntArray, argsort_rows, sample_row_indices
from segmentation.common.parallel import map_parallel

WEIGHTED_SAMPLE_SIZE = 60_000
_PILOT_SAMPLE_SIZE = 4_000
# If a sample has at most this many distinct points, all of the data's are collected instead.
_MAX_LOW_CARDINALITY_POINTS = 64


@dataclass(frozen=True, eq=False)
class WeightedSample:
    """Distinct `points`, with the number of rows that each represents in `weights`.

    `is_exhaustive` is True if no row was left out by sampling.
    """

    points: FloatArray
    weights: FloatArray
    is_exhaustive: bool

    def __len__(self) -> int:
        return len(self.points)

    @cached_property
    def centroid(self) -> FloatArray:
        return np.asarray(self.weights @ self.points / self.weights.sum())

    @cached_property
    def weighted_squared_distances(self) -> FloatArray:
        """Each point's contribution to the sum of squares around `centroid`."""
        return _compute_squared_offsets(self.points, self.centroid) * self.weights

    def downsample(self, size: int, seed: int) -> WeightedSample:
        """Draw about `size` of the points, reweighted to the same total weight."""
        if len(self) <= size:
            return self
        weight_shares = self.weights / self.weights.sum()
        distance_shares = self.weighted_squared_distances / (
            self.weighted_squared_distances.sum() or 1
        )
        probabilities = np.minimum((weight_shares + distance_shares) * size / 2, 1)
        # Systematic sampling covers the sorted points more evenly than independent draws do.
        cumulative_draws = np.floor(np.cumsum(probabilities) + np.random.default_rng(seed).random())
        indices = np.flatnonzero(np.diff(cumulative_draws, prepend=0))
        weights = self.weights[indices] / probabilities[indices]
        return WeightedSample(
            self.points[indices], weights * self.weights.sum() / weights.sum(), is_exhaustive=False
        )


def draw_sample(
    points: PointSource, seed: int, row_order: IntArray | None = None
) -> WeightedSample:
    """Draw about `WEIGHTED_SAMPLE_SIZE` weighted points, or take all if there are no more.

    `row_order` is the result of `argsort_rows` for `points`. It is computed if None.
    """
    row_count = points.shape[0]
    if row_count <= WEIGHTED_SAMPLE_SIZE:
        return _merge_duplicates(points[:], np.ones(row_count), is_exhaustive=True)
    if row_order is None:
        row_order = argsort_rows(list(points[:].T))
    uniform_draws = np.empty(row_count, np.float32)
    uniform_draws[row_order] = np.random.default_rng(seed).random(row_count, np.float32)
    pilot = points[row_order[sample_row_indices(row_count, _PILOT_SAMPLE_SIZE, seed)]]
    mean = pilot.mean(axis=0)
    variance = max(float(pilot.var(axis=0).sum()), 1e-12 * float(mean @ mean), 1e-300)

    def sample_block(block: slice) -> tuple[FloatArray, FloatArray]:
        block_points = points[block]
        squared_offsets = _compute_squared_offsets(block_points, mean)
        importances = 1 + np.minimum(squared_offsets, variance * row_count) / variance
        probabilities = importances * (WEIGHTED_SAMPLE_SIZE / row_count / 2)
        indices = np.flatnonzero(uniform_draws[block] < probabilities)
        return block_points[indices], 1 / np.minimum(probabilities[indices], 1)

    sampled_points, weights = map(
        np.concatenate, zip(*map_parallel(sample_block, split_row_blocks(points)), strict=True)
    )
    weights = weights * row_count / weights.sum()
    sample = _merge_duplicates(sampled_points, weights, is_exhaustive=False)
    return sample if len(sample) > _MAX_LOW_CARDINALITY_POINTS else _collect_distinct_points(points)


def _compute_squared_offsets(points: FloatArray, origin: FloatArray) -> FloatArray:
    offsets = points - origin
    return np.asarray(np.einsum("ij,ij->i", offsets, offsets))


def _collect_distinct_points(points: PointSource) -> WeightedSample:
    """Return all distinct points, including rare ones. For data with few distinct rows."""

    def deduplicate_block(block: slice) -> WeightedSample:
        weights = np.ones(block.stop - block.start)
        return _merge_duplicates(points[block], weights, is_exhaustive=True)

    block_samples = map_parallel(deduplicate_block, split_row_blocks(points))
    return _merge_duplicates(
        np.vstack([sample.points for sample in block_samples]),
        np.concatenate([sample.weights for sample in block_samples]),
        is_exhaustive=True,
    )


def _merge_duplicates(
    points: FloatArray, weights: FloatArray, *, is_exhaustive: bool
) -> WeightedSample:
    """Sum the weights of equal points, and sort the points independently of their input order."""
    # Sorting by one random projection is much faster than a lexicographic sort.
    direction = np.random.default_rng(0).uniform(1, 2, points.shape[1])
    projections = np.einsum("ij,j->i", points, direction)
    order = np.lexsort(points.T[::-1]) if is_exhaustive else np.argsort(projections)
    points = np.ascontiguousarray(points).take(order, axis=0)
    weights = weights[order]
    if not is_exhaustive and np.diff(projections[order]).all():
        return WeightedSample(points, weights, is_exhaustive)
    run_starts = np.flatnonzero(np.r_[True, (points[1:] != points[:-1]).any(axis=1)])
    return WeightedSample(
        points.take(run_starts, axis=0), np.add.reduceat(weights, run_starts), is_exhaustive
    )
