"""`write_table` escapes formulas, and keeps the index and the pandas-specific types."""

import csv
import io

import pandas as pd
import pytest

import segmentation as sg


@pytest.mark.parametrize("cell", ["a;=1+1", "＝1+1", "a\t@SUM(A1)", "\t=A1", "a\n=1+1", "a,=1+1"])
@pytest.mark.parametrize("write_separator", ",;")
def test_no_cell_is_a_formula_under_any_read_separator(tmp_path, cell, write_separator):
    path = tmp_path / "table.csv"
    sg.write_table(pd.DataFrame({"n": [1], "x": [cell]}), path, separator=write_separator)
    text = path.read_text(encoding="utf-8-sig")
    assert cell in text.replace("'", "")
    for read_separator in ",;\t":
        rows = csv.reader(io.StringIO(text), delimiter=read_separator)
        fields = [field.lstrip() for row in rows for field in row]
        assert [field for field in fields if field.startswith(("=", "＝", "@"))] == []


@pytest.mark.parametrize(
    ("extension", "read_file"),
    [("csv", pd.read_csv), ("xlsx", pd.read_excel), ("parquet", pd.read_parquet)],
)
def test_named_index_timedeltas_and_periods_are_written(tmp_path, extension, read_file):
    columns = {
        "wait": pd.to_timedelta([1, 2], "D"),
        "month": pd.period_range("2024-01", periods=2, freq="M"),
    }
    path = tmp_path / f"table.{extension}"
    sg.write_table(pd.DataFrame(columns, pd.Index(["a", "b"], name="id")), path)
    first_row = read_file(path).iloc[0]
    assert first_row["id"] == "a"
    assert pd.Timedelta(first_row["wait"]).days == 1
    assert str(first_row["month"]) == "2024-01"
