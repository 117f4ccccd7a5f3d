"""Contact rules in SQL. A value that a rule does not allow is a refusal."""

import string
from collections.abc import Sequence
from itertools import batched

from sqlglot import exp

from segmentation.common.formatting import quote_text
from segmentation.consent import questions
from segmentation.exports.sql import text_keys
from segmentation.exports.sql.columns import ColumnReader
from segmentation.exports.sql.layout import Lines
from segmentation.model.model import Model
from segmentation.parsing.dates import YEAR_RANGE
from segmentation.preprocessing.sql_templates import build_case, build_sql, chain_operands
from segmentation.schema.consent.rules import ContactRule
from segmentation.schema.consent.values import (
    CONSENT_VALUE_SYNONYMS,
    DATE_VALUE,
    MARKETING_PHRASES,
    NEGATION_PHRASES,
    NO_OPT_OUT_VALUE,
    OPT_OUT_PHRASES,
    STOP_KEYWORD,
    WORD_SEPARATORS,
)
from segmentation.schema.identifiers import list_person_id_columns

_REFUSALS_TABLE = "_refusals"
# The parser of SQLite before 3.46 overflows on deeply nested calls.
_MAX_NESTED_REPLACEMENTS = 10


def get_active_rules(model: Model) -> list[ContactRule]:
    """Return the rules that the query applies. Raises any open question about them."""
    for rule in model.contact_rules:
        if rule.allowed is None and rule.if_absent == "ask":
            raise questions.build_model_only_question(rule)
    log_names = model.recipe.summing.formats.schema.column_names if model.recipe.summing else []
    names = {*model.schema.column_names, *log_names}
    active = (rule for rule in model.contact_rules if not rule.is_disabled)
    return [rule for rule in active if rule.column in names or rule.if_absent != "allow"]


def add_refusal_flag(columns: ColumnReader, rule: ContactRule) -> exp.Expr:
    """Add a column that is 0 for a row whose value `rule` allows, and 1 for any other."""
    key, allowed = columns.build_value(rule.column, "key"), rule.allowed or ()
    allowed_keys = {
        spelling for value in allowed for spelling in CONSENT_VALUE_SYNONYMS.get(value, [value])
    }
    tests = [
        build_sql("$key IN ($keys)", key=key, keys=allowed_keys) if allowed_keys else exp.false()
    ]
    if DATE_VALUE in allowed:
        tests.append(_build_date_test(columns, rule.column, allowed_keys))
    if NO_OPT_OUT_VALUE in allowed:
        tests.append(_build_no_refusal_test(columns, rule.column))
    flag = build_case(((test, 0) for test in tests), 1)
    return columns.stages.add_column("consent", rule.column, flag, "refuses")


def _build_date_test(columns: ColumnReader, name: str, allowed_keys: set[str]) -> exp.Expr:
    """Return a test for a typed date. Unknown text with a digit may be one, so it is an error."""
    key = columns.build_value(name, "key")
    is_date = build_sql(
        "NOT $is_not_date AND SUBSTR($key, 1, 4) BETWEEN $first AND $last",
        is_not_date=columns.evaluate_template(name, columns.dialect.is_not_date, "is_not_date"),
        key=key,
        first=str(YEAR_RANGE[0]),
        last=str(YEAR_RANGE[-1]),
    )
    known_keys = allowed_keys.union(*CONSENT_VALUE_SYNONYMS.values())
    is_invalid = build_sql(
        "NOT ($is_date) AND $without_digits <> $key AND $key NOT IN ($known)",
        is_date=is_date,
        without_digits=text_keys.replace_with_spaces(key, string.digits, columns.dialect),
        key=key,
        known=[known for known in known_keys if not set(known).isdisjoint(string.digits)],
    )
    message = f"Column {quote_text(name)} must hold dates from {YEAR_RANGE[0]} to {YEAR_RANGE[-1]}"
    columns.stages.add_check("consent", is_invalid, message)
    return is_date


def _build_no_refusal_test(columns: ColumnReader, name: str) -> exp.Expr:
    """Return a test for free text that holds no refusal, by the phrases of `get_opt_out_mask`."""
    lower = text_keys.lower_ascii(columns.read_text(name), columns.dialect)
    words = build_sql("' ' || $text || ' '", text=lower)
    for separators in batched(WORD_SEPARATORS, _MAX_NESTED_REPLACEMENTS, strict=False):
        spaced = text_keys.replace_with_spaces(words, "".join(separators), columns.dialect)
        words = columns.stages.add_column("normalized", name, spaced, "words")

    def add_phrase_flag(phrases: Sequence[str], suffix: str) -> exp.Expr:
        tests = (build_sql("$words LIKE $p", words=words, p=f"% {phrase}%") for phrase in phrases)
        return columns.stages.add_column("phrases", name, chain_operands(exp.Or, tests), suffix)

    return build_sql(
        "NOT ($has_refusal OR ($has_negation AND $has_topic) OR $key IN ($no))",
        has_refusal=add_phrase_flag((*OPT_OUT_PHRASES, STOP_KEYWORD), "has_refusal"),
        has_negation=add_phrase_flag(NEGATION_PHRASES, "has_negation"),
        has_topic=add_phrase_flag(MARKETING_PHRASES, "has_topic"),
        key=columns.build_value(name, "key"),
        no=CONSENT_VALUE_SYNONYMS["no"],
    )


def _count_refusals(columns: ColumnReader, model: Model) -> exp.Expr:
    return chain_operands(
        exp.Add, (add_refusal_flag(columns, rule) for rule in get_active_rules(model))
    )


def _build_person_keys(columns: ColumnReader, model: Model) -> dict[str, exp.Expr]:
    names = list_person_id_columns(model.schema, model.id_column)
    return {
        f"person_{index}": text_keys.build_person_key(columns.read_id_key(name), columns.dialect)
        for index, name in enumerate(names)
    }


def build_refusals_table(columns: ColumnReader, model: Model) -> dict[str, Lines]:
    """Return the CTEs that list each row's ids and its number of refusals."""
    person_keys = _build_person_keys(columns, model)
    if not person_keys:
        return {}
    selected = person_keys | {"refusal_count": _count_refusals(columns, model)}
    return columns.stages.build_table(_REFUSALS_TABLE, selected)


def build_suppression_test(columns: ColumnReader, model: Model) -> exp.Expr:
    """Return a test for a customer who refuses contact on this row, or on another of their rows."""
    tests: list[exp.Expr] = [build_sql("$count > 0", count=_count_refusals(columns, model))]
    for name, key in _build_person_keys(columns, model).items():
        refusing_keys = (
            f"SELECT DISTINCT {name} FROM {_REFUSALS_TABLE}"
            f" WHERE refusal_count > 0 AND {name} IS NOT NULL"
        )
        tests.append(build_sql(f"$key IN ({refusing_keys})", key=key))
    flag = build_case(((test, 1) for test in tests), 0)
    return columns.stages.add_column("suppression", "is_suppressed", flag).eq(1)
