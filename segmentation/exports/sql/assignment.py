"""Assigning each row to a segment in SQL: its rule, the nearest center, then merges and splits."""

from collections.abc import Sequence
from dataclasses import dataclass

from sqlglot import exp

from segmentation.exports.sql.operators import (
    build_greatest,
    build_least,
    build_lookup,
    chain_terms,
    divide_doubles,
    subtract_constant,
)
from segmentation.exports.sql.stages import Stages
from segmentation.model.assignment import get_cluster_rule_indices
from segmentation.model.merge_split import Merge, Split, compute_merge_groups
from segmentation.model.model import Model
from segmentation.preprocessing.sql_templates import build_call, build_case, build_sql, to_literal

# The squared distance to a center that a row cannot be assigned to. SQL has no portable infinity.
_UNREACHABLE = 1e250


@dataclass(frozen=True)
class Assignment:
    """A row's segment number (NULL if it has none), squared distance and unrounded confidence."""

    segment: exp.Expr
    squared_distance: exp.Expr
    confidence: exp.Expr


def assign_segments(
    stages: Stages,
    model: Model,
    point: Sequence[exp.Expr],
    is_unassigned: exp.Expr,
    rule_index: exp.Expr | None,
) -> Assignment:
    """Add the stages that assign the scaled `point`, as `assign_rows` does.

    `rule_index` is the index of the first rule that a row meets, or None if `model` has no rules.
    """
    numbers = [cluster.number for cluster in model.clusters]
    distances = []
    for cluster, owner in zip(
        model.clusters, get_cluster_rule_indices(model.clusters, model.rules), strict=True
    ):
        distance = _build_squared_distance(point, cluster.centre)
        if rule_index is not None:
            distance = build_case([(rule_index.neq(int(owner)), _UNREACHABLE)], distance)
        distances.append(stages.add_column("distances", f"dist_{cluster.number}", distance))
    least_distance = build_least(distances, stages.dialect)
    nearest = stages.add_column("nearest", "min_dist", least_distance)
    # A tie goes to the first cluster.
    nearest_number = build_lookup(least_distance, zip(distances, numbers, strict=True))
    segment = build_case([(is_unassigned, exp.null())], nearest_number)
    segment = stages.add_column("nearest", "segment", segment)
    # The border between two merged clusters does not lower the confidence.
    family_by_number = dict(zip(numbers, compute_merge_groups(numbers, model.changes), strict=True))
    rivals = []
    for number, distance in zip(numbers, distances, strict=True):
        members = [n for n in numbers if family_by_number[n] == family_by_number[number]]
        is_member = segment.isin(*members) if members[1:] else segment.eq(number)
        rivals.append(exp.If(this=is_member, true=to_literal(_UNREACHABLE), false=distance.copy()))
    runner_up = stages.add_column("runner_up", "next_dist", build_least(rivals, stages.dialect))
    assignment = Assignment(segment, nearest, _build_confidence(nearest, runner_up))
    for change in model.changes:
        assignment = _apply_change(stages, assignment, change, point)
    return assignment


def _build_squared_distance(point: Sequence[exp.Expr], center: Sequence[float]) -> exp.Expr:
    differences = (subtract_constant(z, c) for z, c in zip(point, center, strict=True))
    return chain_terms(exp.Add, (build_call("POWER", difference, 2) for difference in differences))


def _build_confidence(nearest: exp.Expr, runner_up: exp.Expr) -> exp.Expr:
    ratio = divide_doubles(nearest, build_sql("NULLIF($x, 0)", x=runner_up))
    return build_sql("1 - SQRT(COALESCE($ratio, 1))", ratio=ratio)


def _apply_change(
    stages: Stages, before: Assignment, change: Merge | Split, point: Sequence[exp.Expr]
) -> Assignment:
    if isinstance(change, Merge):
        merged = build_lookup(before.segment, [(change.gone, change.kept)], before.segment)
        segment = stages.add_column("changed", "merged_segment", merged)
        return Assignment(segment, before.squared_distance, before.confidence)
    stay, leave = (
        stages.add_column(
            "distances", f"split_{change.new}", _build_squared_distance(point, center), suffix
        )
        for center, suffix in [(change.stay, "old_dist"), (change.leave, "new_dist")]
    )
    farther = build_greatest([stay, leave], stages.dialect)
    split_confidence = _build_confidence(build_least([stay, leave], stages.dialect), farther)
    lower_confidence = build_least([before.confidence, split_confidence], stages.dialect)
    confidence = build_lookup(before.segment, [(change.kept, lower_confidence)], before.confidence)
    is_leaving = before.segment.eq(change.kept).and_(leave < stay)
    segment = build_case([(is_leaving, change.new)], before.segment)
    return Assignment(
        stages.add_column("changed", "split_segment", segment),
        before.squared_distance,
        stages.add_column("changed", "split_confidence", confidence),
    )
