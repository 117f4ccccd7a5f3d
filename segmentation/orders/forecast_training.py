"""Fitting a `Forecast` on an order log's earlier periods, and backtesting it on the last one."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from scipy.optimize import minimize
from scipy.special import betaln, gammaln
from sklearn.linear_model import LogisticRegression, PoissonRegressor

from segmentation.common.arrays import FloatArray
from segmentation.common.database import connect_duckdb
from segmentation.common.formatting import format_count, format_number
from segmentation.common.parallel import limit_blas_threads
from segmentation.common.progress import report_progress
from segmentation.orders.forecast import (
    Backtest,
    Forecast,
    build_forecast_query,
    build_history_aggregates,
    build_regression_terms,
)
from segmentation.orders.queries import LineDisposition, build_customers_query
from segmentation.parsing.dates import format_iso_date

MAX_DEFAULT_HORIZON_DAYS = 91
MIN_DEFAULT_HORIZON_DAYS = 45
# One horizon for the backtest, one for the training targets, and some history for the features.
MIN_HISTORY_HORIZONS = 2.25
MIN_TRAINING_BUYERS = 10
MAX_TRAINING_CUSTOMERS = 30_000
# The regressions' training cutoffs, in horizons before the as-of day. All but the first are used
# only if a full horizon of history precedes them.
_CUTOFF_HORIZONS = (1, 1.5, 2)
_DECILE_COUNT = 10
_MIN_RANK_CORRELATION = 0.1


@dataclass(frozen=True)
class ForecastFit:
    """The result of `fit_forecast`. `summary` describes the backtest, or why `forecast` is None."""

    forecast: Forecast | None
    backtest: Backtest | None
    summary: str


def fit_forecast(orders: pa.Table, as_of: int, horizon: int | None) -> ForecastFit:
    """Fit and backtest a forecast on the `orders`, from `aggregate_orders`, up to the day `as_of`.

    `horizon` is in days. If None, it is a third of the log's span, clipped to the default range.
    """
    report_progress("Fitting the forecast", 0.9)
    with connect_duckdb(all_orders=orders) as connection, limit_blas_threads():
        trainer = _ForecastTrainer(connection, as_of)
        span_days = as_of - trainer.first_day
        if not horizon:
            horizon = max(min(MAX_DEFAULT_HORIZON_DAYS, span_days // 3), MIN_DEFAULT_HORIZON_DAYS)
        if span_days < MIN_HISTORY_HORIZONS * horizon:
            span = format_count(span_days + 1, "day")
            summary = f"No forecast: {span} of orders are too few to forecast {horizon}."
            return ForecastFit(None, None, summary)
        holdout_forecast = trainer.fit(as_of - horizon, horizon)
        forecast = trainer.fit(as_of, horizon)
        if holdout_forecast is None or forecast is None:
            summary = "No forecast: too few customers came back to learn from."
            return ForecastFit(None, None, summary)
        backtest, customer_count = trainer.run_backtest(holdout_forecast, as_of - horizon)
    # Without any signal, the standard error of a rank correlation is about 1 / sqrt(n).
    if not backtest.rank_correlation > max(_MIN_RANK_CORRELATION, 3 / customer_count**0.5):
        reason = f"tried on the last {horizon} days, it did no better than the average"
        return ForecastFit(None, backtest, f"No forecast: {reason}.")
    return ForecastFit(forecast, backtest, _describe_backtest(backtest, horizon))


def _describe_backtest(backtest: Backtest, horizon: int) -> str:
    predicted_ratio = backtest.total_predicted / (backtest.total_actual or 1)
    top_decile_share = backtest.actual[-1] / (sum(backtest.actual) or 1)
    return (
        f"Tried on the {horizon} days after {format_iso_date(backtest.start)}, the forecast came "
        f"to {predicted_ratio:.0%} of what those customers spent, and its top tenth brought in "
        f"{top_decile_share:.0%} of that, {format_number(backtest.actual[-1])} each."
    )


class _ForecastTrainer:
    """Fits and backtests forecasts as of any day up to `as_of`, on a sample of the customers.

    `connection` is a DuckDB connection with the relation `all_orders`.
    """

    def __init__(self, connection: Any, as_of: int) -> None:
        self._connection = connection
        count_query = "SELECT COALESCE(MAX(customer_key), 0) + 1 FROM all_orders"
        customer_count = connection.sql(count_query).fetchall()[0][0]
        sampling_interval = math.ceil(customer_count / MAX_TRAINING_CUSTOMERS)
        connection.sql(
            "CREATE TEMP TABLE _sg_orders AS SELECT * FROM all_orders "
            f"WHERE disposition <= {LineDisposition.BEFORE_LOOK_BACK:d} AND order_day <= {as_of:d} "
            f"AND customer_key % {sampling_interval:d} = 0"
        )
        # A quantile, so that a few early outlier dates do not lengthen the history.
        first_day_query = "SELECT QUANTILE_DISC(order_day, 0.001) FROM _sg_orders"
        self.first_day = int(connection.sql(first_day_query).fetchall()[0][0] or as_of)

    def _query_snapshot(
        self, day: int, horizon: int, columns: list[str], forecast: Forecast | None = None
    ) -> FloatArray:
        """Return the SQL `columns` as of `day`, and then the spend in the next `horizon` days.

        The shape is (len(columns) + 1, customer count). Forecast columns need `forecast`.
        """
        as_of = f"{day:d}"
        if forecast:
            customers_query = build_forecast_query(forecast, as_of)
        else:
            customers_query = build_customers_query(as_of, build_history_aggregates(horizon))
        target_query = f"""SELECT customer_key, SUM(spend) AS future_spend FROM _sg_orders
            WHERE order_day > {day:d} AND order_day <= {day + horizon:d} GROUP BY customer_key"""
        snapshot = self._connection.sql(
            f"""SELECT {", ".join(columns)}, GREATEST(COALESCE(ROUND(future_spend, 6), 0), 0)
            FROM ({customers_query}) LEFT JOIN ({target_query}) USING (customer_key)
            ORDER BY customer_key"""
        ).to_arrow_table()
        values = np.array([column.cast(pa.float64()).to_numpy() for column in snapshot.columns])
        # Round, so that the result does not depend on the order in which threads sum.
        return values.round(9)

    def fit(self, day: int, horizon: int) -> Forecast | None:
        """Fit a forecast on the orders up to `day`. Return None if there are too few buyers."""
        columns = ["purchases", "tenure_days", "recency_days", "paid"]
        purchase_counts, tenure, recency, spend, _ = self._query_snapshot(day, horizon, columns)
        if np.count_nonzero(spend > 0) < MIN_TRAINING_BUYERS:
            return None
        unit = float(np.median((spend / np.maximum(purchase_counts, 1))[spend > 0]))
        latest_cutoff, *earlier_cutoffs = (day - round(lag * horizon) for lag in _CUTOFF_HORIZONS)
        cutoffs = [latest_cutoff]
        cutoffs += [cutoff for cutoff in earlier_cutoffs if cutoff - self.first_day >= horizon]
        terms = build_regression_terms(horizon, unit)
        snapshots = [self._query_snapshot(cutoff, horizon, terms) for cutoff in cutoffs]
        latest_future_spend = snapshots[0][-1]
        if np.count_nonzero(latest_future_spend) < MIN_TRAINING_BUYERS:
            return None
        repeat_counts = np.maximum(purchase_counts - 1, 0)
        parameters = _fit_bg_nbd(repeat_counts, (tenure - recency) / horizon, tenure / horizon)
        return Forecast(horizon, unit, parameters, *_fit_regressions(snapshots, unit))

    def run_backtest(self, forecast: Forecast, day: int) -> tuple[Backtest, int]:
        """Compare `forecast` as of `day` with the actual spend. Also return the customer count."""
        predicted, actual = self._query_snapshot(
            day, forecast.horizon, ["expected_spend"], forecast
        )
        deciles = np.array_split(np.argsort(predicted, kind="stable"), _DECILE_COUNT)
        ranks = pd.DataFrame({"predicted": predicted, "actual": actual}).rank().to_numpy().T
        correlation = np.corrcoef(ranks)[0, 1] if np.ptp(predicted) and np.ptp(actual) else 0
        backtest = Backtest(
            start=day,
            predicted=tuple(float(predicted[indices].mean()) for indices in deciles),
            actual=tuple(float(actual[indices].mean()) for indices in deciles),
            total_predicted=float(predicted.sum()),
            total_actual=float(actual.sum()),
            rank_correlation=float(correlation),
        )
        return backtest, len(actual)


def _fit_bg_nbd(
    repeat_counts: FloatArray, last_times: FloatArray, ages: FloatArray
) -> tuple[float, float, float, float]:
    """Return r, alpha, a and b of the BG/NBD model of Fader, Hardie and Lee.

    `last_times` and `ages` are the times from each customer's first purchase to their last one, and
    to the as-of day. The likelihood is maximized with a weak log-normal prior centred on 1.
    """
    (repeat_counts, last_times, ages), weights = np.unique(
        [repeat_counts, last_times, ages], axis=1, return_counts=True
    )
    # The terms that depend only on the repeat count `x` are computed once per distinct count.
    x, inverse = np.unique(repeat_counts, return_inverse=True)

    def compute_loss(log_parameters: FloatArray) -> float:
        r, alpha, a, b = np.exp(log_parameters)
        log_constant = gammaln(r + x) - gammaln(r) + betaln(a, b + x) - betaln(a, b)
        log_dropout_odds = np.where(x > 0, np.log(a / (b + np.maximum(x, 1) - 1)), -np.inf)
        log_active = -(r + repeat_counts) * np.log(alpha + ages)
        log_dropped = log_dropout_odds[inverse] - (r + repeat_counts) * np.log(alpha + last_times)
        log_likelihood = (
            log_constant[inverse] + r * np.log(alpha) + np.logaddexp(log_active, log_dropped)
        )
        penalty = log_parameters @ log_parameters / 18
        return float((penalty - weights @ log_likelihood) / weights.sum())

    result = minimize(compute_loss, np.zeros(4), method="L-BFGS-B", bounds=[(-9, 9)] * 4, tol=1e-7)
    r, alpha, a, b = np.exp(result.x).tolist()
    return r, alpha, a, b


def _fit_regressions(
    snapshots: list[FloatArray], unit: float
) -> tuple[tuple[float, ...], tuple[float, ...]]:
    """Return the coefficients of a logistic regression for buying, and a Poisson one for spend.

    `snapshots` come from `_query_snapshot`, the latest first. The predicted total spend is
    calibrated to the latest one.
    """
    *feature_columns, future_spend = np.hstack(snapshots)
    features = np.transpose(feature_columns)
    is_buyer = future_spend > 0
    mean = features.mean(axis=0)
    std = np.maximum(features.std(axis=0), 1e-6)
    standardized = (features - mean) / std
    mean_spend = future_spend[is_buyer].mean()

    def unscale_coefficients(slopes: FloatArray, intercept: float) -> tuple[float, ...]:
        return tuple(np.append(intercept - slopes @ (mean / std), slopes / std).tolist())

    # One synthetic non-buyer at the mean ensures two classes, even if every customer buys.
    purchase_model = LogisticRegression(alpha=1 / 0.3).fit(
        np.vstack([standardized, standardized[:1] * 0]), [*is_buyer, False]
    )
    spend_model = PoissonRegressor(alpha=0.01).fit(
        standardized[is_buyer], future_spend[is_buyer] / mean_spend
    )
    latest = standardized[: snapshots[0].shape[1]]
    predicted_total = purchase_model.predict_proba(latest)[:, 1] @ spend_model.predict(latest)
    scale = snapshots[0][-1].sum() / predicted_total
    return (
        unscale_coefficients(purchase_model.coef_[0], purchase_model.intercept_[0]),
        unscale_coefficients(spend_model.coef_, spend_model.intercept_ + np.log(scale / unit)),
    )
