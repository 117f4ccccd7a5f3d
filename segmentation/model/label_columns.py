"""The columns that labelling adds to a table."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from segmentation.common.arrays import FloatArray, IntArray, Mask, split_into_blocks
from segmentation.common.errors import Notice
from segmentation.common.formatting import format_count, quote_text
from segmentation.common.parallel import map_parallel
from segmentation.io.file_options import ReadMetadata
from segmentation.model.segment import Segment
from segmentation.parsing.added_columns import resolve_added_column_names
from segmentation.parsing.arrow_strings import build_string_column
from segmentation.preprocessing.evaluator import DERIVED_REASON
from segmentation.schema.table import Table

BATCH_ROW_COUNT = 500_000
_SIGNIFICANT_DIGITS = 15
# float64 represents the powers of ten exactly up to this exponent.
_MAX_EXACT_EXPONENT = 22


@dataclass(frozen=True, eq=False)
class EncodedColumn:
    """A dictionary-encoded column: row i holds `dictionary[codes[i]]`.

    `dictionary` is a list for strings, and an array for any other type.
    """

    dictionary: Any
    codes: IntArray

    @classmethod
    def from_values(cls, values: FloatArray) -> EncodedColumn:
        """Encode `values`, with NaN as an ordinary dictionary entry."""
        codes, dictionary = pd.factorize(values, use_na_sentinel=False)
        return cls(dictionary, codes)

    def decode_rows(self, rows: slice = slice(None)) -> Any:
        """Return the values of `rows` as an array."""
        codes = self.codes[rows]
        if isinstance(self.dictionary, list):
            return build_string_column(self.dictionary, codes)
        return self.dictionary[codes]


@dataclass(frozen=True, eq=False)
class LabeledTable:
    """The input table and its added columns, which take about a byte per cell until decoded."""

    source_frame: pd.DataFrame
    added_columns: dict[str, EncodedColumn]
    read_metadata: ReadMetadata

    @classmethod
    def from_table(cls, table: Table, added_columns: dict[str, EncodedColumn]) -> LabeledTable:
        """Combine `table` with `added_columns`, renaming those whose names it already has."""
        output_names = resolve_added_column_names(table.column_names)
        renamed_columns = {
            output_name: added_columns[name]
            for name, output_name in output_names.items()
            if name in added_columns
        }
        # Writers need the decimal marks, to parse the numbers as the model did.
        decimal_marks = table.read_metadata.decimals | table.get_fixed_decimal_marks()
        frame = table.frame.copy(deep=False)
        for index, column in enumerate(table.columns):
            if table.role_overrides.get(column.name) == ("number", DERIVED_REASON):
                values = frame.iloc[:, index].to_numpy(np.float64)
                frame.isetitem(index, _round_significant_digits(values))
        return cls(frame, renamed_columns, replace(table.read_metadata, decimals=decimal_marks))

    def to_frame(self, rows: slice = slice(None)) -> pd.DataFrame:
        """Return `rows` of the input table, with the added columns decoded and appended."""
        frame = self.source_frame.iloc[rows].copy(deep=False)
        columns = map_parallel(lambda column: column.decode_rows(rows), self.added_columns.values())
        for name, values in zip(self.added_columns, columns, strict=True):
            frame[name] = pd.Series(values, frame.index, copy=False)
        return self.read_metadata.attach_to_frame(frame)

    def iter_batches(self) -> Iterator[pd.DataFrame]:
        """Yield the labelled table in frames of at most `BATCH_ROW_COUNT` rows."""
        return map(self.to_frame, split_into_blocks(len(self.source_frame), BATCH_ROW_COUNT))


def _round_significant_digits(values: FloatArray) -> FloatArray:
    """Round to 15 significant digits, as a spreadsheet displays the result of a formula.

    Values that would need an inexact power of ten as their scale are unchanged.

    >>> values = np.array([1147.6599999999999, 0.1 + 0.2, 0, -2e20, np.nan])
    >>> _round_significant_digits(values).tolist()
    [1147.66, 0.3, 0.0, -2e+20, nan]
    """
    integer_digits = np.floor(np.log10(np.where(values == 0, 1, np.abs(values)))) + 1
    decimals = _SIGNIFICANT_DIGITS - integer_digits
    is_roundable = (decimals >= 0) & (decimals <= _MAX_EXACT_EXPONENT)
    scale = 10.0 ** np.where(is_roundable, decimals, 0)
    return np.where(is_roundable, np.round(values * scale) / scale, values)


def build_offer_columns(
    segments: Sequence[Segment],
    segment_indices: IntArray,
    control_mask: Mask | None,
    excluded_mask: Mask,
) -> dict[str, EncodedColumn]:
    """Build the segment, name, discount, offer and control group columns.

    `segment_indices` is `len(segments)` for an unassigned row. Rows in either mask keep their
    segment but get no offer. If `control_mask` is None, there is no control group column.
    """
    k = len(segments)
    no_offer_mask = excluded_mask if control_mask is None else excluded_mask | control_mask
    # Code k means unassigned, and k + 1 means assigned but without an offer.
    offer_codes = segment_indices
    if no_offer_mask.any():
        offer_codes = np.where(no_offer_mask & (segment_indices < k), k + 1, segment_indices)
    numbers = pd.array([*(segment.number for segment in segments), None], "Int64")
    discounts = np.array([*(segment.discount_pct for segment in segments), np.nan, 0])
    columns = {
        "segment": EncodedColumn(numbers, segment_indices),
        "segment_name": EncodedColumn(
            [*(segment.name for segment in segments), ""], segment_indices
        ),
        "discount_pct": EncodedColumn(discounts, offer_codes),
        "offer": EncodedColumn([*(segment.offer for segment in segments), "", ""], offer_codes),
    }
    if control_mask is not None:
        columns["control_group"] = EncodedColumn(["no", "yes"], control_mask.view(np.uint8))
    return columns


def build_label_notices(
    column_names: list[str], added_names: list[str], unassigned_count: int
) -> list[Notice]:
    """Report the added columns that were renamed to avoid `column_names`, and unassigned rows."""
    notices = [
        Notice(
            "labels",
            f"The table already has a column {quote_text(name)}, so the added column is "
            f"{quote_text(output_name)}.",
            code="added_column_renamed",
            values={"column": name, "new_name": output_name},
        )
        for name, output_name in resolve_added_column_names(column_names).items()
        if output_name != name and name in added_names
    ]
    if unassigned_count:
        notices.append(
            Notice(
                "labels",
                f"No segment for {format_count(unassigned_count, 'row')} with no feature "
                "filled in.",
                code="rows_without_features",
                values={"row_count": unassigned_count},
            )
        )
    return notices
