"""Conversion of the typed cells of a workbook or JSON file to strings, without ambiguity."""

import re
from collections.abc import Sequence
from datetime import datetime, time

import pyarrow as pa
import pyarrow.compute as pc

from segmentation.io.file_options import ReadMetadata
from segmentation.parsing.arrow_strings import STRING_TYPE
from segmentation.parsing.numbers import OPPOSITE_DECIMAL_MARK, NumberParser, disambiguate_decimal

# The precision with which a spreadsheet stores and displays a number.
SHEET_SIGNIFICANT_DIGITS = 15
# From this magnitude, the trailing digits of an integral float are only representation error.
_MAX_INTEGRAL_FLOAT = 1e21
_MARK_BETWEEN_DIGITS_PATTERN = re.compile(r"\d[.,]\d")


class DecimalString(str):
    """The source text of a JSON number with a fraction or exponent. Its decimal mark is a point."""

    __slots__ = ()


def format_typed_cell(cell: object) -> str:
    """Format a typed cell as a spreadsheet displays it."""
    if isinstance(cell, str):
        return cell
    if isinstance(cell, float):
        if cell.is_integer() and abs(cell) < _MAX_INTEGRAL_FLOAT:
            return str(int(cell))
        return f"{cell:.{SHEET_SIGNIFICANT_DIGITS}g}"
    if isinstance(cell, bool):
        return str(cell).upper()
    if isinstance(cell, datetime) and cell.time() == time():
        return cell.date().isoformat()
    # calamine's error cells have their text, such as "#N/A", in `value`.
    return "" if cell is None else str(getattr(cell, "value", cell))


def _format_floats(cells: Sequence[object]) -> pa.Array:
    """Apply `format_typed_cell`, vectorized, to a column of floats and None."""
    numbers = pa.array(cells, pa.float64())
    strings = numbers.cast(STRING_TYPE).fill_null("")
    # Arrow's shortest representation differs only for long, very large or very small numbers.
    needs_fallback = pc.or_(
        pc.greater(pc.binary_length(strings), SHEET_SIGNIFICANT_DIGITS),
        pc.match_substring_regex(strings, r"e|^-?0\.0000|^-0$"),
    )
    fallbacks = [format_typed_cell(number) for number in numbers.filter(needs_fallback).to_pylist()]
    return pc.replace_with_mask(strings, needs_fallback, pa.array(fallbacks, STRING_TYPE))


def _is_fractional(cell: object) -> bool:
    return isinstance(cell, DecimalString) or (isinstance(cell, float) and not cell.is_integer())


def format_typed_column(
    cells: Sequence[object], column_index: int, metadata: ReadMetadata
) -> pa.Array:
    """Convert one block of a column of typed cells to strings.

    Record in `metadata` that the column's decimal mark is a point or, if the column also has
    numbers stored as text, which marks those use.
    """
    cell_types = set(map(type, cells))
    strings: Sequence[object] | pa.Array = cells
    if cell_types == {float}:
        strings = _format_floats(cells)
    elif cell_types == {float, str} and not any(cell for cell in cells if type(cell) is str):
        strings = _format_floats([None if cell == "" else cell for cell in cells])
        cell_types = {float}
    elif not cell_types <= {str, DecimalString}:
        strings = list(map(format_typed_cell, cells))
    has_fractions = bool(cell_types & {float, DecimalString}) and any(map(_is_fractional, cells))
    text_numbers = []
    if str in cell_types and (
        has_fractions or cell_types & {int, float} or column_index in metadata.stored_numbers
    ):
        text_numbers = [
            cell
            for cell in cells
            if type(cell) is str and _MARK_BETWEEN_DIGITS_PATTERN.search(cell)
        ]
    if text_numbers:
        parser = NumberParser(pa.array(text_numbers, STRING_TYPE))
        marks = [mark for mark in OPPOSITE_DECIMAL_MARK if parser.get_unambiguous_mask(mark).any()]
        previous_marks = metadata.typed_marks_at.get(str(column_index), [])
        metadata.typed_marks_at[str(column_index)] = sorted({*previous_marks, *marks})
    if has_fractions and str(column_index) in metadata.typed_marks_at:
        # The text cells may use a decimal comma, so no numeric cell may look like grouped digits.
        strings = [
            disambiguate_decimal(format_typed_cell(cell))
            if _is_fractional(cell)
            else format_typed_cell(cell)
            for cell in cells
        ]
    elif has_fractions and column_index not in metadata.stored_numbers:
        metadata.stored_numbers.append(column_index)
    return strings if isinstance(strings, pa.Array) else pa.array(strings, STRING_TYPE)
