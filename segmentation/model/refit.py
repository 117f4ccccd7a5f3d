"""Transfer of a previous model's merges, splits, names and offers to a new fit."""

from contextlib import suppress
from dataclasses import replace

from segmentation.common.errors import SegmentationError
from segmentation.model import matching
from segmentation.model.merge_split import Merge
from segmentation.model.model import Model
from segmentation.model.segmented import Segmented
from segmentation.preprocessing.prepared_table import PreparedTable
from segmentation.schema.consent.rules import merge_rules


def match_previous_segments(
    segmented: Segmented, old_model: Model, old_table: PreparedTable | None, *, is_refit: bool
) -> Model:
    """Return the model of `segmented`, with the settings of the matching segments of `old_model`.

    `old_table` is the old model's training table, or None if that is unavailable or is the table
    of `segmented`.
    """
    if old_model.changes and segmented.model.fitted_k == old_model.fitted_k:
        segmented = _replay_changes(segmented, old_model, old_table)
    model = segmented.model
    matches = _match_segments(segmented, old_model, old_table)
    segments = matching.transfer_segment_settings(
        model, old_model, matches, segmented.build_suggestions(), is_refit=is_refit
    )
    id_column = model.id_column
    if old_model.has_control_group and segmented.customers.has_column(str(old_model.id_column)):
        id_column = old_model.id_column
    if id_column is None:
        segments = [replace(segment, control_pct=0.0) for segment in segments]
    model = replace(
        model,
        id_column=id_column,
        control_seed=old_model.control_seed,
        contact_rules=merge_rules(model.contact_rules, old_model.contact_rules),
    ).with_renumbered_segments(segments)
    if is_refit:
        refit_notices = matching.build_refit_notices(model, old_model)
        model = replace(model, notices=(*model.notices, *refit_notices))
    return model


def _match_segments(
    segmented: Segmented, old_model: Model, old_table: PreparedTable | None
) -> dict[int, int]:
    """Map the segment indices of `segmented` to those of their matches in `old_model`."""
    model = segmented.model
    if model.has_stages and old_model.has_stages:
        return matching.match_segments_by_rule(model, old_model, {})
    row_indices = segmented.sample_row_indices(matching.MATCHING_SAMPLE_SIZE)
    old_indices = matching.find_previous_segment_indices(
        old_model, segmented.prepared, row_indices, old_table
    )
    overlap_matches = matching.match_segments_by_overlap(
        old_indices, segmented.segment_indices[row_indices], old_model.k, model.k
    )
    return matching.match_segments_by_rule(model, old_model, overlap_matches)


def _replay_changes(
    segmented: Segmented, old_model: Model, old_table: PreparedTable | None
) -> Segmented:
    """Repeat each merge and split of `old_model` whose segments have a match in the new fit."""
    model = segmented.model
    base_model = replace(old_model, segments=old_model.clusters, base=(), changes=())
    new_numbers = {
        base_model.segment_numbers[old_index]: model.segment_numbers[new_index]
        for new_index, old_index in _match_segments(segmented, base_model, old_table).items()
    }
    for change in old_model.changes:
        if isinstance(change, Merge):
            if change.kept in new_numbers and change.gone in new_numbers:
                model = model.merge(new_numbers[change.kept], new_numbers[change.gone])
        elif change.kept in new_numbers:
            # The segment may now be too small or too uniform to split.
            with suppress(SegmentationError):
                model = model.assign_segments(segmented.prepared).split(new_numbers[change.kept])
                new_numbers[change.new] = model.segment_numbers[-1]
    return model.assign_segments(segmented.prepared)
