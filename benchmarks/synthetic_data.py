"""Generated data sets for the benchmarks and tests. None of it is real customer data."""

from pathlib import Path

import numpy as np
import pandas as pd

from segmentation.common.arrays import FloatArray

DATASET_SHAPES = ("separated", "overlapping", "no-groups", "heavy-tails", "far-group")
UNCLUSTERED_DISTRIBUTIONS = ("uniform", "gaussian", "correlated", "log-normal")
# Differs from the seed that the K search was tuned on.
BENCHMARK_SEED = 100
_CLUSTER_WEIGHTS = [0.35, 0.25, 0.2, 0.12, 0.08]
# The spread of the cluster centers for each shape, before the adjustment for dimensionality.
_CENTER_SCALES = {
    "separated": 7,
    "overlapping": 1.7,
    "no-groups": 0,
    "heavy-tails": 1,
    "far-group": 7,
}


def generate_points(shape: str, row_count: int, column_count: int, seed: int) -> FloatArray:
    """Sample a mixture of five Gaussians. `shape` is one of `DATASET_SHAPES`.

    "heavy-tails" exponentiates the points, and "far-group" shifts 0.05% of them far from the rest.
    """
    rng = np.random.default_rng(seed)
    points = rng.normal(size=(row_count, column_count))
    center_scale = _CENTER_SCALES[shape] / column_count**0.3
    centers = rng.normal(size=(len(_CLUSTER_WEIGHTS), column_count)) * center_scale
    points += centers[rng.choice(len(centers), row_count, p=_CLUSTER_WEIGHTS)]
    if shape == "heavy-tails":
        points = np.exp(points * 0.9)
    if shape == "far-group":
        outlier_indices = rng.choice(row_count, max(row_count // 2000, 1), replace=False)
        points[outlier_indices] += 40 * center_scale
    return points


def to_spend_frame(points: FloatArray) -> pd.DataFrame:
    """Return `points` as a DataFrame with the columns `spend_0`, `spend_1` and so on."""
    return pd.DataFrame(points).add_prefix("spend_")


def write_customer_csv(
    path: Path, shape: str, row_count: int, column_count: int, seed: int = 0
) -> None:
    """Write generated monetary amounts to `path`. `shape` is one of `DATASET_SHAPES`, or "messy".

    "messy" is "separated" with IDs, a categorical column, missing values and currency text.
    """
    is_messy = shape == "messy"
    points = generate_points("separated" if is_messy else shape, row_count, column_count, seed)
    table = to_spend_frame((points * 500 + 6000).round(2))
    if is_messy:
        rng = np.random.default_rng(seed)
        table["spend_0"] = table["spend_0"].map("${:,.2f}".format)
        table["spend_1"] = table["spend_1"].mask(rng.random(row_count) < 0.03)
        table["region"] = rng.choice(["North", "South", "East", "West", "north "], row_count)
        table.insert(0, "customer_id", [f"C{number:08}" for number in rng.permutation(row_count)])
    table.to_csv(path, index=False)


def ensure_customer_csv(directory: Path, shape: str, row_count: int, column_count: int) -> Path:
    """Return the path of a generated CSV file in `directory`, writing it if it does not exist."""
    path = directory / f"{shape}-{row_count}-{column_count}.csv"
    if not path.exists():
        write_customer_csv(path, shape, row_count, column_count, BENCHMARK_SEED)
    return path


def generate_clusters(
    seed: int, separation_range: tuple[float, float] = (2.5, 8.0)
) -> tuple[FloatArray, int]:
    """Return points in 2 to 20 clusters of unequal size and spread, and the cluster count.

    The points have 1 to 30 columns. The minimum distance between centers, in standard deviations,
    is drawn from `separation_range`: clusters overlap heavily at 3, and not at all at 8.
    """
    rng = np.random.default_rng(seed)
    column_count = int(rng.choice([1, 2, 2, 2, 2, 3, 3, 4, 5, 8, 13, 20, 30]))
    k = int(rng.integers(2, 9) if rng.random() < 0.7 else rng.integers(9, 21))
    if column_count == 1:
        k = min(k, 6)
    spreads = np.exp(rng.normal(0, rng.choice([0, 0.15, 0.3]), k))
    separation = rng.uniform(*separation_range) * (1 + 0.02 * column_count)
    centers = _generate_centers(rng, k, column_count, spreads * separation)
    weights = np.exp(rng.normal(0, rng.choice([0, 0.3, 0.6, 1.0]), k))
    if k > 3 and rng.random() < 0.2:
        # A hierarchical layout: a core of nearby clusters, which may be much larger than the
        # others, with the others moved further out.
        offsets = centers - centers[rng.integers(k)]
        distance_ranks = np.argsort(np.argsort(np.linalg.norm(offsets, axis=1)))
        is_core = distance_ranks < rng.integers(2, k - 1)
        centers = offsets * np.where(is_core, 1, rng.uniform(1.5, 3))[:, None]
        weights = np.where(is_core, rng.choice([1, 1, 5, 15]), 1)
    mean_size = rng.choice([50, 100, 250])
    sizes = np.maximum(weights / weights.sum() * k * mean_size, 20).astype(int)
    is_anisotropic = rng.random() < 0.4
    is_skewed = rng.random() < 0.25
    clusters = []
    for center, spread, size in zip(centers, spreads, sizes, strict=True):
        # Drawn even when unused, because the later draws of each seed depend on it.
        skewed_noise = rng.gamma(4, 0.5, (size, column_count)) - 2
        noise = skewed_noise if is_skewed else rng.normal(size=(size, column_count))
        if is_anisotropic:
            rotation = np.linalg.qr(rng.normal(size=(column_count, column_count))).Q
            noise = (noise * rng.uniform(0.5, 1.3, column_count)) @ rotation
        clusters.append(center + noise * spread)
    return rng.permutation(np.vstack(clusters)), k


def _generate_centers(
    rng: np.random.Generator, k: int, column_count: int, diameters: FloatArray
) -> FloatArray:
    """Return `k` centers, each pair at least the mean of their `diameters` apart.

    Centers are rejection-sampled from a box of random size and aspect ratio, which grows after
    each rejection.
    """
    axis_scales = np.exp(rng.normal(0, rng.choice([0, 0.3]), column_count))
    size_factor = rng.choice([0.5, 0.5, 1.0, 1.5])
    box_size = diameters.mean() * size_factor * k ** (1 / column_count) / column_count**0.25
    centers = np.empty((0, column_count))
    while len(centers) < k:
        candidate = rng.uniform(0, box_size, column_count) * axis_scales
        min_distances = (diameters[: len(centers)] + diameters[len(centers)]) / 2
        if (np.linalg.norm(centers - candidate, axis=1) >= min_distances).all():
            centers = np.vstack([centers, candidate])
        else:
            box_size *= 1.002
    return centers


def generate_unclustered_points(distribution: str, seed: int) -> FloatArray:
    """Sample 100 to 5,000 rows and 1 to 20 columns from one of `UNCLUSTERED_DISTRIBUTIONS`."""
    rng = np.random.default_rng(seed)
    row_count = rng.choice([100, 200, 500, 1000, 5000])
    column_count = rng.choice([1, 2, 2, 3, 5, 8, 20])
    gaussian_points = rng.normal(size=(row_count, column_count))
    if distribution == "uniform":
        return rng.random((row_count, column_count))
    if distribution == "correlated":
        return gaussian_points + rng.normal(size=(row_count, 1)) * rng.uniform(0.7, 3)
    if distribution == "log-normal":
        return np.exp(gaussian_points * rng.uniform(0.5, 1.3))
    return gaussian_points
