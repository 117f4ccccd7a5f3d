"""The `send` and `results` commands, which record a campaign and evaluate it."""

import json
from dataclasses import replace
from pathlib import Path
from typing import Any

import click

import segmentation as sg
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
    CONTROL_OPTION,
    FILE_PATH_TYPE,
    JSON_OPTION,
    MAIL_TOOL_OPTION,
    MODEL_OPTION,
    OUTPUT_OPTION,
    START_DATE_OPTION,
    add_assumption_options,
    add_read_options,
    add_write_options,
    pop_assumption_options,
    pop_assumptions,
    pop_write_options,
    print_notices,
    read_input_table,
    read_join_table,
    validate_output_paths,
)
from segmentation.cli.table_arguments import add_join_options, add_table_argument
lazy from segmentation.campaign import read_campaign_start_days
lazy from segmentation.cli.output import build_results_json, format_campaign_results, format_plan
lazy from segmentation.exports import MailTool, write_recipient_list
lazy from segmentation.io import CsvStyle
lazy from segmentation.parsing import format_iso_date, get_current_day, parse_unambiguous_date


@click.command()
@add_table_argument("file")
@MODEL_OPTION
@OUTPUT_OPTION
@click.option(
    "--campaign",
    "campaign_path",
    type=FILE_PATH_TYPE,
    required=True,
    help="Where to write the campaign record.",
)
@CONTROL_OPTION
@START_DATE_OPTION
@click.option("--name", "campaign_name", default="", help="The campaign's name.")
@MAIL_TOOL_OPTION
@DO_NOT_CONTACT_OPTION
@add_contact_options
@add_order_options
@add_join_options
@AS_OF_OPTION
@add_assumption_options
@add_read_options
@add_write_options
def send(
    file: Path,
    model_path: Path,
    output_path: Path,
    campaign_path: Path,
    control_pct: float | None,
    start_date: str | None,
    campaign_name: str,
    mail_tool: MailTool | None,
    do_not_contact_column: str | None,
    join_path: Path | None,
    as_of: str | None,
    **options: Any,
) -> None:
    """Write the list of who gets which offer, and record the campaign for evaluation."""
    validate_output_paths([file, model_path, join_path], [output_path], campaign_path)
    choices = pop_order_choices(options) | pop_contact_choices(options)
    with persist_model_choices(model_path, choices) as model:
        assumptions = pop_assumptions(options)
        style = CsvStyle.from_options(**pop_write_options(options))
        if control_pct is not None:
            model = model.with_control(control_pct)
        if do_not_contact_column:
            model = model.with_do_not_contact(do_not_contact_column)
        join_table = read_join_table(join_path, options)
        segmented = model.apply(
            read_input_table(model, file, options), join=join_table, as_of=as_of
        )
        if assumptions:
            segmented = replace(segmented, model=sg.suggest_offers(segmented, assumptions))

        existing = sg.load_campaign(campaign_path) if campaign_path.exists() else None
        start_day = _resolve_start_day(start_date, existing)
        # Each earlier campaign in the directory advances the draw, which rotates the control group.
        draw = sum(day < start_day for day in read_campaign_start_days(campaign_path.parent))
        segmented = sg.choose_recipients(
            segmented, assumptions, draw=draw, needs_address=bool(mail_tool)
        )
        campaign = sg.freeze(
            segmented, assumptions, on=format_iso_date(start_day), name=campaign_name
        )
        if existing and (existing.key != campaign.key or existing.terms.first_day != start_day):
            raise sg.SegmentationError(
                f'"{campaign_path}" records another campaign. Record this one in a new file.',
                code="campaign_record_conflict",
                values={"path": str(campaign_path)},
            )
        print_notices([*segmented.customers.read_metadata.notices, *segmented.notices])
        write_recipient_list(segmented, output_path, style, mail_tool)
        if not existing:
            campaign.save(campaign_path)
        click.echo(format_plan(sg.plan(segmented, assumptions or sg.Assumptions())))


def _resolve_start_day(start_date: str | None, existing: sg.Campaign | None) -> int:
    """Return the day of `start_date`, else the first day of a running campaign, else today."""
    if start_date:
        return parse_unambiguous_date(start_date)
    today = get_current_day()
    return existing.terms.first_day if existing and existing.terms.is_running_on(today) else today


@click.command()
@add_table_argument("file")
@click.option("--campaign", "campaign_path", type=FILE_PATH_TYPE, help="The record from `send`.")
@click.option(
    "--model", "model_path", type=FILE_PATH_TYPE, help="For a test that was randomised elsewhere."
)
@click.option(
    "--group", "group_column", metavar="COLUMN", help="With --model: the column of test groups."
)
@click.option(
    "--held-back",
    "control_value",
    metavar="VALUE",
    help="The control group's value in that column.",
)
@click.option(
    "--offered", "offered_value", metavar="VALUE", help="The offered group's value in that column."
)
@click.option(
    "--on", "start_date", metavar="DATE", help="The campaign's first day, if not as recorded."
)
@add_order_options
@click.option(
    "--value",
    "value_column",
    metavar="COLUMN",
    help='Spend, or yes and no; "" for a list of buyers.',
)
@click.option("--id", "id_column", metavar="COLUMN", help="The customers' ids.")
@click.option("--before-discount", is_flag=True, help="Spend is at list price.")
@click.option(
    "--absent-bought-nothing",
    is_flag=True,
    help="Count absent customers as non-buyers, even if a whole group is absent.",
)
@click.option(
    "--repeated-rows", type=click.Choice(["once", "each"]), help="How identical rows count."
)
@click.option(
    "--out",
    "output_path",
    type=FILE_PATH_TYPE,
    help="With --campaign: write each customer's group and result.",
)
@JSON_OPTION
@add_assumption_options
@add_read_options
def results(
    file: Path,
    campaign_path: Path | None,
    model_path: Path | None,
    group_column: str | None,
    control_value: str | None,
    offered_value: str | None,
    start_date: str | None,
    output_path: Path | None,
    as_json: bool,
    **options: Any,
) -> None:
    """Evaluate a campaign against its control group."""
    overrides = pop_assumption_options(options)
    assumptions = sg.Assumptions(**overrides) if overrides else None
    order_choices = pop_order_choices(options)
    validate_output_paths([file, campaign_path, model_path], [output_path])
    value_options = {name: options.pop(name) for name in ("value_column", "before_discount")}
    matching_options = {
        name: options.pop(name) for name in ("id_column", "absent_bought_nothing", "repeated_rows")
    }
    if campaign_path and not (model_path or group_column or control_value or offered_value):
        campaign = sg.load_campaign(campaign_path).with_terms(
            on=start_date, days=overrides.get("campaign_days")
        )
        # Each option overrides one assumption. The others keep their recorded values.
        assumptions = replace(campaign.terms.assumptions, **overrides)
        evaluation = sg.evaluate(
            campaign,
            sg.read_table(file, **options),
            assumptions,
            orders=sg.OrderChoices(**order_choices),
            **value_options,
            **matching_options,
        )
        if output_path and evaluation.customers is not None:
            sg.write_table(evaluation.customers, output_path)
    elif (
        model_path
        and not (campaign_path or output_path)
        and group_column is not None
        and control_value is not None
        and offered_value is not None
    ):
        segmented = sg.load(model_path).apply(sg.read_table(file, **options))
        # An external test has no order log, so --discount is a percentage here, not a column.
        discount_pct = click.FLOAT.convert(order_choices.get("discount", 0), None, None)
        evaluation = sg.evaluate_test(
            segmented,
            group_column,
            control_value,
            offered_value,
            assumptions,
            discount_pct=discount_pct,
            **value_options,
        )
    else:
        raise click.UsageError(
            "Give --campaign, or --model with --group, --held-back and --offered."
        )
    messages = print_notices(evaluation.notices)
    if as_json:
        click.echo(json.dumps(build_results_json(evaluation, messages)))
    else:
        click.echo(format_campaign_results(evaluation))
