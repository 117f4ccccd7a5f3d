"""Detection of an order log's date and time columns, and of outliers among its dates."""

from enum import IntEnum

import numpy as np
import pyarrow as pa

from segmentation.common.arrays import split_into_blocks
from segmentation.common.database import connect_duckdb
from segmentation.common.errors import Answer, Question, SegmentationError
from segmentation.common.formatting import format_list, quote_text
from segmentation.parsing.arrow_strings import compute_match_share
from segmentation.schema.column import cache_on_instance
from segmentation.schema.orders import headers as words
from segmentation.schema.orders.evidence import ColumnEvidence
from segmentation.schema.orders.headers import parse_header
from segmentation.schema.parsers import ParsedColumn
from segmentation.schema.roles import HIGH_SHARE, MAJORITY_SHARE

# Two columns whose dates are usually within this many days date the same event.
_MAX_SAME_EVENT_DAYS = 7
# Dates are strays if a gap of this many days parts them from the rest, and they are at most this
# share of the rows. A real early order is far likelier than a real late one.
_LATE_OUTLIER_LIMITS = (120, 0.01), (730, 0.05), (3_650, 0.25)
_EARLY_OUTLIER_LIMITS = ((3_650, 0.25),)
_MIN_OUTLIER_GAP_DAYS = min(days for days, _ in _LATE_OUTLIER_LIMITS)


class DateKind(IntEnum):
    """What a column dates, from the least like the sale."""

    CUSTOMER = 0
    POST_SALE = 1
    UNKNOWN = 2
    PAYMENT = 3
    SALE = 4


def classify_date_column(name: str) -> DateKind:
    own = parse_header(name)
    if own.has_any(words.CUSTOMER_EVENT):
        return DateKind.CUSTOMER
    if own.has_any(words.POST_SALE_EVENT):
        return DateKind.POST_SALE
    if own.has_only(words.DATE | words.SALE_QUALIFIER, words.ID):
        return DateKind.SALE
    return DateKind.PAYMENT if own.has_any(words.SALE_FLAG) else DateKind.UNKNOWN


def rank_date_columns(evidence: ColumnEvidence, customer: str | None) -> list[str]:
    """The date columns, the one most like the order's first."""

    def rank(name: str) -> tuple[object, ...]:
        # A date that never changes for a customer is theirs, and not their orders'.
        varies = (
            customer is None
            or evidence.get_change_rate(evidence.get_row_pairs(customer), name) != 0
        )
        is_full = evidence.get_fill_rate(name) > MAJORITY_SHARE
        earliest = -np.nanmean([*evidence.get_days(name), 0])
        return (
            varies,
            classify_date_column(name),
            is_full,
            round(evidence.get_fill_rate(name), 1),
            earliest,
        )

    names = evidence.get_date_columns()
    return sorted(names, key=rank, reverse=True) if names[1:] else names


def detect_date_column(evidence: ColumnEvidence, customer: str, orders: list[str]) -> str:
    """The column of order dates. `orders` are the columns that may hold order numbers."""
    names = rank_date_columns(evidence, customer)
    if not names:
        columns = evidence.get_nonempty_columns()
        raise SegmentationError(
            "Cannot tell which column holds the date. "
            f"Choose from {format_list(map(quote_text, columns), max_items=30)}.",
            code="date_column_not_detected",
            values={"columns": columns[:30]},
        )
    for order in orders if names[1:] else ():
        names = [name for name in names if evidence.is_constant_within(name, order)] or names
    best, *others = names

    def is_rival(name: str) -> bool:
        if (
            classify_date_column(name) < classify_date_column(best)
            or evidence.get_fill_rate(name) < HIGH_SHARE
        ):
            return False
        if evidence.get_change_rate(evidence.get_row_pairs(customer), name) == 0:
            return False
        apart = abs(evidence.get_days(name) - evidence.get_days(best))
        return bool(np.mean(apart > _MAX_SAME_EVENT_DAYS) > MAJORITY_SHARE)

    if rivals := list(filter(is_rival, others)):
        answers = (Answer(quote_text(name), {"date": name}) for name in [best, *rivals])
        raise Question(
            "Which column is the date of the order?",
            answers,
            code="ambiguous_date_column",
            values={"columns": [best, *rivals]},
        )
    return best


def detect_time_column(evidence: ColumnEvidence, date: str) -> str | None:
    """The column with the time of day, where the dates have none."""

    def has_times(name: str) -> bool:
        return (
            compute_match_share(evidence.table.get_column(name).get_sample(), r"\d:\d\d")
            > MAJORITY_SHARE
        )

    named = (
        n
        for n in evidence.get_nonempty_columns()
        if parse_header(n).has_only(words.TIME, words.SALE_QUALIFIER)
    )
    return None if has_times(date) else next(filter(has_times, named), None)


def build_date_range_query(days: str) -> str:
    """Return SQL for the first and last day that are not outliers.

    `days` is a query for each `order_day` and its row count `n`.
    """

    def is_stray(limits: tuple[tuple[int, float], ...], rows: str) -> str:
        return " OR ".join(f"(gap > {gap} AND {rows} <= {share} * total)" for gap, share in limits)

    gaps = f"""SELECT order_day, LAG(order_day) OVER (ORDER BY order_day) AS earlier,
        order_day - LAG(order_day) OVER (ORDER BY order_day) AS gap, SUM(n) OVER () AS total,
        SUM(n) OVER (ORDER BY order_day) - n AS n_before
        FROM ({days}) AS days WHERE order_day IS NOT NULL"""
    late, early = (
        is_stray(_LATE_OUTLIER_LIMITS, "total - n_before"),
        is_stray(_EARLY_OUTLIER_LIMITS, "n_before"),
    )
    return f"""SELECT
        COALESCE(MAX(CASE WHEN {early} THEN order_day END), MIN(order_day)) AS first_day,
        COALESCE(MIN(CASE WHEN {late} THEN earlier END), MAX(order_day)) AS last_day
        FROM ({gaps}) AS gaps"""


@cache_on_instance
def compute_inlier_date_range(dates: ParsedColumn) -> tuple[int, int] | None:
    """A log's first and last day, without the few that lie far from all the others."""
    if np.isnan(dates.value_range[0]):
        return None
    first, last = map(int, dates.value_range)
    rows = np.zeros(last - first + 1, np.int64)
    for block in split_into_blocks(len(dates.values)):
        days = dates.values[block]
        known = days[~np.isnan(days)] if dates.has_missing else days
        rows += np.bincount(known.astype(int) - first, minlength=len(rows))
    sold = np.flatnonzero(rows)
    if np.diff(sold).max(initial=0) <= _MIN_OUTLIER_GAP_DAYS:
        return first, first + int(sold[-1])
    with connect_duckdb(
        by_day=pa.table({"order_day": sold + first, "n": rows[sold]})
    ) as connection:
        first, last = connection.sql(build_date_range_query("SELECT * FROM by_day")).fetchall()[0]
    return first, last
