"""The Prepare tab of the Data page: filter rows, derive columns and join a second file."""

from contextlib import suppress
from functools import partial

import streamlit as st

import segmentation as sg
from pages.ui import widgets
from pages.ui.expression_inputs import render_condition_input, render_formula_input
from pages.ui.markdown import escape_markdown
from pages.ui.read_options import render_read_options
from segmentation.preprocessing import PreparedTable, Step, match_preset
from segmentation.project import Project, Upload, choices
from segmentation.schema import Table


def render_steps_tab(project: Project) -> None:
    """Render the join and the steps. They stay editable even if preparing the table fails."""
    source = project.active_snapshot.source
    prepared = None
    with suppress(sg.SegmentationError):
        prepared = project.prepared_table
    tables = [project.read_upload(source.upload)]
    if prepared:
        tables.append(prepared.table)
    tables_by_column = {name: table for table in tables for name in table.column_names}
    if source.joined:
        _render_join(project, source.joined, prepared)
    for step in project.active_snapshot.spec.steps:
        with st.container(horizontal=True, vertical_alignment="center"):
            st.markdown(_format_step(step, prepared), width="stretch")
            with st.popover("Edit"):
                _render_step_form(project, tables_by_column, step, is_filter=step.name is None)
            remove_step = partial(choices.replace_step, project, step, None)
            widgets.render_button("Remove", remove_step, key=f"remove {step}")
    with st.container(horizontal=True):
        with st.popover("Keep only some rows", icon=":material/filter_alt:"):
            _render_step_form(project, tables_by_column, None, is_filter=True)
        with st.popover("Add a column", icon=":material/add:"):
            _render_step_form(project, tables_by_column, None, is_filter=False)
        with st.popover("Join a second file", icon=":material/link:"):
            render_join_uploader(project, "A row per customer, or per product of a log", "joined")


def render_join_uploader(project: Project, label: str, key: str) -> None:
    """Render the uploader for the file to join to the active table."""

    def handle_upload(file_name: str, data: bytes) -> None:
        choices.set_join_table(project, Upload.from_bytes(file_name, data), data)

    widgets.render_file_uploader(label, key, handle_upload)


def _render_join(project: Project, upload: Upload, prepared: PreparedTable | None) -> None:
    """Render the joined file's name, join summary, read options and remove button."""
    set_join_table = partial(choices.set_join_table, project)
    with st.container(horizontal=True, vertical_alignment="center"):
        summary = ""
        if prepared and prepared.recipe.join:
            summary = prepared.step_report.describe_join(prepared.recipe.join.on)
        st.markdown(
            f"**{escape_markdown(upload.name)}** :gray[{escape_markdown(summary)}]", width="stretch"
        )
        with st.popover("How it was read"):
            metadata = project.read_upload(upload, "joined").read_metadata
            render_read_options(upload, metadata, set_join_table, "joined read")
        widgets.render_button("Remove", partial(set_join_table, None), key="remove join")


def _format_step(step: Step, prepared: PreparedTable | None) -> str:
    """Return Markdown that describes `step` and, if the table was prepared, its effect."""
    title = f"**{escape_markdown(step.name)}** is" if step.name else "**Keep rows** where"
    description = escape_markdown(str(match_preset(step.expression) or step.expression))
    effect = f"· {escape_markdown(prepared.describe_step_effect(step))}" if prepared else ""
    return f"{title} {description} :gray[{effect}]"


def _render_step_form(
    project: Project,
    tables_by_column: dict[str, Table],
    existing_step: Step | None,
    *,
    is_filter: bool,
) -> None:
    """Render the form that edits `existing_step`, or adds a step if that is None."""
    key = f"step {existing_step or is_filter}"
    initial_expression = existing_step.expression if existing_step else ""
    if is_filter:
        name = None
        expression = render_condition_input(tables_by_column, initial_expression, key)
    else:
        name = st.text_input("Name", existing_step.name if existing_step else "", key=f"{key} name")
        expression = render_formula_input(tables_by_column, initial_expression, key)
    widgets.render_button(
        "Apply",
        partial(choices.replace_step, project, existing_step, Step(expression, name)),
        key=f"{key} apply",
        type="primary",
        disabled=not expression or name == "",
    )
