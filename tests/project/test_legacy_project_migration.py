"""Migration of the work directories of release 1.0, and of an edited version 2 project.

Those releases wrote the fixtures from generated data.
"""

import json
import shutil

import pytest
from sklearn.cluster import KMeans
from sklearn.linear_model import LogisticRegression

import segmentation as sg
from segmentation.project import campaigns, choices, downloads, edits, shelf, snapshots
from tests.support.projects import CUSTOMERS, build_upload, get_segment_names, open_only_project
from tests.support.tables import FIXTURES_DIRECTORY, parse_csv_rows

BROWSER_ID = "a" * 64
OTHER_BROWSER_ID = "b" * 64


def install_v1_fixture(fixture_name):
    """Copy a fixture to where release 1.0 stored it for `BROWSER_ID`. Return its state's path."""
    directory = shelf.get_data_directory() / "work" / shelf.hash_user_id(BROWSER_ID)
    shutil.copytree(FIXTURES_DIRECTORY / fixture_name, directory)
    return directory / "work.json"


def add_edited_model(state_path, digest_prefix):
    """Copy the state's edited model to the key of an earlier upload with `digest_prefix`."""
    state = json.loads(state_path.read_bytes())
    (stored_model,) = state["edited"].values()
    state["edited"][f"{digest_prefix}{'0' * 16}-3"] = stored_model
    state_path.write_text(json.dumps(state))


def test_v1_directory_migrates_only_to_the_shelf_of_its_browser():
    state_path = install_v1_fixture("version_1_work")
    other_shelf = sg.Shelf(OTHER_BROWSER_ID)
    assert other_shelf.migrate_v1_projects(OTHER_BROWSER_ID) == []
    assert other_shelf.folders() == []
    owner_shelf = sg.Shelf(BROWSER_ID)
    assert owner_shelf.migrate_v1_projects(BROWSER_ID) == []
    assert len(owner_shelf.folders()) == 1
    assert not state_path.parent.exists()


def test_v1_model_of_an_earlier_upload_becomes_a_separate_project():
    upload, data = build_upload(CUSTOMERS)
    add_edited_model(install_v1_fixture("version_1_work"), upload.digest[:8])
    assert sg.Shelf().migrate_v1_projects() == []
    project_names = [directory.name for directory in sg.Shelf().folders()]
    assert len(project_names) == 2
    assert sum(name.startswith("Earlier segments") for name in project_names) == 1
    assert "Fidèles" in get_segment_names(sg.Shelf().import_upload(upload, data))


def test_v1_names_of_an_inactive_fit_are_restored_with_its_k():
    state_path = install_v1_fixture("version_1_work")
    state = json.loads(state_path.read_bytes())
    ((fit_key, stored_model),) = state["edited"].items()
    state["chosen_k"] = {fit_key.rpartition("-")[0]: 2}
    state_path.write_text(json.dumps(state))
    assert sg.Shelf().migrate_v1_projects() == []
    project = open_only_project()
    assert len(project.model.clusters) == 2
    assert project.directory.name == state["customers"]["name"].partition(".")[0]
    expected_names = [segment["name"] for segment in stored_model["segments"]]
    choices.update_spec(project, k=len(expected_names))
    assert get_segment_names(project) == expected_names


def test_v1_refitted_order_log_keeps_its_labels_results_and_previous_model():
    install_v1_fixture("version_1_log_work")
    assert sg.Shelf().migrate_v1_projects() == []
    # The fixture also has an earlier upload's model, which becomes a project with no table.
    projects = [sg.Shelf().open(directory) for directory in sg.Shelf().folders()]
    (project,) = [project for project in projects if project.state.active_snapshot]

    expected_rows = parse_csv_rows((FIXTURES_DIRECTORY / "version_1_log_labelled.csv").read_bytes())
    actual_rows = parse_csv_rows(downloads.export_csv(project))
    column_names = list(expected_rows[0])
    assert [{name: row[name] for name in column_names} for row in actual_rows] == expected_rows

    ((_, evaluation),) = campaigns.collect_campaign_results(project)
    offered_segments = {row["segment"] for row in expected_rows if row["offer"]}
    expected_control_count = sum(
        row["control_group"] == "yes" and row["segment"] in offered_segments
        for row in expected_rows
    )
    assert evaluation.overall["control"] == expected_control_count

    snapshot = project.active_snapshot
    previous_table = project.prepare_earlier_customers(snapshot.previous, snapshot.previous_source)
    assert sg.moves(project.segmented, snapshot.previous, previous_table).is_matched_by_id
    assert snapshots.label_scoring_input(project, project.state.newcomers).segment_sizes.any()


def test_v2_edited_project_opens_without_a_fit_and_keeps_its_undo_stack(monkeypatch):
    for estimator_class in (KMeans, LogisticRegression):
        monkeypatch.setattr(estimator_class, "fit", lambda *_, **__: pytest.fail("fit was called"))
    project = sg.Shelf().take_in((FIXTURES_DIRECTORY / "version_2/project_edited.zip").read_bytes())
    assert not project.active_snapshot.had_no_model
    edited_k = project.model.k
    edits.undo_last_change(project, project.fit_key)
    assert project.model.k != edited_k
