"""Fitting of an `OutcomeModel` to a table that records the outcome."""

from collections.abc import Collection

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import StratifiedKFold, cross_val_predict

from segmentation.common.arrays import FloatArray, IntArray, sample_row_indices
from segmentation.common.errors import Notice, SegmentationError
from segmentation.common.formatting import format_list, format_number, quote_text
from segmentation.common.parallel import limit_blas_threads
from segmentation.common.progress import report_progress
from segmentation.features.fitting import fit_feature_matrix
from segmentation.features.matrix import Feature, FeatureMatrix
from segmentation.features.numeric import NumberFeature
from segmentation.features.predictors import select_predictors
from segmentation.model.outcome import OutcomeEvent, OutcomeModel
from segmentation.schema.table import Table

FOLD_COUNT = 5
MAX_TRAINING_ROWS = 50_000
MIN_INFORMATIVE_AUC = 0.56
_MIN_CLASS_SIZE = 2 * FOLD_COUNT
# A single column with this AUC is taken to have been recorded after the outcome.
_MIN_LEAKAGE_AUC = 0.97
_MAX_DRIVERS = 3
_MIN_DRIVER_GROUP_SHARE = 0.03


def validate_class_counts(column: str, target: FloatArray) -> None:
    """Raise `SegmentationError` if a class of the 0/1 `target` is too small to cross-validate."""
    if min(target.sum(), (1 - target).sum()) < _MIN_CLASS_SIZE:
        raise SegmentationError(
            f"{quote_text(column)} needs at least {_MIN_CLASS_SIZE} rows with each value.",
            code="outcome_class_too_small",
            values={"column": column, "limit": _MIN_CLASS_SIZE},
        )


def fit_outcome_model(
    table: Table, column: str, excluded_columns: Collection[str], *, is_experiment: bool
) -> tuple[OutcomeModel, list[Notice]]:
    """Fit a logistic regression for `column` on every usable column but `excluded_columns`.

    Predictors that leak the target are dropped and reported in a notice, unless all of them leak.
    """
    report_progress("Fitting the outcome model", 0)
    event = OutcomeEvent.from_column(table.get_column(column))
    full_target = event.encode_target(table.get_column(column))
    names = select_predictors(table, [event.column, *excluded_columns], is_experiment=is_experiment)
    if not names:
        raise SegmentationError(
            f"No other column can be used to predict {quote_text(column)}.",
            code="no_predictors",
            values={"column": column},
        )
    matrix = fit_feature_matrix(table, names, "auto", {}, None)
    # Sorting makes the sample and the folds independent of the order of the rows.
    order = table.argsort_by_columns([*names, column])
    labeled_indices = order[~np.isnan(full_target[order])]
    row_indices = labeled_indices[sample_row_indices(len(labeled_indices), MAX_TRAINING_ROWS)]
    target = full_target[row_indices]
    validate_class_counts(column, target)

    leaking_indices = [
        index
        for index in range(len(names))
        if has_target_leakage(matrix, index, row_indices, target)
    ]
    if len(leaking_indices) == len(names):
        leaking_indices = []
    matrix = matrix.with_features(
        [index for index in range(len(names)) if index not in leaking_indices]
    )
    points = matrix.scale_rows(row_indices)
    regression = LogisticRegression(max_iter=500)
    with limit_blas_threads():
        folds = StratifiedKFold(FOLD_COUNT, shuffle=True, random_state=0)
        out_of_fold_scores = cross_val_predict(
            regression, points, target, cv=folds, method="decision_function"
        )
        regression.fit(points, target)
    auc = float(roc_auc_score(target, out_of_fold_scores))
    coefficients = regression.coef_[0]
    drivers: tuple[str, ...] = ()
    if auc >= MIN_INFORMATIVE_AUC:
        drivers = _describe_drivers(matrix, row_indices, target, points * coefficients)
    model = OutcomeModel(
        event=event,
        inputs=matrix.features,
        slopes=tuple(coefficients.tolist()),
        intercept=float(regression.intercept_[0]),
        auc=auc,
        drivers=drivers,
    )
    if not leaking_indices:
        return model, []
    leaking_names = [names[index] for index in leaking_indices]
    notice = Notice(
        "outcome",
        f"Not used for the likelihood, as it predicts {quote_text(event.column)} almost perfectly "
        f"(target leakage): {format_list(map(quote_text, leaking_names))}.",
        code="target_leakage",
        values={"column": event.column, "columns": leaking_names},
    )
    return model, [notice]


def has_target_leakage(
    matrix: FeatureMatrix, feature_index: int, row_indices: IntArray, target: FloatArray
) -> bool:
    """Return whether one feature's values, or its blanks, predict `target` almost perfectly.

    `target` is 0 or 1 for each of `row_indices`.
    """
    values = matrix.columns[feature_index].numbers[row_indices]
    if isinstance(matrix.features[feature_index], NumberFeature):
        scores = [np.isnan(values), np.nan_to_num(values), np.nan_to_num(values) != 0]
    else:
        # Score each category by its outcome rate. Blank cells get code 0.
        codes = np.nan_to_num(values + 1).astype(np.intp)
        level_rates = np.bincount(codes, target) / np.maximum(np.bincount(codes), 1)
        scores = [level_rates[codes]]
    return any(
        abs(roc_auc_score(target, score) - 0.5) >= _MIN_LEAKAGE_AUC - 0.5 for score in scores
    )


def _describe_drivers(
    matrix: FeatureMatrix, row_indices: IntArray, target: FloatArray, terms: FloatArray
) -> tuple[str, ...]:
    """Describe the features whose regression terms have the highest covariance with `target`.

    `terms` is the scaled points times the coefficients, with a row for each of `row_indices`.
    """
    covariances = [
        np.cov(terms[:, dimensions].sum(axis=1), target)[0, 1]
        for dimensions in matrix.dimension_slices
    ]
    top_indices = np.argsort(covariances)[::-1][:_MAX_DRIVERS].tolist()
    descriptions = (
        _describe_driver(matrix.features[index], matrix.columns[index].numbers[row_indices], target)
        for index in top_indices
        if covariances[index] > max(covariances) / 10
    )
    return tuple(description for description in descriptions if description)


def _describe_driver(feature: Feature, values: FloatArray, target: FloatArray) -> str:
    """Compare the outer quartile or the level with the highest outcome rate to the other rows.

    Return "" if every such group is too small, or covers all rows.
    """
    if isinstance(feature, NumberFeature):
        lower_quartile, upper_quartile = np.nanquantile(values, [0.25, 0.75], method="nearest")
        masks = {
            f"at most {format_number(lower_quartile)}": values <= lower_quartile,
            f"at least {format_number(upper_quartile)}": values >= upper_quartile,
        }
    else:
        masks = {f"is {level.label}": values == code for code, level in enumerate(feature.levels)}
    labels = [label for label, mask in masks.items() if _MIN_DRIVER_GROUP_SHARE <= mask.mean() < 1]
    if not labels:
        return ""
    label = max(labels, key=lambda label: target[masks[label]].mean())
    mask = masks[label]
    return f"{feature.name} {label} ({target[mask].mean():.0%}, against {target[~mask].mean():.0%})"
