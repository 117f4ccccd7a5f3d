"""A project's stored state: reopening, concurrent tabs, crashes and disk usage."""

import errno
import os
import subprocess
import sys

import pytest
from sklearn.cluster import KMeans
from sklearn.linear_model import LogisticRegression

from segmentation.project import campaigns, choices, downloads, edits, snapshots
from segmentation.project.project import Project
from segmentation.project.state import ResultsSource
from tests.support.messages import find_codes, raises_code
from tests.support.projects import (
    CUSTOMERS,
    FIVE_SEGMENT_FIELDS,
    NEXT_MONTH_CUSTOMERS,
    build_upload,
    create_project,
    edit_active_model,
    get_segment_names,
    read_sample_orders,
    set_control_group,
    set_offer,
)
from tests.support.tables import REPOSITORY_ROOT, parse_csv_rows

EXIT_DURING_SAVE_SCRIPT = """
import os, segmentation as sg
from segmentation.project import choices
project = sg.Shelf().open(sg.Shelf().folders()[0])
os.fsync = lambda _: os._exit(9)
choices.update_assumptions(project, margin_pct=11)
"""


@pytest.fixture
def project():
    return create_project(**FIVE_SEGMENT_FIELDS)


@pytest.mark.parametrize("table", [CUSTOMERS, read_sample_orders()], ids=["customers", "order_log"])
def test_reopening_neither_fits_nor_writes(monkeypatch, table):
    project = create_project(table, roles={"region": "text"})
    expected_csv = downloads.export_csv(project)
    expected_signature = project.directory.state_signature
    for estimator_class in (KMeans, LogisticRegression):
        monkeypatch.setattr(estimator_class, "fit", lambda *_, **__: pytest.fail("fit was called"))
    reopened = Project(project.directory)
    assert downloads.export_csv(reopened) == expected_csv
    assert reopened.model.notices == project.model.notices
    assert reopened.directory.state_signature == expected_signature


def test_second_tab_exports_the_latest_offers(project):
    second_tab = Project(project.directory)
    assert second_tab.model.k == 5
    set_offer(project, 1, discount_pct=33)
    assert "33" in {row["discount_pct"] for row in parse_csv_rows(downloads.export_csv(second_tab))}


def test_second_tab_cannot_edit_a_replaced_fit(project):
    second_tab = Project(project.directory)
    stale_fit_key = second_tab.fit_key
    choices.update_spec(project, k=3)
    with raises_code("concurrent_edit"):
        edits.edit_model(
            second_tab, stale_fit_key, lambda segmented: segmented.model.with_offer(1, name="VIP")
        )


def test_second_tab_cannot_recreate_a_deleted_project(project):
    second_tab = Project(project.directory)
    assert second_tab.state.periods
    project.directory.delete()
    with raises_code("project_deleted"):
        choices.update_assumptions(second_tab, margin_pct=10)
    assert not project.directory.path.exists()


def test_last_saved_state_opens_after_a_crash_during_a_save(project):
    set_offer(project, 1, name="VIP")
    command = [sys.executable, "-c", EXIT_DURING_SAVE_SCRIPT]
    assert subprocess.run(command, cwd=REPOSITORY_ROOT, check=False).returncode == 9
    reopened = Project(project.directory)
    assert get_segment_names(reopened)[0] == "VIP"
    assert reopened.state.assumptions.margin_pct == 40


def test_edit_on_a_full_disk_is_saved_with_the_next_change(project, monkeypatch):
    def raise_disk_full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    set_offer(project, 1, name="VIP")
    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", raise_disk_full)
        set_offer(project, 2, name="Unsaved")
    assert "write_failed" in find_codes(project.store.storage_error)
    assert "No space left on device" in project.store.storage_error
    reopened = Project(project.directory)
    assert get_segment_names(reopened)[0] == "VIP"
    assert "Unsaved" not in get_segment_names(reopened)
    choices.update_assumptions(project, margin_pct=12)
    assert get_segment_names(reopened)[:2] == ["VIP", "Unsaved"]


def test_state_file_grows_linearly_with_the_number_of_edits(project):
    def merge_first_and_last(segmented):
        return segmented.model.merge(1, segmented.model.segment_numbers[-1])

    file_sizes = []
    for _ in range(3):
        for _ in range(8):
            edit_active_model(project, lambda segmented: segmented.split(1))
            edit_active_model(project, merge_first_and_last)
        file_sizes.append((project.directory.path / "project.json").stat().st_size)
    assert file_sizes[2] - file_sizes[1] == pytest.approx(file_sizes[1] - file_sizes[0], rel=0.1)


def test_unreferenced_upload_is_deleted(project):
    set_control_group(project, 30)
    _, campaign_key = campaigns.record_campaign(project)
    upload, data = build_upload(NEXT_MONTH_CUSTOMERS)
    upload_path = project.directory.get_upload_path(upload.digest)
    campaigns.set_results(project, campaign_key, ResultsSource(upload), data)
    assert upload_path.exists()
    campaigns.set_results(project, campaign_key, None)
    assert not upload_path.exists()


def test_unreadable_results_or_scoring_input_leave_the_state_unchanged(project):
    upload, data = build_upload(b"%PDF-1.4", "results.pdf")
    _, campaign_key = campaigns.record_campaign(project)
    expected_state = project.state
    with raises_code("not_a_table"):
        campaigns.set_results(project, campaign_key, ResultsSource(upload), data)
    with raises_code("not_a_table"):
        snapshots.set_scoring_input(project, upload, data)
    assert project.state == expected_state
