"""Shared chart styles: segment colours and symbols, axes, layout and text escaping."""

import html
from collections.abc import Sequence
from typing import Any

import plotly.graph_objects as go

from segmentation.model.segment import Segment

# From the colour-blind-safe palettes of Okabe and Ito and of Paul Tol, without the colours that
# lack contrast on white or on black. Beyond twelve segments, the marker symbol varies as well.
SEGMENT_COLORS = (
    "#0072B2",
    "#E69F00",
    "#009E73",
    "#CC79A7",
    "#56B4E9",
    "#D55E00",
    "#999933",
    "#AA4499",
    "#44AA99",
    "#7A6FD0",
    "#DDCC77",
    "#CC6677",
)
_SEGMENT_SYMBOLS = ("circle", "diamond", "square", "triangle-up", "cross")
NEUTRAL_COLOR = "#8A8A8A"
ACCENT_COLOR = SEGMENT_COLORS[0]
TEXT_COLOR = "#111111"
TOP_LEGEND_LAYOUT = {"orientation": "h", "y": 1.02, "yanchor": "bottom"}
# An annotated heatmap: each cell shows its text, and larger values are a darker blue.
HEATMAP_STYLE = {
    "texttemplate": "%{text}",
    "textfont": {"color": TEXT_COLOR},
    "colorscale": [[0, "#F4F4F2"], [1, "#5FA8D8"]],
    "hoverinfo": "skip",
    "showscale": False,
    "xgap": 2,
    "ygap": 2,
}
# The toolbar is hidden, so that no button can upload a chart.
PLOTLY_CONFIG = {"displayModeBar": False, "showSendToCloud": False, "responsive": True}


def get_segment_color(segment_number: int) -> str:
    """Return the hex colour for a 1-based segment number."""
    return SEGMENT_COLORS[(segment_number - 1) % len(SEGMENT_COLORS)]


def get_segment_symbol(segment_number: int) -> str:
    """Return the marker symbol, which changes each time that the colours repeat."""
    return _SEGMENT_SYMBOLS[(segment_number - 1) // len(SEGMENT_COLORS) % len(_SEGMENT_SYMBOLS)]


def to_rgba(hex_color: str, opacity: float) -> str:
    """Convert "#RRGGBB" to a CSS rgba() colour, with `opacity` from 0 to 1."""
    red, green, blue = bytes.fromhex(hex_color[1:])
    return f"rgba({red},{green},{blue},{opacity})"


def escape_plotly_text(text: str, max_length: int = 48) -> str:
    """Collapse whitespace, truncate, and escape plotly's HTML, template and LaTeX syntax."""
    text = " ".join(text.split())
    if len(text) > max_length:
        text = text[: max_length - 1] + "…"
    return html.escape(text, quote=False).replace("%{", "%&#123;").replace("$", "&#36;")


def format_segment_label(segment: Segment) -> str:
    """Return the segment's title, escaped for plotly."""
    return escape_plotly_text(segment.title)


def build_axis(title: str = "", **settings: Any) -> dict[str, Any]:
    """Build an axis layout with an escaped `title`. `settings` override the defaults."""
    return {
        "title": {"text": escape_plotly_text(title, 80)},
        "automargin": True,
        "zeroline": False,
        **settings,
    }


def build_category_axis(labels: Sequence[str], **settings: Any) -> dict[str, Any]:
    """Build an axis with `labels` at 0, 1, 2..., so that none is parsed as a number or a date."""
    return build_axis(
        tickvals=list(range(len(labels))), ticktext=list(labels), showgrid=False, **settings
    )


def build_figure(traces: Sequence[Any], height: int = 420, **layout: Any) -> go.Figure:
    """Build a figure with narrow margins. `height` is in pixels."""
    margin = {"l": 10, "r": 10, "t": 30, "b": 10}
    return go.Figure(list(traces), {"height": height, "margin": margin, **layout})
