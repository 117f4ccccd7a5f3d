"""The command group, and the `dashboard`, `fit`, `label`, `rfm` and `sql` commands.

Each command imports its own dependencies, so that the others start without loading them.
"""

import contextvars
import json
import runpy
import sys
from dataclasses import replace
from pathlib import Path
from typing import Any

import click

import segmentation as sg
from segmentation.cli.campaigns import results, send
from segmentation.cli.choices import (
    DO_NOT_CONTACT_OPTION,
    add_contact_options,
    add_order_options,
    persist_model_choices,
    pop_contact_choices,
    pop_order_choices,
)
from segmentation.cli.options import (
    AS_OF_OPTION,
    FILE_PATH_TYPE,
    JSON_OPTION,
    MODEL_OPTION,
    OUTPUT_OPTION,
    CommandGroup,
    add_assumption_options,
    add_read_options,
    add_write_options,
    apply_default_sheet,
    build_key_value_callback,
    pop_assumptions,
    pop_write_options,
    print_notices,
    read_input_table,
    read_join_table,
    validate_output_paths,
)
from segmentation.cli.questions import format_question
from segmentation.cli.startup import (
    defer_imports,
    import_kmeans_in_background,
    restore_eager_imports,
    suspend_garbage_collection,
)
from segmentation.cli.table_arguments import add_join_options, add_table_argument
from segmentation.cli.trend import trend
from segmentation.cli.weekly import run
lazy from segmentation.pipeline import fit_table

# The options of `fit` that are passed to `fit_table` unchanged.
_FIT_OPTION_NAMES = (
    "k",
    "max_k",
    "scaling",
    "seed",
    "roles",
    "weights",
    "as_of",
    "horizon",
    "display_names",
    "rows_are_customers",
    "outcome",
    "group",
    "held_back",
    "outcome_value",
    "product",
    "by",
)
_PORT_OPTION = click.option(
    "--port", type=click.IntRange(1, 65535), help="By default 8501, or the next free port."
)
_NO_BROWSER_OPTION = click.option("--no-browser", is_flag=True, help="Do not open a browser.")


@click.group(cls=CommandGroup, invoke_without_command=True)
@click.version_option(package_name="segmentation")
@_PORT_OPTION
@_NO_BROWSER_OPTION
@click.pass_context
def main(context: click.Context, /, **options: Any) -> None:
    """Customer segments and their offers. With no command, start the dashboard."""
    if context.invoked_subcommand is None:
        context.invoke(dashboard, **options)


main.add_command(send)
main.add_command(results)
main.add_command(trend)
main.add_command(run)


def start() -> None:
    """Run `main` as the entry point of a process, with lazy imports enabled."""
    defer_imports()
    main(prog_name="segmentation")


@main.command()
@_PORT_OPTION
@_NO_BROWSER_OPTION
def dashboard(port: int | None, no_browser: bool) -> None:
    """Start the dashboard, on this machine only."""
    restore_eager_imports()
    package_directory = Path(sg.__file__).parent
    # An installed wheel has the app inside the package; a clone has it in the repository root.
    bundled_directory = package_directory / "_app"
    app_directory = bundled_directory if bundled_directory.is_dir() else package_directory.parent
    # Streamlit reads the security settings from .streamlit/ next to the script, whatever the
    # working directory is.
    sys.argv = ["streamlit", "run", str(app_directory / "app.py")]
    if port:
        sys.argv.append(f"--server.port={port}")
    if no_browser:
        sys.argv.append("--server.headless=true")
    # An empty context has no progress listener, so the pages do not print progress to the terminal.
    contextvars.Context().run(runpy.run_module, "streamlit", run_name="__main__")


@main.command()
@add_table_argument("file")
@click.option(
    "-f",
    "--feature",
    "features",
    multiple=True,
    metavar="COLUMN",
    help="Repeat for each. By default, chosen from the numeric columns.",
)
@click.option("--k", type=int, help="The number of segments. By default, the advised one.")
@click.option("--max-k", default=10, show_default=True, help="The largest K to try, up to 50.")
@click.option("--scaling", help="auto (the default), standard, robust, minmax or none.")
@click.option("--seed", default=0, show_default=True)
@click.option(
    "--role",
    "roles",
    multiple=True,
    callback=build_key_value_callback(str),
    metavar="COLUMN=ROLE",
    help="id, number, category, date or text.",
)
@click.option(
    "--weight",
    "weights",
    multiple=True,
    callback=build_key_value_callback(float),
    metavar="COLUMN=N",
    help="Count a feature N times.",
)
@click.option("--where", multiple=True, metavar="CONDITION", help="A row filter, in SQL syntax.")
@click.option(
    "--derive",
    multiple=True,
    callback=build_key_value_callback(str, str.split),
    metavar="NAME=EXPRESSION",
    help="A derived column, in SQL syntax.",
)
@click.option(
    "--segment",
    "segments",
    multiple=True,
    callback=build_key_value_callback(str, str.split),
    metavar="NAME=CONDITION",
    help="A rule-based segment, in addition to the K-means segments.",
)
@click.option("--product", metavar="COLUMN", help="What was bought, in the log or a joined file.")
@click.option("--by", type=click.Choice(["products"]), help="Segment by what people buy.")
@click.option("--outcome", metavar="COLUMN", help="What to predict, such as churn.")
@click.option("--group", metavar="COLUMN", help="The arms of a past test, to segment by uplift.")
@click.option("--held-back", metavar="VALUE", help="The control arm's value in that column.")
@click.option("--outcome-value", type=float, metavar="MONEY", help="The profit on one outcome.")
@add_join_options
@AS_OF_OPTION
@click.option("--rows-are-customers", is_flag=True, help="Do not aggregate the rows as orders.")
@click.option("--horizon", type=int, metavar="DAYS", help="An order log's forecast horizon.")
@add_order_options
@click.option(
    "--previous",
    "previous_model_path",
    type=FILE_PATH_TYPE,
    help="A saved model whose numbers, names and offers carry over.",
)
@click.option(
    "--out",
    "output_path",
    type=FILE_PATH_TYPE,
    help="Write the labelled rows: csv, tsv, csv.gz, xlsx or parquet.",
)
@click.option("--model", "model_path", type=FILE_PATH_TYPE, help="Save the segmentation.")
@click.option(
    "--previous-table",
    "previous_table_path",
    type=FILE_PATH_TYPE,
    help="The previous model's table, to match customers by id.",
)
@click.option(
    "--previous-join",
    "previous_join_path",
    type=FILE_PATH_TYPE,
    help="The second file that was joined to that table.",
)
@click.option(
    "--display-name",
    "display_names",
    multiple=True,
    callback=build_key_value_callback(str),
    metavar="COLUMN=NAME",
    help="What to call a column in segment names and the report.",
)
@DO_NOT_CONTACT_OPTION
@add_contact_options
@add_assumption_options
@click.option("--report", "report_path", type=FILE_PATH_TYPE, help="Write an HTML report.")
@JSON_OPTION
@add_read_options
@add_write_options
def fit(
    file: Path,
    features: tuple[str, ...],
    join_path: Path | None,
    previous_model_path: Path | None,
    previous_table_path: Path | None,
    previous_join_path: Path | None,
    output_path: Path | None,
    model_path: Path | None,
    report_path: Path | None,
    do_not_contact_column: str | None,
    as_json: bool,
    **options: Any,
) -> None:
    """Find the segments in a customer table."""
    with suspend_garbage_collection():
        from segmentation.cli.output import (
            build_fit_json,
            format_outcome_summary,
            format_plan,
            format_segment_table,
        )
        from segmentation.exports import get_output_extension, write_labeled_table
        from segmentation.io import CsvStyle, defer_file_commits, open_atomic

    validate_output_paths(
        [file, join_path, previous_table_path, previous_join_path],
        [output_path, model_path, report_path],
    )
    # Only --model may overwrite --previous.
    validate_output_paths([previous_model_path], [output_path, report_path])
    # Resolved before the fit, so that an unsupported extension fails early.
    output_extension = get_output_extension(output_path) if output_path else None
    choices = {name: options.pop(name) for name in _FIT_OPTION_NAMES}
    # None, unlike an empty collection, keeps the previous model's setting.
    choices |= {name: options.pop(name) or None for name in ("where", "derive", "segments")}
    order_choices = pop_order_choices(options)
    choices |= {
        "features": features or None,
        "orders": sg.OrderChoices(**order_choices) if order_choices else None,
    }
    answers = [sg.Answer("Command-line options", pop_contact_choices(options))]
    previous_model = sg.load(previous_model_path) if previous_model_path else None
    if choices["group"] or (previous_model and previous_model.response):
        # For an uplift model, the contact cost is a fit parameter and not a campaign assumption.
        choices["contact_cost"] = options.pop("contact_cost")
    style = CsvStyle.from_options(**pop_write_options(options))
    assumptions = pop_assumptions(options)

    previous_table = (
        read_input_table(previous_model, previous_table_path, options)
        if previous_table_path
        else None
    )
    with import_kmeans_in_background():
        table = read_input_table(previous_model, file, options)
        table.preload_numbers(features or (previous_model.features if previous_model else None))
    join_table = read_join_table(join_path, options)
    previous_join_table = read_join_table(previous_join_path, options)

    model, prepared = fit_table(
        table, choices, join_table, previous_model, previous_table, previous_join_table, answers
    )
    if do_not_contact_column:
        model = model.with_do_not_contact(do_not_contact_column)
    segmented = model.assign_segments(prepared)
    if assumptions:
        segmented = replace(segmented, model=sg.suggest_offers(segmented, assumptions))
        segmented = sg.choose_recipients(segmented, assumptions)
    model = segmented.model
    if output_path or report_path or assumptions:
        segmented.consent.require_resolved()

    messages = _print_fit_notices(segmented)
    with defer_file_commits():
        if model_path:
            model.save(model_path)
        if output_path and output_extension == ".xlsx":
            with open_atomic(output_path) as output_file:
                output_file.write(sg.workbook(segmented, assumptions))
        elif output_path:
            write_labeled_table(segmented, output_path, style)
        if report_path:
            with open_atomic(report_path) as report_file:
                report_file.write(sg.report(segmented, assumptions, source=file.name).encode())
    if as_json:
        click.echo(json.dumps(build_fit_json(segmented, messages)))
    else:
        click.echo(
            format_segment_table(model, segmented.segment_sizes, sg.verdict(segmented).sentence)
        )
        if model.outcome_column:
            click.echo(format_outcome_summary(segmented))
        if assumptions:
            click.echo(format_plan(sg.plan(segmented, assumptions)))


def _print_fit_notices(segmented: sg.Segmented) -> list[str]:
    """Print the notices of a fit and any open question, and return the messages."""
    # Consent is reported from `segmented`, which reflects the contact rules set after the fit.
    notices = [
        *(
            notice
            for notice in segmented.model.notices
            if notice.topic not in ("contact", "question")
        ),
        *(notice for notice in segmented.notices if notice.topic in ("labels", "contact")),
    ]
    if question := segmented.question:
        notices.append(
            sg.Notice(
                "question", format_question(question), code=question.code, values=question.values
            )
        )
    return print_notices(notices)


@main.command()
@add_table_argument("file")
@MODEL_OPTION
@OUTPUT_OPTION
@add_join_options
@AS_OF_OPTION
@add_order_options
@add_contact_options
@JSON_OPTION
@add_read_options
@add_write_options
def label(
    file: Path,
    model_path: Path,
    output_path: Path,
    join_path: Path | None,
    as_of: str | None,
    as_json: bool,
    **options: Any,
) -> None:
    """Label customers with a saved segmentation, and report drift."""
    with suspend_garbage_collection():
        from segmentation.cli.output import build_label_json, format_segment_table
        from segmentation.exports import label_file
        from segmentation.io import CsvStyle, ReadOptions
        from segmentation.parsing import parse_unambiguous_date

    validate_output_paths([file, model_path, join_path], [output_path])
    style = CsvStyle.from_options(**pop_write_options(options))
    join_table = read_join_table(join_path, options)
    as_of_day = parse_unambiguous_date(as_of) if as_of else None
    choices = pop_order_choices(options) | pop_contact_choices(options)
    with persist_model_choices(model_path, choices) as model:
        read_options = ReadOptions(**apply_default_sheet(model, file, options))
        result = label_file(
            model, file, read_options, output_path, style, join_table=join_table, as_of=as_of_day
        )
    messages = print_notices(result.notices)
    if as_json:
        click.echo(json.dumps(build_label_json(result.drift, messages)))
    else:
        click.echo(format_segment_table(model, result.drift.sizes))


@main.command()
@add_table_argument("orders")
@OUTPUT_OPTION
@add_order_options
@AS_OF_OPTION
@add_read_options
@add_write_options
def rfm(orders: Path, output_path: Path, as_of: str | None, **options: Any) -> None:
    """Aggregate an order log into one row per customer. Columns not named are detected."""
    validate_output_paths([orders], [output_path])
    order_choices = pop_order_choices(options)
    write_options = pop_write_options(options)
    customers = sg.rfm(sg.read_table(orders, **options), as_of=as_of, **order_choices)
    print_notices(sg.reading_of(customers).notices)
    sg.write_table(customers, output_path, **write_options)


@main.command()
@MODEL_OPTION
@click.option("--table", required=True, help="Such as customers or crm.customers.")
@click.option(
    "--dialect", required=True, help="sqlite, duckdb, postgres, spark, bigquery or snowflake."
)
@click.option("--join", metavar="TABLE", help="The table that holds the second file's rows.")
@AS_OF_OPTION
@add_contact_options
def sql(model_path: Path, table: str, dialect: str, **options: Any) -> None:
    """Print a SELECT that labels customers inside a database."""
    with persist_model_choices(model_path, pop_contact_choices(options)) as model:
        # `color=True` stops click from stripping escape sequences out of string literals.
        click.echo(sg.to_sql(model, table, dialect, **options), color=True)
