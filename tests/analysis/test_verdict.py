"""`verdict` reports separation only for data that has clusters."""

import numpy as np
import pandas as pd
import pytest

import segmentation as sg
from benchmarks.synthetic_data import (
    UNCLUSTERED_DISTRIBUTIONS,
    generate_clusters,
    generate_unclustered_points,
)
from tests.support.fitted_models import generate_independent_attributes
from tests.support.messages import assert_notice
from tests.support.public_files import read_public_customers
from tests.support.tables import make_clustered_table, to_feature_frame


def compute_verdict_level(table, **options):
    return sg.verdict(sg.fit(table, **options).apply(table)).level


@pytest.mark.parametrize("distribution", UNCLUSTERED_DISTRIBUTIONS)
def test_false_positive_rate_on_unclustered_data_is_at_most_a_tenth(distribution):
    levels = [
        compute_verdict_level(to_feature_frame(generate_unclustered_points(distribution, seed)))
        for seed in range(500, 520)
    ]
    assert levels.count("none") >= 18


@pytest.mark.parametrize("seed", range(500, 512))
def test_well_separated_clusters_are_detected(seed):
    points, _ = generate_clusters(seed, separation_range=(8, 10))
    assert compute_verdict_level(to_feature_frame(points), max_k=20) != "none"


@pytest.mark.parametrize(("k", "expected"), [(4, "strong"), (1, "weak"), (10, "weak")])
def test_level_is_strong_only_at_the_true_k(k, expected):
    table = make_clustered_table([[0, 0], [0, 9], [9, 0], [9, 9]])
    assert compute_verdict_level(table, k=k) == expected


@pytest.mark.parametrize("k", [2, 12])
def test_level_of_an_unclustered_file_does_not_depend_on_k(corpus, k):
    assert compute_verdict_level(read_public_customers(corpus, "wholesale"), k=k) == "none"


def test_two_clusters_of_five_rows_are_strongly_separated():
    table = make_clustered_table([[0, 0], [20, 20]], rows_per_cluster=5)
    assert compute_verdict_level(table) == "strong"


@pytest.mark.parametrize("seed", range(3))
def test_clusters_of_very_different_density_are_separated(seed):
    rng = np.random.default_rng(seed)
    points = np.vstack([rng.normal(20, 0.3, (900, 2)), rng.normal(50, 5, (100, 2))])
    assert compute_verdict_level(to_feature_frame(points), k=2) in ("fair", "strong")


def test_gaps_between_integer_counts_are_not_separation():
    counts = np.random.default_rng(0).poisson(4, (4000, 2))
    table = pd.DataFrame(counts, columns=["orders", "visits"])
    assert compute_verdict_level(table, k=8) == "none"


@pytest.mark.parametrize(("column_count", "seed"), [(2, 0), (3, 1), (6, 2)])
def test_gaps_between_random_ratings_are_not_separation(column_count, seed):
    ratings = np.random.default_rng(seed).integers(1, 5, (600, column_count))
    assert compute_verdict_level(to_feature_frame(ratings)) == "none"


def test_gap_between_the_levels_of_a_category_is_not_separation():
    table = generate_independent_attributes()
    assert compute_verdict_level(table, features=["age", "height", "gender"]) == "none"


@pytest.mark.parametrize("seed", range(3))
def test_uniform_noise_has_no_separation_and_at_most_seven_segments(seed):
    table = to_feature_frame(np.random.default_rng(seed).random((500, 2)))
    model = sg.fit(table)
    assert sg.verdict(model.apply(table)).level == "none"
    assert model.k <= 7


@pytest.mark.parametrize("row_count", [500, 4_000])
def test_segments_of_gaussian_noise_are_reported_as_arbitrary(row_count):
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(row_count, 5))).add_prefix("c")
    model = sg.fit(table)
    assert_notice(model, "arbitrary_segments", k=model.k)
    assert "arbitrary" in sg.verdict(model.apply(table)).sentence
