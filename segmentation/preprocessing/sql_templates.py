"""Builders of sqlglot trees from trusted templates. User text is only inserted as a literal."""

from collections.abc import Iterable
from functools import cache, reduce

import sqlglot
from sqlglot import exp

TemplateArgument = exp.Expr | str | int | float


@cache
def _parse_template(template: str) -> exp.Expr:
    return sqlglot.parse_one(template, read="duckdb")


def build_sql(template: str, **arguments: TemplateArgument | Iterable[str]) -> exp.Expr:
    """Parse the DuckDB `template`, and replace each `$name` placeholder with its argument.

    A collection of strings is sorted, and becomes the list of an `IN ($name)`.
    """

    def substitute_placeholder(node: exp.Expr) -> exp.Expr:
        if not isinstance(node, exp.Placeholder):
            return node
        argument = arguments[node.name]
        if isinstance(argument, exp.Expr | str | int | float):
            return to_literal(argument)
        return exp.Tuple(expressions=[to_literal(string) for string in sorted(argument)])

    tree = _parse_template(template).transform(substitute_placeholder)
    # Flatten `IN ((a, b))` to `IN (a, b)`.
    for predicate in tree.find_all(exp.In):
        if predicate.expressions and isinstance(predicate.expressions[0], exp.Tuple):
            predicate.set("expressions", predicate.expressions[0].expressions)
    return tree


def to_literal(value: TemplateArgument) -> exp.Expr:
    """Convert a Python `value` to a SQL literal. An expression is copied."""
    if isinstance(value, float):
        # With an exponent, every engine reads a double; without one, some read a short decimal.
        digits = repr(abs(float(value))).removesuffix(".0").replace("e+", "e")
        literal = exp.Literal(this=digits if "e" in digits else digits + "e0", is_string=False)
        return exp.paren(exp.Neg(this=literal)) if value < 0 else literal
    return value.copy() if isinstance(value, exp.Expr) else exp.convert(value)


def build_call(function: str, *arguments: TemplateArgument) -> exp.Expr:
    """Build a call to `function`, which sqlglot does not translate between dialects."""
    return exp.Anonymous(this=function, expressions=list(map(to_literal, arguments)))


def build_case(
    cases: Iterable[tuple[exp.Expr, TemplateArgument]], default: TemplateArgument | None = None
) -> exp.Expr:
    """Build a CASE from (condition, result) pairs. It has no ELSE if `default` is None."""
    branches = [exp.If(this=condition, true=to_literal(result)) for condition, result in cases]
    return exp.Case(ifs=branches, default=None if default is None else to_literal(default))


def chain_operands(operator: type[exp.Binary], operands: Iterable[exp.Expr]) -> exp.Expr:
    """Combine `operands` with `operator`, from left to right."""
    return reduce(lambda left, right: operator(this=left, expression=right), operands)
