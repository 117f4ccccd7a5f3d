"""The Export page: download the labelled rows, reports, the project or a SQL query."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
import streamlit as st

import segmentation as sg
from pages.ui import navigation, widgets
from pages.ui.questions import render_question
from segmentation.analysis import label_rows
from segmentation.campaign import find_email_column
from segmentation.common.formatting import format_count
from segmentation.exports import DIALECTS, validate_offers_for_tool
from segmentation.parsing import get_column_names
from segmentation.project import Project, bundle, choices, downloads


class ExportFormat(NamedTuple):
    """A downloadable file.

    `cells_per_second` is the approximate export throughput, in cells of the customer table. It is
    infinite if the export time does not depend on the table's size.
    """

    label: str
    export: Callable[[Project], bytes | str]
    file_name: str
    cells_per_second: float
    description: str


_WORKBOOK_CELLS_PER_SECOND = 1_500_000
_ZIP_CELLS_PER_SECOND = 8_000_000
_PRIMARY_FORMATS = [
    ExportFormat(
        "Report",
        downloads.export_report,
        "segments_report.html",
        widgets.CSV_CELLS_PER_SECOND,
        "For a manager. Prints to A4 and names no customer.",
    ),
    ExportFormat(
        "Excel workbook",
        downloads.export_workbook,
        "segments.xlsx",
        _WORKBOOK_CELLS_PER_SECOND,
        "Assignments, summary, offers and method.",
    ),
]
_SECONDARY_FORMATS = [
    ExportFormat(
        "One list per segment",
        downloads.export_segment_lists,
        "segment_lists.zip",
        _ZIP_CELLS_PER_SECOND,
        "A zip of CSV files, ready for a mailing.",
    ),
    ExportFormat(
        "Segment summary",
        downloads.export_summary,
        "segment_summary.csv",
        widgets.CSV_CELLS_PER_SECOND,
        "Each segment's size, offer and averages.",
    ),
    ExportFormat(
        "Parquet",
        downloads.export_parquet,
        "segments.parquet",
        widgets.CSV_CELLS_PER_SECOND,
        "The same rows, for data tools.",
    ),
    ExportFormat(
        "Saved segmentation",
        downloads.export_model,
        "segmentation.json",
        np.inf,
        "Labels next month's customers the same way.",
    ),
    ExportFormat(
        "Project, with customers",
        partial(bundle.pack_project, include_rows=True),
        "project.zip",
        _ZIP_CELLS_PER_SECOND,
        "Everything, for a colleague to open.",
    ),
    ExportFormat(
        "Project, without customers",
        partial(bundle.pack_project, include_rows=False),
        "project_without_customers.zip",
        np.inf,
        "The steps, segments, offers and assumptions.",
    ),
]
_MAIL_TOOL_LABELS = {"mailchimp": "Mailchimp", "klaviyo": "Klaviyo", "ads": "an ad audience"}
_PREVIEW_ROW_COUNT = 100
_MAX_DISPLAYED_QUERY_LENGTH = 20_000

project = navigation.require_project()
if consent_question := navigation.require_segmented(project).question:
    st.header("One question before the offers are exported")
    render_question(consent_question, partial(choices.apply_answer, project), "contact")
    widgets.stop_page()
segmented = project.next_recipient_list.segmented
exported_row_indices = np.flatnonzero(downloads.get_export_mask(project, segmented))
preview_frame = label_rows(segmented, exported_row_indices[:_PREVIEW_ROW_COUNT])


def render_download_buttons(export_formats: list[ExportFormat]) -> None:
    grid = st.grid(3, min_column_width=230)
    for export_format in export_formats:
        with grid.container():
            widgets.render_download_button(
                export_format.label,
                partial(export_format.export, project),
                export_format.file_name,
                estimated_seconds=segmented.table.size / export_format.cells_per_second,
                width="stretch",
            )
            st.caption(export_format.description)


def render_columns_tab() -> None:
    """Render the selection of exported rows and columns, with a preview."""
    available_columns = get_column_names(preview_frame)
    selected_columns = downloads.select_export_columns(project, available_columns)
    widgets.render_bound_widget(
        st.multiselect,
        "Columns to export",
        selected_columns,
        lambda columns: project.set_state_fields(export_columns=tuple(columns) or None),
        key="export columns",
        options=available_columns,
        wrap=True,
    )
    select_mailing_subset = partial(
        project.set_state_fields,
        export_columns=downloads.get_mailing_columns(segmented),
        export_only_mailed=True,
    )
    select_all = partial(project.set_state_fields, export_columns=None, export_only_mailed=False)
    with st.container(horizontal=True):
        widgets.render_button("Only what a mail tool needs", select_mailing_subset)
        widgets.render_button("All rows and columns", select_all)
    preview_columns = [name for name in selected_columns if name in preview_frame]
    widgets.render_row_preview(preview_frame[preview_columns])


def render_sql_tab() -> None:
    model = segmented.model
    st.caption(
        "One SELECT that gives the same segments inside your database. "
        "Numbers and dates must be stored as such, not as text."
    )
    with st.container(horizontal=True):
        table_name = st.text_input("Table", "customers")
        dialect = st.selectbox("Database", DIALECTS, index=2)
        join_table_name = st.text_input("Table to join", "details") if model.recipe.join else None
    query = project.cache.get_or_compute(
        "sql",
        (model, table_name, dialect, join_table_name),
        lambda: sg.to_sql(model, table_name, dialect, join=join_table_name),
    )
    widgets.render_download_button("Download the query", lambda: query, "segments.sql")
    st.code(query[:_MAX_DISPLAYED_QUERY_LENGTH], "sql", height=300)


def render_recipient_list_download() -> None:
    """Render the row counts and the CSV download, in the selected mail tool's format if any."""
    st.header(f"{format_count(len(exported_row_indices), 'row')}, ready with segments and offers")
    if excluded_count := len(segmented.table) - len(exported_row_indices):
        st.caption(
            f"The file leaves out {format_count(excluded_count, 'customer')} "
            "who get no mail this time."
        )
    skip_counts = [f"{reason}: {mask.sum():,}." for reason, mask in segmented.skipped_masks.items()]
    if skip_counts:
        st.caption(" ".join(["No offer this time.", *skip_counts]))
    widgets.render_notices(segmented.notices, "labels", "contact")
    mail_tool = project.state.send_with
    if mail_tool or find_email_column(project.segmented):
        widgets.render_bound_widget(
            st.selectbox,
            "A file for",
            mail_tool,
            lambda selected_tool: project.set_state_fields(send_with=selected_tool),
            key="send with",
            options=list(_MAIL_TOOL_LABELS),
            index=None,
            format_func=_MAIL_TOOL_LABELS.get,
            placeholder="any tool",
            width=240,
        )
    if mail_tool:
        validate_offers_for_tool(segmented.model, mail_tool)
        label = f"Download for {_MAIL_TOOL_LABELS[mail_tool]}"
        export = downloads.export_mail_list
    else:
        label = "Download CSV"
        export = downloads.export_csv
    widgets.render_download_button(
        label,
        partial(export, project),
        f"{mail_tool or 'segments'}.csv",
        estimated_seconds=segmented.table.size / widgets.CSV_CELLS_PER_SECOND,
        type="primary",
    )
    st.caption(
        f"Downloading records a campaign from {project.next_recipient_list.start_date}, "
        "to be evaluated against your next export."
    )


with widgets.show_progress_and_errors():
    render_recipient_list_download()
    render_download_buttons(_PRIMARY_FORMATS)
widgets.render_tabs(
    "export tabs",
    {
        "Columns": render_columns_tab,
        "Other files": partial(render_download_buttons, _SECONDARY_FORMATS),
        "SQL": render_sql_tab,
    },
)
navigation.render_page_link("new_customers", "Next: label new customers")
