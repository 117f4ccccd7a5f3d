"""Merges and splits change only the segments that they name, and a refit repeats them."""

import numpy as np
import pandas as pd
import pytest

import segmentation as sg
from segmentation.model.json_format import serialize_model
from tests.support.messages import raises_code
from tests.support.segment_edits import (
    FIVE_CENTERS,
    FOUR_CENTERS,
    add_custom_offers,
    get_segment_labels,
)
from tests.support.tables import make_clustered_table, read_inline_table

LABEL_COLUMNS = ["segment", "segment_name", "discount_pct"]


@pytest.fixture(scope="module")
def unimodal_table():
    """One cluster with no gaps, so that any moved centre would reassign a neighbour's rows."""
    table = make_clustered_table([[50, 50]], rows_per_cluster=1_500, cluster_std=10)
    return table.assign(spend=np.random.default_rng(1).integers(1, 500, len(table)))


@pytest.fixture(scope="module")
def base_model(unimodal_table):
    model = sg.fit(unimodal_table, ["salary", "score"], k=5, max_k=5)
    return add_custom_offers(model).with_control(10)


@pytest.fixture(scope="module")
def edited_model(base_model, unimodal_table):
    return base_model.merge(2, 4).split(2, unimodal_table).split(3, unimodal_table).merge(1, 7)


@pytest.mark.parametrize(("target", "source"), [(2, 4), (5, 1), (3, 2)])
def test_merge_relabels_only_the_source_segment(base_model, unimodal_table, target, source):
    merged_model = base_model.merge(target, source)
    labels = get_segment_labels(base_model, unimodal_table)
    expected_labels = np.where(labels == source, target, labels)
    assert get_segment_labels(merged_model, unimodal_table).tolist() == expected_labels.tolist()
    segment = merged_model.get_segment(target)
    assert segment.name == f"Custom {target}"
    assert segment.discount_pct == target + 10
    assert segment.size == (expected_labels == target).sum()
    assert merged_model.k == 4
    assert base_model.k == 5


@pytest.mark.parametrize("number", [1, 3, 5])
def test_split_relabels_only_the_split_segment(base_model, unimodal_table, number):
    split_model = base_model.split(number, unimodal_table)
    unseen_table = make_clustered_table([[50, 50]], rows_per_cluster=1_000, seed=1, cluster_std=15)
    for table in (unseen_table, unimodal_table):
        labels = get_segment_labels(split_model, table)
        rejoined_labels = np.where(labels == 6, number, labels)
        assert rejoined_labels.tolist() == get_segment_labels(base_model, table).tolist()

    expected_sizes = np.bincount(get_segment_labels(split_model, unimodal_table))[1:]
    assert [segment.size for segment in split_model.segments] == expected_sizes.tolist()
    larger_half = split_model.get_segment(number)
    smaller_half = split_model.get_segment(6)
    assert larger_half.size >= smaller_half.size > larger_half.size / 5
    assert larger_half.name == f"Custom {number}"
    assert smaller_half.discount_pct == number + 10
    assert len({segment.name for segment in split_model.segments}) == 6


def test_split_separates_the_two_clusters_in_a_segment():
    table = make_clustered_table(FIVE_CENTERS, rows_per_cluster=100, cluster_std=0.5)
    model = sg.fit(table, k=4, max_k=4).split(1, table)
    labels_by_cluster = get_segment_labels(model, table).reshape(5, 100)
    assert [len(set(labels)) for labels in labels_by_cluster] == [1] * 5
    assert set(labels_by_cluster[3:, 0]) == {1, 5}


def test_merging_the_halves_undoes_a_split(base_model, unimodal_table):
    actual = base_model.split(3, unimodal_table).merge(3, 6).label(unimodal_table)
    expected = base_model.label(unimodal_table)
    pd.testing.assert_frame_equal(actual[LABEL_COLUMNS], expected[LABEL_COLUMNS])


def test_edits_keep_the_control_group(edited_model, base_model, unimodal_table):
    actual = edited_model.label(unimodal_table)["control_group"]
    assert set(actual) == {"yes", "no"}
    assert actual.tolist() == base_model.label(unimodal_table)["control_group"].tolist()


def test_costs_use_the_edited_segments(edited_model, unimodal_table):
    treated_rows = edited_model.label(unimodal_table).query("control_group == 'no'")
    expected_revenue = treated_rows.groupby("segment")["spend"].sum()
    costs = sg.costs(edited_model.apply(unimodal_table), sg.Assumptions("spend", revenue_days=30))
    assert costs.set_index("segment")["revenue"].to_dict() == expected_revenue.to_dict()


def test_wcss_uses_the_edited_segments(edited_model, unimodal_table):
    segmented = edited_model.apply(unimodal_table)
    points = pd.DataFrame(segmented.matrix.scale_rows(slice(None)))
    offsets = points - points.groupby(segmented.segment_indices).transform("mean")
    assert edited_model.wcss == pytest.approx((offsets**2).sum().sum(), rel=1e-3)


def test_radius_is_the_rms_distance_after_a_fit_a_merge_and_a_split():
    table = make_clustered_table([[0, 0], [0, 30], [40, 0]], cluster_std=2)
    points = table[["salary", "score"]]
    fitted_model = sg.fit(table, k=3, max_k=3, scaling="none")
    for model in (fitted_model, fitted_model.merge(1, 3), fitted_model.split(2, table)):
        segment_indices = model.apply(table).segment_indices
        offsets = points - points.groupby(segment_indices).transform("mean")
        squared_distances = (offsets**2).sum(axis=1)
        expected_radii = np.sqrt(squared_distances.groupby(segment_indices).mean()).tolist()
        assert [segment.radius for segment in model.segments] == pytest.approx(expected_radii)
        assert model.wcss == pytest.approx(squared_distances.sum())


def test_model_file_keeps_merges_and_splits(edited_model, unimodal_table):
    loaded_model = sg.load(serialize_model(edited_model))
    assert loaded_model == edited_model
    assert loaded_model.segment_numbers == [1, 2, 3, 5, 6]
    pd.testing.assert_frame_equal(
        loaded_model.label(unimodal_table), edited_model.label(unimodal_table)
    )


def test_merge_rejects_the_same_segment_twice(base_model):
    with raises_code("merge_with_itself", segment=2):
        base_model.merge(2, 2)


def test_merge_and_split_reject_an_unknown_segment(base_model, unimodal_table):
    with raises_code("segment_not_found", segment=9, segments=[1, 2, 3, 4, 5]):
        base_model.merge(2, 9)
    with raises_code("segment_not_found", segment=4, segments=[1, 2, 3, 5]):
        base_model.merge(2, 4).split(4, unimodal_table)


def test_split_rejects_identical_rows_and_too_few_rows():
    table = read_inline_table("x" + " / 1" * 20 + " / 50 / 51 / 52")
    model = sg.fit(table, ["x"], k=2, max_k=2)
    with raises_code("split_of_identical_rows", segment=1):
        model.split(1, table)
    with raises_code("too_few_rows_to_split", segment=2, row_count=3, limit=10):
        model.split(2, table)


def test_refit_repeats_the_merges_and_splits():
    table = make_clustered_table(FIVE_CENTERS, rows_per_cluster=100, cluster_std=0.5)
    next_table = make_clustered_table(FIVE_CENTERS, rows_per_cluster=100, seed=1, cluster_std=0.5)
    model = add_custom_offers(sg.fit(table, k=4, max_k=4).merge(2, 4).split(1, table))
    refit = sg.fit(next_table, max_k=4, previous=model)
    pd.testing.assert_frame_equal(
        refit.label(next_table)[LABEL_COLUMNS], model.label(table)[LABEL_COLUMNS]
    )
    assert refit.segment_numbers == [1, 2, 3, 5]


def test_refit_on_the_training_table_keeps_the_edited_segments(edited_model, unimodal_table):
    refit = sg.fit(unimodal_table, max_k=5, previous=edited_model)
    expected_titles = [segment.title for segment in edited_model.segments]
    assert [segment.title for segment in refit.segments] == expected_titles
    expected_labels = get_segment_labels(edited_model, unimodal_table)
    assert (get_segment_labels(refit, unimodal_table) == expected_labels).mean() > 0.97


def test_refit_keeps_a_merge_when_the_size_order_changes():
    table = make_clustered_table(FOUR_CENTERS, cluster_std=2)
    model = add_custom_offers(sg.fit(table, k=4, max_k=4).merge(1, 4))
    next_table = pd.concat([table, table[400:600], table[400:]], ignore_index=True)
    refit = sg.fit(next_table, max_k=4, previous=model, previous_table=table)
    actual_labels = get_segment_labels(sg.load(serialize_model(refit)), table)
    assert actual_labels.tolist() == get_segment_labels(model, table).tolist()


def test_refit_drops_a_merge_if_k_changes_or_its_cluster_disappears():
    table = make_clustered_table(FOUR_CENTERS, rows_per_cluster=60, cluster_std=2)
    model = sg.fit(table, k=4, max_k=4).merge(1, 2)
    assert sg.fit(table, k=5, max_k=5, previous=model).changes == ()

    new_customers = make_clustered_table([[90, 90]], rows_per_cluster=60)
    new_customers["id"] = "N" + new_customers["id"]
    next_table = pd.concat([table[60:], new_customers])
    assert sg.fit(next_table, max_k=4, previous=model, previous_table=table).k == 4
