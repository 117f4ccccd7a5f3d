"""The sidebar: open, rename and delete the user's projects."""

from collections.abc import Mapping
from functools import partial

import streamlit as st

from pages.ui import auth, widgets
from pages.ui.sessions import Session
from segmentation.project import (
    MAX_NAME_LENGTH,
    ProjectDirectory,
    compute_fingerprint,
    get_retention_days,
)


def render_sidebar(session: Session) -> None:
    """Render the project selector, and the controls of the open project."""
    auth.persist_credentials()
    directories = {directory.path.name: directory for directory in session.shelf.folders()}
    if not directories:
        return
    # Read the names eagerly, because another tab can delete a project before the next render.
    labels = _build_unique_labels(directories)

    def open_project(project_id: str | None) -> None:
        session.switch_project(session.shelf.open(directories[project_id]) if project_id else None)

    open_directory = session.project.directory if session.project else None
    open_project_id = open_directory.path.name if open_directory else None
    widgets.render_bound_widget(
        st.selectbox,
        "Project",
        open_project_id if open_project_id in directories else None,
        open_project,
        # The key depends on the labels, because a relabeled selectbox reports its stale label.
        key=f"project {compute_fingerprint(labels)}",
        options=sorted(directories, key=lambda project_id: labels[project_id].lower()),
        format_func=labels.get,
        placeholder="Open one",
    )
    if open_directory:
        _render_project_actions(session, open_directory)
    if retention_days := get_retention_days():
        st.caption(f"This server deletes a project {retention_days} days after it was last opened.")


def _build_unique_labels(directories: Mapping[str, ProjectDirectory]) -> dict[str, str]:
    """Return each project's name, numbering duplicates: a selectbox identifies options by label."""
    labels: dict[str, str] = {}
    for project_id in sorted(directories):
        name = directories[project_id].name
        label = name
        duplicate_number = 1
        while label in labels.values():
            duplicate_number += 1
            label = f"{name} ({duplicate_number})"
        labels[project_id] = label
    return labels


def _render_project_actions(session: Session, directory: ProjectDirectory) -> None:
    def delete_project() -> None:
        directory.delete()
        session.project = None

    with st.popover("Rename or delete", type="tertiary"):
        widgets.render_bound_widget(
            st.text_input,
            "Name",
            directory.name,
            partial(session.shelf.rename_project, directory),
            key=f"name of project {directory.path.name}",
            max_chars=MAX_NAME_LENGTH,
        )
        is_confirmed = st.checkbox(
            "Remove its tables, offers and campaigns for good", key=f"sure {directory.path.name}"
        )
        widgets.render_button(
            "Delete this project",
            delete_project,
            icon=":material/delete:",
            disabled=not is_confirmed,
        )
