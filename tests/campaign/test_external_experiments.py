"""`evaluate_test`, for experiments whose arms and results are columns of the customer table."""

import numpy as np
import pytest

import segmentation as sg
from tests.support.campaigns import generate_campaign
from tests.support.messages import assert_notice, raises_code
from tests.support.tables import CASES_DIRECTORY


@pytest.fixture(scope="module")
def campaign():
    return generate_campaign()


@pytest.fixture(scope="module")
def experiment_table(campaign):
    """The campaign's customers and spend. Arm A is the control group."""
    arms = np.where(campaign.is_control, "A", "B")
    return campaign.customers.assign(arm=arms, spend=campaign.results["spend"])


@pytest.fixture(scope="module")
def segmented(campaign, experiment_table):
    return campaign.model.apply(experiment_table)


def evaluate_case(case_name):
    table = sg.read_table(CASES_DIRECTORY / f"{case_name}.csv")
    segmented = sg.fit(table, ["income", "visits"], max_k=4).apply(table)
    return sg.evaluate_test(segmented, "arm", "control", "offer", value_column="sales")


def test_segment_without_a_control_group_is_not_pooled():
    evaluation = evaluate_case("segment_without_control")
    overall = evaluation.overall
    assert "no control group" in evaluation.table["decision"].tolist()
    assert overall["lift_low_pct"] < 0 < overall["lift_high_pct"]
    assert overall["extra_profit"] == pytest.approx(evaluation.table["extra_profit"].sum())
    assert overall["decision"] == "inconclusive"


def test_customers_in_both_arms_are_excluded():
    assert_notice(evaluate_case("in_both_groups"), "customers_in_both_groups", customer_count=40)


@pytest.mark.parametrize(("before_discount", "expected_lift_pct"), [(False, 60), (True, 44)])
def test_lift_is_measured_at_list_price(segmented, before_discount, expected_lift_pct):
    evaluation = sg.evaluate_test(
        segmented, "arm", "a", "b", discount_pct=10, before_discount=before_discount
    )
    assert evaluation.overall["lift_pct"] == pytest.approx(expected_lift_pct)


def test_feature_as_the_value_column_adds_a_notice(segmented):
    evaluation = sg.evaluate_test(segmented, "arm", "A", "B", value_column="score")
    assert_notice(evaluation, "value_column_is_feature", column="score")


def test_unknown_group_error_lists_the_available_groups(segmented):
    with raises_code("invalid_test_groups", column="arm", value="Nobody", groups=["B", "A"]):
        sg.evaluate_test(segmented, "arm", "Nobody", "B")


def test_unassigned_rows_are_excluded(campaign, experiment_table):
    table = experiment_table.copy()
    table.loc[:99, ["salary", "score"]] = None
    overall = sg.evaluate_test(campaign.model.apply(table), "arm", "A", "B").overall
    assert overall["offered"] + overall["control"] == 5_900


def test_contact_cost_applies_to_a_discount_without_offer_text(campaign, experiment_table):
    model = campaign.model
    for number in model.segment_numbers:
        model = model.with_offer(number, offer="")
    assumptions = sg.Assumptions(contact_cost=1)
    evaluation = sg.evaluate_test(
        model.apply(experiment_table), "arm", "A", "B", assumptions, discount_pct=10
    )
    # Sales of 160 at a margin of 30%, against 100 at 40%, less a contact cost of 1.
    assert evaluation.overall["extra_profit"] == pytest.approx(7 * campaign.offered_count)
