"""The How it works page: an interactive K-means tutorial on generated data or two features."""

from contextlib import suppress

import pandas as pd
import streamlit as st

import segmentation as sg
from pages.ui import navigation, widgets
from segmentation.analysis import generate_tutorial_data, sample_tutorial_data
from segmentation.charts import build_kmeans_step_chart
from segmentation.clustering import (
    fit_independent_starts,
    trace_lloyd_iterations,
    trace_macqueen_steps,
)
from segmentation.common.formatting import format_count, format_number

_INIT_TITLES = {"random": "Random starts", "k-means++": "Spread-out starts (k-means++)"}

session = navigation.get_session()
project = session.project if session.has_table else None
st.header("Join the nearest centre, move the centres, repeat")

tutorial_data = generate_tutorial_data()
numeric_features: list[str] = []
if project:
    with suppress(sg.SegmentationError):
        numeric_features = [
            feature.name for feature in project.model.inputs if feature.kind != "category"
        ]
if project and len(numeric_features) > 1:
    selected_features = st.multiselect(
        "Show it on two of your features",
        numeric_features,
        default=numeric_features[:2],
        max_selections=2,
        placeholder="A generated example",
    )
    if len(selected_features) > 1:
        requested_k = project.model.fitted_k or 1
        tutorial_data = sample_tutorial_data(
            project.segmented.matrix, selected_features, requested_k
        )
        if tutorial_data.k != requested_k:
            st.caption(f"Shown with {format_count(tutorial_data.k, 'centre')}, for readability.")


def render_lloyd_tab() -> None:
    """Step through Lloyd's algorithm.

    Step 0 is the initialization, odd steps assign the points, and even steps update the centers.
    """
    initial_centers = tutorial_data.take_distinct_points(tutorial_data.k).points
    iterations = trace_lloyd_iterations(tutorial_data.points, initial_centers)
    step = st.slider("Step", 0, 2 * len(iterations) - 1)
    iteration_number = max((step + 1) // 2, 1)
    iteration = iterations[iteration_number - 1]
    if step == 0:
        st.write(
            f"Start with {format_count(tutorial_data.k, 'centre')}, on customers picked at random."
        )
        no_labels = iteration.labels[:0]
        figure = build_kmeans_step_chart(tutorial_data, no_labels, iteration.centers_before)
    elif step % 2 == 1:
        status = (
            f"{format_count(iteration.reassigned_count, 'customer')} changed."
            if iteration.reassigned_count
            else "Nobody changed, so K-means stops."
        )
        st.write(f"**Round {iteration_number}:** every customer joins the nearest centre. {status}")
        figure = build_kmeans_step_chart(tutorial_data, iteration.labels, iteration.centers_before)
    else:
        st.write(f"**Round {iteration_number}:** every centre moves to the mean of its customers.")
        figure = build_kmeans_step_chart(
            tutorial_data,
            iteration.labels,
            iteration.centers_after,
            previous_centers=iteration.centers_before,
        )
    widgets.render_chart(figure)


def render_macqueen_tab() -> None:
    """Step through MacQueen's online algorithm, which updates a center after each point."""
    subset = tutorial_data.take_distinct_points(tutorial_data.k + 10)
    steps = trace_macqueen_steps(subset.points, subset.k)
    if len(steps) <= 1:
        st.info("These features have too few different customers to step through.")
        return
    # The first `k` customers are the initial centers, so they have no step.
    first_customer_number = subset.k + 1
    customer_number = st.slider("Customer", first_customer_number, len(subset.points))
    step = steps[customer_number - first_customer_number]
    st.write(
        f"The first {subset.k} customers are the centres. This one joins "
        f"**centre {step.labels[-1] + 1}**, the nearest by Euclidean distance, which then moves."
    )
    grid = st.grid(2, min_column_width=320)
    with grid.container():
        widgets.render_chart(
            build_kmeans_step_chart(
                subset, step.labels, step.centers_before, active_point_index=step.point_index
            )
        )
    with grid.container():
        distances = {
            "Centre": range(1, subset.k + 1),
            "Euclidean": step.euclidean_distances,
            "Manhattan": step.manhattan_distances,
        }
        widgets.render_table(pd.DataFrame(distances).round(2))
        st.caption(
            "K-means uses the Euclidean (straight-line) distance, after scaling. The Manhattan "
            "(city block) distance is the sum of the differences along the two axes."
        )


def render_initialization_tab() -> None:
    """Compare the best and worst solutions of random and k-means++ initialization."""
    st.write(
        "A poor start can end in a local minimum. Each method is run ten times; a lower "
        "within-cluster sum of squares is better. Your own fit always takes the best of many runs."
    )
    for init, title in _INIT_TITLES.items():
        solutions = sorted(
            fit_independent_starts(tutorial_data.points, tutorial_data.k, init),
            key=lambda solution: solution.wcss,
        )
        wcss_text = ", ".join(format_number(solution.wcss) for solution in solutions)
        st.markdown(f"**{title}:** {wcss_text}")
        extremes = {"Best": solutions[0], "Worst": solutions[-1]}
        for column, (label, solution) in zip(st.columns(2), extremes.items(), strict=True):
            with column:
                st.caption(f"{label}: {format_number(solution.wcss)}")
                figure = build_kmeans_step_chart(
                    tutorial_data, solution.labels, solution.centers, height=260
                )
                widgets.render_chart(figure, key=init + label)


widgets.render_tabs(
    "lesson tabs",
    {
        "Round by round": render_lloyd_tab,
        "One customer at a time": render_macqueen_tab,
        "Why the start matters": render_initialization_tab,
    },
)
if project:
    navigation.render_page_link("segments", "Back to your segments")
else:
    navigation.render_page_link("data", "Load a table")
