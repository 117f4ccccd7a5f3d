"""Detection of a file whose decimal mark or date order differs from the training file's.

A single stray cell must not change how the others are parsed, so the decision uses the votes of
the whole file. Votes are additive over batches, so streaming gives the same result.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import cast

import numpy as np

from segmentation.common.arrays import FloatArray, sample_row_indices
from segmentation.common.errors import Notice
from segmentation.common.formatting import quote_text
from segmentation.common.parallel import map_parallel
from segmentation.io.file_options import ReadMetadata
from segmentation.parsing.dates import OPPOSITE_DATE_ORDER, DateOrder
from segmentation.parsing.numbers import OPPOSITE_DECIMAL_MARK, DecimalMark
from segmentation.schema.format_resolution import choose_convention, get_default_decimal_mark
from segmentation.schema.parsers import AMBIGUOUS, FormatVotes, get_vote_winner, parse_numbers
from segmentation.schema.schema import ColumnFormat, Field, Schema
from segmentation.schema.table import Table

# Extra keys in `FormatVotes`. The first counts the ambiguous cells that are closer to the training
# values with the opposite mark. The second counts those among them that are implausible otherwise.
_CLOSER_WITH_OPPOSITE_MARK = "nearer"
_IMPLAUSIBLE_WITH_TRAINING_MARK = "implausible"
# This many cells with the opposite mark cannot be typing errors.
_MIN_OPPOSITE_MARK_VOTES = 10
# A value is implausible if it is outside the common range by more than this factor.
_PLAUSIBLE_RANGE_FACTOR = 10
_MAGNITUDE_SAMPLE_SIZE = 2_000
# Three days in five are after the 12th, so a real change of order gives many unambiguous dates.
_MAX_AMBIGUOUS_DATES_PER_VOTE = 3
_CONVENTION_DESCRIPTIONS = {
    ".": "with a decimal point",
    ",": "with a decimal comma",
    "day-first": "day-first",
    "month-first": "month-first",
}


@dataclass(frozen=True)
class MagnitudeRange:
    """The distribution of a column's absolute training values."""

    # The median of the non-zero quantiles.
    typical: float
    # The bounds of the common range.
    low: float
    high: float
    # The bounds of the plausible range.
    least: float
    most: float

    @classmethod
    def from_quantiles(cls, quantiles: Sequence[float], max_plausible: float) -> MagnitudeRange:
        """Build the range from ascending `quantiles` and the largest non-extreme magnitude."""
        magnitudes = [abs(quantile) for quantile in quantiles if quantile] or [1.0]
        low = max(quantiles[0], 0)
        return cls(
            typical=float(np.median(magnitudes)),
            low=low,
            high=max(magnitudes),
            least=low / _PLAUSIBLE_RANGE_FACTOR,
            most=max_plausible,
        )

    @classmethod
    def from_values(cls, values: FloatArray) -> MagnitudeRange:
        """Estimate the range from a sample of `values`, to two significant digits."""
        sample = np.nan_to_num(values[sample_row_indices(len(values), _MAGNITUDE_SAMPLE_SIZE)])
        quantiles = [float(f"{value:.2g}") for value in np.quantile(sample, [0.02, 0.5, 0.98])]
        return cls.from_quantiles(quantiles, _PLAUSIBLE_RANGE_FACTOR * max(map(abs, quantiles)))

    def compute_outlier_scores(self, magnitudes: FloatArray) -> FloatArray:
        """Return the log distance of each of `magnitudes` from the common range.

        The log distance from `typical` breaks ties inside the range.
        """
        log_distance = np.log(magnitudes / np.clip(magnitudes, self.low, self.high))
        return np.asarray(abs(log_distance) + 1e-6 * abs(np.log(magnitudes / self.typical)))


@dataclass(frozen=True)
class TrainingFormats:
    """The training schema, and the columns that vote on the locale of a new file.

    `magnitudes` maps each voting number column to its range, and each date column to None.
    """

    schema: Schema
    magnitudes: dict[str, MagnitudeRange | None]

    @property
    def fields(self) -> list[Field]:
        """The fields of the voting columns."""
        return [field for field in self.schema.fields if field.name in self.magnitudes]

    def restrict_to_table(self, table: Table) -> TrainingFormats:
        """Return a copy with only the voting columns that `table` has."""
        magnitudes = {
            name: magnitude_range
            for name, magnitude_range in self.magnitudes.items()
            if table.has_column(name)
        }
        return replace(self, magnitudes=magnitudes)

    def apply_to_table(self, table: Table, adapted_schema: Schema | None = None) -> Table:
        """Return `table` with the formats of its voting and category columns fixed.

        The formats are those of `adapted_schema`, which by default is computed from `table`.
        """
        schema = adapted_schema or self.restrict_to_table(table).adapt_schema_to_table(table)
        fixed_columns = frozenset(
            field.name
            for field in schema.fields
            if (field.name in self.magnitudes or field.role == "category")
            and table.has_column(field.name)
        )
        return replace(table, known_schema=schema, fixed_format_columns=fixed_columns)

    def has_locale_ambiguity(self, table: Table) -> bool:
        """Return whether `table` could be in another locale. This is cheaper than counting votes.

        A file keeps the training formats if this is false for all of its batches.
        """
        return any(map_parallel(partial(_is_format_uncertain, table), self.fields))

    def count_format_votes(self, table: Table) -> dict[str, FormatVotes]:
        """Count the decimal mark or date order votes of each voting column."""
        return {
            field.name: _count_field_votes(table, field, self.magnitudes[field.name])
            for field in self.fields
        }

    def adapt_schema_to_table(self, table: Table) -> Schema:
        """Return the training schema, with the formats that `table` uses."""
        if not self.has_locale_ambiguity(table):
            return self.schema
        return self.adapt_schema_to_votes(self.count_format_votes(table), table.read_metadata)

    def adapt_schema_to_votes(
        self, votes_by_column: Mapping[str, FormatVotes], metadata: ReadMetadata
    ) -> Schema:
        """Return the training schema, with the formats that `votes_by_column` supports.

        Columns with the same role and training convention pool their votes.
        """
        formats = {}
        for field in self.fields:
            peers = (
                peer
                for peer in self.fields
                if peer.role == field.role and peer.convention == field.convention
            )
            pooled_votes = sum((votes_by_column[peer.name] for peer in peers), FormatVotes())
            formats[field.name] = self._choose_format(
                field, votes_by_column[field.name], pooled_votes, metadata
            )
        return self.schema.with_formats(formats)

    def _choose_format(
        self,
        field: Field,
        column_votes: FormatVotes,
        pooled_votes: FormatVotes,
        metadata: ReadMetadata,
    ) -> ColumnFormat:
        """Weigh a user's choice against `column_votes`, or without one decide by `pooled_votes`."""
        if field.role == "date":
            if metadata.date_order:
                order = choose_convention(column_votes, metadata.date_order)
            else:
                order = _choose_date_order(field.format.date_order, pooled_votes)
            return replace(field.format, date_order=cast(DateOrder | None, order))
        training_mark = field.format.decimal or "."
        mark_votes = FormatVotes(
            {key: column_votes[key] for key in (*OPPOSITE_DECIMAL_MARK, AMBIGUOUS)}
        )
        has_new_separator = metadata.separator not in (None, self.schema.separator)
        has_separator_hint = (
            has_new_separator and get_default_decimal_mark(metadata.separator) != training_mark
        )
        if metadata.decimal:
            mark = choose_convention(mark_votes, metadata.decimal)
        elif _has_opposite_mark(training_mark, pooled_votes, has_separator_hint):
            mark = OPPOSITE_DECIMAL_MARK[training_mark]
        else:
            mark = training_mark
        return replace(field.format, decimal=cast(DecimalMark, mark))


def check_format_changes(training_schema: Schema, adapted_schema: Schema) -> list[Notice]:
    """Return a notice for each column whose decimal mark or date order has changed."""
    training_conventions = {field.name: field.convention for field in training_schema.fields}
    return [
        Notice(
            "reading",
            f"Column {quote_text(field.name)} is written differently from the training file, and "
            f"was read {_CONVENTION_DESCRIPTIONS[field.convention]}. If that is wrong, set the "
            "decimal mark or date order.",
            code="column_format_changed",
            values={"column": field.name, "convention": field.convention},
        )
        for field in adapted_schema.fields
        if field.convention and training_conventions.get(field.name) not in (None, field.convention)
    ]


def _is_format_uncertain(table: Table, field: Field) -> bool:
    """Return whether the cells or the user's choice could contradict the format of `field`."""
    column = table.get_column(field.name)
    metadata = table.read_metadata
    if field.role == "date":
        votes = column.count_date_order_votes()
        has_contrary_votes = bool(set(votes) - {field.convention, AMBIGUOUS})
        has_contrary_choice = metadata.date_order not in (None, field.convention)
        return bool(votes) and (has_contrary_votes or has_contrary_choice)
    if column.has_numeric_type or column.name in metadata.decimals:
        return False
    mark = field.format.decimal or "."
    unit = field.format.unit
    if (
        metadata.decimal not in (None, mark)
        or len(column.parse_numbers(mark, unit).opposite_mark_indices) > 0
    ):
        return True
    return (
        not column.count_sample_decimal_votes()[mark]
        and column.count_decimal_votes(unit)[AMBIGUOUS] > 0
    )


def _count_field_votes(
    table: Table, field: Field, training_range: MagnitudeRange | None
) -> FormatVotes:
    """Count one column's votes. `training_range` is None for a date column."""
    column = table.get_column(field.name)
    mark = field.format.decimal or "."
    unit = field.format.unit
    if training_range is None:
        return column.count_date_order_votes()
    if column.name in table.read_metadata.decimals:
        return FormatVotes()
    votes = column.count_decimal_votes(unit).copy()
    if votes[AMBIGUOUS]:
        cells = column.find_ambiguous_numbers(unit)
        magnitudes = abs(parse_numbers(cells, mark, unit).values)
        opposite_magnitudes = abs(parse_numbers(cells, OPPOSITE_DECIMAL_MARK[mark], unit).values)
        opposite_scores = training_range.compute_outlier_scores(opposite_magnitudes)
        is_opposite_closer = opposite_scores < training_range.compute_outlier_scores(magnitudes)
        is_implausible = (magnitudes < training_range.least) | (magnitudes > training_range.most)
        votes[_CLOSER_WITH_OPPOSITE_MARK] = int(is_opposite_closer.sum())
        votes[_IMPLAUSIBLE_WITH_TRAINING_MARK] = int((is_opposite_closer & is_implausible).sum())
    return votes


def _has_opposite_mark(
    training_mark: DecimalMark, votes: FormatVotes, has_separator_hint: bool
) -> bool:
    """Return whether `votes` shows that the file uses the opposite of `training_mark`.

    `has_separator_hint` is true if the field separator changed to one that implies the opposite.
    """
    training_count = votes[training_mark]
    opposite_count = votes[OPPOSITE_DECIMAL_MARK[training_mark]]
    ambiguous_count = votes[AMBIGUOUS]
    is_opposite_closer = 2 * votes[_CLOSER_WITH_OPPOSITE_MARK] > ambiguous_count
    if training_count == opposite_count == 0:
        is_mostly_implausible = 2 * votes[_IMPLAUSIBLE_WITH_TRAINING_MARK] > ambiguous_count
        return (has_separator_hint and is_opposite_closer) or is_mostly_implausible
    is_conclusive = opposite_count > ambiguous_count and (
        has_separator_hint or opposite_count >= _MIN_OPPOSITE_MARK_VOTES
    )
    return opposite_count > training_count and (is_opposite_closer or is_conclusive)


def _choose_date_order(training_order: DateOrder | None, votes: FormatVotes) -> str | None:
    """Return `training_order`, unless `votes` clearly supports the opposite order."""
    if training_order is None:
        return get_vote_winner(votes)
    opposite_order = OPPOSITE_DATE_ORDER[training_order]
    has_changed = (
        votes[opposite_order] > votes[training_order]
        and _MAX_AMBIGUOUS_DATES_PER_VOTE * votes[opposite_order] > votes[AMBIGUOUS]
    )
    return opposite_order if has_changed else training_order
