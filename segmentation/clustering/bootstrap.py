"""Cluster stability on one bootstrap resample."""

from segmentation.clustering.kmeans import fit_with_restarts
from segmentation.clustering.overlap import compute_best_jaccard
from segmentation.clustering.weighted_sample import WeightedSample
from segmentation.common.arrays import FloatArray, IntArray


def compute_bootstrap_jaccard(
    sample: WeightedSample,
    labels: IntArray,
    draw_counts: IntArray,
    *,
    k: int,
    seed: int,
    start_count: int,
) -> FloatArray:
    """Refit on a resample, and return each cluster's Jaccard index with its best match there.

    `draw_counts` is how often each point of `sample` was drawn. A cluster with no drawn point
    scores NaN.
    """
    is_drawn = draw_counts > 0
    resample = WeightedSample(
        sample.points[is_drawn], (sample.weights * draw_counts)[is_drawn], is_exhaustive=False
    )
    refit = fit_with_restarts(resample, min(k, len(resample)), seed, start_count)
    return compute_best_jaccard(labels[is_drawn], refit.labels, sample.weights[is_drawn], k)
