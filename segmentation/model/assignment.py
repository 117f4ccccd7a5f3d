"""Assignment of rows to segments.

A row goes to the nearest cluster of the first rule that it matches. Merges and splits are then
applied in order.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from segmentation.clustering.distances import (
    NearestCenters,
    compute_squared_distances,
    find_nearest_centers,
    split_row_blocks,
)
from segmentation.common.arrays import FloatArray, IntArray, Mask, split_into_blocks
from segmentation.common.parallel import map_parallel
from segmentation.features.matrix import FeatureMatrix
from segmentation.model.merge_split import Merge, SegmentChange, compute_merge_groups
from segmentation.model.rules import SegmentRule, list_rule_keys
from segmentation.model.segment import Segment

# Lookup table for `confidence_pct`. The last entry, NaN, is for unassigned rows.
CONFIDENCE_VALUES = np.append(np.arange(101) / 100, np.nan)
_BLOCK_ROW_COUNT = 16_384


@dataclass(frozen=True, eq=False)
class SegmentAssignment:
    """Each row's segment, distance to its cluster's centre and confidence.

    `segment_indices` is 0-based among the K segments, and K for an unassigned row.
    """

    segment_indices: IntArray
    center_distances: FloatArray
    confidence_pct: IntArray
    segment_sizes: IntArray

    @property
    def confidence(self) -> FloatArray:
        """1 at a segment's centre, 0 halfway to the next centre, and NaN for an unassigned row."""
        return np.asarray(CONFIDENCE_VALUES[self.confidence_pct])

    def broadcast_to_rows(self, segment_values: Iterable[Any], fill_value: Any) -> Any:
        """Return the value of each row's segment, or `fill_value` for an unassigned row."""
        return np.array([*segment_values, fill_value]).take(self.segment_indices)

    def take_segment_indices(self, row_indices: IntArray) -> IntArray:
        """Return the segment index of each of `row_indices`, or K where the row index is -1."""
        unassigned_index = np.uint8(len(self.segment_sizes))
        return np.asarray(np.append(self.segment_indices, unassigned_index)[row_indices])

    def sum_by_segment(self, values: FloatArray | Mask) -> FloatArray:
        """Sum the per-row `values` within each segment, ignoring unassigned rows."""
        sums = np.bincount(self.segment_indices, values, minlength=len(self.segment_sizes) + 1)
        return sums[:-1].astype(np.float64)

    def average_by_segment(self, values: FloatArray) -> FloatArray:
        """Return each segment's mean of the non-NaN `values`, or NaN if it has none."""
        counts = self.sum_by_segment(~np.isnan(values))
        return self.sum_by_segment(np.nan_to_num(values)) / np.where(counts, counts, np.nan)


@dataclass(frozen=True, eq=False)
class RuleAssignment:
    """Each row's first matching rule. `rule_indices` is `len(rules)` where none matches."""

    rules: Sequence[SegmentRule]
    rule_indices: IntArray

    def get_single_segment_mask(self) -> Mask:
        """Return a mask of the rows whose rule determines their segment without any feature."""
        is_single_segment = np.array([*(rule.is_single_segment for rule in self.rules), False])
        return is_single_segment[self.rule_indices]


def get_cluster_rule_indices(clusters: Sequence[Segment], rules: Sequence[SegmentRule]) -> IntArray:
    """Return each cluster's index in `rules`, or `len(rules)` for a cluster with no rule."""
    rule_keys = list_rule_keys(rules)
    return np.array([rule_keys.index(cluster.rule) for cluster in clusters])


def assign_rows(
    matrix: FeatureMatrix,
    clusters: Sequence[Segment],
    changes: Sequence[SegmentChange],
    segment_numbers: Sequence[int],
    rule_assignment: RuleAssignment,
) -> SegmentAssignment:
    """Assign the rows of `matrix` to segments, in parallel blocks.

    `segment_numbers` are the sorted numbers of the segments that remain after `changes`.
    """
    row_count = matrix.table_row_count
    k = len(segment_numbers)
    centers = np.array([cluster.centre for cluster in clusters])
    cluster_rule_indices = get_cluster_rule_indices(clusters, rule_assignment.rules)
    segment_indices = np.full(row_count, k, np.uint8)
    center_distances = np.full(row_count, np.nan)
    confidence_pct = np.full(row_count, len(CONFIDENCE_VALUES) - 1, np.uint8)

    def assign_block(rows: slice | IntArray) -> IntArray:
        """Fill in the output arrays for `rows`, and return their count per segment."""
        points = matrix.scale_rows(rows)
        nearest = _find_nearest_centers_by_rule(
            points, rule_assignment.rule_indices[rows], centers, cluster_rule_indices
        )
        block_indices, confidence = nearest.center_indices, nearest.confidence
        if changes:
            numbers, confidence = _apply_changes(
                points, nearest, clusters, changes, cluster_rule_indices
            )
            block_indices = np.searchsorted(segment_numbers, numbers)
        segment_indices[rows] = block_indices
        center_distances[rows] = np.sqrt(nearest.squared_distances)
        confidence_pct[rows] = np.rint(100 * confidence)
        return np.bincount(block_indices, minlength=k)

    if rule_assignment.rules:
        # A single-segment rule also assigns the rows in which every feature is blank.
        is_assignable = rule_assignment.get_single_segment_mask()
        if matrix.kept_mask is not None:
            is_assignable &= matrix.kept_mask
        is_assignable[matrix.to_table_indices(slice(None))] = True
        has_cluster = np.isin(rule_assignment.rule_indices, cluster_rule_indices)
        row_indices = np.flatnonzero(is_assignable & has_cluster)
        blocks = [
            row_indices[block] for block in split_into_blocks(len(row_indices), _BLOCK_ROW_COUNT)
        ]
        block_counts = map_parallel(assign_block, [block for block in blocks if len(block)])
    else:
        block_counts = map_parallel(
            lambda block: assign_block(matrix.to_table_indices(block)), split_row_blocks(matrix)
        )
    segment_sizes = sum(block_counts, np.zeros(k, np.intp))
    return SegmentAssignment(segment_indices, center_distances, confidence_pct, segment_sizes)


def _find_nearest_centers_by_rule(
    points: FloatArray,
    point_rule_indices: IntArray,
    centers: FloatArray,
    center_rule_indices: IntArray,
) -> NearestCenters:
    """Find each point's nearest centre among the centres with the same rule index."""
    if (center_rule_indices == center_rule_indices[0]).all():
        return find_nearest_centers(points, centers)
    center_indices = np.zeros(len(points), np.uint8)
    squared_distances, second_squared_distances = np.zeros((2, len(points)))
    for rule_index in np.unique(point_rule_indices):
        rows = np.flatnonzero(point_rule_indices == rule_index)
        candidate_indices = np.flatnonzero(center_rule_indices == rule_index)
        nearest = find_nearest_centers(points[rows], centers[candidate_indices])
        center_indices[rows] = candidate_indices[nearest.center_indices]
        squared_distances[rows] = nearest.squared_distances
        second_squared_distances[rows] = nearest.second_squared_distances
    return NearestCenters(center_indices, squared_distances, second_squared_distances)


def _apply_changes(
    points: FloatArray,
    nearest: NearestCenters,
    clusters: Sequence[Segment],
    changes: Sequence[SegmentChange],
    cluster_rule_indices: IntArray,
) -> tuple[IntArray, FloatArray]:
    """Return each point's segment number and confidence after the merges and splits.

    A boundary between two merged clusters does not lower the confidence.
    """
    cluster_numbers = [cluster.number for cluster in clusters]
    merge_groups = np.array(compute_merge_groups(cluster_numbers, changes))
    is_merged_cluster = np.bincount(merge_groups)[merge_groups] > 1
    merged_rows = np.flatnonzero(is_merged_cluster[nearest.center_indices])
    merged_cluster_indices = nearest.center_indices[merged_rows]

    # For these rows, the second-nearest centre is in another merge group of the same rule.
    centers = np.array([cluster.centre for cluster in clusters])
    distances = compute_squared_distances(points[merged_rows], centers)
    distances[merge_groups[:, None] == merge_groups[merged_cluster_indices]] = np.inf
    distances[cluster_rule_indices[:, None] != cluster_rule_indices[merged_cluster_indices]] = (
        np.inf
    )
    second_squared_distances = nearest.second_squared_distances.copy()
    second_squared_distances[merged_rows] = distances.min(axis=0)
    confidence = NearestCenters(
        nearest.center_indices, nearest.squared_distances, second_squared_distances
    ).confidence

    segment_numbers = np.array(cluster_numbers)[nearest.center_indices]
    for change in changes:
        if isinstance(change, Merge):
            segment_numbers[segment_numbers == change.gone] = change.kept
        elif len(rows := np.flatnonzero(segment_numbers == change.kept)):
            sides = find_nearest_centers(points[rows], np.array([change.stay, change.leave]))
            segment_numbers[rows[sides.center_indices == 1]] = change.new
            confidence[rows] = np.minimum(confidence[rows], sides.confidence)
    return segment_numbers, confidence
