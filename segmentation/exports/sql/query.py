"""`to_sql`: the whole query, in one engine's dialect."""

from dataclasses import dataclass
from datetime import date

from sqlglot import exp

from segmentation.common.errors import SegmentationError
from segmentation.exports.sql import clock, consent
from segmentation.exports.sql.columns import ColumnReader
from segmentation.exports.sql.dialects import Dialect, get_dialect
from segmentation.exports.sql.final_select import build_final_select
from segmentation.exports.sql.join import JOINED_TABLE, build_join_tables
from segmentation.exports.sql.labels import build_added_columns
from segmentation.exports.sql.layout import Lines
from segmentation.exports.sql.limits import validate_size
from segmentation.exports.sql.order_log import (
    CUSTOMERS_TABLE,
    FAILED_LINE_FILTER,
    build_customer_tables,
)
from segmentation.exports.sql.stages import Stages
from segmentation.model.model import Model
from segmentation.parsing.added_columns import resolve_added_column_names
from segmentation.parsing.dates import parse_unambiguous_date
from segmentation.parsing.header_keywords import BIRTH_KEYWORDS
from segmentation.preprocessing import expressions
from segmentation.preprocessing.sql_templates import build_case, build_sql


@dataclass(frozen=True)
class _Source:
    """The `table` with a row per customer, the `ctes` that lead to it, and the as-of day."""

    ctes: dict[str, Lines]
    table: str
    as_of_day: exp.Expr


def to_sql(
    model: Model,
    table: str,
    dialect: str,
    *,
    join: str | None = None,
    as_of: date | str | None = None,
) -> str:
    """Return a query that selects the columns of `table`, and those that `model.label` adds.

    `table` may be qualified, as in "crm.customers". `join` names the table that holds the second
    file's rows. `as_of` fixes the date that days count back from.
    """
    engine = get_dialect(dialect)
    _validate_arguments(model, engine, join)
    source = _build_source(model, engine, table, join, as_of)
    ctes = dict(source.ctes)
    columns, failed_filter = _apply_recipe(model, engine, source)
    is_suppressed = None
    if consent.get_active_rules(model):
        refusal_columns, _ = _apply_recipe(model, engine, source, "refusal_")
        ctes |= consent.build_refusals_table(refusal_columns, model)
        is_suppressed = consent.build_suppression_test(columns, model)
    labels = build_added_columns(columns, model, failed_filter, is_suppressed)

    added = {engine.render_column(name): built.tree for name, built in columns.derived.items()}
    label_names = resolve_added_column_names(model.schema.column_names)
    for name, value in labels.items():
        added[engine.render(exp.to_identifier(label_names[name], quoted=True))] = value
    kept_names = [name for name in model.schema.column_names if name not in columns.derived]
    validate_size(dialect, "columns in one SELECT", len(kept_names) + len(added))
    is_log = model.recipe.summing is not None
    query = "\n".join(
        build_final_select(columns.stages, ctes, added, kept_names if is_log else None)
    )
    if dialect == "spark":
        # Spark replaces ${name} with a setting or an environment variable, even inside quotes.
        query = query.replace("${", "$\\u007B")
    validate_size(dialect, "characters", len(query))
    validate_size(dialect, "bytes", len(query.encode()))
    return query


def _validate_arguments(model: Model, dialect: Dialect, join: str | None) -> None:
    if model.recipe.join and join is None:
        raise SegmentationError(
            "This segmentation joins a second file. Give the name of its table as join (--join).",
            code="join_table_required",
        )
    if join is not None and not model.recipe.join:
        raise SegmentationError(
            f"join is {join!r}, but this segmentation was made from one file. Leave join out.",
            code="unexpected_join_table",
            values={"join": join},
        )
    if dialect.name == "sqlite" and (model.has_control_group or _uses_digests(model)):
        raise SegmentationError(
            "SQLite has no MD5, which a control group needs, as does a saved condition that names "
            "customers. Use another dialect, or remove the control group or that condition.",
            code="sqlite_has_no_md5",
        )


def _uses_digests(model: Model) -> bool:
    """Return whether a step or rule matches ids by their digests."""
    texts = [step.expression for step in model.recipe.all_steps]
    texts += [rule.condition for rule in model.rules]
    calls = (
        call
        for text in texts
        for call in expressions.parse_expression(text).find_all(exp.Anonymous)
    )
    return any(call.name.lower() == expressions.DIGEST_FUNCTION for call in calls)


def _build_source(
    model: Model, dialect: Dialect, table: str, join: str | None, as_of: date | str | None
) -> _Source:
    """Sum an order log and join the second table, as far as the model's recipe does."""
    recipe, summing = model.recipe, model.recipe.summing
    source = dialect.quote_table(table)
    ctes: dict[str, Lines] = {}
    day = (recipe.as_of or 0) if as_of is None else parse_unambiguous_date(as_of)
    if summing:
        ctes |= clock.build_log_clock(source, summing, day, dialect, is_fixed=as_of is not None)
    if recipe.join and join is not None and recipe.join.on_lines:
        ctes |= build_join_tables(source, dialect.quote_table(join), recipe.join, dialect)
        source = JOINED_TABLE
    if summing:
        later_names = set(model.schema.column_names) - set(summing.log.carried)
        rules = [rule for rule in consent.get_active_rules(model) if rule.column not in later_names]
        ctes |= build_customer_tables(source, summing, rules, dialect)
        source = CUSTOMERS_TABLE
    if recipe.join and join is not None and not recipe.join.on_lines:
        ctes |= build_join_tables(source, dialect.quote_table(join), recipe.join, dialect)
        source = JOINED_TABLE
    # Birth dates do not tell when a table was exported.
    date_names = [name for name in recipe.clock if not BIRTH_KEYWORDS.matches(name)]
    if date_names and not summing and as_of is None:
        ctes |= clock.build_table_clock(source, date_names, day, dialect)
    if clock.CLOCK_TABLE in ctes:
        return _Source(ctes, source, build_sql(clock.AS_OF_SUBQUERY))
    return _Source(ctes, source, build_sql("CAST($day AS DOUBLE)", day=day))


def _apply_recipe(
    model: Model, dialect: Dialect, source: _Source, prefix: str = ""
) -> tuple[ColumnReader, exp.Expr | None]:
    """Start a chain of stages with the steps on customers, and return its first failed filter."""
    recipe, summing = model.recipe, model.recipe.summing
    stages = Stages(dialect, source.table, [*model.schema.column_names, FAILED_LINE_FILTER], prefix)
    columns = ColumnReader(stages, model.schema, source.as_of_day)
    if summing and summing.stage:
        columns.apply_steps([summing.stage])
    line_filter_count = sum(step.name is None for step in summing.steps) if summing else 0
    failed_filter = columns.apply_steps(recipe.steps, line_filter_count + 1)
    if line_filter_count:
        failed_on_lines = columns.read_unchanged(FAILED_LINE_FILTER)
        first_failed = build_case([(failed_on_lines > 0, failed_on_lines)], failed_filter or 0)
        failed_filter = stages.add_column("filters", "first_failed_filter", first_failed)
    return columns, failed_filter
