"""Silhouette, stability, the holdout test, cluster flows, and comparison with Ward and DBSCAN."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import silhouette_samples, silhouette_score

import segmentation as sg
from segmentation.clustering import metrics
from segmentation.model.k_search import search_k
from segmentation.preprocessing.preparation import prepare_table
from segmentation.schema.table import Table
from tests.support.fitted_models import fit_exact_k
from tests.support.tables import make_clustered_table, make_four_blobs


@pytest.fixture(scope="module")
def four_blob_sweep():
    return search_k(prepare_table(Table.from_frame(make_four_blobs())), scaling="none").sweep


@pytest.fixture(scope="module")
def segmented_blobs():
    table = make_four_blobs()
    return fit_exact_k(table, 4, scaling="none").apply(table)


def test_silhouette_matches_scikit_learn(segmented_blobs):
    labels = segmented_blobs.segment_indices
    expected = pd.Series(silhouette_samples(make_four_blobs(), labels))

    actual = sg.silhouette(segmented_blobs)

    assert actual.overall == pytest.approx(expected.mean())
    assert not actual.is_estimate
    np.testing.assert_allclose(actual.by_segment, expected.groupby(labels).mean())


def test_silhouette_by_k_matches_scikit_learn_and_peaks_at_two(four_blob_sweep, segmented_blobs):
    expected = silhouette_score(make_four_blobs(), segmented_blobs.segment_indices)
    scores_by_k = metrics.compute_silhouette_by_k(four_blob_sweep, 10)
    assert scores_by_k[4] == pytest.approx(expected)
    assert max(scores_by_k, key=scores_by_k.get) == 2


def test_sampled_silhouette_includes_a_tiny_segment():
    large_cluster = make_clustered_table([[0, 0]], rows_per_cluster=50_000)
    tiny_cluster = make_clustered_table([[900, 900]], rows_per_cluster=3)
    table = pd.concat([large_cluster, tiny_cluster])

    scores = sg.silhouette(fit_exact_k(table, 2, ["salary", "score"], scaling="none").apply(table))

    assert scores.is_estimate
    assert scores.by_segment.min() > 0.99


def test_separated_clusters_are_stable():
    table = make_clustered_table([[0, 0], [0, 9], [9, 0]])
    assert sg.stability(fit_exact_k(table, 3).apply(table)).min() > 0.99


def test_segments_of_a_single_gaussian_are_unstable():
    table = make_clustered_table([[0, 0]], rows_per_cluster=600)
    assert sg.stability(fit_exact_k(table, 5).apply(table)).mean() < 0.75


def test_ward_and_dbscan_agree_with_separated_clusters_and_dbscan_flags_an_outlier():
    table = make_clustered_table([[0, 0], [0, 12], [12, 0]])
    table.loc[0, ["salary", "score"]] = [-8, -8]

    alternatives = sg.second_opinions(fit_exact_k(table, 3).apply(table))

    assert alternatives.ward.agreement == 1
    assert alternatives.density.cluster_count == 3
    assert alternatives.density.agreement > 0.95
    assert 0 in alternatives.row_indices[alternatives.density.outlier_mask]


def test_cluster_flows_count_every_row(four_blob_sweep):
    (flows,) = metrics.compute_cluster_flows(four_blob_sweep, range(3, 5))
    assert flows.shape == (3, 4)
    assert sorted(flows.sum(axis=0)) == [123, 124, 125, 128]


def test_holdout_rows_have_the_training_shares_and_distances():
    table = make_clustered_table(
        [[0, 0], [0, 0], [0, 0], [30, 30]], rows_per_cluster=400, cluster_std=3
    )
    validation = sg.held_out(fit_exact_k(table, 2).apply(table))
    holdout_shares = validation.compute_shares(validation.holdout)
    assert holdout_shares.tolist() == pytest.approx([0.75, 0.25], abs=0.04)
    assert validation.distance_ratio == pytest.approx(1, abs=0.08)
