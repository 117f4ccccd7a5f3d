"""Detection of order-level totals, refunds, discounts, amount signs and currencies in a log."""

from itertools import compress

import numpy as np

from segmentation.common.arrays import Mask
from segmentation.common.errors import Answer, Question
from segmentation.common.formatting import quote_text
from segmentation.parsing.numbers import CURRENCY_SYMBOLS
from segmentation.schema.format_resolution import build_decimal_question
from segmentation.schema.orders import headers as words
from segmentation.schema.orders.amounts import (
    AMOUNT_TOLERANCE,
    AmountSource,
    find_numeric_columns,
    find_quantity_columns,
    is_binary_column,
)
from segmentation.schema.orders.evidence import ColumnEvidence, GroupKey
from segmentation.schema.orders.headers import parse_header
from segmentation.schema.orders.log_mapping import AmountSign, DiscountUnit
from segmentation.schema.roles import CLEAR_MAJORITY_SHARE, HIGH_SHARE, MAJORITY_SHARE

# Equal lines within an order happen by chance; in this many orders, and no other, they do not.
_MIN_CONCLUSIVE_ORDERS = 5
_MIN_MULTILINE_AMOUNT_RATIO = 1.5
_MAX_PERCENT = 100
_MIN_CORRELATION_ROWS, _MIN_QUANTITY_CORRELATION = 30, 0.2
# A column of numbers no larger than this counts something.
_MAX_COUNT_VALUE = 9


def has_distinct_line_values(evidence: ColumnEvidence, name: str, order: GroupKey) -> bool | None:
    """Whether an order's lines have different figures here. None if no two lines have one."""
    one, other = (evidence.get_numbers(name)[rows] for rows in evidence.get_row_pairs(order))
    # A refund in a row of its own has the order's number too.
    telling = (one > 0) & (other > 0)
    return bool(np.mean(one[telling] == other[telling]) < HIGH_SHARE) if telling.any() else None


def is_per_order(evidence: ColumnEvidence, name: str, order: GroupKey) -> bool | None:
    """Whether a column holds the order's figure and not the line's. None if no order shows."""
    pairs, differs = evidence.get_row_pairs(order), has_distinct_line_values(evidence, name, order)
    one, other = (evidence.get_numbers(name)[rows] for rows in pairs)
    if differs is None:
        if evidence.is_on_first_line_only(name, order):
            return True
        return False if (np.nan_to_num(one * other) != 0).any() else None
    if differs:
        return False
    telling = (one > 0) & (other > 0)
    own, orders = parse_header(name), len(np.unique(evidence.get_codes(order)[pairs[0][telling]]))
    is_no_chance = (
        orders >= _MIN_CONCLUSIVE_ORDERS
        and (1 - evidence.get_chance_change_rate(name)) ** orders < AMOUNT_TOLERANCE
    )
    is_no_chance = is_no_chance and not _is_repeated_line_price(evidence, name, order)
    if own.has_any(words.UNIT) or (own.has_any(words.LINE, words.PRODUCT) and not is_no_chance):
        return False
    if own.has_any(words.ORDER, words.GRAND_TOTAL, words.REFUND) or is_no_chance:
        return True
    if _is_sum_of_lines(evidence, name, order):
        return True
    raise Question(
        f"The lines of an order have the same {quote_text(name)}. Is it per order or per line?",
        [
            Answer("The order's total, repeated", {"amount_per": "order"}),
            Answer("Each line's own amount", {"amount_per": "line"}),
        ],
        code="ambiguous_amount_level",
        values={"column": name},
    )


def _is_repeated_line_price(evidence: ColumnEvidence, name: str, order: GroupKey) -> bool:
    """Three tickets of one kind repeat the price of one, where a total would be three times it."""
    values = evidence.get_numbers(name)
    is_alone = evidence.sum_by_order(np.ones(len(values)), order) == 1
    alone, among_several = values[is_alone], values[~is_alone]
    if not len(alone) or np.isin(among_several, alone).mean() < HIGH_SHARE:
        return False
    return bool(np.nanmean(among_several) < _MIN_MULTILINE_AMOUNT_RATIO * np.nanmean(alone))


def _is_sum_of_lines(evidence: ColumnEvidence, name: str, order: GroupKey) -> bool:
    rows = evidence.get_row_pairs(order)[0]
    sums = (
        evidence.sum_by_order(evidence.get_numbers(n), order)
        for n in find_numeric_columns(evidence, {name})
    )
    return any(np.allclose(total[rows], evidence.get_numbers(name)[rows]) for total in sums)


def validate_decimal_separator(evidence: ColumnEvidence, name: str) -> None:
    """Money seldom has three decimals, so a guess that "1.200" is 1.2 is not good enough."""
    column = evidence.table.get_column(name)
    settled = evidence.table.resolve_format(column, "number")
    if settled.warning and not evidence.has_integers(name):
        raise build_decimal_question(column, settled.format.unit)


def detect_refund_column(
    evidence: ColumnEvidence, taken: set[str], paid: AmountSource, order: GroupKey | None
) -> str | None:
    """The column of money that was paid back, to be taken off."""
    worth = abs(paid.compute_amounts(evidence))
    most = np.nan_to_num(evidence.sum_by_order(worth, order) if order else worth)

    def fits(name: str) -> bool:
        back = abs(np.nan_to_num(evidence.get_numbers(name)))
        return bool(np.mean(back[back > 0] <= most[back > 0] + AMOUNT_TOLERANCE) >= HIGH_SHARE)

    def is_plain(name: str) -> bool:
        return parse_header(name).has_only(words.REFUND, words.AMOUNT, words.MONEY_QUALIFIER)

    def could_be(name: str) -> bool:
        own, back = parse_header(name), abs(np.nan_to_num(evidence.get_numbers(name)))
        if own.has_any(words.OTHER_METRIC, words.QUANTITY):
            return False
        is_unexplained = own.is_unknown or (own.has_any(words.AMOUNT) and own.has_unknown_word)
        is_occasional = np.mean(back > 0) <= CLEAR_MAJORITY_SHARE and back.max() > _MAX_COUNT_VALUE
        return own.has_any(words.REFUND, words.RETURN) or (is_unexplained and is_occasional)

    names = [
        name
        for name in find_numeric_columns(evidence, taken)
        if not is_binary_column(evidence, name)
    ]
    plain = [name for name in names if is_plain(name)]
    # A refund must be in the amount's own currency, and be of the order if the amount is.
    for kind in (words.CONVERTED, words.PARTIAL_AMOUNT):
        plain = [
            n
            for n in plain
            if parse_header(n).has_any(kind) == parse_header(paid.column).has_any(kind)
        ] or plain
    may_be_net = "net" in parse_header(paid.column).words
    is_converted = parse_header(paid.column).has_any(words.CONVERTED)
    is_alike = all(parse_header(name).has_any(words.CONVERTED) == is_converted for name in plain)
    if len(plain) == 1 and fits(plain[0]) and is_alike and not may_be_net:
        return plain[0]
    others = [name for name in names if name not in plain and could_be(name) and fits(name)]
    if candidates := plain if plain and is_alike else [*plain, *others]:
        answers = [Answer(f"Take {quote_text(name)} off", {"refund": name}) for name in candidates]
        answers.append(Answer("No, take nothing off", {"refund": ""}))
        raise Question(
            f"Are refunds still to be taken off {quote_text(paid.column)}?",
            answers,
            code="ambiguous_refund_column",
            values={"column": paid.column, "columns": candidates},
        )
    return _find_empty_refund_column(evidence, paid)


def _find_empty_refund_column(evidence: ColumnEvidence, paid: AmountSource) -> str | None:
    """A column with no refund in it yet. The exported SQL will meet some."""
    alike = parse_header(paid.column).has_any(words.CONVERTED)
    return next(
        (
            name
            for name in sorted(evidence.table.column_names)
            if parse_header(name).has_only(words.REFUND, words.AMOUNT, words.MONEY_QUALIFIER)
            and parse_header(name).has_any(words.AMOUNT)
            and parse_header(name).has_any(words.CONVERTED) == alike
            and "net" not in parse_header(paid.column).words
            and not np.nan_to_num(evidence.get_numbers(name)).any()
        ),
        None,
    )


def validate_discount_choice(evidence: ColumnEvidence, taken: set[str], paid: AmountSource) -> None:
    """A price may be before its discount or after it, and the file does not show which."""
    kinds = words.PERCENT, words.AMOUNT, words.MONEY_QUALIFIER, words.COST, {"applied"}
    for name in find_numeric_columns(evidence, taken):
        if parse_header(name).has_only(words.DISCOUNT, *kinds) and not is_binary_column(
            evidence, name
        ):
            labels = {"money": "an amount", "percent": "a percentage", "fraction": "a fraction"}
            answers = [
                Answer(f"Yes, it is {labels[unit]}", {"discount": name, "discount_in": unit})
                for unit in infer_discount_units(evidence, name)
            ]
            answers.append(Answer("No, the price is what was paid", {"discount": ""}))
            text = f"Is {quote_text(name)} still to be taken off {paid.answer.label}?"
            raise Question(text, answers, code="ambiguous_discount", values={"column": name})


def infer_discount_units(evidence: ColumnEvidence, name: str) -> list[DiscountUnit]:
    """What a column of discounts could be in, the likeliest first."""
    own, largest = parse_header(name), np.nanmax([*abs(evidence.get_numbers(name)), 0])
    has_sign = "%" in "".join(evidence.table.get_column(name).get_sample().to_pylist())
    if own.has_any(words.AMOUNT) or largest > _MAX_PERCENT:
        return ["money"]
    if largest <= 1 and not has_sign:
        return ["fraction"]
    return (
        ["percent"] if has_sign or own.has_any(words.PERCENT, words.COST) else ["money", "percent"]
    )


def detect_return_quantity_column(
    evidence: ColumnEvidence, taken: set[str], amount: str, customer: str
) -> str | None:
    """The column of quantities in which a negative one marks a return, whatever the amount."""
    values = evidence.get_numbers(amount)
    for name in find_quantity_columns(evidence, taken):
        items = evidence.get_numbers(name)
        if not ((items < 0) & (values > 0)).any() or _is_quantity_linked_to_amount(
            evidence, name, amount, customer
        ):
            return name
        raise Question(
            f"Some rows have a negative {quote_text(name)} but a positive {quote_text(amount)}. "
            "Are they returns?",
            [
                Answer("Yes", {"amount": amount, "quantity": name}),
                Answer("No, they are sales", {"amount": amount, "quantity": ""}),
            ],
            code="ambiguous_negative_quantity",
            values={"column": name, "amount_column": amount},
        )
    return None


def _is_quantity_linked_to_amount(
    evidence: ColumnEvidence, quantity: str, amount: str, customer: str
) -> bool:
    """Whether amounts grow with this quantity, or its negative rows undo earlier purchases."""
    items, values = evidence.get_numbers(quantity), evidence.get_numbers(amount)
    rows = abs(items * values) > 0
    if rows.sum() < _MIN_CORRELATION_ROWS:
        return True
    with np.errstate(all="ignore"):
        if (
            np.corrcoef(np.log(abs(items[rows])), np.log(abs(values[rows])))[0, 1]
            > _MIN_QUANTITY_CORRELATION
        ):
            return True
    lines = list(zip(evidence.get_codes(customer).tolist(), values.tolist(), strict=True))
    bought = set(compress(lines, items > 0))
    return bool(np.mean([line in bought for line in compress(lines, items < 0)]) > MAJORITY_SHARE)


def detect_purchase_sign(evidence: ColumnEvidence, paid: AmountSource, is_sale: Mask) -> AmountSign:
    """Purchases are positive, unless most of the rows that count are negative: then it asks."""
    values = np.nan_to_num(paid.compute_amounts(evidence))[is_sale]
    if np.count_nonzero(values < 0) > np.count_nonzero(values > 0):
        raise Question(
            f"Most amounts in {quote_text(paid.column)} are negative. Which rows are purchases?",
            [
                Answer("The negative ones; leave the others out", {"purchases": "negative"}),
                Answer("The positive ones; the others are refunds", {"purchases": "positive"}),
            ],
            code="ambiguous_purchase_sign",
            values={"column": paid.column},
        )
    return "positive"


def detect_currency_column(evidence: ColumnEvidence, amount: str) -> str | None:
    """The column that says which currency the amount is in."""
    is_converted = parse_header(amount).has_any(words.CONVERTED)

    def holds_currencies(name: str) -> bool:
        own = parse_header(name)
        if evidence.get_role(name) not in ("category", "text") or not (
            own.has_any(words.CURRENCY) or own.is_unknown
        ):
            return False
        cells = [cell.lower() for cell in evidence.table.get_column(name).get_sample().to_pylist()]
        is_code = [cell in words.CURRENCY_CODES or cell in CURRENCY_SYMBOLS for cell in cells]
        is_named = own.has_only(words.CURRENCY, words.ID, words.MONEY_QUALIFIER)
        return own.has_any(words.CONVERTED) == is_converted and (
            is_named or bool(np.mean(is_code) > CLEAR_MAJORITY_SHARE)
        )

    found = filter(holds_currencies, evidence.get_nonempty_columns())
    # An amount such as "total_usd" is in that currency, whatever the customer paid in.
    return (
        None
        if parse_header(amount).has_any(words.CURRENCY_CODES)
        else min(found, key=len, default=None)
    )
