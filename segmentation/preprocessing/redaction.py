"""Redaction of customer ids and contact details in a recipe's steps, preserving their results.

`email NOT IN ('ann@x.test')` becomes `NOT DIGEST(email, '<salt>') IN ('<digest>')`.
"""

import hashlib
import re
from collections.abc import Set
from dataclasses import replace

from sqlglot import exp

from segmentation.parsing.categories import list_case_variants, normalize_lookup_strings
from segmentation.parsing.headers import normalize_header
from segmentation.parsing.missing_values import MISSING_ID_TOKENS
from segmentation.preprocessing.expressions import DIGEST_FUNCTION, DIGEST_LENGTH, parse_expression
from segmentation.preprocessing.recipe import Recipe, Step
from segmentation.schema import roles
from segmentation.schema.schema import Schema

_EMAIL_OR_PHONE_PATTERN = re.compile(rf"^[^\s@%]+@[^\s@%]+\.[^\s@%]+$|{roles.PHONE_PATTERN}")


def redact_recipe(recipe: Recipe, schema: Schema) -> Recipe:
    """Replace each literal that a step compares with an id or free-text column by its digest."""
    personal_columns = find_personal_columns(recipe, schema)

    def redact_steps(steps: tuple[Step, ...]) -> tuple[Step, ...]:
        return tuple(
            replace(step, expression=redact_expression(step.expression, personal_columns))
            for step in steps
        )

    aggregation = recipe.summing
    if aggregation:
        aggregation = replace(aggregation, steps=redact_steps(aggregation.steps))
    return replace(recipe, summing=aggregation, steps=redact_steps(recipe.steps))


def find_personal_columns(recipe: Recipe, schema: Schema) -> set[str]:
    """Return the normalized names of the id and free-text columns, including an order log's."""
    aggregation = recipe.summing
    log_fields = aggregation.formats.schema.fields if aggregation else ()
    names = [
        field.name
        for field in (*schema.fields, *log_fields)
        if field.role == "id" or (field.role == "text" and field.reason != roles.REASON_CONSTANT)
    ]
    if aggregation:
        names += [name for name in (aggregation.log.customer, aggregation.log.guest) if name]
    return {normalize_header(name) for name in names}


def _split_equality(predicate: exp.Expr) -> tuple[exp.Expr, list[exp.Expr]]:
    """Return the operand of an equality test, and the values that it is compared with.

    A LIKE on a whole e-mail address or phone number counts as one. Other predicates have no values.
    """
    match predicate:
        case exp.In():
            return predicate.this, predicate.expressions
        case exp.EQ() | exp.NEQ():
            left, right = predicate.this, predicate.expression
            if isinstance(left, exp.Literal) and not isinstance(right, exp.Literal):
                return right, [left]
            return left, [right]
        case exp.Like() | exp.ILike():
            text = predicate.expression.name.strip("%")
            if _EMAIL_OR_PHONE_PATTERN.search(text):
                return predicate.this, [exp.Literal.string(text)]
    return predicate, []


def redact_expression(expression: str, personal_columns: Set[str]) -> str:
    """Replace the literals in `expression` that identify a customer by their digests.

    Those are the literals compared with `personal_columns` (normalized names), and e-mail addresses
    and phone numbers compared with any column. An expression with none is returned verbatim.
    """
    salt = hashlib.sha256(expression.encode()).hexdigest()[:DIGEST_LENGTH]
    tree = exp.Paren(this=parse_expression(expression))
    # Rewrite `CASE x WHEN y` as `CASE WHEN x = y`, so that the comparison is a predicate.
    for case in list(tree.find_all(exp.Case)):
        if case_operand := case.args.pop("this", None):
            for branch in case.args["ifs"]:
                branch.set("this", case_operand.eq(branch.this))
    has_changed = False
    for predicate in list(tree.find_all(exp.Predicate)):
        operand, options = _split_equality(predicate)
        literals = [option for option in options if isinstance(option, exp.Literal)]
        names = {normalize_header(column.name) for column in operand.find_all(exp.Column)}
        is_personal = bool(names & personal_columns) or any(
            _EMAIL_OR_PHONE_PATTERN.search(literal.name) for literal in literals
        )
        has_id = any(literal.name.lower() not in MISSING_ID_TOKENS for literal in literals)
        if is_personal and has_id and not operand.find(exp.Anonymous):
            redacted = _build_digest_predicate(operand, literals, salt)
            if non_literals := [option for option in options if option not in literals]:
                redacted = exp.paren(redacted.or_(operand.isin(*non_literals)))
            is_negated = isinstance(predicate, exp.NEQ) or predicate.args.get("negate")
            predicate.replace(exp.paren(exp.Not(this=redacted)) if is_negated else redacted)
            has_changed = True
    return tree.this.sql("sqlite") if has_changed else expression


def _build_digest_predicate(operand: exp.Expr, literals: list[exp.Literal], salt: str) -> exp.Expr:
    """Build `DIGEST(operand, salt) IN (...)` with the digests of `literals`."""
    texts = [literal.name for literal in literals]
    if all(literal.is_string or not literal.is_int for literal in literals):
        variants = [variant for text in texts for variant in (text, *list_case_variants(text))]
        keys = normalize_lookup_strings(variants)
    else:
        # An integer literal makes the comparison numeric, so 17850 also matches "17850.0".
        operand = operand + 0
        keys = [text.lstrip("0") or "0" for text in texts]
    digests = {
        hashlib.md5((salt + key).encode(), usedforsecurity=False).hexdigest()[:DIGEST_LENGTH]
        for key in keys
    }
    arguments = [operand.copy(), exp.Literal.string(salt)]
    return exp.Anonymous(this=DIGEST_FUNCTION, expressions=arguments).isin(*sorted(digests))


def format_redacted_expression(expression: str) -> str:
    """Format a redacted expression for display, with an ellipsis in place of its digests.

    >>> format_redacted_expression("NOT DIGEST(email, '00000000000000aa') IN ('00000000000000bb')")
    'email NOT IN (…)'
    """
    tree = exp.Paren(this=parse_expression(expression))
    has_digests = False
    for predicate in list(tree.find_all(exp.In)):
        operand = predicate.this
        if isinstance(operand, exp.Anonymous) and operand.name.lower() == DIGEST_FUNCTION:
            column = operand.find(exp.Column) or exp.null()
            negation = predicate.parent if isinstance(predicate.parent, exp.Not) else None
            text = f"{column.sql('sqlite')} {'NOT IN' if negation else 'IN'} (…)"
            (negation or predicate).replace(exp.var(text))
            has_digests = True
    return tree.this.sql("sqlite") if has_digests else expression
