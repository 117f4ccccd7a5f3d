"""The form that shows and overrides how an uploaded file is parsed."""

from collections.abc import Callable
from typing import Any

import streamlit as st

from pages.ui import widgets
from segmentation.io import SEPARATORS, ReadMetadata
from segmentation.project import Upload

_ENCODINGS = [
    "utf-8",
    "utf-16",
    "cp1250",
    "cp1251",
    "cp1252",
    "cp1253",
    "cp1254",
    "mac-roman",
    "cp932",
    "gb18030",
    "big5",
    "cp949",
]
_DECIMAL_MARK_LABELS = {".": "1.200 is a little over one", ",": "1.200 is twelve hundred"}
_AMBIGUOUS_FORMAT_HELP = "Applies only to columns whose values are ambiguous."


def render_read_options(
    upload: Upload, metadata: ReadMetadata | None, on_change: Callable[[Upload], object], key: str
) -> None:
    """Render the read options of `upload`, and pass an updated upload to `on_change`.

    An unset option shows the detected value from `metadata` as its placeholder. `metadata` is None
    if the file could not be read.
    """
    metadata = metadata or ReadMetadata(format="text")
    grid = st.grid(3, min_column_width=180)

    def render_field(
        widget: Callable[..., Any], label: str, field_name: str, **options: Any
    ) -> None:
        widgets.render_bound_widget(
            widget,
            label,
            getattr(upload.options, field_name),
            lambda value: on_change(upload.with_options(**{field_name: value})),
            key=f"{key} {field_name}",
            **options,
        )

    def render_selectbox(
        label: str,
        field_name: str,
        values: list[str],
        detected_value: str | None = None,
        **options: Any,
    ) -> None:
        render_field(
            grid.selectbox,
            label,
            field_name,
            options=values,
            index=None,
            placeholder=detected_value or "automatic",
            **options,
        )

    if metadata.format == "workbook":
        render_selectbox("Sheet", "sheet", metadata.sheets, metadata.sheet)
    if metadata.format == "text":
        separator_names = {character: name for name, character in SEPARATORS.items()}
        detected_separator = separator_names.get(metadata.separator or "", metadata.separator)
        render_selectbox("Separator", "separator", list(SEPARATORS), detected_separator)
        render_selectbox(
            "Encoding", "encoding", _ENCODINGS, metadata.encoding, accept_new_options=True
        )
    if metadata.format != "parquet":
        render_field(
            grid.number_input,
            "Header row",
            "header_row",
            value=None,
            min_value=0,
            placeholder=str(metadata.header_row or "none"),
            help="0 if the file has no header.",
        )
    render_selectbox(
        "Decimal mark",
        "decimal",
        list(_DECIMAL_MARK_LABELS),
        format_func=_DECIMAL_MARK_LABELS.get,
        help=_AMBIGUOUS_FORMAT_HELP,
    )
    render_selectbox(
        "Date order", "date_order", ["day-first", "month-first"], help=_AMBIGUOUS_FORMAT_HELP
    )
    if metadata.format != "parquet":
        render_field(st.checkbox, "Keep rows that look like totals or footnotes", "keep_all_rows")
