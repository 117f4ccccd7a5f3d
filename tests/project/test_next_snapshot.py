"""What a project's next table inherits: steps, the join, the sheet, names and offers."""

import segmentation as sg
from segmentation.project import choices, downloads, snapshots
from segmentation.project.project import Project
from tests.support.messages import assert_notice, raises_code
from tests.support.projects import (
    CUSTOMERS,
    NEXT_MONTH_CUSTOMERS,
    build_upload,
    build_workbook,
    create_project,
    edit_active_model,
    get_segment_names,
    read_sample_orders,
    set_offer,
)


def add_next_snapshot(project, content):
    """Load a table or bytes as the dashboard does, with the active snapshot's read options."""
    upload, data = build_upload(content, "next.csv")
    upload, table = snapshots.try_read_next_snapshot(project, upload, data)
    snapshots.add_table(project, upload, data, table)


def select_sheet(project, sheet_name):
    upload = project.active_snapshot.source.upload
    choices.set_read_options(project, upload.with_options(sheet=sheet_name))


def get_offers(project):
    return {segment.offer for segment in project.model.segments}


def test_next_snapshot_keeps_the_steps_and_asks_for_a_new_join_table():
    project = create_project(where=("age > 25",))
    visits = CUSTOMERS[["customer_id"]].assign(visits=CUSTOMERS.index)
    choices.set_join_table(project, *build_upload(visits, "visits.csv"))
    add_next_snapshot(project, NEXT_MONTH_CUSTOMERS)
    with raises_code("previous_join_unresolved", file_name="visits.csv"):
        _ = project.model
    choices.set_join_table(project, *build_upload(visits.assign(visits=visits["visits"] + 1_000)))
    assert project.model.recipe.conditions == ["age > 25"]
    assert project.segmented.table["visits"].iloc[0] == "1010"


def test_each_sheet_keeps_its_offers_and_the_next_snapshot_reads_the_selected_sheet():
    small_table = CUSTOMERS[["customer_id", "age", "salary"]].head(60)
    project = create_project(build_workbook(large=CUSTOMERS, small=small_table))
    set_offer(project, 1, offer="Large sheet offer")
    select_sheet(project, "small")
    choices.update_spec(project, k=2)
    set_offer(project, project.model.segment_numbers[0], offer="Small sheet offer")

    select_sheet(project, "large")
    assert "Large sheet offer" in get_offers(project)
    select_sheet(project, "small")
    assert "Small sheet offer" in get_offers(project)

    add_next_snapshot(project, build_workbook(large=CUSTOMERS, small=small_table[5:]))
    assert len(project.segmented.table) == 55


def test_next_order_log_without_a_forecast_is_refitted_on_other_features():
    log = read_sample_orders()
    short_log = log[log["order_date"] > "2025-11"]
    project = create_project(log)
    set_offer(project, 1, name="VIP")
    previous_model = project.model
    assert "buy_chance" in previous_model.features
    add_next_snapshot(project, short_log)
    _, data = build_upload(short_log)
    library_model = sg.fit(sg.read_table(data), previous=previous_model, max_k=5)
    for model in (project.model, library_model):
        assert "buy_chance" not in model.features
        assert_notice(model, "forecast_features_unavailable")


def test_next_order_log_and_its_edits_persist_across_a_restart():
    log = read_sample_orders()
    project = create_project(log[log["order_date"] < "2025-12"], k=4)
    set_offer(project, 1, name="VIP")
    snapshots.add_table(project, *build_upload(log))
    edit_active_model(project, lambda segmented: segmented.model.merge(2, 3))
    reopened = Project(project.directory)
    assert "VIP" in get_segment_names(reopened)
    assert downloads.export_csv(reopened) == downloads.export_csv(project)
