"""Aggregation of order logs into customer metrics, with forecasts, products, stages and trends."""

lazy from segmentation.orders.aggregation import describe_amount_formula
lazy from segmentation.orders.forecast import FORECAST_COLUMNS
lazy from segmentation.orders.manual_entry import estimate_customer_metrics
lazy from segmentation.orders.trend import Trend, TrendInterval

__all__ = [
    "FORECAST_COLUMNS",
    "Trend",
    "TrendInterval",
    "describe_amount_formula",
    "estimate_customer_metrics",
]
