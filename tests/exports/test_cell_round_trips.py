"""Every input row and cell keeps its value in the labelled CSV, xlsx and Parquet output."""

import csv
import io
from datetime import datetime
from decimal import Decimal
from pathlib import Path

import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

import segmentation as sg
from segmentation.exports.tables import infer_csv_style, serialize_table
from tests.support.strategies import CELL_TEXTS, SLOW_PROPERTY_SETTINGS
from tests.support.tables import GERMAN_LOCALE_CSV, parse_csv_rows, read_inline_table

IDS = st.from_regex(
    r"[0-9]{1,20}|[0-9]{1,3}[.Ee][0-9]{1,3}|[A-Za-z][A-Za-z0-9 ]{0,5}x", fullmatch=True
)
AMOUNTS = st.decimals(-(10**9), 10**9, places=2).map(str)


def load_first_sheet(content):
    return openpyxl.load_workbook(io.BytesIO(content)).worksheets[0]


def parse_data_rows(content, extension):
    """Parse an exported file with a reader that is independent of this project."""
    if extension == ".csv":
        return [list(row.values()) for row in parse_csv_rows(content)]
    if extension == ".xlsx":
        return list(load_first_sheet(content).values)[1:]
    return pd.read_parquet(io.BytesIO(content)).to_numpy().tolist()


def remove_formula_guards(rows):
    return [[cell.replace("'", "") for cell in row] for row in rows]


@given(
    st.lists(st.tuples(st.text(max_size=8), CELL_TEXTS), min_size=2, max_size=8),
    st.sampled_from(",;\t"),
)
@example([("", ""), ("@0", ""), ("@0", "²")], ",")
def test_any_table_comes_back_with_all_its_rows_and_cells(texts, separator):
    rows = [
        [f"c{index}", str(index * index), f"t{first_text}", f"t{second_text}"]
        for index, (first_text, second_text) in enumerate(texts)
    ]
    stream = io.StringIO()
    csv.writer(stream, delimiter=separator).writerows([["id", "x", "one", "other"], *rows])
    table = sg.read_table(stream.getvalue().encode("utf-8-sig"))
    content = serialize_table(sg.fit(table, ["x"], max_k=2).label(table))
    actual = [row[:4] for row in parse_data_rows(content, ".csv")]
    assert remove_formula_guards(actual) == remove_formula_guards(rows)


@SLOW_PROPERTY_SETTINGS
@given(
    st.lists(st.tuples(IDS, AMOUNTS), min_size=3, max_size=12),
    st.sampled_from([".csv", ".xlsx", ".parquet"]),
)
def test_ids_and_amounts_round_trip_in_every_format(rows, extension):
    lines = [
        f"{customer_id},{amount},{index * index}"
        for index, (customer_id, amount) in enumerate(rows)
    ]
    text = " / ".join(["customer_id,amount,x", *lines])
    table = read_inline_table(text, keep_all_rows=True, header_row=1)
    content = serialize_table(sg.fit(table, ["x"], k=2, max_k=2).label(table), extension)
    actual = [(row[0], float(row[1])) for row in parse_data_rows(content, extension)]
    assert actual == [(customer_id, float(amount)) for customer_id, amount in rows]


def test_every_xlsx_export_parses_numbers_in_the_training_locale(cli):
    model = sg.fit(read_inline_table(GERMAN_LOCALE_CSV), k=2)
    model.save("model.json")
    Path("input.csv").write_text(GERMAN_LOCALE_CSV.replace(";", ",").replace(" / ", "\n"))

    cli("label", "input.csv", "--model", "model.json", "--out", "cli.xlsx")
    sg.write_table(model.label(sg.read_table("input.csv")), "library.xlsx")
    workbook_content = sg.workbook(model.apply(sg.read_table("input.csv")))

    assert load_first_sheet(Path("cli.xlsx").read_bytes())["B2"].value == 85_100
    assert load_first_sheet(Path("library.xlsx").read_bytes())["B2"].value == 85_100
    assert load_first_sheet(workbook_content)["B2"].value == 85_100


def export_xlsx_column(cells):
    """Return the sheet's data cells for a text column `cells` that is not a feature."""
    table = pd.DataFrame({"seat": cells, "x": [1, 2, 8, 9]})
    labeled = sg.fit(table, ["x"], k=2, max_k=2).label(table)
    return load_first_sheet(serialize_table(labeled, ".xlsx"))["A"][1:]


@pytest.mark.parametrize(
    "cells",
    [
        ["1K", "2K", "3K", "14K"],
        ["12E4", "15E2", "7E1", "9E3"],
        ["1.200", "3.400", "5.600", "7.800"],
        ["$5", "€6", "$7", "€8"],
    ],
)
def test_xlsx_keeps_ambiguous_numbers_as_text(cells):
    sheet_cells = export_xlsx_column(cells)
    assert [cell.value for cell in sheet_cells] == cells
    assert sheet_cells[0].number_format == "General"


@pytest.mark.parametrize(
    ("cells", "expected_values", "expected_format"),
    [
        (
            ["1234567890123456789", "5.5", "007.5", "-2"],
            ["1234567890123456789", 5.5, "007.5", -2],
            "General",
        ),
        (["12%", "7.5%", "", "-1%"], [12, 7.5, None, -1], "General\\%"),
        (["$1,200.50", "$3", "($4)", "n/a"], [1200.5, 3, -4, "n/a"], "\\$General"),
    ],
)
def test_xlsx_converts_text_to_numbers_only_without_loss(cells, expected_values, expected_format):
    sheet_cells = export_xlsx_column(cells)
    assert [cell.value for cell in sheet_cells] == expected_values
    assert sheet_cells[0].number_format == expected_format


def test_parquet_to_parquet_keeps_types_and_values(cli, model):
    # The only non-null value of "late" is in the second batch.
    row_count = 70_000
    table = pa.table(
        {
            "salary": pa.repeat(pa.scalar(Decimal("45000.10"), pa.decimal128(12, 2)), row_count),
            "spending_score": pa.repeat(pa.scalar(5, pa.int8()), row_count),
            "late": pa.array([None] * (row_count - 1) + [2**62 + 1], pa.int64()),
            "until": pa.repeat(pa.scalar(datetime(9999, 12, 31), pa.timestamp("us")), row_count),
        }
    )
    pyarrow.parquet.write_table(table, "input.parquet", use_deprecated_int96_timestamps=True)
    model.save("model.json")
    result = cli("label", "input.parquet", "--model", "model.json", "--out", "output.parquet")
    assert result.exit_code == 0
    assert pyarrow.parquet.read_table("output.parquet", columns=table.column_names).equals(table)


def test_csv_style_follows_the_training_file_or_the_output_options(cli):
    table = read_inline_table("id;pay / a;1,5 / b;20,25 / c;190,5")
    model = sg.fit(table, k=2).with_offer(1, discount_pct=7.5, name="A", offer="B")
    semicolon_line = "a;1,5;1;A;7,5;B;0,95;"
    content = serialize_table(model.label(table), style=infer_csv_style(model.schema))
    assert content.decode().splitlines()[1] == semicolon_line

    model.save("model.json")
    sg.write_table(table, "input.csv", separator="semicolon")
    arguments = ["label", "input.csv", "--model", "model.json", "--out", "output.csv"]
    cli(*arguments)
    assert Path("output.csv").read_text().splitlines()[1] == 'a,"1,5",1,A,7.5,B,0.95,'
    cli(*arguments, "--out-separator", ";", "--out-decimal", ",")
    assert Path("output.csv").read_text().splitlines()[1] == semicolon_line
