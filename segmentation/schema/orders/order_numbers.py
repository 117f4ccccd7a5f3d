"""Detection of the column that groups the lines of a log into orders."""

from segmentation.common.errors import Answer, Question
from segmentation.common.formatting import quote_text
from segmentation.parsing.arrow_strings import compute_match_share
from segmentation.schema.orders import headers as words
from segmentation.schema.orders.evidence import ColumnEvidence
from segmentation.schema.orders.headers import parse_header
from segmentation.schema.roles import HIGH_SHARE, MAJORITY_SHARE, MINORITY_SHARE, VERY_HIGH_SHARE

_QUESTION_TEXT = "Which rows make one order?"
_ROW_PER_ORDER_ANSWER = Answer("Each row is an order", {"order": ""})
# Shares of rows that repeat an earlier row's order, or its customer and date.
_MIN_ORDER_REPEAT_RATE, _MIN_SAME_DAY_RATE, _HIGH_SAME_DAY_RATE = 0.05, 0.1, MINORITY_SHARE
_MIN_PRODUCTS, _MIN_REPEATED_LINES = 4, 3


def _rank_order_column(evidence: ColumnEvidence, name: str) -> int:
    """How plainly a column claims to name the order; 0 if it does not."""
    own = parse_header(name)
    if own.has_only(words.SALE_QUALIFIER, words.ID):
        return 3 if own.has_any(words.ORDER) else 2 if own.has_any(words.RECEIPT) else 1
    # Shops write #1001, whatever the header.
    is_numbered = (
        compute_match_share(evidence.table.get_column(name).get_sample(), r"^#\d+$")
        > VERY_HIGH_SHARE
    )
    return int(is_numbered and (own.is_unknown or own.has_only(words.NAME)))


def find_order_columns_by_header(evidence: ColumnEvidence, taken: set[str]) -> list[str]:
    """The columns that claim to hold order numbers and are written so, the plainest first."""

    def fits(name: str) -> bool:
        own = parse_header(name)
        if (
            name in taken
            or name in evidence.get_date_columns()
            or evidence.get_fill_rate(name) < MAJORITY_SHARE
        ):
            return False
        if own.has_any(words.ID):
            return True
        is_number = evidence.has_integers(name) and not own.has_any(words.PAYMENT)
        return evidence.has_id_codes(name) or is_number

    ranks = {name: _rank_order_column(evidence, name) for name in evidence.get_nonempty_columns()}
    return sorted((n for n in ranks if ranks[n] and fits(n)), key=lambda name: -ranks[name])


def _is_unlabeled_id(evidence: ColumnEvidence, name: str) -> bool:
    own = parse_header(name)
    could_be = own.is_unknown or own.has_only(words.NAME) or own.has_any(words.SALE_QUALIFIER)
    is_written_so = evidence.has_id_codes(name) or (own.is_unknown and evidence.has_integers(name))
    return could_be and is_written_so and not own.has_any(words.LINE, words.PRODUCT, words.AMOUNT)


def find_order_columns_by_values(
    evidence: ColumnEvidence,
    taken: set[str],
    date: str | None,
    min_repeat_rate: float = _MIN_ORDER_REPEAT_RATE,
) -> list[str]:
    """The columns of ids whose repeats are all on one date, as an order's lines are."""

    def is_proven(name: str) -> bool:
        if (
            name in taken
            or _rank_order_column(evidence, name)
            or not _is_unlabeled_id(evidence, name)
        ):
            return False
        if (
            evidence.get_fill_rate(name) < MAJORITY_SHARE
            or evidence.get_repeat_rate(name) < min_repeat_rate
        ):
            return False
        # In a log sorted by date, any column's repeats are mostly on one date.
        if evidence.count_distinct(name) < HIGH_SHARE * evidence.count_distinct((name, str(date))):
            return False
        changes = evidence.get_change_rate(evidence.get_row_pairs(name), str(date)) or 0
        return changes <= 1 - VERY_HIGH_SHARE

    has_dates = date is not None and evidence.count_distinct(date) > 1
    return list(filter(is_proven, evidence.get_nonempty_columns())) if has_dates else []


def _build_date_answer(date: str) -> Answer:
    return Answer("A customer's rows of one date", {"order": date})


def _build_column_answer(name: str) -> Answer:
    return Answer(f"Those with the same {quote_text(name)}", {"order": name})


def detect_order_column(
    evidence: ColumnEvidence, taken: set[str], customer: str, date: str
) -> str | None:
    """The column of order numbers; `date` if a day's lines are one order; None if each row is."""
    named = find_order_columns_by_header(evidence, taken)
    # Here the customer is known and must agree too, so a few repeats are proof enough.
    candidates = [
        *named,
        *find_order_columns_by_values(
            evidence, taken, date, _MIN_REPEATED_LINES / evidence.row_count
        ),
    ]
    fitting = [name for name in candidates if evidence.is_constant_within(customer, name)]
    same_day = evidence.get_repeat_rate((customer, date))
    products = (
        _find_product_candidates(evidence, taken, (customer, date))
        if same_day >= _MIN_SAME_DAY_RATE
        else []
    )
    if fitting:
        best = fitting[0]
        coarser = [
            n for n in fitting if evidence.get_repeat_rate(n) > evidence.get_repeat_rate(best)
        ]
        if coarser:
            raise Question(
                _QUESTION_TEXT,
                map(_build_column_answer, [best, *coarser]),
                code="ambiguous_order_column",
                values={"columns": [best, *coarser]},
            )
        # Baskets of one line each, many to a visit, are more likely the lines' own numbers.
        if (
            products
            and same_day >= _HIGH_SAME_DAY_RATE
            and _is_line_level_id(evidence, best, same_day)
        ):
            raise Question(
                _QUESTION_TEXT,
                [_build_column_answer(best), _build_date_answer(date)],
                code="possible_line_id_column",
                values={"column": best},
            )
        return best
    if named:
        raise Question(
            f"{_QUESTION_TEXT} Different customers have the same {quote_text(named[0])}.",
            [_build_column_answer(named[0]), _ROW_PER_ORDER_ANSWER, _build_date_answer(date)],
            code="order_number_shared_by_customers",
            values={"column": named[0]},
        )
    if not products:
        return None
    has_own_ids = any(
        _is_unlabeled_id(evidence, name) and not evidence.get_repeat_rate(name)
        for name in evidence.get_nonempty_columns()
        if name not in taken
    )
    is_plain = (
        any(parse_header(name).has_any(words.PRODUCT) for name in products) and not has_own_ids
    )
    if is_plain and same_day >= _HIGH_SAME_DAY_RATE:
        return date
    raise Question(
        f"{_QUESTION_TEXT} No column holds order numbers.",
        [_build_date_answer(date), _ROW_PER_ORDER_ANSWER],
        code="order_column_not_detected",
    )


def _is_line_level_id(evidence: ColumnEvidence, order: str, same_day: float) -> bool:
    return evidence.get_repeat_rate(order) < same_day * MINORITY_SHARE


def _find_product_candidates(
    evidence: ColumnEvidence, taken: set[str], visit: tuple[str, str]
) -> list[str]:
    """The columns that could say what was bought: they differ among one visit's rows."""

    def could_be(name: str) -> bool:
        own = parse_header(name)
        if own.has_any(words.PRODUCT):
            return not own.has_any(words.AMOUNT, words.PRICE, words.QUANTITY)
        is_text = evidence.get_role(name) in ("category", "text") and not evidence.has_numbers(name)
        return own.is_unknown and is_text and evidence.count_distinct(name) >= _MIN_PRODUCTS

    names = (
        name for name in evidence.get_nonempty_columns() if name not in taken and could_be(name)
    )
    return [
        name
        for name in names
        if (evidence.get_change_rate(evidence.get_row_pairs(visit), name) or 0) > MAJORITY_SHARE
    ]
