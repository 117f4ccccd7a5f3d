"""RFM and forecast metrics for a single customer whose totals are entered by hand."""

import numpy as np
import pyarrow as pa

from segmentation.common.database import connect_duckdb
from segmentation.common.errors import SegmentationError
from segmentation.orders.forecast import FORECAST_COLUMNS, Forecast, build_forecast_query
from segmentation.orders.queries import LineDisposition
from segmentation.schema.orders.log_mapping import RFM_COLUMNS

MAX_ORDER_COUNT = 100_000


def estimate_customer_metrics(
    forecast: Forecast | None,
    *,
    recency_days: float,
    tenure_days: float,
    order_count: float,
    total_spend: float,
) -> dict[str, float | None]:
    """Return the RFM and forecast columns, assuming evenly spaced orders of equal amounts."""
    if not 1 <= order_count <= MAX_ORDER_COUNT:
        raise SegmentationError(
            f"order_count must be from 1 to {MAX_ORDER_COUNT:,}, not {order_count:,g}.",
            code="invalid_parameter",
            values={"parameter": "order_count", "value": order_count, "limit": MAX_ORDER_COUNT},
        )
    if not recency_days >= 0:
        raise SegmentationError(
            f"recency_days must be 0 or more, not {recency_days:,g}: an order cannot be in the "
            "future.",
            code="invalid_parameter",
            values={"parameter": "recency_days", "value": recency_days},
        )
    row_count = round(order_count)
    days_ago = np.linspace(recency_days, max(tenure_days, recency_days), row_count).round()
    orders = pa.table(
        {
            "order_day": -days_ago,
            "customer_key": np.full(row_count, 0),
            "disposition": np.full(row_count, LineDisposition.INCLUDED.value),
            "is_purchase": np.full(row_count, 1),
            "spend": np.full(row_count, total_spend / row_count),
        }
    )
    metrics = (*RFM_COLUMNS, *FORECAST_COLUMNS)
    with connect_duckdb(_sg_orders=orders) as connection:
        query = f"SELECT {', '.join(metrics)} FROM ({build_forecast_query(forecast, '0')})"
        return dict(zip(metrics, connection.sql(query).fetchall()[0], strict=True))
