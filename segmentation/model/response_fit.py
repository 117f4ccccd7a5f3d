"""Learning of rules that segment customers by their response in a past randomised experiment."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.stats import ttest_ind
from sklearn.tree import DecisionTreeRegressor

from segmentation.common.arrays import FloatArray, IntArray, Mask, sample_row_indices
from segmentation.common.errors import Notice, SegmentationError
from segmentation.common.formatting import format_count, format_list, quote_text
from segmentation.common.parallel import limit_blas_threads
from segmentation.common.progress import track_progress
from segmentation.features.fitting import fit_feature_matrix
from segmentation.features.matrix import FeatureMatrix
from segmentation.features.predictors import select_predictors
from segmentation.features.tree_rules import build_design_matrix, build_tree_inputs, extract_leaves
from segmentation.model.outcome import OutcomeEvent, is_binary_column, is_true_label
from segmentation.model.outcome_fit import has_target_leakage
from segmentation.model.response import Lift, PastExperiment, ResponseModel
from segmentation.model.rules import SegmentRule, compute_rule_indices
from segmentation.model.segment import MAX_NAME_LENGTH
from segmentation.model.uplift import add_spline_features, compute_calibration_slope, estimate_lifts
from segmentation.parsing.header_keywords import NEGATIVE_OUTCOME_KEYWORDS
from segmentation.parsing.headers import make_unique_name
from segmentation.preprocessing.prepared_table import PreparedTable
from segmentation.schema.consent.values import normalize_consent_value
from segmentation.schema.table import Table

MAX_EXPERIMENT_ROWS = 200_000
MAX_ARMS = 12
MIN_ARM_SIZE = 50
_FOLD_COUNT = 3
_MAX_BLANK_OUTCOME_SHARE = 0.05
_SIGNIFICANCE_LEVEL = 0.05
_MAX_TREE_DEPTH = 4
_MIN_LEAF_SHARE = 0.04
# The share of the estimated lifts' variance that a further split of the tree must explain.
_MIN_SPLIT_VARIANCE_SHARE = 0.01
# Two arms are imbalanced if a covariate's means differ by more than both of these limits: the
# first in standard deviations, the second in standard errors.
_MAX_STANDARDIZED_DIFFERENCE = 0.25
_MAX_IMBALANCE_Z_SCORE = 5
_MIN_MEASURED_ARM_SIZE = 10
# A regularised estimate understates the differences in lift. Scale them up by at most this factor.
_MAX_CALIBRATION_SLOPE = 1.5


@dataclass(frozen=True, eq=False)
class ResponseFit:
    """A fitted response model and its rules. `features` are the columns that they were fit on."""

    response: ResponseModel
    rules: tuple[SegmentRule, ...]
    features: tuple[str, ...]
    notices: tuple[Notice, ...]


@dataclass(frozen=True, eq=False)
class _ExperimentData:
    """The arm and outcome of each of the table's `row_indices`.

    Arm 0 is the control, and arm i got `offers[i - 1]`. `event` is None for a numeric outcome.
    """

    row_indices: IntArray
    arms: IntArray
    outcomes: FloatArray
    offers: list[str]
    event: OutcomeEvent | None


def fit_response_model(
    prepared: PreparedTable,
    experiment: PastExperiment,
    outcome_column: str,
    features: Sequence[str] | None,
    user_rules: Sequence[SegmentRule],
) -> ResponseFit:
    """Learn rules on two thirds of the customers, and measure their lifts on the other third.

    If the customers do not differ in lift, there is one rule, measured on all of them.
    `user_rules` take precedence over the learned rules, and get lifts too.
    """
    table = prepared.table
    group_name = table.get_column(experiment.group).name
    outcome_name = table.get_column(outcome_column).name
    if features:
        feature_names = [table.get_column(name).name for name in features]
    else:
        feature_names = select_predictors(table, [group_name, outcome_name], is_experiment=True)
    if not feature_names:
        raise _build_no_covariates_error()
    data = _read_experiment_data(prepared, experiment, outcome_column, feature_names)
    matrix = fit_feature_matrix(table, feature_names, "auto", {}, prepared.recipe.as_of)
    matrix, notices = _drop_post_treatment_features(
        matrix, data, experiment, is_user_selection=bool(features)
    )

    folds = np.random.default_rng(0).permutation(len(data.row_indices)) % _FOLD_COUNT
    points = matrix.scale_rows(data.row_indices)
    is_rate = data.event is not None
    with limit_blas_threads():
        spline_points = add_spline_features(points)
        estimates = [
            estimate_lifts(
                points, spline_points, data.arms, data.outcomes, folds != fold, is_rate=is_rate
            )
            for fold in track_progress("Estimating uplift", range(_FOLD_COUNT))
        ]
    lifts_by_fold, baselines_by_fold = zip(*estimates, strict=True)
    # Cross-fitting: take each row's estimates from the fit that excluded its fold.
    out_of_fold_lifts = np.choose(folds[:, None], lifts_by_fold)
    residuals = data.outcomes - np.choose(folds, baselines_by_fold)
    expected_lifts, is_heterogeneous, has_effect = _calibrate_lifts(
        data, out_of_fold_lifts, residuals
    )

    rules = []
    if is_heterogeneous and experiment.most_segments > 1:
        is_training = folds != 0
        rules = _fit_response_rules(
            matrix,
            data.row_indices[is_training],
            lifts_by_fold[0][is_training],
            experiment.most_segments,
        )
    is_holdout = folds == 0 if rules else np.ones(len(folds), bool)
    if not rules:
        rules = [
            SegmentRule("response", "Everyone else" if user_rules else "All customers", "TRUE")
        ]

    all_rules = [*user_rules, *rules]
    rule_indices = compute_rule_indices(all_rules, prepared)[data.row_indices]
    lifts = []
    for rule_index, rule in enumerate(all_rules):
        is_member = rule_indices == rule_index
        is_measured = is_member & is_holdout
        # A rule with no members gets the mean over all customers.
        member_rows = is_member if is_member.any() else slice(None)
        lifts += [
            Lift(
                rule=rule.key,
                offer=offer,
                customers=int(np.count_nonzero(is_measured & np.isin(data.arms, [0, arm]))),
                measured=_measure_lift(data, is_measured, arm),
                expected=float(expected_lifts[member_rows, arm - 1].mean()),
            )
            for arm, offer in enumerate(data.offers, 1)
        ]
    is_lower_better = (
        NEGATIVE_OUTCOME_KEYWORDS.matches(outcome_column)
        or (data.event is not None and data.event.is_churn)
        or (experiment.outcome_value or 0) < 0
    )
    response = ResponseModel(
        test=replace(experiment, group=group_name),
        outcome=outcome_name,
        is_rate=is_rate,
        direction=-1 if is_lower_better else 1,
        differs=len(rules) > 1,
        has_effect=has_effect,
        lifts=tuple(lifts),
    )
    used_features = tuple(feature.name for feature in matrix.features)
    return ResponseFit(response, tuple(rules), used_features, tuple(notices))


def _build_no_covariates_error() -> SegmentationError:
    return SegmentationError(
        "No column describes the customers before the test. Add one that was recorded before the "
        "offer.",
        code="no_pre_test_columns",
    )


def _read_experiment_data(
    prepared: PreparedTable,
    experiment: PastExperiment,
    outcome_column: str,
    feature_names: Sequence[str],
) -> _ExperimentData:
    """Sample the rows that pass the filters and have both an arm and an outcome."""
    table = prepared.table
    arms, offers = _encode_arms(table, experiment)
    column = table.get_column(outcome_column)
    if not is_binary_column(column) and column.estimate_number_share():
        parsed = table.parse_numbers(outcome_column)
        parsed.diagnostics.validate_parse_rate()
        event = None
        outcomes = parsed.numbers
    else:
        event = OutcomeEvent.from_column(column)
        outcomes = event.encode_target(column)

    is_participant = (arms >= 0) & (prepared.failed_filter_index == 0)
    is_blank = is_participant & np.isnan(outcomes)
    # A blank often means no purchase, and dropping those rows would bias every lift.
    if is_blank.mean() > _MAX_BLANK_OUTCOME_SHARE:
        blank_count = int(is_blank.sum())
        raise SegmentationError(
            f"{quote_text(outcome_column)} is blank for {format_count(blank_count, 'customer')} of "
            f"the test. If that means 0, derive a column as coalesce({quote_text(outcome_column)}, "
            "0); otherwise keep only the rows where it is filled in.",
            code="blank_test_outcomes",
            values={"column": outcome_column, "row_count": blank_count},
        )

    # Sorting makes the sample and the folds independent of the order of the rows.
    order = table.argsort_by_columns([*feature_names, experiment.group, outcome_column])
    is_usable = is_participant & ~is_blank
    usable_indices = order[is_usable[order]]
    row_indices = usable_indices[sample_row_indices(len(usable_indices), MAX_EXPERIMENT_ROWS)]
    if np.bincount(arms[row_indices], minlength=len(offers) + 1).min() < MIN_ARM_SIZE:
        raise SegmentationError(
            f"Each group in {quote_text(experiment.group)} needs at least {MIN_ARM_SIZE} "
            "customers.",
            code="test_group_too_small",
            values={"column": experiment.group, "limit": MIN_ARM_SIZE},
        )
    return _ExperimentData(row_indices, arms[row_indices], outcomes[row_indices], offers, event)


def _encode_arms(table: Table, experiment: PastExperiment) -> tuple[IntArray, list[str]]:
    """Return each row's arm, and the name of each offer.

    The arm is 0 for the control, -1 for a blank cell, and from 1 for the offers in sorted order.
    """
    column = table.get_column(experiment.group)
    categories = column.encode_categories()
    labels = [level.label for level in categories.levels]
    if not 1 < len(labels) <= MAX_ARMS:
        raise SegmentationError(
            f"A test must have 2 to {MAX_ARMS} groups; {quote_text(experiment.group)} has "
            f"{len(labels):,}.",
            code="invalid_test_group_count",
            values={"column": experiment.group, "value_count": len(labels), "limit": MAX_ARMS},
        )
    control_label = str(experiment.held_back)
    offer_labels = sorted(
        label
        for label in labels
        if normalize_consent_value(label) != normalize_consent_value(control_label)
    )
    if len(offer_labels) == len(labels):
        raise SegmentationError(
            f"{quote_text(experiment.group)} has no value {quote_text(control_label)}. It has "
            f"{format_list(map(quote_text, labels), MAX_ARMS)}.",
            code="test_group_not_found",
            values={"column": experiment.group, "value": control_label},
        )
    level_arms = [offer_labels.index(label) + 1 if label in offer_labels else 0 for label in labels]

    def build_offer_name(label: str) -> str:
        """Use the column's name where a label such as "yes" or "B" is no name by itself."""
        if len(offer_labels) == 1 and is_true_label(label):
            return column.name
        letter_count = sum(map(str.isalpha, label))
        return label if letter_count > 1 else f"{column.name} {label}"

    return np.array([*level_arms, -1])[categories.codes], list(map(build_offer_name, offer_labels))


def _drop_post_treatment_features(
    matrix: FeatureMatrix,
    data: _ExperimentData,
    experiment: PastExperiment,
    *,
    is_user_selection: bool,
) -> tuple[FeatureMatrix, list[Notice]]:
    """Drop the features that were evidently recorded after the offer, unless the user chose them.

    Such a feature leaks the outcome, or is imbalanced and constant in the control arm. Raise
    `SegmentationError` if any remaining feature is imbalanced between the arms.
    """
    dropped_names = []
    imbalanced_names = []
    is_control = data.arms == 0
    points = matrix.scale_rows(data.row_indices)
    target = (data.outcomes != 0).astype(np.float64)
    for index, feature in enumerate(matrix.features):
        values = points[:, matrix.dimension_slices[index]]
        has_leakage = np.ptp(target) and has_target_leakage(matrix, index, data.row_indices, target)
        is_imbalanced = any(
            _is_imbalanced(values[is_control], values[data.arms == arm]) for arm in set(data.arms)
        )
        is_treatment_only = is_imbalanced and not np.ptp(values[is_control], axis=0).any()
        if (has_leakage or is_treatment_only) and not is_user_selection:
            dropped_names.append(feature.name)
        elif is_imbalanced:
            imbalanced_names.append(feature.name)
    if imbalanced_names:
        raise SegmentationError(
            f"The groups in {quote_text(experiment.group)} differ in "
            f"{format_list(map(quote_text, imbalanced_names))}. If that was recorded after the "
            "offer, give it the role of text. Otherwise the groups were not randomised, and cannot "
            "show an offer's effect.",
            code="imbalanced_test_groups",
            values={"column": experiment.group, "columns": imbalanced_names},
        )
    kept_indices = [
        index for index, feature in enumerate(matrix.features) if feature.name not in dropped_names
    ]
    if not kept_indices:
        raise _build_no_covariates_error()
    notice = Notice(
        "outcome",
        "Not used, as it was recorded after the offer: "
        f"{format_list(map(quote_text, dropped_names))}.",
        code="post_test_columns_dropped",
        values={"columns": dropped_names},
    )
    return matrix.with_features(kept_indices), [notice] if dropped_names else []


def _is_imbalanced(control: FloatArray, treatment: FloatArray) -> bool:
    """Return whether two arms' means differ, in any dimension, by more than chance explains."""
    difference = np.abs(control.mean(axis=0) - treatment.mean(axis=0))
    pooled_std = np.sqrt((control.var(axis=0) + treatment.var(axis=0)) / 2)
    standard_error = pooled_std * np.sqrt(1 / len(control) + 1 / len(treatment))
    is_large = difference > _MAX_STANDARDIZED_DIFFERENCE * pooled_std + 1e-9
    is_significant = difference > _MAX_IMBALANCE_Z_SCORE * standard_error
    return bool((is_large & is_significant).any())


def _calibrate_lifts(
    data: _ExperimentData, out_of_fold_lifts: FloatArray, residuals: FloatArray
) -> tuple[FloatArray, bool, bool]:
    """Centre each offer's estimates on its observed lift, and scale them by the calibration slope.

    Return the calibrated lifts, of shape (rows, offers), whether any offer's lift varies
    significantly between customers, and whether any offer has a significant effect.
    """
    calibrated_lifts = []
    is_heterogeneous = has_effect = False
    # Bonferroni correction for the number of offers.
    alpha = _SIGNIFICANCE_LEVEL / len(data.offers)
    control_outcomes = data.outcomes[data.arms == 0]
    for arm, estimates in enumerate(out_of_fold_lifts.T, 1):
        is_compared = np.isin(data.arms, [0, arm])
        is_treated = data.arms == arm
        slope, slope_p_value = compute_calibration_slope(
            estimates[is_compared], is_treated[is_compared], residuals[is_compared]
        )
        effect_test = ttest_ind(data.outcomes[is_treated], control_outcomes, equal_var=False)
        mean_lift = data.outcomes[is_treated].mean() - control_outcomes.mean()
        calibrated_lifts.append(
            mean_lift + np.clip(slope, 0, _MAX_CALIBRATION_SLOPE) * (estimates - estimates.mean())
        )
        is_heterogeneous |= slope_p_value < alpha
        has_effect |= bool(effect_test.pvalue < alpha)
    return np.column_stack(calibrated_lifts), is_heterogeneous, has_effect or is_heterogeneous


def _fit_response_rules(
    matrix: FeatureMatrix, row_indices: IntArray, lifts: FloatArray, max_rules: int
) -> list[SegmentRule]:
    """Fit a shallow tree to the estimated `lifts` of `row_indices`, and return a rule per leaf.

    Return no rules if the tree has a single leaf.
    """
    inputs = build_tree_inputs(matrix)
    design_matrix = build_design_matrix(inputs, row_indices)
    tree = DecisionTreeRegressor(
        max_leaf_nodes=max_rules,
        max_depth=_MAX_TREE_DEPTH,
        min_samples_leaf=_MIN_LEAF_SHARE,
        min_impurity_decrease=_MIN_SPLIT_VARIANCE_SHARE * float(lifts.var(axis=0).mean()),
        random_state=0,
    ).fit(design_matrix, lifts)
    rules: list[SegmentRule] = []
    for _, intervals in extract_leaves(tree, design_matrix, int):
        description = ", ".join(
            inputs[index].describe_interval(*interval) for index, interval in intervals.items()
        )
        # Truncate, leaving space for the suffix that makes the name unique.
        name = make_unique_name(description[: MAX_NAME_LENGTH - 4], [rule.name for rule in rules])
        condition = " AND ".join(
            inputs[index].build_condition(*interval) for index, interval in intervals.items()
        )
        rules.append(SegmentRule("response", name, condition))
    return rules if len(rules) > 1 else []


def _measure_lift(data: _ExperimentData, mask: Mask, arm: int) -> tuple[float, float, float] | None:
    """Return the mean difference of `arm` from the control in `mask`, and Welch's 95% interval.

    Return None if either arm is too small, or if both are constant.
    """
    treatment = data.outcomes[mask & (data.arms == arm)]
    control = data.outcomes[mask & (data.arms == 0)]
    if min(len(treatment), len(control)) < _MIN_MEASURED_ARM_SIZE:
        return None
    if not (np.ptp(treatment) or np.ptp(control)):
        return None
    low, high = ttest_ind(treatment, control, equal_var=False).confidence_interval()
    return float(treatment.mean() - control.mean()), float(low), float(high)
