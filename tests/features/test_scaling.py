"""Scaling, weights, and the automatic transforms for skew and outliers."""

import numpy as np
import pandas as pd
import pytest
from sklearn.preprocessing import FunctionTransformer, MinMaxScaler, RobustScaler, StandardScaler

import segmentation as sg
from tests.support.fitted_models import fit_exact_k
from tests.support.messages import get_notice_codes
from tests.support.tables import make_four_blobs, read_inline_table


def scale_table(model, table):
    return model.apply(table).matrix[:]


@pytest.mark.parametrize(
    ("scaling", "scaler_class"),
    [
        ("standard", StandardScaler),
        ("robust", RobustScaler),
        ("minmax", MinMaxScaler),
        ("none", FunctionTransformer),
    ],
)
@pytest.mark.parametrize("row_count", [300, 70_000])
def test_scaling_matches_scikit_learn(scaling, scaler_class, row_count):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(
        {"a": rng.lognormal(0, 2, row_count), "b": rng.normal(5, 2, row_count), "constant": 0.1}
    )
    new_table = table[:50] * 3
    expected = scaler_class().fit(table).transform(new_table)

    model = fit_exact_k(table, 1, list(table.columns), scaling=scaling)

    np.testing.assert_allclose(scale_table(model, new_table), expected, atol=1e-8)


def test_auto_scaling_is_standard_scaling_without_skew_or_outliers():
    table = make_four_blobs()
    model = fit_exact_k(table, 4)
    np.testing.assert_allclose(scale_table(model, table), StandardScaler().fit_transform(table))
    assert "feature_transformed" not in get_notice_codes(model)


def test_auto_scaling_transforms_a_skewed_column_but_not_a_distant_cluster():
    rng = np.random.default_rng(0)
    bimodal_values = np.concatenate([rng.normal(100, 10, 950), rng.normal(600, 20, 50)])
    table = pd.DataFrame({"spend": rng.lognormal(3, 1.2, 1000), "bimodal": bimodal_values})

    model = fit_exact_k(table, 2)

    assert model.features == ["spend", "bimodal"]
    assert model.inputs[0].taming.log_unit is not None
    notices = [notice for notice in model.notices if notice.code == "feature_transformed"]
    assert [notice.values["column"] for notice in notices] == ["spend"]


@pytest.fixture(scope="module")
def outlier_table():
    return pd.DataFrame({"x": [*np.random.default_rng(0).random(999), 1_000_000]})


@pytest.mark.parametrize("scaling", ["auto", "standard", "robust", "minmax", "none"])
def test_extreme_outlier_gets_a_note_and_every_score_stays_finite(outlier_table, scaling):
    segmented = sg.fit(outlier_table, scaling=scaling).apply(outlier_table)
    has_note = segmented.to_labeled_frame()["note"].str.contains("Extreme x")
    assert np.flatnonzero(has_note).tolist() == [999]
    assert sg.verdict(segmented).level == "none"
    assert np.isfinite(sg.silhouette(segmented).overall)
    assert np.isfinite(sg.stability(segmented)).all()
    assert np.isfinite(sg.second_opinions(segmented).ward.agreement)
    assert np.isfinite(sg.held_out(segmented).share_gap)


def test_auto_scaling_gives_an_extreme_outlier_no_separate_segment(outlier_table):
    assert sg.fit(outlier_table).apply(outlier_table).segment_sizes.min() > 50


def test_each_feature_has_a_total_variance_equal_to_its_weight(sample):
    model = fit_exact_k(sample, 2, ["salary", "region", "age"], weights={"age": 3})
    salary_variance, *region_variances, age_variance = scale_table(model, sample).var(axis=0)
    assert salary_variance == pytest.approx(1)
    assert len(region_variances) == 4
    assert sum(region_variances) == pytest.approx(1)
    assert age_variance == pytest.approx(3)


@pytest.mark.parametrize(
    ("as_of", "expected_days"), [(None, [[0], [9]]), ("2024-03-01", [[20], [29]])]
)
def test_dates_become_days_before_as_of_or_the_latest_date(as_of, expected_days):
    table = read_inline_table("joined,x / 2024-01-01,1 / 2024-01-11,2 / 2024-01-31,3")
    new_table = read_inline_table("joined,x / 10 Feb 2024,1 / 1 Feb 2024,2")
    model = sg.fit(table, ["joined"], scaling="none", as_of=as_of)
    assert scale_table(model, new_table).tolist() == expected_days
