"""A command gives the same result whether it reads and writes in batches or all at once."""

import json
from pathlib import Path

import pandas as pd
import pytest

import segmentation as sg
from segmentation.exports.tables import serialize_table
from segmentation.io import delimited, row_filter
from segmentation.model import label_columns
from segmentation.parsing import arrow_strings
from tests.support.messages import find_codes
from tests.support.projects import ORDERS_PATH
from tests.support.tables import SAMPLE_PATH

LABEL_FLAGS = ["--model", "model.json", "--out", "out.csv"]


def set_block_size(monkeypatch, block_bytes):
    """Make the reader yield blocks of `block_bytes`, however few rows they have."""
    monkeypatch.setattr(delimited, "BLOCK_BYTES", block_bytes)
    monkeypatch.setattr(row_filter, "_MIN_BLOCK_ROWS", 1)


def test_batched_label_matches_the_library(cli, model, monkeypatch):
    table = pd.concat([pd.read_csv(SAMPLE_PATH, dtype=str)] * 30, ignore_index=True)
    table.loc[[3, 29_000], "salary"] = "ask HR"
    table.loc[25_000, "salary"] = None
    # An unnamed column, whose only value is in the last batch.
    table[""] = [""] * 29_999 + ["late"]
    table.to_csv("input.csv", index=False)
    model.save("model.json")
    expected = serialize_table(model.label(sg.read_table("input.csv")))
    monkeypatch.setattr(delimited, "BLOCK_BYTES", 60_000)
    result = cli("label", "input.csv", *LABEL_FLAGS, "--json")
    assert Path("out.csv").read_bytes() == expected
    notice_values = find_codes(result.stderr)["unparsable_cells"]
    assert notice_values["cell_count"] == 2
    assert notice_values["examples"][0] == '"ask HR" in row 5'
    summary = json.loads(result.stdout)
    assert summary["rows"] == 30_000
    assert summary["needs_refit"] is False


def test_cell_in_the_last_batch_determines_the_decimal_mark(cli, model, monkeypatch):
    ambiguous_rows = "45.000\t50\n" * 50_000
    Path("input.csv").write_text(f"salary\tspending_score\n{ambiguous_rows}1.000,5\t2\n")
    model.save("model.json")
    monkeypatch.setattr(delimited, "BLOCK_BYTES", 20_000)
    result = cli("label", "input.csv", *LABEL_FLAGS)
    codes_by_line = [find_codes(line) for line in result.stderr.splitlines()]
    assert {"column_format_changed": {"column": "salary", "convention": ","}} in codes_by_line
    expected = model.label(pd.DataFrame({"salary": [45_000], "spending_score": [50]}))
    assert set(pd.read_csv("out.csv")["confidence"][:-1]) == set(expected["confidence"])


@pytest.mark.parametrize("extension", [".csv", ".parquet"])
def test_batched_write_matches_the_library(cli, sample, model, monkeypatch, extension):
    sg.write_table(model.label(sample), f"expected{extension}")
    monkeypatch.setattr(label_columns, "BATCH_ROW_COUNT", 300)
    monkeypatch.setattr(arrow_strings, "_TAKE_BLOCK_ROWS", 70)
    cli("fit", SAMPLE_PATH, "-f", "salary", "-f", "spending_score", "--out", f"actual{extension}")
    pd.testing.assert_frame_equal(
        sg.read_table(f"actual{extension}"), sg.read_table(f"expected{extension}")
    )


@pytest.mark.parametrize("is_fitted_on_rfm_table", [False, True])
def test_order_log_is_aggregated_across_batches(cli, monkeypatch, is_fitted_on_rfm_table):
    log = sg.read_table(ORDERS_PATH)
    model = sg.fit(sg.rfm(log) if is_fitted_on_rfm_table else log, k=4, max_k=4)
    model.save("model.json")
    set_block_size(monkeypatch, 2_000)
    cli("label", ORDERS_PATH, *LABEL_FLAGS)
    assert Path("out.csv").read_bytes() == serialize_table(model.label(log))


def test_as_of_date_and_join_counts_cover_all_batches(cli, monkeypatch):
    dates = pd.date_range("2020-01-01", periods=2_000).strftime("%F")
    table = pd.DataFrame({"id": [f"C{number}" for number in range(2_000)], "seen": dates})
    join_table = table[["id"]].assign(visits=table.index % 17 * 1.5)[5:]
    model = sg.fit(table[:900], ["seen", "visits"], k=4, max_k=4, join=join_table)
    model.save("model.json")
    table[:1_990].to_csv("input.csv", index=False)
    join_table.to_csv("visits.csv", index=False)
    set_block_size(monkeypatch, 1_000)
    result = cli("label", "input.csv", "--join", "visits.csv", *LABEL_FLAGS)
    expected = model.label(table[:1_990], join=join_table)
    assert pd.read_csv("out.csv")["confidence"].tolist() == expected["confidence"].tolist()
    values_by_code = find_codes(result.stderr)
    assert values_by_code["join_summary"] == {
        "column": "id",
        "row_count": 1_990,
        "matched_count": 1_985,
        "unmatched_count": 5,
        "unused_count": 10,
    }
    assert values_by_code["as_of_date"] == {"as_of": dates[1_989]}
