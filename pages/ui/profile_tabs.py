"""The Map and Profile tabs of the Segments page, which describe each segment's customers."""

import pandas as pd
import streamlit as st

import segmentation as sg
from pages.ui import widgets
from pages.ui.cached_analysis import get_column_profiles, get_default_map
from pages.ui.markdown import escape_markdown, format_segment_title
from segmentation import charts
from segmentation.analysis import (
    build_customer_map,
    compare_segments,
    compute_distribution,
    compute_rule_accuracy,
    find_rows_by_id,
    find_typical_rows,
    label_rows,
    select_axis_features,
)
from segmentation.common.formatting import format_count
from segmentation.features import NumberFeature
from segmentation.project import Project

_MAP_AXIS_COUNT = 2
_MAX_PRODUCTS_PER_SEGMENT = 8


def render_map_tab(project: Project) -> None:
    """Render the scatter plot, with an axis selector if the model has more than two features."""
    model = project.segmented.model
    customer_map = get_default_map(project)
    numeric_features = [
        feature.name for feature in model.inputs if isinstance(feature, NumberFeature)
    ]
    if len(model.inputs) > _MAP_AXIS_COUNT and numeric_features:
        default_axes = select_axis_features(model)
        axes = st.multiselect(
            "Map",
            numeric_features,
            default=default_axes,
            max_selections=_MAP_AXIS_COUNT,
            key=f"map {project.fit_key}",
            label_visibility="collapsed",
            placeholder="A projection of all features; choose two to see their original units",
        )
        if axes != default_axes:
            customer_map = project.compute_cached(
                "custom map", lambda segmented: build_customer_map(segmented, axes), *axes
            )
    widgets.render_chart(charts.build_map_chart(model, customer_map))
    if len(customer_map.points) < model.training_row_count:
        st.caption("The map shows a sample of the customers.")


def render_profile_tab(project: Project) -> None:
    """Render a selector of the profile views, and the selected view."""
    renderers = {"All segments": _render_profile_chart}
    aggregated_orders = project.prepared_table.aggregated_orders
    if aggregated_orders and aggregated_orders.purchases:
        renderers["What they buy"] = _render_top_products
    renderers |= {
        "Compare": _render_comparison,
        "Customers": _render_customers,
        "Rules": _render_decision_rules,
    }
    view = st.segmented_control(
        "Show",
        list(renderers),
        default="All segments",
        required=True,
        key="profile view",
        label_visibility="collapsed",
    )
    render_view = renderers.get(str(view), _render_profile_chart)
    render_view(project)


def _render_profile_chart(project: Project) -> None:
    widgets.render_chart(charts.build_profile_chart(project.model, get_column_profiles(project)))
    st.caption(
        "Averages and shares, the most distinctive first. "
        "Blue is above the average customer, orange below."
    )


def _render_top_products(project: Project) -> None:
    products = project.compute_cached(
        "products", lambda segmented: sg.top_products(segmented, _MAX_PRODUCTS_PER_SEGMENT)
    )
    if products.empty:
        st.info("No segment buys any product far more than the others do.")
        return
    columns = {
        "Segment": [project.model.get_segment(number).title for number in products["segment"]],
        "Buys far more": products["product"],
        "Buyers": products["buyers"],
        "Of their spend": products["share"].map("{:.2%}".format),
        "Of the others' spend": products["others_share"].map("{:.2%}".format),
    }
    widgets.render_table(pd.DataFrame(columns))


def _render_comparison(project: Project) -> None:
    """Render one column's distribution, and the column means, for two selected segments."""
    model = project.model
    profiles = get_column_profiles(project)
    left_column, middle_column, right_column = st.columns(3)
    with left_column:
        first_number = widgets.select_segment("Segment", model, f"one {project.fit_key}")
    with middle_column:
        second_number = widgets.select_segment(
            "Against", model, f"other {project.fit_key}", default_index=1
        )
    profile_index = right_column.selectbox(
        "Column", range(len(profiles)), format_func=lambda index: profiles[index].title
    )
    distribution = project.compute_cached(
        "distribution",
        lambda segmented: compute_distribution(segmented, profiles[profile_index]),
        profile_index,
    )
    distinct_numbers = list(dict.fromkeys([first_number, second_number]))
    widgets.render_chart(charts.build_distribution_chart(model, distribution, distinct_numbers))
    first_index = model.segment_numbers.index(first_number)
    second_index = model.segment_numbers.index(second_number)
    rows = [
        {
            "Column": trait.title,
            model.segments[first_index].title: trait.format_value(trait.means[first_index]),
            model.segments[second_index].title: trait.format_value(trait.means[second_index]),
            "All customers": trait.format_value(trait.overall_mean),
        }
        for trait in compare_segments(profiles, first_index, second_index)
    ]
    widgets.render_table(pd.DataFrame(rows))


def _render_customers(project: Project) -> None:
    """Render the selected segment's most typical customers, or the matches of an id search."""
    segmented = project.segmented
    model = segmented.model
    left_column, right_column = st.columns(2)
    with left_column:
        segment_number = widgets.select_segment("Segment", model, f"members {project.fit_key}")
    query = right_column.text_input("Or find a customer by id").strip() if model.id_column else ""
    if query:
        id_column = str(model.id_column)
        row_indices = find_rows_by_id(segmented, id_column, query)
        if len(row_indices) == 0:
            st.caption("No id contains that text.")
            return
        first_row = int(row_indices[0])
        customer_id = segmented.customers.get_column(id_column).to_strings()[first_row].as_py()
        segment_index = segmented.segment_indices[first_row]
        segment_title = (
            format_segment_title(model.segments[segment_index])
            if segment_index < model.k
            else "no segment"
        )
        st.markdown(f"{escape_markdown(customer_id)} is in {segment_title}.")
    else:
        row_indices = project.compute_cached(
            "typical", lambda current: find_typical_rows(current, segment_number), segment_number
        )
        segment_size = format_count(model.get_segment(segment_number).size, "customer")
        st.caption(f"The most typical first: {len(row_indices):,} of {segment_size}.")
    if len(row_indices) > 0:
        widgets.render_row_preview(label_rows(segmented, row_indices))


def _render_decision_rules(project: Project) -> None:
    """Render the rules that approximate each segment, with their coverage and precision."""
    model = project.model
    rules = project.compute_cached("rules", sg.rules)
    accuracy = compute_rule_accuracy(rules)
    st.write(f"These rules put **{accuracy:.0%}** of customers in their true segment.")
    for segment in model.segments:
        bullets = [
            f"- {escape_markdown(rule.text)} "
            f":gray[({format_count(rule.customer_count, 'customer')}, "
            f"{rule.correct_count / rule.customer_count:.0%} correct)]"
            for rule in rules
            if rule.segment == segment.number and rule.customer_count
        ]
        bullet_list = "\n".join(bullets) or "- No short rule describes this segment."
        st.markdown(f"{format_segment_title(segment)}\n{bullet_list}")
