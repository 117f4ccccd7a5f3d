"""A generated order log, and functions that run the weekly job on it in the working directory."""

from pathlib import Path

import pandas as pd
import pytest
from click.testing import CliRunner

from benchmarks.forecasts import simulate_order_log
from segmentation.cli import main
from segmentation.project.shelf import get_data_directory

ORDER_LOG = simulate_order_log(1_500, 600, 30, 500, 1)
FIRST_RUN_DATE = "2023-03-01"
SECOND_RUN_DATE = "2023-06-15"
RECIPIENT_LIST_PATH = Path("list.csv")

# The list and the project's files after a first run, by that run's orders and arguments.
_first_run_cache = {}


def run_job_on_file(input_path, run_date, *arguments):
    """Run the job for the project "Shop". A flag in `arguments` overrides the default one."""
    command = ["run", input_path, "--project", "Shop", "--out", RECIPIENT_LIST_PATH]
    command += ["--on", run_date, *arguments]
    return CliRunner().invoke(main, list(map(str, command)), catch_exceptions=False)


def run_job(run_date, *arguments, log=ORDER_LOG):
    """Write the orders of `log` before `run_date` to orders.csv, and run the job on them."""
    log[log["order_date"] < run_date].to_csv("orders.csv", index=False)
    return run_job_on_file("orders.csv", run_date, *arguments)


def set_up_first_run(*arguments, log=ORDER_LOG):
    """Create the project and the list of a run on `FIRST_RUN_DATE`, and fit each input once."""
    cache_key = log.to_csv(), arguments
    data_directory = get_data_directory()
    if cache_key not in _first_run_cache:
        result = run_job(FIRST_RUN_DATE, *arguments, log=log)
        assert result.exit_code == 0, result.output
        project_files = {
            path.relative_to(data_directory): path.read_bytes()
            for path in data_directory.rglob("*")
            if path.is_file()
        }
        _first_run_cache[cache_key] = RECIPIENT_LIST_PATH.read_bytes(), project_files
        return
    recipient_list, project_files = _first_run_cache[cache_key]
    RECIPIENT_LIST_PATH.write_bytes(recipient_list)
    for relative_path, content in project_files.items():
        path = data_directory / relative_path
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)


def read_recipient_list():
    return pd.read_csv(RECIPIENT_LIST_PATH)


def read_offered_ids():
    return set(read_recipient_list().dropna(subset="offer")["customer_id"])


def assert_listed_spend_matches(log):
    """Assert that the list has each customer's total in `log` before `SECOND_RUN_DATE`."""
    expected = log[log["order_date"] < SECOND_RUN_DATE].groupby("customer_id")["amount"].sum()
    actual = read_recipient_list().set_index("customer_id")["total_spend"]
    assert actual.to_dict() == pytest.approx(expected.to_dict())
