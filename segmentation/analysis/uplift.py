"""The lift table and the cumulative gains curve of a past experiment."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from segmentation.common.arrays import FloatArray
from segmentation.common.errors import SegmentationError
from segmentation.model.model import Model
from segmentation.model.response import Lift, ResponseModel
from segmentation.model.segmented import Segmented


def _require_response_model(model: Model) -> ResponseModel:
    if model.response is None:
        raise SegmentationError(
            "This segmentation has no lifts, because it was not fitted on a past test. Fit it with "
            "`group`, `held_back` and `outcome`.",
            code="past_test_required",
        )
    return model.response


def lifts(model: Model) -> pd.DataFrame:
    """Return a row per segment and offer, with the measured lift and its 95% interval."""
    response = _require_response_model(model)
    rows = []
    for segment in model.segments:
        for lift in response.lifts:
            if lift.rule == segment.rule:
                estimate, low, high = lift.measured or (np.nan, np.nan, np.nan)
                rows.append(
                    {
                        "segment": segment.number,
                        "segment_name": segment.name,
                        "offer": lift.offer,
                        "customers": lift.customers,
                        "lift": estimate,
                        "low": low,
                        "high": high,
                        "expected_lift": lift.expected,
                        "is_chosen": lift.offer == segment.offer,
                    }
                )
    return pd.DataFrame(rows)


def format_lift_table(model: Model) -> pd.DataFrame:
    """Format the measured lifts for display, with a row per segment and a column per offer."""
    response = _require_response_model(model)

    def format_cell(lift: Lift) -> str:
        if lift.measured is None:
            return "insufficient data"
        estimate, low, high = map(response.format_lift, lift.measured)
        # Show the unit only after the estimate.
        return f"{estimate} ({low.split()[0]} to {high.split()[0]})"

    rows = []
    for segment in model.segments:
        cells = [format_cell(lift) for lift in response.lifts if lift.rule == segment.rule]
        rows.append([segment.title, *cells, segment.offer_description])
    offer_headers = (f"Lift: {offer}" for offer in response.offers)
    return pd.DataFrame(rows, columns=["Segment", *offer_headers, "Gets"])


@dataclass(frozen=True, eq=False)
class GainsCurve:
    """Cumulative contacts and profit, from 0, as each segment in turn gets its best offer.

    `single_offer_profit` is the profit from sending the best single offer to every customer.
    """

    segment_titles: list[str]
    cumulative_contacts: FloatArray
    cumulative_profit: FloatArray
    single_offer_profit: float


def compute_gains_curve(segmented: Segmented) -> GainsCurve:
    """Rank the segments by expected profit per contact, and accumulate their measured profit.

    Suppressed customers are not counted. A lift with no measurement uses its expected value.
    """
    model = segmented.model
    response = _require_response_model(model)
    sizes = segmented.sum_by_segment(~segmented.get_suppressed_mask())

    def compute_measured_profit(lift: Lift) -> float:
        return response.compute_contact_profit(lift.measured[0] if lift.measured else lift.expected)

    best_lifts = {
        index: best_lift
        for index, segment in enumerate(model.segments)
        if (best_lift := response.get_best_lift(segment.rule))
    }
    order = sorted(
        best_lifts, key=lambda index: -response.compute_contact_profit(best_lifts[index].expected)
    )
    profits = [sizes[index] * compute_measured_profit(best_lifts[index]) for index in order]
    profit_by_offer = dict.fromkeys(response.offers, 0.0)
    for segment, size in zip(model.segments, sizes, strict=True):
        for lift in response.lifts:
            if lift.rule == segment.rule:
                profit_by_offer[lift.offer] += size * compute_measured_profit(lift)
    return GainsCurve(
        segment_titles=[model.segments[index].title for index in order],
        cumulative_contacts=np.cumsum([0, *sizes[order]]),
        cumulative_profit=np.cumsum([0, *profits]),
        single_offer_profit=max(profit_by_offer.values()),
    )
