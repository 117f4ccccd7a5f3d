"""The options that map an order log's columns and set contact rules. They also answer questions."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import fields
from pathlib import Path
from typing import Any

import click

import segmentation as sg
from segmentation.cli.options import build_key_value_callback, combine_options
from segmentation.cli.questions import NO_ALLOWED_VALUES_TOKEN
lazy from segmentation.io import defer_file_commits

DO_NOT_CONTACT_OPTION = click.option(
    "--do-not-contact",
    "do_not_contact_column",
    metavar="COLUMN",
    help="A column of opt-outs, or of consent.",
)


def _parse_status_choice(text: str) -> bool | str:
    """Parse the value of `--status`: "refund", or any spelling of a boolean that click accepts."""
    return "refund" if text.lower() == "refund" else bool(click.BOOL.convert(text, None, None))


# These map to the fields of `OrderChoices`.
add_order_options = combine_options(
    click.option("--customer", metavar="COLUMN"),
    click.option("--guest", metavar="COLUMN", help="Identifies the buyer if --customer is blank."),
    click.option("--date", metavar="COLUMN"),
    click.option("--amount", metavar="COLUMN"),
    click.option("--order", metavar="COLUMN", help='The order number; "" if each row is an order.'),
    click.option("--quantity", metavar="COLUMN", help="With --price, if there is no amount."),
    click.option("--price", metavar="COLUMN"),
    click.option("--refund", metavar="COLUMN", help="Subtracted from the amount."),
    click.option(
        "--discount",
        metavar="COLUMN",
        help="Subtracted from quantity times price. For results --model: the test's percentage.",
    ),
    click.option("--discount-in", type=click.Choice(["money", "percent", "fraction"])),
    click.option("--amount-per", type=click.Choice(["line", "order"])),
    click.option("--purchases", type=click.Choice(["positive", "negative"])),
    click.option(
        "--status",
        "statuses",
        multiple=True,
        callback=build_key_value_callback(_parse_status_choice),
        metavar="[COLUMN:]STATUS=yes|no|refund",
        help="Whether rows with this status count.",
    ),
    click.option("--look-back", type=int, metavar="DAYS", help="Count only the last DAYS days."),
    click.option(
        "--without", multiple=True, metavar="COLUMN", help="A column that a later log may lack."
    ),
)


def pop_order_choices(options: dict[str, Any]) -> dict[str, Any]:
    """Remove the values of `add_order_options` from `options`, and return those set."""
    values = {field.name: options.pop(field.name) for field in fields(sg.OrderChoices)}
    return {name: value for name, value in values.items() if value not in (None, {}, ())}


def _parse_contact_values(
    _context: click.Context, _parameter: click.Parameter, arguments: tuple[str, ...]
) -> dict[str, list[str]]:
    """Group the COLUMN=VALUE arguments of `--contact` into the allowed values of each column."""
    allowed_values: dict[str, list[str]] = {}
    for argument in arguments:
        column, separator, value = argument.rpartition("=")
        if not separator:
            raise click.BadParameter("write it as COLUMN=VALUE")
        column_values = allowed_values.setdefault(column, [])
        if value != NO_ALLOWED_VALUES_TOKEN:
            column_values.append(value)
    return allowed_values


add_contact_options = combine_options(
    click.option(
        "--contact",
        multiple=True,
        callback=_parse_contact_values,
        metavar="COLUMN=VALUE",
        help='A value that allows contact; repeat for each. "(any)" drops the rule.',
    ),
    click.option(
        "--if-absent",
        multiple=True,
        callback=build_key_value_callback(str),
        metavar="COLUMN=allow|bar",
        help="Whether contact is allowed if the table lacks a rule's column.",
    ),
)


def pop_contact_choices(options: dict[str, Any]) -> dict[str, Any]:
    """Remove the values of `add_contact_options` from `options`, and return those set."""
    values = {name: options.pop(name) for name in ("contact", "if_absent")}
    return {name: value for name, value in values.items() if value}


@contextmanager
def persist_model_choices(model_path: Path, choices: dict[str, Any]) -> Iterator[sg.Model]:
    """Yield the saved model with `choices` applied, and save any change if the block succeeds.

    Files that the block writes are committed together with the model.
    """
    saved_model = sg.load(model_path)
    model = saved_model.with_choices(choices)
    with defer_file_commits():
        yield model
        if model != saved_model:
            model.save(model_path)
    if model != saved_model:
        click.echo(f'Your answers are now saved in "{model_path}".', err=True)
