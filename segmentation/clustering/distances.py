"""Squared distances, and the nearest-centre assignment that determines every cluster label."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from segmentation.common.arrays import FloatArray, IntArray, split_into_blocks

_VALUES_PER_BLOCK = 262_144
_MIN_BLOCK_ROWS = 2_048
_MAX_BLOCK_ROWS = 32_768


class PointSource(Protocol):
    """An array of scaled rows, or an object that computes them when it is indexed."""

    @property
    def shape(self) -> tuple[int, ...]: ...

    def __getitem__(self, row_indices: slice | IntArray, /) -> FloatArray: ...


@dataclass(frozen=True)
class NearestCenters:
    """Each point's nearest centre, and its squared distances to the nearest two."""

    center_indices: IntArray
    squared_distances: FloatArray
    second_squared_distances: FloatArray

    @property
    def confidence(self) -> FloatArray:
        """A score that is 1 at a centre, and 0 at equal distance from the nearest two."""
        ratios = np.divide(
            self.squared_distances,
            self.second_squared_distances,
            out=np.ones_like(self.squared_distances),
            where=self.second_squared_distances > 0,
        )
        return 1 - np.sqrt(ratios)


def split_row_blocks(points: PointSource) -> list[slice]:
    """Split the rows into blocks whose size in bytes is roughly independent of the row width."""
    row_count, dimension_count = points.shape
    block_rows = max(_MIN_BLOCK_ROWS, min(_MAX_BLOCK_ROWS, _VALUES_PER_BLOCK // dimension_count))
    return split_into_blocks(row_count, block_rows)


def compute_squared_distances(points: FloatArray, centers: FloatArray) -> FloatArray:
    """Return the squared Euclidean distances, with shape (centres, points).

    They are summed one dimension at a time, in the same order as in the generated SQL.
    """
    squared_distances = np.zeros((len(centers), len(points)))
    for point_values, center_values in zip(points.T, centers.T, strict=True):
        squared_distances += np.square(point_values - center_values[:, None])
    return squared_distances


def find_nearest_centers(points: FloatArray, centers: FloatArray) -> NearestCenters:
    """Find each point's nearest centre, and its squared distances to the nearest two.

    A tie goes to the lower index. A point's centre does not depend on the other points.
    """
    point_squared_norms = np.einsum("ij,ij->i", points, points)
    center_squared_norms = np.einsum("ij,ij->i", centers, centers)
    # A point's own norm does not affect the ranking, so it is added afterwards.
    partial_distances = (-2 * centers) @ points.T
    partial_distances += center_squared_norms[:, None]
    labels, nearest, second_nearest = _find_two_smallest(partial_distances)
    nearest += point_squared_norms
    second_nearest += point_squared_norms
    # The matrix product is fast but inexact, so near-ties and near-zeros are recomputed directly.
    tolerances = (point_squared_norms + center_squared_norms.max()) * 1e-8
    ambiguous = np.flatnonzero(np.minimum(second_nearest - nearest, nearest) <= tolerances)
    if len(ambiguous):
        exact = _find_two_smallest(compute_squared_distances(points[ambiguous], centers))
        labels[ambiguous], nearest[ambiguous], second_nearest[ambiguous] = exact
    return NearestCenters(labels, nearest, second_nearest)


def _find_two_smallest(distances: FloatArray) -> tuple[IntArray, FloatArray, FloatArray]:
    """Return each column's argmin, its minimum and its second smallest value."""
    # One pass per row is several times faster than argmin over the short axis.
    smallest: FloatArray = distances[0].copy()
    second_smallest = np.full_like(smallest, np.inf)
    argmin = np.zeros(len(smallest), np.uint8)
    for row_index in range(1, len(distances)):
        row: FloatArray = distances[row_index]
        # A branch-free `argmin[row < smallest] = row_index`, valid because `row_index` increases.
        np.maximum(argmin, (row < smallest).view(np.uint8) * np.uint8(row_index), out=argmin)
        np.minimum(second_smallest, np.maximum(smallest, row), out=second_smallest)
        np.minimum(smallest, row, out=smallest)
    return argmin, smallest, second_smallest
