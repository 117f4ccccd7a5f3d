"""The accuracy of each method of selecting K, and of the separation verdict."""

import os
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
from kneed import KneeLocator
from sklearn.metrics import calinski_harabasz_score, silhouette_score

import segmentation as sg
from benchmarks.markdown_table import print_header, print_row
from benchmarks.synthetic_data import (
    UNCLUSTERED_DISTRIBUTIONS,
    generate_clusters,
    generate_unclustered_points,
    to_spend_frame,
)
from segmentation.clustering.distances import find_nearest_centers
from segmentation.common.arrays import FloatArray
from segmentation.model.k_search import search_k
from segmentation.preprocessing.preparation import prepare_table
from segmentation.schema.table import Table

# The product's K selection and verdict were tuned on seeds below 1,000.
_K_SELECTION_SEEDS = range(10_000, 10_400)
_VERDICT_SEEDS = range(10_000, 10_100)
_METHOD_NAMES = [
    "Product",
    "kneed, raw",
    "kneed, log",
    "Silhouette",
    "Calinski-Harabasz",
    "Largest drop ratio",
]
_VERDICT_LEVELS = ["none", "weak", "fair", "strong"]


def _evaluate_methods(points: FloatArray, true_k: int) -> list[bool]:
    """Return whether each of `_METHOD_NAMES` selects `true_k`, from the same K-means fits."""
    max_k = 10 if true_k <= 8 else 25
    prepared = prepare_table(Table.from_frame(to_spend_frame(points)))
    search = search_k(prepared, max_k=max_k, scaling="standard")
    solutions = search.sweep.solutions
    k_values = range(2, max_k + 1)
    scaled_points = search.matrix.sort_features_by_name()[0][:]
    labels_by_k = {
        k: find_nearest_centers(scaled_points, solutions[k].centers).center_indices
        for k in k_values
    }

    def compute_silhouette(k: int) -> float:
        return float(
            silhouette_score(scaled_points, labels_by_k[k], sample_size=2000, random_state=0)
        )

    raw_knee = KneeLocator(
        range(1, max_k + 1), search.elbow.wcss, curve="convex", direction="decreasing"
    ).knee
    log_wcss_drops = -np.diff(np.log([solution.wcss for solution in solutions.values()]))
    # The drop into each of `k_values`, divided by the drop out of it.
    drop_ratios = log_wcss_drops[:-1] / log_wcss_drops[1:]
    selected_k_values = [
        search.elbow.recommended,
        raw_knee,
        search.elbow.knee,
        max(k_values, key=compute_silhouette),
        max(k_values, key=lambda k: calinski_harabasz_score(scaled_points, labels_by_k[k])),
        k_values[int(np.argmax(drop_ratios))],
    ]
    return [k == true_k for k in selected_k_values]


def benchmark_k_selection(_directory: Path) -> None:
    """Print how often each method selects the true K, on generated and on public data sets."""
    print_header("Correct K", *_METHOD_NAMES)
    datasets = [generate_clusters(seed) for seed in _K_SELECTION_SEEDS]
    is_correct = np.array([_evaluate_methods(points, true_k) for points, true_k in datasets])
    column_counts = np.array([points.shape[1] for points, _ in datasets])
    for title, mask in [
        ("all", column_counts > 0),
        ("1 to 3 columns", column_counts <= 3),
        ("4 to 30", column_counts > 3),
    ]:
        print_row(
            f"Generated, {title} ({mask.sum()})",
            *(f"{accuracy:.0%}" for accuracy in is_correct[mask].mean(axis=0)),
        )
    if corpus_directory := os.environ.get("SEGMENTATION_CORPUS"):
        tables = map(pd.read_csv, sorted(Path(corpus_directory, "labelled").glob("*.csv")))
        public_results = [
            _evaluate_methods(table.drop(columns="label").to_numpy(), table["label"].nunique())
            for table in tables
        ]
        print_row(f"Public labelled sets ({len(public_results)})", *np.sum(public_results, axis=0))


def _compute_verdict_level(points: FloatArray) -> str:
    table = to_spend_frame(points)
    return sg.verdict(sg.fit(table).apply(table)).level


def benchmark_verdicts(_directory: Path) -> None:
    """Print the count of each verdict level, on unclustered and on clustered data sets."""
    print_header(f"{len(_VERDICT_SEEDS)} generated tables of", *_VERDICT_LEVELS)
    datasets_by_title = {
        f"unclustered {distribution} data": [
            generate_unclustered_points(distribution, seed) for seed in _VERDICT_SEEDS
        ]
        for distribution in UNCLUSTERED_DISTRIBUTIONS
    }
    for min_separation, max_separation in [(2.5, 4.0), (4.0, 6.0), (6.0, 10.0)]:
        title = f"clusters {min_separation:g} to {max_separation:g} standard deviations apart"
        datasets_by_title[title] = [
            generate_clusters(seed, (min_separation, max_separation))[0] for seed in _VERDICT_SEEDS
        ]
    for title, datasets in datasets_by_title.items():
        level_counts = Counter(map(_compute_verdict_level, datasets))
        print_row(title, *(level_counts[level] for level in _VERDICT_LEVELS))
