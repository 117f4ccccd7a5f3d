"""Charts of the segments: map, shares, profiles, distributions and transitions."""

from collections.abc import Sequence

import numpy as np
import plotly.graph_objects as go

from segmentation.analysis.customers import CustomerMap
from segmentation.analysis.profiles import ColumnProfile, Distribution, select_leading_trait
from segmentation.analysis.transitions import SegmentTransitions
from segmentation.charts.style import (
    HEATMAP_STYLE,
    NEUTRAL_COLOR,
    TEXT_COLOR,
    TOP_LEGEND_LAYOUT,
    build_axis,
    build_category_axis,
    build_figure,
    escape_plotly_text,
    format_segment_label,
    get_segment_color,
    get_segment_symbol,
    to_rgba,
)
from segmentation.common.arrays import FloatArray
from segmentation.model.model import Model

# Centre labels overlap at a smaller distance, as a share of the map's extent.
_MIN_LABEL_DISTANCE = 0.06
_SPIRAL_POINT_COUNT = 200
# The golden angle, which spaces the points of a spiral evenly.
_SPIRAL_STEP_RADIANS = 2.4
# Keeps logarithms and divisions finite.
_EPSILON = 1e-300
# From this many points on, the markers are smaller.
_MIN_DENSE_POINT_COUNT = 1_500
_MAX_STAR_MARKERS = 4
# With more segments, the profile has compact labels, and then no text in its cells.
_MAX_WIDE_PROFILE_SEGMENTS = 8
_MAX_ANNOTATED_PROFILE_SEGMENTS = 14


def _compute_label_positions(customer_map: CustomerMap) -> FloatArray:
    """Return a position near each centre, shape (k, 2), such that no two labels overlap.

    Each label takes the first free point on a spiral around its centre, or else the centre itself.
    """
    is_log_axis = np.array(customer_map.projection.log_axes, bool)
    points, centers = (
        np.where(is_log_axis, np.log(np.maximum(coordinates, _EPSILON)), coordinates)
        for coordinates in (customer_map.points, customer_map.centers)
    )
    # The factors allow for a map that is wider than it is tall.
    extent = np.maximum(np.ptp(np.vstack([points, centers]), axis=0), _EPSILON) * [0.6, 1.3]
    steps = np.arange(_SPIRAL_POINT_COUNT)
    radii = _MIN_LABEL_DISTANCE / 3 * np.sqrt(steps)
    angles = _SPIRAL_STEP_RADIANS * steps
    offsets = np.column_stack([radii * np.cos(angles), radii * np.sin(angles)])
    occupied: list[FloatArray] = []
    for center in centers / extent:
        free_positions = (
            candidate
            for candidate in center + offsets
            if all(np.hypot(*(candidate - label)) >= _MIN_LABEL_DISTANCE for label in occupied)
        )
        occupied.append(next(free_positions, center))
    positions = np.array(occupied) * extent
    positions[:, is_log_axis] = np.exp(positions[:, is_log_axis])
    return np.asarray(positions)


def _build_center_traces(model: Model, customer_map: CustomerMap) -> list[go.Scatter]:
    """Build the centres' numbered labels, and a leader line from each centre to its label."""
    positions = _compute_label_positions(customer_map)
    # Plotly breaks the line at each NaN.
    breaks = np.full_like(positions, np.nan)
    line_points = np.stack([customer_map.centers, positions, breaks], axis=1).reshape(-1, 2)
    leader_lines = go.Scatter(
        x=line_points[:, 0],
        y=line_points[:, 1],
        mode="lines",
        line_color=NEUTRAL_COLOR,
        showlegend=False,
        hoverinfo="skip",
    )
    colors = [get_segment_color(number) for number in model.segment_numbers]
    labels = go.Scatter(
        x=positions[:, 0],
        y=positions[:, 1],
        customdata=customer_map.centers,
        mode="markers+text",
        text=[f"<b>{number}</b>" for number in model.segment_numbers],
        textfont={"color": TEXT_COLOR},
        marker={"size": 24, "color": "white", "line": {"width": 3, "color": colors}},
        hovertemplate="%{customdata[0]:,.4~r}, %{customdata[1]:,.4~r}<extra></extra>",
        showlegend=False,
    )
    return [leader_lines, labels]


def build_map_chart(
    model: Model,
    customer_map: CustomerMap,
    highlighted_points: FloatArray | None = None,
    highlight_name: str = "",
) -> go.Figure:
    """Plot a sample of the customers and the numbered centres.

    `highlighted_points`, of shape (n, 2), are drawn on top, with `highlight_name` in the legend.
    """
    traces = []
    for index, segment in enumerate(model.segments):
        x, y = customer_map.points[customer_map.segment_indices == index].T
        label = format_segment_label(segment)
        traces.append(
            go.Scatter(
                x=x,
                y=y,
                mode="markers",
                marker={
                    "color": get_segment_color(segment.number),
                    "symbol": get_segment_symbol(segment.number),
                    "opacity": 0.6,
                    "size": 7 if len(customer_map.points) < _MIN_DENSE_POINT_COUNT else 5,
                },
                name=label,
                hovertemplate=label + "<br>%{x:,.4~r}, %{y:,.4~r}<extra></extra>",
            )
        )
    traces += _build_center_traces(model, customer_map)
    if highlighted_points is not None:
        uses_stars = len(highlighted_points) <= _MAX_STAR_MARKERS
        traces.append(
            go.Scatter(
                x=highlighted_points[:, 0],
                y=highlighted_points[:, 1],
                mode="markers",
                marker={
                    "symbol": "star" if uses_stars else "x",
                    "size": 24 if uses_stars else 8,
                    "color": "#F0E442",
                    "line": {"width": 1.5, "color": TEXT_COLOR},
                },
                name=highlight_name,
            )
        )
    projection = customer_map.projection
    x_axis, y_axis = (
        build_axis(
            title,
            type="log" if is_log else "linear",
            showticklabels=projection.has_original_units,
            visible=bool(title),
            dtick=1 if is_log else None,
        )
        for title, is_log in zip(projection.axis_titles, projection.log_axes, strict=True)
    )
    legend = {
        "itemsizing": "constant",
        "orientation": "h",
        "yref": "container",
        "y": 0,
        "yanchor": "bottom",
    }
    return build_figure(
        traces, height=400 + 16 * model.k, xaxis=x_axis, yaxis=y_axis, legend=legend
    )


def build_shares_chart(
    model: Model, revenue_shares: FloatArray | None = None, display_order: Sequence[int] = ()
) -> go.Figure:
    """Draw each segment's share of the customers and, if given, of the revenue.

    `display_order` lists indices into `model.segments`, from top to bottom.
    """
    display_order = display_order or range(model.k)
    sizes = np.array([segment.size for segment in model.segments])
    shares_by_title = {"Customers": sizes / model.training_row_count}
    if revenue_shares is not None:
        shares_by_title["Revenue"] = revenue_shares
    panel_count = len(shares_by_title)
    # Leave space for the label beside the longest bar.
    axis_limit = 1.2 * max(shares.max() for shares in shares_by_title.values())
    traces = []
    x_axes = {}
    for index, (title, shares) in enumerate(shares_by_title.items()):
        traces.append(
            go.Bar(
                x=shares,
                y=np.argsort(display_order),
                xaxis=f"x{index + 1}",
                orientation="h",
                marker_color=[get_segment_color(number) for number in model.segment_numbers],
                text=[f"{share:.0%}" for share in shares],
                textposition="outside",
                cliponaxis=False,
                hoverinfo="skip",
            )
        )
        x_axes[f"xaxis{index + 1}"] = build_axis(
            title,
            domain=[index / panel_count, (index + 0.96) / panel_count],
            range=[0, axis_limit],
            side="top",
            showticklabels=False,
            showgrid=False,
        )
    labels = [escape_plotly_text(model.segments[index].title, 34) for index in display_order]
    return build_figure(
        traces,
        height=55 + 28 * model.k,
        yaxis=build_category_axis(labels, autorange="reversed"),
        showlegend=False,
        **x_axes,
    )


def build_profile_chart(model: Model, profiles: Sequence[ColumnProfile]) -> go.Figure:
    """Draw a heatmap of each column's mean by segment, in raw units, coloured by its z-score."""
    traits = [select_leading_trait(profile) for profile in profiles]
    heatmap = go.Heatmap(
        z=[[*trait.z_scores, 0] for trait in traits],
        text=[
            [trait.format_value(mean) for mean in [*trait.means, trait.overall_mean]]
            for trait in traits
        ],
        texttemplate="%{text}" if model.k <= _MAX_ANNOTATED_PROFILE_SEGMENTS else "",
        textfont={"color": TEXT_COLOR, "size": 12},
        hovertemplate="%{text}<extra></extra>",
        colorscale=[[0, "#EE9A4D"], [0.5, "#F4F4F2"], [1, "#5FA8D8"]],
        zmin=-1.5,
        zmax=1.5,
        xgap=2,
        ygap=2,
        showscale=False,
    )
    is_wide = model.k <= _MAX_WIDE_PROFILE_SEGMENTS
    template = "<span style='color:{}'>●</span> {}" if is_wide else "<b style='color:{}'>{}</b>"
    column_labels = [
        template.format(get_segment_color(number), number) for number in model.segment_numbers
    ]
    row_labels = [escape_plotly_text(trait.title, 36 if is_wide else 24) for trait in traits]
    return build_figure(
        [heatmap],
        height=70 + 32 * len(traits),
        xaxis=build_category_axis([*column_labels, "All"], side="top", tickangle=0),
        yaxis=build_category_axis(row_labels, autorange="reversed"),
    )


def build_distribution_chart(
    model: Model, distribution: Distribution, segment_numbers: Sequence[int]
) -> go.Figure:
    """Draw one column's distribution in each of `segment_numbers`, and over all customers."""
    bin_indices = list(range(len(distribution.labels)))
    hover_template = "%{y:.0%}"
    traces = [
        go.Bar(
            x=bin_indices,
            y=distribution.shares[model.segment_numbers.index(number)],
            name=format_segment_label(model.get_segment(number)),
            marker_color=get_segment_color(number),
            hovertemplate=hover_template,
        )
        for number in segment_numbers
    ]
    traces.append(
        go.Bar(
            x=bin_indices,
            y=distribution.overall_shares,
            name="All customers",
            marker_color=to_rgba(NEUTRAL_COLOR, 0.45),
            hovertemplate=hover_template,
        )
    )
    return build_figure(
        traces,
        height=380,
        xaxis=build_category_axis([escape_plotly_text(label, 22) for label in distribution.labels]),
        yaxis=build_axis("Share of the segment", tickformat=".0%"),
        legend=TOP_LEGEND_LAYOUT,
    )


def build_transitions_chart(transitions: SegmentTransitions) -> go.Figure:
    """Draw the customer counts by previous segment (rows) and current segment (columns)."""
    # Replace the last column, of unassigned customers, with the customers who left the table.
    counts = np.column_stack([transitions.counts[:, :-1], [*transitions.departed_counts, 0]])
    heatmap = go.Heatmap(
        z=np.sqrt(counts),
        text=[[f"{count:,}" if count else "" for count in row] for row in counts],
        **HEATMAP_STYLE,
    )
    column_labels = [
        f"now {escape_plotly_text(segment.title, 24)}"
        for segment in transitions.current.model.segments
    ]
    row_labels = [
        f"was {format_segment_label(segment)}" for segment in transitions.previous_model.segments
    ]
    return build_figure(
        [heatmap],
        height=190 + 32 * len(counts),
        xaxis=build_category_axis([*column_labels, "left"], side="top"),
        yaxis=build_category_axis([*row_labels, "not there before"], autorange="reversed"),
    )
