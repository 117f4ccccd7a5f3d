"""Resolution of the decimal mark and date order for ambiguous cells: "1.200", "01/02/2024"."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import cast

import numpy as np

from segmentation.common.errors import Answer, Notice, Question, SegmentationError
from segmentation.common.formatting import format_money, quote_text
from segmentation.io.file_options import ReadMetadata
from segmentation.parsing.arrow_strings import compute_match_share
from segmentation.parsing.dates import DateOrder, detect_date_order
from segmentation.parsing.numbers import (
    CURRENCY_SYMBOLS,
    OPPOSITE_DECIMAL_MARK,
    DecimalMark,
    NumberParser,
)
from segmentation.schema.column import Column
from segmentation.schema.parsers import AMBIGUOUS, FormatVotes, get_vote_winner
from segmentation.schema.roles import MAJORITY_SHARE
from segmentation.schema.schema import ColumnFormat

# Returns the votes of the other columns. It is called only if a column's votes are inconclusive.
PeerVotesProvider = Callable[[], Iterable[FormatVotes]]


@dataclass(frozen=True)
class FormatResolution:
    """The resolved format of a column.

    `warning` is set if the format is a guess, and `error` or `question` if a guess is too risky.
    """

    format: ColumnFormat
    warning: Notice | None = None
    error: SegmentationError | None = None
    question: Question | None = None

    def require_format(self) -> ColumnFormat:
        """Return the format, or raise `question` or `error` if either is set."""
        # This object is cached, so raise copies: a traceback would keep tables in memory.
        if self.question:
            raise self.question.copy()
        if self.error:
            raise SegmentationError(str(self.error), code=self.error.code, values=self.error.values)
        return self.format


def get_default_decimal_mark(separator: str | None) -> DecimalMark:
    """Return the decimal mark that is conventional for the field `separator`."""
    return "," if separator == ";" else "."


def choose_convention(votes: FormatVotes, user_choice: str | None) -> str | None:
    """Choose a column's decimal mark or date order from its `votes` and `user_choice`.

    `user_choice` applies unless the winner of the vote has more cells than are ambiguous.
    """
    winner = get_vote_winner(votes)
    if not user_choice or (winner and votes[winner] > votes[AMBIGUOUS]):
        return winner
    return user_choice


def _find_peer_convention(get_peer_votes: PeerVotesProvider) -> str | None:
    """Return the convention of the other columns, if all those with a vote winner agree."""
    winners = {get_vote_winner(votes) for votes in get_peer_votes()} - {None}
    return winners.pop() if len(winners) == 1 else None


def _is_from_file(column: Column, metadata: ReadMetadata) -> bool:
    return metadata.format != "dataframe" and column.name in metadata.headers


def build_decimal_question(column: Column, unit: str) -> Question:
    """Build the question about the decimal mark of `column`, which must have ambiguous cells."""
    first_ambiguous = column.find_ambiguous_numbers(unit)[:1].combine_chunks()
    answers = []
    for mark in OPPOSITE_DECIMAL_MARK:
        total = np.nansum(column.parse_numbers(mark, unit).values)
        label = f"It is {NumberParser(first_ambiguous, unit).parse_values(mark)[0]:g}"
        answers.append(
            Answer(label, {"decimal": mark}, f"the column adds up to {format_money(total)}")
        )
    example = first_ambiguous[0].as_py()
    return Question(
        f"What is {quote_text(example)} in {quote_text(column.name)}?",
        answers,
        code="ambiguous_decimal_mark",
        values={"column": column.name, "value": example},
    )


def resolve_mixed_number_format(
    column: Column, metadata: ReadMetadata, known_format: ColumnFormat
) -> FormatResolution | None:
    """Resolve the decimal mark of the text cells in a sheet column that also has numeric cells.

    Numeric cells are stored with a point in every locale, so they are no evidence about the text.
    Return None unless the column is mixed and has ambiguous cells.
    """
    unit = column.detect_unit() or known_format.unit
    text_marks = metadata.typed_marks.get(column.name)
    if text_marks is None or not column.count_decimal_votes(unit)[AMBIGUOUS]:
        return None
    inferred_mark = text_marks[0] if len(text_marks) == 1 else known_format.typed_decimal
    mark = metadata.decimal or inferred_mark
    if mark is None:
        return FormatResolution(
            ColumnFormat(".", unit), question=build_decimal_question(column, unit)
        )
    return FormatResolution(ColumnFormat(mark, unit, typed_decimal=mark))


def resolve_number_format(
    column: Column,
    metadata: ReadMetadata,
    known_format: ColumnFormat,
    get_peer_votes: PeerVotesProvider,
) -> FormatResolution:
    """Resolve the decimal mark and unit of a number column.

    The mark comes from the first conclusive source: the file's numeric cells, the user's choice or
    the column's votes, the other columns, then `known_format`. If none is conclusive and some
    cells are ambiguous, the result has a guess with a warning, or an error.
    """
    unit = column.detect_unit() or known_format.unit
    votes = column.count_decisive_decimal_votes()
    mark = (
        metadata.decimals.get(column.name)
        or choose_convention(votes, metadata.decimal)
        or _find_peer_convention(get_peer_votes)
        or known_format.decimal
    )
    default_mark = get_default_decimal_mark(metadata.separator)
    if mark or not votes[AMBIGUOUS]:
        return FormatResolution(ColumnFormat(cast(DecimalMark, mark or default_mark), unit))
    first_ambiguous = column.find_ambiguous_numbers(unit)[:1].combine_chunks()
    example = first_ambiguous[0].as_py()
    if any(symbol in example for symbol in CURRENCY_SYMBOLS):
        # An amount of money has two decimals, so a mark before three digits separates thousands.
        guessed_mark: DecimalMark = "." if "," in example else ","
    elif _is_from_file(column, metadata):
        guessed_mark = default_mark
    else:
        error = SegmentationError(
            f"Numbers in {quote_text(column.name)}, such as {quote_text(example)}, have an "
            'ambiguous decimal mark. Set it with written_as(table, decimal=".") or ",", or convert '
            "the column to numbers.",
            code="ambiguous_decimal_mark",
            values={"column": column.name, "value": example},
        )
        return FormatResolution(ColumnFormat(unit=unit), error=error)
    parsed_value = float(NumberParser(first_ambiguous, unit).parse_values(guessed_mark)[0])
    warning = Notice(
        "reading",
        f"Numbers in {quote_text(column.name)} have an ambiguous decimal mark: "
        f"{quote_text(example)} was read as {parsed_value:g}. If that is wrong, set the decimal "
        "mark.",
        code="ambiguous_decimal_mark",
        values={"column": column.name, "value": example, "parsed_value": parsed_value},
    )
    return FormatResolution(ColumnFormat(guessed_mark, unit), warning)


def resolve_date_format(
    column: Column,
    metadata: ReadMetadata,
    known_format: ColumnFormat,
    get_peer_votes: PeerVotesProvider,
) -> FormatResolution:
    """Resolve the date order of a date column.

    The order comes from the first conclusive source: the user's choice or the column's votes, the
    other columns, then `known_format`. Otherwise ambiguous cells go to `guess_date_order`.
    """
    votes = column.count_date_order_votes()
    order = choose_convention(votes, metadata.date_order) if votes else None
    if not order and votes[AMBIGUOUS]:
        order = _find_peer_convention(get_peer_votes)
    order = order or known_format.date_order
    if order or not votes[AMBIGUOUS]:
        return FormatResolution(ColumnFormat(date_order=cast(DateOrder | None, order)))
    return guess_date_order(column, metadata)


def guess_date_order(column: Column, metadata: ReadMetadata) -> FormatResolution:
    """Guess the order of ambiguous dates from the date and field separators, with a warning.

    Dates with slashes that do not come from a file give an error instead.
    """
    texts = column.encode_date_strings().unique_values.to_pylist()
    example = next(text for text in texts if detect_date_order(text) == AMBIGUOUS).rstrip(":")
    problem = (
        f"Dates in {quote_text(column.name)}, such as {quote_text(example)}, could be "
        "day-first or month-first."
    )
    has_slashes = compute_match_share(column.get_sample(), "/") > MAJORITY_SHARE
    if has_slashes and not _is_from_file(column, metadata):
        error = SegmentationError(
            f'{problem} Say which with written_as(table, date_order="day-first") or "month-first".',
            code="ambiguous_date_order",
            values={"column": column.name, "value": example},
        )
        return FormatResolution(ColumnFormat(), error=error)
    order: DateOrder = "month-first" if has_slashes and metadata.separator != ";" else "day-first"
    warning = Notice(
        "reading",
        f"{problem} They were read {order}. If that is wrong, set the date order.",
        code="ambiguous_date_order",
        values={"column": column.name, "value": example, "date_order": order},
    )
    return FormatResolution(ColumnFormat(date_order=order), warning)
