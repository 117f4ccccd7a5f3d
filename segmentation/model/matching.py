"""Matching of a new model's segments to a previous model's, to carry over names and offers."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import count

import numpy as np
from scipy.optimize import linear_sum_assignment

from segmentation.clustering.overlap import build_contingency_table
from segmentation.common.arrays import FloatArray, IntArray
from segmentation.common.errors import Notice, SegmentationError
from segmentation.common.formatting import format_list, quote_text
from segmentation.features.categorical import CategoryFeature
from segmentation.features.matrix import Feature, FeatureMatrix, get_dimension_slices
from segmentation.features.numeric import NumberFeature
from segmentation.model.assignment import assign_rows
from segmentation.model.model import Model
from segmentation.model.rules import get_stage_key
from segmentation.model.segment import Segment, make_unique_segment_name
from segmentation.naming.suggestions import Suggestion
from segmentation.parsing.headers import normalize_header, normalize_text
from segmentation.parsing.ids import find_id_indices
from segmentation.preprocessing.prepared_table import PreparedTable
from segmentation.schema.parse_results import ParseResult
from segmentation.schema.parsers import ParsedColumn
from segmentation.schema.roles import MAJORITY_SHARE

MATCHING_SAMPLE_SIZE = 20_000
_NEW_SEGMENT_PREFIX = "New: "

# An old segment that is divided in two or three matches its largest fragment, if that has this
# share of the old members (recall), and they make up this share of the fragment (precision).
_MIN_FRAGMENT_RECALL = 0.3
_MIN_FRAGMENT_PRECISION = 0.8

# The units are taken to have changed if converting them back passes three tests.
# The mean distance to the centres shrinks by this factor:
_MIN_DISTANCE_IMPROVEMENT = 1.1
# It is then within this factor of the root mean square distance in training:
_MAX_TRAINING_DISTANCE_RATIO = 1.25
# The segment shares are within this total variation distance of those in training:
_MAX_SHARE_VARIATION = 0.15


def rescale_centers(
    model: Model, features: Sequence[Feature], segments: Sequence[Segment]
) -> FloatArray:
    """Convert the centres of `segments` from the scale of `model` to that of `features`.

    The conversion goes through the original units. The result has a row per segment, with NaN in
    the dimensions of the features that `model` lacks.
    """
    sources = {
        normalize_header(feature.name): (feature, dimensions)
        for feature, dimensions in zip(
            model.inputs, get_dimension_slices(model.inputs), strict=True
        )
    }
    centers = np.array([segment.centre for segment in segments])
    target_slices = get_dimension_slices(features)
    rescaled = np.full((target_slices[-1].stop, len(centers)), np.nan)
    for feature, dimensions in zip(features, target_slices, strict=True):
        source, source_dimensions = sources.get(normalize_header(feature.name), (None, slice(0)))
        values = centers.T[source_dimensions]
        if isinstance(feature, NumberFeature) and isinstance(source, NumberFeature):
            feature.write_scaled_values(rescaled[dimensions], source.inverse_transform(values[0]))
        elif isinstance(feature, CategoryFeature) and isinstance(source, CategoryFeature):
            by_level = {level.key: row for level, row in zip(source.levels, values, strict=True)}
            rows = [by_level.get(level.key, np.zeros(len(centers))) for level in feature.levels]
            rescaled[dimensions] = np.array(rows) / source.factor * feature.factor
    return rescaled.T


def match_rows_by_id(
    current: PreparedTable, previous: PreparedTable, id_column: str | None
) -> IntArray | None:
    """Return, for each row of `current`, the index of the row of `previous` with its id, or -1.

    Return None if either table lacks `id_column`, or if no id matches.
    """
    if id_column is None:
        return None
    if not (current.table.has_column(id_column) and previous.table.has_column(id_column)):
        return None
    previous_rows = find_id_indices(
        current.table.get_column(id_column).normalize_ids(),
        previous.table.get_column(id_column).normalize_ids(),
    )
    return previous_rows if (previous_rows >= 0).any() else None


def find_previous_segment_indices(
    old_model: Model,
    current: PreparedTable,
    row_indices: IntArray,
    previous: PreparedTable | None,
) -> IntArray:
    """Return the index in `old_model` of the segment of each of the `row_indices` of `current`.

    The index is `old_model.k` where it is unknown. Rows are looked up by id in `previous`, the old
    model's table. Failing that, `old_model` assigns the current rows, allowing for changed units.
    """
    if previous:
        previous_rows = match_rows_by_id(current, previous, old_model.id_column)
        if previous_rows is not None:
            old_assignment = old_model.assign_segments(previous)
            return old_assignment.take_segment_indices(previous_rows[row_indices])
    try:
        sample = current.take_rows(row_indices)
        matrix = old_model.assign_segments(sample).matrix
    except SegmentationError:
        return np.full(len(row_indices), old_model.k, np.uint8)

    rule_assignment = old_model.assign_rules(sample)
    original, converted = (
        assign_rows(
            variant,
            old_model.clusters,
            old_model.changes,
            old_model.segment_numbers,
            rule_assignment,
        )
        for variant in (matrix, _convert_to_training_units(matrix))
    )
    # The appended 0 keeps the mean defined if no row is assigned.
    original_distance = np.nanmean(np.append(original.center_distances, 0))
    converted_distance = np.nanmean(np.append(converted.center_distances, 0))
    training_distance = np.sqrt(old_model.wcss / old_model.training_row_count)
    converted_shares = converted.segment_sizes / max(int(converted.segment_sizes.sum()), 1)
    training_shares = [
        segment.size / old_model.training_row_count for segment in old_model.segments
    ]
    has_changed_units = (
        original_distance > _MIN_DISTANCE_IMPROVEMENT * converted_distance
        and converted_distance < _MAX_TRAINING_DISTANCE_RATIO * training_distance
        and np.abs(converted_shares - training_shares).sum() / 2 < _MAX_SHARE_VARIATION
    )
    assignment = converted if has_changed_units else original
    # Outliers are taken to be customers who were not in the training table.
    is_outlier = assignment.center_distances > old_model.reach
    return np.where(is_outlier, np.uint8(old_model.k), assignment.segment_indices)


def _convert_to_training_units(matrix: FeatureMatrix) -> FeatureMatrix:
    """Scale or shift each numeric column, so that its range matches the training range."""
    columns = []
    for feature, column in zip(matrix.features, matrix.columns, strict=True):
        values = column.numbers[~np.isnan(column.numbers)]
        if isinstance(feature, NumberFeature) and len(values) and len(feature.edges) > 1:
            current_range = np.quantile(values, [0.02, 0.98])
            training_range = np.array([feature.edges[0], feature.edges[-1]])
            # Apply only one of the two. Together they would also map a group of new customers
            # onto a group that it replaced.
            factor = abs(training_range).sum() / (abs(current_range).sum() or 1)
            shift = (training_range - current_range).mean()
            factor_error = abs(current_range * factor - training_range).sum()
            shift_error = abs(current_range + shift - training_range).sum()
            if factor_error <= shift_error:
                column = ParseResult(ParsedColumn(column.numbers * factor))
            else:
                column = ParseResult(ParsedColumn(column.numbers + shift))
        columns.append(column)
    return replace(matrix, columns=tuple(columns))


def match_segments_by_overlap(
    old_indices: IntArray, new_indices: IntArray, old_k: int, new_k: int
) -> dict[int, int]:
    """Map new segment indices to old ones, one to one, where they share most of their members.

    `old_indices` and `new_indices` are the segment indices of the same rows in the two models.
    """
    # The last row and column count the unassigned rows.
    overlap = build_contingency_table(new_indices, old_indices, (new_k + 1, old_k + 1))[:-1, :-1]
    recall = overlap / np.maximum(overlap.sum(axis=0, keepdims=True), 1)
    precision = overlap / np.maximum(overlap.sum(axis=1, keepdims=True), 1)
    is_main_source = overlap == overlap.max(axis=1, keepdims=True)
    is_pure_fragment = (recall >= _MIN_FRAGMENT_RECALL) & (precision >= _MIN_FRAGMENT_PRECISION)
    is_match = ((recall > MAJORITY_SHARE) & is_main_source) | is_pure_fragment
    pairs = zip(*linear_sum_assignment(overlap * is_match, maximize=True), strict=True)
    return {
        int(new_index): int(old_index)
        for new_index, old_index in pairs
        if is_match[new_index, old_index]
    }


def match_segments_by_rule(
    new_model: Model, old_model: Model, overlap_matches: dict[int, int]
) -> dict[int, int]:
    """Map new segment indices to old ones with the same rule, or else by `overlap_matches`.

    Customers are expected to move between lifecycle stages, so if both models have stages, the
    segments are matched by centre distance and not by membership.
    """
    both_have_stages = new_model.has_stages and old_model.has_stages
    single_segment_keys = {
        rule.key for rule in (*new_model.rules, *old_model.rules) if rule.is_single_segment
    }
    old_keys = [segment.rule for segment in old_model.segments]
    new_keys = [segment.rule for segment in new_model.segments]
    distances = compute_center_distances(new_model, old_model)
    matches: dict[int, int] = {}
    for rule_key in dict.fromkeys(new_keys):
        new_indices = [index for index, key in enumerate(new_keys) if key == rule_key]
        if rule_key in single_segment_keys or both_have_stages:
            old_indices = [index for index, key in enumerate(old_keys) if key == rule_key]
            rows, columns = linear_sum_assignment(distances[np.ix_(new_indices, old_indices)])
            for row, column in zip(rows, columns, strict=True):
                matches[new_indices[row]] = old_indices[column]
        else:
            for new_index in new_indices:
                old_index = overlap_matches.get(new_index)
                if old_index is not None and old_keys[old_index] not in single_segment_keys:
                    matches[new_index] = old_index
    return matches


def compute_center_distances(new_model: Model, old_model: Model) -> FloatArray:
    """Return the squared distances of shape (new K, old K), over the features in both models."""
    old_centers = rescale_centers(old_model, new_model.inputs, old_model.segments)
    return np.asarray(np.nansum(np.square(new_model.centers[:, None] - old_centers), axis=2))


def inherit_segment_settings(
    new_segment: Segment,
    old_segment: Segment,
    suggestion: Suggestion,
    *,
    has_same_features: bool,
    is_refit: bool,
) -> Segment:
    """Return `new_segment` with the number, offer and name of `old_segment`.

    A name that the user did not set is kept only while its claims hold. Outside a refit, so is
    such an offer.
    """
    is_name_valid = (
        has_same_features
        and not old_segment.name.startswith(_NEW_SEGMENT_PREFIX)
        and bool(old_segment.claims)
        and suggestion.valid_claims.issuperset(old_segment.claims)
    )
    segment = replace(
        old_segment,
        centre=new_segment.centre,
        size=new_segment.size,
        radius=new_segment.radius,
        rule=new_segment.rule,
        is_new=False,
    )
    if suggestion.action == "tested" or not old_segment.size:
        return segment.with_suggestion(suggestion)
    if is_refit and not is_name_valid:
        name = segment.with_suggestion(suggestion).name
        segment = replace(segment, name=name, claims=suggestion.claims)
    if is_name_valid or is_refit:
        return segment.with_suggested_reason(suggestion)
    return segment.with_suggestion(suggestion)


def transfer_segment_settings(
    new_model: Model,
    old_model: Model,
    matches: dict[int, int],
    suggestions: Sequence[Suggestion],
    *,
    is_refit: bool,
) -> list[Segment]:
    """Return the segments of `new_model`, in order, with the settings of their old matches.

    `matches` maps new segment indices to old ones. In a refit, an unmatched segment starts with no
    offer, unless a stage or a rule defines its purpose.
    """
    new_features = set(map(normalize_header, new_model.features))
    old_features = set(map(normalize_header, old_model.features))
    new_event = new_model.outcome.event if new_model.outcome else None
    old_event = old_model.outcome.event if old_model.outcome else None
    # A different outcome needs different actions, so it counts as a change of features.
    has_same_features = new_features == old_features and (is_refit or new_event == old_event)
    segments = {
        new_index: inherit_segment_settings(
            new_model.segments[new_index],
            old_model.segments[old_index],
            suggestions[new_index],
            has_same_features=has_same_features,
            is_refit=is_refit,
        )
        for new_index, old_index in matches.items()
    }

    inherited_numbers = {segment.number for segment in segments.values()}
    unused_numbers = (number for number in count(1) if number not in inherited_numbers)
    control_pct = max(segment.control_pct for segment in old_model.segments)
    distances = compute_center_distances(new_model, old_model)
    for index, segment in enumerate(new_model.segments):
        if index in matches:
            continue
        segment = replace(segment, number=next(unused_numbers), control_pct=control_pct)
        if is_refit and (segment.rule or new_model.has_stages):
            segment = _inherit_stage_offer(segment, old_model, distances[index])
        elif is_refit:
            name = _NEW_SEGMENT_PREFIX + segment.name
            segment = replace(segment, name=name, discount_pct=0.0, offer="", is_new=True)
        segments[index] = segment

    # When names collide, one that the user set has priority, and then a matched segment's.
    priority_order = sorted(
        segments, key=lambda index: ("name" not in segments[index].typed, index not in matches)
    )
    used_names: list[str] = []
    for index in priority_order:
        name = segments[index].name
        if normalize_text(name) in map(normalize_text, used_names):
            name = make_unique_segment_name(suggestions[index].name, used_names)
        segments[index] = replace(segments[index], name=name)
        used_names.append(name)
    return [segments[index] for index in range(new_model.k)]


def _inherit_stage_offer(segment: Segment, old_model: Model, distances: FloatArray) -> Segment:
    """Copy the user's discount and offer from the nearest old segment of the same stage.

    `distances` are from `segment` to each segment of `old_model`.
    """
    stage_key = get_stage_key(segment.rule)
    same_stage_indices = [
        index
        for index, old_segment in enumerate(old_model.segments)
        if get_stage_key(old_segment.rule) == stage_key
    ]
    if not (same_stage_indices and old_model.has_stages):
        return segment
    nearest_index = min(same_stage_indices, key=lambda index: distances[index])
    overrides = old_model.segments[nearest_index].overrides
    return segment.with_overrides(
        {field: value for field, value in overrides.items() if field in ("discount_pct", "offer")}
    )


def build_refit_notices(new_model: Model, old_model: Model) -> list[Notice]:
    """Report the segments that a refit added, and those that it removed."""
    notices = []
    if added := [segment for segment in new_model.segments if segment.is_new]:
        titles = format_list([quote_text(segment.title) for segment in added])
        notices.append(
            Notice(
                "refit",
                f"No earlier segment matches the customers of {titles}. Check the offer.",
                code="segments_added",
                values={"segments": [segment.number for segment in added]},
            )
        )
    kept_numbers = {segment.number for segment in new_model.segments if not segment.is_new}
    if removed := [segment for segment in old_model.segments if segment.number not in kept_numbers]:
        titles = format_list([quote_text(segment.title) for segment in removed])
        notices.append(
            Notice(
                "refit",
                f"No longer found: {titles}.",
                code="segments_removed",
                values={"segments": [segment.number for segment in removed]},
            )
        )
    return notices
