"""The editor for rule-based segments, which a condition defines instead of clustering."""

from functools import partial

import streamlit as st

from pages.ui import widgets
from pages.ui.expression_inputs import render_condition_input
from pages.ui.markdown import escape_markdown
from segmentation.model import MAX_NAME_LENGTH
from segmentation.preprocessing import match_preset
from segmentation.project import Project, choices

_MAX_CONDITIONS = 5


def render_segment_rules(project: Project) -> None:
    """Render each rule with its edit form, followed by a form that adds a rule."""
    for name, condition in project.active_snapshot.spec.segments.items():
        with st.container(horizontal=True, vertical_alignment="center"):
            description = escape_markdown(str(match_preset(condition) or condition))
            st.markdown(
                f"**{escape_markdown(name)}** is everyone with {description}", width="stretch"
            )
            remove_rule = partial(choices.set_segment_rule, project, name)
            widgets.render_button("Remove", remove_rule, key=f"remove rule {name}")
        _render_rule_form(project, "Edit the rule", name)
    _render_rule_form(project, "Add a segment by rule", None)


def _render_rule_form(project: Project, label: str, existing_name: str | None) -> None:
    """Render the form that edits the rule `existing_name`, or adds a rule if that is None."""
    rules = project.active_snapshot.spec.segments
    # The key depends on the rules, so that the form resets and collapses after each change.
    key = f"rule {existing_name} {hash(tuple(rules.items()))}"
    icon = ":material/edit:" if existing_name else ":material/add:"
    expander = st.expander(label, icon=icon, key=key, on_change="rerun", type="compact", width=480)
    if not expander.open:
        return
    with expander:
        table = project.prepared_table.table
        tables_by_column = dict.fromkeys(table.column_names, table)
        name = st.text_input(
            "Name", existing_name or "", max_chars=MAX_NAME_LENGTH, key=f"{key} name"
        ).strip()
        initial_condition = rules[existing_name] if existing_name else ""
        conditions = [render_condition_input(tables_by_column, initial_condition, key)]
        for index in range(1, _MAX_CONDITIONS):
            if not st.checkbox("And", key=f"{key} and {index}"):
                break
            conditions.append(render_condition_input(tables_by_column, "", f"{key} {index}"))
        if len(conditions) == 1:
            expression = conditions[0]
        else:
            expression = " AND ".join(f"({condition})" for condition in conditions)
        widgets.render_button(
            "Apply",
            partial(choices.set_segment_rule, project, existing_name, name, expression),
            key=f"{key} apply",
            type="primary",
            disabled=not (name and all(conditions)),
        )
