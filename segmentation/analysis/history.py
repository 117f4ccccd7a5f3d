"""An order log over time: its trend, and its segment sizes at earlier dates."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date
from typing import Any

import numpy as np
import pandas as pd

from segmentation.common.errors import Answer, SegmentationError
from segmentation.common.progress import track_progress
from segmentation.model.matching import match_rows_by_id
from segmentation.model.segmented import Segmented
from segmentation.orders.trend import Trend, TrendInterval, compute_trend
from segmentation.parsing.dates import format_iso_date
from segmentation.preprocessing.rfm import prepare_rfm_table
from segmentation.schema.table import TableLike

STEP_DAYS = 91
_MAX_FLOWS = 5
_NEW_CUSTOMERS_LABEL = "Not yet customers"


def trend(
    orders: TableLike | Segmented,
    every: TrendInterval | None = None,
    *,
    as_of: date | str | None = None,
    answers: Iterable[Answer] = (),
    **choices: Any,
) -> Trend:
    """Compute an order log's buyers and revenue for `every` month or quarter.

    The keyword arguments are those of `rfm`. They are ignored if `orders` is a `Segmented`.
    """
    if isinstance(orders, Segmented):
        prepared = orders.prepared
    else:
        prepared = prepare_rfm_table(orders, as_of, answers, choices)
    if prepared.aggregated_orders is None:
        raise SegmentationError(
            "A trend needs an order log, but this table has one row per customer.",
            code="order_log_required",
        )
    return compute_trend(prepared.aggregated_orders.orders, prepared.recipe.as_of or 0, every)


@dataclass(frozen=True, eq=False)
class SegmentHistory:
    """The segment sizes at several dates, and the latest moves between segments.

    `sizes` has a row per date, in ascending order, and a column per segment title. `flows` has the
    largest moves between the last two dates, ranked by the total spend of the customers who moved.
    """

    sizes: pd.DataFrame
    flows: pd.DataFrame

    @property
    def previous_date(self) -> str | None:
        """The date that `flows` starts from, or None if there is only one date."""
        return str(self.sizes.index[-2]) if len(self.sizes) > 1 else None


def segment_history(segmented: Segmented, steps: int = 4) -> SegmentHistory:
    """Apply the current model to the order log as it was in each of the last `steps` quarters."""
    prepared, model = segmented.prepared, segmented.model
    if prepared.source_tables is None:
        raise SegmentationError(
            "A segment history needs an order log, but this table has one row per customer.",
            code="order_log_required",
        )
    as_of_day = prepared.recipe.as_of or 0
    tenure_range = prepared.table.parse_numbers("tenure_days").parsed.value_range
    first_order_day = as_of_day - np.nanmax([0, *tenure_range])
    days = [as_of_day - step * STEP_DAYS for step in range(1, steps + 1)]
    days = [day for day in days if day > first_order_day]
    sizes = {format_iso_date(as_of_day): segmented.segment_sizes}
    flows = pd.DataFrame(columns=["from", "to"])
    for day in track_progress("Segmenting earlier quarters", days):
        snapshot = model.assign_segments(model.prepare_table(*prepared.source_tables, day))
        sizes[format_iso_date(day)] = snapshot.segment_sizes
        if day == days[0]:
            flows = _compute_flows(segmented, snapshot)
    titles = [segment.title for segment in model.segments]
    return SegmentHistory(pd.DataFrame(sizes, index=titles).T.sort_index(), flows)


def _compute_flows(current: Segmented, previous: Segmented) -> pd.DataFrame:
    """Return the moves between segments with the highest total spend. Both share one model."""
    model = current.model
    id_column = current.customers.column_names[0]
    previous_rows = match_rows_by_id(current.prepared, previous.prepared, id_column)
    if previous_rows is None:
        previous_rows = np.full(len(current.table), -1)
    moves = pd.DataFrame(
        {
            "from": previous.take_segment_indices(previous_rows),
            "to": current.segment_indices,
            "total_spend": current.customers.parse_numbers("total_spend").numbers,
        }
    )
    moves = moves[(moves["from"] != moves["to"]) & (moves["to"] < model.k)]
    flows = moves.groupby(["from", "to"], as_index=False).agg(
        customers=("total_spend", "size"), total_spend=("total_spend", "sum")
    )
    flows = flows.nlargest(_MAX_FLOWS, "total_spend").round(2).reset_index(drop=True)
    names = np.array([*(segment.name for segment in model.segments), _NEW_CUSTOMERS_LABEL], object)
    return flows.assign(**{column: names[flows[column].to_numpy()] for column in ("from", "to")})
