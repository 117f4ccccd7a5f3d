"""The weekly job: updating a named project with a new table, and writing its recipient list."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

from segmentation.analysis.drift import drift
from segmentation.common.errors import SegmentationError
from segmentation.exports.mail_tools import MailTool, write_recipient_list
from segmentation.features.matrix import shift_as_of_dates
from segmentation.io.file_options import CsvStyle
from segmentation.model.model import Model
from segmentation.model.segmented import Segmented
from segmentation.parsing.dates import format_iso_date
from segmentation.preprocessing.preparation import apply_matching_roles
from segmentation.project import campaigns, choices, edits, snapshots
from segmentation.project.order_history import compare_order_logs
from segmentation.project.project import Project, parse_upload
from segmentation.project.shelf import Shelf
from segmentation.project.stale_data import (
    validate_opt_out_count,
    validate_order_dates,
    validate_order_gaps,
    validate_run_date,
)
from segmentation.project.state import DataSource, StoredFit, Upload
from segmentation.schema.table import Table

UploadWithData = tuple[Upload, bytes]


def find_project_by_name(shelf: Shelf, name: str) -> Project | None:
    """Open the project of this name. Another letter case will do, if there is no exact match."""
    name = " ".join(name.split())
    alike = [folder for folder in shelf.folders() if folder.name.casefold() == name.casefold()]
    found = [folder for folder in alike if folder.name == name] or alike
    return shelf.open(found[0]) if found else None


def refresh_project(
    shelf: Shelf,
    name: str,
    file: UploadWithData,
    joined: UploadWithData | None = None,
    *,
    day: int,
    answers: Mapping[str, Any] = {},
    refit: bool = False,
    earlier_orders: Literal["keep", "drop"] | None = None,
) -> Project:
    """Put a table in view in the named project, started if need be, and judge its campaigns.

    It is for the list of `day`. A new table gets the segments as they are, unless `refit`. If it
    has drifted, or cannot be the latest data, nothing changes.
    `answers` are choices about order logs and contact, as an `Answer` holds them, and
    `earlier_orders` is what becomes of the history if the table has only the latest orders.
    """
    project, fit = find_project_by_name(shelf, name), None
    if project and project.state.active_snapshot:
        validate_run_date(project, file[0], day)
        (upload, data), table = _read_next_table(project, file, day, earlier_orders)
        source = DataSource(upload, joined and joined[0])
        if project.active_snapshot.source.joined and not joined:
            raise SegmentationError(
                "This project joins a second file. Give its latest version with --join.",
                code="join_table_required",
            )
        if not refit and source != project.active_snapshot.source:
            fit = _apply_existing_model(project, source, table, joined, answers)
    else:
        (upload, data), table = file, parse_upload(*file)
        project = project or shelf.create_project(name)
    snapshots.add_table(project, upload, data, table)
    if joined and project.active_snapshot.source.joined != joined[0]:
        choices.set_join_table(project, *joined)
    about_contact = {key: answers[key] for key in answers.keys() & {"contact", "if_absent"}}
    for own in (
        about_contact,
        {key: answers[key] for key in answers.keys() - about_contact.keys()},
    ):
        if own:
            choices.apply_answer(project, own)
    if fit:
        stored = replace(fit, spec=project.active_snapshot.spec)
        project.update_state(lambda work: work.with_active_snapshot(fit=stored, awaited_join=None))
    project.segmented.consent.require_resolved()
    campaigns.update_evaluations(project)
    return project


def _read_next_table(
    project: Project, file: UploadWithData, day: int, earlier_orders: Literal["keep", "drop"] | None
) -> tuple[UploadWithData, Table]:
    """Read the file as the project's last was, with the earlier orders if they are to be kept."""
    upload, data = file
    if any(period.source.upload.digest == upload.digest for period in project.state.periods):
        snapshots.activate_snapshot(project, upload.digest)
        upload = project.active_snapshot.source.upload
        return (upload, data), project.read_upload(upload)
    upload, table = snapshots.try_read_next_snapshot(project, upload, data) or (
        upload,
        parse_upload(*file),
    )
    validate_order_dates(project, table, day)
    later = compare_order_logs(project, table, _find_rerun_base_upload(project, day))
    if later and earlier_orders == "keep" and later.has_missing_orders:
        return _read_next_table(project, later.merge_logs(upload), day, "drop")
    if later and earlier_orders is None and later.is_partial_export:
        raise later.question
    if later and earlier_orders != "drop":
        validate_order_gaps(later)
    return (upload, data), table


def _find_rerun_base_upload(project: Project, day: int) -> Upload | None:
    """On a rerun, find the table before the one that is being replaced."""
    *earlier, last = (period.source.upload for period in project.state.periods)
    lists = [sent for sent in project.state.campaigns if sent.table == last.digest]
    is_rerun = lists and all(s.is_scheduled and s.listed_for == format_iso_date(day) for s in lists)
    sent_from = {sent.table for sent in project.state.campaigns}
    used = (upload for upload in reversed(earlier) if upload.digest in sent_from)
    return next(used, None) if is_rerun else None


@contextmanager
def roll_back_on_failure(shelf: Shelf, name: str) -> Iterator[None]:
    """If the job fails, take a table that it added out again, so that no later run builds on it."""
    project = find_project_by_name(shelf, name)
    tables = len(project.state.periods) if project else 0
    try:
        yield
    except BaseException:
        if project and len(project.state.periods) > tables:
            snapshots.remove_active_snapshot(project)
        raise


def _apply_existing_model(
    project: Project,
    source: DataSource,
    table: Table,
    joined: UploadWithData | None,
    answers: Mapping[str, Any],
) -> StoredFit:
    """Apply the project's model to a new table. This raises any question, or a drift alarm."""
    period, model = project.active_snapshot, project.latest_model.with_choices(answers)
    if joined and not model.recipe.join:
        raise SegmentationError(
            "This project was fitted without a second file. To join one, add --refit.",
            code="unexpected_join_table",
        )
    other = parse_upload(*joined) if joined else None
    if other is not None:
        validate_opt_out_count(project, other)
    segmented = model.apply(apply_matching_roles(table, period.spec.roles), join=other)
    segmented.consent.require_resolved()
    if alarms := drift(segmented).notices:
        raise SegmentationError(
            f"No list was written. {alarms[0]}", code=alarms[0].code, values=alarms[0].values
        )
    return StoredFit(source, period.spec, _update_model_date_and_sizes(segmented), is_priced=True)


def _update_model_date_and_sizes(segmented: Segmented) -> Model:
    """Give the model this table's date and sizes. Its centres and its scaling stay."""
    model, recipe = segmented.model, segmented.prepared.recipe
    days_later = (recipe.as_of or 0) - (model.recipe.as_of or 0)
    sizes = zip(model.segments, segmented.segment_sizes.tolist(), strict=True)
    model = model.with_segments(replace(s, size=size or int(not s.rule)) for s, size in sizes)
    return replace(
        model, recipe=recipe, inputs=shift_as_of_dates(model.inputs, days_later), notices=()
    )


def set_campaign_terms(
    project: Project, control: float | None, rest_days: int | None, money: Mapping[str, Any]
) -> None:
    """Set whatever is given and differs. `money` holds fields of the `Assumptions`."""
    shares = {segment.control_pct for segment in project.model.segments}
    if control is not None and shares != {control}:
        edits.edit_model(project, project.fit_key, lambda now: now.model.with_control(control))
    if rest_days is not None and rest_days != project.state.rest_days:
        project.set_state_fields(rest_days=rest_days)
    if (assumptions := replace(project.state.assumptions, **money)) != project.state.assumptions:
        project.set_state_fields(assumptions=assumptions)


def write_and_record_list(
    project: Project, day: int, out: Path, style: CsvStyle, tool: MailTool | None = None
) -> Segmented:
    """Write the list for a day, and record it: both, or neither. Return it."""
    with project.lock:
        earlier = {"send_on": project.state.send_on, "send_with": project.state.send_with}
        project.set_state_fields(send_on=format_iso_date(day), send_with=tool)
        try:
            write_recipient_list(project.next_recipient_list.segmented, out, style, tool)
            segmented = campaigns.record_campaign(project, is_scheduled=True)[0]
        finally:
            project.set_state_fields(**earlier)
        if problem := project.store.storage_error:
            out.unlink()
            raise SegmentationError(problem, code="project_not_saved")
    return segmented
