"""Options, input reading, error handling and progress reporting that the commands share."""

import io
import re
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import fields
from pathlib import Path
from typing import Any

import click

import segmentation as sg
from segmentation.cli.questions import format_question
from segmentation.common.errors import Notice, Question, SegmentationError
from segmentation.common.progress import progress_to
lazy from segmentation.campaign import Assumptions, is_campaign_record
lazy from segmentation.io import list_sheet_names, read_table
lazy from segmentation.schema import Table

type CommandFunction = Callable[..., Any]
type CommandDecorator = Callable[[CommandFunction], CommandFunction]

PROGRESS_DELAY_SECONDS = 1.0
# One slash is enough, to match a mistyped URL. A one-letter scheme is a Windows drive.
URL_PATTERN = re.compile(r"[A-Za-z][\w+]+:/")
_INPUT_PATHS_KEY = "segmentation.input_paths"


class _FilePathType(click.Path):
    """A path parameter that rejects a URL without echoing it, since it may contain a password.

    It expands "~" as the readers and writers do, so that checks see the file that they open.
    """

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        if URL_PATTERN.match(str(value)):
            self.fail("give a file here, not a URL", param, ctx)
        return super().convert(Path(value).expanduser(), param, ctx)


def combine_options(*options: CommandDecorator) -> CommandDecorator:
    """Return a decorator that adds `options` to a command, in this order in its help."""

    def decorate(command: CommandFunction) -> CommandFunction:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


FILE_PATH_TYPE = _FilePathType(path_type=Path, readable=False)
JSON_OPTION = click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")
AS_OF_OPTION = click.option("--as-of", metavar="DATE", help="Days are counted back from this date.")
MODEL_OPTION = click.option(
    "--model", "model_path", type=FILE_PATH_TYPE, required=True, help="A saved segmentation."
)
OUTPUT_OPTION = click.option(
    "--out",
    "output_path",
    type=FILE_PATH_TYPE,
    required=True,
    help="The file to write: csv, tsv, csv.gz, xlsx or parquet.",
)
START_DATE_OPTION = click.option(
    "--on", "start_date", metavar="DATE", help="The campaign's first day; today by default."
)
CONTROL_OPTION = click.option(
    "--control",
    "control_pct",
    type=float,
    metavar="PCT",
    help="The percentage to hold back as a control group.",
)
MAIL_TOOL_OPTION = click.option(
    "--for",
    "mail_tool",
    type=click.Choice(["mailchimp", "klaviyo", "ads"]),
    help="Write an import file for this tool, with only the customers who get an offer.",
)

# These map to the keyword arguments of `read_table`.
add_read_options = combine_options(
    click.option("--sheet", help="The workbook's sheet."),
    click.option("--encoding", help="Such as utf-8 or cp1252."),
    click.option("--separator", help="A character, or tab, comma, semicolon, pipe or space."),
    click.option("--header-row", type=int, help="The header's row, from 1; 0 for no header."),
    click.option(
        "--decimal", type=click.Choice([".", ","]), help="For ambiguous numbers such as 1.200."
    ),
    click.option(
        "--date-order",
        type=click.Choice(["day-first", "month-first"]),
        help="For ambiguous dates such as 01/02/2024.",
    ),
    click.option(
        "--keep-all-rows", is_flag=True, help="Keep rows that look like totals or footnotes."
    ),
)

# These map to the keyword arguments of `write_table`.
add_write_options = combine_options(
    click.option("--out-separator", default=",", help="For CSV output; a comma by default."),
    click.option(
        "--out-decimal",
        type=click.Choice([".", ","]),
        default=".",
        help="The decimal mark of the added columns.",
    ),
)

# These map to the fields of `Assumptions`.
add_assumption_options = combine_options(
    click.option("--revenue", "revenue_column", help="The column of each customer's revenue."),
    click.option(
        "--average-revenue", type=float, help="Revenue per customer, if there is no such column."
    ),
    click.option("--revenue-days", type=int, help="The period that the revenue covers."),
    click.option("--campaign-days", type=int, help="By default 30, or the forecast horizon."),
    click.option("--margin", "margin_pct", type=float, help="In percent; 40 by default."),
    click.option(
        "--extra-sales",
        "extra_sales_pct",
        type=float,
        help="The expected sales lift from a discount, in percent.",
    ),
    click.option(
        "--buyers", "buyers_pct", type=float, help="The percentage who buy during the campaign."
    ),
    click.option("--contact-cost", type=float, help="The cost per customer contacted."),
    click.option("--budget", type=float, help="The maximum total cost of the offers."),
    click.option("--at-most", type=int, help="The maximum number of customers who get an offer."),
)


class CommandGroup(click.Group):
    """A click group that reports progress, and prints user errors without a traceback."""

    def invoke(self, ctx: click.Context) -> Any:
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(encoding="utf-8")
        try:
            with _report_progress_to_stderr():
                return super().invoke(ctx)
        except Question as question:
            raise click.ClickException(format_question(question)) from question
        except SegmentationError as error:
            raise click.ClickException(str(error)) from error
        except MemoryError as error:
            raise click.ClickException("Out of memory. Fit on a sample of the rows.") from error


@contextmanager
def _report_progress_to_stderr() -> Iterator[None]:
    """Print the current step every `PROGRESS_DELAY_SECONDS`.

    A thread does the printing, because a single library call can block for many seconds.
    """
    current_step = ""
    started = threading.Event()
    finished = threading.Event()

    def record_step(step: str, share_done: float) -> None:
        nonlocal current_step
        current_step = step
        started.set()

    def print_steps() -> None:
        started.wait()
        printed_step = None
        while not finished.wait(PROGRESS_DELAY_SECONDS):
            # A log gets each step once. A terminal gets repeats, to show that work continues.
            if current_step != printed_step or sys.stderr.isatty():
                printed_step = current_step
                click.echo(f"{printed_step}...", err=True)

    thread = threading.Thread(target=print_steps, daemon=True)
    thread.start()
    try:
        with progress_to(record_step):
            yield
    finally:
        finished.set()
        started.set()
        thread.join()


def apply_default_sheet(
    model: sg.Model | None, path: Path, read_options: dict[str, Any]
) -> dict[str, Any]:
    """Return `read_options` with the model's training sheet as the default, if `path` has it."""
    if (
        model
        and model.sheet
        and not read_options["sheet"]
        and model.sheet in list_sheet_names(path)
    ):
        return read_options | {"sheet": model.sheet}
    return read_options


def read_input_table(model: sg.Model | None, path: Path, read_options: dict[str, Any]) -> Table:
    """Read a command's main table. `model` supplies the default sheet."""
    return Table.from_frame(read_table(path, **apply_default_sheet(model, path, read_options)))


def get_join_read_options(read_options: dict[str, Any]) -> dict[str, Any]:
    """Return the read options that also apply to a joined file, whose layout may differ."""
    return {name: read_options[name] for name in ("decimal", "date_order")}


def read_join_table(path: Path | None, read_options: dict[str, Any]) -> Table | None:
    """Read the table to join, or return None if there is no `path`."""
    if path is None:
        return None
    return Table.from_frame(read_table(path, **get_join_read_options(read_options)))


def pop_assumption_options(options: dict[str, Any]) -> dict[str, Any]:
    """Remove the values of `add_assumption_options` from `options`, and return those set."""
    values = {field.name: options.pop(field.name, None) for field in fields(sg.Assumptions)}
    return {name: value for name, value in values.items() if value is not None}


def pop_assumptions(options: dict[str, Any]) -> Assumptions | None:
    """Build `Assumptions` from `pop_assumption_options`, or return None if no option was set."""
    values = pop_assumption_options(options)
    return sg.Assumptions(**values) if values else None


def pop_write_options(options: dict[str, Any]) -> dict[str, Any]:
    """Remove the values of `add_write_options`, and return them as `write_table` arguments."""
    return {"separator": options.pop("out_separator"), "decimal": options.pop("out_decimal")}


def build_key_value_callback(
    convert: Callable[[str], Any], split: Callable[[str, str, int], list[str]] = str.rsplit
) -> Callable[[click.Context, click.Parameter, Any], Any]:
    """Return a click callback that parses a repeated NAME=VALUE option into a dictionary.

    `convert` parses each value. Pass `split=str.split` if the value, not the name, can contain "=".
    """

    def parse_pairs(
        _context: click.Context, _parameter: click.Parameter, arguments: tuple[str, ...]
    ) -> dict[str, Any]:
        pairs = (split(argument, "=", 1) for argument in arguments)
        try:
            return {name: convert(value) for name, value in pairs}
        except ValueError as error:
            raise click.BadParameter("write it as NAME=VALUE") from error

    return parse_pairs


def register_input_path(path: Path) -> None:
    """Add `path` to the inputs that `validate_output_paths` protects in the current command."""
    click.get_current_context().meta.setdefault(_INPUT_PATHS_KEY, []).append(path)


def validate_output_paths(
    inputs: Iterable[Path | None], outputs: Iterable[Path | None], campaign_path: Path | None = None
) -> None:
    """Raise if an output would overwrite an input, another output or a campaign record.

    The inputs are `inputs` and the paths from `register_input_path`.
    `campaign_path` is the command's own campaign record: an output that may already be a record.
    """
    registered_paths = click.get_current_context().meta.get(_INPUT_PATHS_KEY, [])
    used_paths = [path for path in (*inputs, *registered_paths) if path]
    for output in [*outputs, campaign_path]:
        if output is None:
            continue
        if any(_is_same_file(output, path) for path in used_paths):
            raise SegmentationError(
                f'"{output}" is already an input or output of this command. Write to another file.',
                code="output_path_conflict",
                values={"path": str(output)},
            )
        if output is not campaign_path and output.is_file() and is_campaign_record(output):
            raise SegmentationError(
                f'"{output}" records a campaign. Write to another file.',
                code="output_is_campaign_record",
                values={"path": str(output)},
            )
        used_paths.append(output)


def _is_same_file(left: Path, right: Path) -> bool:
    if left.exists() and right.exists():
        return left.samefile(right)
    return left.resolve() == right.resolve()


def print_notices(notices: Iterable[Notice]) -> list[str]:
    """Print each distinct message to standard error, and return the messages."""
    messages = list(dict.fromkeys(map(str, notices)))
    for message in messages:
        click.echo(message, err=True)
    return messages
