"""The `run` command: the scheduled job that updates a project and writes its next list."""

from pathlib import Path
from typing import Any, Literal

import click

import segmentation as sg
from segmentation.cli.choices import (
    add_contact_options,
    add_order_options,
    pop_contact_choices,
    pop_order_choices,
)
from segmentation.cli.options import (
    CONTROL_OPTION,
    MAIL_TOOL_OPTION,
    OUTPUT_OPTION,
    START_DATE_OPTION,
    add_assumption_options,
    add_read_options,
    add_write_options,
    get_join_read_options,
    pop_assumption_options,
    pop_write_options,
    print_notices,
    validate_output_paths,
)
from segmentation.cli.table_arguments import add_join_options, add_table_argument
lazy from segmentation.cli.output import format_campaign_results, format_segment_table
lazy from segmentation.exports import MailTool, get_output_extension
lazy from segmentation.io import CsvStyle, open_source
lazy from segmentation.parsing import get_current_day, parse_unambiguous_date
lazy from segmentation.project import (
    Upload,
    check_unchanged_data,
    collect_campaign_results,
    refresh_project,
    roll_back_on_failure,
    set_campaign_terms,
    write_and_record_list,
)

_MAX_PRINTED_CAMPAIGNS = 5


def _read_upload(path: Path, read_options: dict[str, Any]) -> tuple[Upload, bytes]:
    """Return the file at `path` as a project upload, with its bytes."""
    # `open_source` raises the standard errors for a missing or oversized file.
    with open_source(path):
        data = path.read_bytes()
    return Upload.from_bytes(path.name, data).with_options(**read_options), data


@click.command()
@add_table_argument("file")
@click.option(
    "--project", "project_name", required=True, help="Its name; it is created if it does not exist."
)
@OUTPUT_OPTION
@START_DATE_OPTION
@CONTROL_OPTION
@click.option("--rest-days", type=click.IntRange(0), help="No second offer within this many days.")
@click.option("--refit", is_flag=True, help="Refit the segments, and keep their names and offers.")
@click.option(
    "--earlier-orders",
    type=click.Choice(["keep", "drop"]),
    help="If the file has only the latest orders: keep the project's order history, or drop it.",
)
@MAIL_TOOL_OPTION
@add_join_options
@add_assumption_options
@add_contact_options
@add_order_options
@add_read_options
@add_write_options
def run(
    file: Path,
    project_name: str,
    output_path: Path,
    start_date: str | None,
    control_pct: float | None,
    rest_days: int | None,
    refit: bool,
    earlier_orders: Literal["keep", "drop"] | None,
    mail_tool: MailTool | None,
    join_path: Path | None,
    **options: Any,
) -> None:
    """Update a project, evaluate its campaigns, and write and record the next list."""
    validate_output_paths([file, join_path], [output_path])
    # Reject an unsupported extension before the project is changed.
    get_output_extension(output_path)
    assumption_options = pop_assumption_options(options)
    choices = pop_order_choices(options) | pop_contact_choices(options)
    style = CsvStyle.from_options(**pop_write_options(options))
    join_upload = _read_upload(join_path, get_join_read_options(options)) if join_path else None
    run_day = parse_unambiguous_date(start_date) if start_date else get_current_day()
    with roll_back_on_failure(sg.Shelf(), project_name):
        project = refresh_project(
            sg.Shelf(),
            project_name,
            _read_upload(file, options),
            join_upload,
            day=run_day,
            answers=choices,
            refit=refit,
            earlier_orders=earlier_orders,
        )
        set_campaign_terms(project, control_pct, rest_days, assumption_options)
        segmented = write_and_record_list(project, run_day, output_path, style, mail_tool)
    print_notices(
        [
            *segmented.customers.read_metadata.notices,
            *segmented.notices,
            *check_unchanged_data(project, run_day),
        ]
    )
    recent_results = collect_campaign_results(project)[-_MAX_PRINTED_CAMPAIGNS:]
    for campaign, evaluation in recent_results:
        click.echo(f"{campaign.terms.title}. {evaluation.sentence}")
    if recent_results:
        _, latest_evaluation = recent_results[-1]
        click.echo(format_campaign_results(latest_evaluation))
    footer = f"Offers: {int(segmented.to_be_mailed().sum()):,}."
    click.echo(format_segment_table(segmented.model, segmented.segment_sizes, footer))
