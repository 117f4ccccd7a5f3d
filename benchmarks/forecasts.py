"""Backtests on order logs: fit up to a cutoff date, and score against the spend after it."""

import os
import warnings
from collections.abc import Iterator
from contextlib import redirect_stdout, suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np
import numpy.typing as npt
import pandas as pd
from scipy.stats import spearmanr
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.model_selection import KFold, cross_val_predict

import segmentation as sg
from benchmarks.markdown_table import print_header, print_row
from benchmarks.synthetic_data import BENCHMARK_SEED
from segmentation.common.arrays import FloatArray
from segmentation.orders.aggregation import aggregate_orders
from segmentation.orders.order_lines import parse_order_lines
from segmentation.schema.table import Table

# The file name in the corpus, the cutoff date and the forecast horizon in days.
_PUBLIC_LOGS = [
    ("cdnow.txt", "1998-02-14", 136),
    ("online_retail.csv.gz", "2011-09-07", 93),
    ("grocer.csv.gz", "2017-10-02", 91),
]
# The arguments of `simulate_order_log`, by the log's name.
_GENERATED_LOG_ARGUMENTS = {
    "monthly": (3_000, 700, 35, 500, 1),
    "rare": (8_000, 1_000, 240, 700, 1),
    "regular": (1_000, 450, 20, 250, 4),
}
_GENERATED_HORIZON_DAYS = 91
_GENERATED_START_DATE = pd.Timestamp("2022-01-01")
_MAX_ORDERS_PER_CUSTOMER = 200
# The ten conventional RFM segments. Rows are recency quintiles, least recent first, and columns
# are frequency quintiles, least frequent first.
_RFM_GRID = np.array(
    [[0, 0, 1, 1, 2], [0, 0, 1, 1, 2], [3, 3, 4, 5, 5], [6, 8, 8, 5, 5], [7, 8, 8, 9, 9]]
)


class BacktestCase(NamedTuple):
    """An order log, to be fitted up to `cutoff` and scored on the next `horizon_days`."""

    name: str
    order_log: pd.DataFrame
    cutoff: pd.Timestamp
    horizon_days: int


def simulate_order_log(
    customer_count: int,
    day_count: int,
    mean_interval_days: int,
    mean_lifetime_days: int,
    regularity: int,
) -> pd.DataFrame:
    """Generate an order log in which purchase rate, lifetime and order value vary by customer.

    `regularity` is the gamma shape of the intervals between a customer's orders: 1 gives a
    Poisson process, and higher values give more even intervals.
    """
    rng = np.random.default_rng(BENCHMARK_SEED)
    per_customer = (customer_count, 1)
    per_order = (customer_count, _MAX_ORDERS_PER_CUSTOMER)
    relative_rates = rng.gamma(1.2, 1 / 1.2, per_customer)
    intervals = rng.gamma(regularity, mean_interval_days / regularity / relative_rates, per_order)
    days_since_first_order = intervals.cumsum(axis=1) - intervals[:, :1]
    order_days = days_since_first_order + rng.uniform(0, day_count, per_customer)
    lifetime_days = rng.exponential(mean_lifetime_days * rng.gamma(2, 0.5, per_customer))
    is_observed = (days_since_first_order <= lifetime_days) & (order_days < day_count)
    amounts = rng.lognormal(3.5, 0.7, per_customer) * rng.lognormal(0, 0.5, per_order)
    customer_indices, _ = np.nonzero(is_observed)
    date_offsets = pd.to_timedelta(order_days[is_observed].astype(int), "D")
    return pd.DataFrame(
        {
            "customer_id": [f"C{index}" for index in customer_indices],
            "order_date": _GENERATED_START_DATE + date_offsets,
            "amount": amounts[is_observed].round(2),
        }
    )


def iter_backtest_cases() -> Iterator[BacktestCase]:
    """Yield the public logs, if SEGMENTATION_CORPUS is set, and then the generated logs."""
    if corpus_directory := os.environ.get("SEGMENTATION_CORPUS"):
        for file_name, cutoff_date, horizon_days in _PUBLIC_LOGS:
            order_log = sg.read_table(Path(corpus_directory) / "orders" / file_name)
            yield BacktestCase(file_name, order_log, pd.Timestamp(cutoff_date), horizon_days)
    for name, arguments in _GENERATED_LOG_ARGUMENTS.items():
        order_log = simulate_order_log(*arguments)
        cutoff = order_log["order_date"].max() - pd.Timedelta(days=_GENERATED_HORIZON_DAYS)
        yield BacktestCase(f"generated, {name}", order_log, cutoff, _GENERATED_HORIZON_DAYS)


def _compute_segment_r2(future_spend: FloatArray, labels: npt.ArrayLike) -> float:
    """Return the between-segment share of the variance of log(1 + `future_spend`)."""
    log_spend = pd.Series(np.log1p(future_spend))
    segment_means = log_spend.groupby(np.asarray(labels)).transform("mean")
    return float(segment_means.var() / log_spend.var())


def _compute_supervised_r2(customers: pd.DataFrame, future_spend: FloatArray) -> float:
    """Return the cross-validated R² of boosted trees trained on log(1 + `future_spend`)."""
    regressor = HistGradientBoostingRegressor(max_depth=3, learning_rate=0.05, random_state=0)
    features = customers[["recency_days", "order_count", "total_spend", "tenure_days"]]
    log_spend = np.log1p(future_spend)
    folds = KFold(5, shuffle=True, random_state=0)
    predictions = cross_val_predict(regressor, features.astype(float), log_spend, cv=folds)
    return float(1 - np.mean((log_spend - predictions) ** 2) / log_spend.var())


def _assign_rfm_segments(customers: pd.DataFrame) -> npt.ArrayLike:
    """Return each customer's segment in `_RFM_GRID`."""
    recency_quintiles, frequency_quintiles = (
        pd.qcut(customers[column].rank(method="first"), 5, labels=False)
        for column in ("recency_days", "order_count")
    )
    return _RFM_GRID[4 - recency_quintiles, frequency_quintiles]


def _predict_bg_nbd_spend(
    order_log: pd.DataFrame, model: sg.Model, customer_count: int, horizon_days: int
) -> FloatArray:
    """Predict each customer's spend over `horizon_days` with BG/NBD and Gamma-Gamma models.

    The log is parsed with `model`'s recipe, so that both forecasts use the same orders.
    """
    from lifetimes import BetaGeoFitter, GammaGammaFitter
    from lifetimes.utils import ConvergenceError

    aggregation = model.recipe.summing
    assert aggregation is not None
    as_of = model.recipe.as_of or 0
    table = Table.from_frame(order_log)
    order_lines = parse_order_lines(aggregation.log, table, np.zeros(len(table), np.uint8), as_of)
    orders = aggregate_orders(aggregation.log, order_lines, as_of).to_pandas()
    included_orders = orders.query("disposition == 0")
    customer_keys = np.sort(included_orders["customer_key"].unique())
    assert len(customer_keys) == customer_count

    # A customer's purchases on one day count as one transaction.
    purchases = included_orders.query("is_purchase == 1")
    transactions = purchases.groupby(["customer_key", "order_day"])["spend"].sum().reset_index()
    day_stats = transactions.groupby("customer_key")["order_day"].agg(["size", "min", "max"])
    day_stats = day_stats.reindex(customer_keys)
    repeat_transactions = transactions[transactions.duplicated("customer_key")]
    monetary_values = repeat_transactions.groupby("customer_key")["spend"].mean()
    monetary_values = monetary_values.reindex(customer_keys).fillna(0)
    frequencies = (day_stats["size"] - 1).fillna(0)
    # In BG/NBD, recency is the time from the first transaction to the last.
    recency_weeks = (day_stats["max"] - day_stats["min"]).fillna(0) / 7
    tenure_weeks = (as_of - day_stats["min"]).fillna(0) / 7
    is_repeat_buyer = (frequencies > 0) & (monetary_values > 0)

    with warnings.catch_warnings(action="ignore"):
        # Use the smallest penalty with which the fit converges.
        for penalty in (0.001, 0.01, 0.1):
            with suppress(ConvergenceError), redirect_stdout(None):
                count_model = BetaGeoFitter(penalty).fit(frequencies, recency_weeks, tenure_weeks)
                break
        value_model = GammaGammaFitter(0).fit(
            frequencies[is_repeat_buyer], monetary_values[is_repeat_buyer]
        )
        expected_counts = count_model.conditional_expected_number_of_purchases_up_to_time(
            horizon_days / 7, frequencies, recency_weeks, tenure_weeks
        )
        expected_spend = expected_counts * value_model.conditional_expected_average_profit(
            frequencies, monetary_values
        )
    return np.asarray(np.nan_to_num(expected_spend), np.float64)


def _compute_future_spend(
    order_log: pd.DataFrame, customers: pd.DataFrame, end_date: pd.Timestamp
) -> FloatArray:
    """Return the increase in each customer's `total_spend` up to `end_date`, clipped at 0."""
    final_rfm = sg.rfm(order_log, as_of=end_date.date())
    final_totals = final_rfm.set_index(final_rfm.columns[0])["total_spend"]
    aligned_totals = final_totals.reindex(customers.iloc[:, 0]).to_numpy(float)
    increases = aligned_totals - customers["total_spend"].to_numpy(float)
    return np.asarray(np.maximum(increases, 0).round(2))


def benchmark_forecasts(_directory: Path) -> None:
    """Print how well the segments and the forecast predict future spend, against baselines."""
    print_header(
        "Log",
        "K",
        "R², segments",
        "R², RFM grid",
        "R², supervised",
        "Segments ÷ supervised",
        "Rank correlation",
        "Rank correlation, BG/NBD",
        "MAE",
        "MAE, BG/NBD",
        "Expected ÷ actual",
    )
    for name, order_log, cutoff, horizon_days in iter_backtest_cases():
        model = sg.fit(order_log, as_of=cutoff.date(), horizon=horizon_days)
        segmented = model.apply(order_log, as_of=cutoff.date())
        customers = segmented.to_labeled_frame()
        end_date = cutoff + pd.Timedelta(days=horizon_days)
        future_spend = _compute_future_spend(order_log, customers, end_date)
        segment_r2 = _compute_segment_r2(future_spend, customers["segment"])
        rfm_grid_r2 = _compute_segment_r2(future_spend, _assign_rfm_segments(customers))
        supervised_r2 = _compute_supervised_r2(customers, future_spend)
        product_forecast = customers["expected_spend"].to_numpy(float)
        bg_nbd_forecast = _predict_bg_nbd_spend(
            order_log, segmented.model, len(customers), horizon_days
        )
        forecasts = (product_forecast, bg_nbd_forecast)
        print_row(
            name,
            segmented.model.k,
            *(f"{r2:.3f}" for r2 in (segment_r2, rfm_grid_r2, supervised_r2)),
            f"{segment_r2 / supervised_r2:.0%}",
            *(f"{spearmanr(forecast, future_spend).statistic:.3f}" for forecast in forecasts),
            *(f"{np.abs(forecast - future_spend).mean():.2f}" for forecast in forecasts),
            f"{product_forecast.sum() / future_spend.sum():.2f}",
        )


def benchmark_lifecycle_stages(_directory: Path) -> None:
    """Print how many inactive top spenders, and how many recent buyers, are in lapsed segments.

    A customer is inactive after three times the log's median interval between orders. A recent
    buyer ordered within one such interval, clipped to between 30 and 90 days.
    """
    print_header(
        "Log",
        "Inactive top spenders",
        "Share in lapsed segments",
        "Recent buyers in lapsed segments",
    )
    for name, order_log, cutoff, _ in iter_backtest_cases():
        model = sg.fit(order_log, as_of=cutoff.date())
        customers = model.label(order_log, as_of=cutoff.date())
        aggregation = model.recipe.summing
        assert aggregation is not None
        median_interval_days = aggregation.usual_gap or 0
        is_lapsed = customers["segment_name"].str.contains("Slipping|Lost")
        is_top_spender = customers["total_spend"] >= customers["total_spend"].quantile(0.8)
        is_inactive = customers["recency_days"] > 3 * median_interval_days
        is_recent_buyer = customers["recency_days"] <= np.clip(median_interval_days, 30, 90)
        is_inactive_top_spender = is_top_spender & is_inactive
        print_row(
            name,
            int(is_inactive_top_spender.sum()),
            f"{is_lapsed[is_inactive_top_spender].mean():.0%}",
            int(is_lapsed[is_recent_buyer].sum()),
        )
