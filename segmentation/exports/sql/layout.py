"""Formatting SQL for a reader: one column, CASE branch or term of a sum per line.

SQL is passed around as a list of lines, and is never split again. A newline in a user's text
therefore stays inside its line, and is never indented.
"""

from collections.abc import Iterable, Mapping, Sequence

import sqlglot
from sqlglot import exp

from segmentation.exports.sql.dialects import Dialect

type Lines = list[str]

MAX_LINE_WIDTH = 120
_OPERATORS: dict[type[exp.Expr], str] = {
    exp.Add: "+",
    exp.DPipe: "||",
    exp.And: "AND",
    exp.Or: "OR",
}


def indent_lines(lines: Iterable[str]) -> Lines:
    """Return `lines` one level deeper."""
    return [f"  {line}" for line in lines]


def wrap_lines(prefix: str, lines: Lines, suffix: str = "") -> Lines:
    """Return `lines` with `prefix` before the first and `suffix` after the last."""
    lines = [prefix + lines[0], *lines[1:]]
    return [*lines[:-1], lines[-1] + suffix]


def join_with_commas(items: Sequence[Lines]) -> Lines:
    """Return the lines of all `items`, with a comma after each item but the last."""
    separated = [line for item in items[:-1] for line in wrap_lines("", item, ",")]
    return [*separated, *items[-1]]


def format_expression(expression: exp.Expr, dialect: Dialect) -> Lines:
    """Return `expression` on one line if it fits, or else on a line per branch or term."""
    text = dialect.render(expression)
    if len(text) <= MAX_LINE_WIDTH:
        return [text]
    if isinstance(expression, exp.Case):
        return _format_case(expression, dialect)
    if isinstance(expression, exp.Paren):
        return ["(", *indent_lines(format_expression(expression.this, dialect)), ")"]
    if isinstance(expression, exp.Anonymous) and expression.name in ("LEAST", "MIN"):
        arguments = [format_expression(argument, dialect) for argument in expression.expressions]
        return [f"{expression.name}(", *indent_lines(join_with_commas(arguments)), ")"]
    if operator := _OPERATORS.get(type(expression)):
        first, *others = expression.flatten(unnest=False)
        lines = format_expression(first, dialect)
        for term in others:
            lines += wrap_lines(f"{operator} ", format_expression(term, dialect))
        return lines
    return [text]


def _format_case(case: exp.Case, dialect: Dialect) -> Lines:
    branches = [
        f"WHEN {dialect.render(branch.this)} THEN {dialect.render(branch.args['true'])}"
        for branch in case.args["ifs"]
    ]
    if default := case.args.get("default"):
        branches += wrap_lines("ELSE ", format_expression(default, dialect))
    header = f"CASE {dialect.render(case.this)}" if case.this else "CASE"
    return [header, *indent_lines(branches), "END"]


def format_columns(columns: Mapping[str, exp.Expr], dialect: Dialect) -> list[Lines]:
    """Return `expression AS alias` for each column. The keys of `columns` are rendered aliases."""
    return [
        wrap_lines("", format_expression(expression, dialect), f" AS {alias}")
        for alias, expression in columns.items()
    ]


def format_select(columns: Sequence[Lines], *clauses: str) -> Lines:
    """Return a SELECT of `columns`, followed by the lines in `clauses`."""
    return ["SELECT", *indent_lines(join_with_commas(columns)), *clauses]


def format_with(ctes: Mapping[str, Lines], select: Lines) -> Lines:
    """Return `select` after a WITH clause that defines `ctes`, if there are any."""
    if not ctes:
        return select
    definitions = [[f"{name} AS (", *indent_lines(body), ")"] for name, body in ctes.items()]
    return [*wrap_lines("WITH ", join_with_commas(definitions)), *select]


def transpile_query(duckdb_query: str, dialect: Dialect) -> Lines:
    """Translate and format a query that contains no user text."""
    query = sqlglot.parse_one(duckdb_query, read="duckdb")
    return query.sql(dialect.name, pretty=True, max_text_width=MAX_LINE_WIDTH).split("\n")
