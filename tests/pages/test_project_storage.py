"""Projects in the dashboard: saving, renaming, deleting, migration and storage errors."""

import os
import shutil
import stat

import pytest

from segmentation.project import shelf
from tests.support.app_driver import AppDriver, clear_open_projects
from tests.support.tables import FIXTURES_DIRECTORY


def test_project_is_renamed_reopened_and_deleted(loaded_dashboard, data_directory):
    loaded_dashboard.enter_offer(2, "VIP", 25)
    loaded_dashboard.set_widget_value("text_input", "name of project", "January")
    clear_open_projects()
    second_session = AppDriver()
    assert second_session.get_offer(2) == ("VIP", 25)
    assert second_session.find_widget("selectbox", "Project").options == ["January"]
    assert len(list(data_directory.glob("projects/*/*/"))) == 1

    assert second_session.find_widget("button", "Delete this project").disabled
    second_session.set_widget_value("checkbox", "sure", True).click_button("Delete this project")
    assert "No customers yet" in second_session.page_text
    assert "No customers yet" in loaded_dashboard.open_page("offers").page_text
    assert not list(data_directory.glob("projects/*/*/"))


@pytest.mark.skipif(os.name == "nt", reason="Windows has no POSIX permission bits")
def test_project_files_are_accessible_only_to_their_owner(loaded_dashboard, data_directory):
    loaded_dashboard.enter_offer(2, "VIP", 25)
    loaded_dashboard.set_widget_value("text_input", "name of project", "January")
    paths = [path for path in data_directory.rglob("*") if path.name != ".lock"]
    assert "project.json" in [path.name for path in paths]
    for path in paths:
        assert path.stat().st_mode & (stat.S_IRWXG | stat.S_IRWXO) == 0, path


def test_project_from_a_newer_release_is_not_overwritten(loaded_dashboard, data_directory):
    (state_path,) = data_directory.rglob("project.json")
    newer_json = state_path.read_text(encoding="utf-8").replace('"version": 3', '"version": 4')
    state_path.write_text(newer_json, encoding="utf-8")
    clear_open_projects()
    AppDriver().assert_message("invalid_project_state")
    assert state_path.read_text(encoding="utf-8") == newer_json


def test_dashboard_works_in_memory_if_the_data_directory_is_unwritable(data_directory):
    data_directory.write_text("A file occupies the directory's path.")
    dashboard = AppDriver().click_button("Try sample customers").enter_offer(2, "VIP", 25)
    dashboard.assert_message("write_failed")
    assert dashboard.get_offer(2) == ("VIP", 25)


def test_project_in_format_version_1_opens(data_directory):
    """The fixture is never regenerated: every later release must open it."""
    browser_id = "a" * 64
    version_1_directory = data_directory / "work" / shelf.hash_user_id(browser_id)
    shutil.copytree(FIXTURES_DIRECTORY / "version_1_work", version_1_directory)
    dashboard = AppDriver()
    assert dashboard.get_offer(2) == ("Fidèles", 25)
    assert dashboard.find_widget("selectbox", "Revenue per customer").value == "annual_spend"
    assert "3 segments" in dashboard.open_page("segments").page_text
