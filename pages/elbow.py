"""The Elbow page: compare candidate values of K and choose the number of segments."""

from functools import partial

import pandas as pd
import streamlit as st

from pages.ui import navigation, widgets
from pages.ui.markdown import escape_markdown
from segmentation import charts
from segmentation.analysis import list_k_options
from segmentation.clustering import compute_cluster_flows, compute_silhouette_by_k
from segmentation.common.formatting import format_count
from segmentation.model import MAX_SEGMENTS
from segmentation.project import choices

_MAX_LISTED_SEGMENTS = 12

project = navigation.require_project()
model = navigation.require_segmented(project).model
elbow = model.elbow
fitted_k = model.fitted_k
max_fitted_k = len(elbow.wcss)

if not fitted_k:
    st.header(f"{format_count(model.k, 'segment')}, by rule")
    st.write("Every customer matches a rule, so K-means has no customers to cluster.")
    navigation.render_page_link("segments", "Next: who is in them")
    st.stop()
st.header(elbow.advice.rstrip("."))
st.write(elbow.explain_advised_k(has_stages=model.has_stages))
if model.changes:
    st.caption(
        f"K-means found {format_count(fitted_k, 'cluster')}; your merges and splits give "
        f"{format_count(model.k, 'segment')}."
    )
if not elbow.slices:
    widgets.render_notices(elbow.build_notices(fitted_k), "elbow")
widgets.render_chart(charts.build_elbow_chart(elbow, fitted_k))
k_search = project.pipeline.search_k()


def set_k(k: int | None) -> None:
    choices.update_spec(project, k=k)


def render_k_options() -> None:
    """Render a card for each candidate K. The candidates are previews and are not stored."""
    options = project.cache.get_or_compute(
        "options",
        (k_search, model),
        lambda: list_k_options(k_search, fitted_k, project.preview_model),
    )
    for column, option in zip(st.columns(3), options, strict=False):
        with column.container(border=True, height="stretch"):
            title = f"**{format_count(option.k, 'segment')}**"
            if option.k == elbow.advised_k:
                title += " :blue-badge[advised]"
            if option.k == elbow.knee:
                title += " :orange-badge[knee]"
            st.markdown(f"{title}  \n:small[:gray[Stability: {option.stability:.0%}]]")
            st.markdown(
                "  \n".join(
                    f":small[{share:.0%} {escape_markdown(name)}]"
                    for name, share in option.segment_shares[:_MAX_LISTED_SEGMENTS]
                )
            )
            is_current = option.k == fitted_k
            widgets.render_button(
                "In use" if is_current else f"Use {option.k}",
                partial(set_k, option.k),
                key=f"use {option.k}",
                disabled=is_current,
            )


def render_wcss_tab() -> None:
    """Render the reasons for the advised K, the input for `max_k` and the WCSS of each K."""
    st.write(" ".join(sentence for sentence in (elbow.reason, elbow.knee_remark) if sentence))
    widgets.render_bound_widget(
        st.number_input,
        "Draw the curve up to",
        project.active_snapshot.spec.max_k,
        lambda max_k: choices.update_spec(project, max_k=max_k),
        key="max k",
        min_value=2,
        max_value=MAX_SEGMENTS,
        width=220,
    )
    wcss_by_k = pd.DataFrame({"Segments": range(1, max_fitted_k + 1), "WCSS": elbow.wcss})
    widgets.render_table(wcss_by_k.round(2))
    st.caption(
        "WCSS is the within-cluster sum of squares. The kneed library locates the knee on "
        "its logarithm."
    )


def render_silhouette_tab() -> None:
    scores = project.cache.get_or_compute(
        "silhouettes",
        k_search,
        lambda: compute_silhouette_by_k(k_search.sweep, len(k_search.elbow.wcss)),
    )
    widgets.render_chart(charts.build_silhouette_chart(scores, fitted_k))
    st.caption(
        "A higher silhouette score means better separation. It tends to favour too small a K."
    )


def render_cluster_flow_tab() -> None:
    """Render how customers move between clusters as K increases around `fitted_k`."""
    first_k = max(1, fitted_k - 4)
    last_k = min(len(k_search.elbow.wcss), fitted_k + 3)
    if first_k < last_k:
        flows = compute_cluster_flows(k_search.sweep, range(first_k, last_k + 1))
        widgets.render_chart(charts.build_flow_chart(flows, first_k))
    st.caption(
        "Natural clusters split cleanly and then stay intact as K increases. Without them, "
        "customers keep moving between segments."
    )


render_k_options()
widgets.render_bound_widget(
    st.number_input,
    "Or any number of segments",
    fitted_k,
    set_k,
    key="k",
    min_value=1,
    max_value=MAX_SEGMENTS,
    width=220,
)
if max_fitted_k < (project.active_snapshot.spec.k or 0):
    st.caption(
        f"The features have only {format_count(max_fitted_k, 'distinct row')}, "
        "so no more segments are possible."
    )
details_expander = st.expander("How it was worked out", key="elbow depth", on_change="rerun")
if details_expander.open:
    with details_expander:
        widgets.render_tabs(
            "elbow tabs",
            {
                "The curve": render_wcss_tab,
                "Separation": render_silhouette_tab,
                "How segments split": render_cluster_flow_tab,
            },
        )
navigation.render_page_link("segments", "Next: who is in them")
