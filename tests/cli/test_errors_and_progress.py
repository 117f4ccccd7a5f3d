"""What the command line prints to standard error: errors, usage errors and progress."""

import threading

import click
import pytest

from segmentation.cli import options
from segmentation.orders import aggregation
from tests.support.messages import assert_cli_error
from tests.support.projects import ORDERS_PATH
from tests.support.tables import SAMPLE_PATH


@pytest.mark.parametrize(
    ("arguments", "expected_code"),
    [
        (["fit", "missing.csv"], "read_failed"),
        (["fit", SAMPLE_PATH, "--k", 99], "invalid_parameter"),
        (["fit", SAMPLE_PATH, "--out", "out.doc"], "unsupported_output_format"),
        (["rfm", SAMPLE_PATH, "--out", "out.csv"], "date_column_not_detected"),
        (
            ["sql", "--model", SAMPLE_PATH, "--table", "t", "--dialect", "sqlite"],
            "invalid_model_json",
        ),
    ],
)
def test_error_is_one_line_on_stderr(cli, arguments, expected_code):
    result = cli(*arguments)
    assert_cli_error(result, expected_code)
    assert result.stdout == ""
    assert len(result.stderr.splitlines()) == 1


@pytest.mark.parametrize(
    ("arguments", "expected_syntax"),
    [
        (["fit", SAMPLE_PATH, "--weight", "salary"], "NAME=VALUE"),
        (["results", SAMPLE_PATH], "--campaign"),
    ],
)
def test_usage_error_shows_the_missing_syntax(cli, arguments, expected_syntax):
    result = cli(*arguments)
    assert result.exit_code == 2
    assert expected_syntax in result.stderr


def test_blocking_step_is_printed_while_it_runs(cli, monkeypatch):
    """The aggregation reports progress only once, so a background thread must print it."""
    expected_line = "Summing the orders..."
    step_printed = threading.Event()
    original_echo = click.echo
    original_build_query = aggregation.build_orders_query

    def echo_and_signal(message, **echo_options):
        original_echo(message, **echo_options)
        if message == expected_line:
            step_printed.set()

    def build_query_after_signal(*args, **kwargs):
        assert step_printed.wait(timeout=30)
        return original_build_query(*args, **kwargs)

    monkeypatch.setattr(options, "PROGRESS_DELAY_SECONDS", 0.01)
    monkeypatch.setattr(click, "echo", echo_and_signal)
    monkeypatch.setattr(aggregation, "build_orders_query", build_query_after_signal)
    assert expected_line in cli("rfm", ORDERS_PATH, "--out", "out.csv").stderr
