"""Adding, renaming or reordering columns changes no total or consent, or raises a question."""

import numpy as np
import pandas as pd
import pytest

from tests.support.column_variants import (
    QUESTION_RAISED,
    insert_column,
    load_columns,
    make_customer_tables,
    make_order_logs,
    summarize_preparation,
)
from tests.support.messages import raises_code
from tests.support.order_aggregation import SAMPLE_LOG_PATH, compute_log_totals
from tests.support.shop_exports import round_trip_csv

LOG_NAMES = [
    "to_shopify_export",
    "to_woocommerce_export",
    "to_stripe_export",
    "sample",
    "line_items",
    "row_per_order",
]
TABLE_NAMES = [*LOG_NAMES, "without_consent", "with_consent"]
CASES_PER_TABLE = 30
UNKNOWN_HEADER = "zorblat"


@pytest.fixture(scope="module")
def tables():
    tables_by_name = make_order_logs() | make_customer_tables()
    assert list(tables_by_name) == TABLE_NAMES
    return tables_by_name


@pytest.fixture(scope="module")
def expected_summaries(tables):
    """The summary of each unmodified table, by name."""
    summaries = {name: summarize_preparation(table) for name, table in tables.items()}
    assert QUESTION_RAISED not in summaries.values()
    return summaries


@pytest.fixture(scope="module")
def sample_log():
    return pd.read_csv(SAMPLE_LOG_PATH)


@pytest.fixture(scope="module")
def sample_totals(sample_log):
    return compute_log_totals(round_trip_csv(sample_log))


def test_inserted_public_column_changes_nothing_or_raises_a_question(
    corpus, tables, expected_summaries
):
    directories = [corpus / name for name in ("customers", "orders", "campaigns", "products")]
    public_columns = load_columns(
        path for directory in directories for path in sorted(directory.iterdir())
    )
    rng = np.random.default_rng(0)
    question_count = 0
    for table_name, table in tables.items():
        for source_index in rng.choice(len(public_columns), CASES_PER_TABLE, replace=False):
            header, cells = public_columns[source_index]
            column_index = rng.integers(table.shape[1] + 1)
            actual = summarize_preparation(insert_column(table, header, cells, column_index))
            assert actual in (expected_summaries[table_name], QUESTION_RAISED), (table_name, header)
            question_count += actual == QUESTION_RAISED
    assert question_count < len(tables) * CASES_PER_TABLE / 10


@pytest.mark.parametrize("log_name", LOG_NAMES)
def test_unknown_header_changes_nothing_or_raises_a_question(tables, expected_summaries, log_name):
    log = tables[log_name]
    # The next test covers "Converted Amount".
    for header in log.columns.drop("Converted Amount", errors="ignore"):
        actual = summarize_preparation(log.rename(columns={header: UNKNOWN_HEADER}))
        assert actual in (expected_summaries[log_name], QUESTION_RAISED), header


def test_unknown_header_on_the_converted_amount_leaves_mixed_currencies(tables):
    log = tables["to_stripe_export"].rename(columns={"Converted Amount": UNKNOWN_HEADER})
    with raises_code("mixed_currencies", currencies=["EUR", "JPY"]):
        summarize_preparation(log)


@pytest.mark.parametrize("table_name", TABLE_NAMES)
def test_column_order_changes_nothing(tables, expected_summaries, table_name):
    table = tables[table_name]
    rng = np.random.default_rng(0)
    for _ in range(3):
        headers = list(rng.permutation(list(table)))
        assert summarize_preparation(table[headers]) == expected_summaries[table_name], headers


def test_sample_log_has_the_known_total_spend(sample_totals):
    _, _, total_spend = sample_totals
    assert round(total_spend) == 245_142


@pytest.mark.parametrize(
    ("header", "cells"),
    [
        ("lifetime_value", [910.5, 1200.25, 77.0]),
        ("sales_rep", [17, 64, 103, 88]),
        ("refund_window_days", [14, 30, 0]),
        ("account_id", ["acct_1"]),
        ("product_type", ["Draft beer", "Wine", "Return ticket"]),
        ("membership_status", ["expired", "active"]),
        ("customer_type", ["Return", "New"]),
        ("Card Funding", ["debit", "credit"]),
    ],
)
def test_unrelated_column_with_order_keywords_is_ignored(sample_log, sample_totals, header, cells):
    log = insert_column(sample_log, header, cells, sample_log.shape[1])
    assert compute_log_totals(round_trip_csv(log)) == sample_totals


def test_pcs_is_a_quantity_header(sample_log, sample_totals):
    log = sample_log.rename(columns={"quantity": "pcs"}, errors="raise")
    assert compute_log_totals(round_trip_csv(log)) == sample_totals
