"""Reading of streams, zip archives, JSON Lines and Parquet."""

import io

import pandas as pd

import segmentation as sg
from tests.support.input_files import ALL_ROWS, CLEAN_CSV, build_zip, list_rows
from tests.support.messages import raises_code
from tests.support.tables import read_numbers

NESTED_JSON_LINES = (
    b'{"id": 1, "address": {"city": "Oslo"}, "tags": ["a"]}\n{"id": 2, "late": 1.50}\n'
)


def test_stream_can_be_read_twice():
    stream = io.BytesIO(CLEAN_CSV.encode())
    assert list_rows(sg.read_table(stream)) == ALL_ROWS
    assert list_rows(sg.read_table(stream)) == ALL_ROWS


def test_only_table_in_a_zip_is_read():
    content = build_zip({"export/a.csv": CLEAN_CSV, "README.txt": "Our customers"})
    assert list_rows(sg.read_table(io.BytesIO(content))) == ALL_ROWS


def test_zip_with_two_tables_is_rejected():
    content = build_zip({"a.csv": CLEAN_CSV, "b.csv": CLEAN_CSV})
    with raises_code("zip_not_single_table", file_names=["a.csv", "b.csv"]):
        sg.read_table(content)


def test_json_lines_are_aligned_by_key():
    table = sg.read_table(b'{"id": "007", "x": 1.5}\n{"x": 2, "id": "08"}')
    assert table.to_dict("list") == {"id": ["007", "08"], "x": ["1.5", "2"]}


def test_json_lines_are_flattened():
    assert list_rows(sg.read_table(NESTED_JSON_LINES)) == [
        ["id", "address.city", "tags", "late"],
        ["1", "Oslo", '["a"]', ""],
        ["2", "", "", "1.50"],
    ]


def test_truncated_json_line_is_rejected():
    with raises_code("invalid_json_line", line_number=3):
        sg.read_table(NESTED_JSON_LINES + b'{"id": 3')


def test_json_numbers_with_three_decimals_are_not_ambiguous():
    table = sg.read_table(
        b'{"id": "a", "kilos": 1.234, "pay": "1,5"}\n{"id": "b", "kilos": 2.345, "pay": "2,5"}'
    )
    result = read_numbers(table, "kilos")
    assert result.numbers.tolist() == [1.234, 2.345]
    assert result.notices == []


def test_parquet_keeps_64_bit_ids_in_a_column_with_nulls():
    original = pd.DataFrame({"id": pd.array([2**60 + 1, None], "Int64"), "x": [1.5, 2]})
    table = sg.read_table(original.to_parquet())
    assert table["id"][0] == 2**60 + 1
    assert pd.read_parquet(io.BytesIO(table.to_parquet()))["x"].tolist() == [1.5, 2]
