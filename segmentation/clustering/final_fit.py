"""Lloyd iterations on all rows, starting from centres that were fitted on a sample."""

from dataclasses import dataclass

import numpy as np

from segmentation.clustering.distances import PointSource, find_nearest_centers, split_row_blocks
from segmentation.clustering.weighted_sample import WeightedSample
from segmentation.common.arrays import FloatArray, IntArray
from segmentation.common.parallel import map_parallel
from segmentation.common.progress import report_progress

# Without clear clusters, full convergence takes about a hundred iterations for a negligible gain.
# The tolerance is a fraction of the WCSS.
CONVERGENCE_TOLERANCE = 0.001
MAX_ITERATIONS = 12


@dataclass(frozen=True, eq=False)
class FinalFit:
    """Centres, with each cluster's size and within-cluster sum of squares over all rows."""

    centers: FloatArray
    sizes: IntArray
    cluster_wcss: FloatArray

    @property
    def wcss(self) -> float:
        return float(self.cluster_wcss.sum())


def fit_all_rows(
    points: PointSource, centers: FloatArray, max_iterations: int = MAX_ITERATIONS
) -> FinalFit:
    """Run Lloyd iterations from `centers` until the gain is within `CONVERGENCE_TOLERANCE`.

    The result has the centres that were evaluated last, so `max_iterations=1` does not move them.
    """
    for iteration in range(max_iterations):
        report_progress("Assigning customers to segments", 1 - 0.5**iteration)
        result, coordinate_sums = _evaluate_centers(points, centers)
        sizes = result.sizes[:, None]
        means = np.where(sizes > 0, coordinate_sums / np.maximum(sizes, 1), centers)
        wcss_reduction = (sizes * np.square(means - centers)).sum()
        if wcss_reduction <= CONVERGENCE_TOLERANCE * result.wcss:
            break
        centers = means
    return result


def compute_outlier_radius(sample: WeightedSample, centers: FloatArray) -> float:
    """Return twice the 99th percentile of the distance to the nearest centre."""
    distances = np.sqrt(find_nearest_centers(sample.points, centers).squared_distances)
    percentile_99 = np.quantile(distances, 0.99, weights=sample.weights, method="inverted_cdf")
    # The minimum applies when every point coincides with a centre.
    min_radius = 0.1 * float(sample.weighted_squared_distances.sum() / sample.weights.sum()) ** 0.5
    return max(2 * float(percentile_99), min_radius, 1e-9)


def _evaluate_centers(points: PointSource, centers: FloatArray) -> tuple[FinalFit, FloatArray]:
    """Assign all points to `centers`; return the fit and each cluster's coordinate sums."""
    cluster_labels = np.arange(len(centers), dtype=np.uint8)[:, None]

    def aggregate_block(block: slice) -> tuple[IntArray, FloatArray, FloatArray]:
        block_points = points[block]
        nearest = find_nearest_centers(block_points, centers)
        membership = (nearest.center_indices == cluster_labels).astype(np.float64)
        return (
            membership.sum(axis=1).astype(np.intp),
            membership @ nearest.squared_distances,
            membership @ block_points,
        )

    block_results = map_parallel(aggregate_block, split_row_blocks(points))
    sizes, cluster_wcss, coordinate_sums = (
        np.sum(per_block, axis=0) for per_block in zip(*block_results, strict=True)
    )
    return FinalFit(centers, sizes, cluster_wcss), coordinate_sums
