"""Expression builders that sqlglot's own would make longer, deeper or less portable."""

from collections.abc import Iterable, Sequence
from itertools import batched

from sqlglot import exp

from segmentation.exports.sql.dialects import Dialect
from segmentation.preprocessing.sql_templates import (
    TemplateArgument,
    build_call,
    chain_operands,
    to_literal,
)

# SQLite and DuckDB refuse an expression 1,000 levels deep, and Spark's stack overflows sooner.
_MAX_CHAIN_LENGTH = 150


def chain_terms(operator: type[exp.Binary], terms: Iterable[exp.Expr]) -> exp.Expr:
    """Join `terms` with `operator` from left to right, in parenthesized groups if they are many."""
    groups = [
        chain_operands(operator, group) for group in batched(terms, _MAX_CHAIN_LENGTH, strict=False)
    ]
    if len(groups) == 1:
        return groups[0]
    return chain_operands(operator, (exp.Paren(this=group) for group in groups))


def subtract_constant(value: exp.Expr, constant: float) -> exp.Expr:
    """Return `value - constant`, without a double negative or a zero term."""
    if constant == 0:
        return value.copy()
    operator = exp.Sub if constant > 0 else exp.Add
    return operator(this=value.copy(), expression=to_literal(abs(constant)))


def divide_doubles(dividend: TemplateArgument, divisor: TemplateArgument) -> exp.Expr:
    """Return `dividend / divisor` with no cast, for a dividend that is a double already."""
    return exp.Div(this=to_literal(dividend), expression=to_literal(divisor), typed=True)


def build_least(values: Sequence[TemplateArgument], dialect: Dialect) -> exp.Expr:
    """Return the smallest of `values`, without the tests for NULL that sqlglot would add."""
    if len(values) == 1:
        return to_literal(values[0])
    return build_call("MIN" if dialect.name == "sqlite" else "LEAST", *values)


def build_greatest(values: Sequence[TemplateArgument], dialect: Dialect) -> exp.Expr:
    """Return the largest of two or more `values`, none of which is NULL."""
    return build_call("MAX" if dialect.name == "sqlite" else "GREATEST", *values)


def build_lookup(
    key: exp.Expr,
    results: Iterable[tuple[TemplateArgument, TemplateArgument]],
    default: TemplateArgument | None = None,
) -> exp.Expr:
    """Return `CASE key WHEN ... END` for pairs of a key's value and its result."""
    branches = [
        exp.If(this=to_literal(value), true=to_literal(result)) for value, result in results
    ]
    otherwise = None if default is None else to_literal(default)
    return exp.Case(this=key.copy(), ifs=branches, default=otherwise)
