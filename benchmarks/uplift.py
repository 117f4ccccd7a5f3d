"""Uplift ranking: fit on a random half of an experiment, and rank the rest by expected lift."""

import os
import subprocess
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit

import segmentation as sg
from benchmarks.markdown_table import print_header, print_row
from segmentation.common.arrays import FloatArray

_SPLIT_COUNT = 3
_GENERATED_ROW_COUNT = 20_000
_CAUSAL_FOREST_SCRIPT = """
import numpy as np
from econml.grf import CausalForest

arrays = np.load("experiment.npz")
forest = CausalForest(200, min_samples_leaf=50, random_state=0)
forest.fit(arrays["training_features"], arrays["treatments"], arrays["outcomes"])
np.save("lifts.npy", forest.predict(arrays["holdout_features"]).ravel())
"""


def _generate_experiment(row_count: int, column_count: int) -> pd.DataFrame:
    """Generate a randomised experiment whose treatment effect depends on the first four columns."""
    rng = np.random.default_rng(column_count)
    features = rng.normal(size=(row_count, column_count))
    is_treated = rng.random(row_count) < 0.5
    x0, x1, x2, x3, x4 = features.T[:5]
    log_odds_effects = 0.5 * np.tanh(x0) + 0.6 * (x1 > 0.5) - 0.25 * x2 * (x3 > 0)
    probabilities = expit(-1.5 + 0.6 * x4 + 0.3 * x0 + is_treated * log_odds_effects)
    outcomes = (rng.random(row_count) < probabilities).astype(int)
    table = pd.DataFrame(features.round(3)).add_prefix("x")
    return table.assign(arm=np.where(is_treated, "offer", "none"), y=outcomes)


def _iter_experiments() -> Iterator[tuple[str, pd.DataFrame]]:
    """Yield each experiment's name and table: pre-treatment columns, `arm` and the outcome `y`."""
    if corpus_directory := os.environ.get("SEGMENTATION_CORPUS"):
        campaign_directory = Path(corpus_directory) / "campaigns"
        table = pd.read_csv(campaign_directory / "hillstrom.csv.gz")
        table = table.query("treatment != 'Mens E-Mail'")
        arms = np.where(table["treatment"] == "No E-Mail", "none", "offer")
        covariates = table.drop(columns=["treatment", "visit", "conversion", "spend"])
        yield "hillstrom.csv.gz", covariates.assign(arm=arms, y=table["visit"])

        table = pd.read_csv(campaign_directory / "investment_emails.csv.gz")
        arms = np.where(table["em1"] == 0, "none", "offer")
        covariates = table[["age", "income", "insurance", "invested"]]
        yield "investment_emails.csv.gz", covariates.assign(arm=arms, y=table["converted"])
    for column_count in (8, 67):
        table = _generate_experiment(_GENERATED_ROW_COUNT, column_count)
        yield f"generated, {column_count} columns", table


def _compute_qini_area(holdout: pd.DataFrame, scores: FloatArray) -> float:
    """Return the area between the Qini curve and the random line, per 1,000 treated customers."""
    is_treated = holdout["arm"] == "offer"
    treated_share = is_treated.mean()
    weights = np.where(is_treated, 1, -treated_share / (1 - treated_share))
    incremental_outcomes = holdout["y"] * weights
    # Customers with equal scores have no order, so each gets the mean of the tied outcomes.
    tie_averaged_outcomes = incremental_outcomes.groupby(scores).transform("mean").to_numpy()
    ranked_outcomes = tie_averaged_outcomes[np.argsort(-scores)]
    random_line = np.linspace(0, ranked_outcomes.sum(), len(ranked_outcomes))
    gains = ranked_outcomes.cumsum() - random_line
    return float(1_000 * gains.mean() / is_treated.sum())


def _predict_causal_forest_lifts(
    training: pd.DataFrame, holdout: pd.DataFrame, directory: Path
) -> FloatArray:
    """Fit EconML's causal forest on `training`, and return its predicted lifts for `holdout`.

    EconML needs an older scikit-learn, so it runs in the interpreter that ECONML_PYTHON names,
    and exchanges arrays through files in `directory`.
    """
    covariates = pd.concat([training, holdout]).drop(columns=["arm", "y"])
    features = pd.get_dummies(covariates, dtype=float).to_numpy(float)
    np.savez(
        directory / "experiment.npz",
        training_features=features[: len(training)],
        treatments=(training["arm"] == "offer").astype(int),
        outcomes=training["y"],
        holdout_features=features[len(training) :],
    )
    command = [os.environ["ECONML_PYTHON"], "-c", _CAUSAL_FOREST_SCRIPT]
    subprocess.run(command, cwd=directory, check=True)
    return np.asarray(np.load(directory / "lifts.npy"))


def benchmark_uplift(directory: Path) -> None:
    """Print the mean Qini area of the product and of a causal forest, over random splits."""
    print_header(
        "Experiment", "Segments", "Qini area", "Qini area, causal forest", "Product ÷ forest"
    )
    for name, table in _iter_experiments():
        product_areas = []
        forest_areas = []
        segment_counts = []
        for seed in range(_SPLIT_COUNT):
            training = table.sample(frac=0.5, random_state=seed)
            holdout = table.drop(training.index)
            model = sg.fit(training, group="arm", held_back="none", outcome="y")
            product_lifts = model.label(holdout.drop(columns=["arm", "y"]))["expected_lift"]
            forest_lifts = _predict_causal_forest_lifts(training, holdout, directory)
            product_areas.append(_compute_qini_area(holdout, product_lifts.to_numpy()))
            forest_areas.append(_compute_qini_area(holdout, forest_lifts))
            segment_counts.append(model.k)
        print_row(
            name,
            ", ".join(map(str, segment_counts)),
            f"{np.mean(product_areas):.1f}",
            f"{np.mean(forest_areas):.1f}",
            f"{np.mean(product_areas) / np.mean(forest_areas):.0%}",
        )
