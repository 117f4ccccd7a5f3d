"""The as-of day of a query, which moves on to the last date in the table unless it is given."""

from collections.abc import Sequence

from segmentation.exports.sql.columns import ColumnReader
from segmentation.exports.sql.dialects import Dialect
from segmentation.exports.sql.layout import Lines, format_columns, format_select, transpile_query
from segmentation.exports.sql.operators import build_greatest
from segmentation.exports.sql.stages import SOURCE_ALIAS, Stages
from segmentation.preprocessing.recipe import OrderAggregation
from segmentation.preprocessing.sql_templates import build_sql
from segmentation.schema.orders.dates import build_date_range_query

CLOCK_TABLE = "_clock"
AS_OF_SUBQUERY = f"(SELECT as_of FROM {CLOCK_TABLE})"


def build_table_clock(
    source: str, date_names: Sequence[str], training_day: int, dialect: Dialect
) -> dict[str, Lines]:
    """Return CLOCK_TABLE, whose `as_of` is the latest of `training_day` and the columns' dates."""
    last_days = []
    for name in date_names:
        days = dialect.fill_template(dialect.to_days, dialect.get_column(name, SOURCE_ALIAS))
        last_days.append(
            build_sql("COALESCE(MAX($days), $default)", days=days, default=training_day)
        )
    as_of = build_sql("CAST($x AS DOUBLE)", x=build_greatest([training_day, *last_days], dialect))
    columns = format_columns({"as_of": as_of}, dialect)
    return {CLOCK_TABLE: format_select(columns, f"FROM {source} AS {SOURCE_ALIAS}")}


def build_log_clock(
    source: str, summing: OrderAggregation, day: int, dialect: Dialect, *, is_fixed: bool
) -> dict[str, Lines]:
    """Return the CTEs up to CLOCK_TABLE for an order log.

    Its `as_of` is `day`, or unless `is_fixed` the log's last day if that is later. Dates before its
    `first_day` or after its `latest_day` are outliers.
    """
    columns = ColumnReader(Stages(dialect, source, [], "clock_"), summing.formats.schema)
    ctes = columns.stages.build_table(
        "_days", {"order_day": columns.build_value(summing.log.date, "date")}
    )
    span = build_date_range_query("SELECT order_day, COUNT(*) AS n FROM _days GROUP BY order_day")
    as_of = f"CAST({day:d} AS DOUBLE)"
    if not is_fixed:
        as_of = f"GREATEST({as_of}, COALESCE(last_day, {as_of}))"
    latest_day = f"CASE WHEN {as_of} >= last_day THEN {as_of} END"
    query = f"SELECT {as_of} AS as_of, first_day, {latest_day} AS latest_day FROM ({span}) AS span"
    return ctes | {CLOCK_TABLE: transpile_query(query, dialect)}
