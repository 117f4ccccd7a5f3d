"""The record that `freeze` makes of a campaign: its identity, contents and validation."""

import json

import pytest

import segmentation as sg
from segmentation.campaign.record import _compute_checksum
from tests.support.campaigns import generate_campaign
from tests.support.messages import raises_code


@pytest.fixture(scope="module")
def campaign():
    return generate_campaign()


def count_customers(record):
    return sum(offer.offered + offer.held_back for offer in record.terms.offers)


def test_saved_record_is_unaffected_by_later_model_edits(campaign, tmp_path):
    campaign.record.save(tmp_path / "january.json")
    edited_model = campaign.model.with_offer(1, name="Renamed", discount_pct=45).merge(2, 3)
    edited = edited_model.with_control(10, seed=7).apply(campaign.customers)
    assert sg.evaluate(edited, campaign.results).table["decision"][0] == "stop"

    table = sg.evaluate(sg.load_campaign(tmp_path / "january.json"), campaign.results).table
    assert table["segment_name"].tolist() == [segment.name for segment in campaign.model.segments]
    assert table["lift_pct"].tolist() == pytest.approx([60] * 3)
    assert table["decision"].tolist() == ["keep"] * 3


def test_record_stores_its_assumptions(campaign):
    record = sg.freeze(campaign.segmented, sg.Assumptions(margin_pct=20, contact_cost=1))
    overall = sg.evaluate(sg.load_campaign(record.to_json()), campaign.results).overall
    # Sales of 160 at a margin of 10%, against 100 at 20%, less a contact cost of 1.
    assert overall["extra_profit"] == pytest.approx(-5 * campaign.offered_count)
    assert overall["decision"] == "stop"


def test_key_is_the_same_for_the_same_list_on_another_date(campaign):
    record = sg.freeze(campaign.model.apply(campaign.customers), on="2001-01-01")
    assert record.key == campaign.record.key


def test_key_depends_on_the_offers_and_the_control_group(campaign):
    for model in [
        campaign.model.with_offer(1, discount_pct=11),
        campaign.model.with_control(25, seed=1),
    ]:
        assert sg.freeze(model.apply(campaign.customers)).key != campaign.record.key


def test_key_depends_on_the_customer_ids(campaign):
    model = campaign.model.with_control(0)
    other_customers = campaign.customers.assign(id="X" + campaign.customers["id"])
    original_key = sg.freeze(model.apply(campaign.customers)).key
    assert sg.freeze(model.apply(other_customers)).key != original_key


def test_load_campaign_rejects_a_checksum_mismatch(campaign):
    fields = json.loads(campaign.record.to_json())
    fields["ids"][0] = "edited"
    with raises_code("invalid_campaign_record"):
        sg.load_campaign(json.dumps(fields).encode())


@pytest.mark.parametrize(
    "changes", [{"version": 3}, {"version": 1}, {"ids": ["C1"]}, {"group_sizes": [6_000]}]
)
def test_load_campaign_rejects_invalid_fields_under_a_valid_checksum(campaign, changes):
    def serialize_with_checksum(fields):
        return json.dumps(fields | {"sha256": _compute_checksum(fields)}).encode()

    fields = json.loads(campaign.record.to_json())
    del fields["sha256"]
    assert sg.load_campaign(serialize_with_checksum(fields)).key == campaign.record.key
    with raises_code("invalid_campaign_record"):
        sg.load_campaign(serialize_with_checksum(fields | changes))


def test_rows_with_a_blank_id_are_counted_but_not_recorded(campaign):
    customers = campaign.customers.copy()
    customers.loc[:8, "id"] = None
    record = sg.load_campaign(sg.freeze(campaign.model.apply(customers)).to_json())
    assert len(record.ids) == 5_991
    assert count_customers(record) == 6_000


def test_freeze_requires_the_id_column_only_with_a_control_group(campaign):
    customers = campaign.customers.drop(columns="id")
    with raises_code("column_not_found", columns=["id"]):
        sg.freeze(campaign.model.apply(customers))
    segmented = campaign.model.with_control(0).apply(customers)
    record = sg.load_campaign(sg.freeze(segmented).to_json())
    assert len(record.ids) == 0
    assert count_customers(record) == 6_000
