"""The names and the expiry of a user's projects."""

import os
import time

import pytest

import segmentation as sg
from segmentation.project.shelf import remove_expired_projects
from tests.support.messages import raises_code
from tests.support.projects import NEXT_MONTH_CUSTOMERS, create_project

SECONDS_PER_YEAR = 365 * 86_400


@pytest.fixture
def year_old_directory():
    """The directory of a project that was last opened a year ago."""
    directory = create_project().directory
    timestamp = time.time() - SECONDS_PER_YEAR
    os.utime(directory.path, (timestamp, timestamp))
    return directory


@pytest.mark.parametrize(
    ("retention_days", "is_retained"), [("", True), ("0", True), ("400", True), ("30", False)]
)
def test_project_expires_only_after_the_configured_retention(
    year_old_directory, monkeypatch, retention_days, is_retained
):
    monkeypatch.setenv("SEGMENTATION_KEEP_DAYS", retention_days)
    remove_expired_projects()
    assert year_old_directory.path.exists() == is_retained


def test_opening_a_project_resets_its_expiry(year_old_directory, monkeypatch):
    monkeypatch.setenv("SEGMENTATION_KEEP_DAYS", "30")
    sg.Shelf().open(year_old_directory)
    remove_expired_projects()
    assert year_old_directory.path.exists()


def test_rename_rejects_the_name_of_another_project():
    create_project()
    second_project = create_project(NEXT_MONTH_CUSTOMERS)
    with raises_code("project_name_exists", name="january"):
        sg.Shelf().rename_project(second_project.directory, "january")
