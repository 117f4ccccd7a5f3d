"""Imputation of blank and unreadable cells, and the sentinel value -1 for "never"."""

import numpy as np
import pandas as pd
import pytest

import segmentation as sg
from tests.support.fitted_models import fit_exact_k
from tests.support.messages import assert_notice
from tests.support.tables import read_inline_table

CSV_WITH_BLANK = "x,y / 1,5 / ,6 / 3,7 / 4,9"


@pytest.fixture(scope="module")
def imputing_model():
    return sg.fit(read_inline_table(CSV_WITH_BLANK), k=2)


def test_blank_cell_is_imputed_with_a_note(imputing_model):
    labeled = imputing_model.label(read_inline_table(CSV_WITH_BLANK))
    assert labeled["note"].tolist() == ["", "Filled blank x with 3", "", ""]


def test_new_row_is_imputed_from_the_training_data_unless_it_has_no_features(imputing_model):
    labeled = imputing_model.label(read_inline_table("id,x,y / a1,soon,6 / a2,,"))
    assert labeled["note"].tolist() == [
        "Filled unreadable x with 3",
        "No segment: every feature is blank or unreadable",
    ]
    assert labeled.loc[1, ["segment", "discount_pct"]].isna().all()
    assert labeled.loc[1, "offer"] == ""


def test_never_sentinel_is_not_clustered_with_recent_days():
    days = np.concatenate([np.full(600, -1), np.random.default_rng(0).integers(1, 400, 400)])
    table = pd.DataFrame({"pdays": days})

    model = fit_exact_k(table, 3)

    labeled = model.label(table)
    never_rows = labeled[days == -1]
    recent_rows = labeled[(days > 0) & (days < 250)]
    assert set(never_rows["segment_name"]) == {"No pdays"}
    assert set(recent_rows["segment"]).isdisjoint(never_rows["segment"])
    assert model.inputs[0].never == -1
    assert_notice(model, "feature_transformed", column="pdays", blank_count=0)


def test_never_sentinel_appears_in_the_name_and_causes_no_drift():
    rng = np.random.default_rng(0)
    is_never = np.arange(600) < 300
    table = pd.DataFrame({"bonus": np.where(is_never, -1, rng.integers(50, 90, 600))})
    table["age"] = rng.normal(np.where(is_never, 25, 60), 3)

    model = fit_exact_k(table, 2)

    assert "no bonus" in model.label(table)["segment_name"][0].lower()
    assert not sg.drift(model.apply(table)).needs_refit


def test_minus_one_among_other_negative_numbers_is_not_a_sentinel():
    table = pd.DataFrame({"change": np.random.default_rng(0).integers(-3, 40, 1_000)})
    segment_numbers = fit_exact_k(table, 3).label(table)["segment"]
    assert segment_numbers[table["change"] <= 0].nunique() == 1
