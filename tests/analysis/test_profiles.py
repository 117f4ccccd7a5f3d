"""Segment summaries, column profiles, portraits, histograms and decision rules."""

import numpy as np
import pandas as pd
import pytest

import segmentation as sg
from segmentation.analysis import profiles
from segmentation.analysis.rules import compute_rule_accuracy
from tests.support.fitted_models import fit_exact_k
from tests.support.tables import SAMPLE_PATH, make_clustered_table


@pytest.fixture(scope="module")
def segmented(sample, model):
    return model.apply(sample)


@pytest.fixture(scope="module")
def typed_sample():
    """The sample as pandas parses it, for independent expected values."""
    return pd.read_csv(SAMPLE_PATH)


def compute_single_feature_distribution(values):
    table = pd.DataFrame({"x": values})
    segmented = fit_exact_k(table, 1, ["x"], roles={"x": "number"}).apply(table)
    (profile,) = profiles.compute_feature_profiles(segmented)
    return profiles.compute_distribution(segmented, profile)


def test_summary_matches_a_pandas_group_by(segmented, typed_sample):
    rows_by_segment = typed_sample.groupby(segmented.segment_indices)
    summary = sg.summary(segmented)
    assert summary["customers"].tolist() == [*rows_by_segment.size(), 1000]
    for name in ("salary", "age"):
        expected = [*rows_by_segment[name].mean(), typed_sample[name].mean()]
        np.testing.assert_allclose(summary[f"average {name}"], expected, atol=0.005)


def test_column_profiles_are_sorted_by_explained_variance(segmented, typed_sample):
    numeric_table = typed_sample.select_dtypes("number")
    segment_means = numeric_table.groupby(segmented.segment_indices).transform("mean")
    expected_ratios = (segment_means.var() / numeric_table.var()).sort_values(ascending=False)

    column_profiles = profiles.compute_column_profiles(segmented)

    titles = [profile.title for profile in column_profiles]
    assert titles == [*expected_ratios.index, "responded", "region"]
    actual_ratios = [profile.explained_variance_ratio for profile in column_profiles[:4]]
    np.testing.assert_allclose(actual_ratios, expected_ratios)


def test_portrait_uses_original_units():
    table = pd.DataFrame(
        {
            "spend": [10, 20, None, 100, 110, 120],
            "age": [20, 20, 20, 60, 60, 60],
            "city": list("aaabbb"),
        }
    )
    portraits = sg.portraits(sg.fit(table, ["age"], k=2).apply(table))
    assert portraits[0] == (
        "Against the average customer, they have age 20 (vs 40), spend 15 (vs 72) "
        "and city a for 100% (vs 50%)."
    )


def test_distribution_counts_every_row(segmented, typed_sample):
    profiles_by_title = {
        profile.title: profile for profile in profiles.compute_column_profiles(segmented)
    }
    distribution = profiles.compute_distribution(segmented, profiles_by_title["age"])
    np.testing.assert_allclose(distribution.shares.sum(axis=1), 1)
    bin_index = distribution.labels.index("40+")
    assert distribution.overall_shares[bin_index] == typed_sample["age"].between(40, 44).mean()


def test_distribution_of_few_distinct_values_has_a_bin_for_each():
    distribution = compute_single_feature_distribution([1, 2, 2, 9] * 25)
    assert distribution.labels == ["1", "2", "9"]
    assert distribution.overall_shares.tolist() == [0.25, 0.5, 0.25]


def test_distribution_of_many_distinct_values_has_round_bin_edges():
    distribution = compute_single_feature_distribution(np.linspace(1_000, 1_099, 100))
    assert distribution.labels[:2] == ["under 1,010", "1,010+"]
    assert distribution.overall_shares.tolist() == [0.1] * 10


def test_rule_counts_match_the_rows_that_meet_the_rule():
    table = make_clustered_table([[0, 0], [4, 0]], rows_per_cluster=500)
    segmented = fit_exact_k(table, 2, scaling="none").apply(table)

    rules = sg.rules(segmented)

    rule = next(rule for rule in rules if "at most" in rule.text)
    threshold = float(rule.text.removeprefix("salary at most "))
    matching_rows = segmented.to_labeled_frame()[table["salary"] <= threshold]
    assert rule.customer_count == len(matching_rows)
    assert rule.correct_count == (matching_rows["segment"] == rule.segment).sum()
    assert compute_rule_accuracy(rules) > 0.98


def test_only_the_rule_that_matches_blank_cells_mentions_them():
    table = pd.DataFrame({"spend": [*range(1, 31), None, *range(200, 210)]})
    low_rule, high_rule = sg.rules(fit_exact_k(table, 2, scaling="standard").apply(table))
    assert "at most" in low_rule.text
    assert "or blank" in low_rule.text
    assert "at most" not in high_rule.text
    assert "or blank" not in high_rule.text
