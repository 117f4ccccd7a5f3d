"""Exporting a project as one file, and importing that file."""

import io
import zipfile

import pytest

import segmentation as sg
from segmentation.project import bundle, campaigns, choices, snapshots
from segmentation.project.directory import ProjectDirectory
from segmentation.project.state import ResultsSource
from tests.support.messages import raises_code
from tests.support.projects import (
    FIVE_SEGMENT_FIELDS,
    NEXT_MONTH_CUSTOMERS,
    build_upload,
    create_project,
    get_segment_names,
    set_control_group,
    set_offer,
)


@pytest.fixture
def project():
    return create_project(**FIVE_SEGMENT_FIELDS)


@pytest.fixture
def edited_project(project):
    """A project with a margin, a segment name, a control group and a campaign's results."""
    choices.update_assumptions(project, margin_pct=55)
    set_control_group(project, 30)
    set_offer(project, 1, name="VIP")
    _, campaign_key = campaigns.record_campaign(project)
    upload, data = build_upload(NEXT_MONTH_CUSTOMERS)
    campaigns.set_results(project, campaign_key, ResultsSource(upload), data)
    return project


def read_zip_members(data):
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def build_zip(members):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def truncate_bundle(data, _digest):
    return data[:-200]


def replace_digest_with_relative_path(data, digest):
    members = read_zip_members(data)
    members["project.json"] = members["project.json"].replace(digest.encode(), b"../../../out")
    members["../../../out"] = members[digest]
    return build_zip(members)


def replace_table(data, digest):
    return build_zip(read_zip_members(data) | {digest: b"id,salary\na,1\n"})


def replace_state(data, _digest):
    return build_zip(read_zip_members(data) | {"project.json": b"[]"})


def test_bundle_with_rows_round_trips_to_another_shelf(edited_project):
    imported = sg.Shelf("colleague").take_in(bundle.pack_project(edited_project, include_rows=True))
    assert imported.state == edited_project.state
    assert imported.model == edited_project.model
    assert len(sg.Shelf().folders()) == 1


def test_bundle_without_rows_has_the_names_and_assumptions_but_no_customer_id(edited_project):
    data = bundle.pack_project(edited_project, include_rows=False)
    assert b"C000" not in b"".join(read_zip_members(data).values())
    imported = sg.Shelf("colleague").take_in(data)
    snapshots.add_table(imported, *build_upload(NEXT_MONTH_CUSTOMERS))
    assert "VIP" in get_segment_names(imported)
    assert imported.assumptions.margin_pct == 55


def test_bundle_has_the_project_name_and_unsaved_tables(project, monkeypatch):
    def raise_disk_full(*_):
        raise sg.SegmentationError("No space left on device.")

    with monkeypatch.context() as patch:
        patch.setattr(ProjectDirectory, "save_state", raise_disk_full)
        snapshots.add_table(project, *build_upload(NEXT_MONTH_CUSTOMERS))
    assert project.store.storage_error
    imported = sg.Shelf().take_in(bundle.pack_project(project, include_rows=True))
    assert imported.directory.name == "january (2)"
    assert len(imported.segmented.table) == 110


@pytest.mark.parametrize(
    ("corrupt_bundle", "expected_code"),
    [
        (truncate_bundle, "invalid_project_file"),
        (replace_digest_with_relative_path, "invalid_project_state"),
        (replace_table, "project_checksum_mismatch"),
        (replace_state, "invalid_project_state"),
    ],
)
def test_corrupt_bundle_is_rejected_and_writes_no_file(
    project, tmp_path, corrupt_bundle, expected_code
):
    digest = project.active_snapshot.source.upload.digest
    data = corrupt_bundle(bundle.pack_project(project, include_rows=True), digest)
    expected_paths = set(tmp_path.rglob("*"))
    with raises_code(expected_code):
        sg.Shelf().take_in(data)
    assert set(tmp_path.rglob("*")) == expected_paths
