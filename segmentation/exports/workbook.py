"""Export of a whole segmentation as one Excel workbook."""

import io

import numpy as np
import pandas as pd

from segmentation.analysis.profiles import compute_column_profiles, portraits, summary
from segmentation.campaign.assumptions import Assumptions
from segmentation.campaign.planning import plan
from segmentation.common.formatting import format_number
from segmentation.exports.methodology import describe_methodology
from segmentation.exports.sheet_columns import build_customer_sheet, build_generated_sheet
from segmentation.io.xlsx_writer import validate_sheet_row_count, write_sheets
from segmentation.model.segmented import Segmented


def workbook(
    segmented: Segmented,
    assumptions: Assumptions | None = None,
    *,
    labelled: pd.DataFrame | None = None,
) -> bytes:
    """Return an xlsx file with the sheets Assignments, Summary, Offers and Method.

    Costs are included only with `assumptions`. `labelled` holds the rows of the Assignments sheet:
    the labelled frame, which is the default, or a subset of it.
    """
    validate_sheet_row_count(len(segmented.table))
    profiles = compute_column_profiles(segmented)
    campaign_plan = plan(segmented, assumptions)
    # The summary's last row covers all customers, and has no story and no offer.
    summary_table = summary(segmented, profiles).assign(story=[*portraits(segmented, profiles), ""])
    offers = summary_table.iloc[:-1][
        ["segment", "segment_name", "customers", "discount_pct", "offer"]
    ]
    if segmented.model.has_control_group:
        offers["control_pct"] = [segment.control_pct for segment in segmented.model.segments]
    if campaign_plan.costs is not None:
        costs = campaign_plan.costs.round(2).replace(np.inf, np.nan)
        costs["can_pay"] = np.where(costs["break_even_pct"].isna(), "never", "yes")
        offers = offers.join(costs[costs.columns.difference(offers.columns, sort=False)])
    labelled = segmented.to_labeled_frame() if labelled is None else labelled
    method_rows = [
        *((title, format_number(value)) for title, value in campaign_plan.headlines),
        *describe_methodology(segmented, campaign_plan),
    ]
    customers = segmented.customers
    if len(labelled) < len(customers):
        customers = customers.take_rows(customers.frame.index.get_indexer(labelled.index))
    sheets = {
        "Assignments": build_customer_sheet(customers.with_extended_frame(labelled)),
        "Summary": build_generated_sheet(summary_table),
        "Offers": build_generated_sheet(offers),
        "Method": build_generated_sheet(pd.DataFrame(method_rows, columns=["Item", "Detail"])),
    }
    buffer = io.BytesIO()
    write_sheets(sheets, buffer)
    return buffer.getvalue()
