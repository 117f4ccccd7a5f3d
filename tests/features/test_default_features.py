"""The features and weights that `fit` selects, and its notices about redundant data."""

import numpy as np
import pandas as pd

from tests.support.fitted_models import fit_exact_k, generate_gaussian_table
from tests.support.messages import assert_notice, get_notice_codes
from tests.support.tables import make_clustered_table


def test_id_and_text_roles_remove_default_features(sample):
    model = fit_exact_k(sample, 2, roles={"AGE": "id", "annual_spend": "text"})
    assert model.features == ["salary", "spending_score"]


def test_ratings_are_numeric_features_if_no_other_column_is_numeric():
    ratings = np.random.default_rng(0).integers(1, 6, (200, 3))
    model = fit_exact_k(pd.DataFrame(ratings, columns=["q1", "q2", "q3"]), 2)
    assert model.features == ["q1", "q2", "q3"]
    assert {feature.kind for feature in model.inputs} == {"number"}


def test_outcomes_and_their_predictions_are_not_default_features():
    table = generate_gaussian_table()
    rng = np.random.default_rng(1)
    has_churned = rng.random(len(table)) < 0.3
    table["churned"] = np.where(has_churned, "yes", "no")
    table["model_output"] = has_churned + rng.normal(0, 0.02, len(table))
    table["responded"] = (rng.random(len(table)) < 0.2).astype(int)
    assert fit_exact_k(table, 2).features == ["f0", "f1", "f2"]


def test_near_duplicate_columns_do_not_outweigh_an_independent_one():
    rng = np.random.default_rng(0)
    sizes = rng.normal(50, 10, 600)
    true_labels = np.repeat([0, 1], 300)
    table = pd.DataFrame({f"size_{suffix}": sizes + rng.normal(0, 1, 600) for suffix in "abcde"})
    table["taste"] = 20 * true_labels + rng.normal(50, 1, 600)

    segment_numbers = fit_exact_k(table, 2).label(table)["segment"]

    assert segment_numbers.groupby(true_labels).nunique().tolist() == [1, 1]


def test_correlated_features_are_reported():
    table = make_clustered_table([[0, 0], [9, 3]])
    table["monthly"] = table["salary"] / 12
    model = fit_exact_k(table, 2, ["salary", "monthly", "score"])
    assert_notice(model, "correlated_features", column_pairs=[["salary", "monthly"]])


def test_duplicate_ids_are_reported():
    table = make_clustered_table([[0, 0], [9, 3]])
    assert "duplicate_ids" not in get_notice_codes(fit_exact_k(table, 2))
    table.loc[:2, "id"] = ["C7 ", "C8", "C8"]
    assert_notice(fit_exact_k(table, 2), "duplicate_ids", column="id", id_count=2)
