"""The outcome rate per segment and, for a churn outcome, the revenue at risk."""

import numpy as np
import pandas as pd

from segmentation.analysis.revenue import read_revenue
from segmentation.model.segmented import Segmented


def outcome_by_segment(
    segmented: Segmented, revenue_column: str | None = None
) -> pd.DataFrame | None:
    """Return each segment's `rate` and `revenue_at_risk`, or None if the model has no outcome.

    `rate` is the observed rate. If the table records no positive outcome, it is the mean
    likelihood instead, and `is_expected` is true. `revenue_at_risk` sums revenue times churn
    probability over the customers who have not left. It is NaN without `revenue_column`, or if the
    outcome is neither churn nor retention.
    """
    model, table = segmented.model, segmented.customers
    likelihood = segmented.likelihood
    if model.outcome is None or likelihood is None:
        return None
    event = model.outcome.event
    if table.has_column(event.column):
        target = event.encode_target(table.get_column(event.column))
    else:
        target = np.full(len(likelihood), np.nan)
    is_expected = not np.nansum(target)
    revenue_at_risk = np.full(model.k, np.nan)
    if revenue_column and (event.is_churn or event.is_retention):
        churn_probability = likelihood if event.is_churn else 1 - likelihood
        has_left = target == (1 if event.is_churn else 0)
        expected_loss = np.nan_to_num(churn_probability * read_revenue(table, revenue_column))
        revenue_at_risk = segmented.sum_by_segment(expected_loss * ~has_left)
    return pd.DataFrame(
        {
            "segment": model.segment_numbers,
            "segment_name": [segment.name for segment in model.segments],
            "rate": segmented.average_by_segment(likelihood if is_expected else target),
            "revenue_at_risk": revenue_at_risk,
            "is_expected": is_expected,
        }
    )
