"""The state of one browser tab, and the cleanup of disconnected sessions."""

import ctypes
import gc
import logging
import threading
import time
from contextlib import suppress
from dataclasses import dataclass

import pyarrow as pa
import streamlit as st

import segmentation as sg
from pages.ui import auth, streamlit_internals
from segmentation.common.parallel import THREAD_COUNT, map_parallel_lazily
from segmentation.project import Project, Upload, remove_expired_projects

_CLEANUP_INTERVAL_SECONDS = 5


@dataclass(frozen=True)
class PendingUpload:
    """An uploaded file that has not been added to a project yet."""

    upload: Upload
    data: bytes


@dataclass
class Session:
    """The state of one browser tab: the user's shelf and the open project."""

    shelf: sg.Shelf
    migration_errors: list[str]
    project: Project | None = None
    pending_upload: PendingUpload | None = None

    @property
    def has_table(self) -> bool:
        return self.project is not None and self.project.state.active_snapshot is not None

    def open_initial_project(self, directory_name: str | None) -> None:
        """Open the project in `directory_name` if it exists, or else the most recently used."""
        directories = self.shelf.folders()
        matches = [directory for directory in directories if directory.path.name == directory_name]
        candidates = matches or directories
        self.project = self.shelf.open(candidates[0]) if candidates else None

    def switch_project(self, project: Project | None) -> None:
        """Make `project` the open project, and discard any pending upload."""
        self.project = project
        self.pending_upload = None

    def discard_pending_upload(self) -> None:
        self.pending_upload = None


def get_or_create_session() -> Session:
    """Return this tab's session, and mark its project as recently used."""
    if "session" not in st.session_state:
        shelf, migration_errors = auth.open_user_shelf()
        st.session_state["session"] = Session(shelf, migration_errors)
        st.session_state["session"].open_initial_project(st.query_params.get("project"))
    session: Session = st.session_state["session"]
    if session.project and session.project.store.is_deleted:
        session.project = None
    if session.project:
        directory = session.project.directory
        directory.touch()
        # The query parameter reopens this project after a reload. It gives other users no access.
        if st.query_params.get("project") != directory.path.name:
            st.query_params["project"] = directory.path.name
    if streamlit_internals.is_server_running():
        _get_session_cleaner().session_ids.add(streamlit_internals.get_session_id())
    return session


class SessionCleaner:
    """Closes disconnected sessions, frees their memory and deletes expired projects."""

    def __init__(self) -> None:
        self.session_ids: set[str] = set()
        self._disconnected_ids: set[str] = set()
        self._closed_ids: set[str] = set()

    def run(self) -> None:
        """Clean up periodically until the server stops."""
        while streamlit_internals.is_server_running():
            try:
                self._clean_up()
            except Exception:
                logging.getLogger(__name__).exception("Session cleanup failed and will be retried.")
            time.sleep(_CLEANUP_INTERVAL_SECONDS)

    def _clean_up(self) -> None:
        # Sessions close asynchronously, so their memory is released one pass later.
        if self._closed_ids:
            streamlit_internals.remove_orphaned_downloads()
            _release_unused_memory()
        disconnected_ids = {
            session_id
            for session_id in self.session_ids.copy()
            if not streamlit_internals.is_session_connected(session_id)
        }
        # A session must be disconnected in two consecutive passes, so that a reload survives.
        self._closed_ids = self._disconnected_ids & disconnected_ids
        self._disconnected_ids = disconnected_ids
        self.session_ids -= self._closed_ids
        for session_id in self._closed_ids:
            streamlit_internals.close_session(session_id)
        remove_expired_projects()


def _release_unused_memory() -> None:
    """Return freed Python, Arrow and glibc memory to the operating system."""
    gc.collect()
    # Arrow's allocator caches freed memory per thread, so release it on the workers and here.
    for _ in map_parallel_lazily(
        lambda _: pa.default_memory_pool().release_unused(), range(4 * THREAD_COUNT)
    ):
        pa.default_memory_pool().release_unused()
    with suppress(OSError, AttributeError):
        ctypes.CDLL("libc.so.6").malloc_trim(0)


@st.cache_resource(show_spinner=False)
def _get_session_cleaner() -> SessionCleaner:
    """Return the process-wide cleaner, starting its thread on the first call."""
    cleaner = SessionCleaner()
    threading.Thread(target=cleaner.run, daemon=True).start()
    return cleaner
