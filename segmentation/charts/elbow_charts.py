"""Charts for choosing the number of segments."""

import math

import numpy as np
import plotly.graph_objects as go

from segmentation.charts.style import (
    ACCENT_COLOR,
    NEUTRAL_COLOR,
    SEGMENT_COLORS,
    TOP_LEGEND_LAYOUT,
    build_axis,
    build_figure,
    to_rgba,
)
from segmentation.clustering.k_selection import Elbow
from segmentation.common.arrays import FloatArray

_MAX_TICK_COUNT = 15
# Flows up to this share of the customers are not drawn.
_MIN_FLOW_SHARE = 0.002


def _build_k_axis(max_k: int) -> dict[str, object]:
    tick_step = math.ceil(max_k / _MAX_TICK_COUNT)
    return build_axis("Number of segments (K)", dtick=tick_step, showgrid=False)


def build_elbow_chart(elbow: Elbow, selected_k: int) -> go.Figure:
    """Plot WCSS against K, and mark the advised K, the knee and `selected_k`."""
    max_k = len(elbow.wcss)
    traces = [
        go.Scatter(
            x=list(range(1, max_k + 1)),
            y=elbow.wcss,
            name="WCSS, estimated from a sample" if elbow.estimated else "WCSS",
            mode="lines+markers",
            line_color=NEUTRAL_COLOR,
            hovertemplate="K = %{x}: %{y:,.4~r}<extra></extra>",
        )
    ]
    highlights = [
        (
            elbow.advised_k,
            "Advised" if elbow.slices else "Natural groups",
            {"size": 16, "color": ACCENT_COLOR},
        ),
        (
            elbow.knee,
            "Knee",
            {"size": 26, "color": SEGMENT_COLORS[1], "symbol": "circle-open", "line_width": 3},
        ),
        (
            None if selected_k == elbow.advised_k else selected_k,
            "In use",
            {"size": 16, "color": SEGMENT_COLORS[5], "symbol": "square"},
        ),
    ]
    traces += [
        go.Scatter(
            x=[k],
            y=[elbow.wcss[k - 1]],
            name=f"{title}: {k}",
            mode="markers",
            marker=marker,
            hoverinfo="skip",
        )
        for k, title, marker in highlights
        if k is not None
    ]
    return build_figure(
        traces,
        xaxis=_build_k_axis(max_k),
        yaxis=build_axis("Within-cluster sum of squares (WCSS)", rangemode="tozero"),
        legend=TOP_LEGEND_LAYOUT,
    )


def build_silhouette_chart(scores_by_k: dict[int, float], selected_k: int) -> go.Figure:
    """Plot the silhouette score of each K as a bar, and highlight `selected_k`."""
    colors = [ACCENT_COLOR if k == selected_k else to_rgba(NEUTRAL_COLOR, 0.6) for k in scores_by_k]
    bars = go.Bar(
        x=list(scores_by_k),
        y=list(scores_by_k.values()),
        marker_color=colors,
        hovertemplate="K = %{x}: %{y:.2f}<extra></extra>",
    )
    return build_figure(
        [bars],
        height=360,
        xaxis=_build_k_axis(max(scores_by_k, default=1)),
        yaxis=build_axis("Separation (silhouette)"),
    )


def build_flow_chart(flows: list[FloatArray], first_k: int) -> go.Figure:
    """Draw a Sankey diagram of how customers move between segments from each K to the next.

    `flows` has a contingency table of shape (k, k + 1) for each k from `first_k` on.
    """
    k_values = range(first_k, first_k + len(flows) + 1)
    # Nodes are numbered consecutively over all values of K.
    node_offsets = np.cumsum([0, *k_values])
    links = [
        (node_offsets[step] + source_index, node_offsets[step + 1] + target_index, share)
        for step, counts in enumerate(flows)
        for (source_index, target_index), share in np.ndenumerate(counts / counts.sum())
        if share > _MIN_FLOW_SHARE
    ]
    sources, targets, shares = zip(*links, strict=True)
    sankey = go.Sankey(
        node={"color": ACCENT_COLOR, "thickness": 10, "line": {"width": 0}},
        link={
            "source": sources,
            "target": targets,
            "value": shares,
            "color": to_rgba(ACCENT_COLOR, 0.28),
        },
        valueformat=".0%",
    )
    annotations = [
        {"text": f"K = {k}", "x": x, "y": 0, "yanchor": "top", "showarrow": False}
        for k, x in zip(k_values, np.linspace(0, 1, len(k_values)), strict=True)
    ]
    return build_figure(
        [sankey], annotations=annotations, margin={"l": 25, "r": 25, "t": 10, "b": 30}
    )
