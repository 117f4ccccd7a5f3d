"""What a project carries over to the next fit, after a change of settings or of table."""

import pandas as pd
import pytest

import segmentation as sg
from segmentation.pipeline.spec import Spec
from segmentation.project import choices, edits, snapshots
from segmentation.project.state import Upload
from segmentation.schema.table import Table
from tests.support.messages import assert_notice
from tests.support.segment_edits import FOUR_CENTERS
from tests.support.tables import REPOSITORY_ROOT, make_clustered_table


@pytest.fixture(scope="module")
def table():
    return make_clustered_table(FOUR_CENTERS, rows_per_cluster=60, cluster_std=2)


def create_project(table, **settings):
    data = table.to_csv(index=False).encode()
    upload = Upload.from_bytes("first.csv", data)
    return sg.Shelf().import_upload(upload, data, None, Spec(max_k=4, **settings))


def add_next_table(project, table):
    data = table.to_csv(index=False).encode()
    snapshots.add_table(project, Upload.from_bytes("next.csv", data), data)


def edit_model(project, change):
    edits.edit_model(project, project.fit_key, lambda segmented: change(segmented.model))


def rename_first_segment(project):
    edit_model(project, lambda model: model.with_offer(1, name="Custom"))


def test_custom_name_follows_the_ids_into_the_next_table(table):
    project = create_project(table, k=4)
    rename_first_segment(project)
    expected_ids = set(table["id"][project.segmented.segment_indices == 0])
    # Mirroring the salaries moves each cluster onto the centre of another.
    add_next_table(project, table.assign(salary=40 - table["salary"]))
    members = project.segmented.to_labeled_frame().query("segment_name == 'Custom'")
    assert len(members) == 60
    assert set(members["id"]) == expected_ids


def test_new_filter_refits_and_a_text_role_removes_the_feature(table):
    project = create_project(table, k=2)
    rename_first_segment(project)
    choices.update_spec(project, where=("salary < 20",))
    assert project.model.training_row_count == 120
    assert project.model.recipe.conditions == ["salary < 20"]
    choices.update_spec(project, roles={"score": "text"})
    assert choices.get_feature_weights(project) == {"salary": 1}


def test_control_group_also_applies_to_earlier_edited_fits(table):
    project = create_project(table, k=4)
    rename_first_segment(project)
    choices.update_spec(project, k=2)
    edit_model(project, lambda model: model.with_control(30))
    choices.update_spec(project, k=4)
    assert {segment.control_pct for segment in project.model.segments} == {30}


def test_undoing_a_merge_restores_the_centers(table):
    project = create_project(table, k=4)
    expected_centers = project.model.centers.copy()
    expected_indices = project.segmented.segment_indices.tolist()
    edit_model(project, lambda model: model.merge(1, 2))
    rename_first_segment(project)
    assert project.model.k == 3
    edits.undo_last_change(project, project.fit_key)
    assert project.model.centers == pytest.approx(expected_centers)
    assert project.segmented.segment_indices.tolist() == expected_indices


def test_next_order_log_is_aggregated_as_of_its_last_date():
    log = pd.read_csv(REPOSITORY_ROOT / "data/orders.csv", dtype=str)
    project = create_project(log[:3_000], as_of="2024-12-31")
    next_log = sg.read_table(log.to_csv(index=False).encode())
    assert project.model.is_compatible_with(Table.from_frame(next_log))
    add_next_table(project, log)
    metadata = project.prepared_table.table.read_metadata
    assert_notice(metadata, "orders_aggregated", as_of="2025-12-31")


def test_refit_from_an_opened_model_keeps_its_filter(table):
    project = create_project(table)
    project.set_state_fields(opened=sg.fit(table, k=2, max_k=2, where="salary < 20"))
    snapshots.refit_from_opened_model(project)
    assert project.model.training_row_count == 120
