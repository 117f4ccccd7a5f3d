"""The SQL that differs between database engines, where sqlglot cannot translate it."""

import re
from dataclasses import dataclass

from sqlglot import exp

from segmentation.common.errors import SegmentationError
from segmentation.parsing.arrow_strings import WHITESPACE

# BigQuery's loader (character map V2) replaces these characters in column names.
_BIGQUERY_COLUMN_CHARACTERS = str.maketrans(dict.fromkeys('!"$()*,./;?@[\\]^`{}~', "_"))
_ESCAPED_WHITESPACE = "'" + "".join(f"\\u{ord(space):04x}" for space in WHITESPACE) + "'"


@dataclass(frozen=True, kw_only=True)
class Dialect:
    """One engine's templates, in which `$x` is the operand.

    The templates that take a column must compile when it is text, so that the query's own check
    reports the column's name before a cast fails.
    """

    name: str
    # Conditions on a column's type.
    is_not_number: str
    is_not_date: str
    is_float: str
    has_time_zone: str = "FALSE"
    # True for a zoned timestamp in a session that is not in UTC. None if the query cannot tell.
    is_outside_utc: str | None = None
    # A double, with NULL for NaN.
    to_number: str
    # Days since 1970-01-01.
    to_days: str
    # Text as Python writes a typed value: no ".0" after a float, no time at midnight, no NaN.
    to_text: str
    # A string of the characters in WHITESPACE.
    spaces: str = _ESCAPED_WHITESPACE
    # Text that compares and sorts by code point.
    binary_collation: str = "$x"
    # A check is a CASE with `raise_error` in each WHEN and `check_passed` in its ELSE.
    raise_error: str = "ERROR($x)"
    check_passed: str = "TRUE"
    check_wrapper: tuple[str, str] = "", ""
    # The keyword in SELECT * EXCEPT (...). None if the engine has none.
    except_keyword: str | None = "EXCEPT"
    # Stops the planner from inlining a CTE's expressions into each use of them.
    optimization_fence: str | None = None

    def render(self, expression: exp.Expr) -> str:
        """Return `expression` as SQL on one line."""
        return expression.sql(self.name)

    def fill_template(self, template: str, operand: exp.Expr) -> exp.Expr:
        """Return a node that renders as `template`, with `operand` in place of `$x`."""
        # The operand stays in the tree as an unrendered child, so that `find_all` sees its columns.
        return exp.Var(this=template.replace("$x", self.render(operand)), operand=operand.copy())

    def get_stored_name(self, column_name: str) -> str:
        """Return the name under which the engine stores a column."""
        if self.name == "bigquery":
            return column_name.translate(_BIGQUERY_COLUMN_CHARACTERS)
        return self._fold_case(column_name)

    def get_column(self, name: str, table_alias: str) -> exp.Expr:
        """Return a reference to the column `name` of the only table in scope, `table_alias`."""
        identifier = self._quote_identifier(self.get_stored_name(name))
        # SQLite reads an unqualified name that matches no column as a string.
        return exp.column(identifier, table_alias if self.name == "sqlite" else None)

    def render_column(self, name: str) -> str:
        """Return the column `name` as quoted SQL."""
        return self.render(self._quote_identifier(self.get_stored_name(name)))

    def quote_table(self, name: str) -> str:
        """Return the table `name`, which may be qualified, with each part quoted."""
        parts = name.split(".")
        if len(parts) > len(("catalog", "schema", "table")) or not all(parts):
            raise SegmentationError(
                f'table is {name!r}. Name the table like "customers" or "crm.customers".',
                code="invalid_table_name",
                values={"table": name},
            )
        identifiers = (self._quote_identifier(self._fold_case(part)) for part in parts)
        return ".".join(map(self.render, identifiers))

    def _fold_case(self, name: str) -> str:
        # Snowflake stores an unquoted name in upper case.
        if self.name == "snowflake" and re.fullmatch(r"[A-Za-z_][A-Za-z0-9_$]*", name):
            return name.upper()
        return name

    def _quote_identifier(self, name: str) -> exp.Identifier:
        if self.name == "spark" and "${" in name:
            raise SegmentationError(
                f'Spark cannot quote the name {name!r}, because it contains "${{". Rename it.',
                code="unquotable_name",
                values={"name": name},
            )
        return exp.to_identifier(name, quoted=True)


_SQLITE = Dialect(
    name="sqlite",
    is_not_number="TYPEOF($x) IN ('text', 'blob')",
    # DATE reads a number as a Julian day, and rolls 30 February over, so compare with the input.
    is_not_date=(
        "(DATE($x) IS NULL OR DATE(SUBSTR($x, 1, 10), '+0 days') IS NOT SUBSTR($x, 1, 10))"
    ),
    is_float="TYPEOF($x) = 'real'",
    to_number="CAST($x AS REAL)",
    to_days="(JULIANDAY(SUBSTR($x, 1, 10)) - 2440587.5)",
    to_text="CAST(IIF(TYPEOF($x) = 'real' AND $x = ROUND($x), CAST($x AS INT), $x) AS TEXT)",
    spaces=f"CHAR({', '.join(str(ord(space)) for space in WHITESPACE)})",
    binary_collation="$x COLLATE BINARY",
    # SQLite has no function that raises an error, but it quotes an invalid JSON path in one.
    raise_error="$x",
    check_passed="'$'",
    check_wrapper=("JSON_EXTRACT('true', ", ")"),
    except_keyword=None,
    optimization_fence="LIMIT -1 OFFSET 0",
)
_DUCKDB = Dialect(
    name="duckdb",
    is_not_number="NOT CAN_CAST_IMPLICITLY($x, 0e0)",
    is_not_date="TYPEOF($x) !~ 'DATE|TIMESTAMP.*'",
    is_float="TYPEOF($x) IN ('FLOAT', 'DOUBLE')",
    has_time_zone="TYPEOF($x) LIKE '%ZONE'",
    is_outside_utc="TYPEOF($x) LIKE '%ZONE' AND $x::TEXT NOT LIKE '%+00'",
    to_number="NULLIF($x::DOUBLE, 'NaN')",
    to_days="(TRY_CAST($x AS DATE) - DATE '1970-01-01')",
    to_text=(
        "REGEXP_REPLACE($x::TEXT,"
        r" IF(TYPEOF($x) ~ 'FLOAT|DOUBLE|TIMESTAMP.*', '\.0$|-?nan| 00:00:00$', ''), '')"
    ),
    spaces=f"CONCAT({', '.join(f'CHR({ord(space)})' for space in WHITESPACE)})",
    except_keyword="EXCLUDE",
)
_POSTGRES = Dialect(
    name="postgres",
    is_not_number="PG_TYPEOF($x)::TEXT !~ 'int|real|double|numeric'",
    is_not_date="PG_TYPEOF($x)::TEXT !~ '^(date|timestamp)'",
    is_float="PG_TYPEOF($x)::TEXT ~ 'real|double'",
    has_time_zone="PG_TYPEOF($x) = 'timestamptz'::REGTYPE",
    is_outside_utc="PG_TYPEOF($x) = 'timestamptz'::REGTYPE AND $x::TEXT NOT LIKE '%+00'",
    to_number="NULLIF($x::FLOAT8, 'NaN')",
    to_days="($x::DATE - DATE '1970-01-01')",
    to_text=(
        "REGEXP_REPLACE($x::TEXT, CASE WHEN PG_TYPEOF($x)::TEXT ~ 'real|double|timestamp'"
        " THEN 'NaN| 00:00:00$' ELSE '' END, '')"
    ),
    spaces=f"E{_ESCAPED_WHITESPACE}",
    binary_collation='$x COLLATE "C"',
    # A failed cast quotes its input.
    raise_error="$x",
    check_passed="'true'",
    check_wrapper=("CAST(", " AS BOOLEAN)"),
    except_keyword=None,
    optimization_fence="OFFSET 0",
)
_SPARK = Dialect(
    name="spark",
    is_not_number="TYPEOF($x) NOT RLIKE 'int$|float|double|decimal'",
    is_not_date="TYPEOF($x) NOT RLIKE '^(date|timestamp)'",
    is_float="TYPEOF($x) IN ('float', 'double')",
    has_time_zone="TYPEOF($x) = 'timestamp'",
    to_number="NANVL(DOUBLE($x), NULL)",
    to_days="UNIX_DATE(TRY_CAST($x AS DATE))",
    # Spark casts a float from 1e7 on to text with an exponent.
    to_text=(
        "CASE WHEN TYPEOF($x) IN ('float', 'double')"
        " THEN FORMAT_NUMBER(NANVL(DOUBLE(STRING($x)), NULL), '0.###############')"
        " WHEN TYPEOF($x) LIKE 'timestamp%' THEN REGEXP_REPLACE(STRING($x), ' 00:00:00$', '')"
        " ELSE STRING($x) END"
    ),
    raise_error="RAISE_ERROR($x)",
)
_BIGQUERY = Dialect(
    name="bigquery",
    # A cast from any other type that is not numeric does not compile.
    is_not_number="TYPEOF($x) = 'STRING'",
    is_not_date="TYPEOF($x) NOT IN ('DATE', 'DATETIME', 'TIMESTAMP')",
    is_float="TYPEOF($x) IN ('FLOAT64', 'DOUBLE')",
    has_time_zone="TYPEOF($x) = 'TIMESTAMP'",
    # NaN does not equal itself.
    to_number="IF($x = $x, SAFE_CAST($x AS FLOAT64), NULL)",
    to_days="UNIX_DATE(SAFE_CAST($x AS DATE))",
    to_text=(
        "REGEXP_REPLACE(CAST($x AS STRING), IF(TYPEOF($x) = 'STRING', '^$', 'nan| 00:00:00$'), '')"
    ),
)
_SNOWFLAKE = Dialect(
    name="snowflake",
    is_not_number="TYPEOF($x::VARIANT) NOT IN ('INTEGER', 'DECIMAL', 'DOUBLE')",
    is_not_date="TYPEOF($x::VARIANT) NOT RLIKE 'DATE|TIMESTAMP.*'",
    is_float="TYPEOF($x::VARIANT) = 'DOUBLE'",
    has_time_zone="TYPEOF($x::VARIANT) = 'TIMESTAMP_LTZ'",
    to_number="NULLIF($x::DOUBLE, 'NaN'::DOUBLE)",
    to_days="($x::DATE - DATE '1970-01-01')",
    to_text=(
        "REGEXP_REPLACE($x::TEXT,"
        " IFF(TYPEOF($x::VARIANT) = 'VARCHAR', '^$', 'NaN| 00:00:00[.0]*$'), '')"
    ),
    raise_error="$x",
    check_passed="'true'",
    check_wrapper=("CAST(", " AS BOOLEAN)"),
    except_keyword="EXCLUDE",
)
_DIALECTS = {
    dialect.name: dialect
    for dialect in (_SQLITE, _DUCKDB, _POSTGRES, _SPARK, _BIGQUERY, _SNOWFLAKE)
}
DIALECTS = tuple(_DIALECTS)


def get_dialect(name: str) -> Dialect:
    """Return the dialect called `name`."""
    if name not in _DIALECTS:
        raise SegmentationError(
            f"dialect is {name!r}, but must be one of {', '.join(DIALECTS)}.",
            code="unknown_dialect",
            values={"dialect": name},
        )
    return _DIALECTS[name]
