"""A reader for delimited text that yields blocks of string cells and accounts for every row.

Arrow parses the file up to the first block with a malformed row. The slower csv module parses the
rest, because only it can locate a ragged row or an unclosed quote.
"""

import csv
import io
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import compress, islice, tee
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from segmentation.common.arrays import IntArray
from segmentation.common.errors import SegmentationError
from segmentation.common.formatting import format_count, quote_text
from segmentation.common.parallel import map_parallel_lazily
from segmentation.io import limits
from segmentation.io.encoding import iter_text_lines
from segmentation.io.file_options import ReadMetadata, ReadOptions, parse_separator
from segmentation.io.layout import (
    HEAD_ROW_COUNT,
    RawSheet,
    detect_table_layout,
    get_non_empty_cells,
)
from segmentation.io.separator import detect_separator, has_separator_padding
from segmentation.io.source import FileContent
from segmentation.parsing.arrow_strings import STRING_TYPE, compute_match_share, has_any_byte

# Larger blocks are faster, but Arrow's streaming reader prefetches 32 of them.
BLOCK_BYTES = 1024**2
_EAGER_BLOCK_SIZE_FACTOR = 4
_FALLBACK_BLOCK_CELLS = 250_000
# An eager read uses every core, but reports no progress and checks no limit until it ends.
MAX_EAGER_READ_BYTES = 512 * 1024**2
# A quoted cell can span lines, so the head needs more lines than it has rows.
_LINES_PER_HEAD_ROW = 4
# Excel's separator declaration, or a Markdown code fence.
_PREAMBLE_PATTERN = re.compile(r"sep=.?|```\w*")


def open_delimited(
    content: FileContent,
    encoding: str,
    options: ReadOptions,
    metadata: ReadMetadata,
    *,
    is_eager: bool,
) -> RawSheet:
    """Detect a text file's separator and header, and open its data rows as blocks.

    With `is_eager`, a file under `MAX_EAGER_READ_BYTES` is parsed in one parallel read.
    """
    head_row_count = HEAD_ROW_COUNT + (options.header_row or 0)
    lines = list(islice(iter_text_lines(content, encoding), head_row_count * _LINES_PER_HEAD_ROW))
    separator = parse_separator(options.separator) if options.separator else detect_separator(lines)
    metadata.format = "text"
    metadata.separator = separator
    parser = _DelimitedParser(content, encoding, separator, has_separator_padding(lines, separator))
    head_rows = []
    # The index of the line on which each row starts.
    line_offsets = [0]
    for row, row_lines in islice(parser.iter_rows(lines), head_row_count):
        head_rows.append([""] if row and _PREAMBLE_PATTERN.fullmatch(row[0]) else row)
        line_offsets.append(line_offsets[-1] + len(row_lines))
    layout = detect_table_layout(head_rows, options.header_row)
    names = [str(index) for index in range(len(layout.column_names))]

    def iter_blocks() -> Iterator[pa.Table]:
        row_index = layout.first_data_index
        line_index = line_offsets[row_index]
        for block, line_count in parser.iter_arrow_blocks(line_index, names, is_eager=is_eager):
            line_index += line_count
            row_index += len(block)
            yield block
        if not parser.is_finished:
            yield from parser.iter_fallback_blocks(line_index, row_index, names, metadata)

    return RawSheet(head_rows, layout, iter_blocks())


@dataclass
class _DelimitedParser:
    """Parses one text file, with Arrow for well-formed rows and the csv module as the fallback."""

    content: FileContent
    encoding: str
    separator: str
    skip_initial_space: bool
    # Whether `iter_arrow_blocks` reached the end of the file.
    is_finished: bool = False

    def iter_arrow_blocks(
        self, start_line: int, names: list[str], *, is_eager: bool
    ) -> Iterator[tuple[pa.Table, int]]:
        """Yield each block with its line count, and stop before the first malformed block."""
        if self.skip_initial_space:
            return
        is_eager = is_eager and self.content.size < MAX_EAGER_READ_BYTES
        with (
            suppress(pa.ArrowInvalid, UnicodeError, csv.Error),
            io.TextIOWrapper(self.content.open_stream(), self.encoding, newline="") as lines,
        ):
            # `lines` advances only when a block needs validation. This is how far it lags.
            skip_count = start_line
            for batch, lines_per_row in map_parallel_lazily(
                lambda batch: (batch, _count_lines_per_row(batch)),
                self._open_arrow_batches(start_line, names, is_eager),
            ):
                if lines_per_row is None:
                    return
                line_count = int(lines_per_row.sum())
                if line_count > len(batch):
                    # A multiline cell may be an unclosed quote that has consumed the next rows.
                    # In that case the strict reader raises `csv.Error`.
                    batch_lines = islice(lines, skip_count, skip_count + line_count)
                    is_multiline = np.repeat(lines_per_row > 1, lines_per_row).tolist()
                    for _ in self._create_reader(compress(batch_lines, is_multiline), strict=True):
                        pass
                    skip_count = 0
                else:
                    skip_count += line_count
                yield pa.table(batch), line_count
            self.is_finished = True

    def _open_arrow_batches(
        self, start_line: int, names: list[str], is_eager: bool
    ) -> Iterable[pa.RecordBatch]:
        is_utf8 = self.encoding in ("utf-8", "utf-8-sig", "ascii")
        # `newlines_in_values` slows the parallel reader by more than a scan for quotes costs.
        may_have_quotes = not is_eager or self.content.is_gzip or self.content.has_byte(b'"')
        arrow_options = (
            pyarrow.csv.ReadOptions(
                column_names=names,
                skip_rows=start_line,
                block_size=BLOCK_BYTES * (_EAGER_BLOCK_SIZE_FACTOR if is_eager else 1),
                encoding="utf8" if is_utf8 else self.encoding,
            ),
            pyarrow.csv.ParseOptions(
                delimiter=self.separator,
                ignore_empty_lines=False,
                newlines_in_values=may_have_quotes,
            ),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, STRING_TYPE)),
        )
        if is_eager:
            with suppress(pa.ArrowInvalid):
                return list(
                    pyarrow.csv.read_csv(self.content.open_stream(), *arrow_options).to_batches()
                )
        batches: Iterable[pa.RecordBatch] = pyarrow.csv.open_csv(
            self.content.open_stream(), *arrow_options
        )
        return batches

    def iter_fallback_blocks(
        self, start_line: int, start_row: int, names: list[str], metadata: ReadMetadata
    ) -> Iterator[pa.Table]:
        """Parse from `start_line` with the csv module: pad short rows, and reject malformed ones.

        `start_row` is the 0-based index of the row that begins on that line.
        """
        column_count = len(names)
        short_row_numbers = []
        lines = islice(iter_text_lines(self.content, self.encoding), start_line, None)
        numbered_rows = enumerate(self.iter_rows(lines), start_row + 1)
        while batch := list(islice(numbered_rows, _FALLBACK_BLOCK_CELLS // column_count)):
            cells: list[str] = []
            for row_number, (row, row_lines) in batch:
                if len(row_lines) > 1:
                    self._validate_quotes(row_lines, row_number)
                if len(row) != column_count:
                    if len(row) < column_count and len(get_non_empty_cells(row)) > 1:
                        short_row_numbers.append(row_number)
                    row = _resize_row(row, column_count, row_number)
                cells += row
            # `cells` is in row-major order.
            yield pa.table(
                [
                    pa.array(cells[index::column_count], STRING_TYPE)
                    for index in range(column_count)
                ],
                names=names,
            )
        if short_row_numbers:
            metadata.add_notice(
                f"Found {format_count(len(short_row_numbers), 'row')} with fewer cells than the "
                f"header, first at row {short_row_numbers[0]:,}. The missing cells count as blank.",
                code="short_rows_padded",
                values={"row_count": len(short_row_numbers), "row_number": short_row_numbers[0]},
            )

    def iter_rows(self, lines: Iterable[str]) -> Iterator[tuple[list[str], list[str]]]:
        """Yield each row's cells, with the lines that they were parsed from."""
        if self.separator == " ":
            lines = (line.strip(" \r\n") for line in lines)
        lines, source_lines = tee(lines)
        reader = self._create_reader(lines)
        consumed_line_count = 0
        try:
            for row in reader:
                yield row, list(islice(source_lines, reader.line_num - consumed_line_count))
                consumed_line_count = reader.line_num
        except csv.Error as error:
            raise SegmentationError(
                f"A cell has more than {limits.MAX_CELL_CHARACTERS:,} characters, which is the "
                'limit. Look for a quote (") that is never closed.',
                code="cell_too_long",
                values={"limit": limits.MAX_CELL_CHARACTERS},
            ) from error

    def _create_reader(self, lines: Iterable[str], *, strict: bool = False) -> Any:
        return csv.reader(
            lines, delimiter=self.separator, skipinitialspace=self.skip_initial_space, strict=strict
        )

    def _validate_quotes(self, row_lines: list[str], row_number: int) -> None:
        try:
            next(self._create_reader(row_lines, strict=True))
        except csv.Error as error:
            raise SegmentationError(
                f'Row {row_number:,} opens a quote (") that is never closed, so the rows below it '
                "would be read as one cell. Close the quote or remove it.",
                code="unclosed_quote",
                values={"row_number": row_number},
            ) from error


def _count_lines_per_row(batch: pa.RecordBatch) -> IntArray | None:
    """Return each row's line count, or None if a cell is too long or Arrow may have altered it."""
    line_counts = np.ones(len(batch), np.int32)
    for cells in batch.columns:
        if (pc.max(pc.binary_length(cells)).as_py() or 0) > limits.MAX_CELL_CHARACTERS:
            return None
        if has_any_byte(cells, b"\r\n"):
            # Arrow drops the "\n" of a cell's "\r\n" if a block boundary falls between the two.
            if compute_match_share(cells, r"\r(?:[^\n]|$)"):
                return None
            line_counts += pc.count_substring(cells, "\n").to_numpy()
    return line_counts


def _resize_row(row: list[str], column_count: int, row_number: int) -> list[str]:
    """Pad or truncate `row` to `column_count` cells. Raise if that would drop a non-empty cell."""
    if extra_cells := get_non_empty_cells(row[column_count:]):
        raise SegmentationError(
            f"Row {row_number:,} has {len(row)} cells where the table has {column_count} columns; "
            f"the first extra cell is {quote_text(extra_cells[0])}. Put quotes around any cell "
            "that contains the separator, or set the separator or the header row.",
            code="too_many_cells_in_row",
            values={"row_number": row_number, "cell_count": len(row), "column_count": column_count},
        )
    return row[:column_count] + [""] * (column_count - len(row))
