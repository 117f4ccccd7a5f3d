"""The settings that `fit` inherits from `previous`."""

import pandas as pd
import pytest

import segmentation as sg
from tests.support.segment_edits import FOUR_CENTERS
from tests.support.step_tables import CUSTOMERS_CSV, fit_two_segments
from tests.support.tables import make_clustered_table, read_inline_table


@pytest.fixture(scope="module")
def table():
    table = make_clustered_table(FOUR_CENTERS, rows_per_cluster=60, cluster_std=2)
    return table.assign(card=[f"K{index}" for index in table.index], quiet=["yes", "no", "no"] * 80)


@pytest.fixture(scope="module")
def base_model(table):
    return sg.fit(table, k=4, max_k=4)


@pytest.mark.parametrize("features", [["Age", "Spending Score (1-100)"], None])
def test_refit_keeps_k_features_scaling_and_control_group(corpus, features):
    table = pd.read_csv(corpus / "customers" / "mall.csv")
    model = sg.fit(table, features, k=5, max_k=5, scaling="standard").with_control(20, seed=3)
    refit = sg.fit(table.sample(180, random_state=0), previous=model)
    assert refit.k == 5
    assert refit.features == model.features
    assert refit.scaling == "standard"
    expected_mask = model.apply(table).get_control_mask()
    assert expected_mask.any()
    assert refit.apply(table).get_control_mask().tolist() == expected_mask.tolist()


def test_refit_keeps_the_id_column_and_the_do_not_contact_column(table, base_model):
    model = base_model.with_control(30, id_column="card").with_do_not_contact("quiet")
    refit = sg.fit(table, max_k=4, previous=model)
    columns = ["control_group", "offer"]
    pd.testing.assert_frame_equal(refit.label(table)[columns], model.label(table)[columns])
    assert refit.apply(table).get_suppressed_mask().sum() == 80
    assert not refit.with_do_not_contact(None).apply(table).get_suppressed_mask().any()


def test_refit_without_ids_has_no_control_group(table, base_model):
    refit = sg.fit(table[["salary", "score"]], max_k=4, previous=base_model.with_control(30))
    assert not refit.has_control_group


def test_refit_keeps_the_steps_unless_they_are_overridden():
    table = read_inline_table(CUSTOMERS_CSV)
    model = fit_two_segments(table, ["both"], derive={"both": "web + age"}, where="web > 10")
    assert model.recipe.conditions == ["web > 10"]
    assert fit_two_segments(table, previous=model).recipe == model.recipe
    assert fit_two_segments(table, previous=model, where=[]).recipe.conditions == []
