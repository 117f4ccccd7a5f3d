"""The New customers page: assign customers to the segments of a fitted or saved model."""

from functools import partial

import streamlit as st

from pages.ui import navigation, scoring_tabs, uploads, widgets
from segmentation.common.formatting import format_count

session = navigation.get_session()
project = session.project

st.header("Where do new customers belong?")
if project is None or not (project.state.opened or session.has_table):
    st.write("Open a saved segmentation to label customers with, or load a table to make one.")
    uploads.render_model_uploader(session)
    navigation.render_page_link("data", "Load a table")
    widgets.stop_page()
state = project.state
if state.opened:
    with st.container(horizontal=True, vertical_alignment="center"):
        st.write(f"Using the saved segmentation, with {format_count(state.opened.k, 'segment')}.")
        if state.active_snapshot:
            widgets.render_button(
                "Close it", partial(project.set_state_fields, opened=None), type="tertiary"
            )

model = project.scoring_model if state.opened else navigation.require_segmented(project).model
widgets.render_tabs(
    "newcomer tabs",
    {
        "One customer": partial(scoring_tabs.render_single_customer_tab, project, model),
        "A file": partial(scoring_tabs.render_file_tab, project, model),
        "Use a saved segmentation": partial(uploads.render_model_uploader, session),
    },
)
if state.active_snapshot:
    navigation.render_page_link("export", "Next: export")
