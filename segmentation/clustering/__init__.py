"""K-means on scaled rows: the search for centres, the choice of K, and quality metrics."""

lazy from segmentation.clustering.metrics import compute_cluster_flows, compute_silhouette_by_k
lazy from segmentation.clustering.tracing import (
    fit_independent_starts,
    trace_lloyd_iterations,
    trace_macqueen_steps,
)

__all__ = [
    "compute_cluster_flows",
    "compute_silhouette_by_k",
    "fit_independent_starts",
    "trace_lloyd_iterations",
    "trace_macqueen_steps",
]
