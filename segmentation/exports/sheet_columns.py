"""Conversion of table columns to sheet columns. Only a lossless conversion gives a number."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from segmentation.common.arrays import FloatArray, Mask
from segmentation.common.parallel import map_parallel
from segmentation.common.progress import report_progress
from segmentation.io.typed_cells import SHEET_SIGNIFICANT_DIGITS
from segmentation.io.xlsx_writer import SheetColumn, validate_sheet_row_count
from segmentation.parsing.added_columns import ADDED_TEXT_COLUMNS, find_exported_columns
from segmentation.parsing.arrow_strings import (
    compute_match_share,
    get_chunks,
    get_data_bytes,
    to_mask,
    trim_whitespace,
)
from segmentation.parsing.headers import get_column_names
from segmentation.parsing.numbers import CURRENCY_TOKENS
from segmentation.schema.column import Column
from segmentation.schema.table import Table

_SMALL_INTEGER_PATTERN = r"^(?:0|[1-9]\d{0,3})$"
# The sign, digits, separators and whitespace of a number. The rest of the cell is its affix.
_NUMERIC_PART_PATTERN = r"^[(+−-]|[)-]$|-?\d(?:[\d.,\s\x{a0}\x{202f}'’]*\d)?|\s"
# A leading zero, or more digits than a sheet stores.
_LOSSY_NUMBER_PATTERN = (
    rf"^\s*0\d|[1-9](?:\D?\d){{{SHEET_SIGNIFICANT_DIGITS - 1}}}[\d.,]*[1-9]"
    rf"|\d{{{SHEET_SIGNIFICANT_DIGITS + 1}}}$"
)
# A float printed at full precision. A sheet stores it exactly, although it has more digits.
_FLOAT_REPR_PATTERN = r"^-?(?:0|[1-9]\d{0,11})[.,]\d{1,19}$"


def build_generated_sheet(frame: pd.DataFrame) -> list[SheetColumn]:
    """Build the sheet columns of a table that this package generated, by dtype alone."""
    return [
        _build_numeric_column(column) if column.has_numeric_type else _build_text_column(column)
        for column in Table.from_frame(frame).columns
    ]


def build_customer_sheet(table: Table) -> list[SheetColumn]:
    """Build the sheet columns of a customer table, by each column's role and number format."""
    validate_sheet_row_count(len(table))
    added_columns = find_exported_columns(table.column_names)
    report_progress("Preparing the cells", 0)
    sheet_columns = map_parallel(
        lambda column: _build_customer_column(table, column, added_columns.get(column.name)),
        table.columns,
    )
    # `Table` deduplicates column names, but the sheet keeps the frame's headers.
    return [
        replace(sheet_column, name=header)
        for sheet_column, header in zip(sheet_columns, get_column_names(table.frame), strict=True)
    ]


def _build_customer_column(table: Table, column: Column, added_name: str | None) -> SheetColumn:
    """Build one sheet column. `added_name` is its standard name if labelling added it."""
    role, _ = table.resolve_role(column)
    if added_name:
        role = "text" if added_name in ADDED_TEXT_COLUMNS else "number"
    if role == "id":
        return _build_text_column(column)
    if column.has_numeric_type:
        return _build_numeric_column(column)
    is_integer_code = (
        role == "category" and compute_match_share(column.get_sample(), _SMALL_INTEGER_PATTERN) == 1
    )
    if role != "number" and not is_integer_code:
        return _build_text_column(column)
    resolution = table.resolve_format(column, "number")
    if resolution.warning or resolution.error:
        return _build_text_column(column)
    values = column.parse_numbers(resolution.format.decimal or ".", resolution.format.unit).values
    # Labelling records a decimal mark for each column that the model parsed as numbers.
    is_feature = column.name in table.read_metadata.decimals
    is_convertible, number_format = _infer_affix_format(column.to_strings(), is_feature=is_feature)
    numbers = np.where(is_convertible, _mask_lossy_values(column, values), np.nan)
    return SheetColumn(column.name, column.to_strings(), numbers, number_format)


def _build_text_column(column: Column) -> SheetColumn:
    return SheetColumn(column.name, column.to_strings(), np.full(len(column), np.nan))


def _build_numeric_column(column: Column) -> SheetColumn:
    values = column.parse_numbers(".", "").values
    is_float = pa.types.is_floating(column.cells.type)
    return SheetColumn(
        column.name, column.to_strings(), values if is_float else _mask_lossy_values(column, values)
    )


def _mask_lossy_values(column: Column, values: FloatArray) -> FloatArray:
    """Return `values`, with NaN where a sheet would drop a leading zero or trailing digits."""
    strings = column.to_strings()
    is_lossy = to_mask(pc.match_substring_regex(strings, _LOSSY_NUMBER_PATTERN))
    is_float_repr = to_mask(pc.match_substring_regex(strings, _FLOAT_REPR_PATTERN))
    return np.where(is_lossy & ~is_float_repr, np.nan, values)


def _infer_affix_format(cells: pa.ChunkedArray, *, is_feature: bool) -> tuple[Mask, str]:
    """Return a mask of the cells that lose no symbol or letter as numbers, and a number format.

    The format displays an affix that all numbers share, such as "$" or "%". Otherwise it is "".
    """
    if not any(
        get_data_bytes(chunk).translate(None, b"0123456789.,-") for chunk in get_chunks(cells)
    ):
        return np.ones(len(cells), bool), ""
    strings = trim_whitespace(cells)
    affixes = pc.replace_substring_regex(strings, _NUMERIC_PART_PATTERN, "")
    has_digits = pc.match_substring_regex(strings, r"\d")
    ignorable_affixes = ["", ".", ","]
    if is_feature:
        # The model parsed "45k" and "1e5" as numbers. In other columns they may be codes.
        ignorable_affixes += ["k", "K", "e", "E", "e+", "E+"]
    match pc.unique(affixes.filter(has_digits)).to_pylist():
        case [affix] if affix not in ignorable_affixes and (
            is_feature or affix in (*CURRENCY_TOKENS, "%")
        ):
            is_prefix = strings.filter(has_digits)[0].as_py().lstrip("(+-−").startswith(affix)
            literal = "".join(f"\\{character}" for character in affix)
            return to_mask(has_digits), f"{literal}General" if is_prefix else f"General{literal}"
    return to_mask(pc.is_in(affixes, pa.array(ignorable_affixes, affixes.type))), ""
