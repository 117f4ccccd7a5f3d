"""The Columns tab of the Data page: edit each column's role and display name."""

from typing import Any

import pandas as pd
import streamlit as st

from pages.ui import widgets
from segmentation.project import Project, choices, compute_fingerprint
from segmentation.schema import ROLES


def render_columns_tab(project: Project) -> None:
    table = project.prepared_table.table
    display_names = project.state.display_names
    fields = table.infer_schema().fields
    key = f"roles {compute_fingerprint(project.active_snapshot.source, fields, display_names)}"

    def get_edited_cells(header: str) -> dict[str, Any]:
        """Return the edited values under the editor's `header`, by table column name."""
        return {
            fields[int(row_index)].name: cells[header]
            for row_index, cells in st.session_state[key]["edited_rows"].items()
            if header in cells
        }

    def save_edits() -> None:
        if edited_names := get_edited_cells("Display name"):
            # A cleared cell is None or blank, and removes the display name.
            project.set_state_fields(
                display_names={
                    column: name.strip()
                    for column, name in (display_names | edited_names).items()
                    if name and name.strip()
                }
            )
        if edited_roles := get_edited_cells("Role"):
            choices.update_spec(project, roles=project.active_snapshot.spec.roles | edited_roles)

    st.data_editor(
        pd.DataFrame(
            {
                "Column": [field.name for field in fields],
                "Display name": [display_names.get(field.name, field.name) for field in fields],
                "Role": [field.role for field in fields],
                "Reason": [field.reason for field in fields],
                "Examples": [
                    ", ".join(column.get_sample()[:3].to_pylist())[:60] for column in table.columns
                ],
            }
        ),
        key=key,
        on_change=widgets.wrap_callback(save_edits, "roles"),
        hide_index=True,
        disabled=["Column", "Reason", "Examples"],
        column_config={"Role": st.column_config.SelectboxColumn(options=ROLES, required=True)},
    )
    widgets.render_widget_error("roles")
    st.caption(
        "Double-click to change a column's role, or its display name in segment names and charts."
    )
