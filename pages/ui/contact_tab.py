"""The Who is contacted tab of the Offers page: the contact rules and their allowed values."""

from functools import partial

import streamlit as st

import segmentation as sg
from pages.ui import widgets
from pages.ui.markdown import escape_markdown
from segmentation.common.formatting import format_count
from segmentation.project import Project, choices
from segmentation.schema import ANY_VALUE, NO_OPT_OUT_VALUE, get_default_allowed_values

_MAX_LISTED_VALUES = 12
_MAX_VALUE_LABEL_LENGTH = 60
_IF_ABSENT_LABELS = {"bar": "Nobody", "allow": "Everyone"}


def render_contact_tab(project: Project) -> None:
    segmented = project.segmented
    active_rules = [rule for rule in segmented.consent.rules if not rule.is_disabled]
    if not active_rules:
        st.write("Everyone may be contacted: no column holds consent or opt-outs.")
    elif not segmented.question:
        contactable_count = int((~segmented.get_suppressed_mask()).sum())
        st.write(
            f"**{contactable_count:,} of {format_count(len(segmented.table), 'customer')}** "
            "may be contacted. Every rule applies, and a value that is not ticked stops all "
            "offers to that person."
        )
    for rule in active_rules:
        if rule.allowed is not None:
            _render_contact_rule(project, segmented, rule)
    uploaded_table = project.read_upload(project.active_snapshot.source.upload)
    column_names = dict.fromkeys([*uploaded_table.column_names, *segmented.customers.column_names])
    columns_with_rules = {rule.column for rule in active_rules}
    widgets.render_bound_widget(
        st.selectbox,
        "Add a rule",
        None,
        lambda column: _set_allowed_values(project, column, get_default_allowed_values(column)),
        key="new contact rule",
        options=[name for name in column_names if name not in columns_with_rules],
        index=None,
        placeholder="Choose a column",
        width=320,
    )


def _set_allowed_values(project: Project, column: str, values: tuple[str, ...]) -> None:
    choices.apply_answer(project, {"contact": {column: values}})


def _render_contact_rule(project: Project, segmented: sg.Segmented, rule: sg.ContactRule) -> None:
    """Render a checkbox per value of the rule's column, or the policy for a missing column."""
    value_counts = segmented.contact_values(rule.column)
    allowed_values = rule.allowed or ()

    def set_value_allowed(toggled_value: str, is_allowed: bool) -> None:
        new_values = [value for value in allowed_values if value != toggled_value]
        if is_allowed:
            new_values.append(toggled_value)
        _set_allowed_values(project, rule.column, tuple(new_values))

    with st.container(border=True):
        with st.container(horizontal=True, vertical_alignment="center"):
            st.markdown(f"**{escape_markdown(rule.column)}**", width="stretch")
            widgets.render_button(
                "Drop this rule",
                partial(_set_allowed_values, project, rule.column, (ANY_VALUE,)),
                key=f"drop rule {rule.column}",
                type="tertiary",
            )
        if not value_counts:
            widgets.render_bound_widget(
                st.radio,
                "This table lacks the column. Who gets an offer?",
                None if rule.if_absent == "ask" else rule.if_absent,
                lambda policy: choices.apply_answer(project, {"if_absent": {rule.column: policy}}),
                key=f"absent {rule.column}",
                options=list(_IF_ABSENT_LABELS),
                index=None,
                format_func=_IF_ABSENT_LABELS.get,
                horizontal=True,
            )
        elif NO_OPT_OUT_VALUE in allowed_values:
            st.caption("Everyone may be contacted, unless their value is an opt-out.")
            return
        with st.container(horizontal=True):
            for value, customer_count in list(value_counts.items())[:_MAX_LISTED_VALUES]:
                label = escape_markdown(value[:_MAX_VALUE_LABEL_LENGTH])
                widgets.render_bound_widget(
                    st.checkbox,
                    f"{label} :gray[· {customer_count:,}]",
                    value in allowed_values,
                    partial(set_value_allowed, value),
                    key=f"contact {rule.column} {value}",
                )
        unlisted_count = len(value_counts) - _MAX_LISTED_VALUES
        if unlisted_count > 0:
            st.caption(f"And {format_count(unlisted_count, 'rarer value')}.")
