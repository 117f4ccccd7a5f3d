"""Initial centres for K-means, derived from a solution by splits, merges and Hartigan moves."""

import numpy as np

from segmentation.clustering.kmeans import KMeansSolution
from segmentation.clustering.weighted_sample import WeightedSample
from segmentation.common.arrays import FloatArray, IntArray

# Cluster sizes are floating-point sums, so an empty cluster's size is not exactly 0.
_MAX_EMPTY_CLUSTER_SIZE = 0.5
_POWER_ITERATIONS = 3
_MAX_HARTIGAN_ITERATIONS = 40


def propose_split_centers(
    sample: WeightedSample, solution: KMeansSolution, max_proposals: int
) -> list[FloatArray]:
    """Return sets of K + 1 centres, in decreasing order of WCSS reduction.

    Each splits one cluster of `solution` along its first principal component.
    """
    proposals = []
    for label, center in enumerate(solution.centers):
        is_member = solution.labels == label
        offsets = sample.points[is_member] - center
        weights = sample.weights[is_member]
        if len(offsets) <= 1:
            continue
        # Power iteration, starting from the direction of the farthest point.
        projections = offsets @ offsets[np.argmax(np.einsum("ij,ij->i", offsets, offsets))]
        for _ in range(_POWER_ITERATIONS):
            direction = (weights * projections / (np.abs(projections).max() or 1)) @ offsets
            projections = offsets @ direction
        half_weights = np.array([projections > 0, projections <= 0]) * weights
        half_sizes = half_weights.sum(axis=1, keepdims=True)
        if half_sizes.all():
            half_means = half_weights @ offsets / half_sizes
            centers = np.vstack([np.delete(solution.centers, label, axis=0), center + half_means])
            wcss_reduction = float((half_sizes * half_means**2).sum())
            proposals.append((wcss_reduction, centers))
    proposals.sort(key=lambda proposal: -proposal[0])
    return [centers for _, centers in proposals[:max_proposals]]


def propose_merge_centers(
    sample: WeightedSample, solution: KMeansSolution, max_proposals: int
) -> list[FloatArray]:
    """Return sets of K - 1 centres that each merge two clusters, lowest Ward cost first."""
    centers = solution.centers
    sizes = np.maximum(np.bincount(solution.labels, sample.weights, len(centers)), 1e-9)
    left, right = np.triu_indices(len(centers), 1)
    squared_distances = np.square(centers[left] - centers[right]).sum(axis=1)
    ward_costs = squared_distances / (1 / sizes[left] + 1 / sizes[right])
    pairs = np.column_stack([left, right])[np.argsort(ward_costs, kind="stable")[:max_proposals]]
    return [
        np.vstack(
            [
                np.delete(centers, pair, axis=0),
                np.average(centers[pair], axis=0, weights=sizes[pair]),
            ]
        )
        for pair in pairs
    ]


def apply_hartigan_moves(sample: WeightedSample, solution: KMeansSolution) -> FloatArray:
    """Return the centres after reassigning points by Hartigan's criterion.

    Lloyd's algorithm moves a point only to a nearer centre. In small clusters, a move to a slightly
    farther centre can also reduce the WCSS, because both centres shift.
    """
    points = sample.points - solution.centers.mean(axis=0)
    weights = sample.weights
    labels = solution.labels.copy()
    k = len(solution.centers)
    point_indices = np.arange(len(points))
    squared_norms = np.einsum("ij,ij->i", points, points)
    for _ in range(_MAX_HARTIGAN_ITERATIONS):
        membership = (labels == np.arange(k)[:, None]) * weights
        sizes = membership.sum(axis=1)
        if not sizes.all():
            return solution.centers
        centers = membership @ points / sizes[:, None]
        squared_distances = (
            np.square(centers).sum(axis=1)[:, None] - 2 * centers @ points.T + squared_norms
        )
        insertion_costs = squared_distances * (sizes[:, None] / (sizes[:, None] + weights))
        insertion_costs[labels, point_indices] = np.inf
        remaining_sizes = sizes[labels] - weights
        # Removing a cluster's last point gains nothing.
        remaining_sizes[remaining_sizes <= _MAX_EMPTY_CLUSTER_SIZE] = np.inf
        removal_gains = squared_distances[labels, point_indices] * sizes[labels] / remaining_sizes
        gains = weights * (removal_gains - insertion_costs.min(axis=0))
        candidates = np.flatnonzero(gains > 1e-9 * solution.wcss)
        if not len(candidates):
            break
        candidates = candidates[np.argsort(-gains[candidates], kind="stable")]
        _reassign_points(labels, candidates, insertion_costs[:, candidates].argmin(axis=0))
    return np.asarray(centers + solution.centers.mean(axis=0))


def _reassign_points(labels: IntArray, point_indices: IntArray, target_labels: IntArray) -> None:
    """Update `labels` in place, skipping moves that would make a cluster both gain and lose.

    Such moves could cancel each other.
    """
    shrinking_clusters = set()
    growing_clusters = set()
    for point_index, target in zip(point_indices.tolist(), target_labels.tolist(), strict=True):
        source = int(labels[point_index])
        if source not in growing_clusters and target not in shrinking_clusters:
            shrinking_clusters.add(source)
            growing_clusters.add(target)
            labels[point_index] = target
