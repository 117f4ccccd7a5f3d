"""Protection against CSV formula injection, whichever separator the file is opened with."""

import re

import pyarrow as pa
import pyarrow.compute as pc

from segmentation.parsing.arrow_strings import (
    STRING_TYPE,
    dictionary_encode,
    get_data_bytes,
    get_first_bytes,
)
from segmentation.parsing.numbers import is_number

_FORMULA_PREFIXES = "=+@＝＋＠－-"
_CELL_DELIMITERS = ",;\t\r\n"
# The possible first bytes of a formula. In UTF-8, every full-width prefix starts with 0xEF.
_FORMULA_START_BYTES = b"=+@- \t\n\f\r\xef"
# Phone numbers, dashes and negative numbers have a formula prefix, but cannot call a function.
_PHONE_OR_DASH_PATTERN = re.compile(r"\+[\d\s()./-]+(?:(?:x|ext\.?) ?\d+)?|[-+]+|-[\d.-]+|-inf")
# Nor can "-10% on everything": a signed number and words, with no bracket, pipe or other operator.
_SIGNED_PHRASE_PATTERN = re.compile(
    r"[-+][$€£]?\d[\d.,]* ?[%$€£]?(?: +(?:\w[\w%$€£-]*|[$€£]\d+)[.,:]?)+!*"
)


def escape_formulas(cells: pa.Array, separator: str) -> pa.Array:
    """Prefix anything that a spreadsheet would evaluate with an apostrophe, which marks it as text.

    >>> cells = pa.array(["=A1", "-5", "a;=1+1", "a, -5", "a@b.c"], STRING_TYPE)
    >>> escape_formulas(cells, ",").to_pylist()
    ["'=A1", '-5', "a;'=1+1", 'a, -5', 'a@b.c']
    """
    # If the file is opened with another separator, quoting has no effect, and a new cell can start
    # after any of these.
    delimiters = _CELL_DELIMITERS.replace(separator, "")
    data = get_data_bytes(cells)
    if not data:
        return cells
    # Two scans of the raw bytes avoid the regular expression for most columns.
    has_delimiters = any(byte in data for byte in delimiters.encode())
    start_bytes = data if has_delimiters else get_first_bytes(cells, data)
    if not any(byte in start_bytes for byte in _FORMULA_START_BYTES):
        return cells
    if not data.translate(None, b"0123456789.-"):
        return cells
    formula_pattern = rf'(?:^\s*|[{delimiters}][ "]*)[{_FORMULA_PREFIXES}]|^[\t\r]'
    is_candidate = pc.match_substring_regex(cells, formula_pattern)
    if not pc.any(is_candidate).as_py():
        return cells
    codes, unique_cells = dictionary_encode(cells.filter(is_candidate))
    escaped = pa.array(
        [_escape_cell(cell, delimiters) for cell in unique_cells.to_pylist()], STRING_TYPE
    )
    return pc.replace_with_mask(cells, is_candidate, escaped.take(codes))


def _is_safe(text: str) -> bool:
    """Return whether `text` cannot call a function, even if it has a formula prefix."""
    patterns = (_PHONE_OR_DASH_PATTERN, _SIGNED_PHRASE_PATTERN)
    return any(pattern.fullmatch(text.strip()) for pattern in patterns) or is_number(text)


def _escape_cell(cell: str, delimiters: str) -> str:
    """Escape a formula at the start of `cell`, and after each of `delimiters` inside it."""
    if _is_safe(cell):
        return cell
    escaped = re.sub(
        rf'(?<=[{delimiters}])([ "]*)([{_FORMULA_PREFIXES}][^{delimiters}]*)',
        lambda match: match[0] if _is_safe(match[2]) else f"{match[1]}'{match[2]}",
        cell,
    )
    return "'" + escaped if re.match(rf"\s*[{_FORMULA_PREFIXES}]|[\t\r]", escaped) else escaped
