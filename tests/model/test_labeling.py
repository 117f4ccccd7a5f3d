"""`Model.label`: column matching, the added columns, and its effect on the input table."""

import gc

import pandas as pd
import pytest

import segmentation as sg
from segmentation.schema.parsers import ParsedColumn
from tests.support.fitted_models import fit_exact_k
from tests.support.messages import raises_code
from tests.support.tables import read_inline_table


def count_parsed_columns():
    return sum(type(instance) is ParsedColumn for instance in gc.get_objects())


def test_label_neither_mutates_the_table_nor_overwrites_its_columns(sample, model):
    table = sample.assign(segment="input segment", Offer="input offer").set_axis([5] * len(sample))
    expected_table = table.copy(deep=True)

    labeled = model.label(table)
    labeled.iloc[0, 0] = "edited"

    pd.testing.assert_frame_equal(table, expected_table)
    assert set(labeled["segment"]) == {"input segment"}
    assert set(labeled["Offer"]) == {"input offer"}
    assert labeled["segment_2"].tolist() == model.label(sample)["segment"].tolist()
    assert "offer_2" in labeled


def test_label_matches_columns_by_normalized_name(model):
    table = read_inline_table(" Spending Score ,SALARY / 80,90000")
    assert model.label(table)["segment_name"].tolist() == ["High salary, high spending score"]


def test_label_reports_a_missing_feature_column(model):
    with raises_code("column_not_found", columns=["spending_score"]):
        model.label(read_inline_table("salary,age / 1,2"))


def test_empty_table_gets_the_label_columns(sample, model):
    labeled = model.label(sample[:0])
    assert len(labeled) == 0
    assert list(labeled.columns) == list(model.label(sample).columns)


@pytest.mark.parametrize(
    ("training_csv", "new_csv"),
    [
        pytest.param(
            "salary;score / 45.000,50;12 / 1.200,00;80 / 980,25;41",
            "salary,score / 45.000,12",
            id="from the training file",
        ),
        pytest.param(
            "salary,score / 45000.5,12.5 / 1200.25,80.5 / 980.25,41.5",
            "salary;score / 45.000;12,5",
            id="from another column",
        ),
    ],
)
def test_decimal_mark_of_a_single_row_is_resolved(training_csv, new_csv):
    model = sg.fit(read_inline_table(training_csv), k=2)
    salary_column = model.apply(read_inline_table(new_csv)).matrix.columns[0]
    assert salary_column.numbers.tolist() == [45_000]


def test_confidence_falls_to_zero_at_the_boundary_and_distant_rows_get_a_note():
    table = pd.DataFrame({"x": [-1.0, 1, 9, 11] * 9, "y": [-1.0, 1, 11, 9] * 9})
    model = sg.fit(table, k=2, scaling="none")
    labeled = model.label(pd.DataFrame({"x": [0, 5, 2, 0], "y": [0, 5, 2, 10]}))
    assert labeled["confidence"].tolist() == [1, 0, 0.75, 0]
    assert labeled["segment"].tolist() == [1, 1, 1, 1]
    assert labeled["note"].str.contains("Unlike").tolist() == [False, True, False, True]


def test_label_frees_the_parsed_columns_without_the_garbage_collector(sample):
    table = sample.copy()
    gc.collect()
    gc.disable()
    try:
        initial_count = count_parsed_columns()
        fit_exact_k(table, 2).label(table)
        assert count_parsed_columns() <= initial_count
    finally:
        gc.enable()
