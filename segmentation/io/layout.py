"""Detection of a table's header and first data row, below any title rows.

The head is the first rows of a file. A value column is one that holds mostly numbers or dates, and
`value_types` maps the index of each to "number" or "date". `typical_width` is the most common
count of non-empty cells in a data row.
"""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import zip_longest

import pyarrow as pa

from segmentation.common.errors import SegmentationError
from segmentation.io import limits
from segmentation.parsing.dates import MAX_DATE_LENGTH, is_date
from segmentation.parsing.header_keywords import MEASURE_KEYWORDS
from segmentation.parsing.headers import normalize_text
from segmentation.parsing.missing_values import MISSING_NUMBER_TOKENS
from segmentation.parsing.numbers import NUMBER_WITH_UNIT_PATTERN, is_number

HEAD_ROW_COUNT = 120
# The number of rows, from the second half of the head, that are sampled as typical data rows.
_MAX_SAMPLE_ROWS = 30
_HEADER_YEARS = range(1901, 2100)
# The search for a header stops after this many data rows.
_MAX_DATA_ROWS_ABOVE_HEADER = 10
_MIN_DATA_ROW_CELLS = 3
_SIMPLE_NUMBER_PATTERN = re.compile(r"-?\d+(?:[.,]\d+)?")
_UNIT_PATTERN = re.compile(
    r"[(\[].*[)\]]|in \S+|\W*|\W?[km]\W|usd|eur|gbp|chf|kg|km|cm|mm|pcs|pts|yrs|n/a"
    r"|years|months|days|hours|points|units|dollars|euros"
)


@dataclass(frozen=True)
class TableLayout:
    """The 0-based row indices of a table's header and first data row, and its column names.

    `header_index` is None if the table has no header.
    """

    header_index: int | None
    first_data_index: int
    column_names: list[str]


@dataclass(frozen=True)
class RawSheet:
    """A file's head, its detected layout, and blocks of all rows from `layout.first_data_index`."""

    head_rows: list[list[str]]
    layout: TableLayout
    blocks: Iterator[pa.Table]


def classify_cell(cell: str) -> str:
    """Classify `cell` as "blank", "number", "date" or "text"."""
    text = cell.strip()
    if _SIMPLE_NUMBER_PATTERN.fullmatch(text):
        return "number"
    if text.lower() in MISSING_NUMBER_TOKENS:
        return "blank"
    if len(text) > MAX_DATE_LENGTH or not any(map(str.isdigit, text)):
        return "text"
    if is_number(text) or NUMBER_WITH_UNIT_PATTERN.fullmatch(text):
        return "number"
    return "date" if is_date(text) else "text"


def get_non_empty_cells(row: list[str]) -> list[str]:
    """Return the non-empty cells of `row`, stripped of whitespace."""
    return [cell.strip() for cell in row if cell.strip()]


def detect_table_layout(head_rows: list[list[str]], header_row: int | None = None) -> TableLayout:
    """Locate the table in `head_rows`.

    `header_row` is the header's 1-based row number, 0 for no header, or None to detect it.
    """
    # The non-empty rows, by row index.
    rows = {index: row for index, row in enumerate(head_rows) if get_non_empty_cells(row)}
    if not rows:
        raise SegmentationError("The file is empty.", code="empty_file")
    limits.validate_shape(0, max(map(_get_trimmed_length, rows.values())))
    if header_row and header_row - 1 not in rows:
        raise SegmentationError(
            f"Row {header_row} is empty or missing, so it cannot be the header. "
            "Choose another header row.",
            code="empty_header_row",
            values={"row_number": header_row},
        )
    sample_rows = list(rows.values())[len(rows) // 2 :][-_MAX_SAMPLE_ROWS:]
    value_types = _infer_value_types(sample_rows)
    width_counts = Counter(len(get_non_empty_cells(row)) for row in sample_rows)
    typical_width = max(width_counts, key=lambda width: (width_counts[width], width))
    if header_row is None:
        header_index = _find_header_index(rows, value_types, typical_width)
    else:
        header_index = header_row - 1 if header_row else None
    if header_index is None:
        first_data_index = _find_first_non_title_index(rows, value_types, typical_width)
        column_count = min(max(map(len, head_rows[first_data_index:])), limits.MAX_COLUMNS)
        return TableLayout(None, first_data_index, [""] * column_count)
    first_data_index = header_index + 1
    if first_data_index in rows and _is_unit_row(rows[first_data_index], value_types):
        first_data_index += 1
    data_rows = [row for index, row in rows.items() if index >= first_data_index]
    return TableLayout(header_index, first_data_index, _align_header(rows[header_index], data_rows))


def _get_trimmed_length(row: list[str]) -> int:
    """Return the length of `row` without its trailing empty cells."""
    return max((number for number, cell in enumerate(row, 1) if cell.strip()), default=0)


def _infer_value_types(sample_rows: list[list[str]]) -> dict[int, str]:
    """Return "number" or "date", by column index, for the columns that mostly hold that type."""
    value_types = {}
    for column_index, cells in enumerate(zip_longest(*sample_rows, fillvalue="")):
        type_counts = Counter(map(classify_cell, cells))
        value_type = "number" if type_counts["number"] >= type_counts["date"] else "date"
        if type_counts[value_type] and type_counts[value_type] >= type_counts["text"]:
            value_types[column_index] = value_type
    return value_types


def _get_name_cells(row: list[str], value_types: dict[int, str]) -> list[str]:
    """Return the possible column names: non-blank cells that lack their value column's type."""
    return [
        row[index]
        for index, value_type in value_types.items()
        if index < len(row) and classify_cell(row[index]) not in ("blank", value_type)
    ]


def _get_value_cells(row: list[str], value_types: dict[int, str]) -> list[str]:
    """Return the stripped cells that have their value column's type."""
    return [
        row[index].strip()
        for index, value_type in value_types.items()
        if index < len(row) and classify_cell(row[index]) == value_type
    ]


def _find_first_non_title_index(
    rows: dict[int, list[str]], value_types: dict[int, str], typical_width: int
) -> int:
    """Return the index of the first row that holds a value or exceeds half of `typical_width`."""
    return next(
        index
        for index, row in rows.items()
        if len(get_non_empty_cells(row)) * 2 > typical_width or _get_value_cells(row, value_types)
    )


def _is_header_candidate(row: list[str], value_types: dict[int, str], typical_width: int) -> bool:
    if re.match(r"# .*:", row[0]):
        return False
    width = len(get_non_empty_cells(row))
    if not value_types:
        return width * 2 > typical_width
    values = _get_value_cells(row, value_types)
    if len(values) > 1 and all(value.isascii() and value.isdigit() for value in values):
        # Consecutive integers are column names if they are years, or pandas' default 0, 1, 2.
        start = int(values[0][:9])
        is_consecutive = values == [str(start + offset) for offset in range(len(values))]
        is_default_range = start == 0 and len(values) == len(row) >= _MIN_DATA_ROW_CELLS
        if is_consecutive and (start in _HEADER_YEARS or is_default_range):
            return True
    return len(_get_name_cells(row, value_types)) > len(values) and width * 2 >= typical_width


def _find_header_index(
    rows: dict[int, list[str]], value_types: dict[int, str], typical_width: int
) -> int | None:
    """Return the index of the header among the non-empty `rows`, or None if there is none."""
    best_index: int | None = None
    data_row_count = 0
    for index, row in rows.items():
        cells = get_non_empty_cells(row)
        follows_empty_row = index - 1 not in rows
        is_eligible = not data_row_count or (follows_empty_row and best_index is None)
        if is_eligible and _is_header_candidate(row, value_types, typical_width):
            if best_index is None or (
                value_types
                and _is_better_header(row, rows[best_index], value_types, follows_empty_row)
            ):
                best_index = index
        elif _get_value_cells(row, value_types) and len(cells) >= min(
            typical_width, _MIN_DATA_ROW_CELLS
        ):
            # Above a two-column table, "Exported:,2024-01-31" would otherwise count as data.
            if not cells[0].endswith(":"):
                data_row_count += 1
            if data_row_count > _MAX_DATA_ROWS_ABOVE_HEADER:
                break
    if best_index is None and len(rows) > 1:
        # As a fallback, accept a row with as many names as values, such as "id,2024".
        first_index = _find_first_non_title_index(rows, value_types, typical_width)
        name_count = len(_get_name_cells(rows[first_index], value_types))
        value_count = len(_get_value_cells(rows[first_index], value_types))
        return first_index if name_count >= max(value_count, 1) else None
    return min(rows) if best_index is None and not value_types else best_index


def _is_better_header(
    row: list[str], earlier_row: list[str], value_types: dict[int, str], follows_empty_row: bool
) -> bool:
    """Return whether `row` is the header, and `earlier_row` a title or a row of group names."""
    if _is_unit_row(row, value_types):
        return False
    names = _get_name_cells(row, value_types)
    earlier_names = _get_name_cells(earlier_row, value_types)
    if len(names) != len(earlier_names):
        return len(names) > len(earlier_names)
    # A data row with text in its numeric columns still has a digit elsewhere, in an id or a date.
    if any(character.isdigit() for cell in row for character in cell):
        return False
    earlier_cells = get_non_empty_cells(earlier_row)
    unique_count = len(set(get_non_empty_cells(row)))
    earlier_unique_count = len(set(earlier_cells))
    has_measure_name = any(MEASURE_KEYWORDS.matches(name) and " " not in name for name in names)
    wins_tie = (
        follows_empty_row or len(names) > 1 or has_measure_name or earlier_cells[0].endswith(":")
    )
    # A header may leave its first column unnamed.
    unnamed_count = 0 if earlier_row[0].strip() else 1
    return unique_count > earlier_unique_count + unnamed_count or (
        unique_count == earlier_unique_count and wins_tie
    )


def _is_unit_row(row: list[str], value_types: dict[int, str]) -> bool:
    """Return whether `row` holds units, such as ",(EUR),years" under the header.

    Missing-value tokens alone do not count, except for dashes, because they could be a data row.
    """
    cells = [normalize_text(cell) for cell in get_non_empty_cells(row)]
    if not value_types or not cells or not all(_UNIT_PATTERN.fullmatch(cell) for cell in cells):
        return False
    if _get_value_cells(row, value_types):
        return False
    return bool(_get_name_cells(row, value_types)) or set(cells) == {"-"}


def _align_header(header: list[str], data_rows: list[list[str]]) -> list[str]:
    """Return the column names, adding an empty one for an unnamed first column of row numbers."""
    column_count = min(len(header), limits.MAX_COLUMNS)
    if len(data_rows) > 1 and all(
        _get_trimmed_length(row) == len(row) == column_count + 1 for row in data_rows
    ):
        first_cells = [row[0] for row in data_rows]
        if first_cells == [str(number) for number in range(1, len(data_rows) + 1)]:
            # R writes row numbers with no header cell.
            return ["", *header]
    return header[:column_count]
