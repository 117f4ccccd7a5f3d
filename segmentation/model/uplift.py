"""Smooth per-customer estimates of each offer's lift.

Individual outcomes are too noisy to fit a decision tree to, so the response rules are fitted to
these estimates instead.
"""

from collections.abc import Callable

import numpy as np
from scipy.stats import norm
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.preprocessing import SplineTransformer

from segmentation.common.arrays import FloatArray, IntArray, Mask

_MIN_SPLINE_DISTINCT_VALUES = 6
_DISTINCT_VALUE_SAMPLE_SIZE = 2_000
# Above this number of inputs, the regularisation grows in proportion to their number.
_BASE_PENALTY_INPUT_COUNT = 25


def add_spline_features(points: FloatArray) -> FloatArray:
    """Standardise `points`, and replace each column of many distinct values with a spline basis.

    This lets a linear model fit non-linear effects.
    """
    is_continuous = [
        len(np.unique(column[:_DISTINCT_VALUE_SAMPLE_SIZE])) >= _MIN_SPLINE_DISTINCT_VALUES
        for column in points.T
    ]
    standardized = (points - points.mean(axis=0)) / np.maximum(points.std(axis=0), 1e-12)
    if not any(is_continuous):
        return np.asarray(standardized / 2)
    transformer = SplineTransformer(n_knots=4, degree=2, knots="quantile", extrapolation="constant")
    # The jitter breaks ties, so that the quantile knots are distinct.
    jitter = np.random.default_rng(0).normal(0, 1e-6, (len(points), sum(is_continuous)))
    spline_basis = transformer.fit_transform(standardized[:, is_continuous] + jitter)
    return np.hstack([standardized[:, ~np.array(is_continuous)] / 2, spline_basis])


def _fit_linear_predictor(
    points: FloatArray, outcomes: FloatArray, *, is_rate: bool
) -> Callable[[FloatArray], FloatArray]:
    """Fit a logistic regression if `is_rate`, or else a ridge regression. Return its predictor."""
    penalty_scale = max(points.shape[1] / _BASE_PENALTY_INPUT_COUNT, 1)
    if not np.ptp(outcomes):
        return lambda new_points: np.full(len(new_points), outcomes[0])
    if is_rate:
        logistic = LogisticRegression(alpha=3 * penalty_scale, max_iter=300).fit(points, outcomes)
        return lambda new_points: logistic.predict_proba(new_points)[:, 1]
    ridge = Ridge(alpha=30 * penalty_scale).fit(points, outcomes)
    return ridge.predict  # type: ignore[no-any-return]


def estimate_lifts(
    points: FloatArray,
    spline_points: FloatArray,
    arms: IntArray,
    outcomes: FloatArray,
    training_mask: Mask,
    *,
    is_rate: bool,
) -> tuple[FloatArray, FloatArray]:
    """Fit on the rows in `training_mask`, and return every row's lifts and baseline outcome.

    Arm 0 is the control, and `spline_points` is the result of `add_spline_features`. The lifts, of
    shape (rows, offers), are the mean of a linear T-learner and a gradient-boosted R-learner. The
    baseline is the predicted outcome with all arms pooled.
    """

    def predict_outcomes(fit_mask: Mask) -> FloatArray:
        predict = _fit_linear_predictor(
            spline_points[fit_mask], outcomes[fit_mask], is_rate=is_rate
        )
        return predict(spline_points)

    arm_count = int(arms.max()) + 1
    predictions_by_arm = [
        predict_outcomes(training_mask & (arms == arm)) for arm in range(arm_count)
    ]
    baseline = predict_outcomes(training_mask)
    lifts = []
    for arm in range(1, arm_count):
        mask = training_mask & np.isin(arms, [0, arm])
        pseudo_outcomes, weights = compute_pseudo_outcomes(
            arms[mask] == arm, outcomes[mask] - baseline[mask]
        )
        booster = HistGradientBoostingRegressor(
            max_depth=3,
            learning_rate=0.04,
            max_iter=60,
            min_samples_leaf=max(int(mask.sum()) // 50, 20),
            max_bins=32,
            max_features=0.5,
            early_stopping=False,
            random_state=0,
        ).fit(points[mask], pseudo_outcomes, sample_weight=weights)
        lifts.append(
            (booster.predict(points) + predictions_by_arm[arm] - predictions_by_arm[0]) / 2
        )
    return np.column_stack(lifts), baseline


def compute_pseudo_outcomes(
    is_treated: Mask, residuals: FloatArray
) -> tuple[FloatArray, FloatArray]:
    """Return the R-learner's pseudo-outcomes and weights.

    Their weighted mean in any group of customers estimates that group's lift.
    """
    treatment_residuals = is_treated - is_treated.mean()
    return (residuals - residuals.mean()) / treatment_residuals, np.square(treatment_residuals)


def compute_calibration_slope(
    estimates: FloatArray, is_treated: Mask, residuals: FloatArray
) -> tuple[float, float]:
    """Regress the pseudo-outcomes on the out-of-fold lift `estimates`.

    Return the slope, and its one-sided p-value under the null hypothesis of a constant lift.
    """
    pseudo_outcomes, weights = compute_pseudo_outcomes(is_treated, residuals)
    x = estimates - np.average(estimates, weights=weights)
    y = pseudo_outcomes - np.average(pseudo_outcomes, weights=weights)
    sum_of_squares = weights @ np.square(x)
    if not sum_of_squares:
        return 0.0, 1.0
    slope = (weights * x) @ y / sum_of_squares
    # Each fold's noise is also in the other folds' estimates, which doubles the variance.
    standard_error = 2**0.5 * np.linalg.norm(weights * x * (y - slope * x)) / sum_of_squares
    p_value = float(norm.sf(slope / standard_error)) if standard_error else 0.0
    return float(slope), p_value
