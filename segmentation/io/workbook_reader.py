"""The workbook reader, which returns one sheet as string cells."""

import re
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice
from typing import Any, BinaryIO
from xml.etree.ElementTree import ParseError
from xml.parsers.expat import ExpatError

import pyarrow as pa
from python_calamine import (
    CalamineError,
    CalamineSheet,
    CalamineWorkbook,
    SheetTypeEnum,
    SheetVisibleEnum,
)
from xlrd import XLRDError
from xlrd.compdoc import CompDocError

from segmentation.common.arrays import split_into_blocks
from segmentation.common.errors import SegmentationError
from segmentation.common.formatting import format_list, quote_text
from segmentation.common.progress import report_progress, track_progress
from segmentation.io import limits
from segmentation.io.cell_formats import (
    apply_number_format,
    iter_cell_formats,
    parse_column_letters,
)
from segmentation.io.file_options import ReadMetadata, ReadOptions
from segmentation.io.layout import (
    HEAD_ROW_COUNT,
    RawSheet,
    classify_cell,
    detect_table_layout,
    get_non_empty_cells,
)
from segmentation.io.source import XLS_SIGNATURE, ZIP_SIGNATURE, FileSource, open_source
from segmentation.io.typed_cells import format_typed_cell, format_typed_column
from segmentation.parsing.headers import normalize_text

CellGrid = list[list[Any]]

_DAMAGED_FILE_ERRORS = (
    CalamineError,
    XLRDError,
    CompDocError,
    zipfile.BadZipFile,
    zlib.error,
    ExpatError,
    ParseError,
    RuntimeError,
    ValueError,
    KeyError,
)
_CHUNK_BYTES = 8 * 1024**2
# Both patterns skip self-closing (empty) cells, because formatting often extends to the sheet's
# edge. The first captures the letters of columns after Z, and the second the last row number.
_COLUMN_LETTERS_PATTERN = re.compile(rb'c r="([A-Z]{2,3})\d+"[^>/]*>')
_LAST_ROW_NUMBER_PATTERN = re.compile(rb'(?s).*c r="[A-Z]+(\d{1,12})"[^>/]*>')
# The range of each sheet that is inspected to select the default one.
_PREVIEW_ROWS = 30
_PREVIEW_COLUMNS = 50


def open_workbook(stream: BinaryIO, options: ReadOptions, metadata: ReadMetadata) -> RawSheet:
    """Read `options.sheet`, or by default the largest visible table, and detect its header."""
    metadata.format = "workbook"
    report_progress("Opening the workbook", 0)
    try:
        _validate_workbook_size(stream)
        stream.seek(0)
        metadata.sheet, rows = _read_sheet(
            CalamineWorkbook.from_filelike(stream), options.sheet, metadata
        )
        for row_index, column_index, format_code in iter_cell_formats(stream, metadata.sheet):
            is_in_range = row_index < len(rows) and column_index < len(rows[row_index])
            value = rows[row_index][column_index] if is_in_range else None
            if isinstance(value, int | float) and not isinstance(value, bool):
                rows[row_index][column_index] = apply_number_format(value, format_code)
    except _DAMAGED_FILE_ERRORS as error:
        raise SegmentationError(
            "This file cannot be opened as a workbook: it is damaged, password-protected, or "
            "another kind of archive. Save it as xlsx or CSV.",
            code="unreadable_workbook",
        ) from error
    head_rows = _format_rows(rows[: HEAD_ROW_COUNT + (options.header_row or 0)])
    layout = detect_table_layout(head_rows, options.header_row)
    blocks = _iter_blocks(rows[layout.first_data_index :], len(layout.column_names), metadata)
    return RawSheet(head_rows, layout, blocks)


def _validate_workbook_size(stream: BinaryIO) -> None:
    """Enforce the size limits before parsing: calamine allocates a sheet's whole bounding box."""
    if not zipfile.is_zipfile(stream):
        return
    with zipfile.ZipFile(stream) as archive:
        byte_count = sum(member.file_size for member in archive.infolist())
        limits.enforce_limit(limits.MAX_WORKBOOK_BYTES, byte_count, "uncompressed bytes")
        for name in archive.namelist():
            if "worksheets/" not in name or not name.endswith(".xml"):
                continue
            row_count = 0
            column_count = parse_column_letters("Z")
            with archive.open(name) as sheet_file:
                while chunk := sheet_file.read(_CHUNK_BYTES):
                    for letters in set(_COLUMN_LETTERS_PATTERN.findall(chunk)):
                        column_count = max(column_count, parse_column_letters(letters.decode()))
                    if match := _LAST_ROW_NUMBER_PATTERN.match(chunk):
                        row_count = max(row_count, int(match[1]))
            limits.enforce_limit(
                limits.MAX_WORKBOOK_CELLS, row_count * column_count, "cells in one sheet"
            )


def _read_sheet(
    workbook: CalamineWorkbook, sheet_name: str | None, metadata: ReadMetadata
) -> tuple[str, CellGrid]:
    """Return the name and rows of `sheet_name`, or of the largest visible table if it is None."""
    sheets = [sheet for sheet in workbook.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
    metadata.sheets = [sheet.name for sheet in sheets]
    if sheet_name is None:
        names = [sheet.name for sheet in sheets if sheet.visible == SheetVisibleEnum.Visible]
    else:
        normalized_name = normalize_text(str(sheet_name))
        names = [name for name in metadata.sheets if normalize_text(name) == normalized_name]
    if not names:
        description = f"sheet {quote_text(str(sheet_name))}" if sheet_name else "sheet to read"
        raise SegmentationError(
            f"The workbook has no {description}. "
            f"Its sheets are {format_list(map(quote_text, metadata.sheets), max_items=30)}.",
            code="sheet_not_found",
            values={"sheet": sheet_name, "sheets": metadata.sheets},
        )

    candidates = (workbook.get_sheet_by_name(name, load_merged_cells=False) for name in names)
    sheet = max(candidates, key=_score_sheet)
    if len(names) > 1:
        skipped_names = [name for name in names if name != sheet.name]
        metadata.add_notice(
            f"Read sheet {quote_text(sheet.name)}, the largest table, "
            f"and not {format_list(map(quote_text, skipped_names))}.",
            code="largest_sheet_selected",
            values={"sheet": sheet.name, "skipped_sheets": skipped_names},
        )
    return sheet.name, sheet.to_python(skip_empty_area=False, preserve_errors=True)


def _score_sheet(sheet: CalamineSheet) -> tuple[bool, float]:
    """Return a sort key: whether `sheet` has numbers, then its estimated non-empty cell count."""
    preview = _format_rows(sheet.to_python(nrows=_PREVIEW_ROWS))
    has_numbers = sum("number" in map(classify_cell, row[:_PREVIEW_COLUMNS]) for row in preview) > 1
    preview_cell_count = sum(len(get_non_empty_cells(row)) for row in preview)
    return has_numbers, sheet.height * preview_cell_count / max(len(preview), 1)


def _format_rows(rows: Sequence[Sequence[object]]) -> list[list[str]]:
    return [list(map(format_typed_cell, row)) for row in rows]


def _iter_blocks(rows: CellGrid, column_count: int, metadata: ReadMetadata) -> Iterator[pa.Table]:
    for row_slice in track_progress("Reading the workbook", split_into_blocks(len(rows))):
        columns = islice(zip(*rows[row_slice], strict=True), column_count)
        yield pa.table(
            {
                str(index): format_typed_column(cells, index, metadata)
                for index, cells in enumerate(columns)
            }
        )


def list_sheet_names(source: FileSource) -> list[str]:
    """Return a workbook's sheet names, or an empty list for any other file."""
    with suppress(CalamineError), open_source(source) as content, content.open_seekable() as stream:
        if content.read_prefix(len(ZIP_SIGNATURE)) in (ZIP_SIGNATURE, XLS_SIGNATURE):
            return list(CalamineWorkbook.from_filelike(stream).sheet_names)
    return []
