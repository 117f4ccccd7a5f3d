"""Prediction of a binary outcome from the features, with a model per segment or a single model."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import StratifiedKFold

from segmentation.common.arrays import FloatArray, IntArray, sample_row_indices, split_into_blocks
from segmentation.common.errors import SegmentationError
from segmentation.common.formatting import quote_text
from segmentation.common.parallel import limit_blas_threads
from segmentation.common.progress import track_progress
from segmentation.model.outcome import LIKELIHOOD_DECIMALS, OutcomeEvent, is_binary_column
from segmentation.model.outcome_fit import (
    FOLD_COUNT,
    MAX_TRAINING_ROWS,
    MIN_INFORMATIVE_AUC,
    validate_class_counts,
)
from segmentation.model.segmented import Segmented
from segmentation.parsing.header_keywords import OUTCOME_KEYWORDS

MIN_ADVANTAGE_Z_SCORE = 2
_MIN_CLASS_SIZE_PER_GROUP = 5
# Group indices are uint8.
_MAX_GROUPS = 256
# Maps points and their group indices to probabilities.
Predictor = Callable[[FloatArray, IntArray], FloatArray]


@dataclass(frozen=True, eq=False)
class OutcomePrediction:
    """An outcome's rate per segment, and the cross-validated scores of two ways to predict it.

    `likelihood` is each row's probability by the better one, from a fit that excluded that row.
    """

    column: str
    event: str
    rates: FloatArray
    overall_rate: float
    auc_per_segment: float
    auc_single: float
    # How much lower the log loss of the per-segment models is, in standard errors.
    advantage_z_score: float
    likelihood: FloatArray

    @property
    def sentence(self) -> str:
        """The conclusion of the comparison and both AUCs, for display."""
        scores = (
            f"AUC: {self.auc_per_segment:.0%} with a model per segment, and {self.auc_single:.0%} "
            f"with a single model. That is how often a customer with {self.column} {self.event} "
            "ranks above one without."
        )
        if max(self.auc_per_segment, self.auc_single) < MIN_INFORMATIVE_AUC:
            return f"The features barely predict this outcome. {scores}"
        if abs(self.advantage_z_score) < MIN_ADVANTAGE_Z_SCORE:
            return f"A model per segment is no better than a single one. {scores}"
        if self.advantage_z_score > 0:
            return f"A model per segment predicts better. {scores}"
        return f"A single model for everyone predicts better. {scores}"


def list_outcome_columns(segmented: Segmented) -> list[str]:
    """Return the binary columns that are not features, those named like an outcome first."""
    table = segmented.customers
    names = [
        field.name
        for field in table.infer_schema().fields
        if field.role == "category"
        and field.name not in segmented.model.features
        and is_binary_column(table.get_column(field.name))
    ]
    return sorted(names, key=lambda name: not OUTCOME_KEYWORDS.matches(name))


def predict_outcome(segmented: Segmented, column: str) -> OutcomePrediction:
    """Cross-validate a logistic regression per segment against a single one, to predict `column`.

    Both use the segmentation's features.
    """
    table, matrix = segmented.customers, segmented.matrix
    outcome_column = table.get_column(column)
    if outcome_column in map(table.get_column, segmented.model.features):
        raise SegmentationError(
            f"{quote_text(column)} is one of the features, so it would predict itself. "
            "Fit the segments without it.",
            code="target_is_feature",
            values={"column": column},
        )
    event = OutcomeEvent.from_column(outcome_column)
    full_target = event.encode_target(outcome_column)
    is_assigned = segmented.segment_indices < segmented.model.k
    labeled_indices = np.flatnonzero(~np.isnan(full_target) & is_assigned)
    row_indices = labeled_indices[sample_row_indices(len(labeled_indices), MAX_TRAINING_ROWS)]
    target = full_target[row_indices]
    validate_class_counts(column, target)

    points = matrix.scale_rows(row_indices)
    segment_indices = segmented.segment_indices[row_indices]
    folds = StratifiedKFold(FOLD_COUNT, shuffle=True, random_state=0).split(points, target)
    single_probabilities, segment_probabilities = np.empty((2, len(row_indices)))
    with limit_blas_threads():
        for train, test in track_progress("Cross-validating", folds):
            for probabilities, groups in [
                (single_probabilities, np.zeros_like(segment_indices)),
                (segment_probabilities, segment_indices),
            ]:
                predict = _fit_group_regressions(points[train], groups[train], target[train])
                probabilities[test] = predict(points[test], groups[test])
        single_losses = _compute_log_losses(target, single_probabilities)
        gains = single_losses - _compute_log_losses(target, segment_probabilities)
        advantage_z_score = float(gains.mean() / (gains.std() or 1) * len(gains) ** 0.5)

        # Refit the better model on the whole sample, to predict the rows outside it.
        is_per_segment = advantage_z_score >= MIN_ADVANTAGE_Z_SCORE
        groups = segmented.segment_indices
        if not is_per_segment:
            groups = np.zeros_like(groups)
        predict = _fit_group_regressions(points, groups[row_indices], target)
        likelihood = np.concatenate(
            [
                predict(matrix.scale_rows(block), groups[block])
                for block in split_into_blocks(len(groups))
            ]
        )
    likelihood[row_indices] = segment_probabilities if is_per_segment else single_probabilities
    likelihood[~is_assigned] = np.nan
    return OutcomePrediction(
        column=outcome_column.name,
        event=event.label,
        rates=segmented.average_by_segment(full_target),
        overall_rate=float(full_target[labeled_indices].mean()),
        auc_per_segment=roc_auc_score(target, segment_probabilities),
        auc_single=roc_auc_score(target, single_probabilities),
        advantage_z_score=advantage_z_score,
        likelihood=likelihood.round(LIKELIHOOD_DECIMALS),
    )


def _fit_group_regressions(points: FloatArray, groups: IntArray, target: FloatArray) -> Predictor:
    """Fit a logistic regression to each group, and return a function that predicts with them.

    A group with too few rows of either class predicts its own smoothed rate, and an unseen group
    predicts the overall rate.
    """
    # Standardise, because the features may be unscaled and the penalty assumes a common scale.
    mean = points.mean(axis=0)
    std = np.maximum(points.std(axis=0), 1e-12)
    coefficients = np.zeros((_MAX_GROUPS, points.shape[1]))
    intercepts = np.full(_MAX_GROUPS, np.log(target.mean() / (1 - target.mean())))
    for group in np.unique(groups):
        group_target = target[groups == group]
        positive_count = group_target.sum()
        negative_count = (1 - group_target).sum()
        if min(positive_count, negative_count) >= _MIN_CLASS_SIZE_PER_GROUP:
            standardized = (points[groups == group] - mean) / std
            regression = LogisticRegression(max_iter=500).fit(standardized, group_target)
            coefficients[group] = regression.coef_[0]
            intercepts[group] = regression.intercept_[0]
        else:
            intercepts[group] = np.log((positive_count + 0.5) / (negative_count + 0.5))

    def predict_probabilities(new_points: FloatArray, new_groups: IntArray) -> FloatArray:
        scores = np.einsum("ij,ij->i", (new_points - mean) / std, coefficients[new_groups])
        return np.asarray(expit(scores + intercepts[new_groups]))

    return predict_probabilities


def _compute_log_losses(target: FloatArray, probabilities: FloatArray) -> FloatArray:
    """Return each row's log loss."""
    true_class_probabilities = np.where(target == 1, probabilities, 1 - probabilities)
    return np.asarray(-np.log(np.clip(true_class_probabilities, 1e-6, 1)))
