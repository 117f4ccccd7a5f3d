"""An order log's rows as the history of each customer's consent."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from segmentation.common.arrays import FloatArray, IntArray
from segmentation.common.database import connect_duckdb, to_nullable_array
from segmentation.consent.latest_queries import build_latest_rows_query
from segmentation.parsing.times import MINUTES_PER_DAY, parse_minutes_of_day
from segmentation.schema.column import Column
from segmentation.schema.consent.values import BLANK_VALUE, encode_consent_values
from segmentation.schema.table import Table


@dataclass(frozen=True, eq=False)
class ConsentHistory:
    """An order log's `table`, with each row's customer and time.

    `customer_indices` has each row's index among the aggregated customers, or -1. `days` is NaN for
    an undated row, and `time_column` holds the time of day.
    """

    table: Table
    customer_indices: IntArray
    days: FloatArray
    time_column: Column

    def find_non_blank_rows(self, column: Column) -> IntArray:
        """Return the indices of the rows that have a customer, and a value in `column`."""
        values = encode_consent_values(column)
        is_filled = np.array(values.canonical_values, object) != BLANK_VALUE
        return np.flatnonzero(is_filled[values.codes] & (self.customer_indices >= 0))

    def find_latest_rows(self, column: Column) -> IntArray:
        """Return the indices of each customer's latest non-blank rows in `column`.

        Ties and undated rows are included.
        """
        rows = self.find_non_blank_rows(column)
        rows = self._select_latest(rows, self.days[rows])
        # Only the rows of each customer's last day need their time parsed.
        minutes = parse_minutes_of_day(self.time_column.take_rows(rows).to_strings())
        return self._select_latest(rows, self.days[rows] * MINUTES_PER_DAY + minutes)

    def _select_latest(self, rows: IntArray, moments: FloatArray) -> IntArray:
        candidates = {
            "row_index": rows,
            "customer_key": self.customer_indices[rows],
            "moment": to_nullable_array(moments),
        }
        query = f"SELECT row_index FROM ({build_latest_rows_query('candidates')})"
        with connect_duckdb(candidates=pa.table(candidates)) as connection:
            latest_rows: IntArray = connection.sql(query).fetchnumpy()["row_index"]
        return np.sort(latest_rows)
