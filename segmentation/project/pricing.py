"""Resolving a project's cost assumptions, and storing the evaluations that supply measured lift."""

import math
from dataclasses import replace
from typing import Any

import pandas as pd

from segmentation.analysis.revenue import guess_revenue_column, has_revenue_column
from segmentation.campaign.assumptions import Assumptions, is_lifetime_total, parse_period_days
from segmentation.campaign.evidence import OfferEvidence, evidence_for
from segmentation.campaign.results import Evaluation
from segmentation.model.model import Model
from segmentation.model.segmented import Segmented
from segmentation.project.state import CampaignEntry, ProjectState, StoredEvaluation


def resolve_assumptions(state: ProjectState, segmented: Segmented) -> Assumptions:
    """Return the stored assumptions, with the revenue column and each segment's lift filled in.

    The revenue column is None unless its period is known.
    """
    assumptions = state.assumptions
    column = assumptions.revenue_column
    if not (column and has_revenue_column(segmented.customers, column)):
        column = suggest_revenue_column(state, segmented)
    if column and not (assumptions.revenue_days or parse_period_days(column)):
        column = None
    assumed_lifts = state.active_snapshot.expected_sales if state.active_snapshot else {}
    measured_lifts = tuple(
        evidence.measured_lift
        for evidence in collect_evidence(state, segmented.model)
        if evidence.measured_lift
    )
    return replace(
        assumptions,
        revenue_column=column,
        extra_sales_by_segment=assumed_lifts,
        measured=measured_lifts,
    )


def suggest_revenue_column(state: ProjectState, segmented: Segmented) -> str | None:
    """Guess the column of spend per period, preferring a header that names its period.

    Return None if there is none, or if revenue comes from an average or from an order log.
    """
    if state.assumptions.average_revenue is not None or segmented.prepared.aggregated_orders:
        return None
    numeric_fields = [
        field
        for field in segmented.customers.infer_schema().fields
        if field.format.decimal and not is_lifetime_total(field.name)
    ]
    fields_with_period = [field for field in numeric_fields if parse_period_days(field.name)]
    return guess_revenue_column(fields_with_period) or guess_revenue_column(numeric_fields)


def collect_evidence(state: ProjectState, model: Model) -> list[OfferEvidence]:
    """Pool the project's campaign results for each segment's current offer."""
    evaluations = [
        evaluation
        for entry in state.evaluated_campaigns
        if (evaluation := restore_evaluation(entry))
    ]
    return evidence_for(model, evaluations, state.assumptions.margin_pct)


def to_stored_evaluation(evaluation: Evaluation) -> StoredEvaluation:
    """Convert `evaluation` to its JSON-compatible form, with None for NaN and infinity."""
    rows: list[dict[Any, Any]] = [*evaluation.table.to_dict("records"), evaluation.overall]
    stored_rows = tuple(
        {
            str(name): None if isinstance(value, float) and not math.isfinite(value) else value
            for name, value in row.items()
        }
        for row in rows
    )
    return StoredEvaluation(
        rows=stored_rows,
        is_spend=evaluation.is_spend,
        notices=tuple(evaluation.notices),
        is_interim=evaluation.is_interim,
        days=evaluation.days,
    )


def restore_evaluation(entry: CampaignEntry) -> Evaluation | None:
    """Return the campaign's stored evaluation, with NaN for None, or None if it has none."""
    stored = entry.judgement
    if stored is None:
        return None
    *segment_rows, overall_row = (
        {name: math.nan if value is None else value for name, value in row.items()}
        for row in stored.rows
    )
    return Evaluation(
        table=pd.DataFrame(segment_rows),
        overall=overall_row,
        is_spend=stored.is_spend,
        absent_count=0,
        unknown_id_count=0,
        notices=list(stored.notices),
        offers=entry.terms.offers,
        is_interim=stored.is_interim,
        days=stored.days,
    )
