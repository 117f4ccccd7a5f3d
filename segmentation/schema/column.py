"""`Column`: the cells of one column, with cached parse results and statistics."""

from collections.abc import Callable, Hashable
from functools import wraps
from typing import Any, Concatenate, Protocol, cast

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from segmentation.common.arrays import FloatArray, IntArray, sample_row_indices
from segmentation.common.errors import SegmentationError
from segmentation.common.formatting import quote_text
from segmentation.common.parallel import map_parallel
from segmentation.parsing import arrow_strings, dates, numbers
from segmentation.parsing.arrow_strings import (
    STRING_TYPE,
    cast_to_strings,
    series_to_arrow,
    series_to_strings,
    take_sorted_rows,
    trim_whitespace,
)
from segmentation.parsing.booleans import FALSE_TOKENS, TRUE_TOKENS
from segmentation.parsing.ids import normalize_ids
from segmentation.parsing.missing_values import drop_missing
from segmentation.schema import parsers
from segmentation.schema.parsers import EncodedCategories, EncodedStrings, FormatVotes, ParsedColumn

SAMPLE_SIZE = 2_000
MAX_CATEGORY_COUNT = 100_000
# If one decimal mark leads by this many votes in the sample, the other cells are not scanned.
MIN_DECISIVE_VOTE_MARGIN = 50
# A sample with fewer non-missing cells is drawn again, from the non-missing cells only.
_MIN_NON_MISSING_SAMPLE_SIZE = 100
_UNIT_SAMPLE_SIZE = 200
_DATE_SAMPLE_SIZE = 40
_MAX_BOOLEAN_SPELLINGS = 20


class _HasCache(Protocol):
    @property
    def cache(self) -> dict[Hashable, Any]: ...


def cache_on_instance[Owner: _HasCache, **Arguments, Result](
    function: Callable[Concatenate[Owner, Arguments], Result],
) -> Callable[Concatenate[Owner, Arguments], Result]:
    """Memoise `function` in the `cache` dict of its first argument.

    No lock is taken, so threads never wait for each other.
    """

    @wraps(function)
    def wrapper(owner: Owner, /, *args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        key = function, args, *kwargs.items()
        if key not in owner.cache:
            owner.cache[key] = function(owner, *args, **kwargs)
        return cast(Result, owner.cache[key])

    return wrapper


class Column:
    """The cells of one column. Arrow arrays are immutable, so cached results never go stale."""

    def __init__(self, name: str, values: pd.Series) -> None:
        self.name = name
        self.cache: dict[Hashable, Any] = {}
        self._series = values
        self._parsed_numbers: dict[tuple[numbers.DecimalMark, str], ParsedColumn] = {}

    def __len__(self) -> int:
        return len(self._series)

    @cache_on_instance
    def take_first_rows(self, row_count: int) -> Column:
        return Column(self.name, self._series.iloc[:row_count])

    def take_rows(self, row_indices: IntArray) -> Column:
        """Return a column of the cells at the ascending `row_indices`."""
        if len(row_indices) == len(self):
            return self
        cells = self._to_number_strings() if self._to_arrow() is None else self.cells
        selected = take_sorted_rows(cells, row_indices)
        return Column(self.name, pd.Series(pd.arrays.ArrowExtensionArray(selected)))

    def parse_numbers_in_rows(
        self, row_indices: IntArray, decimal: numbers.DecimalMark, unit: str
    ) -> FloatArray:
        """Parse only the cells at the ascending `row_indices`, or reuse a cached full parse."""
        if parsed := self._parsed_numbers.get((decimal, unit)):
            return parsed.values[row_indices]
        return self.take_rows(row_indices).parse_numbers(decimal, unit).values

    def has_same_array(self, other: Column) -> bool:
        """Return whether both columns are backed by the same Arrow array object."""
        are_arrow_backed = all(
            isinstance(column._series.array, pd.arrays.ArrowExtensionArray)
            for column in (self, other)
        )
        return are_arrow_backed and self._to_arrow() is other._to_arrow()

    @cache_on_instance
    def _to_arrow(self) -> pa.ChunkedArray | None:
        """Return the cells in their original type, or None if they are mixed Python objects."""
        return series_to_arrow(self._series)

    @property
    @cache_on_instance
    def cells(self) -> pa.ChunkedArray:
        """The cells: numbers, dates and booleans in their original types, others as strings."""
        cells = self._to_arrow()
        if cells is None or not arrow_strings.can_cast_to_string(cells.type):
            return series_to_strings(self._series)
        return cells.cast(cells.type.value_type) if pa.types.is_dictionary(cells.type) else cells

    @property
    def has_numeric_type(self) -> bool:
        return arrow_strings.is_numeric_type(self.cells.type)

    @property
    def has_date_type(self) -> bool:
        return bool(pa.types.is_timestamp(self.cells.type) or pa.types.is_date(self.cells.type))

    @cache_on_instance
    def to_strings(self) -> pa.ChunkedArray:
        """Return the cells as strings, with "" for nulls."""
        return cast_to_strings(self.cells)

    @cache_on_instance
    def _to_number_strings(self) -> pa.ChunkedArray:
        """Return the cells as strings. Floats in a mixed column get an unambiguous decimal mark."""
        if self._to_arrow() is not None:
            return self.to_strings()
        strings = [
            text if isinstance(value, str) else numbers.disambiguate_decimal(text)
            for value, text in zip(self._series, self.to_strings().to_pylist(), strict=True)
        ]
        return pa.chunked_array([strings], STRING_TYPE)

    def _sample_strings(self) -> pa.Array:
        """Return a random sample of the cells as strings, missing ones included."""
        row_indices = sample_row_indices(len(self), SAMPLE_SIZE)
        return cast_to_strings(take_sorted_rows(self.cells, row_indices))

    @cache_on_instance
    def get_sample(self) -> pa.Array:
        """Return a random sample of at most `SAMPLE_SIZE` non-missing cells, as trimmed strings."""
        sample = drop_missing(self._sample_strings())
        if len(sample) < _MIN_NON_MISSING_SAMPLE_SIZE and len(self) > SAMPLE_SIZE:
            non_missing = drop_missing(self.to_strings())
            row_indices = sample_row_indices(len(non_missing), SAMPLE_SIZE)
            sample = take_sorted_rows(non_missing, row_indices)
        return trim_whitespace(sample)

    @cache_on_instance
    def estimate_non_missing_share(self) -> float:
        """Estimate the share of cells that are not missing."""
        sample = self._sample_strings()
        return len(drop_missing(sample)) / max(len(sample), 1)

    @cache_on_instance
    def has_multiple_values(self) -> bool:
        """Return whether the non-missing cells have more than one unique value."""
        if len(pc.unique(self.get_sample())) > 1:
            return True
        non_missing = drop_missing(pc.unique(self.to_strings()))
        return len(pc.unique(trim_whitespace(non_missing))) > 1

    @cache_on_instance
    def detect_unit(self) -> str:
        """Return the unit that follows most numbers, such as "months", or ""."""
        if self.has_numeric_type:
            return ""
        return numbers.detect_unit(self.get_sample()[:_UNIT_SAMPLE_SIZE])

    @cache_on_instance
    def parse_sample_numbers(self) -> FloatArray:
        """Parse the sample as numbers for role inference, with the mark that it votes for."""
        has_decimal_comma = parsers.get_vote_winner(self.count_sample_decimal_votes()) == ","
        return parsers.parse_numbers(
            self.get_sample(), "," if has_decimal_comma else ".", self.detect_unit()
        ).values

    def estimate_number_share(self) -> float:
        """Estimate the share of non-missing cells that are numbers."""
        values = self.parse_sample_numbers()
        return float(np.mean(~np.isnan(values))) if len(values) else 0.0

    @cache_on_instance
    def estimate_date_share(self, *, allow_serials: bool = False) -> float:
        """Estimate the share of non-missing cells that `is_date` accepts."""
        sample = self.get_sample()
        stride = len(sample) // _DATE_SAMPLE_SIZE + 1
        texts = sample[::stride].to_pylist()
        date_count = sum(dates.is_date(text, allow_serials=allow_serials) for text in texts)
        return date_count / max(len(texts), 1)

    @cache_on_instance
    def count_sample_decimal_votes(self) -> FormatVotes:
        """Count the votes for each decimal mark in the sample."""
        if self.has_numeric_type:
            return FormatVotes()
        return parsers.count_decimal_votes(self.get_sample(), self.detect_unit())

    @cache_on_instance
    def count_decimal_votes(self, unit: str) -> FormatVotes:
        """Count the votes for each decimal mark in the whole column."""
        if self.has_numeric_type:
            return FormatVotes()
        return parsers.count_decimal_votes(self._to_number_strings(), unit)

    def count_decisive_decimal_votes(self) -> FormatVotes:
        """Return the sample's decimal mark votes if they are decisive, or else the column's."""
        if self._to_arrow() is not None:
            sample_votes = self.count_sample_decimal_votes()
            if parsers.get_vote_winner(sample_votes, MIN_DECISIVE_VOTE_MARGIN):
                return sample_votes
        return self.count_decimal_votes(self.detect_unit())

    def parse_numbers(self, decimal: numbers.DecimalMark, unit: str) -> ParsedColumn:
        """Parse the cells as numbers. `decimal` affects only the ambiguous cells."""
        if (decimal, unit) not in self._parsed_numbers:
            self._parsed_numbers[decimal, unit] = (
                parsers.cast_numbers(self.cells)
                if self.has_numeric_type
                else parsers.parse_numbers(self._to_number_strings(), decimal, unit)
            )
        return self._parsed_numbers[decimal, unit]

    def find_ambiguous_numbers(self, unit: str) -> pa.ChunkedArray:
        """Return the cells, such as "1.200", whose value depends on the decimal mark."""
        chunks = (
            chunk.filter(numbers.NumberParser(chunk, unit).ambiguous_mask)
            for chunk in self._to_number_strings().chunks
        )
        return pa.chunked_array(chunks, STRING_TYPE)

    @cache_on_instance
    def encode_date_strings(self) -> EncodedStrings:
        """Dictionary-encode the cells as strings, after `strip_time_of_day`."""
        chunks = map_parallel(dates.strip_time_of_day, self.to_strings().chunks)
        return EncodedStrings.from_cells(pa.chunked_array(chunks, STRING_TYPE))

    @cache_on_instance
    def count_date_order_votes(self) -> FormatVotes:
        """Count the votes for each date order in the whole column."""
        if self.has_date_type:
            return FormatVotes()
        return parsers.count_date_order_votes(self.encode_date_strings())

    @cache_on_instance
    def parse_dates(self, order: dates.DateOrder) -> ParsedColumn:
        """Parse the cells as days since 1970-01-01. `order` affects only the ambiguous cells."""
        if self.has_date_type:
            return parsers.cast_dates(self.cells)
        return parsers.parse_dates(self.encode_date_strings(), order)

    @cache_on_instance
    def encode_strings(self) -> EncodedStrings:
        """Dictionary-encode the cells as strings."""
        return EncodedStrings.from_cells(self.to_strings())

    @cache_on_instance
    def encode_categories(self) -> EncodedCategories:
        """Group the cells into category levels. Raise above `MAX_CATEGORY_COUNT` unique values."""
        if len(self.encode_strings().unique_values) > MAX_CATEGORY_COUNT:
            raise SegmentationError(
                f"Column {quote_text(self.name)} has more than {MAX_CATEGORY_COUNT:,} different "
                "values, which is the limit for a category. Leave it out.",
                code="too_many_categories",
                values={"column": self.name, "limit": MAX_CATEGORY_COUNT},
            )
        return parsers.group_categories(self.encode_strings())

    @cache_on_instance
    def normalize_ids(self) -> pa.ChunkedArray:
        """Normalise the cells as ids, with "" for a missing id."""
        return normalize_ids(self.to_strings())

    @cache_on_instance
    def parse_booleans(self) -> FloatArray | None:
        """Parse each cell as 1, 0 or NaN. Return None if the column has any other value."""
        # The sample rules out most columns without encoding every cell.
        if not (
            _has_only_booleans(pc.unique(self.get_sample()))
            and _has_only_booleans(self.encode_strings().unique_values)
        ):
            return None
        categories = self.encode_categories()
        level_values = [float(level.key in TRUE_TOKENS) for level in categories.levels]
        # A missing cell has the code -1, which selects the final NaN.
        return np.array([*level_values, np.nan])[categories.codes]


def _has_only_booleans(unique_values: pa.Array) -> bool:
    """Return whether there are non-missing values, and all of them are boolean tokens."""
    if len(unique_values) > _MAX_BOOLEAN_SPELLINGS:
        return False
    categories = parsers.group_categories(EncodedStrings.from_cells(unique_values))
    keys = {level.key for level in categories.levels}
    return bool(keys) and keys <= {*TRUE_TOKENS, *FALSE_TOKENS}
