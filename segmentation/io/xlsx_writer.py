"""The xlsx writer, for sheets whose columns can mix text and numbers."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from rustpy_xlsxwriter import Format, write_worksheets

from segmentation.common.arrays import FloatArray, split_into_blocks
from segmentation.common.errors import SegmentationError
from segmentation.common.formatting import quote_text
from segmentation.common.progress import report_progress, track_progress
from segmentation.parsing.arrow_strings import to_mask

# Excel's limits. The row limit excludes the header.
MAX_SHEET_ROWS = 1_048_575
MAX_SHEET_CELL_CHARACTERS = 32_767
_BLOCK_ROWS = 5_000
_WIDTH_SAMPLE_ROWS = 200
# Column widths, in characters.
_MIN_COLUMN_WIDTH = 11
_MAX_COLUMN_WIDTH = 45
_FILTER_BUTTON_WIDTH = 5
# A sheet with few columns can make them wide enough for sentences.
_MAX_NARROW_SHEET_COLUMNS = 2
_MAX_NARROW_SHEET_COLUMN_WIDTH = 100


@dataclass(frozen=True, eq=False)
class SheetColumn:
    """A column to write. A cell comes from `numbers` if that is finite, else from `text`."""

    name: str
    text: pa.ChunkedArray
    numbers: FloatArray
    number_format: str = ""

    def __post_init__(self) -> None:
        if (pc.max(pc.utf8_length(self.text)).as_py() or 0) > MAX_SHEET_CELL_CHARACTERS:
            raise SegmentationError(
                f"Column {quote_text(self.name)} has a cell of more than "
                f"{MAX_SHEET_CELL_CHARACTERS:,} characters, which a sheet would truncate. "
                "Use CSV or Parquet.",
                code="sheet_cell_too_long",
                values={"column": self.name, "limit": MAX_SHEET_CELL_CHARACTERS},
            )

    def to_typed_array(self) -> pa.ChunkedArray | None:
        """Return an array of strings or of numbers, with nulls for blanks; None if it has both."""
        is_text = ~np.isfinite(self.numbers)
        is_blank = to_mask(pc.equal(self.text, ""))
        if is_text.all():
            return pc.if_else(is_blank, None, self.text)
        is_mixed = (is_text & ~is_blank).any()
        return None if is_mixed else pa.chunked_array([pa.array(self.numbers, mask=is_text)])

    def get_cell_values(self, rows: slice) -> list[str | float | None]:
        """Return the cells in `rows` as Python values, with None for blanks."""
        numbers = self.numbers[rows]
        is_text = ~np.isfinite(numbers)
        strings = self.text[rows].filter(is_text)
        cells = numbers.astype(object)
        cells[is_text] = pc.if_else(pc.equal(strings, ""), None, strings).to_numpy()
        return list(cells.tolist())

    def compute_width(self, max_width: int) -> int:
        """Return the width, in characters, that fits the header and the first cells."""
        max_length = pc.max(pc.utf8_length(self.text[:_WIDTH_SAMPLE_ROWS])).as_py() or 0
        header_width = len(self.name) + _FILTER_BUTTON_WIDTH
        return min(max(max_length + 2, header_width, _MIN_COLUMN_WIDTH), max_width)


def validate_sheet_row_count(row_count: int) -> None:
    """Raise if `row_count` data rows do not fit in one sheet."""
    if row_count > MAX_SHEET_ROWS:
        raise SegmentationError(
            f"A sheet holds at most {MAX_SHEET_ROWS:,} rows under its header, and this table has "
            f"{row_count:,}. Use CSV or Parquet.",
            code="too_many_sheet_rows",
            values={"row_count": row_count, "limit": MAX_SHEET_ROWS},
        )


class _IdentityString(str):
    """A string that compares by identity, so that a row's dict can hold duplicate column names."""

    __hash__ = object.__hash__
    __eq__ = object.__eq__


def write_sheets(sheets: Mapping[str, Sequence[SheetColumn]], file: BinaryIO) -> None:
    """Write an xlsx workbook. `sheets` maps each sheet's title to its columns."""
    try:
        write_worksheets(
            [(title, _build_sheet_data(columns)) for title, columns in sheets.items()],
            file,
            freeze_panes={"general": {"row": 1}},
            header_format={"general": Format().set_bold().set_border_bottom("thin")},
            autofilter={"general": True},
            column_widths={title: _compute_widths(columns) for title, columns in sheets.items()},
            column_formats={title: _build_formats(columns) for title, columns in sheets.items()},
        )
    except BaseException as error:
        # The library buffers rows in a temporary file, and panics if it cannot write to it. The
        # panic's exception class cannot be imported, so errno is parsed from its message.
        match = re.search(r"Os \{ code: (\d+)", str(error))
        if match is None:
            raise
        raise OSError(int(match[1]), os.strerror(int(match[1]))) from error


def _compute_widths(columns: Sequence[SheetColumn]) -> list[float]:
    is_narrow_sheet = len(columns) <= _MAX_NARROW_SHEET_COLUMNS
    max_width = _MAX_NARROW_SHEET_COLUMN_WIDTH if is_narrow_sheet else _MAX_COLUMN_WIDTH
    return [float(column.compute_width(max_width)) for column in columns]


def _build_formats(columns: Sequence[SheetColumn]) -> dict[str, Format] | list[Format]:
    """Return the number formats by column name, or as a list if the names are not unique.

    The mapping is faster, because it omits the default format, which also slows a column down.
    """
    formats = [Format().set_num_format(column.number_format or "General") for column in columns]
    if len({column.name for column in columns}) < len(columns):
        return formats
    return {
        column.name: column_format
        for column, column_format in zip(columns, formats, strict=True)
        if column.number_format
    }


def _iter_row_slices(columns: Sequence[SheetColumn]) -> Iterator[slice]:
    yield from track_progress(
        "Writing the workbook", split_into_blocks(len(columns[0].text), _BLOCK_ROWS)
    )
    report_progress("Compressing the workbook", 0.95)


def _build_sheet_data(columns: Sequence[SheetColumn]) -> Any:
    """Return a sheet's cells for `write_worksheets`, as Arrow batches or as one dict per row.

    Arrow is faster, but cannot mix numbers and text in one column.
    """
    arrays = [column.to_typed_array() for column in columns]
    if all(array is not None for array in arrays):
        table = pa.table(arrays, [column.name for column in columns])
        batches = (
            batch for rows in _iter_row_slices(columns) for batch in table[rows].to_batches()
        )
        return pa.RecordBatchReader.from_batches(table.schema, batches)
    headers = [_IdentityString(column.name) for column in columns]
    return (
        dict(zip(headers, row, strict=True))
        for rows in _iter_row_slices(columns)
        for row in zip(*(column.get_cell_values(rows) for column in columns), strict=True)
    )
