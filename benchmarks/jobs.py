"""The end-to-end job, by the product and by each baseline: read, scale, fit, label and write.

    python -m benchmarks.jobs NAME IN.csv OUT.csv WARM_UP.csv REPEAT_COUNT

prints the seconds of each run as a JSON list. An empty WARM_UP.csv argument skips the warm-up.
Libraries are imported inside the functions, so that a process loads only what its job uses.
"""

import json
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

_K_VALUES = range(1, 11)
# Used when the WCSS curve has no knee.
_FALLBACK_K = 3


def _run_product(input_path: str, output_path: str) -> None:
    import segmentation as sg

    table = sg.read_table(input_path)
    sg.write_table(sg.fit(table).label(table), output_path)


def _select_model_at_knee(models: list[Any], wcss: list[float]) -> Any:
    """Return the model at the knee of `wcss`. Both lists have one element per K in `_K_VALUES`."""
    from kneed import KneeLocator

    knee = KneeLocator(_K_VALUES, wcss, curve="convex", direction="decreasing").knee
    return models[_K_VALUES.index(int(knee or _FALLBACK_K))]


def _run_sklearn_baseline(
    input_path: str, output_path: str, n_init: int = 1, use_intelex: bool = False
) -> None:
    import pandas as pd
    from sklearn.preprocessing import StandardScaler

    if use_intelex:
        from sklearnex.cluster import KMeans
    else:
        from sklearn.cluster import KMeans

    table = pd.read_csv(input_path)
    # Only the "messy" table has this column, and its `spend_0` is currency text.
    if "region" in table:
        table["spend_0"] = table["spend_0"].str.replace("[$,]", "", regex=True).astype(float)
    features = table.select_dtypes("number")
    points = StandardScaler().fit_transform(features.fillna(features.mean()))
    models = [KMeans(k, n_init=n_init, random_state=0).fit(points) for k in _K_VALUES]
    table["segment"] = _select_model_at_knee(models, [model.inertia_ for model in models]).labels_
    table.to_csv(output_path, index=False)


def fit_faiss_models(points: Any, **kmeans_options: int) -> list[Any]:
    """Return a `faiss.Kmeans` trained on the float32 `points` for each K from 1 to 10."""
    import faiss

    models = [
        faiss.Kmeans(points.shape[1], k, min_points_per_centroid=1, **kmeans_options)
        for k in _K_VALUES
    ]
    for model in models:
        model.train(points)
    return models


def _add_product_columns(table: Any, labels: Any, confidences: Any) -> Any:
    """Add the six columns that the product writes, with placeholder names and offers."""
    import polars as pl

    segments = range(labels.max() + 1)
    names = pl.Series([f"High spend {segment}, low spend 7" for segment in segments])
    discounts = pl.Series([5 * (segment % 2) for segment in segments])
    offers = pl.Series(["News of what is in store"] * len(segments))
    return table.with_columns(
        segment=labels,
        segment_name=names.gather(labels),
        discount_pct=discounts.gather(labels),
        offer=offers.gather(labels),
        confidence=confidences.round(2),
        note=None,
    )


def _run_faiss_baseline(
    input_path: str, output_path: str, write_product_columns: bool = False, **kmeans_options: Any
) -> None:
    import numpy as np
    import polars as pl

    table = pl.read_csv(input_path)
    features = table
    # Only the "messy" table has this column, and its `spend_0` is currency text.
    if "region" in table.columns:
        features = table.with_columns(
            pl.col("spend_0").str.replace_all("[$,]", "").cast(pl.Float64)
        )
    features = features.select(pl.col(pl.Float64)).fill_null(strategy="mean")
    scaled = features.select(((pl.all() - pl.all().mean()) / pl.all().std()).cast(pl.Float32))
    points = np.ascontiguousarray(scaled.to_numpy())
    models = fit_faiss_models(points, **kmeans_options)
    # faiss trains each K on a different sample, so the WCSS is computed on a common one.
    sample_step = len(points) // 10_000 + 1
    sample = points[::sample_step]
    wcss = [float(model.index.search(sample, 1)[0].sum()) for model in models]
    selected_model = _select_model_at_knee(models, wcss)
    # The confidence needs the distance to the second-nearest center.
    neighbor_count = 2 if write_product_columns else 1
    squared_distances, center_indices = selected_model.index.search(points, neighbor_count)
    labels = center_indices[:, 0]
    if write_product_columns:
        confidences = 1 - np.sqrt(squared_distances[:, 0] / squared_distances[:, 1])
        table = _add_product_columns(table, labels, confidences)
    else:
        table = table.with_columns(segment=labels)
    table.write_csv(output_path)


JOBS: dict[str, Callable[[str, str], None]] = {
    "product": _run_product,
    "baseline": _run_sklearn_baseline,
    "baseline, ten starts": partial(_run_sklearn_baseline, n_init=10),
    "intelex": partial(_run_sklearn_baseline, use_intelex=True),
    "faiss, ten starts": partial(_run_faiss_baseline, nredo=10, max_points_per_centroid=4096),
    "faiss, same columns": partial(_run_faiss_baseline, write_product_columns=True),
    "faiss": _run_faiss_baseline,
}


def main() -> None:
    job_name, input_path, output_path, warm_up_path, repeat_count = sys.argv[1:]
    run_job = JOBS[job_name]
    if warm_up_path:
        run_job(warm_up_path, output_path)
    durations = []
    for _ in range(int(repeat_count)):
        Path(output_path).unlink(missing_ok=True)
        start_time = time.perf_counter()
        run_job(input_path, output_path)
        durations.append(time.perf_counter() - start_time)
    print(json.dumps(durations))


if __name__ == "__main__":
    main()
