"""The columns of an order log that describe the customer, by `consent.latest_queries`."""

import string
from collections.abc import Mapping

from sqlglot import exp

from segmentation.common.formatting import quote_text
from segmentation.consent.latest_queries import REFUSAL_PRECEDENCE, build_latest_value_query
from segmentation.exports.sql.columns import ColumnReader
from segmentation.exports.sql.consent import add_refusal_flag
from segmentation.exports.sql.layout import Lines, transpile_query
from segmentation.parsing.times import MINUTES_PER_DAY, MINUTES_PER_HOUR
from segmentation.preprocessing.sql_templates import build_sql
from segmentation.schema.consent.rules import ContactRule
from segmentation.schema.consent.values import BLANK_VALUE, CONSENT_VALUE_SYNONYMS
from segmentation.schema.orders.log_mapping import OrderLogMapping


def build_latest_tables(
    columns: ColumnReader,
    log: OrderLogMapping,
    line: dict[str, exp.Expr],
    rules: Mapping[str, ContactRule | None],
) -> dict[str, Lines]:
    """Return a CTE of `customer_key` and `cell` for each column in `rules`, in that order.

    `rules` has each column's contact rule, or None. The columns that these CTEs read from
    `_sg_lines` are added to `line`.
    """
    dialect, ctes = columns.dialect, {}
    line["buyer"] = line["customer_key"]
    if log.customer in log.first_line_only:
        line["buyer"] = build_sql(
            "COALESCE($customer,"
            " CASE WHEN $order IS NOT NULL THEN MAX($customer) OVER (PARTITION BY $order) END)",
            customer=line["customer_key"],
            order=line["order_key"],
        )
    if any(rule and not rule.should_read_all_rows for rule in rules.values()):
        line["minute_of_day"] = _add_minute_of_day(columns, log.time or log.date)
    for index, (name, rule) in enumerate(rules.items()):
        cell, sort_key, is_refusal = f"cell_{index}", f"sort_key_{index}", "0"
        text = columns.build_value(name, "text")
        moment = "COALESCE(order_day, 0)"
        if rule:
            template = "CASE WHEN $key IN ($blanks) THEN '' ELSE $text END"
            text = build_sql(
                template,
                key=columns.build_value(name, "key"),
                blanks=CONSENT_VALUE_SYNONYMS[BLANK_VALUE],
                text=text,
            )
            is_refusal = f"is_refusal_{index}"
            line[is_refusal] = add_refusal_flag(columns, rule)
            if rule.should_read_all_rows:
                moment += f" + {REFUSAL_PRECEDENCE} * {is_refusal}"
            else:
                moment = f"order_day * {MINUTES_PER_DAY} + minute_of_day"
        line[cell] = columns.read_unchanged(name)
        line[sort_key] = dialect.fill_template(dialect.binary_collation, exp.paren(text))
        filled_rows = f"""(SELECT buyer AS customer_key, {moment} AS moment,
            {is_refusal} AS is_refusal, {sort_key} AS sort_key, {cell} AS cell
            FROM _sg_lines WHERE {sort_key} <> '') AS filled"""
        ctes[f"_latest_{index}"] = transpile_query(build_latest_value_query(filled_rows), dialect)
    return ctes


def _add_minute_of_day(columns: ColumnReader, name: str) -> exp.Expr:
    """Add the minutes since midnight in a timestamp or a 24-hour time, or 0 if there is no time."""
    stages, text = columns.stages, columns.read_text(name)
    template = "CASE WHEN $x LIKE '%:%' THEN SUBSTR('0' || $x, INSTR($x, ':') - 1) ELSE '00:00' END"
    time = stages.add_column("normalized", name, build_sql(template, x=text), "time")
    is_invalid = build_sql(
        "LENGTH($time) < 5 OR TRIM(SUBSTR($time, 1, 5), $digits) <> ':' OR LOWER($time) LIKE '%m%'",
        time=time,
        digits=string.digits,
    )
    stages.add_check("times", is_invalid, f"Column {quote_text(name)} must hold 24-hour times")
    minutes = build_sql(
        "CAST(SUBSTR($time, 1, 2) AS DOUBLE) * $per_hour + CAST(SUBSTR($time, 4, 2) AS DOUBLE)",
        time=time,
        per_hour=MINUTES_PER_HOUR,
    )
    return stages.add_column("times", name, minutes, "minute")
