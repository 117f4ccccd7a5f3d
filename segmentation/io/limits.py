"""Limits on the size of input files. Each is well above the size of a realistic customer table."""

from segmentation.common.errors import SegmentationError

MAX_FILE_BYTES = 2 * 1024**3
MAX_WORKBOOK_BYTES = 1024**3
MAX_WORKBOOK_CELLS = 50_000_000
MAX_ROWS = 50_000_000
MAX_COLUMNS = 2_000
MAX_CELLS = 500_000_000
# The default of `csv.field_size_limit`, which the csv module enforces.
MAX_CELL_CHARACTERS = 131_072
MAX_ROW_CHARACTERS = 16 * 1024**2


def enforce_limit(limit: int, count: int, unit: str) -> None:
    """Raise if `count` exceeds `limit`. `unit` names what is counted, such as "rows"."""
    if count > limit:
        raise SegmentationError(
            f"The file has more than {limit:,} {unit}, which is the limit. "
            "Use a sample of its rows, or only the columns that you need.",
            code="size_limit_exceeded",
            values={"limit": limit, "unit": unit},
        )


def validate_shape(row_count: int, column_count: int) -> None:
    """Raise if a table has too many columns, rows or cells."""
    enforce_limit(MAX_COLUMNS, column_count, "columns")
    enforce_limit(MAX_ROWS, row_count, "rows")
    enforce_limit(MAX_CELLS, row_count * column_count, "cells")
