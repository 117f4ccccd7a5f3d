"""The tutorial's scatter plot of one K-means step."""

import numpy as np
import plotly.graph_objects as go

from segmentation.analysis.tutorial_data import TutorialData
from segmentation.charts.style import (
    NEUTRAL_COLOR,
    TEXT_COLOR,
    build_axis,
    build_figure,
    get_segment_color,
)
from segmentation.common.arrays import FloatArray, IntArray
from segmentation.common.formatting import format_number

# From this many points on, the markers are smaller.
_MIN_DENSE_POINT_COUNT = 50
_TICK_COUNT = 5


def _build_scaled_axis(data: TutorialData, dimension: int, **settings: object) -> dict[str, object]:
    """Build an axis in scaled units, so that distances match K-means, labelled in raw units."""
    ticks = np.linspace(data.points.min(axis=0), data.points.max(axis=0), _TICK_COUNT)
    return build_axis(
        data.axis_titles[dimension],
        tickvals=ticks[:, dimension],
        ticktext=[format_number(value) for value in data.unscale_points(ticks)[:, dimension]],
        **settings,
    )


def _build_center_trace(number: int, center: FloatArray, origin: FloatArray | None) -> go.Scatter:
    """Build a numbered marker at `center`, with a dotted line from `origin` if there is one."""
    path = np.array([center] if origin is None else [origin, center])
    label = f"<b>{number}</b>"
    color = get_segment_color(number)
    return go.Scatter(
        x=path[:, 0],
        y=path[:, 1],
        mode="lines+markers+text",
        marker={
            "size": [24] if origin is None else [0, 24],
            "color": "white",
            "opacity": 1,
            "line": {"width": 3, "color": color},
        },
        text=[label] if origin is None else ["", label],
        textfont={"color": TEXT_COLOR},
        line={"color": color, "dash": "dot"},
    )


def build_kmeans_step_chart(
    data: TutorialData,
    labels: IntArray,
    centers: FloatArray,
    *,
    previous_centers: FloatArray | None = None,
    active_point_index: int | None = None,
    height: int = 400,
) -> go.Figure:
    """Plot the points, coloured by `labels`, and the numbered `centers`.

    Points beyond the end of `labels` are grey. A dotted line joins each centre to the point at
    `active_point_index` or, without one, to its position in `previous_centers`.
    """
    points = data.points
    colors = [get_segment_color(int(label) + 1) for label in labels]
    colors += [NEUTRAL_COLOR] * (len(points) - len(labels))
    marker = {"color": colors, "size": 12 if len(points) < _MIN_DENSE_POINT_COUNT else 6}
    traces = [go.Scatter(x=points[:, 0], y=points[:, 1], mode="markers", marker=marker)]
    origins = previous_centers
    if active_point_index is not None:
        origins = np.tile(points[active_point_index], (len(centers), 1))
    traces += [
        _build_center_trace(index + 1, center, None if origins is None else origins[index])
        for index, center in enumerate(centers)
    ]
    return build_figure(
        traces,
        height=height,
        xaxis=_build_scaled_axis(data, 0),
        yaxis=_build_scaled_axis(data, 1, scaleanchor="x"),
        showlegend=False,
        hovermode=False,
    )
