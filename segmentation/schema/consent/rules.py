"""`ContactRule`, and functions that merge and update sets of rules."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal, get_args

import numpy as np

from segmentation.common.arrays import Mask
from segmentation.common.errors import SegmentationError
from segmentation.parsing.headers import normalize_header
from segmentation.schema.consent.headers import ConsentHeaderKind, classify_consent_header
from segmentation.schema.consent.values import (
    ANY_VALUE,
    BLANK_VALUE,
    NO_OPT_OUT_VALUE,
    SUBSCRIBED,
    ConsentValues,
    get_opt_out_mask,
    normalize_consent_value,
)

AbsentColumnPolicy = Literal["ask", "allow", "bar"]
OPT_IN_ALLOWED_VALUES = ("yes", SUBSCRIBED)
OPT_OUT_ALLOWED_VALUES = ("no", BLANK_VALUE, SUBSCRIBED)


@dataclass(frozen=True)
class ContactRule:
    """A rule that allows contact only with customers whose value in `column` is in `allowed`.

    `allowed` is None until the user has answered a question about the column. `if_absent` is the
    policy for a table that lacks the column.
    """

    column: str
    allowed: tuple[str, ...] | None
    if_absent: AbsentColumnPolicy = "ask"

    def __post_init__(self) -> None:
        if self.if_absent not in get_args(AbsentColumnPolicy):
            raise SegmentationError(
                f'if_absent must be "ask", "allow" or "bar", not {self.if_absent!r}.',
                code="invalid_parameter",
                values={"parameter": "if_absent", "value": self.if_absent},
            )

    @property
    def is_disabled(self) -> bool:
        """Whether any value is allowed. Keeping such a rule prevents a repeated question."""
        return ANY_VALUE in (self.allowed or ())

    @property
    def should_read_all_rows(self) -> bool:
        """Whether all of a customer's rows in an order log count, and not only the latest.

        This holds for free text, where a later unrelated note does not revoke an opt-out.
        """
        return NO_OPT_OUT_VALUE in (self.allowed or ())

    def get_allowed_mask(self, values: ConsentValues) -> Mask:
        """Return a mask of the `values.canonical_values` that allow contact."""
        allowed = set(self.allowed or ())
        is_allowed = np.array(
            [value in allowed or ANY_VALUE in allowed for value in values.canonical_values], bool
        )
        if NO_OPT_OUT_VALUE in allowed:
            is_allowed |= ~get_opt_out_mask(values.examples) & (
                np.array(values.canonical_values) != "no"
            )
        return is_allowed


def get_default_allowed_values(column: str) -> tuple[str, ...]:
    """Return the allowed values for a `column` that the user named as a do-not-contact column.

    It is read as an opt-out column unless its header is clearly an opt-in.
    """
    is_opt_in = classify_consent_header(column) is ConsentHeaderKind.OPT_IN
    return OPT_IN_ALLOWED_VALUES if is_opt_in else OPT_OUT_ALLOWED_VALUES


def _index_by_column(rules: Iterable[ContactRule]) -> dict[str, ContactRule]:
    """Map each normalised column name to its last rule in `rules`."""
    return {normalize_header(rule.column): rule for rule in rules}


def merge_rules(*rule_sets: Iterable[ContactRule]) -> tuple[ContactRule, ...]:
    """Return one rule per column. A later rule replaces an earlier one."""
    return tuple(_index_by_column(rule for rules in rule_sets for rule in rules).values())


def build_updated_rules(
    rules: Sequence[ContactRule],
    allowed: Mapping[str, str | Iterable[str]],
    if_absent: Mapping[str, AbsentColumnPolicy],
) -> tuple[ContactRule, ...]:
    """Return a rule for each column in `allowed` or `if_absent`, with those settings applied.

    Other settings come from the column's rule in `rules`, if it has one.
    """
    rules_by_column = _index_by_column(rules)
    updated_rules = []
    for column in dict.fromkeys([*allowed, *if_absent]):
        rule = rules_by_column.get(normalize_header(column), ContactRule(column, None))
        if column in allowed:
            setting = allowed[column]
            values = [setting] if isinstance(setting, str) else map(str, setting)
            rule = replace(rule, allowed=tuple(dict.fromkeys(map(normalize_consent_value, values))))
        updated_rules.append(replace(rule, if_absent=if_absent.get(column, rule.if_absent)))
    return tuple(updated_rules)


def apply_rule_overrides(
    rules: Sequence[ContactRule], overrides: Iterable[ContactRule]
) -> tuple[ContactRule, ...]:
    """Merge `overrides` into `rules`. `allowed=None` and `if_absent="ask"` override nothing."""
    rules_by_column = _index_by_column(rules)
    updated_rules = []
    for override in overrides:
        existing = rules_by_column.get(normalize_header(override.column), override)
        allowed = existing.allowed if override.allowed is None else override.allowed
        if_absent = existing.if_absent if override.if_absent == "ask" else override.if_absent
        updated_rules.append(ContactRule(existing.column, allowed, if_absent))
    return merge_rules(rules, updated_rules)
