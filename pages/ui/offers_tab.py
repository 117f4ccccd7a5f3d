"""The Offers tab of the Offers page: each segment's name, discount and offer, and their costs."""

import math
from functools import partial
from typing import Any

import streamlit as st

import segmentation as sg
from pages.ui import widgets
from pages.ui.markdown import escape_markdown, format_color_marker
from segmentation.analysis import list_revenue_columns
from segmentation.campaign import Plan, parse_period_days
from segmentation.common.formatting import format_break_even_pct, format_count, format_number
from segmentation.exports import reject_formula_text
from segmentation.model import MAX_NAME_LENGTH, MAX_OFFER_LENGTH
from segmentation.project import Project, choices, edits, suggest_revenue_column

_REVENUE_PERIOD_DAYS = {"A month": 30, "A year": 365, "Two years": 730}


def render_offers_tab(project: Project) -> None:
    show_costs = project.state.show_costs
    model = project.model
    if project.segmented.question:
        # The costs depend on the answer to the consent question, so only the inputs are shown.
        for segment in model.segments:
            with st.container(border=True, gap="xsmall"):
                _render_offer_inputs(project, segment)
        return
    plan = project.plan
    with st.container():
        if plan.costs is not None:
            with st.container(horizontal=True, gap="large"):
                for title, amount in plan.headlines:
                    st.metric(title, format_number(amount), width="content")
            st.caption(escape_markdown(plan.assumptions_text))
        elif show_costs:
            _render_revenue_period_prompt(project)
    with st.expander("Costs and assumptions"):
        widgets.render_bound_widget(
            st.toggle,
            "Show what the offers cost",
            show_costs,
            lambda enabled: project.set_state_fields(show_costs=enabled),
            key="show costs",
        )
        _render_assumptions(project, plan)
    cost_rows = [None] * model.k if plan.costs is None else plan.costs.to_dict("records")
    assumptions = project.assumptions
    for segment, costs in zip(model.segments, cost_rows, strict=True):
        with st.container(border=True, gap="xsmall"):
            _render_offer_inputs(project, segment)
            if costs is not None and (costs["expected_cost"] or assumptions.get_lift_pct(segment)):
                is_lift_measured = (
                    segment.number not in assumptions.extra_sales_by_segment
                    and assumptions.get_measured_lift_pct(segment) is not None
                )
                _render_offer_costs(project, segment, costs, is_lift_measured=is_lift_measured)


def _render_revenue_period_prompt(project: Project) -> None:
    """Ask which period the selected or suggested revenue column covers, as the costs need it."""
    column = project.state.assumptions.revenue_column or suggest_revenue_column(
        project.state, project.segmented
    )
    if not column:
        return
    with st.container(horizontal=True, vertical_alignment="center"):
        st.markdown(
            f"To see the costs, choose the period that **{escape_markdown(column)}** covers:"
        )
        for label, days in _REVENUE_PERIOD_DAYS.items():
            widgets.render_button(
                label, partial(choices.update_assumptions, project, revenue_days=days)
            )


def _render_assumptions(project: Project, plan: Plan) -> None:
    """Render the inputs of the cost assumptions. An order log needs no revenue inputs."""
    assumptions = project.assumptions
    prepared = project.prepared_table
    grid = st.grid(4, min_column_width=150, vertical_alignment="bottom")

    def render_field(label: str, field_name: str, value_type: type = float, **options: Any) -> None:
        def save_value(number: float | None) -> None:
            value = None if number is None else value_type(number)
            choices.update_assumptions(project, **{field_name: value})

        widgets.render_number_input(
            grid,
            label,
            getattr(assumptions, field_name),
            save_value,
            key=f"assume {field_name}",
            **options,
        )

    if not prepared.aggregated_orders:
        revenue_columns = list(list_revenue_columns(prepared.table.infer_schema().fields))
        if assumptions.revenue_column:
            revenue_columns.append(assumptions.revenue_column)
        widgets.render_bound_widget(
            grid.selectbox,
            "Revenue per customer",
            assumptions.revenue_column,
            lambda column: choices.update_assumptions(project, revenue_column=column),
            key="assume revenue_column",
            options=list(dict.fromkeys(revenue_columns)),
            index=None,
            placeholder="Choose a column",
        )
        render_field("Or an assumed average", "average_revenue", placeholder="none")
        header_days = parse_period_days(assumptions.revenue_column or "")
        render_field(
            "Days that it covers", "revenue_days", int, placeholder=str(header_days or "unknown")
        )
    render_field("Days of the campaign", "campaign_days", int, placeholder=str(plan.days))
    render_field("Gross margin, %", "margin_pct")
    render_field("Extra sales from a discount, %", "extra_sales_pct", placeholder="unknown")
    render_field("Cost of one contact", "contact_cost")


def _render_offer_inputs(project: Project, segment: sg.Segment) -> None:
    """Render the segment's heading and the inputs for its name, discount and offer."""
    fit_key = project.fit_key

    def update_segment(**changes: Any) -> None:
        edits.edit_model(
            project,
            fit_key,
            lambda segmented: segmented.model.with_offer(segment.number, **changes),
        )

    def set_offer(offer: str) -> None:
        reject_formula_text(offer)
        update_segment(offer=offer)

    details = format_count(segment.size, "customer")
    if segment.display_reason:
        details += f" · {segment.action}: {escape_markdown(segment.display_reason)}"
    st.markdown(
        f"{format_color_marker(segment.number)} **Segment {segment.number}** "
        f":small[:gray[· {details}]]"
    )
    name_column, discount_column, offer_column = st.columns([4.5, 1.6, 4])
    # The keys include `fit_key`, so that an edit never applies to a segment of another fit.
    widgets.render_bound_widget(
        name_column.text_input,
        "Name",
        segment.name,
        lambda name: update_segment(name=name),
        key=f"name-{segment.number}-{fit_key}",
        max_chars=MAX_NAME_LENGTH,
    )
    widgets.render_number_input(
        discount_column,
        "Discount, %",
        segment.discount_pct,
        lambda discount_pct: update_segment(discount_pct=discount_pct),
        key=f"discount_pct-{segment.number}-{fit_key}",
    )
    widgets.render_bound_widget(
        offer_column.text_input,
        "Offer",
        segment.offer,
        set_offer,
        key=f"offer-{segment.number}-{fit_key}",
        max_chars=MAX_OFFER_LENGTH,
    )


def _render_offer_costs(
    project: Project, segment: sg.Segment, costs: dict[Any, Any], *, is_lift_measured: bool
) -> None:
    """Render the segment's row of `Plan.costs`, with an input for its expected lift."""
    revenue_column, cost_column, break_even_column, lift_column, profit_column = st.columns(
        [2, 2, 2.4, 2.6, 2], vertical_alignment="bottom"
    )
    _render_metric(revenue_column, "Baseline sales", format_number(costs["revenue"]))
    _render_metric(cost_column, "Cost", format_number(costs["expected_cost"]))
    break_even_pct = costs["break_even_pct"]
    is_unreachable = math.isinf(break_even_pct)
    _render_metric(
        break_even_column,
        "Sales to break even",
        "can never pay" if is_unreachable else format_break_even_pct(break_even_pct),
        is_loss=is_unreachable,
    )
    lift_pct = costs["expected_extra_sales_pct"]
    widgets.render_number_input(
        lift_column,
        f"{'Measured' if is_lift_measured else 'Assumed'} extra sales, %",
        None if math.isnan(lift_pct) else lift_pct,
        partial(choices.set_expected_lift, project, segment.number),
        key=f"expected-{segment.number}-{project.fit_key}",
        placeholder="unknown",
    )
    if not math.isnan(lift_pct):
        profit = costs["extra_profit"]
        _render_metric(profit_column, "Extra profit", format_number(profit), is_loss=profit < 0)


def _render_metric(container: Any, label: str, value: str, *, is_loss: bool = False) -> None:
    """Render a compact labeled value, in red if `is_loss`."""
    styled_value = f":red[{value}]" if is_loss else value
    container.markdown(f":small[:gray[{label}]]  \n**{styled_value}**")
