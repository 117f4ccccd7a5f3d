"""Functions that create and edit small projects."""

import io

import pandas as pd

import segmentation as sg
from data.generate import generate_sample_customers
from segmentation.pipeline.spec import Spec
from segmentation.project import edits
from segmentation.project.state import Upload
from tests.support.tables import REPOSITORY_ROOT, SAMPLE_FEATURES

CUSTOMERS = generate_sample_customers(120, 1, 1)
NEXT_MONTH_CUSTOMERS = CUSTOMERS[10:]
ORDERS_PATH = REPOSITORY_ROOT / "data" / "orders.csv"
# `Spec` fields that give the five generated clusters.
FIVE_SEGMENT_FIELDS = {"features": tuple(SAMPLE_FEATURES), "k": 5}


def read_sample_orders():
    return pd.read_csv(ORDERS_PATH, dtype=str)


def build_upload(content, file_name="table.csv"):
    """Return the `Upload` and the bytes of `content`, which is a table or bytes."""
    data = content if isinstance(content, bytes) else content.to_csv(index=False).encode()
    return Upload.from_bytes(file_name, data), data


def build_workbook(**tables_by_sheet):
    buffer = io.BytesIO()
    with pd.ExcelWriter(buffer, engine="openpyxl") as writer:
        for sheet_name, table in tables_by_sheet.items():
            table.to_excel(writer, sheet_name=sheet_name, index=False)
    return buffer.getvalue()


def create_project(content=CUSTOMERS, **spec_fields):
    """Create a project named "january" from a table or bytes. It searches K only up to 5."""
    upload, data = build_upload(content, "january.csv")
    return sg.Shelf().import_upload(upload, data, spec=Spec(max_k=5, **spec_fields))


def edit_active_model(project, change):
    """Apply `change`, a function from `Segmented` to `Model`, to the project's active fit."""
    edits.edit_model(project, project.fit_key, change)


def set_offer(project, segment_number, **offer_fields):
    edit_active_model(
        project, lambda segmented: segmented.model.with_offer(segment_number, **offer_fields)
    )


def set_control_group(project, control_pct):
    edit_active_model(project, lambda segmented: segmented.model.with_control(control_pct))


def get_segment_names(project):
    return [segment.name for segment in project.model.segments]


def open_only_project():
    """Open the project of the default shelf, which must have exactly one."""
    (project_directory,) = sg.Shelf().folders()
    return sg.Shelf().open(project_directory)
