"""A project records each downloaded list as a campaign, and evaluates it from later order logs."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import segmentation as sg
from segmentation.pipeline.spec import Spec
from segmentation.project import campaigns, choices, collect_evidence, downloads, edits, snapshots
from segmentation.project.project import Project
from segmentation.project.state import Upload
from tests.support.campaigns import (
    SEND_DATE,
    generate_order_log,
    get_control_ids,
    list_offered_ids,
    select_orders_before,
)
from tests.support.tables import parse_csv_rows

CAMPAIGN_DAYS = 90
# The date of an export that covers the whole campaign.
LATER_EXPORT_DATE = "2023-07-01"


def make_upload(table):
    """Return the `Upload` and the bytes of `table` as a CSV file."""
    data = table.to_csv(index=False).encode()
    return Upload.from_bytes("orders.csv", data), data


def create_project(log, max_k=3):
    """Return a project with the orders before `SEND_DATE`, and a 30% control group."""
    upload, data = make_upload(select_orders_before(log, SEND_DATE))
    project = sg.Shelf().import_upload(upload, data, spec=Spec(max_k=max_k))
    edits.edit_model(project, project.fit_key, lambda segmented: segmented.model.with_control(30))
    choices.update_assumptions(project, campaign_days=CAMPAIGN_DAYS)
    project.set_state_fields(send_on=SEND_DATE)
    return project


def add_orders(project, log, end_date=LATER_EXPORT_DATE):
    snapshots.add_table(project, *make_upload(select_orders_before(log, end_date)))


def double_campaign_spend(log, customer_ids):
    last_date = pd.Timestamp(SEND_DATE) + pd.Timedelta(days=CAMPAIGN_DAYS - 1)
    is_in_period = log["order_date"].between(SEND_DATE, last_date)
    is_doubled = is_in_period & log["customer_id"].isin(customer_ids)
    return log.assign(amount=log["amount"].mask(is_doubled, 2 * log["amount"]))


def download_rows(project):
    return parse_csv_rows(downloads.export_csv(project))


def change_first_offer(project):
    edits.edit_model(
        project, project.fit_key, lambda segmented: segmented.model.with_offer(1, offer="Hello")
    )


@pytest.fixture(scope="module")
def small_log():
    return generate_order_log(600)


@pytest.fixture(scope="module")
def large_log():
    """A log with enough customers for a statistically significant result."""
    return generate_order_log(6_000)


@pytest.fixture
def project(small_log):
    return create_project(small_log)


def test_later_log_evaluates_the_campaign_and_offers_change_only_on_acceptance(large_log):
    project = create_project(large_log, max_k=10)
    number = next(segment.number for segment in project.model.segments if segment.action == "perk")
    segment_rows = [row for row in download_rows(project) if int(row["segment"]) == number]
    add_orders(project, double_campaign_spend(large_log, list_offered_ids(segment_rows)))
    offers = [segment.offer_description for segment in project.model.segments]
    [(_, evaluation)] = campaigns.collect_campaign_results(project)
    assert evaluation.table.set_index("segment")["decision"][number] == "keep"
    assert "1 campaign earned" in downloads.export_report(project)

    reopened = Project(project.directory)
    assert [segment.offer_description for segment in reopened.model.segments] == offers
    evidence = collect_evidence(reopened.state, reopened.model)
    evidence_by_number = {item.segment.number: item for item in evidence}
    assert evidence_by_number[number].proposal == "keep"
    decided_numbers = {item.segment.number for item in evidence if item.proposal != "test again"}
    assert {lift.number for lift in reopened.assumptions.measured} == decided_numbers

    stop_proposal = replace(evidence_by_number[number], proposal="stop")
    campaigns.accept_proposal(reopened, reopened.fit_key, stop_proposal)
    assert not reopened.model.get_segment(number).is_contacted
    assert number not in {lift.number for lift in reopened.assumptions.measured}


def test_removing_a_log_removes_its_evaluation(large_log):
    project = create_project(large_log)
    lifted_log = double_campaign_spend(large_log, list_offered_ids(download_rows(project)))
    for log, has_lift in [(large_log, False), (lifted_log, True)]:
        add_orders(project, log)
        assert project.model.training_row_count
        [(_, evaluation)] = campaigns.collect_campaign_results(project)
        assert (evaluation.overall["lift_low_pct"] > 50) == has_lift
        snapshots.remove_active_snapshot(project)


def test_repeated_download_updates_the_same_campaign(project):
    rows = download_rows(project)
    choices.update_assumptions(project, contact_cost=0.5)
    assert download_rows(project) == rows
    [entry] = project.state.campaigns
    assert entry.terms.assumptions.contact_cost == 0.5


def test_control_group_is_redrawn_for_a_later_date_but_not_for_a_new_offer(large_log):
    project = create_project(large_log)
    first_ids = get_control_ids(download_rows(project))
    change_first_offer(project)
    assert get_control_ids(download_rows(project)) == first_ids
    project.set_state_fields(send_on="2023-12-01")
    later_ids = get_control_ids(download_rows(project))
    assert len(project.state.campaigns) == 3
    # Two independent 30% samples overlap by 30%.
    assert len(later_ids & first_ids) / len(later_ids) == pytest.approx(0.3, abs=0.05)


def test_next_list_skips_recent_recipients_and_the_running_control_group(project):
    choices.update_assumptions(project, at_most=50)
    first_rows = download_rows(project)
    project.set_state_fields(send_on="2023-03-08", rest_days=14)
    second_ids = set(list_offered_ids(download_rows(project)))
    assert len(list_offered_ids(first_rows)) == 50
    assert len(second_ids) == 50
    assert get_control_ids(first_rows)
    assert second_ids.isdisjoint(list_offered_ids(first_rows))
    assert second_ids.isdisjoint(get_control_ids(first_rows))


def test_campaign_terms_can_be_corrected_and_the_campaign_deleted(project, small_log):
    project.set_state_fields(send_on=None)
    _, key = campaigns.record_campaign(project)
    add_orders(project, small_log)
    assert project.segmented.prepared.aggregated_orders
    assert not campaigns.collect_campaign_results(project)

    campaigns.update_terms(project, key, sent_on=SEND_DATE, days=30, name="Spring")
    [(entry, evaluation)] = campaigns.collect_campaign_results(project)
    assert entry.terms.title == "Spring"
    assert evaluation.days == 30

    record_path = project.directory.get_upload_path(key)
    assert record_path.exists()
    campaigns.delete_campaign(project, key)
    assert not record_path.exists()


def test_only_the_last_version_of_a_list_is_evaluated(project, small_log):
    downloads.export_csv(project)
    change_first_offer(project)
    downloads.export_csv(project)
    add_orders(project, small_log)
    first_entry, last_entry = project.state.campaigns
    assert project.model.recipe.as_of > first_entry.terms.last_day
    [(evaluated_entry, _)] = campaigns.collect_campaign_results(project)
    assert evaluated_entry.key == last_entry.key


def test_control_group_of_a_date_survives_a_download_from_another_snapshot(project, small_log):
    first_digest = project.active_snapshot.source.upload.digest
    control_ids = get_control_ids(download_rows(project))
    add_orders(project, small_log, end_date="2023-02-01")
    project.set_state_fields(send_on=SEND_DATE)
    downloads.export_csv(project)
    snapshots.activate_snapshot(project, first_digest)
    change_first_offer(project)
    offered_ids = list_offered_ids(download_rows(project))
    assert control_ids
    assert offered_ids
    assert control_ids.isdisjoint(offered_ids)


def test_earlier_snapshot_excludes_customers_who_opted_out_later(sample):
    first_upload, data = make_upload(sample.assign(accepts_marketing="yes"))
    project = sg.Shelf().import_upload(first_upload, data, spec=Spec(max_k=3))
    later_table = sample.assign(accepts_marketing=np.where(sample.index < 100, "no", "yes"))
    snapshots.add_table(project, *make_upload(later_table))
    assert project.segmented.get_suppressed_mask().sum() == 100
    snapshots.activate_snapshot(project, first_upload.digest)
    assert list_offered_ids(download_rows(project)) == sample["customer_id"][100:].tolist()
