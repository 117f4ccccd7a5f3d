"""Escaping and formatting of text for Streamlit's Markdown dialect."""

import re

import segmentation as sg
from segmentation.charts import get_segment_color

_WORD_JOINER = "\u2060"
# The prefix of an emoji code, an automatic link or an arrow.
_AUTO_FORMAT_PATTERN = re.compile(r"(?i)(:(?=\S)|www(?=\.)|@|[-<>~](?=[->=]))")
# Markup characters, an underscore at the edge of a word, and a leading bullet or underline.
_MARKUP_PATTERN = re.compile(r"[\\`*\[\]<>$~|&{}#]|(?<![^\W_])_|_(?![^\W_])|^[-+=]")
_ORDERED_LIST_PATTERN = re.compile(r"^(\d+)([.)])")


def escape_markdown(text: str) -> str:
    """Escape Markdown, LaTeX, emoji codes and links in `text`, and collapse its whitespace."""
    text = " ".join(text.split())
    # Streamlit detects links, arrows and emoji codes after unescaping, so split them instead.
    text = _AUTO_FORMAT_PATTERN.sub(rf"\1{_WORD_JOINER}", text)
    # Escape as little as possible, because screen readers announce the backslashes.
    text = _MARKUP_PATTERN.sub(r"\\\g<0>", text)
    return _ORDERED_LIST_PATTERN.sub(r"\1\\\2", text)


def format_color_marker(segment_number: int) -> str:
    """Return Markdown for a dot in the segment's chart color."""
    return f':color[●]{{foreground="{get_segment_color(segment_number)}"}}'


def format_segment_title(segment: sg.Segment) -> str:
    """Return Markdown for the segment's color marker and escaped title."""
    return f"{format_color_marker(segment.number)} **{escape_markdown(segment.title)}**"
