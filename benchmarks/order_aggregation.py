"""The time to aggregate 10 million generated order lines to customers."""

from pathlib import Path

import duckdb

import segmentation as sg
from benchmarks.markdown_table import print_header, print_row
from benchmarks.timing import time_call
from segmentation.orders.trend import compute_trend
from segmentation.preprocessing.preparation import prepare_table
from segmentation.preprocessing.prepared_table import PreparedTable
from segmentation.preprocessing.product_steps import ProductChoices
from segmentation.schema.table import Table

_LINE_COUNT = 10_000_000
_BASELINE_QUERY = (
    "SELECT customer_id, max(order_date), min(order_date), count(DISTINCT order_id), "
    "sum(quantity * unit_price) FROM read_csv(?) GROUP BY 1"
)


def _write_order_lines(path: Path, extra_columns_sql: str) -> None:
    """Write a CSV file of four-line orders. `extra_columns_sql` may use the line index `i`."""
    duckdb.execute(
        "COPY (SELECT i // 4 AS order_id, 'C' || hash(i // 4) % 500000 AS customer_id, "
        f"DATE '2023-01-01' + CAST(i // 14000 AS INT) AS order_date, {extra_columns_sql} "
        f"FROM range({_LINE_COUNT}) AS lines(i)) TO ?",
        [str(path)],
    )


def benchmark_order_aggregation(directory: Path) -> None:
    """Print the time to read and aggregate an order log, against one GROUP BY in DuckDB."""
    path = directory / "order-lines.csv"
    _write_order_lines(
        path, "1 + hash(i) % 5 AS quantity, (100 + hash(-i) % 9000) / 100 AS unit_price"
    )
    product_seconds = time_call(lambda: sg.rfm(sg.read_table(path)), repeat_count=3)
    baseline_seconds = time_call(
        lambda: duckdb.execute(_BASELINE_QUERY, [str(path)]).df(), repeat_count=3
    )
    print_header("Order lines to customers", "Product", "DuckDB", "Speedup")
    print_row(
        f"{_LINE_COUNT:,}",
        f"{product_seconds:.2f} s",
        f"{baseline_seconds:.2f} s",
        f"{baseline_seconds / product_seconds:.2f}×",
    )


def benchmark_products_and_trend(directory: Path) -> None:
    """Print the time to aggregate an order log, without and with product features and the trend."""
    path = directory / "product-lines.csv"
    _write_order_lines(
        path, "'P' || (1000 + hash(i) % 4000) AS sku, (100 + hash(-i) % 9000) / 100 AS amount"
    )

    def aggregate_log(product_choices: ProductChoices | None = None) -> PreparedTable:
        table = Table.from_frame(sg.read_table(path))
        return prepare_table(table, should_forecast=False, product_choices=product_choices)

    def aggregate_with_products_and_trend() -> None:
        prepared = aggregate_log(ProductChoices())
        assert prepared.aggregated_orders is not None
        compute_trend(prepared.aggregated_orders.orders, prepared.recipe.as_of or 0)

    aggregation_seconds = time_call(aggregate_log, repeat_count=3)
    total_seconds = time_call(aggregate_with_products_and_trend, repeat_count=3)
    print_header("Order lines", "Aggregation", "With products and the trend", "Ratio")
    print_row(
        f"{_LINE_COUNT:,}",
        f"{aggregation_seconds:.1f} s",
        f"{total_seconds:.1f} s",
        f"{total_seconds / aggregation_seconds:.1f}",
    )
