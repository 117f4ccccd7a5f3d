"""The outermost SELECT: the source table's columns, then the added ones, and no working column."""

import textwrap
from collections.abc import Mapping, Sequence

from sqlglot import exp

from segmentation.exports.sql.layout import (
    MAX_LINE_WIDTH,
    Lines,
    format_columns,
    format_expression,
    format_select,
    format_with,
    indent_lines,
    join_with_commas,
    wrap_lines,
)
from segmentation.exports.sql.stages import SOURCE_ALIAS, Stages


def build_final_select(
    stages: Stages,
    earlier_ctes: dict[str, Lines],
    added_columns: Mapping[str, exp.Expr],
    kept_names: Sequence[str] | None,
) -> Lines:
    """Return the whole query.

    `added_columns` are by their quoted names. `kept_names` are the source columns to return,
    or None for all of them.
    """
    if stages.dialect.except_keyword is None:
        return format_with(earlier_ctes, _build_lateral_select(stages, added_columns, kept_names))
    ctes = stages.build_ctes(keeps_source=True)
    if kept_names is None:
        aliases = textwrap.wrap(", ".join(stages.aliases), MAX_LINE_WIDTH)
        kept = [[f"* {stages.dialect.except_keyword} (", *indent_lines(aliases), ")"]]
    else:
        kept = [[stages.dialect.render_column(name)] for name in kept_names]
    added = format_columns(added_columns, stages.dialect)
    if stages.dialect.name == "spark":
        # Without INLINE, Spark substitutes every stage into a later filter, and runs out of memory.
        added = [["INLINE(ARRAY(STRUCT(", *indent_lines(join_with_commas(added)), ")))"]]
    select = format_select([*kept, *added], f"FROM {list(ctes)[-1]}")
    return format_with(earlier_ctes | ctes, select)


def _build_lateral_select(
    stages: Stages, added_columns: Mapping[str, exp.Expr], kept_names: Sequence[str] | None
) -> Lines:
    """Compute the stages in a subquery per row, for an engine that has no SELECT * EXCEPT."""
    dialect = stages.dialect
    ctes = stages.build_ctes(is_lateral=True)
    if dialect.name == "sqlite":
        # SQLite's only lateral join is to a table function, so the row passes through JSON.
        values = [format_expression(value, dialect) for value in added_columns.values()]
        inner = [wrap_lines("JSON_ARRAY(JSON_ARRAY(", ["", *join_with_commas(values), ""], "))")]
        added = [
            [f"labels.value ->> {index} AS {name}"] for index, name in enumerate(added_columns)
        ]
        opening, closing = "CROSS JOIN JSON_EACH((", ")) AS labels"
    else:
        inner = format_columns(added_columns, dialect)
        added = [["labels.*"]]
        opening, closing = "CROSS JOIN LATERAL (", ") AS labels"
    subquery = format_with(ctes, format_select(inner, f"FROM {list(ctes)[-1]}"))
    kept_columns = ["*"] if kept_names is None else map(dialect.render_column, kept_names)
    kept = [[f"{SOURCE_ALIAS}.{column}"] for column in kept_columns]
    from_clause = f"FROM {stages.source} AS {SOURCE_ALIAS}"
    return format_select([*kept, *added], from_clause, opening, *subquery, closing)
