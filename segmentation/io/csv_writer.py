"""A CSV writer whose output opens correctly in a spreadsheet, with formulas escaped."""

import codecs
from collections.abc import Iterable, Iterator
from functools import partial
from typing import BinaryIO

import pandas as pd
import polars as pl
import pyarrow as pa

from segmentation.common.arrays import split_into_blocks
from segmentation.common.parallel import map_parallel, open_background_worker
from segmentation.common.progress import track_progress
from segmentation.io.file_options import CsvStyle
from segmentation.io.formula_guard import escape_formulas
from segmentation.parsing.arrow_strings import (
    STRING_TYPE,
    cast_to_strings,
    is_numeric_type,
    replace_empty_with_null,
    series_to_arrow,
    series_to_strings,
)
from segmentation.parsing.headers import get_column_names

_BLOCK_CELLS = 1_500_000
# polars' default of 1,024 rows is much slower.
_POLARS_BATCH_ROWS = 8_192


def write_csv(batches: Iterable[pd.DataFrame], file: BinaryIO, style: CsvStyle) -> None:
    """Write `batches` as one UTF-8 CSV file, escaping cells that look like formulas."""
    # Excel needs the byte-order mark to detect UTF-8.
    file.write(codecs.BOM_UTF8)
    with open_background_worker() as submit:
        for block in _iter_formatted_blocks(batches, style):
            submit(partial(_write_block, block, file, style))


def _iter_formatted_blocks(
    batches: Iterable[pd.DataFrame], style: CsvStyle
) -> Iterator[pl.DataFrame]:
    """Yield the header row, and then the data rows in blocks of about `_BLOCK_CELLS` cells."""
    for batch_index, batch in enumerate(batches):
        if batch_index == 0:
            header = [pa.chunked_array([[name]], STRING_TYPE) for name in get_column_names(batch)]
            yield _format_block(header, style, slice(None))
        columns = [_to_numbers_or_strings(column) for _, column in batch.items()]
        row_slices = split_into_blocks(len(batch), _BLOCK_CELLS // len(columns) + 1)
        for rows in track_progress("Writing", row_slices):
            yield _format_block(columns, style, rows)


def _to_numbers_or_strings(column: pd.Series) -> pa.ChunkedArray:
    cells = series_to_arrow(column)
    return cells if cells is not None and is_numeric_type(cells.type) else series_to_strings(column)


def _write_block(block: pl.DataFrame, file: BinaryIO, style: CsvStyle) -> None:
    block.write_csv(
        file, include_header=False, separator=style.separator, batch_size=_POLARS_BATCH_ROWS
    )


def _format_block(columns: list[pa.ChunkedArray], style: CsvStyle, rows: slice) -> pl.DataFrame:
    formatted = map_parallel(lambda cells: _format_column(cells[rows], style), columns)
    return pl.DataFrame({str(index): column for index, column in enumerate(formatted)})


def _format_column(cells: pa.ChunkedArray, style: CsvStyle) -> pl.Series:
    """Escape formulas in a string column, or apply `style.decimal` to a numeric one."""
    if cells.type == STRING_TYPE:
        # polars quotes an empty string, but not a null.
        chunks = (
            replace_empty_with_null(escape_formulas(chunk, style.separator))
            for chunk in cells.chunks
            if len(chunk)
        )
        return pl.Series(pa.chunked_array(chunks, STRING_TYPE))
    if pa.types.is_integer(cells.type):
        return pl.Series(cells)
    # Formatting is slow, and discounts and confidences have few distinct values: format each once.
    encoded = cells.combine_chunks().dictionary_encode()
    strings = pl.Series(cast_to_strings(encoded.dictionary))
    return strings.str.replace(".", style.decimal, literal=True).gather(pl.Series(encoded.indices))
