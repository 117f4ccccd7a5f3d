"""Base tables and functions for tests that add, rename or reorder columns."""

import numpy as np
import pandas as pd

import segmentation as sg
from segmentation.preprocessing.preparation import prepare_table
from segmentation.schema.table import Table
from tests.support.shop_exports import PRICES, SHOP_EXPORTERS, generate_order_lines, round_trip_csv
from tests.support.tables import REPOSITORY_ROOT, SAMPLE_PATH

QUESTION_RAISED = "question raised"


def make_order_logs():
    """Return small order logs of different shapes, by name. None of them raises a question."""
    lines = generate_order_lines(150)
    logs = {export.__name__: round_trip_csv(export(lines)) for export in SHOP_EXPORTERS}
    logs["sample"] = sg.read_table(REPOSITORY_ROOT / "data" / "orders.csv").head(800)

    paid_lines = lines[lines["status"] == "paid"]
    line_item_columns = {
        "InvoiceNo": paid_lines["order_number"],
        "CustomerID": paid_lines["customer_number"] + 500,
        "Date": paid_lines["timestamp"],
        "Product": paid_lines["product"],
        "Quantity": paid_lines["quantity"],
        "UnitPrice": paid_lines["product"].map(PRICES),
    }
    logs["line_items"] = round_trip_csv(pd.DataFrame(line_item_columns))

    orders = lines.drop_duplicates("order_number")
    statuses = {"paid": "paid", "void": "cancelled", "refunded": "refunded", "partial": "paid"}
    order_columns = {
        "email": orders["email"],
        "date": orders["timestamp"].dt.date,
        "total": orders["total"],
        "status": orders["status"].map(statuses),
    }
    logs["row_per_order"] = round_trip_csv(pd.DataFrame(order_columns))
    return logs


def make_customer_tables():
    """Return a customer table with and without a consent column, by name."""
    table = sg.read_table(SAMPLE_PATH).head(300)
    opt_outs = np.where(np.arange(len(table)) % 5 == 0, "yes", "")
    return {"without_consent": table, "with_consent": table.assign(unsubscribed=opt_outs)}


def summarize_preparation(table):
    """Return the customer count, suppressed count and any order totals, or `QUESTION_RAISED`."""
    try:
        prepared = prepare_table(Table.from_frame(table), should_forecast=False)
    except sg.Question:
        return QUESTION_RAISED
    consent = prepared.resolve_consent((), None)
    if consent.question:
        return QUESTION_RAISED
    summary = {
        "customer_count": len(prepared.table),
        "suppressed_count": int(consent.is_suppressed.sum()),
    }
    if prepared.aggregated_orders:
        included = prepared.aggregated_orders.included_entry
        summary["order_count"] = included.order_count
        summary["total_amount"] = round(included.total_amount, 2)
    return summary


def load_columns(paths):
    """Return (header, first 2,000 cells) for every column of the files at `paths`."""
    tables = (sg.read_table(path).head(2_000) for path in paths)
    return [(header, table[header].to_numpy()) for table in tables for header in table]


def insert_column(table, header, cells, column_index):
    """Return a copy of `table` with a new column, in which `cells` are repeated or truncated."""
    unique_header = f"{header} 2" if header in table else header
    extended_table = table.copy()
    extended_table.insert(column_index, unique_header, np.resize(cells, len(table)))
    return extended_table
