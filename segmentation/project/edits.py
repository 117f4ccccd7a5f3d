"""Editing the active fit: names, offers, the control group, merges and splits."""

from collections.abc import Callable
from dataclasses import replace

from segmentation.common.errors import SegmentationError
from segmentation.model.merge_split import Merge
from segmentation.model.model import Model
from segmentation.model.segment import Segment
from segmentation.model.segmented import Segmented
from segmentation.project.project import Project
from segmentation.project.state import ProjectState, StoredFit, UndoRecord


def edit_model(project: Project, fit_key: str, change: Callable[[Segmented], Model]) -> None:
    """`fit_key` is the fit that the analyst was looking at, which another tab may have left."""

    def edited(work: ProjectState) -> ProjectState:
        period = work.periods[-1]
        if period.fit is None or fit_key != project.fit_key:
            raise SegmentationError(
                "The segments changed in another tab. Make the change again.",
                code="concurrent_edit",
            )
        fit, before = period.fit, period.fit.model
        model = change(replace(placed, model=before))
        spec, names = (
            period.spec.with_model_parameters(model),
            {segment.name for segment in model.segments},
        )
        fit = replace(
            fit,
            spec=spec,
            model=model,
            notices=tuple(n for n in fit.notices if n.topic not in ("refit", "segments")),
            is_edited=True,
            is_priced=False,
            undo=_compute_undo_stack(fit, model),
            unplaced=tuple(segment for segment in fit.unplaced if segment.name not in names),
        )
        others = tuple(_copy_control_group(other, model) for other in period.other_fits)
        return work.with_active_snapshot(spec=spec, fit=fit, other_fits=others, had_no_model=False)

    with project.lock:
        placed = project.segmented
        project.update_state(edited)


def _compute_undo_stack(fit: StoredFit, model: Model) -> tuple[UndoRecord, ...]:
    before = fit.model
    if len(model.changes) < len(before.changes):
        return fit.undo[:-1]
    if len(model.changes) == len(before.changes):
        return fit.undo
    last = model.changes[-1]
    numbers = [last.kept, last.gone] if isinstance(last, Merge) else [last.kept]
    return *fit.undo, UndoRecord(tuple(map(before.get_segment, numbers)), before.wcss)


def undo_last_change(project: Project, fit_key: str) -> None:
    """Take back the last merge or split, and keep what has been typed since."""

    def restored(now: Segmented) -> Model:
        if not project.fit.undo:
            raise SegmentationError("There is no merge or split to undo.", code="nothing_to_undo")
        last = project.fit.undo[-1]
        return now.model.undo_last_change(last.segments, last.wcss)

    edit_model(project, fit_key, restored)


def reassign_offer(project: Project, fit_key: str, old: Segment, number: int) -> None:
    """Give a segment what was typed for one whose people are now in no one segment."""
    with project.lock:
        edit_model(project, fit_key, lambda now: now.model.with_offer(number, **old.overrides))
        discard_unmatched_offer(project, old)


def discard_unmatched_offer(project: Project, old: Segment) -> None:
    """Stop asking where the name and offer of an earlier segment should go."""

    def dropped(work: ProjectState) -> ProjectState:
        fit = work.periods[-1].fit
        waiting = tuple(segment for segment in fit.unplaced if segment != old) if fit else ()
        return work.with_active_snapshot(fit=fit and replace(fit, unplaced=waiting))

    project.update_state(dropped)


def _copy_control_group(fit: StoredFit, latest: Model) -> StoredFit:
    """The control group belongs to the table, not to one of its fits."""
    model = fit.model
    if not model.schema.find_field(str(latest.id_column)):
        return fit
    if model.has_control_group != latest.has_control_group:
        model = model.with_control(
            max(s.control_pct for s in latest.segments), id_column=latest.id_column
        )
    model = replace(model, id_column=latest.id_column, control_seed=latest.control_seed)
    return replace(fit, model=model)
