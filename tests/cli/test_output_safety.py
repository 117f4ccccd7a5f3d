"""A command writes all of its outputs or none, and never overwrites an input or a record."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

import segmentation as sg
from tests.support.databases import create_database_file
from tests.support.messages import assert_cli_error
from tests.support.tables import REPOSITORY_ROOT, SAMPLE_PATH

FIT_ARGUMENTS = ["fit", SAMPLE_PATH, "--k", 2, "--max-k", 2]
SEND_ARGUMENTS = ["send", SAMPLE_PATH, "--model", "model.json", "--control", 20]
QUERY = "SELECT * FROM customers"
# Each command with each of its output flags, and the other arguments that it requires.
OUTPUT_FLAG_CASES = [
    ("fit", "--out", []),
    ("fit", "--model", []),
    ("fit", "--report", []),
    ("label", "--out", ["--model", "model.json"]),
    ("send", "--out", ["--model", "model.json", "--campaign", "campaign.json"]),
    ("send", "--campaign", ["--model", "model.json", "--out", "list.csv"]),
    ("run", "--out", ["--project", "Shop"]),
    ("rfm", "--out", []),
    ("results", "--out", ["--campaign", "campaign.json"]),
]
JOIN_OUTPUT_FLAG_CASES = [case for case in OUTPUT_FLAG_CASES if case[0] not in ("rfm", "results")]

EXIT_DURING_WRITE_SCRIPT = """
import os, sys
from segmentation.io.atomic import open_atomic
with open_atomic(sys.argv[1]):
    os._exit(9)
"""


def read_working_directory():
    return {path.name: path.read_bytes() for path in Path().iterdir()}


def assert_output_conflict(cli, arguments, expected_path):
    """Assert that the command rejects the output `expected_path`, and changes no file."""
    files_before = read_working_directory()
    assert_cli_error(cli(*arguments), "output_path_conflict", path=str(expected_path))
    assert read_working_directory() == files_before


def create_customer_database(file_name, backend="sqlite"):
    create_database_file(backend, Path(file_name), "customers", pd.read_csv(SAMPLE_PATH, nrows=50))


@pytest.fixture(autouse=True)
def saved_model(cli, model):
    model.save("model.json")


@pytest.mark.parametrize(
    ("command_line", "expected_path"),
    [
        ("fit a.csv --out ./a.csv", "a.csv"),
        ("fit a.csv --model hard_link.csv", "hard_link.csv"),
        ("fit a.csv --out b.csv --report b.csv", "b.csv"),
        ("fit other.csv --previous model.json --report model.json", "model.json"),
        ("fit other.csv --previous model.json --previous-table a.csv --out a.csv", "a.csv"),
        ("fit other.csv --join a.csv --out a.csv", "a.csv"),
        ("label a.csv --model model.json --out a.csv", "a.csv"),
        ("label a.csv --model model.json --out model.json", "model.json"),
        ("rfm a.csv --out a.csv", "a.csv"),
        ("send a.csv --model model.json --out a.csv --campaign c.json", "a.csv"),
        ("send a.csv --model model.json --out b.csv --campaign model.json", "model.json"),
    ],
)
def test_output_cannot_overwrite_an_input_file(cli, command_line, expected_path):
    shutil.copy(SAMPLE_PATH, "a.csv")
    shutil.copy(SAMPLE_PATH, "other.csv")
    os.link("a.csv", "hard_link.csv")
    assert_output_conflict(cli, command_line.split(), expected_path)


@pytest.mark.parametrize(("command", "output_flag", "other_arguments"), OUTPUT_FLAG_CASES)
def test_output_cannot_overwrite_the_queried_database(cli, command, output_flag, other_arguments):
    # `--out` accepts this extension, so only the conflict check protects the database.
    create_customer_database("shop.csv")
    arguments = [command, "sqlite:///shop.csv", "--query", QUERY, *other_arguments]
    assert_output_conflict(cli, [*arguments, output_flag, "shop.csv"], "shop.csv")


@pytest.mark.parametrize(("command", "output_flag", "other_arguments"), JOIN_OUTPUT_FLAG_CASES)
def test_output_cannot_overwrite_the_joined_database(cli, command, output_flag, other_arguments):
    create_customer_database("shop.csv")
    join_arguments = ["--join", "sqlite:///shop.csv", "--join-query", QUERY]
    arguments = [command, SAMPLE_PATH, *join_arguments, *other_arguments]
    assert_output_conflict(cli, [*arguments, output_flag, "shop.csv"], "shop.csv")


@pytest.mark.parametrize(
    ("backend", "url", "file_name"),
    [
        ("sqlite", "sqlite:///shop.db?timeout=5", "shop.db"),
        ("sqlite", "sqlite+pysqlite:///my%20shop.db", "my shop.db"),
        ("duckdb", "duckdb:///shop.duckdb", "shop.duckdb"),
    ],
)
def test_database_file_is_protected_for_any_url_spelling(cli, backend, url, file_name):
    create_customer_database(file_name, backend)
    assert_output_conflict(cli, ["fit", url, "--query", QUERY, "--report", file_name], file_name)


@pytest.mark.parametrize(
    ("input_arguments", "output_argument", "file_name"),
    [
        (["sqlite:///shop.db", "--query", QUERY], "~/shop.db", "shop.db"),
        (["a.csv"], "~/a.csv", "a.csv"),
        (["~/a.csv"], "{home}/a.csv", "a.csv"),
    ],
)
def test_tilde_is_expanded_before_paths_are_compared(
    cli, monkeypatch, tmp_path, input_arguments, output_argument, file_name
):
    """A shell does not expand the tilde in `--model=~/shop.db`, but the reader and writer do."""
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("USERPROFILE", str(tmp_path))
    create_customer_database("shop.db")
    shutil.copy(SAMPLE_PATH, "a.csv")
    arguments = ["fit", *input_arguments, f"--model={output_argument.format(home=tmp_path)}"]
    assert_output_conflict(cli, arguments, tmp_path / file_name)


@pytest.mark.parametrize("output_flag", ["--model", "--report"])
def test_output_cannot_overwrite_a_campaign_record(cli, output_flag):
    assert cli(*SEND_ARGUMENTS, "--out", "list.csv", "--campaign", "may.json").exit_code == 0
    record = Path("may.json").read_bytes()
    result = cli(*FIT_ARGUMENTS, output_flag, "may.json")
    assert_cli_error(result, "output_is_campaign_record", path="may.json")
    assert Path("may.json").read_bytes() == record


def test_refit_may_overwrite_the_previous_model(cli, model):
    model.with_offer(3, name="Savers").save("model.json")
    result = cli("fit", SAMPLE_PATH, "--previous", "model.json", "--model", "model.json")
    assert "Savers" in result.stdout
    assert sg.load("model.json").get_segment(3).name == "Savers"


@pytest.mark.parametrize(
    "arguments",
    [
        [*FIT_ARGUMENTS, "--model", "new.json", "--out", "out.csv", "--report"],
        [*SEND_ARGUMENTS, "--out", "list.csv", "--campaign"],
    ],
    ids=["fit", "send"],
)
def test_no_output_is_written_if_the_last_one_fails(cli, arguments):
    unwritable_path = Path("missing_directory", "output")
    assert_cli_error(cli(*arguments, unwritable_path), "write_failed", path=str(unwritable_path))
    assert list(read_working_directory()) == ["model.json"]


def test_next_write_removes_the_temporary_file_of_a_killed_process(cli, tmp_path):
    command = [sys.executable, "-c", EXIT_DURING_WRITE_SCRIPT, tmp_path / "out.csv"]
    assert subprocess.run(command, cwd=REPOSITORY_ROOT, check=False).returncode == 9
    assert len(list(tmp_path.glob("*.part"))) == 1
    cli(*FIT_ARGUMENTS, "--out", "out.csv")
    assert not list(tmp_path.glob("*.part"))
