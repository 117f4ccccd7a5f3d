"""Opening a project file in the dashboard."""

from segmentation.project import bundle, choices
from tests.support.projects import (
    FIVE_SEGMENT_FIELDS,
    NEXT_MONTH_CUSTOMERS,
    create_project,
    set_offer,
)
from tests.support.tables import FIXTURES_DIRECTORY


def test_v2_project_without_a_model_shows_a_refit_warning_until_dismissed(dashboard):
    project_file = FIXTURES_DIRECTORY / "version_2" / "project_unedited.zip"
    dashboard.upload_file("customers", project_file.read_bytes())
    assert dashboard.project.active_snapshot.had_no_model
    warning_count = len(dashboard.app.warning)
    dashboard.click_button("Got it")
    assert not dashboard.project.active_snapshot.had_no_model
    assert len(dashboard.app.warning) == warning_count - 1


def test_project_file_without_rows_shows_its_segments_and_keeps_its_expected_lifts(dashboard):
    project = create_project(**FIVE_SEGMENT_FIELDS)
    set_offer(project, 1, name="VIP")
    choices.set_expected_lift(project, 1, 33)
    dashboard.upload_file("customers", bundle.pack_project(project, include_rows=False))
    assert "VIP" in dashboard.page_text
    dashboard.upload_file("customers", NEXT_MONTH_CUSTOMERS)
    assert dashboard.project.assumptions.extra_sales_by_segment == {1: 33}
