"""Building a recipe from a training table and the user's choices, and replaying it later."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

import numpy as np

from segmentation.common.errors import Answer, SegmentationError
from segmentation.common.formatting import format_list, quote_text
from segmentation.orders.stages import STAGE_COLUMN, build_stage_expression
from segmentation.parsing.dates import get_current_day, parse_unambiguous_date
from segmentation.parsing.header_keywords import BIRTH_KEYWORDS
from segmentation.parsing.headers import make_unique_name
from segmentation.preprocessing import joins
from segmentation.preprocessing.order_aggregation import (
    aggregate_scoring_log,
    aggregate_training_log,
)
from segmentation.preprocessing.prepared_table import PreparedTable
from segmentation.preprocessing.product_steps import ProductChoices, plan_product_join
from segmentation.preprocessing.recipe import Join, Recipe, Step, list_conditions
from segmentation.preprocessing.steps import apply_steps, compute_magnitudes, find_input_columns
from segmentation.schema.locale_detection import TrainingFormats
from segmentation.schema.orders.log_mapping import COLUMN_ROLES, RFM_COLUMNS, OrderChoices
from segmentation.schema.orders.recognition import is_likely_order_log
from segmentation.schema.orders.statuses import validate_status_choices
from segmentation.schema.schema import Role
from segmentation.schema.table import Table


def prepare_table(
    table: Table,
    join_table: Table | None = None,
    *,
    steps: tuple[Step, ...] = (),
    rows_are_customers: bool | None = None,
    order_choices: OrderChoices | None = None,
    as_of: str | None = None,
    horizon: int | None = None,
    roles: Mapping[str, Role] = {},
    should_forecast: bool = True,
    product_choices: ProductChoices | None = None,
) -> PreparedTable:
    """Aggregate `table` if it is an order log, join `join_table`, run `steps` and record a recipe.

    `rows_are_customers` is detected if None. `roles` may name columns of either table, or derived
    columns; other names are ignored.
    """
    table = apply_matching_roles(table, roles)
    order_choices = order_choices or OrderChoices()
    as_of_day = None if as_of is None else parse_unambiguous_date(as_of)
    is_declared_log = rows_are_customers is False or bool(order_choices.explicit_choices)
    lines = PreparedTable.from_table(table, Recipe())
    product_join = None
    if join_table is not None and not rows_are_customers:
        product_column = product_choices.column if product_choices else None
        product_join = plan_product_join(table, join_table, product_column)
        if product_join:
            columns = joins.rename_join_columns(product_join, join_table)
            lines = _apply_join(lines, product_join, join_table, columns)

    if not rows_are_customers and (is_declared_log or is_likely_order_log(lines.table)):
        line_steps = _select_line_steps(lines.table, steps)
        _validate_derived_names(lines.table, line_steps)
        prepared = aggregate_training_log(
            lines.table,
            order_choices,
            line_steps,
            as_of_day,
            horizon,
            should_forecast=should_forecast,
            product_choices=product_choices,
            product_join=product_join,
        )
        prepared = replace(prepared, source_tables=(table, join_table))
        steps = tuple(step for step in steps if step not in line_steps)
        if product_join:
            prepared = replace(prepared, recipe=replace(prepared.recipe, join=product_join))
            prepared = _copy_join_report(prepared, lines)
            join_table = None
    elif product_choices and (product_choices.column or product_choices.by_products):
        raise SegmentationError(
            "Products need an order log, but this table has one row per customer. Use an order "
            "log, or remove the product options.",
            code="products_require_order_log",
        )
    else:
        prepared = PreparedTable.from_table(table, Recipe())

    if join_table is not None:
        join = joins.plan_join(prepared.table, join_table)
        prepared = replace(prepared, recipe=replace(prepared.recipe, join=join))
        columns = apply_matching_roles(joins.rename_join_columns(join, join_table), roles)
        prepared = _apply_join(prepared, join, join_table, columns)
    if prepared.aggregated_orders and should_forecast:
        prepared = add_stage_column(_add_stage_step(prepared, steps))

    table = apply_matching_roles(prepared.table, roles)
    recipe = replace(prepared.recipe, steps=steps)
    _validate_derived_names(table, steps)
    if not recipe.summing and (date_inputs := find_input_columns(steps, elapsed_time_only=True)):
        date_columns = tuple(table.get_column(name).name for name in date_inputs)
        as_of_day = as_of_day or find_latest_day(table, date_columns) or get_current_day()
        recipe = replace(recipe, as_of=as_of_day, clock=date_columns)
    recipe = replace(recipe, inputs=compute_magnitudes(table, find_input_columns(steps)))
    prepared = _apply_customer_steps(replace(prepared, recipe=recipe, table=table))
    prepared.step_report.validate_parse_rates()
    return replace(prepared, table=apply_matching_roles(prepared.table, roles))


def apply_recipe(
    recipe: Recipe,
    formats: TrainingFormats,
    features: Sequence[str],
    table: Table,
    join_table: Table | None,
    as_of: int | None,
) -> PreparedTable:
    """Replay `recipe` on a new `table`.

    `formats` holds the training table's formats for `features` and for the steps' input columns.
    """
    aggregation = recipe.summing
    source_tables = (table, join_table)
    log_columns = aggregation.log.required_columns if aggregation else []
    lines = None
    if recipe.join and recipe.join.on_lines:
        if join_table is not None and table.has_column(recipe.join.on):
            columns = joins.rename_join_columns(recipe.join, join_table)
            lines = PreparedTable.from_table(table, recipe)
            lines = _apply_join(lines, recipe.join, join_table, columns)
            table = lines.table
        _require_joined_columns(table, recipe.join, log_columns)
        join_table = None

    is_aggregated = table.has_column("recency_days") and not (
        aggregation and all(map(table.has_column, log_columns))
    )
    if aggregation and not is_aggregated:
        prepared = aggregate_scoring_log(recipe, aggregation, table, as_of)
        prepared = replace(prepared, source_tables=source_tables)
        if lines:
            prepared = _copy_join_report(prepared, lines)
    elif not is_aggregated and set(features) <= set(RFM_COLUMNS) and is_likely_order_log(table):
        # The model was fitted on the output of `rfm`, so its recipe has no aggregation.
        prepared = aggregate_training_log(
            table, recipe.choices, (), as_of, None, should_forecast=False
        )
        prepared = replace(
            prepared,
            recipe=replace(recipe, summing=prepared.recipe.summing, as_of=prepared.recipe.as_of),
        )
    else:
        prepared = PreparedTable.from_table(
            table if table.fixed_format_columns else formats.apply_to_table(table), recipe
        )

    if recipe.join and join_table is not None:
        join = joins.add_new_consent_columns(recipe.join, prepared.table, join_table)
        columns = joins.rename_join_columns(join, join_table, formats)
        prepared = _apply_join(prepared, join, join_table, columns)
    elif join_table is not None:
        raise SegmentationError(
            "This segmentation was fitted without a second file, so it cannot join one. Remove "
            "the second file.",
            code="unexpected_join_table",
        )
    elif recipe.join:
        required_columns = [*features, *find_input_columns(recipe.steps)]
        _require_joined_columns(prepared.table, recipe.join, required_columns)

    if recipe.as_of is not None and not prepared.aggregated_orders:
        date_columns = filter(prepared.table.has_column, recipe.clock)
        latest_day = find_latest_day(prepared.table, date_columns)
        as_of = as_of or max(recipe.as_of, latest_day or recipe.as_of)
        prepared = replace(prepared, recipe=replace(recipe, as_of=as_of))
    return _apply_customer_steps(add_stage_column(prepared))


def add_stage_column(prepared: PreparedTable) -> PreparedTable:
    """Add the lifecycle stage column, if the recipe has a step for it."""
    aggregation = prepared.recipe.summing
    if aggregation and aggregation.stage:
        return apply_steps(prepared, [aggregation.stage], 0)
    return prepared


def _add_stage_step(prepared: PreparedTable, later_steps: Sequence[Step]) -> PreparedTable:
    """Add the stage step to the recipe, under a name that no column or later step uses."""
    aggregation = prepared.recipe.summing
    assert aggregation is not None
    used_names = [*prepared.table.column_names, *(step.name for step in later_steps if step.name)]
    expression = build_stage_expression(aggregation.usual_gap, aggregation.log.look_back)
    stage = Step(expression, make_unique_name(STAGE_COLUMN, used_names))
    recipe = replace(prepared.recipe, summing=replace(aggregation, stage=stage))
    return replace(prepared, recipe=recipe)


def find_latest_day(table: Table, date_columns: Iterable[str]) -> int | None:
    """Return the latest day number in `date_columns`, or None if they have no dates.

    Birth dates are ignored, since they do not indicate when the table was exported.
    """
    last_days = (
        table.parse_dates(name).parsed.value_range[1]
        for name in date_columns
        if not BIRTH_KEYWORDS.matches(name)
    )
    return max((int(day) for day in last_days if not np.isnan(day)), default=None)


def apply_format_answers(table: Table, answers: Iterable[Answer]) -> Table:
    """Return `table` with the decimal mark that `answers` choose, if any."""
    for answer in answers:
        if decimal := answer.choices.get("decimal"):
            table = table.with_decimal(decimal)
    return table


def validate_order_choices(
    table: Table, choices: OrderChoices, derived_columns: Iterable[str] = ()
) -> None:
    """Raise an error if `choices` names a column or a status that `table` lacks."""
    names = (getattr(choices, role) for role in COLUMN_ROLES)
    table.require_columns(name for name in names if name and name not in derived_columns)
    validate_status_choices(table, choices.statuses)


def apply_matching_roles(table: Table, roles: Mapping[str, Role]) -> Table:
    """Return `table` with those `roles` that name one of its columns."""
    return table.with_roles({name: role for name, role in roles.items() if table.has_column(name)})


def _validate_derived_names(table: Table, steps: Sequence[Step]) -> None:
    """Raise an error if a derived column's name is in use, unless `table` is our own export."""
    conflicts = [step.name for step in steps if step.name and table.has_column(step.name)]
    if conflicts and not table.has_column("segment_name"):
        raise SegmentationError(
            f"The table already has {format_list(map(quote_text, conflicts))}. Give the derived "
            "column a new name.",
            code="derived_column_exists",
            values={"columns": conflicts},
        )


def _select_line_steps(log_table: Table, steps: Sequence[Step]) -> tuple[Step, ...]:
    """Return the `steps` that run before aggregation.

    They read only columns of `log_table`, or columns that earlier such steps derive.
    """
    line_steps: list[Step] = []
    for step in steps:
        derived_names = {line_step.name.lower() for line_step in line_steps if line_step.name}
        inputs = find_input_columns([step])
        if all(log_table.has_column(name) or name.lower() in derived_names for name in inputs):
            line_steps.append(step)
    return tuple(line_steps)


def _apply_customer_steps(prepared: PreparedTable) -> PreparedTable:
    """Run the recipe's customer-level steps, and count the rows that each filter excludes."""
    recipe = prepared.recipe
    filter_count = len(recipe.conditions)
    line_filter_count = filter_count - len(list_conditions(recipe.steps))
    prepared = apply_steps(prepared, recipe.steps, line_filter_count)
    excluded_counts = []
    if filter_count:
        counts = np.bincount(prepared.failed_filter_index, minlength=filter_count + 1)
        excluded_counts = counts[1:].tolist()
    report = replace(
        prepared.step_report, row_count=len(prepared.table), excluded_counts=excluded_counts
    )
    return replace(prepared, step_report=report)


def _apply_join(
    prepared: PreparedTable, join: Join, join_table: Table, columns: Table
) -> PreparedTable:
    """Left-join `columns`, the renamed columns of `join_table`, and report the match counts."""
    row_indices = joins.find_matching_rows(join, prepared.table, join_table)
    joins.validate_opt_out_matches(join, prepared.table, join_table, row_indices)
    # An unmatched row has the index -1, which falls into the discarded first bin.
    matched_mask = np.bincount(row_indices + 1, minlength=len(join_table) + 1)[1:] > 0
    notices = [
        replace(
            notice,
            topic="reading",
            message=f"In the second file: {notice}",
            values={**notice.values, "is_join_table": True},
        )
        for notice in columns.collect_reading_notices()
    ]
    report = replace(
        prepared.step_report,
        unmatched_count=int((row_indices < 0).sum()),
        matched_mask=matched_mask,
        join_table_notices=notices,
    )
    table = prepared.table.append_columns(joins.take_matched_rows(columns, row_indices))
    return replace(prepared, table=table, step_report=report)


def _copy_join_report(customers: PreparedTable, lines: PreparedTable) -> PreparedTable:
    """Return `customers` with the match counts of the product file's join to `lines`."""
    report = replace(
        lines.step_report,
        diagnostics_by_column=customers.step_report.diagnostics_by_column,
        joined_line_count=len(lines.table),
    )
    return replace(customers, step_report=report)


def _require_joined_columns(table: Table, join: Join, required_columns: Sequence[str]) -> None:
    """Raise an error if `table` lacks one of the `required_columns` that `join` would supply."""
    required_names = {name.lower() for name in required_columns}
    missing = [
        name
        for name in join.columns.values()
        if name.lower() in required_names and not table.has_column(name)
    ]
    if missing:
        raise SegmentationError(
            f"This segmentation takes {format_list(map(quote_text, missing))} from a second file. "
            "Give that file to join.",
            code="join_table_required",
            values={"columns": missing},
        )
