"""The result of parsing a column as numbers or dates, with diagnostics about its cells."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from segmentation.common.arrays import FloatArray
from segmentation.common.errors import Notice, SegmentationError
from segmentation.common.formatting import format_count, format_list, quote_text
from segmentation.parsing.numbers import CURRENCY_SYMBOLS
from segmentation.schema.column import Column
from segmentation.schema.parsers import ParsedColumn

# In a very short file, unparsable cells can outnumber the valid ones by chance.
MIN_UNPARSABLE_TO_REJECT = 10


@dataclass(frozen=True)
class UnparsableCells:
    """A summary of the cells that are neither missing nor of `expected_type`, such as "a date"."""

    column_name: str
    expected_type: str
    cell_count: int
    examples: tuple[str, ...]

    def __str__(self) -> str:
        return (
            f"Column {quote_text(self.column_name)} has {format_count(self.cell_count, 'cell')} "
            f"that cannot be read as {self.expected_type}, such as {', '.join(self.examples)}."
        )

    @property
    def message_values(self) -> dict[str, Any]:
        """The `values` for a notice or error that reports these cells."""
        return {
            "column": self.column_name,
            "expected_type": self.expected_type,
            "cell_count": self.cell_count,
            "examples": list(self.examples),
        }


@dataclass(frozen=True)
class ParseDiagnostics:
    """The counts and warnings from parsing a column. `+` combines consecutive batches."""

    parsed_count: int = 0
    unparsable: UnparsableCells | None = None
    warnings: tuple[Notice, ...] = ()

    def __add__(self, other: ParseDiagnostics) -> ParseDiagnostics:
        unparsable = self.unparsable or other.unparsable
        if self.unparsable and other.unparsable:
            cell_count = self.unparsable.cell_count + other.unparsable.cell_count
            unparsable = replace(self.unparsable, cell_count=cell_count)
        return ParseDiagnostics(
            self.parsed_count + other.parsed_count, unparsable, self.warnings or other.warnings
        )

    @property
    def notices(self) -> list[Notice]:
        if self.unparsable is None:
            return list(self.warnings)
        return [
            *self.warnings,
            Notice(
                "reading",
                f"{self.unparsable} Such cells count as blank.",
                code="unparsable_cells",
                values=self.unparsable.message_values,
            ),
        ]

    def validate_parse_rate(self) -> None:
        """Raise if most non-missing cells are unparsable.

        Imputing a few cells is harmless, but imputing most of a column would create false segments.
        """
        if (
            self.unparsable
            and self.unparsable.cell_count >= MIN_UNPARSABLE_TO_REJECT
            and self.unparsable.cell_count > self.parsed_count
        ):
            raise SegmentationError(
                f"{self.unparsable} Fix them, or leave the column out.",
                code="too_many_unparsable_cells",
                values=self.unparsable.message_values,
            )


@dataclass(frozen=True)
class ParseResult:
    """A parsed column and its diagnostics."""

    parsed: ParsedColumn
    diagnostics: ParseDiagnostics = ParseDiagnostics()

    @property
    def numbers(self) -> FloatArray:
        return self.parsed.values

    @property
    def notices(self) -> list[Notice]:
        return self.diagnostics.notices


def count_parsed_cells(parsed: ParsedColumn) -> int:
    """Count the values that are not NaN."""
    nan_count = np.count_nonzero(np.isnan(parsed.values)) if parsed.has_missing else 0
    return len(parsed.values) - int(nan_count)


def find_currency_symbols(column: Column) -> list[str]:
    """Return the currency symbols that occur in the sample of `column`."""
    text = "" if column.has_numeric_type else "".join(column.get_sample().to_pylist())
    return [symbol for symbol in CURRENCY_SYMBOLS if symbol in text]


def check_mixed_currencies(column: Column) -> Notice | None:
    """Return a notice if the sample of `column` has more than one currency symbol."""
    symbols = find_currency_symbols(column)
    notice = Notice(
        "reading",
        f"Column {quote_text(column.name)} mixes {format_list(symbols)}. "
        "The amounts are not converted, so put them in one currency first.",
        code="mixed_currencies",
        values={"column": column.name, "currencies": symbols},
    )
    return notice if len(symbols) > 1 else None
