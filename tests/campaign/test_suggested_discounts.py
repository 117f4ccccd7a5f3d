"""`suggest_offers`, and the revenue against which a campaign's discounts are costed."""

import pandas as pd
import pytest

import segmentation as sg
from segmentation.analysis.revenue import guess_revenue_column
from tests.support.tables import SAMPLE_PATH, read_inline_table


@pytest.mark.parametrize(("margin_pct", "discount_pct"), [(8, 0), (25, 3), (40, 5), (80, 5)])
@pytest.mark.parametrize(("extra_sales_pct", "contact_cost"), [(None, 0.01), (0, 0), (60, 5)])
def test_suggested_discount_depends_only_on_the_margin(
    sample, model, margin_pct, discount_pct, extra_sales_pct, contact_cost
):
    assumptions = sg.Assumptions(
        "annual_spend",
        margin_pct=margin_pct,
        extra_sales_pct=extra_sales_pct,
        contact_cost=contact_cost,
    )
    segments = sg.suggest_offers(model.apply(sample), assumptions).segments
    expected = [discount_pct if segment.discount_pct else 0 for segment in model.segments]
    assert [segment.discount_pct for segment in segments] == expected
    assert all(segment.is_contacted for segment in segments)


def test_suggest_offers_keeps_an_unprofitable_discount_that_the_user_set(sample, model):
    segmented = model.with_offer(1, discount_pct=35).apply(sample)
    suggested_model = sg.suggest_offers(segmented, sg.Assumptions("annual_spend"))
    assert suggested_model.get_segment(1).discount_pct == 35


@pytest.mark.parametrize("revenue_days", [365, None], ids=["explicit", "from the header"])
def test_annual_revenue_is_prorated_to_the_campaign_length(sample, model, revenue_days):
    assumptions = sg.Assumptions("annual_spend", revenue_days=revenue_days, campaign_days=73)
    annual_revenue = pd.read_csv(SAMPLE_PATH)["annual_spend"].sum()
    costs = sg.costs(model.apply(sample), assumptions)
    assert costs["revenue"].sum() == pytest.approx(annual_revenue / 5)


def test_default_revenue_is_the_sum_of_the_spend_per_product_type():
    table = read_inline_table(
        "MntWines,MntMeatProducts,total_products / 10,200,3 / 30,400,2 / 600,50,9 / 700,60,1"
    )
    assert guess_revenue_column(sg.describe_columns(table)) == "MntWines + MntMeatProducts"
