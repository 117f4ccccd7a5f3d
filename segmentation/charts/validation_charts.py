"""Validation charts: Ward's dendrogram, the forecast's back-test, measured lift and gains."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from segmentation.analysis.uplift import GainsCurve
from segmentation.campaign.economics import break_even_pct
from segmentation.charts.style import (
    ACCENT_COLOR,
    NEUTRAL_COLOR,
    SEGMENT_COLORS,
    TOP_LEGEND_LAYOUT,
    build_axis,
    build_category_axis,
    build_figure,
    escape_plotly_text,
    get_segment_color,
)
from segmentation.clustering.metrics import WardComparison
from segmentation.orders.forecast import Backtest

_PERCENT_HOVER_TEMPLATE = "%{x:.0f}%<extra></extra>"
_CLIPPED_HOVER_TEMPLATE = "Or more<extra></extra>"


def _join_branches(branches: list[list[float]]) -> list[float | None]:
    """Concatenate coordinates, with a None after each branch, where plotly breaks the line."""
    return [coordinate for branch in branches for coordinate in (*branch, None)]


def build_dendrogram_chart(ward: WardComparison, k: int) -> go.Figure:
    """Draw Ward's dendrogram, with a line at the height that gives `k` clusters."""
    dendrogram = go.Scatter(
        x=_join_branches(ward.dendrogram_x),
        y=_join_branches(ward.dendrogram_y),
        mode="lines",
        line_color=ACCENT_COLOR,
        hoverinfo="skip",
    )
    figure = build_figure(
        [dendrogram],
        height=320,
        xaxis={"visible": False},
        yaxis=build_axis("Merge distance (Ward)"),
    )
    return figure.add_hline(
        ward.cut_height,
        line={"dash": "dash", "color": SEGMENT_COLORS[1]},
        annotation_text=f"cut into {k}",
    )


def build_backtest_chart(backtest: Backtest) -> go.Figure:
    """Draw the predicted and the actual mean spend in each decile of the forecast."""
    bars = [
        go.Bar(y=values, name=name, marker_color=color, hovertemplate="%{y:,.3~r}")
        for values, name, color in [
            (backtest.predicted, "Forecast", NEUTRAL_COLOR),
            (backtest.actual, "Actual", ACCENT_COLOR),
        ]
    ]
    inner_labels = [""] * (len(backtest.actual) - 2)
    return build_figure(
        bars,
        height=300,
        xaxis=build_category_axis(
            ["lowest", *inner_labels, "highest"], title="Customer deciles, by forecast spend"
        ),
        yaxis=build_axis("Spend per customer"),
        legend=TOP_LEGEND_LAYOUT,
    )


def build_lift_chart(
    results: pd.DataFrame, discount_pcts: Sequence[float], margin_pct: float
) -> go.Figure:
    """Plot each segment's lift and its 95% interval against its break-even lift.

    `results` is an `Evaluation.table`, and `discount_pcts` has a value for each of its rows.
    """
    break_even_pcts = [break_even_pct(discount_pct, margin_pct) for discount_pct in discount_pcts]
    lifts = results.replace(np.inf, np.nan)
    # An upper bound that is infinite, or would compress the others, is clipped to an arrow.
    point_values = np.array([*lifts["lift_pct"], *break_even_pcts], float)
    max_lift_pct = 2 * point_values[np.isfinite(point_values)].max(initial=100)
    clipped_mask = lifts["lift_low_pct"].notna() & ~(lifts["lift_high_pct"] <= max_lift_pct)
    lifts.loc[clipped_mask, "lift_high_pct"] = max_lift_pct
    rows = lifts.to_dict("records")
    traces = [
        go.Scatter(
            x=[row["lift_low_pct"], row["lift_pct"], row["lift_high_pct"]],
            y=[index] * 3,
            mode="lines+markers",
            connectgaps=True,
            marker={
                "size": [0, 13, 13 if is_clipped else 0],
                "symbol": ["circle", "circle", "triangle-right"],
                "opacity": 1,
            },
            line={"color": get_segment_color(row["segment"]), "width": 4},
            showlegend=False,
            hovertemplate=[
                _PERCENT_HOVER_TEMPLATE,
                _PERCENT_HOVER_TEMPLATE,
                _CLIPPED_HOVER_TEMPLATE if is_clipped else _PERCENT_HOVER_TEMPLATE,
            ],
        )
        for index, (row, is_clipped) in enumerate(zip(rows, clipped_mask, strict=True))
    ]
    traces.append(
        go.Scatter(
            x=break_even_pcts,
            y=list(range(len(rows))),
            mode="markers",
            marker={"symbol": "line-ns-open", "size": 20, "color": NEUTRAL_COLOR, "line_width": 3},
            name="Needed to break even",
            hovertemplate=_PERCENT_HOVER_TEMPLATE,
        )
    )
    labels = [escape_plotly_text(f"{row['segment']} · {row['segment_name']}") for row in rows]
    return build_figure(
        traces,
        height=130 + 36 * len(rows),
        xaxis=build_axis("Extra sales, with the 95% interval", ticksuffix="%", zeroline=True),
        yaxis=build_category_axis(labels, autorange="reversed"),
        legend=TOP_LEGEND_LAYOUT,
    )


def build_gains_chart(gains: GainsCurve, y_axis_title: str) -> go.Figure:
    """Plot the cumulative gain from targeting segments in turn, against one offer for everyone."""
    targeted = go.Scatter(
        x=gains.cumulative_contacts,
        y=gains.cumulative_profit,
        name="The most responsive first",
        mode="lines+markers",
        line_color=ACCENT_COLOR,
        text=["Nobody", *(f"Up to {escape_plotly_text(title)}" for title in gains.segment_titles)],
        hovertemplate="%{text}<br>%{x:,.0f} contacted, %{y:,.0f}<extra></extra>",
    )
    untargeted = go.Scatter(
        x=[0, gains.cumulative_contacts[-1]],
        y=[0, gains.single_offer_profit],
        name="One offer for everyone",
        mode="lines+markers",
        line={"color": NEUTRAL_COLOR, "dash": "dash"},
        hovertemplate="%{x:,.0f} contacted, %{y:,.0f}<extra></extra>",
    )
    return build_figure(
        [targeted, untargeted],
        height=340,
        xaxis=build_axis("Customers contacted"),
        yaxis=build_axis(y_axis_title),
        legend=TOP_LEGEND_LAYOUT,
    )
