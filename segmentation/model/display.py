"""Text and HTML representations of a model's segments, for the REPL and notebooks."""

import html
from collections.abc import Sequence

import pandas as pd

from segmentation.model.segment import Segment

_MAX_TEXT_ROWS = 12


def _build_segment_frame(segments: Sequence[Segment]) -> pd.DataFrame:
    rows = [
        (segment.number, segment.name, segment.size, f"{segment.discount_pct:g}%", segment.offer)
        for segment in segments
    ]
    return pd.DataFrame(rows, columns=["segment", "name", "customers", "discount", "offer"])


def render_text(heading: str, segments: Sequence[Segment]) -> str:
    """Render `segments` as a plain-text table, without the offer column."""
    frame = _build_segment_frame(segments).drop(columns="offer")
    return f"{heading}\n{frame.to_string(index=False, max_rows=_MAX_TEXT_ROWS, max_colwidth=45)}"


def render_html(heading: str, segments: Sequence[Segment]) -> str:
    """Render `segments` as an HTML table."""
    # The CSS classes stop MathJax from typesetting the text between two dollar signs.
    return (
        f'<div class="tex2jax_ignore mathjax_ignore"><p>{html.escape(heading)}</p>'
        f"{_build_segment_frame(segments).to_html(index=False, border=0)}</div>"
    )
