"""The entry points that read any supported file into one DataFrame, or into batches."""

import re
from collections.abc import Iterator
from itertools import islice

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from segmentation.common.errors import SegmentationError
from segmentation.common.formatting import format_count, format_list, quote_text
from segmentation.common.progress import report_progress
from segmentation.io import limits
from segmentation.io.delimited import MAX_EAGER_READ_BYTES, open_delimited
from segmentation.io.encoding import build_not_a_table_error, detect_encoding, iter_text_lines
from segmentation.io.file_options import ReadMetadata, ReadOptions
from segmentation.io.json_lines import is_json_line, open_json_lines
from segmentation.io.layout import RawSheet, get_non_empty_cells
from segmentation.io.row_filter import RowFilter
from segmentation.io.source import (
    XLS_SIGNATURE,
    ZIP_SIGNATURE,
    FileContent,
    FileSource,
    open_source,
)
from segmentation.parsing.dates import DateOrder
from segmentation.parsing.headers import deduplicate_names
from segmentation.parsing.numbers import DecimalMark
lazy from segmentation.io.parquet import open_parquet
lazy from segmentation.io.workbook_reader import open_workbook

BLOCKS_PER_BATCH = 4
_PARQUET_SIGNATURE = b"PAR1"
# The start of a PDF, XML, HTML, JSON or RTF document.
_DOCUMENT_PATTERN = re.compile(r'\s*(?:%PDF|<\?xml|<!doctype|<html|\{\s*"|\{\\rtf|\[\s*\{)', re.I)
_SNIFF_LINE_COUNT = 3
# The total row count is unknown during a read, so progress approaches 1 asymptotically.
_HALF_PROGRESS_ROWS = 2_000_000


def read_table(
    source: FileSource | FileContent,
    *,
    sheet: str | None = None,
    encoding: str | None = None,
    separator: str | None = None,
    header_row: int | None = None,
    decimal: DecimalMark | None = None,
    date_order: DateOrder | None = None,
    keep_all_rows: bool = False,
) -> pd.DataFrame:
    """Read a CSV, xlsx, xls, Parquet or JSON Lines file, which may be in a gzip or zip archive.

    Cells keep their original text; Parquet columns keep their types. `reading_of(table)` reports
    what was detected and what was dropped, and the keyword arguments override the detection.
    `header_row` is 1-based, or 0 for no header. `keep_all_rows` keeps totals, footnotes and
    repeated headers.

    >>> read_table(b"Our customers\\n\\nid;salary\\n007;1.200,50\\n08;980").to_dict("list")
    {'id': ['007', '08'], 'salary': ['1.200,50', '980']}
    """
    options = ReadOptions(
        sheet, encoding, separator, header_row, decimal, date_order, keep_all_rows
    )
    metadata = ReadMetadata(decimal=decimal, date_order=date_order)
    with open_source(source) as content:
        header, blocks = _open_blocks(content, options, metadata, is_eager=True)
        table = pa.concat_tables(
            blocks if content.size < MAX_EAGER_READ_BYTES else _coalesce_blocks(blocks)
        )
    empty_columns = _find_empty_unnamed_columns(header, iter([table]), metadata)
    return _build_frame(table, header, empty_columns, metadata)


def read_batches(
    source: FileSource | FileContent,
    options: ReadOptions,
    metadata: ReadMetadata,
    min_rows: int = 0,
) -> Iterator[pd.DataFrame]:
    """Yield the rows that `read_table` would return, in batches and in bounded memory.

    `metadata` is updated in place, and is complete after the last batch. Every batch but the last
    has at least `min_rows` rows.
    """
    metadata.decimal = options.decimal
    metadata.date_order = options.date_order
    with open_source(source) as content:
        header, blocks = _open_blocks(content, options, metadata)
        empty_columns: set[int] = set()
        if not all(name.strip() for name in header):
            # It takes a separate pass to find whether an unnamed column is empty in every row.
            empty_columns = _find_empty_unnamed_columns(
                *_open_blocks(content, options, ReadMetadata()), metadata
            )
        row_offset = 0
        for table in _coalesce_blocks(blocks, min_rows):
            batch = _build_frame(table, header, empty_columns, metadata)
            batch.index = pd.RangeIndex(row_offset, row_offset + len(batch))
            row_offset += len(batch)
            yield batch


def _coalesce_blocks(blocks: Iterator[pa.Table], min_rows: int = 0) -> Iterator[pa.Table]:
    """Combine every `BLOCKS_PER_BATCH` blocks into contiguous arrays, to reduce fragmentation.

    More blocks are combined where these have fewer than `min_rows` rows.
    """
    while group := list(islice(blocks, BLOCKS_PER_BATCH)):
        while sum(map(len, group)) < min_rows and (block := next(blocks, None)) is not None:
            group.append(block)
        yield pa.concat_tables(group).combine_chunks()


def _open_blocks(
    content: FileContent, options: ReadOptions, metadata: ReadMetadata, *, is_eager: bool = False
) -> tuple[list[str], Iterator[pa.Table]]:
    """Detect the file's format, and return its header and its data rows in blocks."""
    signature = content.read_prefix(len(ZIP_SIGNATURE))
    if signature == _PARQUET_SIGNATURE:
        metadata.format = "parquet"
        header, blocks = open_parquet(content)
        return header, _validate_blocks(blocks)
    if signature in (ZIP_SIGNATURE, XLS_SIGNATURE):
        with content.open_seekable() as stream:
            sheet = open_workbook(stream, options, metadata)
    else:
        encoding = metadata.encoding = options.encoding or detect_encoding(content, metadata)
        first_lines = list(
            islice(filter(str.strip, iter_text_lines(content, encoding)), _SNIFF_LINE_COUNT)
        )
        if first_lines and is_json_line(first_lines[0]):
            header, blocks = open_json_lines(iter_text_lines(content, encoding), metadata)
            return header, _validate_blocks(blocks)
        if _DOCUMENT_PATTERN.match("".join(first_lines)):
            raise build_not_a_table_error()
        sheet = open_delimited(content, encoding, options, metadata, is_eager=is_eager)
    _record_layout(sheet, metadata)
    row_filter = RowFilter(sheet.layout.column_names, metadata, keep_all_rows=options.keep_all_rows)
    return sheet.layout.column_names, _validate_blocks(row_filter.filter_blocks(sheet.blocks))


def _validate_blocks(blocks: Iterator[pa.Table]) -> Iterator[pa.Table]:
    """Yield the non-empty blocks and report progress. Raise if there are no rows, or too many."""
    row_count = 0
    for block in filter(len, blocks):
        row_count += len(block)
        limits.validate_shape(row_count, block.num_columns)
        report_progress(
            f"Reading: {format_count(row_count, 'row')} so far",
            row_count / (row_count + _HALF_PROGRESS_ROWS),
        )
        yield block
    if not row_count:
        raise SegmentationError("The file has a header but no rows under it.", code="no_data_rows")


def _record_layout(sheet: RawSheet, metadata: ReadMetadata) -> None:
    """Store the layout in `metadata`, with notices of skipped rows and changed column names."""
    layout = sheet.layout
    metadata.first_row = layout.first_data_index + 1
    metadata.header_row = 0 if layout.header_index is None else layout.header_index + 1
    skipped_rows = {
        index + 1: " ".join(get_non_empty_cells(row))
        for index, row in enumerate(sheet.head_rows[: layout.first_data_index])
        if index != layout.header_index and get_non_empty_cells(row)
    }
    if skipped_rows:
        descriptions = (
            f"row {number} ({quote_text(text, 40)})" for number, text in skipped_rows.items()
        )
        metadata.add_notice(
            f"Left out above the first data row: {format_list(descriptions)}.",
            code="leading_rows_dropped",
            values={"row_numbers": list(skipped_rows)},
        )
    if layout.header_index is None:
        metadata.add_notice(
            "Found no header, so the columns are called column_1 and so on.",
            code="header_not_found",
        )
    names = [" ".join(name.split()) for name in layout.column_names]
    changed_names = [
        unique_name
        for name, unique_name in zip(names, deduplicate_names(names), strict=True)
        if name and name != unique_name
    ]
    if changed_names:
        metadata.add_notice(
            f"Duplicate columns were renamed to {format_list(map(quote_text, changed_names))}.",
            code="duplicate_columns_renamed",
            values={"columns": changed_names},
        )


def _find_empty_unnamed_columns(
    header: list[str], blocks: Iterator[pa.Table], metadata: ReadMetadata
) -> set[int]:
    """Return the indices of the columns with no name and no content, and add a notice of them.

    Trailing separators produce such columns.
    """
    indices = {index for index, name in enumerate(header) if not name.strip()}
    while indices and (block := next(blocks, None)) is not None:
        indices = {index for index in indices if _is_empty_column(block.column(index))}
    if indices:
        metadata.add_notice(
            f"Left out {format_count(len(indices), 'empty column')} with no name.",
            code="empty_columns_dropped",
            values={"column_count": len(indices)},
        )
    return indices


def _is_empty_column(cells: pa.ChunkedArray) -> bool:
    is_string = pa.types.is_large_string(cells.type)
    return is_string and bool(pc.all(pc.equal(pc.utf8_trim_whitespace(cells), "")).as_py())


def _build_frame(
    table: pa.Table, header: list[str], empty_columns: set[int], metadata: ReadMetadata
) -> pd.DataFrame:
    """Convert `table` to pandas, with unique column names and without `empty_columns`."""
    indices = [index for index in range(len(header)) if index not in empty_columns]
    unique_names = deduplicate_names([header[index] for index in indices])
    names_by_index = dict(zip(indices, unique_names, strict=True))
    metadata.headers = {name: header[index] for index, name in names_by_index.items()}
    metadata.decimals = {names_by_index[index]: "." for index in metadata.stored_numbers}
    metadata.typed_marks = {
        names_by_index[int(index)]: marks for index, marks in metadata.typed_marks_at.items()
    }
    # NumPy dtypes would lose a decimal's scale, and a long id's digits in a column with nulls.
    types_mapper = pd.ArrowDtype if metadata.format == "parquet" else None
    table = table.select(indices).rename_columns(unique_names)
    frame = table.to_pandas(ignore_metadata=True, types_mapper=types_mapper)
    return metadata.attach_to_frame(frame)
