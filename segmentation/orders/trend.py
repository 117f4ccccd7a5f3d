"""Buyers and revenue of an order log by month or quarter, and the retention of each cohort."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd
import pyarrow as pa

from segmentation.common.arrays import IntArray
from segmentation.common.database import connect_duckdb
from segmentation.common.errors import SegmentationError
from segmentation.common.formatting import format_number, quote_text
from segmentation.orders.queries import LineDisposition

TrendInterval = Literal["month", "quarter"]
_INTERVAL_MONTHS: dict[TrendInterval, int] = {"month": 1, "quarter": 3}
_MAX_MONTHLY_SPAN_DAYS = 800
_MAX_CLOSED_DAYS = 4
_COUNTED_ORDERS_QUERY = f"""SELECT customer_key, order_day, spend, is_purchase FROM _sg_orders
    WHERE disposition <= {LineDisposition.BEFORE_LOOK_BACK:d} AND order_day IS NOT NULL"""
_DAILY_REVENUE_QUERY = f"""SELECT CAST(order_day AS INT) AS day, SUM(spend) AS revenue
    FROM ({_COUNTED_ORDERS_QUERY}) GROUP BY day ORDER BY day"""
# A cohort is the period of a first purchase. `kept` counts those who bought in the previous period.
_COHORT_COUNTS_QUERY = f"""
    WITH buyer_periods AS (
        SELECT DISTINCT customer_key, period
        FROM ({_COUNTED_ORDERS_QUERY}) JOIN days ON CAST(order_day AS INT) = day
        WHERE is_purchase = 1),
    cohort_periods AS (
        SELECT period, MIN(period) OVER buyer AS cohort, LAG(period) OVER buyer AS previous
        FROM buyer_periods
        WINDOW buyer AS (PARTITION BY customer_key ORDER BY period))
    SELECT cohort, period, COUNT(*) AS buyers, COUNT(*) FILTER (previous = period - 1) AS kept
    FROM cohort_periods GROUP BY ALL"""


@dataclass(frozen=True, eq=False)
class Trend:
    """An order log's activity by calendar period.

    `periods` has a row for each period with orders. Its `whole` is false for a partial period.

    `cohorts` has a row for the first-time buyers of each period, with the share who bought again
    1, 2, ... periods later. A share is NaN if that later period is not complete.
    """

    every: TrendInterval
    periods: pd.DataFrame
    cohorts: pd.DataFrame

    @property
    def sentence(self) -> str:
        """The last complete period against a year before, or else against the previous period."""
        complete = self.periods[self.periods["whole"]]
        if len(complete):
            current = complete.iloc[-1]
            for months in (12, _INTERVAL_MONTHS[self.every]):
                start = pd.Timestamp(current["start"]) - pd.DateOffset(months=months)
                baseline = complete[complete["start"] == f"{start:%Y-%m-%d}"]
                if len(baseline):
                    return _describe_comparison(current, baseline.iloc[0])
        return f"The log has no two whole {self.every}s to compare."


def _describe_comparison(current: pd.Series, baseline: pd.Series) -> str:
    """Describe the change in revenue and in buyers between two periods, the larger one first."""

    def compute_change(metric: str) -> float:
        return float(current[metric] / baseline[metric] - 1) if baseline[metric] > 0 else 0.0

    def describe_change(metric: str) -> str:
        value = format_number(current[metric])
        if baseline[metric] <= 0:
            return f"{metric} went from {format_number(baseline[metric])} to {value}"
        change = compute_change(metric)
        if not round(change, 2):
            return f"{metric} stayed at {value}"
        return f"{metric} {'rose' if change > 0 else 'fell'} {abs(change):.0%} to {value}"

    larger, smaller = sorted(["revenue", "buyers"], key=lambda metric: -abs(compute_change(metric)))
    return (
        f"In {current['title']}, against {baseline['title']}, {describe_change(larger)}, and "
        f"{describe_change(smaller)}."
    )


def compute_trend(orders: pa.Table, as_of: int, every: TrendInterval | None = None) -> Trend:
    """Compute the trend of `orders`, from `aggregate_orders`.

    `every` defaults to "month", or to "quarter" if the orders span more than about two years.
    """
    if every not in (None, *_INTERVAL_MONTHS):
        raise SegmentationError(
            f'every must be "month" or "quarter", not {quote_text(str(every))}.',
            code="invalid_parameter",
            values={"parameter": "every", "value": every},
        )
    with connect_duckdb(_sg_orders=orders) as connection:
        daily = connection.sql(_DAILY_REVENUE_QUERY).df()
    if daily.empty:
        raise SegmentationError(
            "The order log has no included order with a date. Check its date column, statuses and "
            "filters.",
            code="no_dated_orders",
        )
    days = daily["day"].to_numpy()
    if every is None:
        every = "month" if as_of - days[0] <= _MAX_MONTHLY_SPAN_DAYS else "quarter"
    # Periods are numbered from January 1970.
    months = days.astype("datetime64[D]").astype("datetime64[M]").astype(int)
    daily["period"] = months // _INTERVAL_MONTHS[every]
    with connect_duckdb(_sg_orders=orders, days=pa.table(daily)) as connection:
        cohort_counts = connection.sql(_COHORT_COUNTS_QUERY).df()

    revenue = daily.groupby("period")["revenue"].sum().round(2)
    period_numbers = revenue.index.to_numpy()
    first_periods = cohort_counts[cohort_counts["cohort"] == cohort_counts["period"]]
    buyer_counts = _sum_by_period(cohort_counts, "buyers", period_numbers)
    previous_buyer_counts = _sum_by_period(cohort_counts, "buyers", period_numbers - 1)
    retained_counts = _sum_by_period(cohort_counts, "kept", period_numbers)
    new_counts = _sum_by_period(first_periods, "buyers", period_numbers)
    start_days = _compute_start_days(period_numbers, every)
    last_days = _compute_start_days(period_numbers + 1, every) - 1
    # A shop that closes at weekends may have no order on the first or last days of a period.
    closed_days = min(np.quantile(np.diff(days), 0.9) - 1, _MAX_CLOSED_DAYS) if len(days) > 1 else 0
    is_complete = (days[0] <= start_days + closed_days) & (as_of >= last_days - closed_days)
    periods = pd.DataFrame(
        {
            "start": np.datetime_as_string(start_days.astype("datetime64[D]")),
            "title": [_format_period_title(day, every) for day in start_days.tolist()],
            "whole": is_complete,
            "revenue": revenue.to_numpy(),
            "buyers": buyer_counts,
            "new": new_counts,
            "kept": retained_counts,
            "returned": buyer_counts - new_counts - retained_counts,
            "lapsed": previous_buyer_counts - retained_counts,
        }
    )
    last_complete_period = int(period_numbers[-1] if is_complete[-1] else period_numbers[-1] - 1)
    return Trend(every, periods, _build_cohort_table(cohort_counts, every, last_complete_period))


def _sum_by_period(counts: pd.DataFrame, column: str, period_numbers: IntArray) -> IntArray:
    """Return the sum of `column` for each of `period_numbers`, or 0 for a period with no rows."""
    sums = counts.groupby("period")[column].sum()
    return sums.reindex(period_numbers, fill_value=0).to_numpy(np.intp)


def _compute_start_days(period_numbers: IntArray, every: TrendInterval) -> IntArray:
    months = (period_numbers * _INTERVAL_MONTHS[every]).astype("datetime64[M]")
    return months.astype("datetime64[D]").astype(np.intp)


def _format_period_title(start_day: int, every: TrendInterval) -> str:
    start = pd.Timestamp(start_day, unit="D")
    period_name = start.month_name() if every == "month" else f"Q{start.quarter}"
    return f"{period_name} {start.year}"


def _build_cohort_table(
    cohort_counts: pd.DataFrame, every: TrendInterval, last_complete_period: int
) -> pd.DataFrame:
    """Build `Trend.cohorts` from the result of `_COHORT_COUNTS_QUERY`."""
    if cohort_counts.empty:
        return pd.DataFrame(columns=["cohort", "buyers"])
    cohort_counts = cohort_counts.assign(lag=cohort_counts["period"] - cohort_counts["cohort"])
    buyers_by_lag = cohort_counts.pivot_table("buyers", "cohort", "lag", "sum", fill_value=0)
    cohorts = buyers_by_lag.index.to_numpy()
    cohort_sizes = buyers_by_lag[0]
    start_days = _compute_start_days(cohorts, every).tolist()
    titles = [_format_period_title(day, every) for day in start_days]
    table = pd.DataFrame({"cohort": titles, "buyers": cohort_sizes.to_numpy()})
    retention = {
        lag: np.where(
            cohorts + lag <= last_complete_period, buyers_by_lag.get(lag, 0) / cohort_sizes, np.nan
        )
        for lag in range(1, last_complete_period - cohorts[0] + 1)
    }
    return pd.concat([table, pd.DataFrame(retention)], axis=1)
