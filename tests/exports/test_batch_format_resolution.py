"""Labelling in batches resolves number and date formats as labelling in memory does."""

from pathlib import Path

import pandas as pd
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

import segmentation as sg
from segmentation.io import delimited, reader
from tests.support.messages import find_codes
from tests.support.strategies import SLOW_PROPERTY_SETTINGS
from tests.support.tables import read_inline_table

AMOUNTS = st.sampled_from(
    ["85.100", "21.300", "1,5", "52000.5", "1,200", "900", "", "ask", "7.000,25", "3.5"]
)
DATES = st.sampled_from(["01/02/2024", "13/02/2024", "02/13/2024", "2024-03-05", "", "soon"])
LABEL_COLUMNS = ["segment", "confidence", "note"]
# Each generated pair of cells is repeated, so that the formats differ between blocks.
REPEAT_COUNT = 8


@pytest.fixture(scope="module")
def german_model():
    table = read_inline_table("pay;seen / 85.100;31/01/2024 / 21.300;01/06/2024 / 900;05/03/2024")
    return sg.fit(table, ["pay", "seen"], k=3)


def serialize_labels(table):
    return table[LABEL_COLUMNS].to_csv(float_format="%g")


def omit_examples(error_values):
    """Drop the example cells, which batch labelling takes from the first batch that has any."""
    return {key: value for key, value in error_values.items() if key != "examples"}


def assert_command_reports_error(result, expected_error):
    assert result.exit_code == 1
    actual_values = find_codes(result.stderr)[expected_error.code]
    assert omit_examples(actual_values) == omit_examples(expected_error.values)


@SLOW_PROPERTY_SETTINGS
@given(st.lists(st.tuples(AMOUNTS, DATES), min_size=2, max_size=9), st.sampled_from(";\t"))
@example([("85.100", "01/02/2024"), ("52000.5", "02/13/2024")], "\t")
@example([("ask", "01/02/2024"), ("ask", "13/02/2024")], ";")
def test_batch_labels_equal_in_memory_labels(cli, monkeypatch, german_model, cell_pairs, separator):
    monkeypatch.setattr(delimited, "BLOCK_BYTES", 200)
    monkeypatch.setattr(reader, "BLOCKS_PER_BATCH", 1)
    # By default, the row filter would merge all of these short blocks into one batch.
    monkeypatch.setattr("segmentation.io.row_filter._MIN_BLOCK_ROWS", 1)
    german_model.save("model.json")
    repeated_pairs = [pair for pair in cell_pairs for _ in range(REPEAT_COUNT)]
    rows = [(f"c{index}", *pair) for index, pair in enumerate(repeated_pairs)]
    Path("input.csv").write_text("\n".join(map(separator.join, [("id", "pay", "seen"), *rows])))

    result = cli("label", "input.csv", "--model", "model.json", "--out", "output.parquet")

    try:
        expected = german_model.label(sg.read_table("input.csv"))
    except sg.SegmentationError as error:
        assert_command_reports_error(result, error)
    else:
        assert result.exit_code == 0, result.output
        assert serialize_labels(pd.read_parquet("output.parquet")) == serialize_labels(expected)
