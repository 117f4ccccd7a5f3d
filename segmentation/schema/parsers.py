"""Column-level parsing of numbers, dates and categories, and voting on ambiguous formats."""

from collections import Counter
from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from segmentation.common.arrays import FloatArray, IntArray
from segmentation.common.parallel import map_parallel
from segmentation.parsing.arrow_strings import (
    STRING_TYPE,
    ArrowArray,
    dictionary_encode,
    get_chunks,
    has_any_byte,
    to_mask,
    translate_bytes,
)
from segmentation.parsing.categories import CategoryLevel, normalize_category
from segmentation.parsing.dates import (
    YEAR_RANGE,
    DateOrder,
    detect_date_order,
    get_year_start_day,
    parse_date,
)
from segmentation.parsing.missing_values import is_missing
from segmentation.parsing.numbers import (
    MAX_MAGNITUDE,
    OPPOSITE_DECIMAL_MARK,
    DecimalMark,
    NumberParser,
    try_cast_to_floats,
)

# A cell votes for a decimal mark or date order if it is valid with that one only. A cell that has
# a different valid value with each is counted under `AMBIGUOUS`.
FormatVotes = Counter[str]
AMBIGUOUS = "either"
MAX_LEVEL_VARIANTS = 20
# The number of leading cells that decide whether run-length encoding is worthwhile.
_RUN_PROBE_SIZE = 1_000
_COMMA_TO_POINT_TABLE = bytes.maketrans(b",", b".")


def _make_empty_indices() -> IntArray:
    return np.empty(0, np.intp)


@dataclass(eq=False)
class ParsedColumn:
    """A column as floats, with NaN for missing and unparsable cells.

    `unparsable_indices` lists the unparsable cells. `opposite_mark_indices` lists the cells that
    were valid only with the opposite decimal mark.
    """

    values: FloatArray
    unparsable_indices: IntArray = field(default_factory=_make_empty_indices)
    opposite_mark_indices: IntArray = field(default_factory=_make_empty_indices)

    def __post_init__(self) -> None:
        self.cache: dict[Hashable, Any] = {}
        self.value_range = (
            float(np.fmin.reduce(self.values, initial=np.nan)),
            float(np.fmax.reduce(self.values, initial=np.nan)),
        )
        # `min` propagates NaN, and allocates no mask.
        self.has_missing = bool(np.isnan(self.values.min(initial=0)))

    def take_rows(self, row_indices: IntArray) -> ParsedColumn:
        """Return the rows at `row_indices`, without `opposite_mark_indices`."""
        return ParsedColumn(
            self.values[row_indices], np.flatnonzero(np.isin(row_indices, self.unparsable_indices))
        )

    def reject_out_of_range(self, low: float, high: float) -> ParsedColumn:
        """Return the column with values below `low` or above `high` marked as unparsable."""
        if not (self.value_range[0] < low or self.value_range[1] > high):
            return self
        is_out_of_range = (self.values < low) | (self.values > high)
        return ParsedColumn(
            np.where(is_out_of_range, np.nan, self.values),
            np.union1d(self.unparsable_indices, np.flatnonzero(is_out_of_range)),
            self.opposite_mark_indices,
        )


def cast_numbers(cells: pa.ChunkedArray) -> ParsedColumn:
    """Cast cells of a numeric type to floats."""
    if pa.types.is_decimal(cells.type):
        # Arrow's direct cast can miss the nearest double, so that 0.35 would not equal 0.35.
        cells = cells.cast(STRING_TYPE)
    parsed = ParsedColumn(cells.cast(pa.float64(), safe=False).to_numpy())
    return parsed.reject_out_of_range(-MAX_MAGNITUDE, MAX_MAGNITUDE)


def parse_numbers(cells: ArrowArray, decimal: DecimalMark, unit: str = "") -> ParsedColumn:
    """Parse string cells as numbers. `decimal` affects only the ambiguous cells.

    >>> cells = pa.array(["$1,200.50", "(3)", "n/a", "1,5", "ask HR"], pa.large_string())
    >>> parsed = parse_numbers(cells, ".")
    >>> parsed.values.tolist()
    [1200.5, -3.0, nan, 1.5, nan]
    >>> parsed.unparsable_indices.tolist(), parsed.opposite_mark_indices.tolist()
    ([4], [3])
    """
    values = np.empty(len(cells))
    offset = 0
    unparsable_indices = [_make_empty_indices()]
    opposite_mark_indices = [_make_empty_indices()]
    for chunk in filter(len, get_chunks(cells)):
        chunk_values = _try_cast_literals(chunk, decimal)
        if chunk_values is None:
            parser = NumberParser(chunk, unit)
            chunk_values = parser.parse_values(decimal)
            has_opposite_mark = parser.get_unambiguous_mask(OPPOSITE_DECIMAL_MARK[decimal])
            opposite_mark_indices.append(offset + np.flatnonzero(has_opposite_mark))
        if np.isnan(chunk_values.min()):
            nan_indices = np.flatnonzero(np.isnan(chunk_values))
            is_unparsable = ~to_mask(is_missing(chunk.take(nan_indices)))
            unparsable_indices.append(offset + nan_indices[is_unparsable])
        values[offset : offset + len(chunk)] = chunk_values
        offset += len(chunk)
    parsed = ParsedColumn(
        values, np.concatenate(unparsable_indices), np.concatenate(opposite_mark_indices)
    )
    return parsed.reject_out_of_range(-MAX_MAGNITUDE, MAX_MAGNITUDE)


def parse_number_input(text: str) -> float | None:
    """Parse a number that a user entered. Return None if it is invalid or has an ambiguous comma.

    >>> [parse_number_input(text) for text in ("7,5", "7.5 %", "0,125", "1,200")]
    [7.5, 7.5, 0.125, None]
    """
    parser = NumberParser(pa.array([text], STRING_TYPE))
    value = float(parser.parse_values(".")[0])
    return None if np.isnan(value) or (parser.ambiguous_mask[0] and "," in text) else value


def _try_cast_literals(cells: pa.Array, decimal: DecimalMark) -> FloatArray | None:
    """Cast `cells` if all are float literals with the mark `decimal`, which is the fast path."""
    if decimal == ".":
        return try_cast_to_floats(cells)
    if has_any_byte(cells, b"."):
        return None
    return try_cast_to_floats(translate_bytes(cells, _COMMA_TO_POINT_TABLE))


def count_decimal_votes(cells: ArrowArray, unit: str) -> FormatVotes:
    """Count the votes for each decimal mark, and the ambiguous cells."""
    votes = FormatVotes()
    for chunk in get_chunks(cells):
        # 0xEF is the first UTF-8 byte of the full-width point and comma.
        if has_any_byte(chunk, b".,\xef"):
            parser = NumberParser(chunk, unit)
            for mark in OPPOSITE_DECIMAL_MARK:
                votes[mark] += int(parser.get_unambiguous_mask(mark).sum())
            votes[AMBIGUOUS] += int(parser.ambiguous_mask.sum())
    return +votes  # Unary plus removes the zero counts.


def get_vote_winner(votes: FormatVotes, min_margin: int = 1) -> str | None:
    """Return the decimal mark or date order that leads by at least `min_margin` votes, or None."""
    ranking = [(key, count) for key, count in votes.most_common() if key != AMBIGUOUS]
    winner, winner_count = ranking[0] if ranking else ("", 0)
    runner_up_count = ranking[1][1] if len(ranking) > 1 else 0
    return winner if winner_count - runner_up_count >= min_margin else None


def cast_dates(cells: pa.ChunkedArray) -> ParsedColumn:
    """Cast dates or timestamps to days since 1970-01-01, in the column's time zone.

    Dates outside `YEAR_RANGE` are unparsable.
    """
    if pa.types.is_timestamp(cells.type) and cells.type.tz:
        cells = pc.local_timestamp(cells)
    days = cells.cast(pa.date32(), safe=False).cast(pa.int32()).cast(pa.float64())
    return ParsedColumn(days.to_numpy()).reject_out_of_range(
        get_year_start_day(YEAR_RANGE.start), get_year_start_day(YEAR_RANGE.stop) - 1
    )


@dataclass(frozen=True, eq=False)
class EncodedStrings:
    """A dictionary-encoded string column. Row i holds `unique_values[codes[i]]`."""

    codes: IntArray
    unique_values: pa.Array

    @classmethod
    def from_cells(cls, cells: ArrowArray) -> EncodedStrings:
        """Dictionary-encode `cells`."""
        probe = cells[:_RUN_PROBE_SIZE]
        repeat_count = pc.sum(pc.equal(probe[1:], probe[:-1])).as_py() or 0
        if 2 * repeat_count < _RUN_PROBE_SIZE:
            return cls(*dictionary_encode(cells))
        # The lines of an order repeat its customer and date. Hashing is the slow step, so
        # run-length encode first and hash one value per run.
        run_chunks = map_parallel(pc.run_end_encode, filter(len, get_chunks(cells)))
        run_codes, unique_values = dictionary_encode(
            pa.chunked_array([chunk.values for chunk in run_chunks])
        )
        run_lengths = [np.diff(chunk.run_ends.to_numpy(), prepend=0) for chunk in run_chunks]
        return cls(np.repeat(run_codes, np.concatenate(run_lengths)), unique_values)

    @property
    def counts(self) -> list[int]:
        """The number of rows with each of `unique_values`."""
        return list(np.bincount(self.codes, minlength=len(self.unique_values)).tolist())


def parse_dates(encoded: EncodedStrings, order: DateOrder) -> ParsedColumn:
    """Parse a column as days since 1970-01-01, parsing each unique string once."""
    days = np.array([parse_date(text, order) for text in encoded.unique_values.to_pylist()], float)
    is_unparsable = np.isnan(days) & ~to_mask(is_missing(encoded.unique_values))
    if not is_unparsable.any():
        return ParsedColumn(days[encoded.codes])
    return ParsedColumn(days[encoded.codes], np.flatnonzero(is_unparsable[encoded.codes]))


def count_date_order_votes(encoded: EncodedStrings) -> FormatVotes:
    """Count the rows that vote for each date order, and the ambiguous rows."""
    votes = FormatVotes()
    orders = [detect_date_order(text) for text in encoded.unique_values.to_pylist()]
    if any(orders):
        for order, row_count in zip(orders, encoded.counts, strict=True):
            if order:
                votes[order] += row_count
    return votes


@dataclass(frozen=True, eq=False)
class EncodedCategories:
    """A column's `levels` and their row `counts`, most frequent first.

    `codes` holds each row's index into `levels`, or -1 for a missing cell.
    """

    levels: list[CategoryLevel]
    counts: IntArray
    codes: IntArray


def group_categories(encoded: EncodedStrings) -> EncodedCategories:
    """Group the unique strings that have the same `normalize_category` key into levels."""
    texts = encoded.unique_values.to_pylist()
    spellings = pd.DataFrame(
        {"text": texts, "key": [normalize_category(text) for text in texts]}, dtype=object
    )
    spellings["row_count"] = encoded.counts
    by_frequency = spellings.sort_values(["row_count", "text"], ascending=[False, True])
    spelling_counts: dict[str, Counter[str]] = {}
    for text, key, row_count in by_frequency.values:
        spelling_counts.setdefault(key, Counter())[text.strip()] += row_count
    # Missing cells have the key "".
    spelling_counts.pop("", None)
    keys = sorted(spelling_counts, key=lambda key: (-spelling_counts[key].total(), key))
    level_indices = {key: index for index, key in enumerate(keys)}
    level_codes = np.array([level_indices.get(key, -1) for key in spellings["key"]], np.int32)
    return EncodedCategories(
        levels=[
            CategoryLevel(key, tuple(spelling_counts[key])[:MAX_LEVEL_VARIANTS]) for key in keys
        ],
        counts=np.array([spelling_counts[key].total() for key in keys], np.intp),
        codes=level_codes[encoded.codes],
    )
