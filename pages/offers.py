"""The Offers page: each segment's offer, its cost, its recipients and the campaign results."""

from functools import partial

import streamlit as st

from pages.ui import (
    contact_tab,
    control_tab,
    limits_tab,
    navigation,
    offers_tab,
    outcome_tab,
    results_tab,
    widgets,
)
from pages.ui.questions import render_question
from segmentation.project import choices

project = navigation.require_project()
segmented = navigation.require_segmented(project)
discount_pcts = [segment.discount_pct for segment in segmented.model.segments]

if min(discount_pcts) != max(discount_pcts):
    st.header(f"Offers from {min(discount_pcts):g}% to {max(discount_pcts):g}% off")
elif discount_pcts[0]:
    st.header(f"{discount_pcts[0]:g}% off for every segment")
else:
    st.header("Offers with no discount")
with st.container():
    results_tab.render_latest_result(project)
    if segmented.question:
        render_question(segmented.question, partial(choices.apply_answer, project), "contact")
renderers = {
    "Offers": offers_tab.render_offers_tab,
    "Who is contacted": contact_tab.render_contact_tab,
    "Date and limits": limits_tab.render_limits_tab,
    "Control group": control_tab.render_control_tab,
    "Results": results_tab.render_results_tab,
    "Likely to respond": outcome_tab.render_outcome_tab,
}
widgets.render_tabs(
    "offer tabs", {title: partial(render, project) for title, render in renderers.items()}
)
# Downloads are on a separate page, because a download here could race with an unsaved edit.
navigation.render_page_link("export", "Next: export")
