"""Control group membership, and the advised control group size."""

import math

import numpy as np
import pytest

import segmentation as sg
from segmentation.campaign.lift import estimate_spend_ratio
from tests.support.campaigns import generate_campaign
from tests.support.messages import assert_notice, raises_code
from tests.support.tables import make_clustered_table

SEGMENT_SIZE = 6_000


@pytest.fixture(scope="module")
def campaign():
    return generate_campaign(SEGMENT_SIZE, control_pct=20)


def test_control_group_gets_no_offer_and_is_not_costed(campaign):
    control_rows = campaign.segmented.to_labeled_frame().query("control_group == 'yes'")
    control_shares = control_rows.groupby("segment").size() / SEGMENT_SIZE
    assert control_shares.tolist() == pytest.approx([0.2] * 3, abs=0.02)
    assert set(control_rows["discount_pct"]) == {0}
    assert set(control_rows["offer"]) == {""}
    costs = sg.costs(campaign.segmented, sg.Assumptions(average_revenue=1))
    assert costs["revenue"].sum() == 3 * SEGMENT_SIZE - len(control_rows)


def test_labels_have_no_control_column_without_a_control_group(sample, model):
    assert "control_group" not in model.label(sample)


def test_control_membership_depends_on_the_normalized_id_and_the_seed(campaign):
    subset = campaign.customers.sample(500, random_state=0)
    subset["id"] = subset["id"].str.lower() + " "
    expected = campaign.is_control[subset.index].tolist()
    assert campaign.model.apply(subset).get_control_mask().tolist() == expected
    reseeded_model = campaign.model.with_control({}, seed=1)
    assert reseeded_model.apply(subset).get_control_mask().tolist() != expected


def test_table_without_the_id_column_has_no_control_group(campaign):
    segmented = campaign.model.apply(campaign.customers.head(500).drop(columns="id"))
    assert not segmented.get_control_mask().any()
    assert_notice(segmented, "control_id_column_missing", column="id")


@pytest.mark.parametrize("header", ["index", "Unnamed: 0", ""])
def test_row_number_column_is_not_used_as_the_id(header):
    table = make_clustered_table([[0, 0], [0, 20], [20, 0]], rows_per_cluster=100)
    text = table.drop(columns="id").to_csv(index_label=header)
    model = sg.fit(sg.read_table(text.encode()), k=3, max_k=3)
    assert model.id_column is None
    assert model.features == ["salary", "score"]
    with raises_code("control_group_without_id"):
        model.with_control(10)


@pytest.mark.parametrize(("lift", "min_power", "max_power"), [(0, 0.78, 1), (2 / 3, 0.75, 0.93)])
def test_advised_control_size_gives_80_percent_power(campaign, lift, min_power, max_power):
    costs = sg.costs(campaign.segmented, sg.Assumptions(average_revenue=1, buyers_pct=30))
    control_size = int(costs["control_needed"][0])
    rng = np.random.default_rng(0)
    intervals = []
    for _ in range(1_000):
        offered = rng.random(SEGMENT_SIZE - control_size) < 0.3 * (1 + lift)
        control = rng.random(control_size) < 0.3
        intervals.append(estimate_spend_ratio(offered.astype(float), control.astype(float)))
    _, lower, upper = np.array(intervals).T
    # A 10% discount on a 40% margin breaks even at a sales ratio of 4/3.
    is_decided = lower > 4 / 3 if lift else upper < 4 / 3
    assert min_power < is_decided.mean() < max_power


def test_advised_control_size_depends_on_relative_variance_and_not_on_the_unit():
    table = make_clustered_table([[0, 0]], rows_per_cluster=20_000)
    table = table.assign(constant=5.0, variable=[0.0, 10.0] * 10_000)
    model = sg.fit(table, ["salary"], k=1, max_k=2).with_offer(1, discount_pct=10)
    segmented = model.apply(table)
    for column, relative_variance in [("constant", 1), ("variable", 3)]:
        costs = sg.costs(segmented, sg.Assumptions(column, buyers_pct=50, revenue_days=30))
        control_size = costs["control_needed"][0]
        # The formula in docs/methods.md, where v is `relative_variance`.
        expected = 2.8**2 * relative_variance / math.log(1.25) ** 2
        assert control_size * (20_000 - control_size) / 20_000 == pytest.approx(expected, rel=0.01)


def test_plan_reports_an_underpowered_test(campaign):
    assert "too few buyers" not in sg.plan(campaign.segmented, None).test_advice
    five_customers = campaign.model.apply(campaign.customers.head(5))
    assert "too few buyers" in sg.plan(five_customers, None).test_advice
