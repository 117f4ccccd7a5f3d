"""Formatting of command results, as text or as JSON-serializable dictionaries."""

import math
from typing import Any

import segmentation as sg
from segmentation.analysis import Drift, compute_feature_profiles
from segmentation.common.arrays import IntArray
from segmentation.common.formatting import (
    format_count,
    format_interval,
    format_list,
    format_number,
    quote_text,
)
from segmentation.model import Model, Segmented
lazy from segmentation.analysis import format_lift_table
lazy from segmentation.campaign import Evaluation

_MAX_NAME_LENGTH = 200
_MAX_LIFT_LINE_LENGTH = 1_000


def _sanitize_text(text: str, max_length: int) -> str:
    """Replace control characters and truncate, as `quote_text` does, without adding quotes."""
    return quote_text(text, max_length)[1:-1]


def format_segment_table(model: Model, sizes: IntArray, footer: str = "") -> str:
    """Format a heading, and a line per segment with its number, size, discount and name."""
    lines = [
        f"{format_count(int(sizes.sum()), 'customer')} in {format_count(model.k, 'segment')}, "
        f"by {format_list(map(quote_text, model.features))}"
    ]
    for segment, size in zip(model.segments, sizes.tolist(), strict=True):
        name = _sanitize_text(segment.name, _MAX_NAME_LENGTH)
        lines.append(f"{segment.number:>3} {size:>11,}  {segment.discount_pct:>4g}% off  {name}")
    return "\n".join([*lines, footer]).rstrip()


def format_outcome_summary(segmented: Segmented) -> str:
    """Format each segment's outcome rate or, for an uplift model, each offer's lift."""
    model = segmented.model
    outcomes = sg.outcome_by_segment(segmented)
    if model.response:
        return _format_lifts(model)
    if model.outcome is None or outcomes is None:
        return ""
    rates = (
        f"{rate:.0%} in {number}"
        for number, rate in zip(model.segment_numbers, outcomes["rate"], strict=True)
    )
    event = quote_text(model.outcome.event.description)
    qualifier = ", expected" if outcomes["is_expected"].all() else ""
    return f"{event}{qualifier}: {', '.join(rates)}. {model.outcome.summary_text}"


def _format_lifts(model: Model) -> str:
    # The first column holds the segment's title, and its number is printed instead.
    lifts = format_lift_table(model).iloc[:, 1:]
    lines = []
    for number, row in zip(model.segment_numbers, lifts.to_numpy(), strict=True):
        text = "; ".join(f"{title} {cell}" for title, cell in zip(lifts.columns, row, strict=True))
        lines.append(f"{number:>3}  {_sanitize_text(text, _MAX_LIFT_LINE_LENGTH)}")
    return "\n".join(lines)


def format_plan(plan: sg.Plan) -> str:
    """Format a plan's headline figures, assumptions and test advice, one per line."""
    headlines = (f"{title}: {format_number(value)}" for title, value in plan.headlines)
    return "\n".join(line for line in (*headlines, plan.assumptions_text, plan.test_advice) if line)


def format_campaign_results(evaluation: Evaluation) -> str:
    """Format a line per segment, and a last line with the overall result."""
    rows: list[dict[Any, Any]] = [*evaluation.table.to_dict("records"), evaluation.overall]
    return "\n".join(map(_format_result_row, rows))


def _format_result_row(row: dict[Any, Any]) -> str:
    name = _sanitize_text(row.get("segment_name", "Overall"), _MAX_NAME_LENGTH)
    text = f"{name}: {row['decision']}."
    if not row["control"]:
        return text
    lift = format_interval(row["lift_pct"], row["lift_low_pct"], row["lift_high_pct"], "%")
    text += (
        f" Extra sales {lift}, from {row['offered']:,} offered and {row['control']:,} held back."
    )
    if math.isfinite(row["extra_profit"]):
        profit = format_interval(row["extra_profit"], row["profit_low"], row["profit_high"])
        text += f" Extra profit {profit}."
    return text


def replace_non_finite(row: dict[Any, Any]) -> dict[Any, Any]:
    """Return `row` with None for NaN and infinite values, which JSON cannot represent."""
    return {
        key: None if isinstance(value, float) and not math.isfinite(value) else value
        for key, value in row.items()
    }


def _build_segment_records(model: Model, sizes: IntArray) -> list[dict[str, Any]]:
    return [
        {"segment": segment.number, "name": segment.name, "size": size}
        for segment, size in zip(model.segments, sizes.tolist(), strict=True)
    ]


def build_fit_json(segmented: Segmented, messages: list[str]) -> dict[str, Any]:
    """Build the output of `fit --json`. `messages` holds the text of the notices."""
    model = segmented.model
    records = _build_segment_records(model, segmented.segment_sizes)
    profiles = [profile for profile in compute_feature_profiles(segmented) if profile.is_number]
    for index, record in enumerate(records):
        means = {profile.name: float(profile.traits[0].means[index]) for profile in profiles}
        record["means"] = {name: None if math.isnan(mean) else mean for name, mean in means.items()}
    if (outcomes := sg.outcome_by_segment(segmented)) is not None:
        for record, rate in zip(records, outcomes["rate"].tolist(), strict=True):
            record |= replace_non_finite({"outcome_rate": rate})
    result: dict[str, Any] = {}
    if model.response:
        result["lifts"] = [replace_non_finite(row) for row in sg.lifts(model).to_dict("records")]
    return result | {
        "rows": len(segmented.table),
        "features": model.features,
        "k": model.k,
        "natural_k": model.natural_k,
        "wcss": model.wcss,
        "elbow": [{"k": k, "wcss": wcss} for k, wcss in enumerate(model.elbow.wcss, 1)],
        "elbow_is_estimate": model.elbow.estimated,
        "segments": records,
        "verdict": sg.verdict(segmented).level,
        "notices": messages,
    }


def build_label_json(drift: Drift, messages: list[str]) -> dict[str, Any]:
    """Build the output of `label --json`. `messages` holds the text of the notices."""
    return {
        "rows": drift.row_count,
        "segments": _build_segment_records(drift.model, drift.sizes),
        "needs_refit": drift.needs_refit,
        "drift": [str(shift) for shift in drift.shifts if shift.is_significant],
        "notices": messages,
    }


def build_results_json(evaluation: Evaluation, messages: list[str]) -> dict[str, Any]:
    """Build the output of `results --json`. `messages` holds the text of the notices."""
    return {
        "segments": [replace_non_finite(row) for row in evaluation.table.to_dict("records")],
        "overall": replace_non_finite(evaluation.overall),
        "interim": evaluation.is_interim,
        "notices": messages,
    }
