"""Assumptions, costs, plans and suggested discounts, on tables small enough to verify exactly."""

import math

import pytest

import segmentation as sg
from segmentation.analysis.revenue import list_revenue_columns
from segmentation.campaign.economics import compute_cost_totals
from segmentation.campaign.planning import compute_segment_revenue
from tests.support.messages import assert_notice, raises_code
from tests.support.tables import REPOSITORY_ROOT, read_inline_table

# Three customers, whose orders total 200 over 20 days.
SHORT_LOG = (
    "customer,date,amount / a,2025-03-01,100 / a,2025-03-20,60 / b,2025-03-15,30 / c,2025-03-11,10"
)


@pytest.fixture(scope="module")
def segmented():
    """Three customers who spend 600 in total and get 10% off; two who spend 1,000, at 40% off."""
    table = read_inline_table("id,x,spend / a1,0,100 / a2,1,200 / a3,2,300 / a4,50,1000 / a5,51,")
    model = sg.fit(table, ["x"], k=2).with_offer(1, discount_pct=10).with_offer(2, discount_pct=40)
    return model.apply(table)


@pytest.fixture(scope="module")
def segmented_log():
    """The sample order log, with a forecast over 60 days."""
    log = sg.read_table(REPOSITORY_ROOT / "data" / "orders.csv")
    return sg.fit(log, k=4, max_k=4, horizon=60).apply(log)


@pytest.fixture
def discounted_segment(model):
    return next(segment for segment in model.segments if segment.discount_pct)


def test_costs_and_profit_follow_the_assumptions(segmented):
    assumptions = sg.Assumptions(
        "spend",
        revenue_days=30,
        margin_pct=40,
        extra_sales_pct=20,
        extra_sales_by_segment={1: 50},
        budget=500,
    )
    costs = sg.costs(segmented, assumptions)
    assert costs["revenue"].tolist() == [600, 1000]
    assert costs["discount_cost"].tolist() == [60, 400]
    assert costs["break_even_pct"].tolist() == [pytest.approx(100 / 3), math.inf]
    # Segment 1 sells 900 at a margin of 30%, against 600 at 40%. Segment 2 loses its whole margin.
    assert costs["extra_profit"].tolist() == pytest.approx([30, -400])
    assert compute_cost_totals(costs, assumptions)["budget_left"] == pytest.approx(500 - 90 - 480)


def test_extra_profit_is_zero_at_the_break_even_lift(segmented):
    costs = sg.costs(segmented, sg.Assumptions(average_revenue=80, extra_sales_pct=100 / 3))
    assert costs["revenue"][0] == 240
    assert costs["extra_profit"][0] == pytest.approx(0)


def test_default_lift_does_not_apply_without_a_discount(segmented):
    undiscounted = segmented.model.with_offer(1, discount_pct=0).apply(segmented.table)
    costs = sg.costs(undiscounted, sg.Assumptions("spend", revenue_days=30, extra_sales_pct=20))
    assert costs["extra_profit"][0] == 0


def test_contact_cost_applies_to_contacted_segments_and_raises_the_break_even(segmented):
    model = segmented.model.with_offer(2, discount_pct=0, offer="")
    assumptions = sg.Assumptions(
        "spend", revenue_days=30, extra_sales_pct=20, contact_cost=10, budget=200
    )
    plan = sg.plan(model.apply(segmented.table), assumptions)
    assert plan.costs["contact_cost"].tolist() == [30, 0]
    # At a margin of 30%, extra sales of 300 recover a discount of 60 and a contact cost of 30.
    assert plan.costs["break_even_pct"].tolist() == pytest.approx([50, 0])
    assert dict(plan.headlines) == pytest.approx(
        {
            "Customers contacted": 3,
            "Cost of the offers": 72 + 30,
            "Extra sales to break even": 300,
            "Expected extra profit": 216 - 240 - 30,
            "Budget": 200,
            "Left in the budget": 98,
        }
    )
    assert plan.assumptions_text.endswith("Margin: 40%. A contact costs 10.")


def test_plan_omits_profit_without_an_assumed_lift(sample, model):
    plan = sg.plan(model.apply(sample), sg.Assumptions("annual_spend"))
    titles = [title for title, _ in plan.headlines]
    assert titles == ["Customers contacted", "Cost of the offers", "Extra sales to break even"]


@pytest.mark.parametrize(
    ("parameter", "value"),
    [
        ("margin_pct", 101),
        ("buyers_pct", 0),
        ("average_revenue", -1),
        ("budget", -1),
        ("contact_cost", -1),
        ("campaign_days", 0),
        ("revenue_days", 0),
        ("extra_sales_pct", -101),
    ],
)
def test_assumptions_reject_an_out_of_range_value(parameter, value):
    with raises_code("invalid_parameter", parameter=parameter, value=value):
        sg.Assumptions(**{parameter: value})


def test_assumptions_reject_an_infinite_segment_lift():
    with raises_code("invalid_parameter", value=math.inf):
        sg.Assumptions(extra_sales_by_segment={1: math.inf})


def test_revenue_candidates_exclude_salary_and_score(sample):
    assert list_revenue_columns(sg.describe_columns(sample)) == ["annual_spend"]


@pytest.mark.parametrize("column", ["salary", "Spending Score (1-100)", "Annual Income (k$)"])
def test_assumptions_reject_a_salary_or_score_as_revenue(column):
    with raises_code("not_a_revenue_column", column=column):
        sg.Assumptions(column)


def test_costs_require_revenue(segmented):
    with raises_code("revenue_required"):
        sg.costs(segmented, sg.Assumptions())


def test_revenue_with_an_unknown_period_raises_a_question(sample, model):
    segmented = model.apply(sample.rename(columns={"annual_spend": "TotalCharges"}))
    with raises_code("unknown_revenue_period", column="TotalCharges") as exception_info:
        sg.plan(segmented, sg.Assumptions("TotalCharges"))
    assert isinstance(exception_info.value, sg.Question)


def test_revenue_can_be_a_sum_of_columns(segmented):
    costs = sg.costs(segmented, sg.Assumptions("spend + x", revenue_days=30))
    assert costs["revenue"].tolist() == [603, 1_101]


def test_segment_revenue_uses_the_chosen_column(segmented):
    assert compute_segment_revenue(segmented, sg.Assumptions("x")).totals.tolist() == [3, 101]


@pytest.mark.parametrize(
    ("look_back", "expected_revenue"), [(None, 200 * 30 / 20), (6, 90 * 30 / 6)]
)
def test_log_without_a_forecast_is_costed_at_its_average_rate(look_back, expected_revenue):
    log = read_inline_table(SHORT_LOG)
    segmented = sg.fit(log, k=1, orders=sg.OrderChoices(look_back=look_back)).apply(log)
    assert sg.costs(segmented, sg.Assumptions())["revenue"].sum() == pytest.approx(expected_revenue)
    assert_notice(segmented, "no_forecast")


def test_log_revenue_can_be_another_column_or_an_average():
    log = read_inline_table(SHORT_LOG)
    segmented = sg.fit(log, k=1).apply(log)
    column_costs = sg.costs(segmented, sg.Assumptions("average_order", revenue_days=30))
    assert column_costs["revenue"].sum() == 80 + 30 + 10
    assert sg.costs(segmented, sg.Assumptions(average_revenue=7))["revenue"].sum() == 21


@pytest.mark.parametrize("horizon_count", [1, 2])
def test_buyer_share_scales_the_forecast_to_the_campaign_length(segmented_log, horizon_count):
    probabilities = 1 - (1 - segmented_log.table["buy_chance"]) ** horizon_count
    expected = 100 * probabilities.groupby(segmented_log.segment_indices).mean()
    costs = sg.costs(segmented_log, sg.Assumptions(campaign_days=60 * horizon_count))
    assert costs["buyers_pct"].tolist() == pytest.approx(expected.tolist())


def test_assumed_buyer_share_overrides_the_forecast(segmented_log):
    costs = sg.costs(segmented_log, sg.Assumptions(buyers_pct=12))
    assert costs["buyers_pct"].tolist() == pytest.approx([12] * segmented_log.model.k)


def test_spend_per_buyer_is_expected_spend_over_purchase_probability(segmented_log):
    segments = segmented_log.table.groupby(segmented_log.segment_indices)
    expected = segments["expected_spend"].sum() / segments["buy_chance"].sum()
    actual = [offer.purchase for offer in sg.freeze(segmented_log).terms.offers]
    assert actual == pytest.approx(expected.tolist())


@pytest.mark.parametrize(
    ("margin_pct", "contact_cost", "expected_offer"),
    [
        # A lift of 20% recovers a discount of up to a sixth of the margin.
        (19, 0, "3% off: Next-order discount"),
        (5, 0, "A reminder of what is new"),
        (5, 1, "A reminder of what is new"),
    ],
)
def test_suggested_discount_depends_on_the_margin_and_not_the_contact_cost(
    sample, model, discounted_segment, margin_pct, contact_cost, expected_offer
):
    assumptions = sg.Assumptions(
        average_revenue=100, margin_pct=margin_pct, contact_cost=contact_cost
    )
    suggested_model = sg.suggest_offers(model.apply(sample), assumptions)
    segment = suggested_model.get_segment(discounted_segment.number)
    assert segment.offer_description == expected_offer


def test_high_assumed_lift_does_not_raise_the_suggested_discount(sample, model, discounted_segment):
    number = discounted_segment.number
    assumptions = sg.Assumptions(average_revenue=100, extra_sales_by_segment={number: 300})
    assert sg.suggest_offers(model.apply(sample), assumptions).get_segment(number).discount_pct == 5
