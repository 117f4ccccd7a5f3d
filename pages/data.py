"""The Data page: upload a table, see its segments, and check how it was parsed and prepared."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial

import streamlit as st

import segmentation as sg
from pages.ui import (
    cached_analysis,
    cards_tab,
    columns_tab,
    navigation,
    orders_tab,
    results_tab,
    steps_tab,
    uploads,
    widgets,
)
from pages.ui.markdown import escape_markdown
from pages.ui.questions import render_question
from pages.ui.read_options import render_read_options
from segmentation.common.formatting import format_count, format_list
from segmentation.project import Project, choices, compute_fingerprint, snapshots
from segmentation.schema import is_likely_order_log

session = navigation.get_session()
uploads.resolve_pending_upload(session)
project = session.project


def render_upload_controls() -> None:
    """Render the inputs for a table, a sample data set or a saved segmentation."""
    uploads.render_table_uploader(session)
    uploads.render_sample_buttons(session)
    with st.expander("Open a saved segmentation", expanded=bool(project and project.state.opened)):
        uploads.render_model_uploader(session)
        if project and project.state.opened:
            navigation.render_page_link("new_customers", "Label new customers with it")
            uploads.render_refit_button(project)


def render_segment_summary(project: Project) -> None:
    """Render the table's size, its segments and its notices, or the question that blocks them."""
    save_answer = partial(choices.apply_answer, project)
    try:
        table = project.prepared_table.table
        kept_mask = project.prepared_table.kept_mask
        customer_count = len(table) if kept_mask is None else int(kept_mask.sum())
        st.header(
            f"{format_count(customer_count, 'customer')}, "
            f"{format_count(len(table.columns), 'column')}"
        )
        segmented = project.segmented
    except sg.Question as question:
        render_question(question, save_answer, "table")
        if project.active_snapshot.awaited_join:
            steps_tab.render_join_uploader(project, "This period's second file", "awaited")
        return
    navigation.render_migration_warning(project)
    model = segmented.model
    feature_titles = escape_markdown(format_list((feature.title for feature in model.inputs), 4))
    st.write(f"Found **{format_count(model.k, 'segment')}** by {feature_titles}.")
    if segmented.question:
        render_question(segmented.question, save_answer, "contact")
    if results_tab.render_latest_result(project):
        navigation.render_page_link("offers", "See which offers paid")
    cards_tab.render_shares_chart(project)
    model_notices = [notice for notice in model.notices if notice.topic != "contact"]
    widgets.render_notices(
        [*table.read_metadata.notices, *segmented.notices, *model_notices],
        "reading",
        "steps",
        "contact",
        "segments",
        "refit",
    )
    with st.container(horizontal=True):
        navigation.render_page_link("segments", "See who is in them")
        navigation.render_page_link("features", "Choose other features")


def render_snapshot_selector(project: Project) -> None:
    """Render the controls that switch or remove the active table, if the project has several."""
    labels_by_digest = {
        snapshot.source.upload.digest: snapshot.source.upload.name
        for snapshot in project.state.periods
    }
    if len(labels_by_digest) <= 1:
        return
    # A selectbox identifies options by label, and several uploads can have the same file name.
    if len(set(labels_by_digest.values())) < len(labels_by_digest):
        labels_by_digest = {
            digest: f"{file_name} ({digest[:4]})" for digest, file_name in labels_by_digest.items()
        }
    widgets.render_bound_widget(
        st.selectbox,
        "Table in view",
        project.active_snapshot.source.upload.digest,
        partial(snapshots.activate_snapshot, project),
        key=f"period {compute_fingerprint(sorted(labels_by_digest))}",
        options=sorted(labels_by_digest, key=lambda digest: labels_by_digest[digest]),
        format_func=labels_by_digest.get,
    )
    with st.popover("Remove this table"):
        st.write("Its segments and your edits to them are removed too. Campaigns are kept.")
        widgets.render_button("Remove it", partial(snapshots.remove_active_snapshot, project))


def render_table_tabs(project: Project) -> None:
    """Render the preview and settings tabs. The Orders tab comes first for an order log."""
    upload = project.active_snapshot.source.upload
    preview_table = project.read_upload(upload)
    with suppress(sg.SegmentationError):
        preview_table = project.prepared_table.table
    renderers: dict[str, Callable[[], object]] = {
        "Preview": lambda: widgets.render_row_preview(preview_table.frame, max_rows=100),
        "Prepare": partial(steps_tab.render_steps_tab, project),
        "Columns": partial(columns_tab.render_columns_tab, project),
        "How it was read": lambda: render_read_options(
            upload,
            project.read_upload(upload).read_metadata,
            partial(choices.set_read_options, project),
            "read",
        ),
        "Orders": partial(orders_tab.render_orders_tab, project),
    }
    if is_likely_order_log(project.read_upload(upload)):
        renderers = {"Orders": renderers.pop("Orders"), **renderers}
    widgets.render_tabs("data tabs", renderers)


if project is None or not session.has_table:
    if project and project.state.opened:
        uploads.render_saved_model(project.state.opened)
    else:
        st.header("Find your customer segments")
        st.write(
            "Drop in a customer table or your shop's order export, as it is. "
            "It stays on this machine."
        )
    render_upload_controls()
    widgets.preload_frontend_assets()
    widgets.stop_page()

# Reserve the upper containers, so that the upload controls appear before the slow fit starts.
summary_container = st.container()
details_container = st.container()
st.subheader("Another table")
render_upload_controls()
with summary_container, widgets.show_progress_and_errors():
    render_segment_summary(project)
with details_container, widgets.show_progress_and_errors():
    render_snapshot_selector(project)
    render_table_tabs(project)
with suppress(sg.Question), sg.progress_to(lambda _step, _fraction_done: None):
    cached_analysis.warm_cache(project)
