"""Questions about unresolved contact rules, with one answer for each plausible interpretation."""

from collections.abc import Callable, Mapping
from dataclasses import replace

from segmentation.common.errors import Answer, Question
from segmentation.common.formatting import format_list, quote_text
from segmentation.schema.column import Column
from segmentation.schema.consent.detection import (
    JOIN_MATCH_COLUMN,
    MAX_CONSENT_VALUES,
    infer_allowed_values,
    is_rule_inconclusive,
)
from segmentation.schema.consent.headers import is_likely_opt_out_header
from segmentation.schema.consent.rules import (
    OPT_IN_ALLOWED_VALUES,
    OPT_OUT_ALLOWED_VALUES,
    AbsentColumnPolicy,
    ContactRule,
)
from segmentation.schema.consent.values import (
    ANY_VALUE,
    BLANK_VALUE,
    DATE_VALUE,
    NO_OPT_OUT_VALUE,
    SUBSCRIBED,
    encode_consent_values,
    get_opt_out_mask,
)

EffectFormatter = Callable[[ContactRule], str]
AllowedValuesByLabel = dict[str, tuple[str, ...]]

_SPECIAL_VALUE_LABELS = {BLANK_VALUE: "a blank", DATE_VALUE: "a date"}
_IGNORE_COLUMN_LABEL = "It does not affect who is contacted"
_NOBODY_LABEL = "Nobody in this table"
_STANDARD_VALUES = {"yes", "no", SUBSCRIBED}
_MAX_VALUE_LENGTH = 30
_MAX_LISTED_VALUES = 6


def build_consent_question(
    rule: ContactRule,
    column: Column | None,
    value_counts: Mapping[str, int],
    format_effect: EffectFormatter,
) -> Question:
    """Build the question that resolves `rule`. `column` is None if the table lacks it.

    `value_counts` has the number of customers with each canonical value. `format_effect` describes
    the effect of the rule that an answer would set.
    """
    if column is None:
        return _build_absent_column_question(rule, format_effect)

    def build_answers(options: AllowedValuesByLabel) -> list[Answer]:
        return [
            Answer(
                label,
                {"contact": {rule.column: allowed}},
                format_effect(replace(rule, allowed=allowed)),
            )
            for label, allowed in {**options, _IGNORE_COLUMN_LABEL: (ANY_VALUE,)}.items()
        ]

    if column.name == JOIN_MATCH_COLUMN:
        return Question(
            "Is the second file a list of who may be contacted, or of who must not be?",
            build_answers(
                {
                    "Those in it must not be": OPT_OUT_ALLOWED_VALUES,
                    "Only those in it may be": OPT_IN_ALLOWED_VALUES,
                }
            ),
            code="ambiguous_contact_list",
        )
    return Question(
        f"Who may be contacted, according to {quote_text(column.name)}? "
        f"{_describe_values(column, value_counts)}",
        build_answers(_build_answer_options(column, value_counts)),
        code="ambiguous_consent_column",
        values={"column": column.name},
    )


def _format_value(value: str, column: Column) -> str:
    """Format a canonical `value` as it is spelled in `column`, so that 1 is not shown as "yes"."""
    if value in _SPECIAL_VALUE_LABELS:
        return _SPECIAL_VALUE_LABELS[value]
    values = encode_consent_values(column)
    example = values.examples[values.canonical_values.index(value)].as_py()
    return quote_text(example.strip(), _MAX_VALUE_LENGTH)


def _describe_values(column: Column, value_counts: Mapping[str, int]) -> str:
    """Return a sentence with the column's value counts, or an example opt-out for free text."""
    examples = encode_consent_values(column).examples
    opt_outs = examples.filter(get_opt_out_mask(examples))
    if len(value_counts) > MAX_CONSENT_VALUES and len(opt_outs):
        return f"Some cells look like an opt-out, such as {quote_text(opt_outs[0].as_py())}."
    entries = (
        f"{_format_value(value, column)} ({count:,})" for value, count in value_counts.items()
    )
    return f"It holds {format_list(entries, _MAX_LISTED_VALUES)}."


def _build_answer_options(column: Column, value_counts: Mapping[str, int]) -> AllowedValuesByLabel:
    """Return the plausible sets of allowed values by answer label, the most likely first."""
    values = encode_consent_values(column)
    is_opt_out = get_opt_out_mask(values.examples)
    opt_out_values = {
        value for index, value in enumerate(values.canonical_values) if is_opt_out[index]
    }
    options: AllowedValuesByLabel = {}
    if opt_out_values:
        options["Everyone whose cell holds no opt-out"] = (NO_OPT_OUT_VALUE,)
    for allowed in _list_candidate_values(column, value_counts, opt_out_values):
        matches = [_format_value(value, column) for value in value_counts if value in allowed]
        if 0 < len(matches) < len(value_counts):
            options.setdefault(f"Only those with {' or '.join(matches)}", allowed)
        elif not matches and not is_rule_inconclusive(ContactRule(column.name, allowed), column):
            options.setdefault(_NOBODY_LABEL, allowed)
    return options or {_NOBODY_LABEL: ()}


def _list_candidate_values(
    column: Column, value_counts: Mapping[str, int], opt_out_values: set[str]
) -> list[tuple[str, ...]]:
    """List candidate sets of allowed values, the most likely first. There may be duplicates."""
    inferred = infer_allowed_values(column)
    candidates = [inferred] if inferred else []
    has_few_values = len(value_counts) <= MAX_CONSENT_VALUES
    if is_likely_opt_out_header(column.name):
        candidates.append(OPT_OUT_ALLOWED_VALUES)
    elif has_few_values and "no" in value_counts and "yes" not in value_counts:
        # As in a column of "daily", "weekly" and "never", where the other values allow contact.
        excluded = {"no", BLANK_VALUE, *opt_out_values}
        candidates.append(tuple(value for value in value_counts if value not in excluded))
    if value_counts.keys() & _STANDARD_VALUES:
        candidates += [
            OPT_IN_ALLOWED_VALUES,
            OPT_OUT_ALLOWED_VALUES,
            ("yes", BLANK_VALUE, SUBSCRIBED),
        ]
    if has_few_values:
        excluded = _STANDARD_VALUES | opt_out_values
        candidates += [(value,) for value in value_counts if value not in excluded]
    else:
        candidates.append((BLANK_VALUE,))
    return candidates


def _build_absent_column_question(rule: ContactRule, format_effect: EffectFormatter) -> Question:
    policies: dict[str, AbsentColumnPolicy] = {
        "Nobody, in a table without that column": "bar",
        "Everyone: such tables hold nobody who refused": "allow",
    }
    answers = (
        Answer(
            label,
            {"if_absent": {rule.column: policy}},
            format_effect(replace(rule, if_absent=policy)),
        )
        for label, policy in policies.items()
    )
    return Question(
        f"This table lacks the consent column {quote_text(rule.column)}. Load it with that "
        "column, or say who gets an offer without it.",
        answers,
        code="consent_column_missing",
        values={"column": rule.column},
    )


def build_model_only_question(rule: ContactRule) -> Question:
    """Build the question that resolves `rule` without a table, so its answers have no counts."""
    options = {
        "Only those with a yes": OPT_IN_ALLOWED_VALUES,
        "Only those with a no or a blank": OPT_OUT_ALLOWED_VALUES,
        _IGNORE_COLUMN_LABEL: (ANY_VALUE,),
    }
    answers = (
        Answer(label, {"contact": {rule.column: allowed}}) for label, allowed in options.items()
    )
    return Question(
        f"Who may be contacted, according to {quote_text(rule.column)}?",
        answers,
        code="ambiguous_consent_column",
        values={"column": rule.column},
    )
