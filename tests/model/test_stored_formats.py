"""Model files from releases 1 to 3 give the labels that those releases wrote.

Never regenerate the fixtures: every later release must pass with them.
"""

from pathlib import Path

import pytest

import segmentation as sg
from tests.support.messages import raises_code
from tests.support.stored_files import (
    VERSION_2_DIRECTORY,
    VERSION_3_DIRECTORY,
    assert_same_csv,
    assert_same_offers,
)
from tests.support.tables import FIXTURES_DIRECTORY


def test_version_1_model_gives_the_stored_labels():
    expected = sg.read_table(FIXTURES_DIRECTORY / "version_1_labelled.csv")
    input_columns = expected.columns[: expected.columns.get_loc("segment")]
    actual = sg.load(FIXTURES_DIRECTORY / "version_1_model.json").label(expected[input_columns])
    for name in ("segment", "segment_name", "offer", "control_group"):
        assert actual[name].astype(str).tolist() == expected[name].tolist()
    assert actual["discount_pct"].tolist() == expected["discount_pct"].astype(float).tolist()


@pytest.mark.parametrize(
    ("model_name", "table_name", "expected_name"),
    [("model", "customers", "labelled"), ("log_model", "orders", "log_labelled")],
)
def test_version_2_model_gives_the_stored_labels(cli, model_name, table_name, expected_name):
    model_path = VERSION_2_DIRECTORY / f"{model_name}.json"
    table_path = VERSION_2_DIRECTORY / f"{table_name}.csv"
    original_bytes = model_path.read_bytes()
    result = cli("label", table_path, "--model", model_path, "--out", "out.csv")
    assert result.exit_code == 0
    assert_same_offers(Path("out.csv").read_bytes(), VERSION_2_DIRECTORY / f"{expected_name}.csv")
    assert model_path.read_bytes() == original_bytes


def test_version_2_model_asks_about_a_consent_column_with_no_rule():
    model = sg.load(VERSION_2_DIRECTORY / "model_without_rule.json")
    table = sg.read_table(VERSION_2_DIRECTORY / "customers.csv")
    with raises_code("ambiguous_consent_column", column="opt_in"):
        model.label(table)


@pytest.mark.parametrize(
    ("name", "table_name", "join_table_name"),
    [
        ("edited", "customers", "visits"),
        ("outcome", "subscribers", None),
        ("response", "trial", None),
        ("products", "order_lines", "products"),
        ("log", "orders", None),
    ],
)
def test_version_3_model_gives_the_stored_labels(cli, name, table_name, join_table_name):
    model_path = VERSION_3_DIRECTORY / f"{name}_model.json"
    table_path = VERSION_3_DIRECTORY / f"{table_name}.csv"
    original_bytes = model_path.read_bytes()
    flags = ["--join", VERSION_3_DIRECTORY / f"{join_table_name}.csv"] if join_table_name else []
    result = cli("label", table_path, "--model", model_path, "--out", "out.csv", *flags)
    assert result.exit_code == 0
    assert_same_csv("out.csv", VERSION_3_DIRECTORY / f"{name}_labelled.csv")
    assert model_path.read_bytes() == original_bytes
