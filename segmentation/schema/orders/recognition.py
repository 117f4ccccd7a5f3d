"""Classification of a table as an order log or a customer table."""

from segmentation.schema.column import cache_on_instance
from segmentation.schema.orders import customers, dates, order_numbers
from segmentation.schema.orders import headers as words
from segmentation.schema.orders.amounts import find_numeric_columns, guess_amount_source
from segmentation.schema.orders.customers import IdentifierKind
from segmentation.schema.orders.dates import DateKind
from segmentation.schema.orders.evidence import ColumnEvidence
from segmentation.schema.orders.headers import parse_header
from segmentation.schema.orders.layouts import detect_layout
from segmentation.schema.roles import VERY_HIGH_SHARE
from segmentation.schema.table import Table

# A customer table with fewer repeats than this has only some rows twice.
_MIN_REPEAT_RATE = 0.05


@cache_on_instance
def is_likely_order_log(table: Table) -> bool:
    """Whether the rows are dated sales: customers come back, or orders have numbers."""
    evidence = ColumnEvidence(table)
    if not len(table) or not evidence.get_date_columns():
        return False
    if detect_layout(evidence):
        return True
    named = customers.find_identifier_columns(evidence, set())
    people = sorted(named, key=named.__getitem__, reverse=True)
    date = dates.rank_date_columns(evidence, next(iter(people), None))[0]
    orders = order_numbers.find_order_columns_by_header(evidence, set(people))
    # "Opened" may date an account or a bill. An account's date is the same on all of its rows.
    dates_bills = bool(orders and people) and _has_repeat_customers(evidence, people[0], date)
    if dates.classify_date_column(date) is DateKind.CUSTOMER and not dates_bills:
        return False
    orders = orders or order_numbers.find_order_columns_by_values(evidence, set(people), date)
    taken = {date, *people, *orders}
    paid = guess_amount_source(evidence, taken, next(iter(orders), None))
    is_dated_sale = dates.classify_date_column(date) is DateKind.SALE
    if not people and (orders or is_dated_sale):
        money = {paid.column, str(paid.quantity)} if paid else set()
        people = customers.find_unlabeled_candidates(evidence, taken | money)
    comes_back = any(_has_repeat_customers(evidence, name, date) for name in people[:2])
    if comes_back and not _has_row_per_customer(evidence, named, is_dated_sale):
        # Even with no money in sight: taking orders for customers would be the worse mistake.
        return bool(
            paid
            or orders
            or (is_dated_sale and named and _has_unknown_numeric_column(evidence, taken))
        )
    if paid is None:
        return False
    has_lines = any(evidence.get_repeat_rate(order) >= _MIN_REPEAT_RATE for order in orders)
    if parse_header(paid.column).has_any({"spend", "spent"}) and not has_lines:
        return False
    if orders:
        return True
    # With nobody coming back, only a file of nothing but an order's own figures is a log.
    kinds = words.AMOUNT, words.PRICE, words.QUANTITY, words.REFUND
    others = [
        name
        for name in find_numeric_columns(evidence, taken)
        if evidence.get_role(name) == "number"
    ]
    is_only_money = all(parse_header(name).has_any(*kinds) for name in others)
    is_plain = parse_header(paid.column).has_only(
        words.AMOUNT | words.PRICE, words.MONEY_QUALIFIER, words.UNIT
    )
    return bool(named) and is_dated_sale and is_only_money and is_plain


def _has_unknown_numeric_column(evidence: ColumnEvidence, taken: set[str]) -> bool:
    return any(parse_header(name).is_unknown for name in find_numeric_columns(evidence, taken))


def _has_repeat_customers(evidence: ColumnEvidence, customer: str, date: str) -> bool:
    # The first rows of a long log hold fewer of each customer's orders than the whole does.
    returns = len(evidence.filter_differing_pairs(evidence.get_row_pairs(customer), date)[0])
    visits = evidence.count_distinct((customer, date))
    return returns * len(evidence.table) / evidence.row_count >= _MIN_REPEAT_RATE * max(visits, 1)


def _has_row_per_customer(
    evidence: ColumnEvidence, named: dict[str, IdentifierKind], is_dated_sale: bool
) -> bool:
    """Whether what repeats is only a customer's household or agent."""
    is_unique = (
        evidence.count_distinct(name) > VERY_HIGH_SHARE * evidence.row_count
        for name, how in named.items()
        if how >= IdentifierKind.EMAIL
    )
    return not is_dated_sale and evidence.row_count == len(evidence.table) and any(is_unique)
