"""The Trust tab of the Segments page: cluster validation. Each check runs only when selected."""

import pandas as pd
import streamlit as st

import segmentation as sg
from pages.ui import widgets
from pages.ui.cached_analysis import get_default_map, get_verdict
from segmentation.analysis import (
    MIN_DOUBTFUL_JACCARD,
    MIN_STABLE_JACCARD,
    classify_agreement,
    classify_stability,
)
from segmentation.charts import build_dendrogram_chart, build_map_chart
from segmentation.common.formatting import format_count
from segmentation.project import Project

_PERCENT_COLUMN_CONFIG = st.column_config.NumberColumn(format="percent", step=0.01)


def render_validation_tab(project: Project) -> None:
    renderers = {
        "Separation": _render_separation,
        "Stability": _render_stability,
        "Unseen customers": _render_holdout_check,
    }
    view = st.segmented_control(
        "Check", list(renderers), default="Separation", required=True, label_visibility="collapsed"
    )
    renderers[view](project)
    expander = st.expander("What two other methods say", key="other methods", on_change="rerun")
    if expander.open:
        with expander:
            _render_method_comparison(project)


def _get_segment_titles(project: Project) -> list[str]:
    return [segment.title for segment in project.model.segments]


def _render_separation(project: Project) -> None:
    """Render each segment's silhouette score and its smallest density gap to a neighbor."""
    silhouette = project.compute_cached("silhouette", sg.silhouette)
    estimate_note = ", estimated from a sample" if silhouette.is_estimate else ""
    st.markdown(
        f"Silhouette score: **{silhouette.overall:.2f}**{estimate_note}.",
        help="How well customers fit their own segment: 1 is far from every other segment, "
        "0 is on a boundary.",
    )
    columns = {
        "Segment": _get_segment_titles(project),
        "Silhouette": silhouette.by_segment.round(2),
        "Density gap": get_verdict(project).separation,
    }
    widgets.render_table(
        pd.DataFrame(columns), column_config={"Density gap": _PERCENT_COLUMN_CONFIG}
    )
    st.caption(
        "The density gap is how far customer density drops between a segment and its least "
        "separated neighbour; at 100%, no customer lies between them. The verdict is based on it."
    )


def _render_stability(project: Project) -> None:
    """Render each segment's mean Jaccard similarity under resampling."""
    scores = project.compute_cached("stability", sg.stability)
    ratings = [classify_stability(score) for score in scores]
    st.markdown(
        f"**{ratings.count('stable')} of {len(ratings)}** segments are stable "
        "when the customers are resampled.",
        help=f"Mean Jaccard similarity: {MIN_STABLE_JACCARD} or more is stable; "
        f"under {MIN_DOUBTFUL_JACCARD} is unreliable.",
    )
    if "stable" in ratings and get_verdict(project).level in ("none", "weak"):
        st.caption(
            "Segments can be stable without being separated: the same boundaries recur, "
            "with no density gap at them."
        )
    columns = {"Segment": _get_segment_titles(project), "Stability": scores, "Rating": ratings}
    widgets.render_table(pd.DataFrame(columns), column_config={"Stability": _PERCENT_COLUMN_CONFIG})


def _render_holdout_check(project: Project) -> None:
    """Compare segment shares and distances to the centers between training and holdout rows."""
    check = project.compute_cached("held out", sg.held_out)
    model = project.model
    st.write(
        "Fitted on two thirds of the customers and tested on the rest, no segment's share differs "
        f"by more than **{100 * check.share_gap:.1f} points**, and the unseen customers are "
        f"**{check.distance_ratio:.2f} times** as far from their centres."
    )
    columns = {
        "Segment": [
            model.get_segment(number).title if number else "Not in the full fit"
            for number in check.segment_numbers
        ],
        "Share, fitted": check.compute_shares(check.training),
        "Share, unseen": check.compute_shares(check.holdout),
        "Distance, fitted": check.compute_mean_distances(check.training).round(2),
        "Distance, unseen": check.compute_mean_distances(check.holdout).round(2),
    }
    widgets.render_table(
        pd.DataFrame(columns),
        column_config=dict.fromkeys(["Share, fitted", "Share, unseen"], _PERCENT_COLUMN_CONFIG),
    )


def _render_method_comparison(project: Project) -> None:
    """Render how well Ward's hierarchical clustering and DBSCAN agree with the segments."""
    comparison = project.compute_cached("opinions", sg.second_opinions)
    segmented = project.segmented
    ward = comparison.ward
    dbscan = comparison.density
    agreement_help = (
        f"The adjusted Rand index on {len(comparison.row_indices):,} customers: "
        "1 is the same grouping, 0 is chance."
    )
    st.markdown(
        f"Hierarchical clustering (Ward) **{classify_agreement(ward.agreement)}**: "
        f"{ward.agreement:.2f}.",
        help=agreement_help,
    )
    widgets.render_chart(build_dendrogram_chart(ward, segmented.model.k))
    st.markdown(
        f"Density-based clustering (DBSCAN) **{classify_agreement(dbscan.agreement)}**: "
        f"{dbscan.agreement:.2f}. It finds {format_count(dbscan.cluster_count, 'cluster')} and "
        f"{format_count(int(dbscan.outlier_mask.sum()), 'outlier')}.",
        help=agreement_help,
    )
    customer_map = get_default_map(project)
    outlier_rows = comparison.row_indices[dbscan.outlier_mask]
    outlier_points = customer_map.projection.project_rows(segmented, outlier_rows)
    widgets.render_chart(build_map_chart(segmented.model, customer_map, outlier_points, "Outliers"))
