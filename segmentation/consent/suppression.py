"""Evaluation of contact rules: the suppressed customers, and any question that is still open."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from segmentation.common.arrays import IntArray, Mask
from segmentation.common.errors import Notice, Question
from segmentation.common.formatting import format_count, format_list, quote_text
from segmentation.consent.history import ConsentHistory
from segmentation.consent.questions import build_consent_question
from segmentation.parsing.arrow_strings import to_mask
from segmentation.parsing.ids import normalize_person_ids
from segmentation.schema.column import Column, cache_on_instance
from segmentation.schema.consent.detection import detect_contact_rules, is_rule_inconclusive
from segmentation.schema.consent.rules import ContactRule, merge_rules
from segmentation.schema.consent.values import BLANK_VALUE, encode_consent_values
from segmentation.schema.identifiers import list_person_id_columns
from segmentation.schema.table import Table

DO_NOT_CONTACT_NOTE = "Do not contact"


@dataclass(frozen=True, eq=False)
class ConsentResult:
    """The result of applying contact rules to a table.

    `is_suppressed` reflects only the resolved rules, so no offer may be exported while `question`
    is set.
    """

    rules: tuple[ContactRule, ...]
    is_suppressed: Mask
    question: Question | None
    notices: tuple[Notice, ...]

    def require_resolved(self) -> None:
        """Raise the open question, if there is one."""
        if self.question:
            raise self.question.copy()

    def take_rows(self, rows: IntArray | slice) -> ConsentResult:
        return replace(self, is_suppressed=self.is_suppressed[rows])


@dataclass(frozen=True, eq=False)
class ConsentSubjects:
    """The `customers`, with the consent `history` if they were aggregated from an order log."""

    customers: Table
    history: ConsentHistory | None = None
    id_column: str | None = None

    def find_column(self, name: str) -> Column | None:
        """Return the column `name`, or None.

        The order log's column takes precedence, because it has all of a customer's values.
        """
        if self.history and self.history.table.has_column(name):
            return self.history.table.get_column(name)
        return self.customers.get_column(name) if self.customers.has_column(name) else None

    def detect_rules(self) -> tuple[ContactRule, ...]:
        """Detect the rules of the order log, then those of the other customer columns."""
        if self.history is None:
            return tuple(detect_contact_rules(self.customers))
        log_rules = detect_contact_rules(self.history.table, is_order_log=True)
        customer_rules = [
            rule
            for rule in detect_contact_rules(self.customers)
            if not self.history.table.has_column(rule.column)
        ]
        return *log_rules, *customer_rules

    def count_values(self, name: str) -> dict[str, int]:
        """Count the customers with each canonical value in column `name`, most frequent first."""
        column = self.find_column(name)
        if column is None:
            return {}
        values = encode_consent_values(column)
        row_indices, customer_indices = self._find_effective_rows(column, include_all_rows=False)
        # Latest rows can tie, so count only the first of each customer.
        _, first_indices = np.unique(customer_indices, return_index=True)
        codes = values.codes[row_indices][first_indices]
        code_counts = np.bincount(codes, minlength=len(values.canonical_values)).tolist()
        counts = dict(zip(values.canonical_values, code_counts, strict=True))
        counts[BLANK_VALUE] = counts.get(BLANK_VALUE, 0) + len(self.customers) - len(codes)
        by_frequency = sorted(counts.items(), key=lambda item: -item[1])
        return {value: count for value, count in by_frequency if count}

    def get_suppressed_mask(self, rules: Sequence[ContactRule]) -> Mask:
        """Return a mask of the customers whom any of `rules` suppresses.

        Suppression extends to every row that shares an id or e-mail address with such a customer.
        """
        is_suppressed = np.zeros(len(self.customers), bool)
        for rule in rules:
            is_suppressed |= self._apply_rule(rule)
        if not is_suppressed.any() or is_suppressed.all():
            return is_suppressed
        is_suppressed_by_rule = is_suppressed.copy()
        for name in list_person_id_columns(self.customers.infer_schema(), self.id_column):
            keys = _get_person_keys(self.customers.get_column(name))
            suppressed_keys = keys.filter(is_suppressed_by_rule).drop_null()
            is_suppressed |= to_mask(pc.is_in(keys, suppressed_keys))
        return is_suppressed

    def _apply_rule(self, rule: ContactRule) -> Mask:
        """Return a mask of the customers whom `rule` suppresses."""
        column = self.find_column(rule.column)
        customer_count = len(self.customers)
        if column is None:
            return np.full(customer_count, rule.if_absent == "bar" and not rule.is_disabled)
        if rule.is_disabled or rule.allowed is None:
            return np.zeros(customer_count, bool)
        values = encode_consent_values(column)
        row_indices, customer_indices = self._find_effective_rows(
            column, include_all_rows=rule.should_read_all_rows
        )
        # A customer with no effective row counts as blank.
        is_blank_suppressed = BLANK_VALUE not in rule.allowed and not rule.should_read_all_rows
        is_suppressed = np.full(customer_count, is_blank_suppressed)
        is_suppressed[customer_indices] = False
        is_row_allowed = rule.get_allowed_mask(values)[values.codes[row_indices]]
        is_suppressed[customer_indices[~is_row_allowed]] = True
        return is_suppressed

    def _find_effective_rows(
        self, column: Column, *, include_all_rows: bool
    ) -> tuple[IntArray, IntArray]:
        """Return the indices of the rows that determine consent, and the customer index of each.

        In an order log these are each customer's latest non-blank rows, or with `include_all_rows`
        all non-blank rows.
        """
        history = self.history
        if history is None or not history.table.has_column(column.name):
            return np.arange(len(column)), np.arange(len(column))
        row_indices = (
            history.find_non_blank_rows(column)
            if include_all_rows
            else history.find_latest_rows(column)
        )
        return row_indices, history.customer_indices[row_indices]


@cache_on_instance
def _get_person_keys(column: Column) -> pa.ChunkedArray:
    """Return the normalised ids in `column`, with null for a missing id."""
    keys = normalize_person_ids(column.to_strings())
    return pc.if_else(pc.equal(keys, ""), None, keys)


def evaluate_consent(
    subjects: ConsentSubjects, known_rules: Sequence[ContactRule]
) -> ConsentResult:
    """Apply `known_rules`, and the rules detected in the other columns of `subjects`.

    If any rule is unresolved, the result has a question about the first one.
    """
    rules = merge_rules(subjects.detect_rules(), known_rules)
    resolved_rules = [rule for rule in rules if not _is_unresolved(subjects, rule)]
    is_suppressed = subjects.get_suppressed_mask(resolved_rules)
    unresolved_rule = next((rule for rule in rules if rule not in resolved_rules), None)
    if unresolved_rule is None:
        notices = _build_notices(subjects, resolved_rules, is_suppressed)
        return ConsentResult(rules, is_suppressed, None, notices)

    def format_effect(rule: ContactRule) -> str:
        allowed_count = np.count_nonzero(~subjects.get_suppressed_mask([*resolved_rules, rule]))
        return f"{allowed_count:,} of {len(is_suppressed):,} may be contacted"

    question = build_consent_question(
        unresolved_rule,
        subjects.find_column(unresolved_rule.column),
        subjects.count_values(unresolved_rule.column),
        format_effect,
    )
    notice = Notice(
        "question",
        f"No offers can be exported until this question is answered. {question.text}",
        code=question.code,
        values=question.values,
    )
    return ConsentResult(rules, is_suppressed, question, (notice,))


def _is_unresolved(subjects: ConsentSubjects, rule: ContactRule) -> bool:
    """Return whether the user must answer a question before `rule` can be applied."""
    column = subjects.find_column(rule.column)
    if rule.is_disabled:
        return False
    if column is None:
        return rule.if_absent == "ask"
    return rule.allowed is None or is_rule_inconclusive(rule, column)


def _build_notices(
    subjects: ConsentSubjects, rules: Sequence[ContactRule], is_suppressed: Mask
) -> tuple[Notice, ...]:
    """Report each enabled rule whose column is absent, then the count of suppressed customers."""
    enabled_rules = [rule for rule in rules if not rule.is_disabled]
    present_columns = [rule.column for rule in enabled_rules if subjects.find_column(rule.column)]
    notices = [
        Notice(
            "contact",
            f"The table has no column {quote_text(rule.column)}, so "
            f"{'nobody gets an offer' if rule.if_absent == 'bar' else 'its rule excludes nobody'}.",
            code="consent_column_missing",
            values={"column": rule.column, "if_absent": rule.if_absent},
        )
        for rule in enabled_rules
        if rule.column not in present_columns
    ]
    if present_columns:
        customer_count = int(is_suppressed.sum())
        notices.append(
            Notice(
                "contact",
                f"{format_count(customer_count, 'customer')} must not be contacted, according to "
                f"{format_list(map(quote_text, present_columns))}.",
                code="customers_suppressed",
                values={"customer_count": customer_count, "columns": present_columns},
            )
        )
    return tuple(notices)
