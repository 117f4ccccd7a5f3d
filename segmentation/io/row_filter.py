"""Removal of non-data rows below the header: empty rows, totals, repeated headers and footnotes."""

import re
from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from segmentation.common.arrays import FloatArray, IntArray, Mask
from segmentation.common.formatting import format_count, format_list, quote_text
from segmentation.io.file_options import MAX_RECORDED_GAPS, ReadMetadata
from segmentation.io.layout import classify_cell, get_non_empty_cells
from segmentation.parsing.arrow_strings import STRING_TYPE, take_sorted_rows
from segmentation.parsing.headers import normalize_text
from segmentation.parsing.numbers import OPPOSITE_DECIMAL_MARK, NumberParser

_TOTAL_KEYWORDS = (
    "total|totals|grand total|subtotal|sub-total|sum|gesamt|summe|gesamtsumme|totale|totaal|totalt"
    "|total général|total general|total geral|suma|somme|razem|toplam"
    "|итого|всего|合计|合計|总计|합계"
)
# These words are also ratings, so they are recognized only in the footer.
_AVERAGE_KEYWORDS = "average|mean|avg|durchschnitt|mittelwert|moyenne|promedio|média"
_SUMMARY_LABEL_PATTERN = re.compile(
    rf"(?:{_TOTAL_KEYWORDS}|{_AVERAGE_KEYWORDS})(?: ?\(.*\)| customers| all)?:?"
)
# Matches "Total spend" or "Region total", which may be a company name unless the numbers add up.
_TOTAL_KEYWORD_PATTERN = re.compile(rf"(?<!\w)(?:{_TOTAL_KEYWORDS})(?!\w)")
_TOTAL_LABELS = [
    convert_case(keyword) + suffix
    for keyword in _TOTAL_KEYWORDS.split("|")
    for convert_case in (str.lower, str.upper, str.title, str.capitalize)
    for suffix in ("", ":")
]
_FOOTNOTE_PATTERN = re.compile(
    r"[*†©]|# |```|\x1a|-{3}|\(?\d+ (?:rows?|records?)\b|page \d|end of\b"
    r"|(?:source|notes?|quelle|fuente|generated|exported|printed|confidential)(?:[: ]|$)"
)
_MAX_FOOTER_ROWS = 12
# The footer is compared with the rows above it, so a shorter block is appended to the previous one.
_MIN_BLOCK_ROWS = 1_200
# After this many data rows labelled "Total", the label is treated as an ordinary value.
_MAX_DATA_ROWS_LABELED_TOTAL = 20
_MAX_SUM_CHECK_COLUMNS = 6
# Without a summary label, a match with the sum of fewer rows is too likely to be a coincidence.
_MIN_SUMMED_ROWS = 3
_SUM_RELATIVE_TOLERANCE = 0.002
_MAX_NEIGHBOR_ROWS = 8
_MIN_NEIGHBOR_ROWS = 4
# In a file of several blocks, a value is a grand total if it exceeds this share of the sum of the
# rows above it in its block, provided that there are more than this many of them.
_GRAND_TOTAL_SHARE_THRESHOLD = 0.9
_GRAND_TOTAL_ROW_THRESHOLD = 100
_WORD_COUNT_SAMPLE_ROWS = 200


class RowFilter:
    """Removes non-data rows from a stream of blocks, and records them in `metadata`.

    With `keep_all_rows`, only empty rows are removed.
    """

    def __init__(self, header: list[str], metadata: ReadMetadata, *, keep_all_rows: bool) -> None:
        self._header_cells = get_non_empty_cells(header)
        self._metadata = metadata
        self._keep_all_rows = keep_all_rows
        # The row number, in the file, of the first row of the next block.
        self._next_row_number = metadata.first_row
        # Above the footer, only a row that starts with one of these can be dropped.
        self._candidate_first_cells = pa.array(["", header[0].strip(), *_TOTAL_LABELS], STRING_TYPE)
        self._empty_row_count = 0
        self._dropped_row_numbers: list[int] = []
        self._dropped_row_descriptions: list[str] = []

    def filter_blocks(self, blocks: Iterator[pa.Table]) -> Iterator[pa.Table]:
        """Yield `blocks` without their non-data rows."""
        block = next(blocks, None)
        is_first = True
        for next_block in blocks:
            assert block is not None
            if len(next_block) < _MIN_BLOCK_ROWS:
                block = pa.concat_tables([block, next_block])
            else:
                yield self._filter_block(block, is_last=False, is_only_block=False)
                block = next_block
                is_first = False
        if block is not None:
            yield self._filter_block(block, is_last=True, is_only_block=is_first)
        if self._empty_row_count:
            self._metadata.add_notice(
                f"Left out {format_count(self._empty_row_count, 'empty row')}.",
                code="empty_rows_dropped",
                values={"row_count": self._empty_row_count},
            )
        if self._dropped_row_descriptions:
            self._metadata.add_notice(
                "Left out as totals, footnotes or repeated headers: "
                f"{format_list(self._dropped_row_descriptions)}.",
                code="non_data_rows_dropped",
                values={
                    "row_count": len(self._dropped_row_numbers),
                    "row_numbers": self._dropped_row_numbers,
                },
            )

    def _filter_block(self, block: pa.Table, *, is_last: bool, is_only_block: bool) -> pa.Table:
        first_cells = pc.utf8_trim_whitespace(block.column(0))
        candidates = np.flatnonzero(pc.is_in(first_cells, self._candidate_first_cells).to_numpy())
        if not (len(candidates) or is_last):
            self._next_row_number += len(block)
            return block
        empty_rows = _select_empty_rows(block, candidates)
        drop_mask = np.zeros(len(block), bool)
        drop_mask[empty_rows] = True
        self._empty_row_count += len(empty_rows)
        if not self._keep_all_rows:
            has_label = pc.not_equal(take_sorted_rows(first_cells, candidates), "")
            classifier = _RowClassifier(block, drop_mask, is_only_block)
            data_row_count = 0
            for row_index in candidates[has_label.to_numpy(zero_copy_only=False)].tolist():
                row = _get_row(block, row_index)
                is_header = len(row) > 1 and get_non_empty_cells(row) == self._header_cells
                drop_mask[row_index] = is_header or classifier.is_summary_row(row_index)
                if not drop_mask[row_index]:
                    data_row_count += 1
                if data_row_count > _MAX_DATA_ROWS_LABELED_TOTAL:
                    break
            if is_last:
                classifier.mark_footer_rows()
            for row_index in np.flatnonzero(drop_mask & ~classifier.empty_mask).tolist():
                text = quote_text(" ".join(get_non_empty_cells(_get_row(block, row_index))), 40)
                row_number = self._next_row_number + row_index
                self._dropped_row_numbers.append(row_number)
                self._dropped_row_descriptions.append(f"row {row_number:,} ({text})")
        gap_capacity = MAX_RECORDED_GAPS - len(self._metadata.gaps)
        dropped_row_numbers = self._next_row_number + np.flatnonzero(drop_mask)[:gap_capacity]
        self._metadata.gaps.extend(dropped_row_numbers.tolist())
        self._next_row_number += len(block)
        return block.filter(~drop_mask) if drop_mask.any() else block


def _get_row(block: pa.Table, row_index: int) -> list[str]:
    return [column[row_index].as_py() for column in block.columns]


def _select_empty_rows(block: pa.Table, row_indices: IntArray) -> IntArray:
    """Return those of the sorted `row_indices` whose cells are all empty or whitespace."""
    for column in block.columns:
        if len(row_indices):
            cells = pc.utf8_trim_whitespace(take_sorted_rows(column, row_indices))
            row_indices = row_indices[pc.equal(cells, "").to_numpy(zero_copy_only=False)]
    return row_indices


class _RowClassifier:
    """Identifies summary rows and footnotes by comparing them with the other rows of a block.

    `drop_mask` initially marks the empty rows. Both the caller and this class update it in place.
    """

    def __init__(self, block: pa.Table, drop_mask: Mask, is_only_block: bool) -> None:
        self._block = block
        self._drop_mask = drop_mask
        self._is_only_block = is_only_block
        self.empty_mask = drop_mask.copy()
        # By column index: the column's values, parsed once with each decimal mark.
        self._parsed_columns: dict[int, list[FloatArray]] = {}

    def mark_footer_rows(self) -> None:
        """Mark the footnotes and summary rows at the end of the block in `drop_mask`."""
        row_index = len(self._block)
        for _ in range(_MAX_FOOTER_ROWS):
            remaining_rows = np.flatnonzero(~self._drop_mask[:row_index])
            if len(remaining_rows) < _MIN_SUMMED_ROWS:
                return
            row_index = int(remaining_rows[-1])
            if not (self._is_footnote(row_index) or self.is_summary_row(row_index)):
                return
            self._drop_mask[row_index] = True

    def is_summary_row(self, row_index: int) -> bool:
        """Return whether the row is a total or an average of the rows above it.

        A company can be named Total, so a label counts only if the numbers confirm it. The numbers
        alone can also identify a row that has no label.
        """
        row = _get_row(self._block, row_index)
        cell_types = list(map(classify_cell, row))
        if "date" in cell_types:
            return False
        labels = [
            normalize_text(cell)
            for cell, cell_type in zip(row, cell_types, strict=True)
            if cell_type == "text"
        ]
        numeric_columns = [
            index for index, cell_type in enumerate(cell_types) if cell_type == "number"
        ][:_MAX_SUM_CHECK_COLUMNS]
        first_data_row = _get_row(self._block, int(np.argmin(self._drop_mask)))
        data_types = list(map(classify_cell, first_data_row))
        if len(labels) == 1 and self._is_summary_label(row_index, cell_types.index("text")):
            if not numeric_columns or data_types[cell_types.index("text")] != "text":
                return len(row) > 1
            matches = [
                self._is_aggregate(row_index, column_index, min_rows=1, allow_mean=True)
                for column_index in numeric_columns
            ]
            return 2 * sum(matches) >= len(matches)
        if labels and _TOTAL_KEYWORD_PATTERN.search(labels[0]):
            matches = [
                self._is_aggregate(row_index, column_index, min_rows=2)
                for column_index in numeric_columns
            ]
            return bool(matches) and 2 * sum(matches) >= len(matches)
        # Without a keyword, the row must also look different from a data row.
        is_single_number = len(numeric_columns) == 1 and not labels and "text" in data_types
        is_atypical_numeric_row = (
            len(numeric_columns) > 1
            and len(labels) <= 1
            and (cell_types != data_types or self._has_longer_numbers(row_index))
        )
        if not (is_single_number or is_atypical_numeric_row):
            return False
        return all(self._is_aggregate(row_index, column_index) for column_index in numeric_columns)

    def _is_summary_label(self, row_index: int, column_index: int) -> bool:
        column = self._block.column(column_index)
        cell = column[row_index]
        label = normalize_text(cell.as_py())
        # "Average" is a rating if it occurs more than once in the column.
        if re.match(_AVERAGE_KEYWORDS, label) and pc.sum(pc.equal(column, cell)).as_py() > 1:
            return False
        return bool(_SUMMARY_LABEL_PATTERN.fullmatch(label))

    def _has_longer_numbers(self, row_index: int) -> bool:
        """Return whether the row's numbers have more characters than those of each preceding row.

        This is a cheap test that avoids summing the columns.
        """
        neighbors = range(max(row_index - _MAX_NEIGHBOR_ROWS, 0), row_index)
        length = self._count_numeric_characters(row_index)
        return len(neighbors) >= _MIN_NEIGHBOR_ROWS and all(
            length > self._count_numeric_characters(neighbor) + 1 for neighbor in neighbors
        )

    def _count_numeric_characters(self, row_index: int) -> int:
        row = _get_row(self._block, row_index)
        return sum(len(cell) for cell in row if classify_cell(cell) == "number")

    def _is_aggregate(
        self,
        row_index: int,
        column_index: int,
        *,
        min_rows: int = _MIN_SUMMED_ROWS,
        allow_mean: bool = False,
    ) -> bool:
        """Return whether the cell is a total or subtotal of at least `min_rows` cells above it.

        Both decimal marks are tried. With `allow_mean`, their mean also counts as a match.
        """
        if column_index not in self._parsed_columns:
            parser = NumberParser(self._block.column(column_index).combine_chunks())
            self._parsed_columns[column_index] = [
                np.nan_to_num(parser.parse_values(mark)) for mark in OPPOSITE_DECIMAL_MARK
            ]
        is_data = ~self._drop_mask[:row_index]
        if is_data.sum() < min_rows:
            return False
        dropped_rows = np.flatnonzero((self._drop_mask & ~self.empty_mask)[:row_index])
        section_start = dropped_rows[-1] if len(dropped_rows) else 0
        for values in self._parsed_columns[column_index]:
            value = values[row_index]
            values_above = values[:row_index][is_data]
            section_values = values[section_start:row_index][is_data[section_start:]]
            aggregates = [values_above.sum(), section_values.sum()]
            if allow_mean:
                aggregates.append(values_above.mean())
            # Earlier blocks are no longer in memory, so this block's sum is only a lower bound.
            is_grand_total = (
                not self._is_only_block
                and len(values_above) > _GRAND_TOTAL_ROW_THRESHOLD
                and value > np.abs(values_above).sum() * _GRAND_TOTAL_SHARE_THRESHOLD
            )
            if value and (
                is_grand_total or np.isclose(value, aggregates, rtol=_SUM_RELATIVE_TOLERANCE).any()
            ):
                return True
        return False

    def _is_footnote(self, row_index: int) -> bool:
        row = _get_row(self._block, row_index)
        cells = get_non_empty_cells(row)
        if not row[0].strip() and len(cells) > 1:
            return False
        has_values = len(cells) > 1 and classify_cell(cells[-1]) == "number" and ":" not in cells[0]
        if len(cells) * 2 > len(row) + 1 or has_values:
            return False
        if _FOOTNOTE_PATTERN.match(normalize_text(cells[0])):
            return True
        # Otherwise, look for a single sentence in a column of ids or short names.
        column_index = next(index for index, cell in enumerate(row) if cell.strip())
        sample = self._block.column(column_index)[: min(row_index, _WORD_COUNT_SAMPLE_ROWS)]
        word_counts = sorted(len(cell.split()) for cell in sample.to_pylist())
        upper_quartile = word_counts[len(word_counts) * 3 // 4]
        margin = 0 if self.empty_mask[row_index - 1] else 2
        max_word_count = max(upper_quartile, 1) + margin
        return len(cells) == 1 and len(row) > 1 and len(cells[0].split()) > max_word_count
