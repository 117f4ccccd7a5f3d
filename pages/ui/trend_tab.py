"""The Over time and Who moved tabs of the Segments page: order trends and segment transitions."""

from dataclasses import replace

import streamlit as st

import segmentation as sg
from pages.ui import widgets
from segmentation import charts
from segmentation.analysis import SegmentTransitions
from segmentation.exports import serialize_table
from segmentation.orders import Trend, TrendInterval
from segmentation.project import Project

_INTERVALS: list[TrendInterval] = ["month", "quarter"]
_TRANSITION_LABELS = {
    "stayed": "Stayed",
    "moved": "Moved",
    "offer_changed": "Offer changed",
    "joined": "Joined",
    "left": "Left",
}
_FLOW_HEADERS = {"from": "From", "to": "To", "customers": "Customers", "total_spend": "Total spend"}


def render_trend_tab(project: Project) -> None:
    """Render the selected view of an order log over time."""
    summary_container = st.container()
    views = ["Buyers", "Revenue", "Coming back", "Segments"]
    if project.active_snapshot.previous:
        views.append("Who moved")
    with st.container(horizontal=True):
        view = st.segmented_control(
            "Show",
            views,
            default="Buyers",
            required=True,
            key="time view",
            label_visibility="collapsed",
        )
        interval = st.segmented_control(
            "By",
            _INTERVALS,
            format_func="By {}".format,
            key="every",
            label_visibility="collapsed",
        )
    trend = project.compute_cached(
        "trend", lambda segmented: sg.trend(segmented, interval), interval
    )
    summary_container.markdown(f"**{trend.sentence}**")
    if view == "Who moved":
        render_transitions(project)
    elif view == "Segments":
        _render_segment_history(project)
    else:
        _render_trend_chart(trend, str(view))


def _render_trend_chart(trend: Trend, view: str) -> None:
    if view == "Revenue":
        widgets.render_chart(charts.build_revenue_chart(trend))
        st.caption("From known customers, net of returns.")
    elif view == "Coming back":
        widgets.render_chart(charts.build_cohorts_chart(trend))
        st.caption("Of each period's first-time buyers, the share who bought in a later one.")
    else:
        widgets.render_chart(charts.build_buyers_chart(trend))
        st.caption(
            f"Kept: bought the {trend.every} before too. Returned: only earlier. "
            f"Lapsed: bought the {trend.every} before, and not in this one."
        )


def _render_segment_history(project: Project) -> None:
    """Render the current segments' sizes at earlier dates, and the largest flows between them."""
    model = project.model
    segment_names = [segment.name for segment in model.segments]
    history = project.compute_cached("history", sg.segment_history, segment_names)
    if history.previous_date is None:
        st.info("The log is too short to look a quarter back.")
        return
    widgets.render_chart(charts.build_segment_sizes_chart(model, history.sizes))
    st.caption(
        f"Today's segments at earlier dates, and the largest moves since {history.previous_date}."
    )
    widgets.render_table(history.flows.round().rename(columns=_FLOW_HEADERS))


def render_transitions(project: Project) -> None:
    """Render how customers moved between the previous model's segments and the current ones."""
    segmented = project.segmented
    previous_model = project.active_snapshot.previous
    previous_source = project.active_snapshot.previous_source
    assert previous_model is not None

    def compute_transitions(current: sg.Segmented) -> SegmentTransitions:
        previous_customers = None
        if previous_source:
            previous_customers = project.prepare_earlier_customers(previous_model, previous_source)
        return sg.moves(current, previous_model, previous_customers)

    # The cached result can predate edits to the names and offers, so replace its `current`.
    transitions = replace(project.compute_cached("moves", compute_transitions), current=segmented)
    csv_style = project.get_csv_style()
    with st.container(horizontal=True):
        for kind, customer_count in transitions.tally().items():
            st.metric(_TRANSITION_LABELS[kind], f"{customer_count:,}")
    widgets.render_chart(charts.build_transitions_chart(transitions))
    st.caption(
        "Customers are matched by id with the earlier table."
        if transitions.is_matched_by_id
        else "Without the earlier table's ids, this compares where the earlier segments "
        "would put today's customers."
    )
    widgets.render_download_button(
        "Customers whose segment or offer changed",
        lambda: serialize_table(transitions.list_changed_rows(), style=csv_style),
        "changes.csv",
        estimated_seconds=segmented.table.size / widgets.CSV_CELLS_PER_SECOND,
    )
