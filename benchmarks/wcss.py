"""WCSS over all rows, for each K from 2 to 10, against scikit-learn's best of ten starts."""

from pathlib import Path

import numpy as np
from sklearn.cluster import KMeans
from sklearn.metrics import pairwise_distances_argmin_min
from sklearn.preprocessing import StandardScaler

from benchmarks.jobs import fit_faiss_models
from benchmarks.markdown_table import print_header, print_row
from benchmarks.synthetic_data import (
    BENCHMARK_SEED,
    DATASET_SHAPES,
    generate_points,
    to_spend_frame,
)
from segmentation.common.arrays import FloatArray
from segmentation.model.k_search import search_k
from segmentation.preprocessing.preparation import prepare_table
from segmentation.schema.table import Table

_K_VALUES = range(2, 11)
_COLUMN_COUNTS_BY_ROW_COUNT = {
    200: [2, 8, 24],
    10_000: [2, 8, 24],
    100_000: [2, 8, 24],
    1_000_000: [8],
}
_TOLERANCE_PCT = 0.5


def _compute_excess_wcss_pct(points: FloatArray) -> FloatArray:
    """Return the percentage by which each fit's WCSS exceeds that of the best of ten starts.

    The rows are the product, scikit-learn with one start, and faiss. The columns are `_K_VALUES`.
    """
    scaled_points = StandardScaler().fit_transform(points)
    search = search_k(prepare_table(Table.from_frame(to_spend_frame(points))), scaling="standard")

    def compute_wcss(centers: FloatArray) -> float:
        _, distances = pairwise_distances_argmin_min(scaled_points, centers)
        return float(np.square(distances).sum())

    faiss_models = fit_faiss_models(scaled_points.astype(np.float32))
    wcss_by_method = [
        [compute_wcss(search.fit_model(k).centers) for k in _K_VALUES],
        [KMeans(k, random_state=0).fit(scaled_points).inertia_ for k in _K_VALUES],
        [compute_wcss(faiss_models[k - 1].centroids.astype(float)) for k in _K_VALUES],
    ]
    reference_wcss = [
        KMeans(k, n_init=10, random_state=0).fit(scaled_points).inertia_ for k in _K_VALUES
    ]
    return np.asarray(100 * (np.array(wcss_by_method) / reference_wcss - 1))


def _format_mean_and_max(percentages: FloatArray) -> str:
    return f"{percentages.mean():+.2f}% ({percentages.max():+.2f}%)"


def benchmark_wcss(_directory: Path) -> None:
    """Print each method's mean and maximum excess WCSS, by row count."""
    print_header(
        "Rows",
        "Fits",
        "Product: mean (worst)",
        f"Above {_TOLERANCE_PCT}%",
        "Baseline script",
        "faiss",
    )
    for row_count, column_counts in _COLUMN_COUNTS_BY_ROW_COUNT.items():
        datasets = (
            generate_points(shape, row_count, column_count, BENCHMARK_SEED)
            for shape in DATASET_SHAPES
            for column_count in column_counts
        )
        product_excess, baseline_excess, faiss_excess = np.hstack(
            [_compute_excess_wcss_pct(points) for points in datasets]
        )
        print_row(
            f"{row_count:,}",
            len(product_excess),
            _format_mean_and_max(product_excess),
            int((product_excess > _TOLERANCE_PCT).sum()),
            _format_mean_and_max(baseline_excess),
            _format_mean_and_max(faiss_excess),
        )
