"""The Date and limits tab of the Offers page: send date, offer limit, budget and rest period."""

import streamlit as st

from pages.ui import widgets
from segmentation.parsing import format_iso_date, get_current_day
from segmentation.project import Project, choices


def render_limits_tab(project: Project) -> None:
    state = project.state
    today = format_iso_date(get_current_day())

    def set_send_date(send_date: str | None) -> None:
        # None means the current date, so the default keeps following the calendar.
        project.set_state_fields(send_on=None if send_date == today else send_date)

    def set_max_offers(max_offers: float | None) -> None:
        choices.update_assumptions(project, at_most=None if max_offers is None else int(max_offers))

    grid = st.grid(3, min_column_width=170, vertical_alignment="bottom")
    widgets.render_date_input(grid, "Send on", state.send_on or today, set_send_date, key="send on")
    widgets.render_number_input(
        grid,
        "At most this many offers",
        state.assumptions.at_most,
        set_max_offers,
        key="at most",
        placeholder="no limit",
    )
    widgets.render_number_input(
        grid,
        "Budget",
        state.assumptions.budget,
        lambda budget: choices.update_assumptions(project, budget=budget),
        key="assume budget",
        placeholder="no limit",
    )
    widgets.render_number_input(
        grid,
        "Days of rest after an offer",
        state.rest_days or None,
        lambda days: project.set_state_fields(rest_days=max(int(days or 0), 0)),
        key="rest days",
        placeholder="none",
    )
    st.caption(
        "With a limit, customers are ranked by measured profit, then by estimated baseline sales."
    )
