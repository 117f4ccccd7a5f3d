"""`FeatureMatrix`, which scales a table's rows on demand, and functions on lists of features."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, reduce

import numpy as np

from segmentation.common.arrays import (
    FloatArray,
    IntArray,
    Mask,
    sample_from_indices,
    sample_row_indices,
)
from segmentation.common.errors import Notice
from segmentation.common.parallel import map_parallel
from segmentation.features.categorical import CategoryFeature
from segmentation.features.numeric import NumberFeature
from segmentation.parsing.headers import normalize_header
from segmentation.schema.locale_detection import MagnitudeRange
from segmentation.schema.parse_results import ParseResult
from segmentation.schema.parsers import ParsedColumn
from segmentation.schema.table import Table

Feature = NumberFeature | CategoryFeature


def get_dimension_slices(features: Sequence[Feature]) -> list[slice]:
    """Return the slice of a scaled row that each feature occupies."""
    stops = np.cumsum([feature.dimension_count for feature in features]).tolist()
    return [
        slice(stop - feature.dimension_count, stop)
        for feature, stop in zip(features, stops, strict=True)
    ]


def get_numeric_dimensions(features: Sequence[Feature]) -> dict[str, tuple[NumberFeature, int]]:
    """Map the name of each number or date feature to the feature and its index in a scaled row."""
    return {
        feature.name: (feature, dimensions.start)
        for feature, dimensions in zip(features, get_dimension_slices(features), strict=True)
        if isinstance(feature, NumberFeature)
    }


def find_usable_rows(
    columns: Sequence[ParsedColumn], kept_mask: Mask | None = None
) -> IntArray | None:
    """Return the indices of the rows in `kept_mask` that have a value; None if all rows qualify."""
    is_usable = kept_mask
    if all(column.has_missing for column in columns):
        has_value = ~reduce(np.logical_and, (np.isnan(column.values) for column in columns))
        is_usable = has_value if kept_mask is None else kept_mask & has_value
    return None if is_usable is None or is_usable.all() else np.flatnonzero(is_usable)


@dataclass(frozen=True, eq=False)
class FeatureMatrix:
    """An array-like view of a table's usable rows, which scales only the rows that are indexed.

    A row is usable if it is in `kept_mask` and has a value for at least one feature. Matrix
    indices count the usable rows only; table indices count all rows.
    """

    features: tuple[Feature, ...]
    columns: tuple[ParseResult, ...]
    kept_mask: Mask | None = None
    # Matrix indices sorted by the rows' values, so that samples do not depend on the row order.
    row_order: IntArray | None = None

    @cached_property
    def usable_indices(self) -> IntArray | None:
        """The table indices of the usable rows, or None if all rows are usable."""
        return find_usable_rows([column.parsed for column in self.columns], self.kept_mask)

    @cached_property
    def dimension_slices(self) -> list[slice]:
        return get_dimension_slices(self.features)

    @property
    def table_row_count(self) -> int:
        return len(self.columns[0].numbers)

    @property
    def shape(self) -> tuple[int, int]:
        indices = self.usable_indices
        row_count = self.table_row_count if indices is None else len(indices)
        return row_count, self.dimension_slices[-1].stop

    @property
    def notices(self) -> list[Notice]:
        return [notice for column in self.columns for notice in column.notices]

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, matrix_indices: slice | IntArray) -> FloatArray:
        return self.scale_rows(self.to_table_indices(matrix_indices))

    def scale_rows(self, table_indices: slice | IntArray) -> FloatArray:
        """Return the scaled rows at `table_indices`, with shape (rows, dimensions)."""
        unscaled = [column.numbers[table_indices] for column in self.columns]
        scaled = np.empty((self.shape[1], len(unscaled[0])))
        for feature, dimensions, values, column in zip(
            self.features, self.dimension_slices, unscaled, self.columns, strict=True
        ):
            feature.write_scaled_values(
                scaled[dimensions], values, has_blanks=column.parsed.has_missing
            )
        return scaled.T

    def to_table_indices(self, matrix_indices: slice | IntArray) -> slice | IntArray:
        """Convert matrix indices to table indices."""
        if self.usable_indices is None:
            return matrix_indices
        return self.usable_indices[matrix_indices]

    def sort_features_by_name(self) -> tuple[FeatureMatrix, IntArray]:
        """Return the matrix with its features sorted by name, and each dimension's new index."""
        sort_keys = [normalize_header(feature.name) for feature in self.features]
        order = sorted(range(len(sort_keys)), key=lambda index: sort_keys[index])
        features = tuple(self.features[index] for index in order)
        columns = tuple(self.columns[index] for index in order)
        old_dimensions = np.concatenate([np.r_[self.dimension_slices[index]] for index in order])
        return replace(self, features=features, columns=columns), np.argsort(old_dimensions)

    def sample_indices(self, max_rows: int) -> IntArray:
        """Return a sample of at most `max_rows` matrix indices."""
        if self.row_order is None:
            return sample_row_indices(len(self), max_rows)
        return sample_from_indices(self.row_order, max_rows)

    def with_features(self, feature_indices: Sequence[int]) -> FeatureMatrix:
        """Return a matrix of only the features at `feature_indices`."""
        features = tuple(self.features[index] for index in feature_indices)
        columns = tuple(self.columns[index] for index in feature_indices)
        return FeatureMatrix(features, columns, self.kept_mask)

    def filter_rows(self, table_mask: Mask) -> FeatureMatrix:
        """Return a matrix of the same table, in which rows outside `table_mask` are unusable."""
        row_order = self.row_order
        if row_order is not None:
            matrix_mask = table_mask[self.to_table_indices(slice(None))]
            new_indices = np.cumsum(matrix_mask) - 1
            row_order = new_indices[row_order[matrix_mask[row_order]]]
        kept_mask = table_mask if self.kept_mask is None else table_mask & self.kept_mask
        return replace(self, kept_mask=kept_mask, row_order=row_order)

    def take_rows(self, table_indices: IntArray) -> FeatureMatrix:
        """Return a matrix whose table has only the rows at `table_indices`."""
        columns = tuple(
            replace(column, parsed=column.parsed.take_rows(table_indices))
            for column in self.columns
        )
        kept_mask = None if self.kept_mask is None else self.kept_mask[table_indices]
        return FeatureMatrix(self.features, columns, kept_mask)


def get_training_magnitudes(features: Sequence[Feature]) -> dict[str, MagnitudeRange | None]:
    """Map each number feature's name to its training magnitudes, and each date feature's to None.

    These columns are used to check that a new file has the training file's locale.
    """
    return {
        feature.name: feature.magnitudes if feature.as_of is None else None
        for feature in features
        if isinstance(feature, NumberFeature)
    }


def shift_as_of_dates(features: Sequence[Feature], days: int) -> tuple[Feature, ...]:
    """Return `features` with `days` added to the as-of date of each date feature."""
    return tuple(
        replace(feature, as_of=feature.as_of + days)
        if isinstance(feature, NumberFeature) and feature.as_of is not None
        else feature
        for feature in features
    )


def read_feature_matrix(
    features: Sequence[Feature], table: Table, kept_mask: Mask | None
) -> FeatureMatrix:
    """Read the columns of the fitted `features` from `table`. A `kept_mask` of None keeps all."""
    table.require_columns(feature.name for feature in features)
    columns = map_parallel(lambda feature: feature.read_values(table), features)
    return FeatureMatrix(tuple(features), tuple(columns), kept_mask)
