"""K-means on textbook examples, against results that were computed without this project."""

import numpy as np
import pytest
from sklearn.datasets import make_blobs
from sklearn.model_selection import train_test_split

import segmentation as sg
from segmentation.clustering import tracing
from tests.support.fitted_models import fit_exact_k
from tests.support.tables import make_four_blobs, to_feature_frame

MACQUEEN_POINTS = np.array([(12.0, 40, 30), (16, 35, 29), (14, 37, 25), (18, 36, 21), (12, 40, 31)])


@pytest.fixture(scope="module")
def four_blob_model():
    return sg.fit(make_four_blobs(), scaling="none")


def test_four_blobs_wcss_curve_is_nowhere_above_a_single_start(four_blob_model):
    single_start_wcss = [15767.6, 3735.4, 1903.7, 908.4, 835.6, 752.7, 706.9, 578.8, 524.9, 504.4]
    assert (np.round(four_blob_model.elbow.wcss, 1) <= single_start_wcss).all()


def test_four_blobs_give_the_reference_clusters(four_blob_model):
    assert four_blob_model.k == 4
    assert four_blob_model.elbow.knee == 4
    assert round(four_blob_model.wcss, 1) == 908.4
    assert [segment.size for segment in four_blob_model.segments] == [128, 125, 124, 123]
    expected_centers = [[-10.01, -3.85], [-1.54, 4.44], [-7.09, -8.11], [-6.08, -3.17]]
    assert four_blob_model.centers.round(2).tolist() == expected_centers


def test_four_blobs_give_the_same_k_when_scaled():
    model = sg.fit(make_four_blobs())
    assert model.k == 4
    assert model.natural_k == 4


def test_three_blobs_give_the_reference_training_and_holdout_sizes():
    table = to_feature_frame(make_blobs(1000, centers=3, n_features=2, random_state=42)[0])
    training_table, holdout_table = train_test_split(table, test_size=0.33, random_state=42)

    model = sg.fit(training_table)
    assert model.k == 3
    assert np.round(model.elbow.wcss[:3], 1).tolist() == [1340.0, 424.8, 43.5]
    assert model.label(holdout_table)["segment"].value_counts().tolist() == [114, 114, 102]

    validation = sg.held_out(fit_exact_k(table, 3).apply(table))
    assert validation.training.segment_sizes.tolist() == [232, 219, 219]
    assert validation.holdout.segment_sizes.tolist() == [102, 114, 114]
    np.testing.assert_allclose(validation.training.model.centers, model.centers)


def test_lloyd_trace_matches_the_worked_example():
    x_values = [1, 2, 1.5, 2.5, 2, 6, 7, 6.5, 7.5, 6]
    y_values = [7, 8, 6, 7, 6.5, 2, 3, 1.5, 2.5, 3]
    points = np.column_stack([x_values, y_values])
    initial_centers = np.array([(2.0, 10), (3, 4)])

    first, second, third = tracing.trace_lloyd_iterations(points, initial_centers)

    assert first.labels.tolist() == [0, 0, 1, 0, 1, 1, 1, 1, 1, 1]
    assert first.centers_after.round(2).tolist() == [[1.83, 7.33], [5.21, 3.5]]
    assert second.labels.tolist() == [0] * 5 + [1] * 5
    assert second.centers_after.round(2).tolist() == [[1.8, 6.9], [6.6, 2.4]]
    assert third.reassigned_count == 0


def test_macqueen_trace_matches_the_worked_example():
    steps = tracing.trace_macqueen_steps(MACQUEEN_POINTS, 2)
    assert [step.squared_distances.tolist() for step in steps] == [[38, 24], [133, 45], [1, 68]]
    assert steps[0].manhattan_distances.tolist() == [10, 8]
    assert steps[-1].labels.tolist() == [0, 1, 1, 1, 0]
    assert steps[-1].centers_after.tolist() == [[12, 40, 30.5], [16, 36, 25]]


def test_fit_reaches_the_wcss_of_the_macqueen_example():
    model = sg.fit(to_feature_frame(MACQUEEN_POINTS), k=2, scaling="none")
    assert model.wcss == pytest.approx(42.5)


@pytest.mark.parametrize(
    ("init", "expected_wcss"),
    [
        ("random", [908.4, 1806.2, 908.4, 3609.8, 1819.8, 908.4, 908.4, 1819.6, 908.5, 908.4]),
        ("k-means++", [908.4] * 10),
    ],
)
def test_only_random_initialization_ends_in_local_minima(init, expected_wcss):
    solutions = tracing.fit_independent_starts(make_four_blobs().to_numpy(), 4, init)
    assert [round(solution.wcss, 1) for solution in solutions] == expected_wcss
