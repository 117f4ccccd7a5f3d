"""Aggregation of an order log into one row per customer, with a reconciliation of its lines."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from segmentation.common.arrays import IntArray
from segmentation.common.database import connect_duckdb
from segmentation.common.errors import SegmentationError
from segmentation.common.formatting import format_count, format_list, format_money, quote_text
from segmentation.common.progress import report_progress
from segmentation.consent.history import ConsentHistory
from segmentation.io.file_options import ReadMetadata
from segmentation.orders.customer_attributes import build_attribute_table
from segmentation.orders.forecast import FORECAST_COLUMNS, Forecast, build_forecast_query
from segmentation.orders.order_lines import OrderLines
from segmentation.orders.purchases import Purchases
from segmentation.orders.queries import LineDisposition, build_orders_query
from segmentation.parsing.arrow_strings import to_mask, to_pandas_strings
from segmentation.parsing.dates import format_iso_date
from segmentation.parsing.ids import normalize_ids
from segmentation.schema.orders.log_mapping import RFM_COLUMNS, OrderLogMapping, StatusEffect
from segmentation.schema.roles import REASON_ID_HEADER
from segmentation.schema.schema import Role
from segmentation.schema.table import Table

AGGREGATED_REASON = "summed from the orders"
_INTEGER_METRICS = ("recency_days", "order_count", "tenure_days")
# The disposition, followed by the numeric fields of `ReconciliationEntry`.
_RECONCILIATION_QUERY = """SELECT disposition, SUM(line_count), SUM(is_purchase), SUM(spend),
    SUM(CASE WHEN is_purchase = 0 THEN line_count ELSE 0 END),
    SUM(CASE WHEN order_day IS NULL THEN line_count ELSE 0 END)
    FROM _sg_orders GROUP BY disposition ORDER BY disposition"""


@dataclass(frozen=True)
class ReconciliationEntry:
    """The totals of the rows with one `LineDisposition`, to check against the shop's own."""

    disposition: int
    description: str
    row_count: int
    order_count: int
    total_amount: float
    return_row_count: int
    undated_row_count: int


@dataclass(frozen=True, eq=False)
class AggregatedOrders:
    """The customer `table` of an order log, and the intermediate results behind it."""

    table: Table
    # For a customer with no line left, the 1-based index of the filter that excluded it; else 0.
    failed_filter_indices: IntArray
    reconciliation: list[ReconciliationEntry]
    history: ConsentHistory
    # The result of `aggregate_orders`.
    orders: pa.Table
    # The row in `table` for each customer code in `orders`, or -1.
    customer_row_indices: IntArray
    purchases: Purchases | None = None

    @property
    def included_entry(self) -> ReconciliationEntry:
        return _get_included_entry(self.reconciliation)


def _get_included_entry(reconciliation: Sequence[ReconciliationEntry]) -> ReconciliationEntry:
    """Return the entry of the included rows, with zero totals if there are none."""
    for entry in reconciliation:
        if entry.disposition == LineDisposition.INCLUDED:
            return entry
    return ReconciliationEntry(LineDisposition.INCLUDED, "included", 0, 0, 0, 0, 0)


def aggregate_orders(log: OrderLogMapping, lines: OrderLines, as_of: int) -> pa.Table:
    """Group `lines` into one row per order and disposition."""
    report_progress("Summing the orders", 0.5)
    effects = {effect for status in log.statuses for effect in (status.effects or {}).values()}
    has_returns = "subtracts" in effects or any(
        lines.parsed_columns[role].parsed.value_range[0] < 0 for role in log.numeric_columns
    )
    query = build_orders_query(
        log,
        f"{as_of:d}",
        has_blanks=lines.has_blanks,
        has_refund_rows=has_returns,
    )
    with connect_duckdb(_sg_lines=lines.table) as connection:
        return connection.sql(query).to_arrow_table()


def aggregate_customers(
    log: OrderLogMapping,
    table: Table,
    lines: OrderLines,
    orders: pa.Table,
    as_of: int,
    *,
    conditions: Sequence[str],
    forecast: Forecast | None,
    has_forecast_columns: bool,
) -> AggregatedOrders:
    """Group `orders`, from `aggregate_orders`, into one row per customer with their attributes.

    `table` is the order log, and `conditions` are the filters that were applied to its lines.
    """
    metrics = (*RFM_COLUMNS, *FORECAST_COLUMNS) if has_forecast_columns else RFM_COLUMNS
    report_progress("Summing each customer's orders", 0.95)
    with connect_duckdb(_sg_orders=orders) as connection:
        query = build_forecast_query(forecast, f"{as_of:d}")
        aggregates = connection.sql(
            f"SELECT customer_key, failed_filter, {', '.join(metrics)} "
            f"FROM ({query}) ORDER BY customer_key"
        ).to_arrow_table()
        disposition_totals = connection.sql(_RECONCILIATION_QUERY).fetchall()
    customer_count = len(aggregates)
    if not customer_count:
        raise SegmentationError(
            f"No row has a customer and a date up to {format_iso_date(as_of)}. Check the as-of "
            "date, and the customer and date columns.",
            code="no_customers_in_log",
            values={"as_of": format_iso_date(as_of)},
        )
    reconciliation = [
        ReconciliationEntry(
            disposition, _describe_disposition(log, disposition, conditions), *totals
        )
        for disposition, *totals in disposition_totals
    ]

    customer_codes = aggregates["customer_key"].to_numpy()
    customer_ids = lines.customer_index.ids
    id_column = log.output_id_column
    frame = pd.DataFrame({id_column: to_pandas_strings(customer_ids.take(customer_codes))})
    for metric in metrics:
        values = pd.Series(aggregates[metric].to_numpy())
        # Adding 0.0 turns -0.0 into 0.0.
        frame[metric] = values.astype("Int64") if metric in _INTEGER_METRICS else values + 0.0
    metadata = ReadMetadata()
    for notice in table.read_metadata.notices:
        metadata.add_notice(notice.message, code=notice.code, values=notice.values)
    _add_notices(metadata, log, lines, reconciliation, customer_count, as_of)
    roles: dict[str, tuple[Role, str]] = dict.fromkeys(metrics, ("number", AGGREGATED_REASON))
    customers = Table.from_frame(metadata.attach_to_frame(frame))
    customers = replace(customers, role_overrides=roles | {id_column: ("id", REASON_ID_HEADER)})

    # The extra last element maps the code -1, of lines with no customer, to -1.
    row_indices = np.full(len(customer_ids) + 1, -1, np.int32)
    row_indices[customer_codes] = np.arange(customer_count)
    time_column = table.get_column(log.time or log.date)
    history = ConsentHistory(
        table, row_indices[_fill_customer_codes(log, table, lines)], lines.days, time_column
    )
    if attributes := build_attribute_table(log, history, customer_count):
        customers = customers.append_columns(attributes)
    failed_filter_indices = aggregates["failed_filter"].to_numpy().astype(np.uint8)
    return AggregatedOrders(
        customers, failed_filter_indices, reconciliation, history, orders, row_indices
    )


def _fill_customer_codes(log: OrderLogMapping, table: Table, lines: OrderLines) -> IntArray:
    """Return each line's customer code, taken from its order if only the first line has one."""
    line_codes = lines.customer_index.codes
    if log.customer not in log.first_line_only:
        return line_codes
    orders = table.get_column(str(log.order)).encode_strings()
    code_by_order = np.full(len(orders.unique_values), -1)
    np.maximum.at(code_by_order, orders.codes, line_codes)
    code_by_order[to_mask(pc.equal(normalize_ids(orders.unique_values), ""))] = -1
    return np.where(line_codes < 0, code_by_order[orders.codes], line_codes)


def compute_median_order_gap(customers: Table) -> float | None:
    """Return the median of repeat customers' mean days between orders; None if there are none."""
    order_counts = customers.parse_numbers("order_count").numbers
    tenure_days = customers.parse_numbers("tenure_days").numbers
    recency_days = customers.parse_numbers("recency_days").numbers
    is_repeat_customer = (order_counts > 1) & (tenure_days > recency_days)
    if not is_repeat_customer.any():
        return None
    active_days = (tenure_days - recency_days)[is_repeat_customer]
    return float(np.median(active_days / (order_counts[is_repeat_customer] - 1)))


def _format_status_examples(log: OrderLogMapping, effect: StatusEffect) -> str:
    """Return " such as ..." with the status values that have `effect`, or "" if none do."""
    examples = [
        quote_text(value)
        for status in log.statuses
        for value, value_effect in (status.effects or {status.column: "left out"}).items()
        if value_effect == effect
    ]
    return f" such as {format_list(examples, 4)}" if examples else ""


def _describe_disposition(log: OrderLogMapping, disposition: int, conditions: Sequence[str]) -> str:
    """Return the phrase that follows "3 rows" for a `LineDisposition` value."""
    if LineDisposition.FAILED_FILTER < disposition < LineDisposition.AFTER_AS_OF:
        return f"not meeting {conditions[disposition - LineDisposition.FAILED_FILTER - 1]}"
    excluded_examples = _format_status_examples(log, "left out")
    non_sale_examples = _format_status_examples(log, "no sale")
    return {
        LineDisposition.INCLUDED: "included",
        LineDisposition.BEFORE_LOOK_BACK: "before the look-back window",
        LineDisposition.EXCLUDED_BY_STATUS: f"with a status{excluded_examples}",
        LineDisposition.REFUNDED: "refunded in full",
        LineDisposition.AFTER_AS_OF: "after the as-of date",
        LineDisposition.NO_CUSTOMER: "with no customer",
        LineDisposition.NO_SALE: f"of a non-sale type{non_sale_examples}",
    }[LineDisposition(disposition)]


def describe_amount_formula(log: OrderLogMapping) -> str:
    """Describe in words how a line's amount is computed."""
    factors = [log.amount] if log.amount else [log.quantity, log.price]
    description = " times ".join(quote_text(str(name)) for name in factors)
    if log.amount in log.per_order:
        description += " once per order"
    for deduction in (log.discount, log.refund):
        if deduction:
            description += f", less {quote_text(deduction)}"
    return description


def _add_notices(
    metadata: ReadMetadata,
    log: OrderLogMapping,
    lines: OrderLines,
    reconciliation: list[ReconciliationEntry],
    customer_count: int,
    as_of: int,
) -> None:
    """Add notices to `metadata` on the included totals, the excluded rows and any assumptions."""
    included = _get_included_entry(reconciliation)
    metadata.add_notice(
        f"Summed {format_count(included.order_count, 'order')} worth "
        f"{format_money(included.total_amount)} into {format_count(customer_count, 'customer')}, "
        f"as of {format_iso_date(as_of)}, by {quote_text(log.customer)}, "
        f"{quote_text(log.date)} and {describe_amount_formula(log)}.",
        code="orders_aggregated",
        values={
            "order_count": included.order_count,
            "total_amount": round(included.total_amount, 2),
            "customer_count": customer_count,
            "as_of": format_iso_date(as_of),
        },
    )
    if excluded := [entry for entry in reconciliation if entry is not included]:
        descriptions = (
            f"{format_count(entry.row_count, 'row')} {entry.description} "
            f"({format_money(entry.total_amount)})"
            for entry in excluded
        )
        metadata.add_notice(
            f"Left out {format_list(descriptions)}.",
            code="order_rows_excluded",
            values={
                "row_count": sum(entry.row_count for entry in excluded),
                "entries": [
                    {
                        "disposition": entry.disposition,
                        "row_count": entry.row_count,
                        "total_amount": round(entry.total_amount, 2),
                    }
                    for entry in excluded
                ],
            },
        )
    if log.order == log.date:
        metadata.add_notice(
            "With no order numbers, a customer's rows of one date are one order.",
            code="orders_grouped_by_date",
        )
    if included.return_row_count:
        metadata.add_notice(
            f"Subtracted {format_count(included.return_row_count, 'row')} from the spend, as "
            "returns.",
            code="returns_subtracted",
            values={"row_count": included.return_row_count},
        )
    if outlier_count := len(lines.outlier_days):
        example = format_iso_date(lines.outlier_days[0])
        metadata.add_notice(
            f"Treated {format_count(outlier_count, 'date')} far from all the others, such as "
            f"{example}, as missing.",
            code="outlier_dates_ignored",
            values={"row_count": outlier_count, "example": example},
        )
    if included.undated_row_count:
        metadata.add_notice(
            f"Counted {format_count(included.undated_row_count, 'row')} with no date, but not in "
            "recency.",
            code="undated_rows_counted",
            values={"row_count": included.undated_row_count},
        )
