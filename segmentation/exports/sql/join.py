"""Joining the second table in SQL, by the query in `preprocessing.join_query`."""

from sqlglot import exp

from segmentation.common.formatting import quote_text
from segmentation.exports.sql import text_keys
from segmentation.exports.sql.columns import ColumnReader
from segmentation.exports.sql.dialects import Dialect
from segmentation.exports.sql.layout import Lines, format_columns, format_select, transpile_query
from segmentation.exports.sql.stages import SOURCE_ALIAS, Stages, format_checks
from segmentation.preprocessing.join_query import LEFT_KEYS, RIGHT_KEYS, build_matches_query
from segmentation.preprocessing.recipe import Join
from segmentation.preprocessing.sql_templates import build_sql
from segmentation.schema.consent.detection import JOIN_MATCH_COLUMN
from segmentation.schema.schema import Schema

JOINED_TABLE = "_joined"


def build_join_tables(left: str, right: str, join: Join, dialect: Dialect) -> dict[str, Lines]:
    """Return the CTEs up to JOINED_TABLE: all of the table `left`, and the columns of `right`."""
    left_columns = ColumnReader(Stages(dialect, left, [], "left_"), Schema())
    left_keys = {
        "row_id": _build_row_id(left_columns.read_unchanged(join.on), dialect),
        "join_key": _read_join_key(left_columns, join.on, join),
    }
    ctes = left_columns.stages.build_table(LEFT_KEYS, left_keys, "GROUP BY 1, 2")

    right_columns = ColumnReader(Stages(dialect, right, [], "right_"), Schema())
    values = {
        f"value_{index}": right_columns.read_unchanged(name)
        for index, name in enumerate(join.columns)
    }
    right_key = _read_join_key(right_columns, join.their_id, join)
    ctes |= right_columns.stages.build_table(RIGHT_KEYS, {"join_key": right_key} | values)

    ctes["_matches"] = transpile_query(build_matches_query(list(values)), dialect)
    message = f"The second table has an id on several rows of {quote_text(join.their_id)}"
    check = format_checks([(build_sql("match_count > 1"), message)], dialect)
    ctes["_unique_matches"] = format_select([["*"]], "FROM _matches", *check)

    added: dict[str, exp.Expr] = {
        dialect.render_column(name): exp.column(value, "matches")
        for name, value in zip(join.columns.values(), values, strict=True)
    }
    if join.marks_matches:
        is_listed = build_sql("CASE WHEN matches.row_id IS NULL THEN '' ELSE 'yes' END")
        added[dialect.render_column(JOIN_MATCH_COLUMN)] = is_listed
    left_id = exp.Var(this=f"{SOURCE_ALIAS}.{dialect.render_column(join.on)}")
    row_id = dialect.render(_build_row_id(left_id, dialect))
    ctes[JOINED_TABLE] = format_select(
        [[f"{SOURCE_ALIAS}.*"], *format_columns(added, dialect)],
        f"FROM {left} AS {SOURCE_ALIAS}",
        f"LEFT JOIN _unique_matches AS matches ON matches.row_id = {row_id}",
    )
    return ctes


def _build_row_id(left_id: exp.Expr, dialect: Dialect) -> exp.Expr:
    """Identify a left row by the exact text of its id, because a table has no row numbers."""
    text = build_sql("CAST($id AS TEXT)", id=left_id)
    return dialect.fill_template(dialect.binary_collation, text)


def _read_join_key(columns: ColumnReader, name: str, join: Join) -> exp.Expr:
    build_key = text_keys.build_loose_key if join.loose else text_keys.build_person_key
    return build_key(columns.read_id_key(name), columns.dialect)
