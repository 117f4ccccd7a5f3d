"""Command parameters that take a table: a file path, or a database URL with a query."""

import tempfile
from functools import wraps
from pathlib import Path
from typing import Any

import click

from segmentation.cli.options import (
    URL_PATTERN,
    CommandDecorator,
    CommandFunction,
    register_input_path,
)
from segmentation.common.errors import SegmentationError
lazy from segmentation.io import fetch_query_as_parquet, get_database_path


def add_table_argument(name: str) -> CommandDecorator:
    """Add the argument `name` and `--query`. The command receives a `Path` in either case."""

    def decorate(command: CommandFunction) -> CommandFunction:
        query_option = click.option(
            "--query", metavar="SQL", help="The query, if the table is given as a database URL."
        )
        return click.argument(name)(query_option(_wrap_table_parameter(command, name, "query")))

    return decorate


def add_join_options(command: CommandFunction) -> CommandFunction:
    """Add `--join` and `--join-query`. The command receives `join_path`, a `Path` or None."""
    join_option = click.option(
        "--join", "join_path", metavar="FILE", help="A second file, whose columns are joined by id."
    )
    query_option = click.option(
        "--join-query", metavar="SQL", help="The query, if --join is a database URL."
    )
    return join_option(query_option(_wrap_table_parameter(command, "join_path", "join_query")))


def _wrap_table_parameter(
    command: CommandFunction, parameter: str, query_parameter: str
) -> CommandFunction:
    """Wrap `command` so that `parameter` is a `Path`: for a query, to a temporary Parquet file."""

    @wraps(command)
    def wrapper(**options: Any) -> Any:
        location = options.pop(parameter)
        query = options.pop(query_parameter)
        query_flag = f"--{query_parameter.replace('_', '-')}"
        is_url = bool(location and URL_PATTERN.match(location))
        if is_url != bool(query):
            raise click.UsageError(f"A database URL and {query_flag} must be given together.")
        if not query:
            path = None if location is None else Path(location).expanduser()
            return command(**options, **{parameter: path})
        # Only the current user can read this directory, and it is deleted when the command ends.
        with tempfile.TemporaryDirectory() as directory:
            path = Path(directory) / f"{query_parameter}.parquet"
            try:
                path.write_bytes(fetch_query_as_parquet(location, query))
            except SegmentationError as error:
                raise SegmentationError(
                    f"{query_flag}: {error}", code=error.code, values=error.values
                ) from None
            # The command receives only the temporary file, so it cannot list this input itself.
            if database_path := get_database_path(location):
                register_input_path(database_path)
            return command(**options, **{parameter: path})

    return wrapper
