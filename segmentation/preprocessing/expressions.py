"""Parser and compiler for the SQL expressions of filter conditions and derived columns.

The user's text is never executed. It is parsed, and a new syntax tree is built from an allowlist of
node types. That tree is evaluated in DuckDB and embedded in the exported SQL.
"""

import re
from collections.abc import Sequence
from contextlib import suppress
from typing import Literal, NamedTuple, Protocol

import sqlglot
from sqlglot import exp

from segmentation.common.errors import SegmentationError
from segmentation.common.formatting import format_list, quote_text
from segmentation.parsing.booleans import FALSE_TOKENS, TRUE_TOKENS
from segmentation.parsing.categories import list_case_variants, normalize_lookup_strings
from segmentation.parsing.dates import parse_unambiguous_date
from segmentation.parsing.headers import normalize_text
from segmentation.parsing.missing_values import MISSING_TOKENS
from segmentation.parsing.numbers import MAX_MAGNITUDE
from segmentation.preprocessing.sql_templates import build_case, build_sql, to_literal
from segmentation.schema.schema import Role

# "key" is text that is normalized for comparison (case and padding removed); "truth" is Boolean.
ValueType = Literal["number", "date", "text", "key", "truth"]

MAX_EXPRESSION_LENGTH = 4_000
# In a saved segmentation, `digest(column, 'salt')` replaces comparisons with customer ids.
DIGEST_FUNCTION = "digest"
DIGEST_LENGTH = 16
_DIGEST_PATTERN = re.compile(rf"(?i)'[0-9a-f]{{{DIGEST_LENGTH}}}'(, )?|{DIGEST_FUNCTION}\(")
# Some templates repeat their argument, so nesting them multiplies the node count.
_MAX_NODE_COUNT = 20_000
_MAX_TREE_DEPTH = 100
# A sum of more terms is compiled as a balanced tree.
_MAX_CHAINED_TERMS = 20
_MAX_ROUND_DECIMALS = 9
_TYPE_PRECEDENCE: tuple[ValueType, ...] = ("truth", "date", "number")
_COMPARISON_OPERATORS = {
    exp.EQ: "=",
    exp.NEQ: "<>",
    exp.LT: "<",
    exp.LTE: "<=",
    exp.GT: ">",
    exp.GTE: ">=",
}
_BINARY_TEMPLATES: dict[type[exp.Expr], str] = {
    exp.Add: "($a + $b)",
    exp.Sub: "($a - $b)",
    exp.Mul: "($a * $b)",
    exp.Div: "($a / NULLIF($b, 0))",
    exp.Least: "CASE WHEN $b < $a THEN $b ELSE COALESCE($a, $b) END",
    exp.Greatest: "CASE WHEN $b > $a THEN $b ELSE COALESCE($a, $b) END",
    exp.Nullif: "NULLIF($a, $b)",
}
_UNARY_TEMPLATES: dict[type[exp.Expr], str] = {
    exp.Neg: "(0 - $a)",
    exp.Abs: "ABS($a)",
    exp.Floor: "CAST(FLOOR($a) AS DOUBLE)",
    exp.Ceil: "CAST(CEIL($a) AS DOUBLE)",
    exp.Sqrt: "CASE WHEN $a >= 0 THEN SQRT($a) END",
    exp.Ln: "CASE WHEN $a > 0 THEN LN($a) END",
}
_ELAPSED_TIME_TEMPLATES = {
    "days_since": "($as_of - $a)",
    "years_since": "(($as_of - $a) / 365.25e0)",
}
ALLOWED_FUNCTIONS = (
    *("abs", "round", "floor", "ceil", "sqrt", "ln", "least", "greatest", "coalesce", "nullif"),
    *_ELAPSED_TIME_TEMPLATES,
)


class ColumnResolver(Protocol):
    """The source of an expression's column values and as-of date."""

    def get_role(self, name: str) -> Role: ...

    def build_value(self, name: str, value_type: ValueType, /) -> exp.Expr:
        """Build the SQL that reads the column `name` as `value_type`."""

    def build_as_of(self) -> exp.Expr:
        """Build the SQL for the as-of date, as a day number."""


class TypedExpression(NamedTuple):
    tree: exp.Expr
    value_type: ValueType


def parse_expression(text: str) -> exp.Expr:
    """Parse the user's `text` into a syntax tree, without validating its node types."""
    # Digests do not count towards the limit, since they are longer than most ids they replace.
    if (
        not isinstance(text, str)
        or len(text) > DIGEST_LENGTH * MAX_EXPRESSION_LENGTH
        or len(_DIGEST_PATTERN.sub("", text)) > MAX_EXPRESSION_LENGTH
    ):
        raise SegmentationError(
            f"An expression must be text of at most {MAX_EXPRESSION_LENGTH:,} characters.",
            code="expression_too_long",
            values={"limit": MAX_EXPRESSION_LENGTH},
        )
    try:
        # The SQLite dialect accepts identifiers in double quotes, backticks or square brackets.
        tree = sqlglot.parse_one(f"({text}\n)", read="sqlite", into=exp.Condition)
    except (sqlglot.errors.SqlglotError, RecursionError, ValueError) as error:
        raise SegmentationError(
            f"Cannot parse {quote_text(text, 200)}. Write it as in SQL, with text in single "
            "quotes, and double quotes around a column name that has spaces or symbols.",
            code="invalid_expression_syntax",
            values={"expression": text[:200]},
        ) from error
    return tree.unnest() if isinstance(tree, exp.Paren) else tree


def find_referenced_columns(text: str) -> list[str]:
    """Return the distinct column names in the expression `text`."""
    columns = parse_expression(text).find_all(exp.Column)
    return list(dict.fromkeys(column.name for column in columns))


def rename_column_references(text: str, old_name: str, new_name: str) -> str:
    """Replace the column `old_name` in `text`. Return `text` verbatim if it has no such column."""
    tree = exp.paren(parse_expression(text))
    references = [
        column
        for column in tree.find_all(exp.Column)
        if normalize_text(column.name) == normalize_text(old_name)
    ]
    for reference in references:
        reference.replace(exp.column(new_name, quoted=True))
    return str(tree.this.sql()) if references else text


def find_elapsed_time_columns(text: str) -> list[str]:
    """Return the columns that `text` passes to `days_since` or `years_since`."""
    return [
        column.name
        for call in parse_expression(text).find_all(exp.Anonymous)
        if call.name.lower() in _ELAPSED_TIME_TEMPLATES
        for column in call.find_all(exp.Column)
    ]


def compile_condition(text: str, resolver: ColumnResolver) -> exp.Expr:
    """Compile `text` to SQL that is 1 where the condition is true, and 0 where false or NULL."""
    return build_case([(_compile_text(text, resolver, "truth").tree, 1)], 0)


def compile_derived_column(text: str, resolver: ColumnResolver) -> TypedExpression:
    """Compile `text` to a number or text expression. A condition becomes 1, 0 or NULL."""
    compiled = _compile_text(text, resolver, None)
    if compiled.value_type == "date":
        raise SegmentationError(
            f"{quote_text(text, 200)} is a date. Put it inside days_since(...).",
            code="derived_column_is_date",
            values={"expression": text[:200]},
        )
    if compiled.value_type == "truth":
        template = "CAST(CASE WHEN $condition THEN 1 WHEN NOT $condition THEN 0 END AS DOUBLE)"
        return TypedExpression(build_sql(template, condition=compiled.tree), "number")
    return compiled


def _compile_text(
    text: str, resolver: ColumnResolver, value_type: ValueType | None
) -> TypedExpression:
    """Compile `text` as `value_type`, or as its inferred type if that is None."""
    compiler = _Compiler(resolver)
    tree = parse_expression(text)
    try:
        value_type = value_type or compiler.infer_type(tree)
        return TypedExpression(compiler.compile_node(tree, value_type), value_type)
    except RecursionError as error:
        raise SegmentationError(
            f"{quote_text(text)} is nested too deeply. Split it into several derived columns.",
            code="expression_too_complex",
            values={"expression": text[:60]},
        ) from error


def _list_branch_values(node: exp.Expr) -> list[exp.Expr]:
    """Return the arguments of a COALESCE, or the THEN and ELSE values of a CASE."""
    if isinstance(node, exp.Coalesce):
        return [node.this, *node.expressions]
    values = [branch.args["true"] for branch in node.args["ifs"]]
    if default := node.args.get("default"):
        values.append(default)
    return values


class _Compiler:
    """Translates a parsed expression into a tree of allowed nodes.

    A `_compile_*` method returns None if it does not support the node as the requested type.
    """

    def __init__(self, resolver: ColumnResolver) -> None:
        self._resolver = resolver

    def infer_type(self, node: exp.Expr) -> ValueType:
        """Return the type of `node` in isolation. Its context may cast a column to another."""
        match node:
            case exp.Paren() | exp.Lower() | exp.Upper() | exp.Trim():
                return self.infer_type(node.this)
            case exp.Column():
                role = self._resolver.get_role(node.name)
                return role if role in ("number", "date") else "text"
            case exp.Literal():
                return "text" if node.is_string else "number"
            case exp.Anonymous() if node.name.lower() == DIGEST_FUNCTION:
                return "text"
            case exp.Cast() if node.to.is_type("date"):
                return "date"
            case exp.Add() if _is_long_sum(node):
                return "number"
            case exp.Add() | exp.Sub():
                operand_types = [self.infer_type(node.this), self.infer_type(node.expression)]
                # A string literal on the right is parsed as a second date.
                is_date = operand_types.count("date") == 1 and not node.expression.is_string
                return "date" if is_date else "number"
            case exp.Coalesce() | exp.Case():
                return self._infer_common_type(_list_branch_values(node), "text")
            case exp.Predicate() | exp.Connector() | exp.Not() | exp.Boolean():
                return "truth"
        return "number"

    def _infer_common_type(self, nodes: Sequence[exp.Expr], default: ValueType) -> ValueType:
        """Return the highest-precedence type of `nodes`, or `default` if all are text or NULL."""
        types = {self.infer_type(node) for node in nodes if not isinstance(node, exp.Null)}
        return next((value_type for value_type in _TYPE_PRECEDENCE if value_type in types), default)

    def compile_node(self, node: exp.Expr, value_type: ValueType) -> exp.Expr:
        """Compile `node` as `value_type`, or raise an error if that is not supported."""
        tree = self._compile_primary(node, value_type) or self._compile_branches(node, value_type)
        if tree is None and value_type == "truth":
            tree = self._compile_predicate(node)
        elif tree is None and value_type in ("number", "date"):
            tree = self._compile_arithmetic(node, value_type)
        if tree is None:
            raise _build_unsupported_error(node, value_type)
        _validate_tree_size(tree)
        return tree

    def _compile_primary(self, node: exp.Expr, value_type: ValueType) -> exp.Expr | None:
        """Compile a column, a literal, or a wrapper around a single value."""
        match node, value_type:
            case exp.Paren(), _:
                return self.compile_node(node.this, value_type)
            case exp.Null(), _:
                return build_sql("CAST(NULL AS DOUBLE)") if value_type == "number" else exp.null()
            case exp.Column(), "truth" if not node.table:
                return build_sql(
                    "CASE WHEN $key IN ($yes) THEN TRUE WHEN $key IN ($no) THEN FALSE END",
                    key=self._resolver.build_value(node.name, "key"),
                    yes=TRUE_TOKENS,
                    no=FALSE_TOKENS,
                )
            case exp.Column(), _ if not node.table:
                return self._resolver.build_value(node.name, value_type)
            case exp.Lower() | exp.Upper() | exp.Trim(), "key" if not node.expression:
                return self.compile_node(node.this, value_type)
            case exp.Anonymous(expressions=[value, exp.Literal() as salt]), "key":
                if node.name.lower() == DIGEST_FUNCTION:
                    return self._compile_digest(value, salt.name)
            case exp.Boolean(), "truth":
                return exp.Boolean(this=bool(node.this))
            case exp.Cast(), "date" if node.to.is_type("date"):
                return self.compile_node(node.this, value_type)
            case exp.Literal(), "date":
                return to_literal(float(parse_unambiguous_date(node.name)))
            case exp.Literal(), "number":
                return build_sql("CAST($value AS DOUBLE)", value=_parse_number_literal(node.name))
            case exp.Literal(), "text":
                return to_literal(node.name)
            case exp.Literal(), "key":
                return to_literal(normalize_lookup_strings([node.name])[0])
        return None

    def _compile_digest(self, value: exp.Expr, salt: str) -> exp.Expr:
        if self.infer_type(value) == "number":
            number = self.compile_node(value, "number")
            key = build_sql("CAST(CAST($number AS BIGINT) AS TEXT)", number=number)
        else:
            key = self.compile_node(value, "key")
        template = "SUBSTR(MD5($salt || $key), 1, $length)"
        return build_sql(template, salt=salt, key=key, length=DIGEST_LENGTH)

    def _compile_branches(self, node: exp.Expr, value_type: ValueType) -> exp.Expr | None:
        """Compile a COALESCE or a CASE. COALESCE treats empty text as NULL."""
        if not isinstance(node, exp.Coalesce | exp.Case):
            return None
        values = [self.compile_node(value, value_type) for value in _list_branch_values(node)]
        if isinstance(node, exp.Coalesce):
            nullable = "NULLIF($value, '')" if value_type in ("text", "key") else "$value"
            tree = values.pop()
            for value in reversed(values):
                tree = build_sql(f"COALESCE({nullable}, $fallback)", value=value, fallback=tree)
            return tree
        conditions = [branch.this for branch in node.args["ifs"]]
        if node.this:
            conditions = [node.this.eq(operand) for operand in conditions]
        conditions = [self.compile_node(condition, "truth") for condition in conditions]
        default = values.pop() if len(values) > len(conditions) else None
        return build_case(zip(conditions, values, strict=True), default)

    def _compile_predicate(self, node: exp.Expr) -> exp.Expr | None:
        match node:
            case exp.And() | exp.Or():
                terms = [self.compile_node(term, "truth") for term in node.flatten(unnest=False)]
                tree = _build_balanced_tree(f"($a {node.key} $b)", terms)
            case exp.Not():
                tree = build_sql("NOT $a", a=self.compile_node(node.this, "truth"))
            case exp.Between():
                lower_bound = node.this >= node.args["low"]
                upper_bound = node.this <= node.args["high"]
                tree = self.compile_node(exp.And(this=lower_bound, expression=upper_bound), "truth")
            case exp.In() if node.expressions:
                tree = self._compile_membership(node.this, node.expressions)
            case exp.EQ():
                tree = self._compile_membership(node.this, [node.expression])
            case exp.NEQ():
                equality = self._compile_membership(node.this, [node.expression])
                tree = build_sql("NOT ($a)", a=equality)
            case exp.Is() if isinstance(node.expression, exp.Null):
                value_type = self._infer_common_type([node.this], "key")
                is_text = value_type == "key"
                template = "COALESCE($value, '') IN ($missing)" if is_text else "($value) IS NULL"
                value = self.compile_node(node.this, value_type)
                tree = build_sql(template, value=value, missing=MISSING_TOKENS)
            case exp.Like() | exp.ILike() if node.expression.is_string:
                tree = self._compile_like(node.this, node.expression.name)
            case exp.Binary() if type(node) in _COMPARISON_OPERATORS:
                value_type = self._infer_common_type([node.this, node.expression], "number")
                tree = build_sql(
                    f"($a) {_COMPARISON_OPERATORS[type(node)]} ($b)",
                    a=self.compile_node(node.this, value_type),
                    b=self.compile_node(node.expression, value_type),
                )
            case _:
                return None
        if node.args.get("negate"):
            tree = build_sql("NOT ($a)", a=tree)
        return exp.paren(tree)

    def _compile_membership(self, value: exp.Expr, options: Sequence[exp.Expr]) -> exp.Expr:
        """Compile `value IN (options)`. Text, except a digest, also matches its case variants."""
        value_type = self._infer_common_type([value, *options], "key")
        compiled_options = [self.compile_node(option, value_type) for option in options]
        if value_type == "key" and not isinstance(value, exp.Anonymous):
            strings = [option.name for option in options if option.is_string]
            variants = [variant for string in strings for variant in list_case_variants(string)]
            compiled_options += map(to_literal, dict.fromkeys(normalize_lookup_strings(variants)))
        return exp.In(
            this=exp.paren(self.compile_node(value, value_type)),
            expressions=list(dict.fromkeys(compiled_options)),
        )

    def _compile_like(self, value: exp.Expr, pattern: str) -> exp.Expr:
        if "\\" in pattern:
            raise SegmentationError(
                "A LIKE pattern cannot contain a backslash, since databases interpret it "
                "differently. Use _ to match it.",
                code="backslash_in_like_pattern",
            )
        key = self.compile_node(value, "key")
        variants = dict.fromkeys(normalize_lookup_strings([pattern, *list_case_variants(pattern)]))
        matches = [build_sql("$key LIKE $text", key=key, text=variant) for variant in variants]
        return exp.or_(*matches)

    def _compile_arithmetic(self, node: exp.Expr, value_type: ValueType) -> exp.Expr | None:
        """Compile an arithmetic operator or a numeric function. Dates are day numbers."""
        if self.infer_type(node) != value_type:
            return None
        if template := _BINARY_TEMPLATES.get(type(node)):
            return self._compile_binary(node, template)
        if type(node) in _UNARY_TEMPLATES and len(list(node.iter_expressions())) == 1:
            return build_sql(_UNARY_TEMPLATES[type(node)], a=self.compile_node(node.this, "number"))
        if isinstance(node, exp.Round):
            decimals = node.args.get("decimals") or exp.Literal.number(0)
            if decimals.is_int and abs(int(decimals.to_py())) <= _MAX_ROUND_DECIMALS:
                return build_sql(
                    "(SIGN($a) * FLOOR(ABS($a) * $scale + 0.5e0) / $scale)",
                    a=self.compile_node(node.this, "number"),
                    scale=10.0 ** int(decimals.to_py()),
                )
        if isinstance(node, exp.Anonymous) and len(node.expressions) == 1:
            template = _ELAPSED_TIME_TEMPLATES.get(node.name.lower())
            if template:
                day = self.compile_node(node.expressions[0], "date")
                return build_sql(template, a=day, as_of=self._resolver.build_as_of())
        return None

    def _compile_binary(self, node: exp.Expr, template: str) -> exp.Expr:
        """Fold the operands of `node` with `template`. LEAST and GREATEST take any number."""
        if _is_long_sum(node):
            terms = [self.compile_node(term, "number") for term in node.flatten(unnest=False)]
            return _build_balanced_tree(template, terms)

        def compile_operand(operand: exp.Expr) -> exp.Expr:
            if not isinstance(node, exp.Add | exp.Sub):
                return self.compile_node(operand, "number")
            if operand.is_string:
                return self.compile_node(operand, "date")
            return self.compile_node(operand, self._infer_common_type([operand], "number"))

        tree = compile_operand(node.this)
        for operand in [node.expression] if node.expression else node.expressions:
            tree = build_sql(template, a=tree, b=compile_operand(operand))
            _validate_tree_size(tree)
        return tree


def _is_long_sum(node: exp.Expr) -> bool:
    return isinstance(node, exp.Add) and len(list(node.flatten(unnest=False))) > _MAX_CHAINED_TERMS


def _build_balanced_tree(template: str, terms: Sequence[exp.Expr]) -> exp.Expr:
    """Combine `terms` pairwise with `template`. A long chain would nest too deeply for sqlglot."""
    if len(terms) == 1:
        return terms[0]
    middle = len(terms) // 2
    return build_sql(
        template,
        a=_build_balanced_tree(template, terms[:middle]),
        b=_build_balanced_tree(template, terms[middle:]),
    )


def _validate_tree_size(tree: exp.Expr) -> None:
    """Raise an error if `tree` is too deep, or has too many nodes once a database expands it."""
    node_count = 0
    stack = [(tree, 1, 1)]
    while stack:
        node, depth, copy_count = stack.pop()
        node_count += copy_count
        if node_count > _MAX_NODE_COUNT or depth > _MAX_TREE_DEPTH:
            raise SegmentationError(
                "The expression is too long, or nested too deeply. Split it into several derived "
                "columns.",
                code="expression_too_complex",
            )
        if isinstance(node, exp.Nullif):
            # NULLIF(a, b) is executed as CASE WHEN a = b THEN NULL ELSE a END.
            copy_count *= 2
        stack += [(child, depth + 1, copy_count) for child in node.iter_expressions()]


def _parse_number_literal(text: str) -> float:
    with suppress(ValueError):
        number = float(text)
        if abs(number) <= MAX_MAGNITUDE:
            return number
    raise SegmentationError(
        f"{quote_text(text)} is not a number, but is used as one.",
        code="invalid_number_literal",
        values={"value": text[:60]},
    )


def _build_unsupported_error(node: exp.Expr, value_type: ValueType) -> SegmentationError:
    expected_type = {"truth": "condition", "key": "text"}.get(value_type, value_type)
    type_phrase = "text" if expected_type == "text" else f"a {expected_type}"
    text = node.sql("sqlite")
    return SegmentationError(
        f"{quote_text(text, 100)} cannot be used as {type_phrase}. An expression may contain "
        "columns, numbers, 'text', + - * /, comparisons, AND, OR, NOT, IN, BETWEEN, LIKE, IS NULL, "
        f"CASE, and the functions {format_list(ALLOWED_FUNCTIONS, len(ALLOWED_FUNCTIONS))}.",
        code="unsupported_expression",
        values={"expression": text[:100], "expected_type": expected_type},
    )
