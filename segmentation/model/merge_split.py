"""Merges and splits of segments. Neither reassigns the members of any other segment."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from segmentation.clustering.distances import find_nearest_centers
from segmentation.common.arrays import FloatArray
from segmentation.common.errors import SegmentationError
from segmentation.common.formatting import format_count
from segmentation.model.segment import Segment
lazy from segmentation.clustering.kmeans import fit_with_restarts
lazy from segmentation.clustering.weighted_sample import draw_sample

MAX_SEGMENT_CHANGES = 200
MIN_ROWS_TO_SPLIT = 10
_SPLIT_SAMPLE_SIZE = 15_000


@dataclass(frozen=True)
class Merge:
    """A merge of segment number `gone` into segment number `kept`."""

    kind: Literal["merge"]
    kept: int
    gone: int


@dataclass(frozen=True)
class Split:
    """A split of segment number `kept` between two centres, in scaled units.

    The members that are nearer to `leave` than to `stay` form segment number `new`.
    """

    kind: Literal["split"]
    kept: int
    new: int
    stay: tuple[float, ...]
    leave: tuple[float, ...]


SegmentChange = Merge | Split


def compute_final_segment_numbers(
    cluster_numbers: Sequence[int], changes: Sequence[SegmentChange]
) -> list[int]:
    """Return the sorted segment numbers that remain after `changes`.

    Raise `ValueError` if a change refers to a missing segment, or creates an existing one.
    """
    numbers = set(cluster_numbers)
    for change in changes:
        if isinstance(change, Merge) and change.kept in numbers and change.gone in numbers:
            numbers.remove(change.gone)
        elif isinstance(change, Split) and change.kept in numbers and change.new not in numbers:
            numbers.add(change.new)
        else:
            raise ValueError(
                f"the {change.kind} of segment {change.kept} is inconsistent with the segment "
                f"numbers {sorted(numbers)}"
            )
    return sorted(numbers)


def renumber_change(change: SegmentChange, new_numbers: Mapping[int, int]) -> SegmentChange:
    """Return `change` with its segment numbers mapped through `new_numbers`."""
    if isinstance(change, Merge):
        return replace(change, kept=new_numbers[change.kept], gone=new_numbers[change.gone])
    return replace(change, kept=new_numbers[change.kept], new=new_numbers[change.new])


def compute_merge_groups(
    cluster_numbers: Sequence[int], changes: Sequence[SegmentChange]
) -> list[int]:
    """Return a group number for each cluster. Clusters that were merged share theirs."""
    groups = list(cluster_numbers)
    for change in changes:
        if isinstance(change, Merge):
            groups = [change.kept if group == change.gone else group for group in groups]
    return groups


def compute_wcss_increase(first: Segment, second: Segment) -> float:
    """Return the increase in WCSS from merging two segments (Ward's criterion)."""
    squared_distance = float(np.square(np.subtract(first.centre, second.centre)).sum())
    return squared_distance * first.size * second.size / (first.size + second.size or 1)


def merge_segments(target: Segment, source: Segment) -> Segment:
    """Return `target` with the centre, size and radius of both segments, and a new lineage."""
    if target.number == source.number:
        raise SegmentationError(
            f"Segment {target.number} cannot be merged with itself. Choose two different segments.",
            code="merge_with_itself",
            values={"segment": target.number},
        )
    size = target.size + source.size
    if not size:
        raise SegmentationError(
            "Both segments are empty, so there is nothing to merge.", code="merge_of_empty_segments"
        )
    center = np.average([target.centre, source.centre], axis=0, weights=[target.size, source.size])
    wcss = (
        target.size * target.radius**2
        + source.size * source.radius**2
        + compute_wcss_increase(target, source)
    )
    merged = replace(target, centre=tuple(center.tolist()), size=size, radius=(wcss / size) ** 0.5)
    return merged.with_new_lineage()


def _fit_split_centers(segment: Segment, points: FloatArray, seed: int) -> FloatArray:
    """Fit two centres to a segment's scaled `points`. The larger cluster's centre is first."""
    if len(points) < MIN_ROWS_TO_SPLIT:
        raise SegmentationError(
            f"Segment {segment.number} has {format_count(len(points), 'customer')} in this table; "
            f"a split needs at least {MIN_ROWS_TO_SPLIT}.",
            code="too_few_rows_to_split",
            values={
                "segment": segment.number,
                "row_count": len(points),
                "limit": MIN_ROWS_TO_SPLIT,
            },
        )
    sample = draw_sample(points, seed).downsample(_SPLIT_SAMPLE_SIZE, seed)
    if len(sample) <= 1:
        raise SegmentationError(
            f"Segment {segment.number} cannot be split: its customers have identical features.",
            code="split_of_identical_rows",
            values={"segment": segment.number},
        )
    solution = fit_with_restarts(sample, 2, seed, start_count=5)
    cluster_sizes = np.bincount(solution.labels, sample.weights, minlength=2)
    return solution.centers[np.argsort(-cluster_sizes, kind="stable")]


def _build_child_segment(parent: Segment, number: int, points: FloatArray, size: int) -> Segment:
    """Return a copy of `parent` with the centre and radius of `points`."""
    center = points.mean(axis=0)
    radius = float(np.square(points - center).sum(axis=1).mean() ** 0.5)
    return replace(
        parent, number=number, centre=tuple(center.tolist()), size=max(size, 1), radius=radius
    )


def split_segment(
    parent: Segment, points: FloatArray, new_number: int, seed: int
) -> tuple[Segment, Segment, Split]:
    """Split `parent` by its members' scaled `points`. Return both children and the change.

    The larger child comes first and keeps the parent's number. The smaller gets `new_number`, and
    inherits neither the story nor the name override.
    """
    centers = _fit_split_centers(parent, points, seed)
    moved_mask = find_nearest_centers(points, centers).center_indices == 1
    moved_size = round(parent.size * float(moved_mask.mean()))
    larger = _build_child_segment(
        parent, parent.number, points[~moved_mask], parent.size - moved_size
    )
    smaller = _build_child_segment(parent, new_number, points[moved_mask], moved_size)
    inherited_fields = tuple(field for field in parent.typed if field not in ("name", "story"))
    smaller = replace(smaller, typed=inherited_fields, story="")
    change = Split(
        "split",
        kept=parent.number,
        new=new_number,
        stay=tuple(centers[0].tolist()),
        leave=tuple(centers[1].tolist()),
    )
    return larger.with_new_lineage(), smaller.with_new_lineage(), change
