"""Fitting features to the training table, and the notices that report their transforms."""

from collections.abc import Mapping, Sequence
from numbers import Real

import numpy as np

from segmentation.common.errors import Notice, SegmentationError
from segmentation.common.formatting import format_count, format_list, format_number, quote_text
from segmentation.common.parallel import map_parallel
from segmentation.features.categorical import fit_category_feature
from segmentation.features.correlation import compute_absolute_correlations
from segmentation.features.matrix import (
    Feature,
    FeatureMatrix,
    find_usable_rows,
    get_numeric_dimensions,
)
from segmentation.features.numeric import SCALINGS, NumberFeature, Scaling, to_elapsed_days
from segmentation.features.numeric_fitting import fit_number_feature
from segmentation.parsing.dates import format_iso_date
from segmentation.schema.parse_results import ParseResult
from segmentation.schema.parsers import ParsedColumn
from segmentation.schema.table import Table

NEAR_DUPLICATE_CORRELATION = 0.95
MIN_WEIGHT = 0.001
MAX_WEIGHT = 1000
_MIN_CORRELATION_ROWS = 20
_CORRELATION_SAMPLE_SIZE = 2_000
_MAX_LISTED_PAIRS = 4


def fit_feature_matrix(
    table: Table,
    names: Sequence[str],
    scaling: Scaling,
    weights: Mapping[str, float],
    as_of: int | None,
) -> FeatureMatrix:
    """Fit a feature to each column in `names`, and return the table's feature matrix.

    Each of these columns must have the role number, date or category. `as_of` is the day number
    from which dates are counted back.
    """
    if scaling not in SCALINGS:
        raise SegmentationError(
            f"Scaling must be one of {', '.join(SCALINGS)}, not {scaling!r}.",
            code="invalid_parameter",
            values={"parameter": "scaling", "value": scaling},
        )
    roles = {name: table.resolve_role(table.get_column(name))[0] for name in names}
    weight_by_column = {
        table.get_column(name).name: float(weight)
        for name, weight in weights.items()
        if table.has_column(name)
    }

    def parse_column(name: str) -> ParseResult:
        role = roles[name]
        if role == "category":
            # Until the levels are fitted, only the blanks matter.
            is_blank = table.get_column(name).encode_categories().codes < 0
            return ParseResult(ParsedColumn(np.where(is_blank, np.nan, 0.0)))
        column = table.parse_dates(name) if role == "date" else table.parse_numbers(name)
        column.diagnostics.validate_parse_rate()
        if not column.diagnostics.parsed_count:
            raise SegmentationError(
                f"Column {quote_text(name)} holds no {role}s. Leave it out.",
                code="empty_feature",
                values={"column": name, "role": role},
            )
        return column

    parsed_columns = dict(zip(names, map_parallel(parse_column, names), strict=True))
    usable_indices = find_usable_rows([column.parsed for column in parsed_columns.values()])
    row_order = table.argsort_by_columns(names)
    if usable_indices is not None:
        # Convert the table indices in `row_order` to matrix indices, without the unusable rows.
        matrix_indices = np.full(len(table), -1)
        matrix_indices[usable_indices] = np.arange(len(usable_indices))
        row_order = matrix_indices[row_order]
        row_order = row_order[row_order >= 0]

    def fit_feature(name: str) -> tuple[Feature, ParseResult]:
        weight = weight_by_column.get(name, 1.0)
        if roles[name] == "category":
            row_count = len(table) if usable_indices is None else len(usable_indices)
            feature = fit_category_feature(table.get_column(name), row_count, scaling, weight)
            return feature, feature.read_values(table)
        column = parsed_columns[name]
        as_of_day = None
        if roles[name] == "date":
            as_of_day = as_of or 0
            column = to_elapsed_days(column, as_of_day)
        training = (
            column.parsed
            if usable_indices is None
            else ParsedColumn(column.numbers[usable_indices])
        )
        return fit_number_feature(name, training, row_order, as_of_day, scaling, weight), column

    features, columns = zip(*map_parallel(fit_feature, names), strict=True)
    return FeatureMatrix(features, columns, row_order=row_order)


def validate_weight(name: str, weight: float) -> None:
    """Raise `SegmentationError` unless `weight` is a number from `MIN_WEIGHT` to `MAX_WEIGHT`."""
    if not (isinstance(weight, Real) and MIN_WEIGHT <= float(weight) <= MAX_WEIGHT):
        raise SegmentationError(
            f"The weight of {quote_text(name)} must be from {MIN_WEIGHT} to {MAX_WEIGHT}, "
            f"not {weight!r}.",
            code="invalid_parameter",
            values={"parameter": "weights", "column": name, "value": weight},
        )


def describe_transforms(feature: Feature) -> list[str]:
    """Describe each transform of `feature` other than scaling, in the column's units."""
    descriptions = []
    if not isinstance(feature, NumberFeature):
        if rare_share := feature.shares[-2]:
            descriptions.append(f"rare values ({rare_share:.1%} of rows) match no category")
        return descriptions
    skew_transform = feature.taming
    if feature.as_of is not None:
        descriptions.append(f"counted in days before {format_iso_date(feature.as_of)}")
    if feature.never is not None:
        descriptions.append(
            f"{feature.never:g} means never, and counts as {format_number(feature.never_as)}"
        )
    if skew_transform.log_unit is not None:
        descriptions.append("log transform, as it is heavily skewed")
    if skew_transform.lowest is not None:
        descriptions.append(f"low outliers clipped at {format_number(skew_transform.lowest)}")
    if skew_transform.highest is not None:
        descriptions.append(f"high outliers clipped at {format_number(skew_transform.highest)}")
    return descriptions


def build_feature_notices(matrix: FeatureMatrix) -> list[Notice]:
    """Report transforms and imputation, rows without feature values, and correlated features."""
    notices = []
    for feature in matrix.features:
        descriptions = describe_transforms(feature)
        if blank_count := round(feature.shares[-1] * len(matrix)):
            descriptions.append(
                f"{format_count(blank_count, 'blank')} filled with {feature.imputed_value_text}"
            )
        if descriptions:
            notices.append(
                Notice(
                    "scaling",
                    f"{quote_text(feature.name)}: {'; '.join(descriptions)}.",
                    code="feature_transformed",
                    values={
                        "column": feature.name,
                        "blank_count": blank_count,
                        "fill_value": feature.imputed_value_text,
                    },
                )
            )
    if unusable_count := matrix.table_row_count - len(matrix):
        notices.append(
            Notice(
                "features",
                f"No segment for {format_count(unusable_count, 'row')} with no feature filled in.",
                code="rows_without_features",
                values={"row_count": unusable_count},
            )
        )
    return notices + _build_correlation_notices(matrix)


def _build_correlation_notices(matrix: FeatureMatrix) -> list[Notice]:
    """Report the pairs of numeric features of weight 1 that are nearly collinear."""
    dimension_by_name = {
        name: dimension
        for name, (feature, dimension) in get_numeric_dimensions(matrix.features).items()
        if feature.weight == 1
    }
    names = list(dimension_by_name)
    if len(names) <= 1 or len(matrix) < _MIN_CORRELATION_ROWS:
        return []
    sample = matrix[matrix.sample_indices(_CORRELATION_SAMPLE_SIZE)]
    correlations = compute_absolute_correlations(sample[:, list(dimension_by_name.values())].T)
    is_correlated = np.triu(correlations > NEAR_DUPLICATE_CORRELATION, 1)
    pairs = [[names[i], names[j]] for i, j in np.argwhere(is_correlated)]
    if not pairs:
        return []
    pair_texts = [f"{quote_text(left)} with {quote_text(right)}" for left, right in pairs]
    message = (
        "Some features are highly correlated, so the same information counts twice: "
        f"{format_list(pair_texts, _MAX_LISTED_PAIRS)}. Consider leaving one of each pair out."
    )
    values = {"column_pairs": pairs[:_MAX_LISTED_PAIRS]}
    return [Notice("features", message, code="correlated_features", values=values)]
