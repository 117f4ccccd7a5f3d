"""Detection of an order log's customer and guest columns, and of its anonymous ids."""

from enum import IntEnum

import numpy as np

from segmentation.common.arrays import Mask
from segmentation.common.errors import Answer, Question, SegmentationError
from segmentation.common.formatting import format_list, quote_text
from segmentation.schema.column import cache_on_instance
from segmentation.schema.orders import headers as words
from segmentation.schema.orders.evidence import ColumnEvidence
from segmentation.schema.orders.headers import parse_header
from segmentation.schema.roles import HIGH_SHARE

ROWS_ARE_CUSTOMERS_ANSWER = Answer("None: each row is a customer", {"rows_are_customers": True})
ANONYMOUS_IDS = (
    *("guest", "gast", "guest customer", "anonymous", "unknown", "no customer", "--", ",", "\\n"),
    *("walk-in", "walk in", "walk-in customer", "walk in customer", "cash", "cash customer"),
    *("cash sale", "cash sales", "counter sale", "walkin", "barverkauf", "laufkunde"),
    *("laufkundschaft", "consumidor final", "cliente contado", "client comptoir"),
)
_ANONYMOUS_NUMERIC_IDS = ("0", "-1")
# Guests have this many times the rows of the best real customer.
_MIN_ANONYMOUS_ROW_RATIO = 5
# Fewer people than this, each with more rows than this, are more likely the staff.
_MIN_CUSTOMERS, _MAX_ROWS_PER_CUSTOMER = 20, 100
# Some people change their address, or share one.
_MAX_ONE_TO_ONE_RATIO = 1.25
MAX_ANSWERS = 5


class IdentifierKind(IntEnum):
    """How a column names a person, from the least reliable way."""

    NAME = 1
    PHONE = 2
    EMAIL = 3
    MEMBER_ID = 4
    CUSTOMER_ID = 5


@cache_on_instance
def classify_identifier_column(evidence: ColumnEvidence, name: str) -> IdentifierKind | None:
    """How a column claims to name the buyer, if it does and its values allow."""
    own, buyer = parse_header(name), (words.CUSTOMER, words.MEMBER, words.BUYER_QUALIFIER)
    if name in evidence.get_date_columns() or own.has_any(words.SELLER):
        return None
    if own.has_only(words.EMAIL, *buyer) or (evidence.has_emails(name) and own.is_unknown):
        return IdentifierKind.EMAIL
    if own.has_only(words.NAME, *buyer):
        # Shops call their order numbers names too.
        return (
            None if evidence.has_id_codes(name) and not own.has_any(*buyer) else IdentifierKind.NAME
        )
    column = evidence.table.get_column(name)
    is_figure = evidence.has_numbers(name) and not evidence.has_integers(name)
    if is_figure or (column.has_multiple_values() and column.parse_booleans() is not None):
        return None
    if own.has_only(words.PHONE, words.ID, *buyer):
        return IdentifierKind.PHONE
    if own.has_only(words.CUSTOMER, words.MEMBER, words.ID, words.CARD):
        return IdentifierKind.CUSTOMER_ID
    is_card = own.has_only(words.CARD, words.ID) and own.has_any(words.ID)
    if is_card:
        return IdentifierKind.PHONE
    return IdentifierKind.MEMBER_ID if own.has_only(words.MEMBER, words.ID, words.CARD) else None


def find_identifier_columns(evidence: ColumnEvidence, taken: set[str]) -> dict[str, IdentifierKind]:
    found = {
        name: classify_identifier_column(evidence, name)
        for name in evidence.get_nonempty_columns()
        if name not in taken
    }
    return {name: how for name, how in found.items() if how}


@cache_on_instance
def find_anonymous_ids(evidence: ColumnEvidence, name: str) -> tuple[str, ...]:
    """The ids under which a shop files its guests."""
    keys, codes = evidence.get_keys(name), evidence.get_codes(name)
    rows = np.bincount(codes[codes >= 0], minlength=len(keys))
    emails = [
        other
        for other, how in find_identifier_columns(evidence, {name}).items()
        if how is IdentifierKind.EMAIL
    ]
    found = list(ANONYMOUS_IDS)
    for key in set(_ANONYMOUS_NUMERIC_IDS).intersection(keys):
        own = keys.index(key)
        first, second = evidence.get_row_pairs(name)
        pairs = first[codes[first] == own], second[codes[first] == own]
        has_many_names = any(
            len(evidence.filter_differing_pairs(pairs, other)[0]) for other in emails
        )
        if has_many_names or rows[own] > _MIN_ANONYMOUS_ROW_RATIO * np.delete(rows, own).max(
            initial=1
        ):
            found.append(key)
    return tuple(sorted(found))


@cache_on_instance
def _get_identified_mask(evidence: ColumnEvidence, name: str) -> Mask:
    """Which rows name somebody."""
    guests = set(find_anonymous_ids(evidence, name))
    nobody = [at for at, key in enumerate(evidence.get_keys(name)) if key.lower() in guests]
    return (evidence.get_codes(name) >= 0) & ~np.isin(evidence.get_codes(name), nobody)


def _compute_cardinality_ratios(
    evidence: ColumnEvidence, one: str, other: str
) -> tuple[float, float]:
    """How many of the other's values go with each of one's, and the other way round."""
    rows = _get_identified_mask(evidence, one) & _get_identified_mask(evidence, other)
    if not rows.any():
        return 1, 1
    own, theirs, both = (
        len(np.unique(evidence.get_codes(key)[rows])) for key in (one, other, (one, other))
    )
    return both / own, both / theirs


def _is_one_to_one(evidence: ColumnEvidence, one: str, other: str) -> bool:
    return max(_compute_cardinality_ratios(evidence, one, other)) <= _MAX_ONE_TO_ONE_RATIO


def _has_enough_customers(evidence: ColumnEvidence, name: str) -> bool:
    return evidence.count_distinct(name) >= min(
        _MIN_CUSTOMERS, evidence.row_count / _MAX_ROWS_PER_CUSTOMER
    )


def find_unlabeled_candidates(evidence: ColumnEvidence, taken: set[str]) -> list[str]:
    """The columns that could hold customers, though no header says so, the likeliest first."""

    def could_be(name: str) -> bool:
        own = parse_header(name)
        mentions = own.has_any(words.CUSTOMER, words.MEMBER, words.EMAIL, words.NAME)
        if own.has_any(
            words.SELLER, words.PRODUCT, words.STATUS, words.ROW_TYPE, words.OTHER_METRIC
        ):
            return False
        if not (own.is_unknown or mentions) or name in evidence.get_date_columns():
            return False
        is_figure = evidence.has_numbers(name) and not evidence.has_integers(name)
        return (
            not is_figure
            and evidence.count_distinct(name) > 1
            and _has_enough_customers(evidence, name)
        )

    found = [
        name for name in evidence.get_nonempty_columns() if name not in taken and could_be(name)
    ]
    return sorted(
        found,
        key=lambda n: (
            not evidence.get_repeat_rate(n),
            not evidence.has_id_codes(n),
            -evidence.count_distinct(n),
        ),
    )


def detect_customer_column(evidence: ColumnEvidence, taken: set[str], orders: list[str]) -> str:
    """The column that names the buyer. `orders` are the columns that may hold order numbers."""
    named = find_identifier_columns(evidence, taken)
    unnamed = find_unlabeled_candidates(evidence, {*taken, *named, *orders})
    # An order has one buyer. If no column agrees with an order number, that number is the doubt.
    for order in orders:
        if any(evidence.is_constant_within(name, order) for name in named or unnamed):
            named = {
                name: how for name, how in named.items() if evidence.is_constant_within(name, order)
            }
            unnamed = [name for name in unnamed if evidence.is_constant_within(name, order)]
    fitting = [
        n for n in named if evidence.count_distinct(n) > 1 and _has_enough_customers(evidence, n)
    ]
    if not fitting and evidence.row_count <= _MAX_ROWS_PER_CUSTOMER and not unnamed:
        fitting = list(named)
    if not fitting:
        return _select_unlabeled_candidate(evidence, [*unnamed, *named], orders)
    best = max(fitting, key=lambda name: (named[name], _get_identified_mask(evidence, name).sum()))
    same = [n for n in fitting if n == best or _is_one_to_one(evidence, best, n)]
    rivals = [
        n for n in fitting if n not in same and _is_competing_identifier(evidence, best, n, named)
    ]
    # An address that guests have too brings a person's orders together, logged in or not.
    sure = (name for name in same if named[name] >= min(IdentifierKind.EMAIL, named[best]))
    best = max(
        sure, key=lambda name: (round(_get_identified_mask(evidence, name).mean(), 2), named[name])
    )
    is_partial = not _get_identified_mask(evidence, best).all() and not detect_guest_column(
        evidence, best, taken
    )
    if named[best] < IdentifierKind.EMAIL or is_partial:
        rivals += [name for name in unnamed if _is_equivalent_id_column(evidence, best, name)]
    if rivals or (named[best] < IdentifierKind.EMAIL and _find_empty_id_columns(evidence)):
        raise _build_customer_question(evidence, [best, *rivals], is_log_uncertain=not rivals)
    return best


def _is_equivalent_id_column(evidence: ColumnEvidence, best: str, other: str) -> bool:
    return evidence.has_id_codes(other) and _is_one_to_one(evidence, best, other)


def _is_competing_identifier(
    evidence: ColumnEvidence, best: str, other: str, named: dict[str, IdentifierKind]
) -> bool:
    if named[other] < IdentifierKind.EMAIL <= named[best]:
        return False
    # A customer within an account, or with several logins, is still the customer.
    is_nested = min(_compute_cardinality_ratios(evidence, best, other)) <= _MAX_ONE_TO_ONE_RATIO
    is_plain = (
        named[other] < named[best] == IdentifierKind.CUSTOMER_ID
        and evidence.get_repeat_rate(best) > 0
    )
    return not (is_nested and is_plain)


def _find_empty_id_columns(evidence: ColumnEvidence) -> list[str]:
    kinds = words.CUSTOMER | words.EMAIL, words.ID, words.BUYER_QUALIFIER
    empty = (
        name for name in evidence.table.column_names if name not in evidence.get_nonempty_columns()
    )
    return [name for name in empty if parse_header(name).has_only(*kinds)]


def _select_unlabeled_candidate(
    evidence: ColumnEvidence, candidates: list[str], orders: list[str]
) -> str:
    if not candidates:
        names = evidence.get_nonempty_columns()
        raise SegmentationError(
            f"{_describe_empty_id_columns(evidence)}Cannot tell which column holds the customer. "
            f"Choose from {format_list(map(quote_text, names), max_items=30)}.",
            code="customer_column_not_detected",
            values={"columns": names[:30], "empty_columns": _find_empty_id_columns(evidence)},
        )
    only = candidates[0]
    has_lines = any(evidence.get_repeat_rate(order) > 1 - HIGH_SHARE for order in orders)
    is_proven = has_lines and evidence.has_id_codes(only) and _has_enough_customers(evidence, only)
    if is_proven and not candidates[1:] and not _find_empty_id_columns(evidence):
        return only
    raise _build_customer_question(evidence, candidates, is_log_uncertain=True)


def _describe_empty_id_columns(evidence: ColumnEvidence) -> str:
    empty = _find_empty_id_columns(evidence)
    return f"Column {format_list(map(quote_text, empty))} is empty. " if empty else ""


def _build_customer_question(
    evidence: ColumnEvidence, names: list[str], *, is_log_uncertain: bool
) -> Question:
    answers = []
    for name in names[:MAX_ANSWERS]:
        guest = detect_guest_column(evidence, name, set())
        answers.append(
            Answer(quote_text(name), {"customer": name} | ({"guest": guest} if guest else {}))
        )
    if is_log_uncertain:
        answers.append(ROWS_ARE_CUSTOMERS_ANSWER)
    return Question(
        f"{_describe_empty_id_columns(evidence)}Which column names the customer?",
        answers,
        code="ambiguous_customer_column",
        values={"columns": names[:MAX_ANSWERS], "empty_columns": _find_empty_id_columns(evidence)},
    )


def detect_guest_column(evidence: ColumnEvidence, customer: str, taken: set[str]) -> str | None:
    """The column that tells apart the buyers whom `customer` does not name."""
    unknown = ~_get_identified_mask(evidence, customer)
    named = find_identifier_columns(evidence, {customer, *taken})
    found = [
        name
        for name, how in named.items()
        if how > IdentifierKind.NAME
        and not parse_header(name).has_any(words.CARD)
        and evidence.count_distinct(name) > 1
        and _is_one_to_one(evidence, customer, name)
    ]
    found = [name for name in found if _get_identified_mask(evidence, name)[unknown].any()]
    return max(
        found,
        key=lambda n: (_get_identified_mask(evidence, n)[unknown].sum(), named[n]),
        default=None,
    )
