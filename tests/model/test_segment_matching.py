"""A refit matches its segments to the previous model's, so that names and offers carry over."""

import pandas as pd
import pytest

import segmentation as sg
from data.generate import generate_sample_customers as generate_customers
from tests.support.messages import assert_notice
from tests.support.segment_edits import (
    FIVE_CENTERS,
    FOUR_CENTERS,
    add_custom_offers,
    get_segment_labels,
)
from tests.support.tables import SAMPLE_FEATURES, make_clustered_table


def get_name_labels(model, table):
    """Return each row's segment name."""
    return model.label(table)["segment_name"]


def make_table_without_ids(centers, seed=0):
    return make_clustered_table(centers, cluster_std=3, seed=seed).drop(columns="id")


@pytest.fixture(scope="module")
def three_cluster_table():
    return make_clustered_table([[0, 0], [20, 0], [0, 20]])


@pytest.fixture(scope="module")
def three_cluster_model(three_cluster_table):
    return add_custom_offers(sg.fit(three_cluster_table, k=3, max_k=3))


@pytest.fixture(scope="module")
def table_without_ids():
    return make_table_without_ids([[20, 20], [20, 80], [80, 50]])


@pytest.fixture(scope="module")
def model_without_ids(table_without_ids):
    return add_custom_offers(sg.fit(table_without_ids, k=3, max_k=3))


@pytest.mark.parametrize(
    ("features", "k"),
    [(SAMPLE_FEATURES, None), (SAMPLE_FEATURES, 8), (None, None), (["age", "annual_spend"], 6)],
)
def test_refit_keeps_customers_in_their_segments(features, k):
    table = generate_customers(1_000, 1, seed=1)
    model = sg.fit(table, features, k, max_k=k or 10).with_offer(2, name="VIP", discount_pct=33)
    remaining_customers = table.sample(900, random_state=0)
    new_customers = generate_customers(100, 2_000, seed=9)
    next_table = pd.concat([remaining_customers, new_customers]).sample(frac=1, random_state=1)
    refit = sg.fit(next_table, max_k=model.k, previous=model)

    joined = model.label(table).merge(refit.label(next_table), on="customer_id")
    is_unchanged = joined["segment_x"] == joined["segment_y"]
    assert is_unchanged.mean() >= 0.95
    assert refit.get_segment(2).name == "VIP"
    assert refit.get_segment(2).discount_pct == 33
    tally = sg.moves(refit.apply(next_table), model, table).tally()
    assert tally["stayed"] == is_unchanged.sum()
    assert tally["joined"] == 100


def test_added_cluster_is_new_although_it_changes_the_scale(three_cluster_model):
    next_table = make_clustered_table([[0, 0], [20, 0], [0, 20], [60, 60], [60, 60]], seed=1)
    refit = sg.fit(next_table, k=4, max_k=4, previous=three_cluster_model)
    assert [segment.name for segment in refit.segments[:3]] == ["Custom 1", "Custom 2", "Custom 3"]
    new_segment = refit.get_segment(4)
    assert new_segment.is_new
    assert new_segment.name.startswith("New")
    assert new_segment.discount_pct == 0
    assert new_segment.offer == ""
    assert new_segment.size == 400
    assert len(sg.moves(refit.apply(next_table), three_cluster_model).list_changed_rows()) == 400


def test_replacement_cluster_inherits_no_name_or_offer(three_cluster_model, three_cluster_table):
    first, second, removed = get_segment_labels(three_cluster_model, three_cluster_table)[::200]
    next_table = make_clustered_table([[0, 0], [20, 0], [-20, 40]], seed=1)
    refit = sg.fit(next_table, max_k=3, previous=three_cluster_model)
    discounts = {segment.discount_pct for segment in refit.segments}
    assert discounts == {0, first + 10, second + 10}
    assert f"Custom {removed}" not in [segment.name for segment in refit.segments]
    assert_notice(refit, "segments_removed", segments=[removed])


def test_segment_of_new_ids_inherits_no_name_or_offer():
    table = make_clustered_table(FIVE_CENTERS[:3], rows_per_cluster=100)
    model = add_custom_offers(sg.fit(table, k=3, max_k=3))
    new_customers = make_clustered_table([[70, 70]], rows_per_cluster=100)
    new_customers["id"] = "N" + new_customers["id"]
    next_table = pd.concat([table[100:], new_customers], ignore_index=True)
    refit = sg.fit(next_table, max_k=3, previous=model, previous_table=table)

    labeled = refit.label(next_table)
    assert labeled["segment_name"][:200].tolist() == get_name_labels(model, table)[100:].tolist()
    assert labeled["segment_name"][200:].str.startswith("New: ").all()
    assert set(labeled["discount_pct"][200:]) == {0}
    assert_notice(refit, "segments_added", segments=[labeled["segment"][200]])
    tally = sg.moves(refit.apply(next_table), model, table).tally()
    assert tally == {"stayed": 200, "moved": 0, "offer_changed": 0, "joined": 100, "left": 100}


@pytest.mark.parametrize("has_previous_table", [False, True])
def test_names_carry_over_when_a_feature_changes_units(sample, model, has_previous_table):
    model = add_custom_offers(model)
    table = sample.assign(salary=pd.to_numeric(sample["salary"], errors="coerce"))
    next_table = table.assign(salary=table["salary"] * 4.3)
    previous_table = table if has_previous_table else None
    refit = sg.fit(next_table, max_k=5, previous=model, previous_table=previous_table)
    assert (get_name_labels(refit, next_table) == get_name_labels(model, table)).mean() > 0.99


def test_names_carry_over_when_a_feature_is_shifted(model_without_ids, table_without_ids):
    next_table = table_without_ids.assign(salary=table_without_ids["salary"] + 60)
    refit = sg.fit(next_table, max_k=3, previous=model_without_ids)
    expected_names = get_name_labels(model_without_ids, table_without_ids)
    assert get_name_labels(refit, next_table).tolist() == expected_names.tolist()


def test_one_moved_cluster_is_not_a_change_of_units(model_without_ids, table_without_ids):
    next_table = make_table_without_ids([[20, 20], [20, 80], [150, 50]], seed=1)
    refit = sg.fit(next_table, max_k=3, previous=model_without_ids)
    names = get_name_labels(refit, next_table)
    previous_names = get_name_labels(model_without_ids, table_without_ids)
    assert names[:400].tolist() == previous_names[:400].tolist()
    assert names[400:].str.startswith("New: ").all()


def test_custom_names_carry_over_when_k_changes():
    table = make_clustered_table(FIVE_CENTERS, rows_per_cluster=100, cluster_std=0.5)
    model = add_custom_offers(sg.fit(table, k=4, max_k=4))
    names = get_name_labels(sg.fit(table, k=5, max_k=5, previous=model), table)
    assert names[:300].tolist() == get_name_labels(model, table)[:300].tolist()
    assert (names[300:] == "Custom 1").sum() == 100


def test_names_carry_over_with_a_categorical_feature_and_another_seed():
    table = generate_customers(900, 1, seed=1)
    model = add_custom_offers(sg.fit(table, ["age", "region"], k=6, max_k=6))
    refit = sg.fit(table.sample(800, random_state=0), max_k=6, previous=model, seed=5)
    assert (get_name_labels(refit, table) == get_name_labels(model, table)).mean() > 0.95


def test_generated_name_never_duplicates_a_custom_name():
    table = make_clustered_table(FOUR_CENTERS, rows_per_cluster=60, cluster_std=2)
    model = sg.fit(table, k=4, max_k=4)
    second_segment = model.get_segment(2)
    # Segment 1 gets the name that is generated for segment 2, and segment 2 is then restored.
    model = model.with_offer(2, name="Other").with_offer(1, name=second_segment.name)
    model = model.with_segments([second_segment])
    names = [segment.name for segment in sg.fit(table, max_k=4, previous=model).segments]
    assert names[0] == second_segment.name
    assert len(set(names)) == 4


def test_generated_name_is_replaced_when_its_feature_is_removed(corpus):
    table = pd.read_csv(corpus / "customers" / "mall.csv")
    model = sg.fit(table, ["Annual Income (k$)", "Spending Score (1-100)"], k=5, max_k=5)
    assert any("income" in segment.name for segment in model.segments)
    refit = sg.fit(table, ["Age", "Spending Score (1-100)"], max_k=5, previous=model)
    assert not any("income" in segment.name.lower() for segment in refit.segments)


def test_lapsed_cdnow_customers_keep_their_segments_a_quarter_later(corpus):
    log = sg.read_table(corpus / "orders" / "cdnow.txt")
    features = ["recency_days", "order_count", "total_spend"]
    model = sg.fit(log, features, k=5, max_k=5, as_of="1997-12-31")
    refit = sg.fit(log, max_k=5, previous=model, as_of="1998-03-31")
    assert refit.k == 5

    segmented = refit.apply(log, as_of="1998-03-31")
    before = model.label(log, as_of="1997-12-31")
    after = segmented.to_labeled_frame()
    assert before["customer_id"].tolist() == after["customer_id"].tolist()
    transition_shares = pd.crosstab(before["segment"], after["segment"], normalize="index")
    lapsed_numbers = before.groupby("segment")["recency_days"].median().nlargest(2).index
    assert len(lapsed_numbers) == 2
    for number in lapsed_numbers:
        previous_segment = model.get_segment(number)
        segment = refit.get_segment(number)
        assert transition_shares.loc[number, number] > 0.75
        assert segment.name == previous_segment.name
        assert segment.discount_pct == previous_segment.discount_pct
        assert segment.discount_pct > 0
    moved_count = (before["segment_name"] != after["segment_name"]).sum()
    assert sg.moves(segmented, model, log).tally()["moved"] == moved_count
