"""Detection of an order log's amount column, or of its quantity and price columns."""

from dataclasses import dataclass

import numpy as np

from segmentation.common.arrays import FloatArray
from segmentation.common.errors import Answer, Question, SegmentationError
from segmentation.common.formatting import format_list, quote_text
from segmentation.schema.orders import headers as words
from segmentation.schema.orders.evidence import ColumnEvidence, GroupKey
from segmentation.schema.orders.headers import parse_header
from segmentation.schema.orders.log_mapping import OrderChoices
from segmentation.schema.parse_results import find_currency_symbols
from segmentation.schema.roles import HIGH_SHARE, MAJORITY_SHARE, MINORITY_SHARE

AMOUNT_TOLERANCE = 0.005
_MAX_ANSWERS = 6
# Two figures for one sale, such as with and without tax, are within this factor on most rows.
_MAX_RELATED_RATIO, _MIN_RELATED_ROW_SHARE, _MIN_RELATED_CORRELATION = 2.0, 0.8, 0.7
_MIN_CORRELATION_ROWS = 10
_MIN_CONCLUSIVE_ODDS = 3
_MAX_MEDIAN_QUANTITY = 12


@dataclass(frozen=True)
class AmountSource:
    """What a line is worth: `column`, or with a quantity, that many times it."""

    column: str
    quantity: str | None = None

    def compute_amounts(self, evidence: ColumnEvidence) -> FloatArray:
        own = evidence.get_numbers(self.column)
        return own * evidence.get_numbers(self.quantity) if self.quantity else own

    @property
    def answer(self) -> Answer:
        if self.quantity is None:
            return Answer(quote_text(self.column), {"amount": self.column})
        label = f"{quote_text(self.quantity)} times {quote_text(self.column)}"
        return Answer(label, {"quantity": self.quantity, "price": self.column})


def find_numeric_columns(evidence: ColumnEvidence, taken: set[str]) -> list[str]:
    """The columns of numbers that are not ids, and not all zero."""
    return [
        name
        for name in evidence.get_nonempty_columns()
        if name not in taken
        and evidence.has_numbers(name)
        and np.nan_to_num(evidence.get_numbers(name)).any()
        and (not parse_header(name).has_any(words.ID) or parse_header(name).has_any(words.QUANTITY))
    ]


def is_binary_column(evidence: ColumnEvidence, name: str) -> bool:
    return bool(np.isin(np.nan_to_num(evidence.get_numbers(name)), (0, 1)).all())


def find_quantity_columns(evidence: ColumnEvidence, taken: set[str]) -> list[str]:
    """The columns that plainly count items."""
    names = find_numeric_columns(evidence, taken)
    return [
        name
        for name in names
        if parse_header(name).has_only(words.QUANTITY, words.QUANTITY_QUALIFIER)
    ]


def _is_amount_header(name: str) -> bool:
    own = parse_header(name)
    return own.has_only(words.AMOUNT, words.MONEY_QUALIFIER, words.PRICE) and not _is_price_header(
        name
    )


def _is_price_header(name: str) -> bool:
    own = parse_header(name)
    if own.has_any(words.UNIT):
        return own.has_only(
            words.PRICE | words.COST | words.AMOUNT, words.UNIT, words.MONEY_QUALIFIER
        )
    # "Sale price" is one item's; "total price" and "order price" are not.
    is_sum = own.has_any(
        words.AMOUNT - {"sale", "sales", "net", "gross"}, words.ORDER, {"extended"}
    )
    return own.has_only(words.PRICE, words.AMOUNT, words.MONEY_QUALIFIER) and not is_sum


def _rank_amount_header(name: str) -> tuple[bool, bool, bool]:
    own = parse_header(name)
    return (
        own.has_any(words.CONVERTED),
        not own.has_any(words.PARTIAL_AMOUNT),
        own.has_any(words.GRAND_TOTAL),
    )


def _has_money_keyword(name: str) -> bool:
    own = parse_header(name)
    is_other = own.has_any(words.OTHER_METRIC, words.REFUND, words.RETURN, words.QUANTITY)
    return own.has_any(words.AMOUNT, words.PRICE, words.COST) and not is_other


def _has_money_format(evidence: ColumnEvidence, name: str) -> bool:
    """Whether it has a currency sign, or is in cents."""
    cents = np.nan_to_num(evidence.get_numbers(name)) * 100
    is_in_cents = np.allclose(cents, cents.round()) and not evidence.has_integers(name)
    return is_in_cents or bool(find_currency_symbols(evidence.table.get_column(name)))


def _is_plausible_quantity(evidence: ColumnEvidence, name: str) -> bool:
    values = evidence.get_numbers(name)
    if not evidence.has_integers(name) or np.mean(values >= 1) < HIGH_SHARE:
        return False
    return bool(np.nanmedian(values) <= _MAX_MEDIAN_QUANTITY and (values == 1).any())


def is_related_amount(
    evidence: ColumnEvidence, one: FloatArray, other: FloatArray, order: GroupKey | None
) -> bool:
    """Whether two figures could describe the same sales, line by line or order by order."""
    ways = [(one, other)]
    if order:
        ways += [
            (one, evidence.sum_by_order(other, order)),
            (evidence.sum_by_order(one, order), other),
        ]
    return any(_is_close_and_correlated(abs(a), abs(b)) for a, b in ways)


def _is_close_and_correlated(one: FloatArray, other: FloatArray) -> bool:
    rows = (one > 0) & (other > 0)
    if not rows.any():
        return False
    logs = np.log([one[rows], other[rows]])
    if np.mean(abs(logs[0] - logs[1]) <= np.log(_MAX_RELATED_RATIO)) < _MIN_RELATED_ROW_SHARE:
        return False
    return _compute_log_correlation(one, other) >= _MIN_RELATED_CORRELATION


def _compute_log_correlation(one: FloatArray, other: FloatArray) -> float:
    """Of the logarithms, where both are positive. It is 1 where the rows can show nothing."""
    rows = (one > 0) & (other > 0)
    logs = np.log([one[rows], other[rows]])
    if rows.sum() < _MIN_CORRELATION_ROWS or not np.ptp(logs, axis=1).any():
        return 1.0
    with np.errstate(all="ignore"):
        return float(np.corrcoef(logs)[0, 1])


@dataclass(frozen=True)
class _AmountDetector:
    """A log's columns of numbers, sorted by what their headers claim."""

    evidence: ColumnEvidence
    assigned_columns: set[str]
    order_key: GroupKey | None
    quantity_columns: list[str]
    numeric_columns: list[str]

    @property
    def amount_columns(self) -> list[str]:
        """The plainest first."""
        names = [name for name in self.numeric_columns if _is_amount_header(name)]
        # A 1 under "paid" is a yes.
        money = [name for name in names if not is_binary_column(self.evidence, name)]
        names = money or [name for name in names if not parse_header(name).has_any(words.SALE_FLAG)]
        filled = [name for name in names if self._is_mostly_nonzero(name)]
        return sorted(filled or names, key=_rank_amount_header, reverse=True)

    def _is_mostly_nonzero(self, name: str) -> bool:
        """On most rows, or on one line of most orders."""
        values = abs(np.nan_to_num(self.evidence.get_numbers(name)))
        values = self.evidence.sum_by_order(values, self.order_key) if self.order_key else values
        return bool(np.mean(values > 0) > MAJORITY_SHARE)

    @property
    def price_columns(self) -> list[str]:
        names = [name for name in self.numeric_columns if _is_price_header(name)]
        asked = [name for name in names if not parse_header(name).has_any(words.COST)] or names
        lists = {"original", "list", "regular", "retail"}
        return [name for name in asked if not parse_header(name).words & lists] or asked

    @property
    def ambiguous_columns(self) -> list[str]:
        """Those that mention money among other words, and then those with an unknown header."""
        others = [
            n for n in self.numeric_columns if not (_is_amount_header(n) or _is_price_header(n))
        ]
        others = [n for n in others if not is_binary_column(self.evidence, n)]
        unknown = [name for name in others if parse_header(name).is_unknown]
        return [*filter(_has_money_keyword, others), *unknown]

    def rank_candidates(self) -> list[AmountSource]:
        """What could have been paid, the likeliest first. One alone is sure."""
        if self.amount_columns:
            found = self._find_amount_candidates()
        elif self.price_columns:
            found = [
                reading
                for price in self.price_columns
                for reading in self._find_price_candidates(price)
            ]
        else:
            return self._find_ambiguous_candidates()
        rivals = (
            AmountSource(name)
            for name in self.ambiguous_columns
            if not parse_header(name).has_any(words.COST)
        )
        found += [rival for rival in rivals if self._is_related(found[0], rival)]
        # What the goods cost the shop rises with what was paid. Any other cost may be the price.
        costs = (
            name
            for name in self.ambiguous_columns
            if parse_header(name).has_only({"cost"}, words.MONEY_QUALIFIER)
        )
        return [
            *found,
            *(AmountSource(name) for name in costs if not self._is_cost_correlated(name, found[0])),
        ]

    def _is_cost_correlated(self, cost: str, paid: AmountSource) -> bool:
        evidence, own = self.evidence, self.evidence.get_numbers(cost)
        costs = own, *(own * evidence.get_numbers(items) for items in self.quantity_columns)
        costs += tuple(
            evidence.sum_by_order(each, self.order_key) for each in costs if self.order_key
        )
        return any(
            _compute_log_correlation(abs(each), abs(paid.compute_amounts(evidence)))
            > MAJORITY_SHARE
            for each in costs
        )

    def _is_related(self, one: AmountSource, other: AmountSource) -> bool:
        values = (paid.compute_amounts(self.evidence) for paid in (one, other))
        return is_related_amount(self.evidence, next(values), next(values), self.order_key)

    def _find_amount_candidates(self) -> list[AmountSource]:
        best, *others = map(AmountSource, self.amount_columns)
        rank = _rank_amount_header(best.column)
        # A subtotal is no rival to the total that it is part of, nor is what was converted.
        rivals = [
            other
            for other in others
            if _rank_amount_header(other.column) == rank
            or not (rank[0] > _rank_amount_header(other.column)[0] or self._is_related(best, other))
        ]
        products = [
            AmountSource(price, items)
            for price in self.price_columns
            for items in self.quantity_columns
        ]
        if products and not any(self._is_related(best, product) for product in products):
            rivals += products
        elif not products:
            rivals += [
                AmountSource(best.column, items)
                for items in self.quantity_columns
                if self._is_per_item(best.column, items)
            ]
        return [best, *rivals]

    def _find_price_candidates(self, price: str) -> list[AmountSource]:
        if not self.quantity_columns:
            counts = (
                name
                for name in self.numeric_columns
                if name != price
                and (
                    parse_header(name).is_unknown
                    or parse_header(name).has_any(words.QUANTITY, {"count"})
                )
                and _is_plausible_quantity(self.evidence, name)
            )
            return [AmountSource(price), *(AmountSource(price, name) for name in counts)]
        if parse_header(price).has_any(words.UNIT):
            return [AmountSource(price, items) for items in self.quantity_columns]
        return [
            AmountSource(price)
            if self._is_per_item(price, items) is False
            else AmountSource(price, items)
            for items in self.quantity_columns
        ]

    def _find_ambiguous_candidates(self) -> list[AmountSource]:
        mentions = [name for name in self.ambiguous_columns if _has_money_keyword(name)]
        unknown = [name for name in self.ambiguous_columns if name not in mentions]
        in_cents = [name for name in unknown if _has_money_format(self.evidence, name)]
        if len(mentions) == 1 and parse_header(mentions[0]).has_only(
            words.COST, words.MONEY_QUALIFIER
        ):
            in_cents = [
                n for n in unknown if self._is_related(AmountSource(mentions[0]), AmountSource(n))
            ]
            if not self.quantity_columns and not in_cents:
                return self._find_price_candidates(mentions[0])
        found = []
        for name in [*mentions, *in_cents] or unknown:
            per_item = [q for q in self.quantity_columns if self._is_per_item(name, q) is not False]
            found += [AmountSource(name), *(AmountSource(name, items) for items in per_item)]
        return found

    def _is_per_item(self, money: str, quantity: str) -> bool | None:
        """Whether one product's figure stays the same for more items. None if nothing shows."""
        evidence = self.evidence
        values, items = abs(evidence.get_numbers(money)), abs(evidence.get_numbers(quantity))
        best_share, per_item, per_line = MINORITY_SHARE, 0, 0
        for label in evidence.get_nonempty_columns():
            if label in (*self.assigned_columns, money, quantity) or evidence.get_role(label) in (
                "number",
                "date",
            ):
                continue
            one, other = evidence.filter_differing_pairs(
                evidence.get_row_pairs(label), self.order_key or quantity
            )
            telling = (items[one] != items[other]) & (items[one] * items[other] * values[one] > 0)
            one, other = one[telling], other[telling]
            same = np.count_nonzero(abs(values[one] - values[other]) < AMOUNT_TOLERANCE)
            each = values[one] / items[one] - values[other] / items[other]
            scaled = np.count_nonzero(abs(each) < AMOUNT_TOLERANCE)
            if (share := (same + scaled) / max(len(one), 1)) > best_share:
                best_share, per_item, per_line = float(share), int(same), int(scaled)
        if per_line > _MIN_CONCLUSIVE_ODDS * per_item:
            return False
        return True if per_item else None


def _build_detector(
    evidence: ColumnEvidence, taken: set[str], order: GroupKey | None
) -> _AmountDetector:
    counts = find_quantity_columns(evidence, taken)
    names = [name for name in find_numeric_columns(evidence, taken) if name not in counts]
    return _AmountDetector(evidence, taken, order, counts, names)


def guess_amount_source(
    evidence: ColumnEvidence, taken: set[str], order: GroupKey | None
) -> AmountSource | None:
    """The likeliest reading that a header or the cents support, without asking anything."""
    found = _build_detector(evidence, taken, order).rank_candidates()
    return next((paid for paid in found if _is_supported(evidence, paid)), None)


def _is_supported(evidence: ColumnEvidence, paid: AmountSource) -> bool:
    return not parse_header(paid.column).is_unknown or _has_money_format(evidence, paid.column)


def detect_amount_source(
    evidence: ColumnEvidence, given: OrderChoices, taken: set[str], order: GroupKey | None
) -> AmountSource:
    """What each line is worth. `taken` are the columns that have another role."""
    if given.amount:
        return AmountSource(given.amount)
    if given.price and given.quantity is not None:
        return AmountSource(given.price, given.quantity or None)
    search = _build_detector(evidence, taken, order)
    if given.price:
        found = [AmountSource(given.price, items) for items in search.quantity_columns] or [
            AmountSource(given.price)
        ]
    elif given.quantity:
        prices = search.price_columns or search.amount_columns or search.ambiguous_columns
        found = [AmountSource(price, given.quantity) for price in prices]
    else:
        found = search.rank_candidates()
        if given.quantity == "":
            found = [AmountSource(paid.column) for paid in found]
    found = list(dict.fromkeys(found))
    if not found:
        names = evidence.get_nonempty_columns()
        raise SegmentationError(
            "No column holds money, so the orders cannot be added up. If one does, choose it as "
            f"the amount, from {format_list(map(quote_text, names), max_items=30)}.",
            code="amount_column_not_detected",
            values={"columns": names[:30]},
        )
    if not found[1:] and _is_supported(evidence, found[0]):
        return found[0]
    answers = [paid.answer for paid in found[:_MAX_ANSWERS]]
    raise Question(
        "Which column is what the customer paid?", answers, code="ambiguous_amount_column"
    )
