"""Adding, activating and removing a project's snapshots, and labelling its scoring input."""

from contextlib import suppress
from dataclasses import replace
from functools import partial

from segmentation.common.errors import SegmentationError
from segmentation.io.file_options import ReadOptions
from segmentation.model.segmented import Segmented
from segmentation.pipeline.spec import Spec
from segmentation.project.project import Project, parse_upload
from segmentation.project.state import (
    DatasetSnapshot,
    DataSource,
    ProjectState,
    ScoringInput,
    Upload,
)
from segmentation.schema.orders.log_mapping import OrderChoices
from segmentation.schema.table import Table

# How to read a file, as far as that holds for next month's too.
_INHERITED_READ_OPTIONS = "sheet", "decimal", "date_order", "keep_all_rows"


def try_read_next_snapshot(
    project: Project, upload: Upload, data: bytes
) -> tuple[Upload, Table] | None:
    """Read a file as the last one was read, if it could be newer data for this project."""
    work = project.state
    if not work.has_user_choices or any(
        p.source.upload.digest == upload.digest for p in work.periods
    ):
        return None
    uploads = [upload]
    if work.active_snapshot and upload.options == ReadOptions():
        last = work.active_snapshot.source.upload.options
        chosen = {name: getattr(last, name) for name in _INHERITED_READ_OPTIONS}
        uploads.insert(0, upload.with_options(**chosen))
    elif work.opened and upload.options == ReadOptions():
        uploads.insert(0, upload.with_options(sheet=work.opened.sheet))
    for own in dict.fromkeys(uploads):
        with suppress(SegmentationError):
            model = project.latest_model if work.active_snapshot else work.opened
            table = project.cache.get_or_compute("pending", own, partial(parse_upload, own, data))
            if model is not None and model.is_compatible_with(table):
                return own, table
    return None


def add_table(
    project: Project,
    upload: Upload,
    data: bytes,
    table: Table | None = None,
    spec: Spec | None = None,
) -> None:
    """Put a table in view: the first, one that the project had before, or the next period's."""
    with project.lock:
        if any(period.source.upload.digest == upload.digest for period in project.state.periods):
            activate_snapshot(project, upload.digest)
            return
        period = _build_next_snapshot(project, upload, spec or Spec())
        project.read_upload(
            upload, parsed_table=table if table is not None else parse_upload(upload, data)
        )

        def added(work: ProjectState) -> ProjectState:
            # A saved segmentation that was opened alone lives on in its refit.
            opened = work.opened if work.periods else None
            number = max((earlier.number + 1 for earlier in work.periods), default=0)
            periods = *work.periods, replace(period, number=number)
            return replace(work, periods=periods, opened=opened, send_on=None)

        project.update_state(added, {upload.digest: data})


def activate_snapshot(project: Project, digest: str) -> None:
    """Put one of the project's tables in view."""

    def reordered(work: ProjectState) -> ProjectState:
        periods = sorted(work.periods, key=lambda period: period.source.upload.digest == digest)
        return replace(work, periods=tuple(periods))

    project.update_state(reordered)


def remove_active_snapshot(project: Project) -> None:
    """Take the table in view out of the project, and go back to the one before. Campaigns stay."""

    def removed(work: ProjectState) -> ProjectState:
        if not work.periods[:-1]:
            return work
        work = work.without_results_from(work.periods[-1].source.upload.digest)
        return replace(work, periods=work.periods[:-1])

    project.update_state(removed)


def _build_next_snapshot(project: Project, upload: Upload, spec: Spec) -> DatasetSnapshot:
    work, source = project.state, DataSource(upload)
    saved = work.shelved.get(upload.digest[:8]) or (None if work.active_snapshot else work.opened)
    if saved:
        lifts = dict(work.assumptions.extra_sales_by_segment)
        return DatasetSnapshot(source, Spec.from_model(saved), previous=saved, expected_sales=lifts)
    if work.active_snapshot is None:
        return DatasetSnapshot(source, spec)
    model, last = project.latest_model, project.active_snapshot
    orders = last.spec.orders.with_choices(
        work.newcomers.orders.explicit_choices if work.newcomers else {}
    )
    return DatasetSnapshot(
        source,
        replace(last.spec.with_model_parameters(model), as_of=None, orders=orders),
        previous=model,
        previous_source=last.source,
        expected_sales=last.expected_sales,
        awaited_join=last.source.joined or last.awaited_join,
    )


def refit_from_opened_model(project: Project) -> None:
    """Fit the table in view so that it keeps an opened segmentation's names and offers."""

    def refitted(work: ProjectState) -> ProjectState:
        saved, last = work.opened, work.periods[-1]
        if saved is None:
            return work
        has_steps = last.spec.preparation_key != Spec().preparation_key
        spec = last.spec.with_model_parameters(saved) if has_steps else Spec.from_model(saved)
        period = DatasetSnapshot(last.source, replace(spec, roles=last.spec.roles), previous=saved)
        return replace(work, periods=(*work.periods, period), opened=None)

    project.update_state(refitted)


def set_scoring_input(project: Project, upload: Upload, data: bytes) -> None:
    """Take a file to label. Answers about the last one hold for it, but not its second file."""
    project.read_upload(upload, "newcomers", parse_upload(upload, data))

    def changed(work: ProjectState) -> ProjectState:
        orders = work.newcomers.orders if work.newcomers else OrderChoices()
        return replace(work, newcomers=ScoringInput(DataSource(upload), orders))

    project.update_state(changed, {upload.digest: data})


def set_scoring_join_table(project: Project, upload: Upload, data: bytes | None = None) -> None:
    """Join a second file to the new customers. Without `data`, the project has it already."""
    files = {}
    if data is not None:
        files[upload.digest] = data
        project.read_upload(upload, "newcomers joined", parse_upload(upload, data))

    def changed(work: ProjectState) -> ProjectState:
        new = work.newcomers
        return replace(
            work, newcomers=new and replace(new, source=DataSource(new.source.upload, upload))
        )

    project.update_state(changed, files)


def label_scoring_input(project: Project, new: ScoringInput) -> Segmented:
    """Apply the model to the new customers, with the offers as they are now."""
    model = project.scoring_model.with_choices(new.orders.explicit_choices)

    def apply() -> Segmented:
        joined = new.source.joined if model.recipe.join else None
        other = project.read_upload(joined, "newcomers joined") if joined else None
        return model.apply(
            project.read_upload(new.source.upload, "newcomers"), join=other, as_of=new.as_of
        )

    key = new, model.recipe, model.inputs, model.centers.tobytes(), model.changes, model.rules
    return replace(project.cache.get_or_compute("newcomers", key, apply), model=model)
