"""Agreement between two labellings of the same rows."""

import numpy as np

from segmentation.common.arrays import FloatArray, IntArray


def build_contingency_table(
    row_labels: IntArray,
    column_labels: IntArray,
    shape: tuple[int, int],
    weights: FloatArray | None = None,
) -> FloatArray:
    """Count the items with each pair of labels, or sum their `weights`."""
    flat_indices = row_labels.astype(np.intp) * shape[1] + column_labels
    return np.bincount(flat_indices, weights, shape[0] * shape[1]).astype(np.float64).reshape(shape)


def compute_best_jaccard(
    labels: IntArray, other_labels: IntArray, weights: FloatArray, k: int
) -> FloatArray:
    """Return each cluster's highest Jaccard index with one in `other_labels`; NaN if empty."""
    intersections = build_contingency_table(labels, other_labels, (k, k), weights)
    unions = intersections.sum(axis=1, keepdims=True) + intersections.sum(axis=0) - intersections
    best_jaccard = (intersections / np.maximum(unions, 1e-300)).max(axis=1)
    return np.asarray(np.where(intersections.any(axis=1), best_jaccard, np.nan))
