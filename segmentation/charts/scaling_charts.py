"""Charts of the numeric features' distributions before and after scaling."""

import numpy as np
import plotly.graph_objects as go

from segmentation.charts.style import (
    ACCENT_COLOR,
    NEUTRAL_COLOR,
    build_axis,
    build_category_axis,
    build_figure,
    escape_plotly_text,
)
from segmentation.common.arrays import FloatArray, sample_row_indices
from segmentation.common.formatting import format_number
from segmentation.features.matrix import FeatureMatrix
from segmentation.features.numeric import NumberFeature

_SAMPLE_ROW_COUNT = 20_000
_HISTOGRAM_BIN_COUNT = 30
_RAW_PANEL_DOMAIN = (0, 0.47)
_SCALED_AXIS = build_axis("After: scaled for K-means", domain=(0.53, 1))


def sample_raw_and_scaled_values(matrix: FeatureMatrix) -> dict[str, tuple[FloatArray, FloatArray]]:
    """Return a sample of each numeric feature's non-blank values, raw and scaled, by its title."""
    row_indices = matrix.to_table_indices(sample_row_indices(len(matrix), _SAMPLE_ROW_COUNT))
    scaled_points = matrix.scale_rows(row_indices)
    samples = {}
    for feature, column, dimensions in zip(
        matrix.features, matrix.columns, matrix.dimension_slices, strict=True
    ):
        raw_values = column.numbers[row_indices]
        has_value = ~np.isnan(raw_values)
        if isinstance(feature, NumberFeature) and has_value.any():
            scaled_values = scaled_points[has_value, dimensions.start]
            samples[feature.title] = (raw_values[has_value], scaled_values)
    return samples


def build_scaling_box_plot(samples: dict[str, tuple[FloatArray, FloatArray]]) -> go.Figure:
    """Draw a box plot of each feature, before and after scaling.

    The scaled features share one axis, on which the widest has the most influence on the segments.
    The raw features have different units, so each is stretched over the panel's full width.
    """
    percentiles = [0, 25, 50, 75, 100]
    traces = []
    labels = []
    for index, (title, (raw_values, scaled_values)) in enumerate(samples.items()):
        raw_quartiles = np.percentile(raw_values, percentiles)
        stretched_quartiles = (raw_quartiles - raw_quartiles[0]) / (np.ptp(raw_quartiles) or 1)
        traces += [
            _build_box(stretched_quartiles, index, NEUTRAL_COLOR, "x1"),
            _build_box(np.percentile(scaled_values, percentiles), index, ACCENT_COLOR, "x2"),
        ]
        raw_range = f"{format_number(raw_values.min())} to {format_number(raw_values.max())}"
        labels.append(f"{escape_plotly_text(title, 32)}<br><sub>{raw_range}</sub>")
    return build_figure(
        traces,
        height=150 + 40 * len(samples),
        xaxis=build_axis(
            "Before: each over its own range", domain=_RAW_PANEL_DOMAIN, showticklabels=False
        ),
        xaxis2=_SCALED_AXIS,
        yaxis=build_category_axis(labels, autorange="reversed"),
        showlegend=False,
    )


def _build_box(quartiles: FloatArray, y: int, color: str, axis_id: str) -> go.Box:
    """Build a horizontal box from a five-number summary."""
    minimum, first_quartile, median, third_quartile, maximum = quartiles
    return go.Box(
        y=[y],
        lowerfence=[minimum],
        q1=[first_quartile],
        median=[median],
        q3=[third_quartile],
        upperfence=[maximum],
        orientation="h",
        marker_color=color,
        hoverinfo="skip",
        xaxis=axis_id,
    )


def build_scaling_histogram(raw_values: FloatArray, scaled_values: FloatArray) -> go.Figure:
    """Draw histograms of one feature before and after scaling, side by side."""
    traces = []
    for values, color, axis_id in [
        (raw_values, NEUTRAL_COLOR, "x1"),
        (scaled_values, ACCENT_COLOR, "x2"),
    ]:
        edges = np.linspace(values.min(), values.max(), _HISTOGRAM_BIN_COUNT + 1)
        counts, _ = np.histogram(values, edges)
        traces.append(
            go.Bar(
                x=(edges[1:] + edges[:-1]) / 2,
                y=counts / len(values),
                marker_color=color,
                xaxis=axis_id,
                name="",
            )
        )
    return build_figure(
        traces,
        height=280,
        xaxis=build_axis("Before: in the file's units", domain=_RAW_PANEL_DOMAIN),
        xaxis2=_SCALED_AXIS,
        yaxis=build_axis("Customers", tickformat=".0%"),
        showlegend=False,
        bargap=0.05,
    )
