"""`Segmenter`, the scikit-learn estimator."""

import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import check_estimator

import segmentation as sg
from tests.support.tables import SAMPLE_FEATURES


@pytest.fixture(scope="module")
def estimator(sample):
    return clone(sg.Segmenter(features=SAMPLE_FEATURES)).fit(sample)


def test_estimator_passes_the_scikit_learn_checks():
    results = check_estimator(sg.Segmenter(k=3, max_k=3), on_skip=None)
    assert sum(result["status"] == "passed" for result in results) > 40


def test_estimator_labels_are_zero_based_segment_numbers(sample, model, estimator):
    assert estimator.model_ == model
    assert (estimator.labels_ + 1).tolist() == model.label(sample)["segment"].tolist()


def test_unpickled_estimator_gives_the_smallest_distance_to_the_assigned_segment(sample, estimator):
    distances = pickle.loads(pickle.dumps(estimator)).transform(sample)
    assert distances.argmin(axis=1).tolist() == estimator.labels_.tolist()


def test_row_without_features_has_no_label_or_distances(estimator):
    table = pd.DataFrame({"spending_score": [50, None], "salary": [5e4, None]})
    assert estimator.predict(table)[1] == -1
    assert np.isnan(estimator.transform(table)[1]).all()


def test_estimator_works_as_a_pipeline_step(sample, model):
    is_first_segment = (model.label(sample)["segment"] == 1).to_numpy(bool)
    segmenter = sg.Segmenter(features=SAMPLE_FEATURES, k=5, max_k=5)
    pipeline = make_pipeline(segmenter, LogisticRegression()).fit(sample, is_first_segment)
    assert pipeline.score(sample, is_first_segment) > 0.95
