"""The columns of an order log that describe the customer, such as their country."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from segmentation.common.arrays import FloatArray, IntArray, Mask
from segmentation.common.database import connect_duckdb
from segmentation.consent.history import ConsentHistory
from segmentation.consent.latest_queries import REFUSAL_PRECEDENCE, build_latest_value_query
from segmentation.parsing.arrow_strings import to_mask, to_pandas_strings, trim_whitespace
from segmentation.schema.column import Column
from segmentation.schema.consent.detection import find_consent_columns, infer_allowed_values
from segmentation.schema.consent.rules import OPT_IN_ALLOWED_VALUES, ContactRule
from segmentation.schema.consent.values import encode_consent_values, get_opt_out_mask
from segmentation.schema.orders.log_mapping import OrderLogMapping
from segmentation.schema.table import Table


def build_attribute_table(
    log: OrderLogMapping, history: ConsentHistory, customer_count: int
) -> Table | None:
    """Return each customer's latest non-blank value in the columns `log.carried`, as text."""
    if not log.carried:
        return None
    attributes = {}
    with connect_duckdb() as connection:
        for name in log.carried:
            column = history.table.get_column(name)
            texts = trim_whitespace(column.encode_strings().unique_values)
            connection.register("candidates", _build_candidates(column, texts, history))
            latest = connection.sql(build_latest_value_query("candidates")).to_arrow_table()
            codes = np.full(customer_count, -1)
            codes[latest["customer_key"].to_numpy()] = latest["cell"].to_numpy()
            values = texts.take(pa.array(codes, mask=codes < 0)).fill_null("")
            attributes[name] = pd.Series(to_pandas_strings(values))
    return history.table.with_cells(pd.DataFrame(attributes))


def _build_candidates(column: Column, texts: pa.Array, history: ConsentHistory) -> pa.Table:
    """Return the relation that `build_latest_value_query` reads. A cell is an index in `texts`."""
    codes = column.encode_strings().codes
    if column.name in find_consent_columns(history.table):
        rows, moments, is_refusal = _select_consent_rows(column, history)
    else:
        is_filled = to_mask(pc.not_equal(texts, ""))[codes]
        rows = np.flatnonzero(is_filled & (history.customer_indices >= 0))
        moments = np.nan_to_num(history.days[rows])
        is_refusal = np.zeros(len(rows), bool)
    return pa.table(
        {
            "customer_key": history.customer_indices[rows],
            "moment": moments,
            "is_refusal": is_refusal,
            "sort_key": pc.rank(texts).to_numpy()[codes[rows]],
            "cell": codes[rows],
        }
    )


def _select_consent_rows(
    column: Column, history: ConsentHistory
) -> tuple[IntArray, FloatArray, Mask]:
    """Return the rows that may hold a customer's consent, their moments, and which ones refuse."""
    values = encode_consent_values(column)
    allowed = infer_allowed_values(column)
    is_opt_out = get_opt_out_mask(values.examples)
    if allowed is None and is_opt_out.any():
        # In free text, a later note does not withdraw an opt-out.
        rows = history.find_non_blank_rows(column)
        is_refusal = is_opt_out[values.codes[rows]]
        return rows, np.nan_to_num(history.days[rows]) + REFUSAL_PRECEDENCE * is_refusal, is_refusal
    rows = history.find_latest_rows(column)
    is_allowed = ContactRule(column.name, allowed or OPT_IN_ALLOWED_VALUES).get_allowed_mask(values)
    return rows, np.zeros(len(rows)), ~is_allowed[values.codes[rows]]
