"""Each customer's lifecycle stage, and segments that separate active from lapsed customers."""

import numpy as np
import pandas as pd
import pytest

import segmentation as sg
from benchmarks.forecasts import simulate_order_log
from tests.support.order_aggregation import fit_and_label

LAPSED_STAGES = ["slipping", "lost"]
END_DATE = pd.Timestamp("2026-12-31")


def make_log(order_ages_by_customer):
    """Return a log from each customer's order dates, given in days before `END_DATE`."""
    rows = [
        (customer_id, END_DATE - pd.Timedelta(days=age), 50.0)
        for customer_id, order_ages in order_ages_by_customer.items()
        for age in order_ages
    ]
    return pd.DataFrame(rows, columns=["customer_id", "order_date", "amount"])


def truncate_log(log, day_count):
    """Return the orders of the first `day_count` days."""
    return log[log["order_date"] < log["order_date"].min() + pd.Timedelta(days=day_count)]


def assert_names_match_stages(labeled):
    is_lapsed = labeled["stage"].isin(LAPSED_STAGES)
    assert 0 < is_lapsed.sum() < len(labeled)
    assert labeled["segment_name"].str.contains("Slipping|Lost").equals(is_lapsed)


@pytest.fixture(scope="module")
def log():
    return simulate_order_log(1_500, 900, 35, 400, 1)


@pytest.fixture(scope="module")
def segmented(log):
    return sg.fit(log).apply(log)


def test_stage_depends_on_the_customers_own_order_interval():
    monthly_buyers = {f"M{offset}": range(offset, 400, 30) for offset in range(20)}
    order_ages = {
        "yearly": [565, 200],
        "weekly until day 45": range(45, 200, 7),
        "weekly until day 100": range(100, 200, 7),
        "daily": range(3, 90),
        "two recent orders": [6, 5],
        "one old order": [100],
    }
    labeled = fit_and_label(make_log(monthly_buyers | order_ages)).set_index("customer_id")
    assert labeled.loc[list(order_ages), "stage"].to_dict() == {
        "yearly": "occasional",
        "weekly until day 45": "slipping",
        "weekly until day 100": "lost",
        "daily": "loyal",
        "two recent orders": "new",
        "one old order": "lost",
    }


def test_default_segment_names_match_the_stages(segmented):
    assert segmented.model.k == 8
    assert_names_match_stages(segmented.to_labeled_frame())


@pytest.mark.parametrize("k", [2, 4, 10])
def test_segment_names_match_the_stages_at_an_explicit_k(log, k):
    labeled = fit_and_label(log, k)
    assert labeled["segment"].nunique() == k
    assert_names_match_stages(labeled)


def test_lapsed_high_spenders_share_no_segment_with_low_spenders(segmented):
    labeled = segmented.to_labeled_frame()
    spend = labeled["total_spend"]
    is_lapsed_high_spender = labeled["stage"].isin(LAPSED_STAGES) & (spend > spend.quantile(0.81))
    assert is_lapsed_high_spender.sum() > 30
    is_in_same_segment = labeled["segment"].isin(labeled["segment"][is_lapsed_high_spender])
    assert spend[is_in_same_segment].min() > spend.quantile(0.79)


def test_quarterly_refits_keep_lineages_and_the_offer_of_each_stage(log):
    model = sg.fit(truncate_log(log, 600))
    expected_lineages = {segment.lineage for segment in model.segments}
    for segment in model.segments:
        is_lapsed = segment.name.startswith(("Slipping", "Lost"))
        model = model.with_offer(segment.number, offer="Come back" if is_lapsed else "Thanks")
    for day_count in (690, 780):
        later_log = truncate_log(log, day_count)
        model = sg.fit(later_log, previous=model)
        labeled = model.label(later_log)
        expected_offers = np.where(labeled["stage"].isin(LAPSED_STAGES), "Come back", "Thanks")
        assert labeled["offer"].tolist() == expected_offers.tolist()
    assert {segment.lineage for segment in model.segments} == expected_lineages


def test_rules_use_rfm_columns_and_not_the_forecast(segmented):
    rule_text = " ".join(rule.text for rule in sg.rules(segmented))
    assert "recency_days" in rule_text
    assert "buy_chance" not in rule_text
    assert "expected_spend" not in rule_text


def test_input_column_named_stage_is_preserved(log):
    input_stages = np.where(log["customer_id"] < "C5", "lead", "won")
    labeled = fit_and_label(log.assign(stage=input_stages), 2)
    assert set(labeled["stage"]) == {"lead", "won"}
    assert set(LAPSED_STAGES) < set(labeled["stage_2"])
