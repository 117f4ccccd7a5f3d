"""Streamlit wrappers that bind widgets to project state and display errors, progress and tables.

A `container` parameter accepts a Streamlit container or the `st` module. Extra keyword `options`
are passed to the underlying Streamlit element.
"""

import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from datetime import date
from typing import Any, NoReturn

import pandas as pd
import plotly.graph_objects as go
import streamlit as st

import segmentation as sg
from pages.ui import streamlit_internals
from pages.ui.markdown import escape_markdown
from segmentation.charts import PLOTLY_CONFIG
from segmentation.common.formatting import quote_text
from segmentation.parsing import format_iso_date, series_to_strings, to_pandas_strings
from segmentation.schema import parse_number_input

# Approximate throughput of the CSV export.
CSV_CELLS_PER_SECOND = 25_000_000
_PROGRESS_DELAY_SECONDS = 0.4
_MAX_PREVIEW_CELLS = 4_000
_MIN_PREVIEW_ROWS = 5
_MAX_PREVIEW_CELL_LENGTH = 200
_MAX_ROWS_WITHOUT_SCROLLING = 22

# Keys of `st.session_state`.
_ERRORS_KEY = "widget errors"
_BOUND_VALUES_KEY = "bound values"
_RENDERED_KEYS_KEY = "rendered keys"


def wrap_callback(callback: Callable[[], object], key: str) -> Callable[[], None]:
    """Wrap `callback` so that a `SegmentationError` is stored for display beside widget `key`."""

    def run_callback() -> None:
        try:
            callback()
        except sg.SegmentationError as error:
            st.session_state.setdefault(_ERRORS_KEY, {})[key] = str(error)

    return run_callback


def render_widget_error(key: str, container: Any = st) -> None:
    """Display and clear the error stored for widget `key`, if there is one."""
    if message := st.session_state.get(_ERRORS_KEY, {}).pop(key, None):
        container.error(escape_markdown(message))
        # The inline message is out of view if the widget is at the edge of the viewport.
        st.toast(escape_markdown(message), icon=":material/error:")


def render_remaining_errors(container: Any) -> None:
    """Display the errors of widgets that are no longer on the page."""
    for key in list(st.session_state.get(_ERRORS_KEY, {})):
        render_widget_error(key, container)


def render_button(
    label: str, on_click: Callable[[], object], key: str | None = None, **options: Any
) -> None:
    """Render a button that calls `on_click` before the page reruns."""
    key = key or f"button {label}"
    st.button(label, key=key, on_click=wrap_callback(on_click, key), **options)
    render_widget_error(key)


def reset_rendered_keys() -> None:
    """Start tracking which bound widgets this script run renders."""
    st.session_state[_RENDERED_KEYS_KEY] = set()


def stop_page() -> NoReturn:
    """Stop the script run, and discard the state of bound widgets that it did not render.

    After a bare `st.stop`, such a widget reports its default value as if the user had set it.
    """
    bound_values = st.session_state.get(_BOUND_VALUES_KEY, {})
    for key in bound_values.keys() - st.session_state[_RENDERED_KEYS_KEY]:
        st.session_state.pop(key, None)
        del bound_values[key]
    render_remaining_errors(st)
    st.stop()


def render_bound_widget(
    widget: Callable[..., Any],
    label: str,
    value: Any,
    on_change: Callable[[Any], object],
    /,
    *,
    key: str,
    **options: Any,
) -> None:
    """Render `widget` with `value`, and pass each new value to `on_change` before the rerun."""
    # Assigning on every run would discard text that the user is still typing.
    if key not in st.session_state or st.session_state[key] != value:
        st.session_state[key] = value
    bound_values = st.session_state.setdefault(_BOUND_VALUES_KEY, {})
    bound_values[key] = value
    st.session_state[_RENDERED_KEYS_KEY].add(key)

    def handle_change() -> None:
        # After an interrupted run, Streamlit also fires the callbacks of unchanged widgets.
        if key in bound_values and st.session_state[key] != bound_values[key]:
            bound_values[key] = st.session_state[key]
            on_change(bound_values[key])

    widget(label, key=key, on_change=wrap_callback(handle_change, key), **options)
    # A widget function is normally a bound method of its container.
    render_widget_error(key, getattr(widget, "__self__", st))


def render_number_input(
    container: Any,
    label: str,
    value: float | None,
    on_change: Callable[[Any], object],
    /,
    *,
    key: str,
    **options: Any,
) -> None:
    """Render a bound text input for a number. With a `placeholder` option, blank text is None.

    A browser's number input is unsuitable, because it drops the comma and reads "7,5" as 75.
    """

    def handle_change(text: str) -> None:
        if not text.strip() and "placeholder" in options:
            on_change(None)
            return
        number = parse_number_input(text)
        if number is None:
            raise sg.SegmentationError(
                f"{quote_text(text)} is not a clear number. Write it like 1200.5.",
                code="invalid_number",
                values={"value": text},
            )
        on_change(number)

    formatted_value = "" if value is None else f"{value:.10g}"
    render_bound_widget(
        container.text_input, label, formatted_value, handle_change, key=key, **options
    )


def render_date_input(
    container: Any,
    label: str,
    iso_date: str | None,
    on_change: Callable[[str | None], object],
    *,
    key: str,
    **options: Any,
) -> None:
    """Render a bound date input. `on_change` receives an ISO date, or None if it is cleared."""
    render_bound_widget(
        container.date_input,
        label,
        date.fromisoformat(iso_date) if iso_date else None,
        lambda new_date: on_change(new_date.isoformat() if new_date else None),
        key=key,
        min_value=date(1950, 1, 1),
        max_value=date(2200, 1, 1),
        **options,
    )


def render_as_of_input(
    container: Any,
    override_date: str | None,
    effective_day: int | None,
    on_change: Callable[[str | None], object],
    *,
    key: str,
) -> None:
    """Render the as-of date input, with a reset button because a date input cannot be cleared.

    `override_date` is the ISO date that the user set. Without one, the input shows
    `effective_day`, the date in use as days since the epoch.
    """
    iso_date = override_date
    if not iso_date and effective_day is not None:
        iso_date = format_iso_date(effective_day)
    with container.container():
        render_date_input(
            st, "As of", iso_date, on_change, key=key, help="Days are counted back from this date."
        )
        if override_date:
            render_button("Use the last date again", lambda: on_change(None), type="tertiary")


def render_file_uploader(
    label: str, key: str, on_upload: Callable[[str, bytes], object], **options: Any
) -> None:
    """Render an uploader that calls `on_upload(file_name, data)` once per file, then resets."""
    # An uploader can only be cleared by changing its key, so the key includes a counter.
    counter_key = f"{key} upload count"
    upload_count = st.session_state.setdefault(counter_key, 0)
    file = st.file_uploader(label, key=f"{key} {upload_count}", **options)
    render_widget_error(key)
    if file is not None:
        handle_upload = wrap_callback(lambda: on_upload(file.name, file.getvalue()), key)
        handle_upload()
        st.session_state[counter_key] += 1
        streamlit_internals.release_uploaded_files()
        st.rerun()


@contextmanager
def show_progress_and_errors() -> Iterator[None]:
    """Show a progress bar if the block is slow, and display any `SegmentationError` from it."""
    placeholder = st.empty()
    start_time = time.monotonic()
    latest_progress: tuple[float, str] | None = None

    def render_progress() -> None:
        if latest_progress and time.monotonic() - start_time >= _PROGRESS_DELAY_SECONDS:
            placeholder.progress(*latest_progress)

    def update_progress(step: str, fraction_done: float) -> None:
        nonlocal latest_progress
        latest_progress = (fraction_done, f"{step}…")
        render_progress()

    try:
        # The timer covers third-party calls, which can block for seconds without reporting.
        with (
            streamlit_internals.call_after_delay(_PROGRESS_DELAY_SECONDS, render_progress),
            sg.progress_to(update_progress),
        ):
            yield
    except sg.SegmentationError as error:
        st.error(escape_markdown(str(error)))
    placeholder.empty()


def render_tabs(key: str, renderers: Mapping[str, Callable[[], object]]) -> None:
    """Render one tab per title in `renderers`, and call only the open tab's function."""
    tabs = st.tabs(list(renderers), key=key, on_change="rerun")
    for tab, render in zip(tabs, renderers.values(), strict=True):
        if tab.open:
            with tab, show_progress_and_errors():
                render()


def render_notices(notices: Iterable[sg.Notice], *topics: str) -> None:
    """Render the distinct messages of the `notices` that have one of the `topics`."""
    messages = dict.fromkeys(notice.message for notice in notices if notice.topic in topics)
    if messages:
        bullet = "- " if len(messages) > 1 else ""
        st.info("\n".join(bullet + escape_markdown(message) for message in messages))


def render_chart(figure: go.Figure, key: str | None = None) -> None:
    st.plotly_chart(figure, config=PLOTLY_CONFIG, key=key)


def preload_frontend_assets() -> None:
    """Render a hidden chart and data grid, so that the browser loads their JavaScript early."""
    st.html("<style>.st-key-preload { display: none }</style>")
    with st.container(key="preload"):
        render_chart(go.Figure(go.Bar()))
        st.dataframe([[]])


def _is_numeric(column: pd.Series) -> bool:
    return column.dtype.kind in "iuf"


def render_table(frame: pd.DataFrame, column_config: Mapping[str, Any] | None = None) -> None:
    """Render a summary table with localized numbers, unless `column_config` overrides a column.

    `st.dataframe` does not interpret Markdown, so cells and headers need no escaping.
    """
    numeric_columns = [str(name) for name in frame if _is_numeric(frame[name])]
    config = dict.fromkeys(numeric_columns, st.column_config.NumberColumn(format="localized"))
    config.update(column_config or {})
    st.dataframe(
        frame,
        hide_index=True,
        column_config=config,
        placeholder="",
        height="content" if len(frame) <= _MAX_ROWS_WITHOUT_SCROLLING else "auto",
    )


def render_row_preview(frame: pd.DataFrame, max_rows: int = 200) -> None:
    """Render the first rows of user data, truncated so that the browser stays responsive."""
    rows_within_cell_limit = max(_MAX_PREVIEW_CELLS // frame.shape[1], _MIN_PREVIEW_ROWS)
    preview = frame.iloc[: min(max_rows, rows_within_cell_limit)].copy()
    for name, column in preview.items():
        if not _is_numeric(column):
            strings = pd.Series(to_pandas_strings(series_to_strings(column)), preview.index)
            preview[name] = strings.str.slice(0, _MAX_PREVIEW_CELL_LENGTH)
    st.dataframe(preview, hide_index=True, placeholder="", height=min(38 + 35 * len(preview), 320))


def render_download_button(
    label: str,
    build_content: Callable[[], bytes | str],
    file_name: str,
    estimated_seconds: float = 0,
    **options: Any,
) -> None:
    """Render a button that downloads the result of `build_content`.

    `build_content` runs on another thread after the click, so it must not use the session state.
    A download button cannot show progress, so if `estimated_seconds` is over 1, a "Prepare" button
    builds the file first.
    """
    if estimated_seconds <= 1:
        st.download_button(
            label,
            build_content,
            file_name,
            on_click="ignore",
            icon=":material/download:",
            **options,
        )
    elif st.button(f"Prepare: {label}", **options):
        with show_progress_and_errors():
            content = build_content()
            render_download_button(label, lambda: content, file_name, **options)


def select_segment(label: str, model: sg.Model, key: str, default_index: int = 0) -> int:
    """Render a selectbox of the model's segments, and return the selected segment's number."""
    titles = {segment.number: segment.title for segment in model.segments}
    segment_number = st.selectbox(
        label,
        titles,
        index=min(default_index, model.k - 1),
        format_func=lambda number: titles[number],
        key=key,
    )
    return int(segment_number)
