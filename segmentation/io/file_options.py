"""Options for reading and writing files, and the metadata that a read produces.

The metadata is stored in `DataFrame.attrs`, which many pandas operations drop. It is therefore used
only to resolve ambiguous cells: without it they are rejected, never parsed differently.
"""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

import pandas as pd

from segmentation.common.errors import Notice, SegmentationError
from segmentation.io.frames import ArrowStream, to_pandas_frame
from segmentation.parsing.dates import DateOrder
from segmentation.parsing.headers import get_column_names
from segmentation.parsing.numbers import DecimalMark

SEPARATORS = {"tab": "\t", "semicolon": ";", "pipe": "|", "comma": ",", "space": " "}
# After this many dropped rows, messages give data row numbers instead of file row numbers.
MAX_RECORDED_GAPS = 200
_ATTRS_KEY = "segmentation reading"


@dataclass(frozen=True)
class ReadOptions:
    """The user's settings for reading a file. A setting of None is detected automatically."""

    sheet: str | None = None
    encoding: str | None = None
    separator: str | None = None
    # 1-based, or 0 for a table with no header.
    header_row: int | None = None
    decimal: DecimalMark | None = None
    date_order: DateOrder | None = None
    keep_all_rows: bool = False

    def __post_init__(self) -> None:
        if self.decimal not in (None, ".", ","):
            raise SegmentationError(
                f'The decimal mark must be "." or ",", not {self.decimal!r}.',
                code="invalid_parameter",
                values={"parameter": "decimal", "value": self.decimal},
            )
        if self.date_order not in (None, "day-first", "month-first"):
            raise SegmentationError(
                f"The date order must be day-first or month-first, not {self.date_order!r}.",
                code="invalid_parameter",
                values={"parameter": "date_order", "value": self.date_order},
            )
        if self.header_row is not None and not (
            isinstance(self.header_row, int) and self.header_row >= 0
        ):
            raise SegmentationError(
                "The header row must be a row number, or 0 for no header, "
                f"not {self.header_row!r}.",
                code="invalid_parameter",
                values={"parameter": "header_row", "value": self.header_row},
            )
        if self.separator is not None:
            parse_separator(self.separator)


def parse_separator(name: str) -> str:
    """Return the separator for `name`, which is a key of `SEPARATORS` or a single character."""
    separator = SEPARATORS.get(name, name)
    if len(separator) != 1 or not separator.isascii() or separator in '"\r\n\0':
        raise SegmentationError(
            "The separator must be one ASCII character other than a quote or a line break, or "
            f"one of {', '.join(SEPARATORS)}, not {name!r}.",
            code="invalid_parameter",
            values={"parameter": "separator", "value": name},
        )
    return separator


@dataclass
class ReadMetadata:
    """What the reader detected in a file. Row numbers are 1-based, as in a spreadsheet."""

    format: Literal["text", "workbook", "parquet", "json", "dataframe"] = "dataframe"
    sheet: str | None = None
    sheets: list[str] = field(default_factory=list)
    encoding: str | None = None
    separator: str | None = None
    # 0 if the table has no header.
    header_row: int = 0
    # The number of the first data row.
    first_row: int = 1
    # The numbers of the dropped rows, ascending; at most `MAX_RECORDED_GAPS` of them.
    gaps: list[int] = field(default_factory=list)
    decimal: DecimalMark | None = None
    date_order: DateOrder | None = None
    # The text of each notice.
    messages: list[str] = field(default_factory=list)
    # The original header of each column, by column name.
    headers: dict[str, str] = field(default_factory=dict)
    # The decimal marks that are known without inspecting the cells, by column name.
    decimals: dict[str, DecimalMark] = field(default_factory=dict)
    # For columns that mix numeric and text cells: the decimal marks that occur unambiguously in
    # the text cells, by column name.
    typed_marks: dict[str, list[DecimalMark]] = field(default_factory=dict)
    # Used during the read: `typed_marks` by column index, as a string because JSON keys are.
    typed_marks_at: dict[str, list[DecimalMark]] = field(default_factory=dict)
    # Used during the read: the indices of the columns that store fractions as numeric cells.
    stored_numbers: list[int] = field(default_factory=list)
    # The `code` and `values` of each notice, by message.
    notice_details: dict[str, dict[str, Any]] = field(default_factory=dict)

    @property
    def notices(self) -> list[Notice]:
        return [
            Notice("reading", message, **self.notice_details.get(message, {}))
            for message in self.messages
        ]

    def add_notice(
        self, message: str, *, code: str, values: Mapping[str, Any] | None = None
    ) -> None:
        """Append a notice to `notices`. `values` must be JSON-serializable."""
        self.messages.append(message)
        self.notice_details[message] = {"code": code, "values": dict(values or {})}

    def attach_to_frame(self, table: pd.DataFrame) -> pd.DataFrame:
        """Store this metadata in `table.attrs`, and return `table`."""
        # One JSON string, because pandas copies `attrs` in each operation and writes it to Parquet.
        table.attrs[_ATTRS_KEY] = json.dumps(vars(self))
        return table


def reading_of(table: pd.DataFrame | ArrowStream) -> ReadMetadata:
    """Return the metadata that `read_table` attached to `table`, or the defaults if it has none."""
    return ReadMetadata(**json.loads(to_pandas_frame(table).attrs.get(_ATTRS_KEY, "{}")))


def written_as(
    table: pd.DataFrame | ArrowStream,
    *,
    decimal: DecimalMark | None = None,
    date_order: DateOrder | None = None,
) -> pd.DataFrame:
    """Return a shallow copy of `table` with a format for ambiguous cells: 1.200 or 01/02/2024."""
    table = to_pandas_frame(table)
    # This raises if `table` is not a DataFrame.
    get_column_names(table)
    options = ReadOptions(decimal=decimal, date_order=date_order)
    metadata = reading_of(table)
    metadata.decimal = options.decimal or metadata.decimal
    metadata.date_order = options.date_order or metadata.date_order
    return metadata.attach_to_frame(table.copy(deep=False))


def format_row_reference(metadata: ReadMetadata, index: pd.Index, position: int) -> str:
    """Return the number in the source file of the row at `position` of `index`, as "row 14"."""
    label = index[position]
    if metadata.format == "dataframe" or not pd.api.types.is_integer(label):
        return f"row {position + 1:,}"
    row_number = metadata.first_row + int(label)
    for dropped_row_number in metadata.gaps:
        if dropped_row_number > row_number:
            return f"row {row_number:,}"
        row_number += 1
    if len(metadata.gaps) < MAX_RECORDED_GAPS:
        return f"row {row_number:,}"
    return f"data row {int(label) + 1:,}"


@dataclass(frozen=True)
class CsvStyle:
    """The format of a CSV output. `decimal` applies to numeric columns; text is not changed."""

    separator: str = ","
    decimal: DecimalMark = "."

    @classmethod
    def from_options(cls, separator: str, decimal: DecimalMark) -> CsvStyle:
        """Validate the user's `separator` and `decimal`, and build a style from them."""
        return cls(parse_separator(separator), ReadOptions(decimal=decimal).decimal or ".")
