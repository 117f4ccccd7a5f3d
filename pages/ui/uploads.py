"""Uploading a table, a project file or a saved model, without overwriting existing work."""

from dataclasses import replace
from functools import partial
from pathlib import Path

import streamlit as st

import segmentation as sg
from pages.ui import widgets
from pages.ui.markdown import escape_markdown, format_segment_title
from pages.ui.questions import render_question
from pages.ui.read_options import render_read_options
from pages.ui.sessions import PendingUpload, Session
from segmentation.common.formatting import format_count
from segmentation.pipeline import Spec
from segmentation.project import (
    Project,
    ProjectState,
    Upload,
    bundle,
    compare_order_logs,
    snapshots,
)

SAMPLE_DIRECTORY = Path(__file__).parents[2] / "data"
SAMPLE_FEATURES = ("salary", "spending_score")


def render_table_uploader(session: Session) -> None:
    """Render the main uploader. A project file opens at once; a table becomes a pending upload."""

    def handle_upload(file_name: str, data: bytes) -> None:
        if bundle.is_project_bundle(data):
            session.switch_project(session.shelf.take_in(data))
        else:
            session.pending_upload = PendingUpload(Upload.from_bytes(file_name, data), data)

    label = "Customer table, order log or project file: CSV, Excel, Parquet or JSON Lines"
    widgets.render_file_uploader(label, "customers", handle_upload)


def render_sample_buttons(session: Session) -> None:
    """Render the buttons that open a project on a generated sample."""

    def load_sample(file_name: str, spec: Spec | None = None) -> None:
        data = (SAMPLE_DIRECTORY / file_name).read_bytes()
        upload = Upload.from_bytes(f"generated sample {file_name}", data)
        session.project = session.shelf.import_upload(upload, data, spec=spec)

    with st.container(horizontal=True):
        widgets.render_button(
            "Try sample customers",
            partial(load_sample, "customers.csv", Spec(features=SAMPLE_FEATURES)),
        )
        widgets.render_button("Try sample orders", partial(load_sample, "orders.csv"))


def resolve_pending_upload(session: Session) -> None:
    """Start a project from the pending upload, if there is one.

    If the file could be the open project's next snapshot, ask the user and stop the page instead.
    """
    pending = session.pending_upload
    if pending is None:
        return
    project = session.project

    def start_project() -> None:
        session.switch_project(session.shelf.import_upload(pending.upload, pending.data))

    is_new_file = session.shelf.find_project_by_upload(pending.upload) is None
    next_snapshot = (
        snapshots.try_read_next_snapshot(project, pending.upload, pending.data) if project else None
    )
    if project is None or next_snapshot is None:
        try:
            start_project()
        except sg.SegmentationError as error:
            _render_read_error(session, pending, error)
            return
        st.rerun()
    # `upload` is the pending upload with the read options that it inherits from the project.
    upload, table = next_snapshot

    def add_snapshot() -> None:
        snapshots.add_table(project, upload, pending.data, table)
        session.discard_pending_upload()

    if project.state.active_snapshot is None:
        add_snapshot()
        st.rerun()
    with st.container(border=True):
        source_name = escape_markdown(pending.upload.name)
        if len(table.read_metadata.sheets) > 1:
            sheet_name = escape_markdown(str(table.read_metadata.sheet))
            source_name = f"the sheet {sheet_name} of {source_name}"
        project_name = escape_markdown(project.directory.name)
        st.markdown(
            f"**Is {source_name} newer data for {project_name}?** Nothing is lost either way."
        )
        comparison = compare_order_logs(project, table)
        # Only a partial export can be merged with the earlier orders.
        if comparison and not comparison.is_partial_export:
            comparison = None
        if comparison:
            st.write(comparison.question.text)

        def add_merged_snapshot() -> None:
            assert comparison is not None
            snapshots.add_table(project, *comparison.merge_logs(upload))
            session.discard_pending_upload()

        with st.container(horizontal=True):
            if comparison:
                keep_answer, drop_answer = comparison.question.answers
                widgets.render_button(keep_answer.label, add_merged_snapshot, type="primary")
                widgets.render_button(drop_answer.label, add_snapshot)
            else:
                widgets.render_button("Refit and keep my offers", add_snapshot, type="primary")
            label = "Start a new project" if is_new_file else "Open the project that has it"
            widgets.render_button(label, start_project)
            widgets.render_button("Cancel", session.discard_pending_upload)
    widgets.stop_page()


def _render_read_error(
    session: Session, pending: PendingUpload, error: sg.SegmentationError
) -> None:
    """Render why the pending upload was not loaded, with the read options to retry it."""

    def retry_upload(upload: Upload) -> None:
        session.pending_upload = replace(pending, upload=upload)

    if isinstance(error, sg.Question):
        render_question(
            error, lambda options: retry_upload(pending.upload.with_options(**options)), "file"
        )
    else:
        st.error(escape_markdown(f"{pending.upload.name} was not loaded. {error}"))
    with st.expander("Read it another way"):
        render_read_options(pending.upload, None, retry_upload, key="waiting")
        widgets.render_button("Dismiss", session.discard_pending_upload)


def render_model_uploader(session: Session) -> None:
    """Render the uploader for a saved model. It creates a project if none is open."""

    def handle_upload(file_name: str, data: bytes) -> None:
        model = sg.load(data)
        if session.project:
            session.project.set_state_fields(opened=model)
        else:
            session.project = session.shelf.create_project(
                file_name.removesuffix(".json"), ProjectState(opened=model)
            )

    widgets.render_file_uploader("Saved segmentation (JSON)", "saved", handle_upload, type="json")


def render_saved_model(model: sg.Model) -> None:
    """Render the segments and offers of a project that has a model but no table."""
    st.header(f"{format_count(model.k, 'saved segment')}, and no customers yet")
    st.write("Drop in your table to refit it with these names and offers, and the same steps.")
    lines = (
        f"{format_segment_title(segment)} :gray[{escape_markdown(segment.offer_description)}]"
        for segment in model.segments
    )
    st.markdown("  \n".join(lines))


def render_refit_button(project: Project) -> None:
    """Render a button that refits the active table from the saved model, if they are compatible."""
    state = project.state
    if state.opened is None or state.active_snapshot is None:
        return
    if state.opened.is_compatible_with(project.read_upload(state.active_snapshot.source.upload)):
        label = "Refit this table, keeping the saved names and offers"
        widgets.render_button(label, partial(snapshots.refit_from_opened_model, project))
    else:
        st.caption("The loaded table lacks the saved segmentation's features.")
