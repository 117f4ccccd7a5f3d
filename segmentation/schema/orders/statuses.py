"""Detection of the status and row type columns that determine which rows of a log are sales."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from enum import Enum, auto

import numpy as np

from segmentation.common.errors import Answer, Question, SegmentationError
from segmentation.common.formatting import format_count, format_list, quote_text
from segmentation.parsing.booleans import FALSE_TOKENS, TRUE_TOKENS
from segmentation.parsing.headers import normalize_text
from segmentation.schema.column import Column, cache_on_instance
from segmentation.schema.consent.headers import is_notes_header
from segmentation.schema.consent.values import normalize_consent_value
from segmentation.schema.orders import headers as words
from segmentation.schema.orders.dates import DateKind, classify_date_column
from segmentation.schema.orders.evidence import ColumnEvidence
from segmentation.schema.orders.headers import parse_header
from segmentation.schema.orders.layouts import ExportLayout
from segmentation.schema.orders.log_mapping import (
    EXCLUDED_EFFECTS,
    OrderLogMapping,
    StatusChoice,
    StatusEffect,
    StatusRule,
)
from segmentation.schema.orders.status_keywords import (
    DEBIT_CREDIT_VALUES,
    ROW_TYPE_EFFECTS,
    SALE_DOCUMENT_TYPES,
    STATUS_EFFECTS,
    normalize_status,
)
from segmentation.schema.roles import CLEAR_MAJORITY_SHARE, HIGH_SHARE, MAJORITY_SHARE
from segmentation.schema.table import Table

MAX_STATUSES, _MAX_FOREIGN_STATUSES = 60, 8
_CANCELED_BY_PATTERN = re.compile("cancell?ed by ")
_BOOLEAN_VALUES = {"yes", "no", "y", "n", "true", "false", "t", "f", "1", "0", "1.0", "0.0"}
StatusChoices = Mapping[str, StatusChoice]


class StatusColumnKind(Enum):
    """What a header says that its column is about."""

    STATUS = auto()
    ROW_TYPE = auto()
    # "Pending" is no reason to doubt a sale here, but "returned" is.
    FULFILLMENT = auto()
    CANCELLATION = auto()
    UNKNOWN = auto()
    UNRELATED = auto()


def _classify_status_header(name: str) -> StatusColumnKind:
    own = parse_header(name)
    if own.has_only(words.STATUS, words.ORDER_QUALIFIER, words.ID, words.NAME):
        return StatusColumnKind.STATUS
    if own.has_only(words.ROW_TYPE, words.ORDER_QUALIFIER, words.ID, words.NAME):
        return StatusColumnKind.ROW_TYPE
    if own.has_any(words.STATUS) and own.has_only(
        words.FULFILLMENT, words.STATUS, words.ORDER_QUALIFIER
    ):
        return StatusColumnKind.FULFILLMENT
    undone = words.CANCELLATION | {"refunded", "returned"}
    if own.has_only(undone, words.SALE_QUALIFIER, words.FLAG, words.DATE):
        return StatusColumnKind.CANCELLATION
    return (
        StatusColumnKind.UNRELATED if own.has_any(words.OTHER_SUBJECT) else StatusColumnKind.UNKNOWN
    )


@cache_on_instance
def count_status_values(column: Column) -> dict[str, int]:
    """A column's statuses, the commonest first. None are found in a column of many values."""
    if len(column.get_sample().unique()) > 2 * MAX_STATUSES:
        return {}
    found, rows = column.encode_strings(), dict[str, int]()
    if len(found.unique_values) <= 3 * MAX_STATUSES:
        for key, n in zip(
            map(normalize_status, found.unique_values.to_pylist()), found.counts, strict=True
        ):
            rows[key] = rows.get(key, 0) + n
    return dict(sorted(((k, n) for k, n in rows.items() if k), key=lambda kn: (-kn[1], kn[0])))


@dataclass(frozen=True)
class _StatusCandidate:
    """A column that may decide which rows are sales, with all that is known of it beforehand."""

    evidence: ColumnEvidence
    log: OrderLogMapping
    column: Column
    choices: StatusChoices
    # What an earlier file, or a known layout, says of its values. None if it says nothing.
    known_effects: Mapping[str, StatusEffect] | None

    @property
    def name(self) -> str:
        return self.column.name

    @property
    def kind(self) -> StatusColumnKind:
        return _classify_status_header(self.name)

    @property
    def value_counts(self) -> dict[str, int]:
        return count_status_values(self.column)

    @property
    def column_choices(self) -> dict[str, StatusChoice]:
        """The choices that name this column, by value."""
        prefix = f"{normalize_text(self.name)}:"
        named = {normalize_text(key): choice for key, choice in self.choices.items()}
        return {
            normalize_status(key.removeprefix(prefix)): choice
            for key, choice in named.items()
            if key.startswith(prefix)
        }

    def resolve_rule(self) -> StatusRule | None:
        """What the column does to the rows; None if it has no say."""
        if (whole := self.column_choices.get("*")) is not None:
            return None if whole else StatusRule(self.name, None)
        if self.known_effects is None and not self.column_choices:
            if self.kind is StatusColumnKind.CANCELLATION and self._is_flag():
                return StatusRule(self.name, None)
            if not self._is_status_column():
                self._raise_if_possible_status()
                return None
        effects = self._resolve_effects()
        if unknown := [value for value in self.value_counts if value not in effects]:
            raise self._build_values_question(unknown, effects)
        present = {value: effects[value] for value in self.value_counts}
        told = {*(self.known_effects or {}), *self._merge_choices()} - {*present}
        return StatusRule(self.name, present, {value: effects[value] for value in sorted(told)})

    def _is_flag(self) -> bool:
        is_empty = self.name not in self.evidence.get_nonempty_columns()
        return is_empty or self.column.estimate_date_share() > MAJORITY_SHARE or self._is_boolean()

    def _is_boolean(self) -> bool:
        return bool(self.value_counts) and self.value_counts.keys() <= {*TRUE_TOKENS, *FALSE_TOKENS}

    def _merge_choices(self) -> dict[str, StatusChoice]:
        return {
            normalize_status(k): c for k, c in self.choices.items() if ":" not in k
        } | self.column_choices

    def _compute_row_share(self, values: Mapping[str, StatusEffect] | frozenset[str]) -> float:
        return sum(n for v, n in self.value_counts.items() if v in values) / max(
            sum(self.value_counts.values()), 1
        )

    def _is_status_column(self) -> bool:
        rows, own = self.value_counts, parse_header(self.name)
        if not rows or self.kind is StatusColumnKind.UNRELATED:
            return False
        if self._merge_choices().keys() & rows.keys() and self.kind is not StatusColumnKind.UNKNOWN:
            return True
        if self.kind is StatusColumnKind.FULFILLMENT:
            return any(_is_reversal(value) for value in rows)
        if self.kind is StatusColumnKind.ROW_TYPE:
            # A payment's type is how it was paid: by debit or credit card, say.
            has_sides = rows.keys() & DEBIT_CREDIT_VALUES and not own.words & {"payment"}
            is_ledger = any(ROW_TYPE_EFFECTS.get(value, "counts") != "counts" for value in rows)
            # Accounting programs abbreviate their invoices, receipts and credits.
            is_coded = len(rows) > 1 and all(re.fullmatch("[a-z]{2,3}", value) for value in rows)
            is_coded = is_coded and not own.words & {"payment", "order"}
            return bool(
                has_sides
                or is_ledger
                or is_coded
                or self._compute_row_share(ROW_TYPE_EFFECTS) > MAJORITY_SHARE
            )
        if self.kind is StatusColumnKind.STATUS:
            if (
                own.has_any(words.ORDER_QUALIFIER)
                or self._compute_row_share(STATUS_EFFECTS) > MAJORITY_SHARE
            ):
                return True
            # A bare "status" may be the customer's, and a bare "state" is mostly where they live.
            is_theirs = (
                self.evidence.get_change_rate(
                    self.evidence.get_row_pairs(self.log.customer), self.name
                )
                == 0
            )
            return not is_theirs and not own.words & {"state", "estado", "stato"}
        # A yes and a no under "paid" or "test".
        deciding = words.SALE_FLAG | words.REFUND | words.RETURN
        return own.has_only(deciding, words.SALE_QUALIFIER, words.FLAG) and self._is_boolean()

    def _resolve_effects(self) -> dict[str, StatusEffect]:
        effects = get_default_effects(self.name)
        if self.kind is StatusColumnKind.FULFILLMENT:
            effects = {value: effects.get(value, "counts") for value in self.value_counts}
        elif len(stages := SALE_DOCUMENT_TYPES & self.value_counts.keys()) > 1:
            effects = {value: effect for value, effect in effects.items() if value not in stages}
        if is_notes_header(self.name):
            effects |= {value: "counts" for value in self.value_counts if value not in effects}
        # What every row has cannot tell sales from the rest.
        if (
            len(self.value_counts) == 1
            and self.column.estimate_non_missing_share() == 1
            and self.known_effects is None
        ):
            effects.setdefault(next(iter(self.value_counts)), "counts")
        effects |= {
            value: "left out" for value in self.value_counts if _CANCELED_BY_PATTERN.match(value)
        }
        effects |= {
            normalize_status(value): effect for value, effect in (self.known_effects or {}).items()
        }
        for value, choice in self._merge_choices().items():
            effects[value] = _resolve_chosen_effect(choice, effects.get(value), self.kind)
        return effects

    def _raise_if_possible_status(self) -> None:
        """Under a header that does not say so, values that are mostly statuses need an answer."""
        if self.kind in (StatusColumnKind.UNRELATED, StatusColumnKind.FULFILLMENT):
            return
        no_say = Answer("No, it is about something else", {"statuses": {f"{self.name}:*": True}})
        text = f"Does {quote_text(self.name)} tell which rows are sales?"
        if (
            self.kind is StatusColumnKind.UNKNOWN
            and self._compute_row_share(DEBIT_CREDIT_VALUES) > CLEAR_MAJORITY_SHARE
            and len(self.value_counts) > 1
        ):
            raise self._build_values_question(list(self.value_counts), {})
        undoing = {
            v: ROW_TYPE_EFFECTS[v]
            for v in self.value_counts
            if ROW_TYPE_EFFECTS.get(v, "counts") != "counts"
        }
        is_telling = parse_header(self.name).has_any(words.STATUS) or is_notes_header(self.name)
        if undoing and (self._compute_row_share(ROW_TYPE_EFFECTS) > MAJORITY_SHARE or is_telling):
            label = f"Yes, and {format_list(map(quote_text, undoing), 4)} is no sale"
            answers = [Answer(label, {"statuses": {f"{self.name}:{v}": False for v in undoing}})]
            if refunds := [value for value in undoing if undoing[value] == "subtracts"]:
                label = f"Yes, and {format_list(map(quote_text, refunds), 4)} is money paid back"
                choices = {f"{self.name}:{v}": "refund" if v in refunds else False for v in undoing}
                answers.append(Answer(label, {"statuses": choices}))
            raise Question(
                text,
                [*answers, no_say],
                code="possible_status_column",
                values={"column": self.name},
            )
        if self._can_mark_cancellations():
            label = "Yes, a row with a value in it is cancelled"
            raise Question(
                text,
                [Answer(label, {"statuses": {f"{self.name}:*": False}}), no_say],
                code="possible_cancellation_column",
                values={"column": self.name},
            )

    def raise_if_foreign_status(self) -> None:
        """Ask about a column in a language that no list has, if it is shaped like a status.

        A status has one usual value and a few others, which differ between a customer's orders.
        """
        rows, evidence = self.value_counts, self.evidence
        if (
            self.column_choices
            or not 1 < len(rows) <= _MAX_FOREIGN_STATUSES
            or self.kind is not StatusColumnKind.UNKNOWN
        ):
            return
        if not parse_header(self.name).has_unknown_word:
            return
        usual = next(iter(rows))
        is_flag = {normalize_consent_value(value) for value in rows} == {"yes", "no"}
        is_foreign = not rows.keys() <= _BOOLEAN_VALUES if is_flag else not self.name.isascii()
        changes = evidence.get_change_rate(evidence.get_row_pairs(self.log.customer), self.name)
        if is_foreign and changes and rows[usual] > MAJORITY_SHARE * sum(rows.values()):
            yes = Answer(
                f"Yes, and {quote_text(usual)} is a sale",
                {"statuses": {f"{self.name}:{usual}": True}},
            )
            no = Answer("No, it is about something else", {"statuses": {f"{self.name}:*": True}})
            held = format_list(map(self._format_value_count, rows), _MAX_FOREIGN_STATUSES)
            raise Question(
                f"Does {quote_text(self.name)} tell which rows are sales? It holds {held}.",
                [yes, no],
                code="possible_status_column",
                values={"column": self.name, "statuses": list(rows)},
            )

    def _can_mark_cancellations(self) -> bool:
        own, evidence = parse_header(self.name), self.evidence
        if self.name not in evidence.get_nonempty_columns():
            return False
        is_sparse = self.column.estimate_non_missing_share() < MAJORITY_SHARE
        if own.has_any(words.CANCELLATION, words.RETURN, words.REFUND, {"deleted"}):
            return self._is_boolean() or (is_sparse and not evidence.has_numbers(self.name))
        if not (is_sparse and self.name in evidence.get_date_columns() and own.is_unknown):
            return False
        days_after = evidence.get_days(self.name) - evidence.get_days(self.log.date)
        known = days_after[~np.isnan(days_after)]
        return (
            classify_date_column(self.name) is DateKind.UNKNOWN
            and np.mean([*(known >= 0), 1]) > HIGH_SHARE
        )

    def _build_values_question(
        self, unknown: list[str], effects: Mapping[str, StatusEffect]
    ) -> Question:
        def answer(label: str, choices: Mapping[str, StatusChoice]) -> Answer:
            return Answer(label, {"statuses": {f"{self.name}:{v}": c for v, c in choices.items()}})

        can_be_refund = self.kind is not StatusColumnKind.STATUS
        has_sales = any(
            effects.get(value, "left out") not in EXCLUDED_EFFECTS for value in self.value_counts
        )
        first, *others = unknown
        if len(others) == 1:
            pair = (first, others[0]), (others[0], first)
            answers = [answer(f"Only {quote_text(a)}", {a: True, b: False}) for a, b in pair]
            answers.append(answer("Both", dict.fromkeys(unknown, True)))
            if has_sales:
                answers.append(answer("Neither", dict.fromkeys(unknown, False)))
            if can_be_refund:
                answers += [
                    answer(
                        f"{quote_text(a)}, and {quote_text(b)} is a refund", {a: True, b: "refund"}
                    )
                    for a, b in pair
                ]
            values = " and ".join(self._format_value_count(value) for value in unknown)
            return Question(
                f"{quote_text(self.name)} holds {values}. Which are sales?",
                answers,
                code="ambiguous_status",
                values={"column": self.name, "statuses": unknown},
            )
        answers = [answer("Yes", {first: True}), answer("No", {first: False})]
        if can_be_refund:
            answers.append(answer("No, they are refunds", {first: "refund"}))
        if others:
            label = f"Yes, and so are {format_list(map(quote_text, others), 4)}"
            answers.append(answer(label, dict.fromkeys(unknown, True)))
        text = f"{quote_text(self.name)} holds {self._format_value_count(first)}. Are those sales?"
        return Question(
            text,
            answers,
            code="ambiguous_status",
            values={
                "column": self.name,
                "statuses": [first, *others[:4]],
                "row_count": self.value_counts[first],
            },
        )

    def _format_value_count(self, value: str) -> str:
        return f"{quote_text(value)} on {format_count(self.value_counts[value], 'row')}"


def get_default_effects(name: str) -> dict[str, StatusEffect]:
    """What the well-known values do in a column with this header."""
    subject, own = _classify_status_header(name), parse_header(name)
    if subject is StatusColumnKind.FULFILLMENT:
        return {
            value: effect if _is_reversal(value) else "counts"
            for value, effect in STATUS_EFFECTS.items()
        }
    effects = dict(STATUS_EFFECTS if subject is StatusColumnKind.STATUS else ROW_TYPE_EFFECTS)
    if own.has_any(words.STATUS) and own.has_any({"payment", "financial"}):
        effects["pending"] = "left out"
    return effects


def _is_reversal(value: str) -> bool:
    return STATUS_EFFECTS.get(value) == "refunded" or value in ("cancelled", "canceled")


def _resolve_chosen_effect(
    choice: StatusChoice, usual: StatusEffect | None, subject: StatusColumnKind
) -> StatusEffect:
    if choice == "refund":
        return "subtracts"
    if usual is not None and (usual not in EXCLUDED_EFFECTS) == choice and usual != "subtracts":
        return usual
    if choice:
        return "counts"
    return "no sale" if subject is StatusColumnKind.ROW_TYPE else "left out"


def _get_confirmed_rules(earlier: OrderLogMapping | None) -> list[StatusRule]:
    """The training file's statuses, without what made no difference there and so was not asked."""
    if earlier is None:
        return []
    settled = []
    for status in earlier.statuses:
        effects = status.effects and {
            value: effect
            for value, effect in status.effects.items()
            if f"{status.column}:{value}" not in earlier.tied
        }
        if f"{status.column}:*" not in earlier.tied:
            settled.append(replace(status, effects=effects))
    return settled


def detect_status_rules(
    evidence: ColumnEvidence,
    log: OrderLogMapping,
    choices: StatusChoices,
    layout: ExportLayout | None,
    earlier: OrderLogMapping | None,
) -> tuple[StatusRule, ...]:
    """Each column that decides which rows are sales. `earlier` is the training file's mapping."""
    table, used = evidence.table, {*log.used_columns, log.guest}
    before = {
        table.get_column(s.column).name: s
        for s in _get_confirmed_rules(earlier)
        if table.has_column(s.column)
    }
    marks = [n for n in layout.cancelled_if_filled if table.has_column(n)] if layout else []
    cancelling = {table.get_column(name).name for name in marks}
    cancelling |= {name for name, status in before.items() if status.effects is None}
    # A known layout's other columns have no say, unless one that it relies on is missing.
    listed_columns = [*layout.statuses, *layout.cancelled_if_filled] if layout else []
    is_whole = bool(listed_columns) and all(map(table.has_column, listed_columns))
    found, candidates = [], []
    for column in sorted((c for c in table.columns if c.name not in used), key=lambda c: c.name):
        known = layout.get_status_effects(column.name, evidence) if layout else None
        if (status := before.get(column.name)) and status.effects is not None:
            known = {**(known or {}), **status.expected, **status.effects}
        candidate = _StatusCandidate(evidence, log, column, choices, known)
        if column.name in cancelling and not candidate.column_choices:
            found.append(StatusRule(column.name, None))
        elif known is not None or candidate.column_choices or not is_whole:
            found += filter(None, [candidate.resolve_rule()])
            candidates.append(candidate)
    if not found:
        for candidate in candidates:
            candidate.raise_if_foreign_status()
    return tuple(found)


def validate_status_choices(table: Table, choices: StatusChoices) -> None:
    """Refuse a chosen status that is neither in the file nor a usual one: it is likely mistyped."""
    kinds = StatusColumnKind.STATUS, StatusColumnKind.ROW_TYPE, StatusColumnKind.FULFILLMENT
    columns = [
        column
        for column in table.columns
        if choices and _classify_status_header(column.name) in kinds
    ]
    present = [value for column in columns for value in count_status_values(column)]
    known = {*present, *ROW_TYPE_EFFECTS, "pending", "on hold"}
    if unknown := [key for key in choices if ":" not in key and normalize_status(key) not in known]:
        raise SegmentationError(
            f"No order has the status {format_list(map(quote_text, unknown))}. The statuses are "
            f"{format_list(map(quote_text, present), MAX_STATUSES) or 'none'}.",
            code="status_not_found",
            values={"statuses": unknown},
        )
