"""`--where`, `--derive` and `--join` on the command line."""

import json
from pathlib import Path

import pandas as pd
import pytest

import segmentation as sg
from tests.support.messages import find_codes
from tests.support.small_batches import force_multiple_batches
from tests.support.step_tables import CUSTOMERS_CSV, VISITS_CSV
from tests.support.tables import read_inline_table


def write_inline_csv(path, text):
    Path(path).write_text(text.replace(" / ", "\n"), encoding="utf-8")


def test_join_file_reports_its_read_notices_and_accepts_a_decimal_mark(cli):
    write_inline_csv("customers.csv", CUSTOMERS_CSV)
    Path("pay.csv").write_text("Payroll\n\nid,pay\na,1.200\nb,2.300\nc,3.400\nd,9.100\ne,9.900\n")
    arguments = ["fit", "customers.csv", "--join", "pay.csv", "-f", "pay", "--k", 1, "--json"]

    output = json.loads(cli(*arguments).stdout)
    assert output["segments"][0]["means"]["pay"] == pytest.approx(5.18)
    codes = find_codes(" ".join(output["notices"]))
    assert codes["leading_rows_dropped"] == {"row_numbers": [1], "is_join_table": True}
    assert codes["ambiguous_decimal_mark"]["column"] == "pay"
    assert codes["ambiguous_decimal_mark"]["is_join_table"]

    output = json.loads(cli(*arguments, "--decimal", ",").stdout)
    assert output["segments"][0]["means"]["pay"] == pytest.approx(5_180)


def test_streamed_labels_apply_the_same_steps_as_the_library(cli, monkeypatch):
    write_inline_csv("customers.csv", CUSTOMERS_CSV)
    write_inline_csv("visits.csv", VISITS_CSV)
    shared_flags = ["--model", "model.json", "--join", "visits.csv"]
    step_flags = ["--where", "age >= 18", "--derive", "old=days_since(joined) >= 15"]
    cli("fit", "customers.csv", "-f", "old", "-f", "visits", "--k", 2, *step_flags, *shared_flags)
    model = sg.load("model.json")
    next_table = pd.concat([read_inline_table(CUSTOMERS_CSV)] * 100, ignore_index=True)
    # The latest date is in the last batch, and sets the default `as_of` of every batch.
    next_table.loc[499, "joined"] = "2024-02-06"
    sg.write_table(next_table, "next.csv")
    force_multiple_batches(monkeypatch, "next.csv")

    for as_of, is_third_row_old in [(None, 1), ("2024-01-31", 0)]:
        as_of_flags = ["--as-of", as_of] if as_of else []
        result = cli("label", "next.csv", "--out", "out.parquet", *shared_flags, *as_of_flags)
        actual = pd.read_parquet("out.parquet")
        expected = model.label(next_table, join=read_inline_table(VISITS_CSV), as_of=as_of)
        pd.testing.assert_frame_equal(actual, expected, check_dtype=False)
        assert actual["old"][2] == is_third_row_old
        notice_values = find_codes(result.stderr)["rows_excluded_by_filter"]
        assert notice_values == {"row_count": 200, "expression": "age >= 18"}
