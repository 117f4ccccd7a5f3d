"""Charts of an order log over time: buyers, revenue, cohorts and segment sizes."""

import pandas as pd
import plotly.graph_objects as go

from segmentation.charts.style import (
    ACCENT_COLOR,
    HEATMAP_STYLE,
    NEUTRAL_COLOR,
    SEGMENT_COLORS,
    TOP_LEGEND_LAYOUT,
    build_axis,
    build_category_axis,
    build_figure,
    format_segment_label,
    get_segment_color,
)
from segmentation.model.model import Model
from segmentation.orders.trend import Trend

_PARTIAL_PERIOD_OPACITY = 0.4


def _build_period_styles(trend: Trend) -> tuple[list[str], list[float]]:
    """Return each period's label and bar opacity, both of which mark a partial period."""
    periods = trend.periods
    labels = [
        title if is_complete else f"{title} (part)"
        for title, is_complete in zip(periods["title"], periods["whole"], strict=True)
    ]
    opacities = [
        1.0 if is_complete else _PARTIAL_PERIOD_OPACITY for is_complete in periods["whole"]
    ]
    return labels, opacities


def build_buyers_chart(trend: Trend) -> go.Figure:
    """Draw each period's buyers as stacked bars, with lapsed customers below the axis."""
    labels, opacities = _build_period_styles(trend)
    periods = trend.periods
    # Omit partial periods, in which most customers with no order so far will still buy.
    lapsed_counts = periods["lapsed"].where(periods["whole"])
    bars = [
        go.Bar(x=labels, y=counts, name=name, marker={"color": color, "opacity": opacities})
        for name, counts, color in [
            ("Kept", periods["kept"], ACCENT_COLOR),
            ("Returned", periods["returned"], SEGMENT_COLORS[4]),
            ("New", periods["new"], SEGMENT_COLORS[2]),
            ("Lapsed", -lapsed_counts, NEUTRAL_COLOR),
        ]
    ]
    return build_figure(
        bars,
        height=360,
        barmode="relative",
        xaxis=build_axis(type="category"),
        yaxis=build_axis("Buyers"),
        legend=TOP_LEGEND_LAYOUT,
    )


def build_revenue_chart(trend: Trend) -> go.Figure:
    """Draw each period's revenue as a bar."""
    labels, opacities = _build_period_styles(trend)
    bars = go.Bar(
        x=labels, y=trend.periods["revenue"], marker={"color": ACCENT_COLOR, "opacity": opacities}
    )
    return build_figure(
        [bars], height=320, xaxis=build_axis(type="category"), yaxis=build_axis("Revenue")
    )


def build_cohorts_chart(trend: Trend) -> go.Figure:
    """Draw a heatmap of the share of each cohort that bought in each later period."""
    shares = trend.cohorts.drop(columns=["cohort", "buyers"])
    heatmap = go.Heatmap(
        z=shares,
        x=list(shares.columns),
        text=shares.map(lambda share: "" if pd.isna(share) else f"{share:.0%}"),
        **HEATMAP_STYLE,
    )
    cohort_labels = [
        f"{title} ({size:,})"
        for title, size in zip(trend.cohorts["cohort"], trend.cohorts["buyers"], strict=True)
    ]
    return build_figure(
        [heatmap],
        height=110 + 26 * len(shares),
        xaxis=build_axis(
            f"{trend.every.capitalize()}s after the first order", side="top", showgrid=False
        ),
        yaxis=build_category_axis(cohort_labels, autorange="reversed"),
    )


def build_segment_sizes_chart(model: Model, sizes: pd.DataFrame) -> go.Figure:
    """Plot each segment's size over time. `sizes` has a row per period and a column per segment."""
    lines = [
        go.Scatter(
            x=sizes.index,
            y=sizes.iloc[:, index],
            name=format_segment_label(segment),
            line_color=get_segment_color(segment.number),
        )
        for index, segment in enumerate(model.segments)
    ]
    return build_figure(
        lines,
        xaxis=build_axis(type="category"),
        yaxis=build_axis("Customers"),
        legend={"orientation": "h", "y": -0.15},
    )
