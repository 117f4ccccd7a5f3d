"""Segments by uplift, fitted on a generated randomised experiment."""

import numpy as np
import pytest

import segmentation as sg
from segmentation.analysis import compute_gains_curve
from segmentation.model.json_format import serialize_model
from tests.support.datasets import EXPERIMENT_OPTIONS, generate_experiment
from tests.support.messages import assert_notice, raises_code

# Response segments come from a tree, so the K-means search can be minimal.
FIT_OPTIONS = EXPERIMENT_OPTIONS | {"max_k": 1}


@pytest.fixture(scope="module")
def response_model():
    table = generate_experiment(12_000, 0)
    return sg.fit(table, **FIT_OPTIONS, outcome_value=10, contact_cost=2)


@pytest.fixture(scope="module")
def new_customers():
    return generate_experiment(1_000, 1)[["age", "income"]]


def test_each_segment_gets_the_profitable_offer(response_model, new_customers):
    labeled = sg.load(serialize_model(response_model)).label(new_customers)
    younger_rows = labeled[labeled["age"] < 36]
    assert set(younger_rows["offer"]) == {"voucher"}
    assert younger_rows["expected_lift"].mean() == pytest.approx(0.3, abs=0.05)
    # A lift of 0.1 on an outcome value of 10 is below the contact cost of 2.
    older_rows = labeled[labeled["age"] > 44]
    assert set(older_rows["offer"]) == {""}
    assert older_rows["expected_lift"].mean() == pytest.approx(0.1, abs=0.04)


def test_refit_without_an_experiment_keeps_the_offers(response_model, new_customers):
    actual = sg.fit(new_customers, max_k=1, previous=response_model).label(new_customers)
    assert actual["offer"].equals(response_model.label(new_customers)["offer"])


def test_lifts_are_measured_on_a_holdout_of_one_third(response_model):
    letter_lifts = sg.lifts(response_model).query("offer == 'letter'")
    # The letter and control arms have two thirds of the rows.
    assert letter_lifts["customers"].sum() == pytest.approx(12_000 * 2 / 3 / 3, rel=0.05)
    covers_true_lift = (letter_lifts["low"] < 0.1) & (letter_lifts["high"] > 0.1)
    assert covers_true_lift.mean() >= 0.75


def test_targeting_is_profitable_where_a_single_offer_is_not(response_model):
    curve = compute_gains_curve(response_model.apply(generate_experiment(1_000, 1)))
    assert curve.cumulative_contacts[-1] == 1_000
    assert curve.cumulative_profit.max() > 0
    assert curve.single_offer_profit < 0


def test_uniform_lift_gives_one_segment():
    table = generate_experiment(6_000, 1, has_age_effect=False)
    model = sg.fit(table, **FIT_OPTIONS)
    (segment,) = model.segments
    assert segment.name == "All customers"
    assert segment.offer == "letter"
    assert not model.response.differs
    assert sg.verdict(model.apply(table)).sentence == model.response.summary_text


def test_permuted_groups_rarely_give_segments_or_an_offer():
    table = generate_experiment(3_000, 0)
    null_result_count = 0
    for seed in range(10):
        permuted_groups = np.random.default_rng(seed).permutation(table["mail"])
        model = sg.fit(table.assign(mail=permuted_groups), **FIT_OPTIONS)
        null_result_count += model.k == 1 and not model.segments[0].offer
    assert null_result_count >= 8


def test_post_treatment_column_is_not_a_feature():
    table = generate_experiment(3_000, 0)
    # The header is neutral, so only the values show that this was recorded after the offer.
    table["z"] = (table["mail"] != "none") * (table.index % 2)
    model = sg.fit(table, **FIT_OPTIONS)
    assert model.features == ["age", "income"]
    assert_notice(model, "post_test_columns_dropped", columns=["z"])


def test_imbalanced_groups_are_rejected():
    table = generate_experiment(3_000, 0)
    table["income"] += 8 * (table["mail"] == "letter")
    with raises_code("imbalanced_test_groups", column="mail", columns=["income"]):
        sg.fit(table, **FIT_OPTIONS)


@pytest.mark.parametrize(("outcome", "outcome_value"), [("unsubscribed", None), ("hung_up", -5)])
def test_offer_that_raises_a_negative_outcome_is_not_chosen(outcome, outcome_value):
    table = generate_experiment(6_000, 1).rename(columns={"bought": outcome})
    options = FIT_OPTIONS | {"outcome": outcome}
    model = sg.fit(table, **options, outcome_value=outcome_value)
    assert model.response.direction < 0
    assert "letter" not in {segment.offer for segment in model.segments}


def test_discount_is_parsed_from_the_group_label():
    table = generate_experiment(6_000, 0).replace("voucher", "10% off")
    model = sg.fit(table, **FIT_OPTIONS)
    offers = {(segment.discount_pct, segment.offer) for segment in model.segments}
    assert offers == {(10, "10% off"), (0, "letter")}
