"""Pooling the finished tests of each segment's offer into a proposal to keep, stop or retest it."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

from segmentation.campaign.assumptions import MeasuredLift
from segmentation.campaign.economics import break_even_pct
from segmentation.campaign.experiment import (
    DECISION_KEEP,
    DECISION_NO_CONTROL,
    DECISION_NOT_SENT,
    DECISION_STOP,
    LIFT_COLUMNS,
)
from segmentation.campaign.lift import pool_ratio_intervals
from segmentation.campaign.record import SegmentOffer
from segmentation.campaign.results import Evaluation
from segmentation.model.model import Model
from segmentation.model.segment import Segment

PROPOSAL_TEST_AGAIN = "test again"


@dataclass(frozen=True)
class OfferEvidence:
    """The pooled result of the tests of one segment's offer.

    `lift_pct` is the estimate and the bounds of its 95% interval. `proposal` is "keep", "stop" or
    "test again".
    """

    segment: Segment
    test_count: int
    lift_pct: tuple[float, ...]
    proposal: str

    @property
    def measured_lift(self) -> MeasuredLift | None:
        """The lift for costing the next campaign, or None if the tests were inconclusive."""
        estimate_pct = self.lift_pct[0]
        if self.proposal == PROPOSAL_TEST_AGAIN or not math.isfinite(estimate_pct):
            return None
        return MeasuredLift(
            self.segment.number,
            self.segment.discount_pct,
            self.segment.offer,
            round(estimate_pct, 1),
        )


def evidence_for(
    model: Model, evaluations: Iterable[Evaluation], margin_pct: float
) -> list[OfferEvidence]:
    """Pool the finished tests of each segment's current offer. Untested segments are omitted."""
    tests = [
        (offer, row)
        for evaluation in evaluations
        if not evaluation.is_interim
        for offer, row in zip(evaluation.offers, evaluation.table.to_dict("records"), strict=True)
        if row["decision"] not in (DECISION_NO_CONTROL, DECISION_NOT_SENT)
    ]
    evidence = []
    for segment in model.segments:
        rows = [row for offer, row in tests if _is_current_offer(offer, segment)]
        if not rows:
            continue
        intervals = []
        for row in rows:
            estimate, lower, upper = (1 + row[column] / 100 for column in LIFT_COLUMNS)
            intervals.append((estimate, lower, upper))
        lift_pct = tuple(100 * (ratio - 1) for ratio in pool_ratio_intervals(intervals))
        if len(rows) > 1:
            proposal = _choose_proposal(lift_pct, break_even_pct(segment.discount_pct, margin_pct))
        elif rows[0]["decision"] in (DECISION_KEEP, DECISION_STOP):
            proposal = rows[0]["decision"]
        else:
            proposal = PROPOSAL_TEST_AGAIN
        evidence.append(OfferEvidence(segment, len(rows), lift_pct, proposal))
    return evidence


def _is_current_offer(offer: SegmentOffer, segment: Segment) -> bool:
    """Return whether the recorded `offer` went to `segment` and equals its current offer."""
    if (offer.discount_pct, offer.offer) != (segment.discount_pct, segment.offer):
        return False
    if offer.lineage and segment.lineage:
        return offer.lineage == segment.lineage
    # Older records have no lineage.
    return (offer.number, offer.name) == (segment.number, segment.name)


def _choose_proposal(lift_pct: tuple[float, ...], break_even_lift_pct: float) -> str:
    """Propose to keep or stop an offer only if its interval excludes the break-even lift."""
    _, lower_pct, upper_pct = lift_pct
    if lower_pct > break_even_lift_pct:
        return DECISION_KEEP
    if upper_pct < break_even_lift_pct:
        return DECISION_STOP
    return PROPOSAL_TEST_AGAIN


def apply_proposal(model: Model, evidence: OfferEvidence) -> Model:
    """Remove the offer, or keep it as a user override so that no suggestion replaces it."""
    segment = evidence.segment
    if evidence.proposal == DECISION_STOP:
        return model.with_offer(segment.number, discount_pct=0, offer="")
    return model.with_offer(segment.number, discount_pct=segment.discount_pct, offer=segment.offer)
