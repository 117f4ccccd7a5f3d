"""The layout shared by all pages (menu, sidebar, errors, progress) and the page preconditions."""

import logging
import traceback
from contextvars import ContextVar
from functools import partial
from typing import Any

import streamlit as st

import segmentation as sg
from pages.ui import auth, sessions, sidebar, widgets
from pages.ui.markdown import escape_markdown
from pages.ui.questions import render_question
from pages.ui.sessions import Session
from segmentation.project import Project, choices

# The title and Material icon of each script in pages/.
_PAGES = {
    "data": ("Data", "table"),
    "features": ("Features", "tune"),
    "elbow": ("Elbow", "show_chart"),
    "segments": ("Segments", "bubble_chart"),
    "offers": ("Offers", "sell"),
    "new_customers": ("New customers", "person_add"),
    "export": ("Export", "download"),
    "how_it_works": ("How it works", "school"),
}
_current_session: ContextVar[Session | None] = ContextVar("session", default=None)


def _create_redacted_log_record(*args: Any, **kwargs: Any) -> logging.LogRecord:
    """Create a log record that has only an exception's type and traceback.

    The exception's message is omitted, because it can contain customer data.
    """
    record = logging.LogRecord(*args, **kwargs)
    if record.exc_info and (error := record.exc_info[1]):
        stack_trace = "".join(traceback.format_tb(error.__traceback__))
        record.msg = f"{type(error).__name__} at\n{stack_trace}"
        record.args = ()
        record.exc_info = None
    return record


def run_app() -> None:
    """Authenticate the user, render the shared layout and run the selected page."""
    logging.setLogRecordFactory(_create_redacted_log_record)
    # Without an explicit favicon, the browser fetches each page's icon from Google.
    st.set_page_config("Customer segmentation", "🎯", layout="wide", initial_sidebar_state=210)
    page = st.navigation(
        [
            st.Page(
                f"pages/{name}.py", title=title, icon=f":material/{icon}:", default=name == "data"
            )
            for name, (title, icon) in _PAGES.items()
        ]
    )
    try:
        auth.sync_signed_in_user()
        widgets.reset_rendered_keys()
        session = sessions.get_or_create_session()
    except sg.SegmentationError as error:
        st.error(escape_markdown(str(error)))
        return
    with st.sidebar:
        sidebar.render_sidebar(session)
    # Created even if empty, so that a new message does not shift and reset the widgets below it.
    message_container = st.container()
    with message_container:
        _render_storage_errors(session)
    context_token = _current_session.set(session)
    try:
        with widgets.show_progress_and_errors():
            page.run()
        widgets.render_remaining_errors(message_container)
    finally:
        _current_session.reset(context_token)


def _render_storage_errors(session: Session) -> None:
    """Render migration and storage errors, and close the project if its state cannot be loaded."""
    for message in session.migration_errors:
        st.warning(escape_markdown(message))
    if session.project and (storage_error := session.project.store.storage_error):
        st.warning(escape_markdown(str(storage_error)))
    try:
        # Reading this property loads the project's state.
        _ = session.has_table
    except sg.SegmentationError as error:
        st.error(escape_markdown(str(error)))
        session.project = None


def get_session() -> Session:
    """Return the current session. Every page calls this first, directly or by `require_project`.

    Because a pages/ directory exists, a newly started server runs a deep-linked page without
    app.py. In that case, this function runs the app itself and stops the script.
    """
    session = _current_session.get()
    if session is None:
        run_app()
        st.stop()
    return session


def require_project() -> Project:
    """Return the open project, or stop the page with a prompt if no table is loaded."""
    session = get_session()
    if session.project is None or not session.has_table:
        st.header("No customers yet")
        st.write("Load your table, or try the sample, to see this page.")
        render_page_link("data", "Load a table")
        widgets.stop_page()
    return session.project


def require_segmented(project: Project) -> sg.Segmented:
    """Return the segmented customers, or stop the page with the blocking question or error."""
    try:
        segmented = project.segmented
    except sg.Question as question:
        render_question(question, partial(choices.apply_answer, project), "table")
        widgets.stop_page()
    except sg.SegmentationError as error:
        st.error(escape_markdown(str(error)))
        render_page_link("features", "Choose the features")
        widgets.stop_page()
    render_migration_warning(project)
    return segmented


def render_page_link(page_name: str, label: str) -> None:
    """Render a link to the script `pages/<page_name>.py`."""
    st.page_link(
        f"pages/{page_name}.py", label=label, icon=":material/arrow_forward:", icon_position="right"
    )


def render_migration_warning(project: Project) -> None:
    """Warn, until dismissed, that the table was refitted because an old release stored no model."""
    if not project.active_snapshot.had_no_model:
        return
    with st.container(horizontal=True, vertical_alignment="center"):
        st.warning(
            "An earlier release saved this table's settings but not its segments, so they were "
            "refitted, and some customers may have changed segment. They are saved from now on."
        )
        dismiss = partial(
            project.update_state, lambda state: state.with_active_snapshot(had_no_model=False)
        )
        widgets.render_button("Got it", dismiss)
