"""An edit to a project's features, steps, assumptions or segments changes nothing else."""

from data.generate import generate_sample_customers
from segmentation.preprocessing.recipe import Step
from segmentation.project import choices, edits, snapshots
from segmentation.project.project import Project
from tests.support.messages import raises_code
from tests.support.projects import (
    FIVE_SEGMENT_FIELDS,
    build_upload,
    create_project,
    edit_active_model,
    read_sample_orders,
    set_control_group,
    set_offer,
)

SHARE_STEP = Step("annual_spend / salary", "share")
RENAMED_SHARE_STEP = Step(SHARE_STEP.expression, "wallet share")


def test_suggested_discounts_follow_the_margin():
    project = create_project(**FIVE_SEGMENT_FIELDS)
    assert {segment.discount_pct for segment in project.model.segments} != {0, 3}
    choices.update_assumptions(project, margin_pct=19)
    assert {segment.discount_pct for segment in project.model.segments} == {0, 3}


def test_retained_features_keep_their_default_weights():
    project = create_project(read_sample_orders())
    choices.set_features(project, ["buy_chance", "average_order"])
    assert choices.get_feature_weights(project) == {"average_order": 1, "buy_chance": 4}


def test_control_group_is_unchanged_by_a_new_k_and_scaling():
    project = create_project(**FIVE_SEGMENT_FIELDS)
    set_control_group(project, 30)
    expected_mask = project.segmented.get_control_mask()
    assert expected_mask.any()
    choices.update_spec(project, k=7, scaling="robust")
    assert project.segmented.get_control_mask().tolist() == expected_mask.tolist()


def test_undoing_a_split_restores_the_name_and_keeps_the_discount():
    project = create_project(**FIVE_SEGMENT_FIELDS)
    expected_name = project.model.get_segment(1).name
    set_offer(project, 1, discount_pct=12)
    edit_active_model(project, lambda segmented: segmented.split(1))
    edits.undo_last_change(project, project.fit_key)
    segment = project.model.get_segment(1)
    assert segment.name == expected_name
    assert segment.discount_pct == 12


def test_derived_column_name_must_be_unique_ignoring_case():
    project = create_project()
    choices.replace_step(project, None, SHARE_STEP)
    with raises_code("derived_column_exists", columns=["Share"]):
        choices.replace_step(project, None, Step("age * 2", "Share"))


def test_renaming_a_derived_column_updates_features_and_filters():
    project = create_project()
    choices.replace_step(project, None, SHARE_STEP)
    choices.replace_step(project, None, Step("share > 0.01"))
    choices.set_features(project, ["share", "age"], {"share": 2})
    choices.replace_step(project, SHARE_STEP, RENAMED_SHARE_STEP)
    assert choices.get_feature_weights(project) == {"wallet share": 2, "age": 1}
    assert project.model.recipe.conditions == ['"wallet share" > 0.01']


def test_adding_or_renaming_a_derived_column_keeps_the_segments_and_the_undo_stack():
    project = create_project(k=3)
    choices.replace_step(project, None, SHARE_STEP)
    choices.set_features(project, ["share", "age"])
    snapshots.add_table(project, *build_upload(generate_sample_customers(120, 1, 9)))
    edit_active_model(
        project, lambda segmented: segmented.split(segmented.model.segment_numbers[0])
    )
    expected_segments = project.model.segments
    choices.replace_step(project, None, Step("age * 2", "double age"))
    choices.replace_step(project, SHARE_STEP, RENAMED_SHARE_STEP)
    reopened = Project(project.directory)
    assert reopened.model.segments == expected_segments
    assert len(reopened.fit.undo) == 1
    assert {"double age", "wallet share"} <= set(reopened.segmented.table)
