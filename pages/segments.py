"""The Segments page: profiles of the segments, their changes over time and their validation."""

from functools import partial

import streamlit as st

from pages.ui import (
    cached_analysis,
    cards_tab,
    navigation,
    profile_tabs,
    trend_tab,
    validation_tab,
    widgets,
)
from segmentation.common.formatting import format_count

project = navigation.require_project()
model = navigation.require_segmented(project).model

st.header(
    f"{format_count(model.training_row_count, 'customer')} in {format_count(model.k, 'segment')}"
)
st.caption(cached_analysis.get_verdict(project).sentence)
widgets.render_notices(model.notices, "refit", "segments")
cards_tab.render_unmatched_offers(project)
renderers = {
    "At a glance": cards_tab.render_cards_tab,
    "Map": profile_tabs.render_map_tab,
    "Profile": profile_tabs.render_profile_tab,
}
if project.prepared_table.aggregated_orders:
    renderers["Over time"] = trend_tab.render_trend_tab
elif project.active_snapshot.previous:
    renderers["Who moved"] = trend_tab.render_transitions
renderers["Trust"] = validation_tab.render_validation_tab
widgets.render_tabs(
    "segment tabs", {title: partial(render, project) for title, render in renderers.items()}
)
navigation.render_page_link("offers", "Next: set the offers")
