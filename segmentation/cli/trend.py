"""The `trend` command, which summarizes an order log by period."""

import json
from pathlib import Path
from typing import Any

import click

import segmentation as sg
from segmentation.cli.choices import add_order_options, pop_order_choices
from segmentation.cli.options import (
    AS_OF_OPTION,
    FILE_PATH_TYPE,
    JSON_OPTION,
    add_read_options,
    read_input_table,
    read_join_table,
)
from segmentation.cli.table_arguments import add_join_options, add_table_argument
from segmentation.common.formatting import format_count, format_money, quote_text
lazy from segmentation.cli.output import replace_non_finite

_COUNT_COLUMNS = ("buyers", "new", "kept", "returned", "lapsed")


@click.command()
@add_table_argument("orders")
@click.option(
    "--every", type=click.Choice(["month", "quarter"]), help="By default, chosen from the log."
)
@click.option(
    "--model", "model_path", type=FILE_PATH_TYPE, help="Also track this segmentation's segments."
)
@add_join_options
@add_order_options
@AS_OF_OPTION
@JSON_OPTION
@add_read_options
def trend(
    orders: Path,
    model_path: Path | None,
    join_path: Path | None,
    as_of: str | None,
    as_json: bool,
    **options: Any,
) -> None:
    """Show buyers, revenue and cohort retention over time."""
    order_choices = pop_order_choices(options)
    interval = options.pop("every")
    history = None
    if model_path:
        model = sg.load(model_path).with_choices(order_choices)
        table = read_input_table(model, orders, options)
        segmented = model.apply(table, join=read_join_table(join_path, options), as_of=as_of)
        order_trend = sg.trend(segmented, interval)
        history = sg.segment_history(segmented)
    elif join_path:
        raise click.UsageError("--join requires --model.")
    else:
        order_trend = sg.trend(
            sg.read_table(orders, **options), interval, as_of=as_of, **order_choices
        )
    periods = order_trend.periods.to_dict("records")
    flows = history.flows.to_dict("records") if history else []
    if as_json:
        result: dict[str, Any] = {
            "sentence": order_trend.sentence,
            "every": order_trend.every,
            "periods": periods,
            "cohorts": [replace_non_finite(row) for row in order_trend.cohorts.to_dict("records")],
        }
        if history:
            result |= {"sizes": history.sizes.to_dict("index"), "flows": flows}
        click.echo(json.dumps(result))
        return
    click.echo(order_trend.sentence)
    click.echo(f"{'':22}{'revenue':>16}" + "".join(f"{name:>10}" for name in _COUNT_COLUMNS))
    for period in periods:
        click.echo(_format_period(period))
    for flow in flows:
        click.echo(
            f"From {quote_text(flow['from'])} to {quote_text(flow['to'])}: "
            f"{format_count(flow['customers'], 'customer')}, "
            f"who have spent {format_money(flow['total_spend'])}."
        )


def _format_period(period: dict[Any, Any]) -> str:
    title = period["title"] if period["whole"] else f"{period['title']} (part)"
    # A partial period omits "lapsed", because most of those customers will still buy in it.
    counts = "".join(
        f"{period[name]:>10,}" for name in _COUNT_COLUMNS if period["whole"] or name != "lapsed"
    )
    return f"{title:22}{format_money(period['revenue']):>16}{counts}"
