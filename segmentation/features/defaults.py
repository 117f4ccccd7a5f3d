"""Selection and weighting of the default features, for when the user specifies none."""

import numpy as np
import pandas as pd
from scipy.sparse.csgraph import connected_components

from segmentation.common.arrays import FloatArray, IntArray, sample_from_indices
from segmentation.features.correlation import compute_absolute_correlations
from segmentation.features.exclusions import find_non_feature_columns
from segmentation.parsing.header_keywords import (
    CHURN_KEYWORDS,
    OUTCOME_KEYWORDS,
    PROTECTED_ATTRIBUTE_KEYWORDS,
)
from segmentation.preprocessing.prepared_table import PreparedTable
from segmentation.schema import roles
from segmentation.schema.consent.detection import find_consent_columns
from segmentation.schema.identifiers import list_non_identifying_levels
from segmentation.schema.table import Table

# The forecast dominates, so that segments differ in future spend. The other features separate new
# customers from lapsing ones.
FORECAST_WEIGHTS = {
    "recency_days": 0.4,
    "order_count": 0.2,
    "total_spend": 0.2,
    "tenure_days": 0.5,
    "buy_chance": 4.0,
    "expected_spend": 3.0,
}
RFM_WEIGHTS = {"recency_days": 1.0, "order_count": 1.0, "total_spend": 1.0, "tenure_days": 0.5}
# The coefficient of variation from which tenure has its full weight.
_FULL_WEIGHT_TENURE_VARIATION = 0.3
MIN_REDUNDANT_CORRELATION = 0.9
# Two distant clusters make any two columns correlate. Redundant columns also correlate on each
# side of the median.
_MIN_WITHIN_HALF_CORRELATION = 0.7
_MIN_COLUMNS_TO_BALANCE = 3
_MIN_ROWS = 30
_SAMPLE_SIZE = 1_000
_MIN_CATEGORY_COLUMNS = 3
_MIN_CATEGORY_TO_NUMERIC_RATIO = 1.5
_MAX_DEFAULT_LEVELS = 12


def select_default_features(
    prepared: PreparedTable,
    *,
    should_balance_weights: bool = True,
    excluded_column: str | None = None,
) -> dict[str, float]:
    """Select the default features, and return their weights by column name.

    With `should_balance_weights`, each group of redundant columns shares a total weight of 1.
    """
    table = prepared.table
    aggregation = prepared.recipe.summing
    fields = table.infer_schema().fields
    numeric_names = [
        field.name
        for field in fields
        if field.role == "number" and table.get_column(field.name).has_multiple_values()
    ]
    if aggregation and aggregation.products and aggregation.products.families:
        return {family.column: 1.0 for family in aggregation.products.families}
    if aggregation and prepared.aggregated_orders:
        base_weights = FORECAST_WEIGHTS if aggregation.forecast else RFM_WEIGHTS
        return _select_order_features(table, numeric_names, base_weights)

    excluded_names = find_non_feature_columns(table) | {excluded_column}
    fields = tuple(field for field in fields if field.name not in excluded_names)
    numeric_names = [name for name in numeric_names if name not in excluded_names] or numeric_names
    populated_names = [
        name
        for name in numeric_names
        if table.get_column(name).estimate_non_missing_share() >= roles.MAJORITY_SHARE
    ]
    numeric_names = _drop_outcome_columns(table, populated_names or numeric_names)
    rating_names = [field.name for field in fields if field.reason == roles.REASON_SMALL_CODES]
    # A survey may have no numeric columns other than its 1-to-5 ratings.
    if rating_names and not numeric_names:
        return dict.fromkeys(rating_names, 1.0)
    if should_balance_weights:
        weights = _compute_balanced_weights(table, numeric_names)
    else:
        weights = dict.fromkeys(numeric_names, 1.0)

    category_names = [field.name for field in fields if field.role == "category"]
    min_category_count = max(
        _MIN_CATEGORY_COLUMNS, _MIN_CATEGORY_TO_NUMERIC_RATIO * len(numeric_names) + 1
    )
    # The eligibility check encodes the column, so it is skipped if there are too few anyway.
    if len(category_names) >= min_category_count:
        category_names = [name for name in category_names if _is_eligible_category(table, name)]
    if len(category_names) >= min_category_count:
        # The category columns together weigh as much as the numeric ones.
        total_weight = max(sum(weights.values()), 2)
        category_weight = round(min(total_weight / len(category_names), 1), 2)
        weights |= dict.fromkeys(category_names, category_weight)
    return {field.name: weights[field.name] for field in fields if field.name in weights}


def _select_order_features(
    table: Table, numeric_names: list[str], base_weights: dict[str, float]
) -> dict[str, float]:
    """Return the default feature weights for customers aggregated from an order log."""
    # If all customers started at about the same time, scaling would amplify small differences.
    tenure_days = table.parse_numbers("tenure_days").numbers
    variation = float(np.nanstd(tenure_days) / (np.nanmean(tenure_days) or 1))
    damping = min(variation / _FULL_WEIGHT_TENURE_VARIATION, 1) ** 2
    tenure_weight = max(round(base_weights["tenure_days"] * damping, 2), 0.01)
    weights = base_weights | {"tenure_days": tenure_weight}
    return {name: weights[name] for name in numeric_names if name in weights} or {
        "total_spend": 1.0
    }


def _is_eligible_category(table: Table, name: str) -> bool:
    """Return whether the category column `name` may be a default feature.

    Protected attributes such as sex or religion are not eligible: they must not affect a
    customer's price unless the analyst selects them.
    """
    column = table.get_column(name)
    if len(table) < _MIN_ROWS or name in find_consent_columns(table):
        return False
    if OUTCOME_KEYWORDS.matches(name) or PROTECTED_ATTRIBUTE_KEYWORDS.matches(name):
        return False
    if (
        len(column.get_sample().unique()) > 2 * _MAX_DEFAULT_LEVELS
        or column.estimate_non_missing_share() < roles.MAJORITY_SHARE
    ):
        return False
    encoded = column.encode_categories()
    is_varied = encoded.counts[0] <= roles.VERY_HIGH_SHARE * encoded.counts.sum()
    return is_varied and 1 < len(list_non_identifying_levels(encoded)) <= _MAX_DEFAULT_LEVELS


def _read_imputed_columns(table: Table, names: list[str], row_indices: IntArray) -> FloatArray:
    """Return an array of shape (columns, rows), with blanks imputed by the column's median."""
    columns = []
    for name in names:
        values = table.parse_numbers_in_rows(name, row_indices)
        observed = values[~np.isnan(values)]
        columns.append(np.nan_to_num(values, nan=np.median(observed) if len(observed) else 0))
    return np.array(columns)


def _drop_outcome_columns(table: Table, numeric_names: list[str]) -> list[str]:
    """Drop the columns that record or leak an outcome, unless none would remain.

    Clustering on an outcome would only separate the churned customers from the rest.
    """
    if not numeric_names:
        return []
    remaining_names = [name for name in numeric_names if not CHURN_KEYWORDS.matches(name)]
    row_indices = sample_from_indices(table.argsort_by_columns(numeric_names), _SAMPLE_SIZE)
    for field in table.infer_schema().fields:
        is_outcome = field.role == "category" and OUTCOME_KEYWORDS.matches(field.name)
        if is_outcome and remaining_names and len(table) >= _MIN_ROWS:
            outcome_column = table.get_column(field.name).take_rows(row_indices)
            outcome = outcome_column.encode_categories().codes == 0
            values = _read_imputed_columns(table, remaining_names, row_indices)
            # Being non-zero can leak too: spend is non-zero exactly for converted customers.
            correlations = np.maximum(
                compute_absolute_correlations(np.vstack([outcome, values]))[0, 1:],
                compute_absolute_correlations(np.vstack([outcome, values != 0]))[0, 1:],
            )
            remaining_names = [
                name
                for name, correlation in zip(remaining_names, correlations, strict=True)
                if correlation < MIN_REDUNDANT_CORRELATION
            ]
    return remaining_names or numeric_names


def _compute_balanced_weights(table: Table, numeric_names: list[str]) -> dict[str, float]:
    """Weight the columns so that each group of rank-correlated columns has a total weight of 1."""
    if len(table) < _MIN_ROWS or len(numeric_names) < _MIN_COLUMNS_TO_BALANCE:
        return dict.fromkeys(numeric_names, 1.0)
    sorted_names = sorted(numeric_names)
    row_indices = sample_from_indices(table.argsort_by_columns(numeric_names), _SAMPLE_SIZE)
    values = _read_imputed_columns(table, sorted_names, row_indices)
    ranks = pd.DataFrame(values.T).rank().to_numpy().T
    is_redundant = np.triu(compute_absolute_correlations(ranks) >= MIN_REDUNDANT_CORRELATION, 1)
    for i, j in np.argwhere(is_redundant):
        pair_ranks = ranks[[i, j]]
        is_lower_half = ranks[i] <= np.median(ranks[i])
        is_redundant[i, j] = all(
            compute_absolute_correlations(pair_ranks[:, mask])[0, 1] >= _MIN_WITHIN_HALF_CORRELATION
            for mask in (is_lower_half, ~is_lower_half)
            if mask.sum() > 1 and np.ptp(pair_ranks[0, mask])
        )
    group_count, group_labels = connected_components(is_redundant, directed=False)
    if group_count == 1:
        return dict.fromkeys(sorted_names, 1.0)
    group_sizes = np.bincount(group_labels)[group_labels]
    return {
        name: round(1 / float(group_size), 3)
        for name, group_size in zip(sorted_names, group_sizes, strict=True)
    }
