"""A project's downloads. Each is built from the latest state, whichever tab changed it."""

import numpy as np
import pandas as pd

from segmentation.analysis import profiles
from segmentation.common.arrays import Mask
from segmentation.exports.mail_tools import mail_list
from segmentation.exports.report import report as html_report
from segmentation.exports.tables import segment_lists, serialize_table
from segmentation.exports.workbook import workbook as whole_workbook
from segmentation.io.xlsx_writer import validate_sheet_row_count
from segmentation.model.json_format import serialize_model
from segmentation.model.segmented import Segmented
from segmentation.parsing.added_columns import resolve_added_column_names
from segmentation.parsing.headers import get_column_names
from segmentation.project import campaigns
from segmentation.project.project import Project
from segmentation.schema.identifiers import is_email_field


def select_export_columns(project: Project, names: list[str]) -> list[str]:
    return [name for name in names if name in (project.state.export_columns or ())] or names


def get_mailing_columns(segmented: Segmented) -> tuple[str, ...]:
    customers = segmented.customers
    fields, added = (
        customers.infer_schema().fields,
        resolve_added_column_names(customers.column_names),
    )
    own = (f.name for f in fields if f.name == segmented.model.id_column or is_email_field(f))
    ours = "segment", "segment_name", "discount_pct", "offer", "control_group"
    return *own, *(added[name] for name in ours)


def get_export_mask(project: Project, segmented: Segmented) -> Mask:
    """Nobody who must get no mail is in a file that lacks the column which says so."""
    if project.state.export_only_mailed or project.state.send_with:
        return segmented.to_be_mailed()
    chosen, added = (
        project.state.export_columns,
        resolve_added_column_names(segmented.customers.column_names),
    )
    rows = np.ones(len(segmented.table), bool)
    if chosen and added["note"] not in chosen:
        rows &= ~segmented.get_excluded_mask()
    if chosen and added["control_group"] not in chosen:
        rows &= ~segmented.get_control_mask()
    return rows


def _record_and_label(project: Project) -> tuple[Segmented, pd.DataFrame]:
    """Whoever takes the assignments may send them, so the campaign is recorded."""
    segmented = campaigns.record_campaign(project)[0]
    return segmented, segmented.to_labeled_frame()


def _filter_export_columns(project: Project, labelled: pd.DataFrame) -> pd.DataFrame:
    return labelled[select_export_columns(project, get_column_names(labelled))]


def _record_and_build_assignments(project: Project) -> tuple[Segmented, pd.DataFrame]:
    segmented, labelled = _record_and_label(project)
    rows, labelled = get_export_mask(project, segmented), _filter_export_columns(project, labelled)
    return segmented, labelled if rows.all() else labelled[rows]


def export_csv(project: Project) -> bytes:
    return serialize_table(_record_and_build_assignments(project)[1], style=project.get_csv_style())


def export_mail_list(project: Project) -> bytes:
    """The list for the mail or advertising tool that the analyst chose."""
    with project.lock:
        # Written first, so that a list which the tool could not take is not recorded.
        data = mail_list(
            project.next_recipient_list.segmented, project.state.send_with or "mailchimp"
        )
        campaigns.record_campaign(project)
    return data


def export_parquet(project: Project) -> bytes:
    return serialize_table(_record_and_build_assignments(project)[1], ".parquet")


def export_segment_lists(project: Project) -> bytes:
    segmented, labelled = _record_and_label(project)
    return segment_lists(
        segmented, _filter_export_columns(project, labelled), project.get_csv_style()
    )


def export_workbook(project: Project) -> bytes:
    validate_sheet_row_count(len(project.segmented.table))
    segmented, labelled = _record_and_build_assignments(project)
    return whole_workbook(
        segmented, project.assumptions if project.state.show_costs else None, labelled=labelled
    )


def export_report(project: Project) -> str:
    assumed, name = project.assumptions, project.active_snapshot.source.upload.name
    results = [(sent.terms, found) for sent, found in campaigns.collect_campaign_results(project)]
    return html_report(
        project.next_recipient_list.segmented,
        assumed,
        costed=project.state.show_costs,
        source=name,
        results=results,
    )


def export_summary(project: Project) -> bytes:
    segmented = project.segmented
    stories = [*profiles.portraits(segmented), ""]
    return serialize_table(
        profiles.summary(segmented).assign(story=stories), style=project.get_csv_style()
    )


def export_model(project: Project) -> bytes:
    return serialize_model(project.model.redact_personal_data())
