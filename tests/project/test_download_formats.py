"""The columns and CSV style of a project's downloads, and the campaign that they record."""

from segmentation.io.file_options import CsvStyle
from segmentation.project import downloads, snapshots
from tests.support.projects import (
    CUSTOMERS,
    FIVE_SEGMENT_FIELDS,
    build_upload,
    create_project,
    set_control_group,
)
from tests.support.tables import parse_csv_rows


def test_one_list_in_several_formats_is_recorded_as_one_campaign():
    project = create_project(**FIVE_SEGMENT_FIELDS)
    set_control_group(project, 30)
    downloads.export_csv(project)
    downloads.export_parquet(project)
    downloads.export_segment_lists(project)
    assert len(project.state.campaigns) == 1


def test_each_download_has_the_csv_style_of_its_upload():
    project = create_project(**FIVE_SEGMENT_FIELDS)
    upload, data = build_upload(b"salary;spending_score\n45000,5;3\n9000,5;80\n")
    snapshots.set_scoring_input(project, upload, data)
    assert project.get_csv_style(upload, "newcomers") == CsvStyle(";", ",")
    assert project.get_csv_style() == CsvStyle(",", ".")


def test_mailing_columns_include_the_address_and_the_control_group():
    table = CUSTOMERS.assign(email=CUSTOMERS["customer_id"] + "@shop.test")
    project = create_project(table, **FIVE_SEGMENT_FIELDS)
    set_control_group(project, 30)
    project.set_state_fields(export_columns=downloads.get_mailing_columns(project.segmented))
    assert list(parse_csv_rows(downloads.export_csv(project))[0]) == [
        "customer_id",
        "email",
        "segment",
        "segment_name",
        "discount_pct",
        "offer",
        "control_group",
    ]
