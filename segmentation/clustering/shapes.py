"""Scoring of K-means solutions as Gaussian mixtures, with a size and covariance per cluster."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from segmentation.clustering.density_gaps import MIN_VISIBLE_GAP_DEPTH, dither_points, measure_gaps
from segmentation.clustering.distances import find_nearest_centers
from segmentation.clustering.weighted_sample import WeightedSample
from segmentation.common.arrays import FloatArray

# In more dimensions, a covariance matrix has too many parameters to estimate from one cluster.
MAX_SHAPE_DIMENSIONS = 3
SHAPE_SAMPLE_SIZE = 4_000


class ShapeScorer:
    """The likelihood and separation of the solution for each K, on a dithered sample."""

    def __init__(self, sample: WeightedSample, centers_by_k: Mapping[int, FloatArray]) -> None:
        subsample = sample.downsample(SHAPE_SAMPLE_SIZE, seed=0)
        self._sample = replace(subsample, points=dither_points(subsample.points))
        self._centers_by_k = centers_by_k

    def compute_likelihood(self, k: int) -> float:
        """Return the integrated classification log-likelihood per row. Higher is better."""
        points = self._sample.points
        centers = self._centers_by_k[k]
        dimension_count = centers.shape[1]
        row_count = min(float(self._sample.weights.sum()), SHAPE_SAMPLE_SIZE)
        weights = self._sample.weights * row_count / self._sample.weights.sum()
        labels = find_nearest_centers(points, centers).center_indices
        residuals = points - centers[labels]
        pooled_covariance = (residuals.T * weights) @ residuals / row_count
        # Each covariance is shrunk towards the pooled one, which counts as `prior_size` rows.
        prior_size = dimension_count + 2
        # Without a ridge, a cluster on a single integer value would have unbounded likelihood.
        ridge = np.eye(dimension_count) * (
            0.03 * np.trace(pooled_covariance) / dimension_count + 1e-300
        )
        max_log_densities = np.full(len(points), -np.inf)
        for label in np.unique(labels):
            cluster_residuals = residuals[labels == label]
            cluster_weights = weights[labels == label]
            size = cluster_weights.sum()
            scatter = (cluster_residuals.T * cluster_weights) @ cluster_residuals
            covariance = (scatter + prior_size * pooled_covariance) / (size + prior_size) + ridge
            cholesky = np.linalg.cholesky(covariance)
            whitened = np.linalg.inv(cholesky) @ (points - centers[label]).T
            log_peak = np.log(size / row_count) - np.log(np.diag(cholesky)).sum()
            log_densities = log_peak - np.square(whitened).sum(axis=0) / 2
            np.maximum(max_log_densities, log_densities, out=max_log_densities)
        parameter_count = len(centers) * (dimension_count + 1) * (dimension_count + 2) / 2
        bic_penalty = parameter_count * np.log(row_count) / 2
        return float((weights @ max_log_densities - bic_penalty) / row_count)

    def has_separated_clusters(self, k: int) -> bool:
        """Return whether at least two thirds of the neighbouring pairs have a density gap."""
        gaps = measure_gaps(self._sample.points, self._sample.weights, self._centers_by_k[k])
        if not gaps:
            return False
        return bool(np.mean([gap.depth >= MIN_VISIBLE_GAP_DEPTH for gap in gaps]) >= 2 / 3)
