"""Clustering quality on a sample: silhouette, stability, and agreement with Ward and DBSCAN."""

from dataclasses import dataclass

import numpy as np
from scipy.cluster.hierarchy import dendrogram, fcluster, linkage
from scipy.spatial.distance import cdist
from sklearn.cluster import DBSCAN
from sklearn.metrics import adjusted_rand_score
from sklearn.neighbors import NearestNeighbors

from segmentation.clustering.bootstrap import compute_bootstrap_jaccard
from segmentation.clustering.distances import find_nearest_centers
from segmentation.clustering.overlap import build_contingency_table
from segmentation.clustering.search import KSweep
from segmentation.clustering.weighted_sample import WeightedSample
from segmentation.common.arrays import FloatArray, IntArray, Mask, split_into_blocks
from segmentation.common.parallel import map_parallel
from segmentation.common.progress import track_progress

BOOTSTRAP_COUNT = 20
_BOOTSTRAP_BATCH_SIZE = 4
_SILHOUETTE_SAMPLE_SIZE = 1_500
_SILHOUETTE_BLOCK_ROWS = 500


def compute_silhouettes(sample: WeightedSample, labels: IntArray) -> FloatArray:
    """Return each point's silhouette coefficient, from -1 (nearer another cluster) to 1.

    A point that is alone in its cluster scores 0.
    """
    unique_labels, labels = np.unique(labels, return_inverse=True)
    if len(unique_labels) <= 1:
        return np.zeros(len(labels))
    membership = (labels[:, None] == np.arange(len(unique_labels))) * sample.weights[:, None]
    sizes: FloatArray = membership.sum(axis=0)
    point_indices = np.arange(len(labels))
    distance_sums: FloatArray = np.vstack(
        [
            cdist(sample.points[block], sample.points) @ membership
            for block in split_into_blocks(len(labels), _SILHOUETTE_BLOCK_ROWS)
        ]
    )
    neighbor_counts: FloatArray = (sizes[labels] - 1).clip(min=1e-9)
    intra_distances: FloatArray = distance_sums[point_indices, labels] / neighbor_counts
    distance_sums[point_indices, labels] = np.inf
    inter_distances: FloatArray = (distance_sums / sizes).min(axis=1)
    denominators = np.maximum(intra_distances, inter_distances).clip(min=1e-300)
    silhouettes: FloatArray = (inter_distances - intra_distances) / denominators
    silhouettes[sizes[labels] <= 1] = 0
    return silhouettes


def compute_silhouette_by_k(sweep: KSweep, max_k: int) -> dict[int, float]:
    """Estimate the mean silhouette for each K in `sweep` from 2 to `max_k`."""
    sample = sweep.subsample.downsample(_SILHOUETTE_SAMPLE_SIZE, seed=0)

    def compute_mean_silhouette(k: int) -> float:
        labels = find_nearest_centers(sample.points, sweep.solutions[k].centers).center_indices
        return float(np.average(compute_silhouettes(sample, labels), weights=sample.weights))

    k_values = track_progress("Scoring each K", sweep.solutions)
    return {k: compute_mean_silhouette(k) for k in k_values if 1 < k <= max_k}


def compute_cluster_flows(sweep: KSweep, k_values: range) -> list[FloatArray]:
    """Return the contingency table of the labels for K and K + 1, for each K but the last."""
    solutions = sweep.solutions
    return [
        build_contingency_table(
            solutions[k].labels, solutions[k + 1].labels, (k, k + 1), sweep.subsample.weights
        )
        for k in k_values[:-1]
    ]


def compute_stability(sample: WeightedSample, labels: IntArray, k: int, seed: int) -> FloatArray:
    """Return each cluster's mean Jaccard index with its best match, over bootstrap refits."""

    def score_resample(index: int) -> FloatArray:
        rng = np.random.default_rng([seed, index])
        draws = rng.integers(len(sample), size=len(sample))
        draw_counts = np.bincount(draws, minlength=len(sample))
        return compute_bootstrap_jaccard(
            sample, labels, draw_counts, k=k, seed=index, start_count=5
        )

    scores = []
    batches = split_into_blocks(BOOTSTRAP_COUNT, _BOOTSTRAP_BATCH_SIZE)
    for batch in track_progress("Refitting on resamples", batches):
        scores += map_parallel(score_resample, range(BOOTSTRAP_COUNT)[batch])
    score_counts = (~np.isnan(np.array(scores))).sum(axis=0)
    return np.asarray(np.nansum(scores, axis=0) / np.maximum(score_counts, 1))


@dataclass(frozen=True, eq=False)
class WardComparison:
    """A comparison of the segments with Ward's hierarchical clustering.

    `agreement` is the adjusted Rand index. `dendrogram_x` and `dendrogram_y` are the coordinates
    of the dendrogram's top links, and cutting it at `cut_height` gives K clusters.
    """

    agreement: float
    dendrogram_x: list[list[float]]
    dendrogram_y: list[list[float]]
    cut_height: float


def compare_with_ward(points: FloatArray, labels: IntArray, k: int) -> WardComparison:
    """Cluster `points` into `k` clusters by Ward's method, and compare them with `labels`."""
    linkage_matrix = linkage(points, "ward")
    layout = dendrogram(linkage_matrix, p=max(30, 2 * k), truncate_mode="lastp", no_plot=True)
    # The padding gives the cut a height on both sides when `k` is 1 or the number of points.
    heights = np.concatenate([[0], linkage_matrix[:, 2], linkage_matrix[-1:, 2] * 1.1])
    merge_count = max(len(points) - k, 0)
    cut_height = heights[merge_count : merge_count + 2].mean()
    agreement = adjusted_rand_score(labels, fcluster(linkage_matrix, k, "maxclust"))
    return WardComparison(agreement, layout["icoord"], layout["dcoord"], cut_height)


@dataclass(frozen=True, eq=False)
class DbscanComparison:
    """A comparison of the segments with DBSCAN's clusters.

    `agreement` is the adjusted Rand index over the points outside `outlier_mask`.
    """

    agreement: float
    cluster_count: int
    outlier_mask: Mask


def compare_with_dbscan(points: FloatArray, labels: IntArray) -> DbscanComparison:
    """Cluster `points` with DBSCAN, and compare the clusters with `labels`.

    `eps` is chosen so that 75% of the points are core points.
    """
    min_samples = min(max(5, min(2 * points.shape[1], 20), len(points) // 60), len(points))
    neighbor_distances, _ = NearestNeighbors(n_neighbors=min_samples).fit(points).kneighbors(points)
    eps = max(np.quantile(neighbor_distances[:, -1], 0.75), 1e-9)
    dbscan_labels = DBSCAN(eps, min_samples=min_samples).fit_predict(points)
    is_clustered = dbscan_labels >= 0
    agreement = adjusted_rand_score(labels[is_clustered], dbscan_labels[is_clustered])
    return DbscanComparison(agreement, int(dbscan_labels.max()) + 1, ~is_clustered)
