"""Step-by-step traces of K-means, for the page that explains the algorithm."""

from dataclasses import dataclass

import numpy as np

from segmentation.clustering.distances import find_nearest_centers
from segmentation.clustering.kmeans import KMeansSolution, fit_single_start
from segmentation.clustering.weighted_sample import WeightedSample
from segmentation.common.arrays import FloatArray, IntArray


@dataclass(frozen=True, eq=False)
class LloydIteration:
    """The assignment of all points to `centers_before`, and the resulting `centers_after`."""

    centers_before: FloatArray
    labels: IntArray
    centers_after: FloatArray
    reassigned_count: int


def trace_lloyd_iterations(
    points: FloatArray, centers: FloatArray, max_iterations: int = 50
) -> list[LloydIteration]:
    """Record Lloyd's algorithm, up to and including the first iteration that changes no label."""
    iterations: list[LloydIteration] = []
    for _ in range(max_iterations):
        labels = find_nearest_centers(points, centers).center_indices
        new_centers = np.array(
            [
                points[labels == label].mean(axis=0) if label in labels else center
                for label, center in enumerate(centers)
            ]
        )
        reassigned_count = (
            int(np.count_nonzero(labels != iterations[-1].labels)) if iterations else len(points)
        )
        iterations.append(LloydIteration(centers, labels, new_centers, reassigned_count))
        if reassigned_count == 0:
            break
        centers = new_centers
    return iterations


@dataclass(frozen=True, eq=False)
class MacQueenStep:
    """The assignment of one point to the nearest of `centers_before`, and that centre's update.

    The distances are from this point to each centre. `labels` covers the points assigned so far.
    """

    point_index: int
    centers_before: FloatArray
    squared_distances: FloatArray
    manhattan_distances: FloatArray
    labels: IntArray
    centers_after: FloatArray

    @property
    def euclidean_distances(self) -> FloatArray:
        return np.sqrt(self.squared_distances)


def trace_macqueen_steps(points: FloatArray, k: int) -> list[MacQueenStep]:
    """Record MacQueen's online K-means, with the first `k` points as the initial centres."""
    centers = points[:k].astype(float)
    labels = np.arange(k)
    steps = []
    for point_index in range(k, len(points)):
        offsets = points[point_index] - centers
        squared_distances = np.square(offsets).sum(axis=1)
        label = int(squared_distances.argmin())
        labels = np.append(labels, label)
        new_centers = centers.copy()
        new_centers[label] = points[: point_index + 1][labels == label].mean(axis=0)
        steps.append(
            MacQueenStep(
                point_index=point_index,
                centers_before=centers,
                squared_distances=squared_distances,
                manhattan_distances=np.abs(offsets).sum(axis=1),
                labels=labels,
                centers_after=new_centers,
            )
        )
        centers = new_centers
    return steps


def fit_independent_starts(points: FloatArray, k: int, init: str) -> list[KMeansSolution]:
    """Fit K-means once for each seed from 0 to 9. `init` is "random" or "k-means++"."""
    sample = WeightedSample(points, np.ones(len(points)), is_exhaustive=True)
    return [fit_single_start(sample, k, seed, init) for seed in range(10)]
