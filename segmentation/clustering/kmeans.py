"""Deterministic wrappers of scikit-learn's `KMeans` for weighted samples."""

import warnings
from dataclasses import dataclass
from functools import cache
from typing import Any

from sklearn import config_context
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning
from threadpoolctl import ThreadpoolController

from segmentation.clustering.weighted_sample import WeightedSample
from segmentation.common.arrays import FloatArray, IntArray

# Near-duplicate points can leave a cluster empty. Callers detect that from the cluster sizes.
warnings.filterwarnings("ignore", "Number of distinct clusters", ConvergenceWarning)


@dataclass(frozen=True, eq=False)
class KMeansSolution:
    """One K-means fit: its centres, each point's label, and the within-cluster sum of squares."""

    centers: FloatArray
    labels: IntArray
    wcss: float


@cache
def _get_openmp_controller() -> ThreadpoolController:
    """Return the controller of the loaded OpenMP libraries. `KMeans` must be imported first."""
    return ThreadpoolController().select(user_api="openmp")


def _fit_kmeans(sample: WeightedSample, k: int, **kmeans_parameters: Any) -> KMeansSolution:
    kmeans = KMeans(k, **kmeans_parameters)
    # A single thread makes the sums reproducible. Callers parallelise across fits instead.
    with (
        config_context(assume_finite=True, skip_parameter_validation=True),
        _get_openmp_controller().limit(limits=1),
    ):
        kmeans.fit(sample.points, sample_weight=sample.weights)
    return KMeansSolution(kmeans.cluster_centers_, kmeans.labels_, float(kmeans.inertia_))


def fit_with_restarts(
    sample: WeightedSample, k: int, seed: int, start_count: int
) -> KMeansSolution:
    """Return the best K-means solution from `start_count` k-means++ initialisations."""
    return _fit_kmeans(sample, k, n_init=start_count, random_state=seed, tol=0)


def fit_single_start(sample: WeightedSample, k: int, seed: int, init: str) -> KMeansSolution:
    """Fit K-means from one initialisation, with scikit-learn's default stopping criteria."""
    return _fit_kmeans(sample, k, init=init, n_init=1, random_state=seed)


def refine_centers(
    sample: WeightedSample, centers: FloatArray, max_iterations: int = 300
) -> KMeansSolution:
    """Run K-means from `centers` until it converges, or for `max_iterations`."""
    return _fit_kmeans(sample, len(centers), init=centers, n_init=1, max_iter=max_iterations, tol=0)
