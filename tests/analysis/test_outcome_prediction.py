"""`predict_outcome`: a model per segment, compared with a single model."""

import numpy as np
import pytest
from scipy.special import expit

import segmentation as sg
from segmentation.analysis.outcomes import MIN_ADVANTAGE_Z_SCORE
from tests.support.messages import raises_code
from tests.support.tables import make_clustered_table


@pytest.fixture(scope="module")
def customers():
    return make_clustered_table([[-9, 0], [9, 0]], rows_per_cluster=1_500)


@pytest.fixture(scope="module")
def two_segment_model(customers):
    return sg.fit(customers, k=2, max_k=2)


def add_churn(table, probability):
    has_churned = np.random.default_rng(1).random(len(table)) < probability
    return table.assign(churn=np.where(has_churned, "Yes", "No"))


def test_per_segment_models_win_when_slopes_differ(customers, two_segment_model):
    table = add_churn(customers, expit(-2 * customers["score"] * np.sign(customers["salary"])))
    segmented = two_segment_model.apply(table)
    prediction = sg.predict_outcome(segmented, "churn")
    assert prediction.advantage_z_score > MIN_ADVANTAGE_Z_SCORE
    assert prediction.sentence.startswith("A model per segment predicts better.")
    has_churned = table["churn"] == "Yes"
    expected_rates = has_churned.groupby(segmented.segment_indices).mean()
    np.testing.assert_allclose(prediction.rates, expected_rates)
    likelihood = prediction.likelihood
    assert likelihood[has_churned].mean() - likelihood[~has_churned].mean() > 0.3


def test_per_segment_models_do_not_win_when_slopes_are_equal(customers, two_segment_model):
    table = add_churn(customers, expit(-customers["score"]))
    prediction = sg.predict_outcome(two_segment_model.apply(table), "churn")
    assert prediction.advantage_z_score < MIN_ADVANTAGE_Z_SCORE
    assert not prediction.sentence.startswith("A model per segment predicts better.")


def test_random_outcome_is_reported_as_unpredictable(customers, two_segment_model):
    prediction = sg.predict_outcome(two_segment_model.apply(add_churn(customers, 0.3)), "churn")
    assert prediction.sentence.startswith("The features barely predict this outcome.")


def test_likelihood_is_calibrated_with_unscaled_features():
    table = make_clustered_table([[5_000, 0], [5_400, 0]], rows_per_cluster=2_000, cluster_std=50)
    probability = expit(table["score"] / 50 - 1)
    table = add_churn(table, probability)
    model = sg.fit(table, k=2, max_k=2, scaling="none")
    prediction = sg.predict_outcome(model.apply(table), "churn")
    assert np.abs(prediction.likelihood - probability).mean() < 0.02
    assert prediction.overall_rate == (table["churn"] == "Yes").mean()


def test_yes_is_the_positive_class_even_as_the_majority(customers, two_segment_model):
    table = customers.assign(renewed=np.resize(["yes", "yes", "yes", "no"], len(customers)))
    prediction = sg.predict_outcome(two_segment_model.apply(table), "renewed")
    assert prediction.event == "yes"
    assert prediction.rates.tolist() == [0.75, 0.75]


def test_feature_is_rejected_as_the_outcome(sample):
    segmented = sg.fit(sample, ["salary", "responded"], k=2, max_k=2).apply(sample)
    with raises_code("target_is_feature", column="Responded"):
        sg.predict_outcome(segmented, "Responded")


def test_outcome_with_three_values_is_rejected(customers, two_segment_model):
    table = customers.assign(churn=np.resize(["a", "b", "c"], len(customers)))
    with raises_code("outcome_not_binary", column="churn", value_count=3):
        sg.predict_outcome(two_segment_model.apply(table), "churn")


def test_outcome_with_a_rare_class_is_rejected(customers, two_segment_model):
    table = customers.assign(churn=np.where(customers.index < 2, "yes", "no"))
    with raises_code("outcome_class_too_small", column="churn", limit=10):
        sg.predict_outcome(two_segment_model.apply(table), "churn")
