"""Statistics on an order log's columns: repeat rates, change rates and functional dependencies."""

from collections.abc import Hashable
from typing import Any

import numpy as np
import pyarrow.compute as pc

from segmentation.common.arrays import FloatArray, IntArray, Mask
from segmentation.parsing.arrow_strings import compute_match_share, dictionary_encode, to_mask
from segmentation.parsing.ids import normalize_person_ids
from segmentation.schema.column import cache_on_instance
from segmentation.schema.roles import (
    CLEAR_MAJORITY_SHARE,
    EMAIL_PATTERN,
    HIGH_SHARE,
    MAJORITY_SHARE,
)
from segmentation.schema.schema import Role
from segmentation.schema.table import Table

MAX_SAMPLE_ROWS = 100_000
# A column, or several whose values are taken together.
GroupKey = str | tuple[str, ...]
RowPairs = tuple[IntArray, IntArray]
_ID_CODE_PATTERN = r"^[^\s\d.,$€£+-]\S*\d\S*$|^\d\S*[A-Za-z-]\S*\d$"


class ColumnEvidence:
    """Judged on the first rows, where an order's lines are most likely to be together."""

    def __init__(self, table: Table) -> None:
        self.table = table
        self.row_count = min(len(table), MAX_SAMPLE_ROWS)
        # The table keeps the findings, but not this object: that cycle would hold its memory.
        self.cache: dict[Hashable, Any] = table.cache.setdefault(ColumnEvidence, {})

    @cache_on_instance
    def get_nonempty_columns(self) -> list[str]:
        """The columns that hold anything, sorted, so that their order decides nothing."""
        return sorted(column.name for column in self.table.columns if len(column.get_sample()))

    def get_role(self, name: str) -> Role:
        return self.table.resolve_role(self.table.get_column(name))[0]

    @cache_on_instance
    def get_date_columns(self) -> list[str]:
        """Also a column of one date, which has no role."""
        columns = map(self.table.get_column, self.get_nonempty_columns())
        return [
            column.name
            for column in columns
            if column.name in self.table.list_columns_with_role("date")
            or (
                not column.has_multiple_values()
                and column.estimate_date_share() > CLEAR_MAJORITY_SHARE
            )
        ]

    def has_numbers(self, name: str) -> bool:
        return (
            self.table.get_column(name).estimate_number_share() > CLEAR_MAJORITY_SHARE
            and name not in self.get_date_columns()
        )

    def has_emails(self, name: str) -> bool:
        return (
            compute_match_share(self.table.get_column(name).get_sample(), EMAIL_PATTERN)
            > MAJORITY_SHARE
        )

    @cache_on_instance
    def has_id_codes(self, name: str) -> bool:
        """Whether its cells are written as ids are."""
        is_coded = (
            compute_match_share(self.table.get_column(name).get_sample(), _ID_CODE_PATTERN)
            > HIGH_SHARE
        )
        return name not in self.get_date_columns() and (is_coded or self.get_role(name) == "id")

    def has_integers(self, name: str) -> bool:
        values = np.nan_to_num(self.get_numbers(name)) if self.has_numbers(name) else None
        return values is not None and bool((values == values.round()).all())

    @cache_on_instance
    def _factorize_column(self, name: str) -> tuple[IntArray, list[str]]:
        codes, texts = dictionary_encode(
            self.table.get_column(name).take_first_rows(self.row_count).to_strings()
        )
        places, keys = dictionary_encode(normalize_person_ids(texts))
        return np.where(to_mask(pc.equal(keys, ""))[places], -1, places)[codes], keys.to_pylist()

    @cache_on_instance
    def get_codes(self, key: GroupKey) -> IntArray:
        """Equal for equal cells, and -1 for blanks."""
        if isinstance(key, str):
            return self._factorize_column(key)[0]
        parts = np.array([self.get_codes(name) for name in key], np.int64)
        together = np.ravel_multi_index(tuple(parts + 1), tuple(parts.max(axis=1) + 2))
        return np.where(parts.min(axis=0) < 0, -1, np.unique(together, return_inverse=True)[1])

    def get_keys(self, name: str) -> list[str]:
        """What each code stands for."""
        return self._factorize_column(name)[1]

    @cache_on_instance
    def get_numbers(self, name: str) -> FloatArray:
        column = self.table.get_column(name)
        written = self.table.resolve_format(column, "number").format
        return (
            column.take_first_rows(self.row_count)
            .parse_numbers(written.decimal or ".", written.unit)
            .values
        )

    @cache_on_instance
    def get_days(self, name: str) -> FloatArray:
        column = self.table.get_column(name)
        order = self.table.resolve_format(column, "date").format.date_order
        return column.take_first_rows(self.row_count).parse_dates(order or "day-first").values

    def get_fill_rate(self, name: str) -> float:
        return float(np.mean(self.get_codes(name) >= 0))

    @cache_on_instance
    def count_distinct(self, key: GroupKey) -> int:
        codes = self.get_codes(key)
        return int(np.count_nonzero(np.bincount(codes[codes >= 0])))

    @cache_on_instance
    def get_row_pairs(self, key: GroupKey, having: str | None = None) -> RowPairs:
        """Each row with the next one that has the same value, among those `having` one there."""
        codes = np.where(self.get_codes(having or key) < 0, -1, self.get_codes(key))
        rows = np.argsort(codes, kind="stable")
        sorted_codes: IntArray = codes[rows]
        is_pair: Mask = (sorted_codes[1:] == sorted_codes[:-1]) & (sorted_codes[1:] >= 0)
        return rows[:-1][is_pair], rows[1:][is_pair]

    def get_repeat_rate(self, key: GroupKey) -> float:
        """The share of rows whose value was on an earlier row."""
        return len(self.get_row_pairs(key)[0]) / self.row_count

    def filter_differing_pairs(self, pairs: RowPairs, key: GroupKey) -> RowPairs:
        """The pairs that are filled in, and differ, in this column."""
        one, other = (self.get_codes(key)[rows] for rows in pairs)
        differ = (one != other) & (one >= 0) & (other >= 0)
        return pairs[0][differ], pairs[1][differ]

    def get_change_rate(self, pairs: RowPairs, name: str) -> float | None:
        """The share of pairs that differ in this column; None if none can be compared."""
        is_filled: Mask = self.get_codes(name) >= 0
        pair_count = int((is_filled[pairs[0]] & is_filled[pairs[1]]).sum())
        return len(self.filter_differing_pairs(pairs, name)[0]) / pair_count if pair_count else None

    def is_constant_within(self, name: str, within: GroupKey) -> bool:
        """Whether a column nearly always has one value among the rows that share another's."""
        return (self.get_change_rate(self.get_row_pairs(within), name) or 0) <= 1 - HIGH_SHARE

    def get_chance_change_rate(self, name: str) -> float:
        codes = self.get_codes(name)
        rows = np.bincount(codes[codes >= 0])
        shares = rows / (rows.sum() or 1)
        return float(1 - shares @ shares)

    def is_on_first_line_only(self, name: str, order: GroupKey) -> bool:
        """Whether the orders of several lines have it on just one, as a cell of the whole order."""
        orders, is_filled = self.get_codes(order), self.get_codes(name) >= 0
        lines = np.bincount(orders[orders >= 0])
        filled = np.bincount(orders[(orders >= 0) & is_filled], minlength=len(lines))[lines > 1]
        is_always_first = filled.any() and not is_filled[self.get_row_pairs(order)[1]].any()
        return bool(is_always_first or (len(filled) and np.mean(filled == 1) >= HIGH_SHARE))

    def sum_by_order(self, values: FloatArray, order: GroupKey) -> FloatArray:
        """For each row, the sum over its order's lines."""
        codes = self.get_codes(order)
        sums = np.bincount(codes + 1, np.nan_to_num(values))[codes + 1]
        return np.where(codes < 0, values, sums)
