"""Projects from releases 2 and 3 open with nothing lost. Never regenerate the fixtures."""

import shutil

import pandas as pd
import pytest

import segmentation as sg
from segmentation.project import downloads
from tests.support.stored_files import (
    VERSION_2_DIRECTORY,
    VERSION_3_DIRECTORY,
    assert_same_csv,
    assert_same_offers,
)
from tests.support.tables import parse_csv_rows


def import_project(path):
    return sg.Shelf().take_in(path.read_bytes())


@pytest.mark.parametrize("name", ["project_unedited", "project_edited", "project_log"])
def test_version_2_project_exports_the_stored_list(name):
    project = import_project(VERSION_2_DIRECTORY / f"{name}.zip")
    # After a campaign has ended, an export starts a new one, with a new control group.
    stored_campaigns = project.state.campaigns
    send_date = stored_campaigns[0].terms.sent_on if stored_campaigns else None
    project.set_state_fields(send_on=send_date)
    assert_same_offers(downloads.export_csv(project), VERSION_2_DIRECTORY / f"{name}.csv")
    # The export records a campaign only if the project had none.
    assert len(project.state.campaigns) == max(len(stored_campaigns), 1)


def test_version_2_project_without_customers_keeps_its_segment_names():
    project = import_project(VERSION_2_DIRECTORY / "project_without_customers.zip")
    exported_rows = parse_csv_rows((VERSION_2_DIRECTORY / "project_edited.csv").read_bytes())
    expected_names = {row["segment_name"] for row in exported_rows} - {""}
    assert {segment.name for segment in project.state.opened.segments} == expected_names


def test_version_3_project_exports_the_stored_list_and_keeps_its_undo_history():
    project = import_project(VERSION_3_DIRECTORY / "project.zip")
    expected_rows = parse_csv_rows((VERSION_3_DIRECTORY / "project.csv").read_bytes())
    assert parse_csv_rows(downloads.export_csv(project)) == expected_rows
    assert len(project.state.campaigns) == 1
    assert len(project.fit.undo) == 1
    assert project.assumptions.margin_pct == 35


def test_version_3_project_without_customers_keeps_its_offers():
    project = import_project(VERSION_3_DIRECTORY / "project_without_customers.zip")
    segment = project.state.opened.get_segment(2)
    assert segment.name == "Fidèles"
    assert segment.discount_pct == 7
    assert segment.offer == "Early access"


@pytest.mark.parametrize(
    ("run_date", "campaign_count"),
    [pytest.param("2023-03-22", 4, id="last_run"), pytest.param("2023-03-29", 5, id="next_run")],
)
def test_version_3_weekly_project_gives_the_stored_list(
    cli, data_directory, run_date, campaign_count
):
    shutil.copytree(VERSION_3_DIRECTORY / "weekly", data_directory)
    orders = pd.read_csv(VERSION_3_DIRECTORY / "orders.csv")
    orders[orders["order_date"] < run_date].to_csv("orders.csv", index=False)
    result = cli("run", "orders.csv", "--project", "Shop", "--out", "list.csv", "--on", run_date)
    assert result.exit_code == 0
    assert_same_csv("list.csv", VERSION_3_DIRECTORY / f"weekly_{run_date}.csv")
    (directory,) = sg.Shelf().folders()
    assert len(sg.Shelf().open(directory).state.campaigns) == campaign_count
