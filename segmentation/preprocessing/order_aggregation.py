"""The recipe step that aggregates an order log into a customer table.

Where the column mapping is ambiguous, each answer is evaluated, and the user is asked only if the
resulting totals differ.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import pyarrow as pa

from segmentation.common.errors import Answer, Question, SegmentationError
from segmentation.common.formatting import format_count, format_money
from segmentation.common.progress import report_progress
from segmentation.orders.aggregation import (
    aggregate_customers,
    aggregate_orders,
    compute_median_order_gap,
)
from segmentation.orders.forecast import Forecast
from segmentation.orders.order_lines import (
    OrderLines,
    fill_within_orders,
    parse_order_lines,
    resolve_currency,
)
from segmentation.parsing.dates import format_iso_date, get_current_day
from segmentation.preprocessing.prepared_table import PreparedTable
from segmentation.preprocessing.product_steps import (
    ProductChoices,
    add_product_columns,
    resolve_products,
)
from segmentation.preprocessing.recipe import Join, OrderAggregation, Recipe, Step, list_conditions
from segmentation.preprocessing.steps import apply_steps, compute_magnitudes, find_input_columns
from segmentation.schema.locale_detection import TrainingFormats
from segmentation.schema.orders.dates import compute_inlier_date_range
from segmentation.schema.orders.evidence import ColumnEvidence
from segmentation.schema.orders.log_mapping import OrderChoices, OrderLogMapping
from segmentation.schema.orders.mapping import detect_key_columns, detect_log_mapping
from segmentation.schema.orders.products import ProductMapping
from segmentation.schema.table import Table
lazy from segmentation.orders.forecast_training import fit_forecast


@dataclass(frozen=True, eq=False)
class _ParseRequest:
    """An order log, and everything that is known about its mapping before detection."""

    table: Table
    recipe: Recipe
    steps: tuple[Step, ...]
    as_of: int | None
    choices: OrderChoices
    training_mapping: OrderLogMapping | None = None
    # The keys of the choices that were made automatically, as all answers gave the same totals.
    tied_keys: tuple[str, ...] = ()
    # The choices of the answers applied so far. A repeated one would cause an infinite loop.
    applied_choices: tuple[Mapping[str, Any], ...] = ()

    def with_answer(self, choices: Mapping[str, Any]) -> _ParseRequest:
        """Return a copy with an answer's `choices` applied."""
        if choices in self.applied_choices:
            raise SegmentationError(
                "Cannot detect the columns of the order log. Choose the customer, date and amount "
                "columns.",
                code="order_columns_not_detected",
            )
        table = self.table.with_decimal(choices["decimal"]) if "decimal" in choices else self.table
        return replace(
            self,
            table=table,
            choices=self.choices.with_choices(choices),
            applied_choices=(*self.applied_choices, choices),
        )


@dataclass(frozen=True, eq=False)
class ParsedOrderLog:
    """An order log after its line-level steps, with its mapping, typed lines and order totals."""

    prepared_lines: PreparedTable
    conditions: list[str]
    log: OrderLogMapping
    lines: OrderLines
    orders: pa.Table


def aggregate_training_log(
    table: Table,
    choices: OrderChoices,
    steps: tuple[Step, ...],
    as_of: int | None,
    horizon: int | None,
    *,
    should_forecast: bool,
    product_choices: ProductChoices | None = None,
    product_join: Join | None = None,
) -> PreparedTable:
    """Aggregate a training log into customers, with a recipe that repeats this on later logs.

    `steps` apply to the log's lines. `product_join` is the join of a product file to those lines,
    if `table` already includes one.
    """
    request = _ParseRequest(table, Recipe(choices=choices), steps, as_of, choices)
    parsed = _parse_resolving_ties(request)
    log = parsed.log
    inputs = [log.date, *log.numeric_columns.values(), *log.carried, *find_input_columns(steps)]
    formats = TrainingFormats(table.infer_schema(), compute_magnitudes(table, inputs))
    aggregation = OrderAggregation(log, formats, steps)
    if should_forecast:
        fit = fit_forecast(parsed.orders, parsed.prepared_lines.recipe.as_of or 0, horizon)
        aggregation = replace(
            aggregation, forecast=fit.forecast, backtest=fit.backtest, forecast_sentence=fit.summary
        )
    customers = _build_customers(parsed, aggregation.forecast, has_forecast_columns=should_forecast)
    if should_forecast:
        aggregation = replace(aggregation, usual_gap=compute_median_order_gap(customers.table))
    if product_choices:
        products = resolve_products(parsed.prepared_lines.table, log, product_join, product_choices)
        if products:
            customers, products = _add_products(
                customers,
                parsed,
                replace(products, families=product_choices.families),
                should_fit_families=product_choices.by_products and not product_choices.families,
            )
            aggregation = replace(aggregation, products=products)
    return replace(customers, recipe=replace(customers.recipe, summing=aggregation))


def aggregate_scoring_log(
    recipe: Recipe, aggregation: OrderAggregation, table: Table, as_of: int | None
) -> PreparedTable:
    """Aggregate a later log with the training log's mapping, and detect whatever is new in it."""
    table = aggregation.formats.apply_to_table(table)
    parsed = _parse_resolving_ties(
        _ParseRequest(table, recipe, aggregation.steps, as_of, recipe.choices, aggregation.log)
    )
    customers = _build_customers(parsed, aggregation.forecast, has_forecast_columns=True)
    if aggregation.products:
        customers, _ = _add_products(
            customers, parsed, aggregation.products, should_fit_families=False
        )
    aggregation = replace(aggregation, log=parsed.log)
    return replace(customers, recipe=replace(customers.recipe, summing=aggregation))


def parse_order_log(table: Table, recipe: Recipe | None, choices: OrderChoices) -> ParsedOrderLog:
    """Parse the orders in `table` as `recipe` parsed its training log. `choices` override it."""
    recipe = recipe or Recipe()
    choices = recipe.choices.with_choices(choices.explicit_choices)
    aggregation = recipe.summing
    if aggregation is None:
        return _parse_resolving_ties(_ParseRequest(table, recipe, (), None, choices))
    table = aggregation.formats.apply_to_table(table)
    return _parse_resolving_ties(
        _ParseRequest(table, recipe, aggregation.steps, None, choices, aggregation.log)
    )


def _add_products(
    customers: PreparedTable,
    parsed: ParsedOrderLog,
    products: ProductMapping,
    *,
    should_fit_families: bool,
) -> tuple[PreparedTable, ProductMapping]:
    """Return `customers` with the product columns added, and the updated `products`."""
    assert customers.aggregated_orders is not None
    aggregated, products = add_product_columns(
        customers.aggregated_orders,
        products,
        parsed.log,
        parsed.lines,
        customers.recipe.as_of or 0,
        should_fit_families=should_fit_families,
    )
    return replace(customers, table=aggregated.table, aggregated_orders=aggregated), products


def _parse_log(request: _ParseRequest) -> ParsedOrderLog:
    """Parse the log. If its mapping is ambiguous, raise a `Question` with no answer effects."""
    report_progress("Detecting the order columns", 0)
    table = request.table
    keys = _detect_keys(request)
    as_of = _resolve_as_of(request, keys.date)
    if keys.has_order_numbers and table.has_column(str(keys.order)):
        # A step on an order-level column, such as the country, applies to all the order's lines.
        order_column = str(keys.order)
        evidence = ColumnEvidence(table)
        inputs = find_input_columns(request.steps)
        inputs = [table.get_column(name).name for name in inputs if table.has_column(name)]
        sparse_columns = [
            name for name in inputs if evidence.is_on_first_line_only(name, order_column)
        ]
        if sparse_columns:
            table = fill_within_orders(table, order_column, sparse_columns)
            keys = replace(keys, first_line_only=tuple(sparse_columns))
    recipe = replace(request.recipe, as_of=as_of)
    prepared = apply_steps(PreparedTable.from_table(table, recipe), request.steps, 0)
    log = detect_log_mapping(
        ColumnEvidence(prepared.table), keys, request.choices, request.training_mapping
    )
    report_progress("Reading the orders", 0.2)
    lines = parse_order_lines(log, prepared.table, prepared.failed_filter_index, as_of)
    currency = resolve_currency(log, prepared.table, lines)
    log = replace(
        log, currency=(log.currency[0], currency) if log.currency else None, tied=request.tied_keys
    )
    orders = aggregate_orders(log, lines, as_of)
    return ParsedOrderLog(prepared, list_conditions(request.steps), log, lines, orders)


def _detect_keys(request: _ParseRequest) -> OrderLogMapping:
    """Detect the customer, date and order columns. Run the steps first if they derive one."""
    table = request.table
    choices = request.choices
    derived_names = {step.name for step in request.steps if step.name is not None}
    if derived_names & {choices.customer, choices.date, choices.order}:
        recipe = Recipe(as_of=request.as_of or get_current_day())
        table = apply_steps(PreparedTable.from_table(table, recipe), request.steps, 0).table
    return detect_key_columns(ColumnEvidence(table), choices, request.training_mapping)


def _resolve_as_of(request: _ParseRequest, date_column: str) -> int:
    """Return `request.as_of`, or else the later of the log's last day and the recipe's as-of."""
    if request.as_of is not None:
        return request.as_of
    days = [] if request.recipe.as_of is None else [request.recipe.as_of]
    if request.table.has_column(date_column):
        date_range = compute_inlier_date_range(request.table.parse_dates(date_column).parsed)
        if date_range:
            days.append(date_range[1])
    return max(days, default=get_current_day())


def _build_customers(
    parsed: ParsedOrderLog, forecast: Forecast | None, *, has_forecast_columns: bool
) -> PreparedTable:
    """Aggregate the parsed orders into one row per customer."""
    prepared = parsed.prepared_lines
    aggregated = aggregate_customers(
        parsed.log,
        prepared.table,
        parsed.lines,
        parsed.orders,
        prepared.recipe.as_of or 0,
        conditions=parsed.conditions,
        forecast=forecast,
        has_forecast_columns=has_forecast_columns,
    )
    source_names = {"order_day": parsed.log.date, **parsed.log.numeric_columns}
    diagnostics = {
        source_names[alias]: result.diagnostics
        for alias, result in parsed.lines.parsed_columns.items()
    }
    report = replace(
        prepared.step_report,
        diagnostics_by_column=prepared.step_report.diagnostics_by_column | diagnostics,
    )
    return PreparedTable(
        prepared.recipe, aggregated.table, aggregated.failed_filter_indices, report, aggregated
    )


def _parse_resolving_ties(request: _ParseRequest) -> ParsedOrderLog:
    """Parse the log, and pick the first answer of a question whose answers give equal totals.

    Any other `Question` is raised again, with each answer's totals as its effect.
    """
    while True:
        try:
            return _parse_log(request)
        except Question as question:
            answers = _evaluate_answers(request, question.answers)
            if len(answers) == 1 or len({answer.effect for answer in answers}) > 1:
                raise Question(
                    question.text, answers, code=question.code, values=question.values
                ) from None
            choices = answers[0].choices
            tied_keys = (*request.tied_keys, *choices, *choices.get("statuses", ()))
            request = replace(request.with_answer(choices), tied_keys=tied_keys)


def _evaluate_answers(request: _ParseRequest, answers: Iterable[Answer]) -> list[Answer]:
    """Return the `answers` that cause no error, with their effects.

    Raise the first error if none of them aggregates the log.
    """
    valid_answers = []
    errors = []
    for answer in answers:
        try:
            valid_answers.append(replace(answer, effect=_describe_totals(request, answer.choices)))
        except SegmentationError as error:
            errors.append(error)
    if all("rows_are_customers" in answer.choices for answer in valid_answers):
        raise errors[0] from None
    return valid_answers


def _describe_totals(request: _ParseRequest, choices: Mapping[str, Any]) -> str:
    """Describe the totals under `choices`, with the first answer to any follow-up question."""
    if "rows_are_customers" in choices:
        return format_count(len(request.table), "customer")
    request = request.with_answer(choices)
    while True:
        try:
            customers = _build_customers(_parse_log(request), None, has_forecast_columns=False)
            break
        except Question as question:
            request = request.with_answer(question.answers[0].choices)
    assert customers.aggregated_orders is not None
    included = customers.aggregated_orders.included_entry
    description = (
        f"{format_count(len(customers.table), 'customer')}, "
        f"{format_count(included.order_count, 'order')}, "
        f"{format_money(included.total_amount)} in all"
    )
    if "date" in choices:
        description += f", up to {format_iso_date(customers.recipe.as_of or 0)}"
    return description
