"""Parsed columns are reused, invalidated by an edit, and released with their table."""

import gc
import pickle
import weakref
from unittest.mock import Mock

import pandas as pd
import pytest

import segmentation as sg
from segmentation.schema import parsers
from tests.support.tables import GERMAN_LOCALE_CSV, read_inline_table, read_numbers


@pytest.fixture(autouse=True)
def collect_garbage():
    """Finalize the tables of earlier tests now, because each finalizer clears the cache."""
    gc.collect()


def list_parsed_cells(parser_spy):
    return [cell for call in parser_spy.call_args_list for cell in call.args[0].to_pylist()]


def test_edited_cell_is_parsed_again():
    table = read_inline_table("x,y / 1,2 / 3,4")
    assert read_numbers(table, "x").numbers[0] == 1
    table.loc[0, "x"] = "9"
    assert read_numbers(table, "x").numbers[0] == 9


def test_apply_reuses_the_columns_that_fit_parsed_until_they_are_edited(monkeypatch):
    table = read_inline_table(GERMAN_LOCALE_CSV)
    model = sg.fit(table, k=2).with_offer(1, name="VIP")
    parser_spy = Mock(wraps=parsers.parse_numbers)
    monkeypatch.setattr(parsers, "parse_numbers", parser_spy)

    model.apply(table)
    assert "12" not in list_parsed_cells(parser_spy)

    table.loc[0, "pay"] = "1.000"
    assert model.apply(table).matrix.columns[0].numbers[0] == 1_000
    assert "1.000" in list_parsed_cells(parser_spy)


def test_model_does_not_retain_the_training_cells():
    table = read_inline_table(GERMAN_LOCALE_CSV)
    model = sg.fit(table, k=2).with_offer(1, name="VIP")
    column_reference = weakref.ref(model.apply(table).customers.get_column("score"))
    assert column_reference() is not None
    assert b"21.300" not in pickle.dumps(model)
    del table
    gc.collect()
    assert column_reference() is None


def test_label_releases_the_parsed_numbers(sample):
    model = sg.fit(sample, ["salary"], k=2, max_k=2)
    numbers_reference = weakref.ref(model.apply(sample).matrix.columns[0].numbers)
    assert numbers_reference() is not None
    model.label(sample)
    gc.collect()
    assert numbers_reference() is None


def test_result_is_unaffected_by_later_changes_to_its_input(sample, model):
    table = sample.assign(age=sample["age"].astype(float))
    expected = model.apply(table.copy()).to_labeled_frame()
    segmented = model.apply(table)
    table.loc[0, ["salary", "age"]] = ["1", 1.0]
    table["extra"] = 1
    table.drop(index=5, inplace=True)
    pd.testing.assert_frame_equal(segmented.to_labeled_frame(), expected)
