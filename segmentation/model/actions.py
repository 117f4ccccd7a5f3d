"""Adjustments to the suggested offers, for a model with a churn outcome or a past experiment."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from segmentation.common.arrays import IntArray
from segmentation.model.outcome import OutcomeModel
from segmentation.model.response import ResponseModel
from segmentation.model.segment import Segment
from segmentation.naming.suggestions import Suggestion
from segmentation.naming.traits import compute_numeric_trait
from segmentation.schema.table import Table

# A segment is at risk from this multiple of the overall churn probability.
_MIN_RISK_RATIO = 1.2


def apply_uplift_offers(
    suggestions: Sequence[Suggestion], segments: Sequence[Segment], response: ResponseModel
) -> list[Suggestion]:
    """Give each segment its best offer in the experiment, or none if that is unprofitable."""
    recommendations = (response.recommend_offer(segment.rule) for segment in segments)
    return [
        replace(suggestion, action="tested", offer=offer, reason=reason)
        for suggestion, (offer, reason) in zip(suggestions, recommendations, strict=True)
    ]


def apply_churn_actions(
    suggestions: Sequence[Suggestion],
    outcome: OutcomeModel,
    table: Table,
    row_indices: IntArray,
    segment_indices: IntArray,
) -> list[Suggestion]:
    """Suggest a retention offer for the segments at risk of churn, and no discount for the rest.

    `segment_indices` has the segment of each of the `row_indices` of `table`. The suggestions are
    unchanged unless the outcome is churn or retention.
    """
    event = outcome.event
    if not (event.is_churn or event.is_retention):
        return list(suggestions)
    likelihood = outcome.predict_likelihood(table, row_indices)
    churn_probability = likelihood if event.is_churn else 1 - likelihood
    risk = compute_numeric_trait("", churn_probability, segment_indices, len(suggestions))
    if risk is None:
        return list(suggestions)
    adjusted = []
    for suggestion, segment_risk in zip(suggestions, np.nan_to_num(risk.means), strict=True):
        reason = (
            f"Their chance of leaving is {segment_risk:.0%}, "
            f"against {risk.overall_mean:.0%} for everyone."
        )
        if segment_risk >= _MIN_RISK_RATIO * risk.overall_mean:
            adjusted.append(replace(suggestion, action="retain", reason=reason))
        elif suggestion.action != "perk":
            adjusted.append(replace(suggestion, action="reminder", reason=reason))
        else:
            adjusted.append(suggestion)
    return adjusted
