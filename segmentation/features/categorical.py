"""One-hot encoding of a category column, scaled so that its dimensions weigh as one feature."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from segmentation.common.arrays import FloatArray, IntArray
from segmentation.common.errors import SegmentationError
from segmentation.common.formatting import quote_text
from segmentation.features.numeric import Scaling
from segmentation.parsing.categories import CategoryLevel, build_level_lookup, normalize_lookup_keys
from segmentation.parsing.missing_values import MISSING_TOKENS
from segmentation.schema.column import Column
from segmentation.schema.identifiers import list_non_identifying_levels
from segmentation.schema.parse_results import ParseResult
from segmentation.schema.parsers import ParsedColumn
from segmentation.schema.table import Table

MAX_LEVELS = 30
MIN_LEVEL_SHARE = 0.005
_MIN_VARIANCE = 1e-12


@dataclass(frozen=True)
class CategoryFeature:
    """A one-hot encoded category column.

    A level's dimension is `factor` in the rows that have that level, and 0 in the others. A blank
    is imputed with the first level. A rare or unseen value is 0 in every dimension, so it is
    equidistant from all levels.
    """

    kind: Literal["category"]
    name: str
    weight: float
    levels: tuple[CategoryLevel, ...]
    factor: float
    # Shares of the training rows: one per level, then the rare values, then the blanks.
    shares: tuple[float, ...]
    display_name: str | None = None

    def __post_init__(self) -> None:
        if not self.levels or len(self.shares) != len(self.levels) + 2:
            raise ValueError("levels must not be empty, and shares must have len(levels) + 2 items")
        if not self.factor > 0:
            raise ValueError(f"factor must be positive, not {self.factor}")

    @property
    def dimension_count(self) -> int:
        return len(self.levels)

    @property
    def title(self) -> str:
        return self.display_name or self.name

    @property
    def imputed_value_text(self) -> str:
        return self.levels[0].label

    def read_values(self, table: Table) -> ParseResult:
        """Read each row's level index: `dimension_count` if it is rare or unseen, NaN if blank."""
        column = table.get_column(self.name)
        encoded = column.encode_strings()
        is_boolean = table.resolve_format(column, "category").format.yes_no
        index_by_key = build_level_lookup(self.levels, is_boolean=is_boolean)
        level_indices = [
            np.nan if key in MISSING_TOKENS else index_by_key.get(key, self.dimension_count)
            for key in normalize_lookup_keys(encoded.unique_values).to_pylist()
        ]
        return ParseResult(ParsedColumn(np.array(level_indices, float)[encoded.codes]))

    def write_scaled_values(
        self, out: FloatArray, values: FloatArray, *, has_blanks: bool = True
    ) -> None:
        """Encode the level indices `values` into `out`, of shape (dimensions, rows)."""
        if has_blanks:
            values = np.nan_to_num(values)
        np.multiply(values == np.arange(self.dimension_count)[:, None], self.factor, out=out)

    def count_per_bin(self, values: FloatArray) -> IntArray:
        """Count the rows of each level, then those with rare values, then the blanks."""
        bin_indices = np.nan_to_num(values, nan=self.dimension_count + 1).astype(np.intp)
        return np.bincount(bin_indices, minlength=self.dimension_count + 2)


def fit_category_feature(
    column: Column, row_count: int, scaling: Scaling, weight: float
) -> CategoryFeature:
    """Fit a category feature to the frequent values of `column`.

    `row_count` is the number of training rows, including those that are blank in `column`.
    """
    encoded = column.encode_categories()
    non_blank_count = int(encoded.counts.sum())
    level_indices = [
        index
        for index in list_non_identifying_levels(encoded)
        if encoded.counts[index] >= MIN_LEVEL_SHARE * non_blank_count
    ][:MAX_LEVELS]
    if not level_indices:
        raise SegmentationError(
            f"Column {quote_text(column.name)} holds neither numbers nor categories that customers "
            "share, so it cannot be a feature. Leave it out.",
            code="no_shared_categories",
            values={"column": column.name},
        )
    level_counts = encoded.counts[level_indices]
    rare_count = non_blank_count - level_counts.sum()
    shares = np.array([*level_counts, rare_count, row_count - non_blank_count]) / row_count
    imputed_shares = shares[:-2].copy()
    imputed_shares[0] += shares[-1]
    variance = float((imputed_shares * (1 - imputed_shares)).sum())
    # A squared scale of 2 puts two levels at distance 1, like the ends of a min-max scaled column.
    squared_scale = 2.0 if scaling in ("minmax", "none") or variance < _MIN_VARIANCE else variance
    return CategoryFeature(
        kind="category",
        name=column.name,
        weight=weight,
        levels=tuple(encoded.levels[index] for index in level_indices),
        factor=(weight / squared_scale) ** 0.5,
        shares=tuple(shares.tolist()),
    )
