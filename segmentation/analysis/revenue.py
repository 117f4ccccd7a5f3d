"""Detection and parsing of revenue columns, and revenue per segment."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from segmentation.common.arrays import FloatArray
from segmentation.common.errors import SegmentationError
from segmentation.common.formatting import quote_text
from segmentation.naming.traits import find_spend_columns
from segmentation.orders.forecast import FORECAST_COLUMNS
from segmentation.parsing.header_keywords import NON_REVENUE_KEYWORDS
from segmentation.schema.schema import Field
from segmentation.schema.table import Table

COLUMN_SUM_SEPARATOR = " + "


def list_revenue_columns(fields: Iterable[Field]) -> list[str]:
    """Return the names of the columns that could hold revenue, the best guess first."""
    observed_fields = [field for field in fields if field.name not in FORECAST_COLUMNS]
    names = [
        field.name
        for field in observed_fields
        if field.role == "number" and not NON_REVENUE_KEYWORDS.matches(field.name)
    ]
    if best_guess := guess_revenue_column(observed_fields):
        names.insert(0, best_guess)
    return list(dict.fromkeys(names))


def guess_revenue_column(fields: Iterable[Field]) -> str | None:
    """Return the name of the spend column, a sum of several such as "wines + meat", or None."""
    observed_fields = tuple(field for field in fields if field.name not in FORECAST_COLUMNS)
    return COLUMN_SUM_SEPARATOR.join(find_spend_columns(observed_fields)) or None


def has_revenue_column(table: Table, name: str) -> bool:
    """Return whether `table` has the column `name` or, if that is a sum, each of its terms."""
    return table.has_column(name) or all(map(table.has_column, name.split(COLUMN_SUM_SEPARATOR)))


def read_revenue(table: Table, name: str) -> FloatArray:
    """Return each row's revenue from the column or sum of columns `name`. Blanks count as 0."""
    column_names = [name] if table.has_column(name) else name.split(COLUMN_SUM_SEPARATOR)
    columns = [table.parse_numbers(column_name) for column_name in column_names]
    if not any(column.diagnostics.parsed_count for column in columns):
        raise SegmentationError(
            f"Column {quote_text(name)} holds no numbers. Choose another revenue column.",
            code="column_has_no_numbers",
            values={"column": name},
        )
    return np.asarray(sum(np.nan_to_num(column.numbers) for column in columns))


@dataclass(frozen=True, eq=False)
class SegmentRevenue:
    """Each segment's total of the revenue `column`, and its mean per customer."""

    column: str
    totals: FloatArray
    means: FloatArray

    @property
    def shares(self) -> FloatArray:
        """Each segment's share of the total revenue."""
        return np.asarray(self.totals / (self.totals.sum() or 1))
