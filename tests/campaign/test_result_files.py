"""Reading a table of results by customer: ids, value columns, duplicates and absent rows."""

import math

import numpy as np
import pandas as pd
import pytest

import segmentation as sg
from tests.support.campaigns import LIFT_COLUMNS, generate_campaign
from tests.support.messages import assert_notice, raises_code
from tests.support.tables import make_clustered_table, read_inline_table


@pytest.fixture(scope="module")
def campaign():
    return generate_campaign()


@pytest.fixture(scope="module")
def random_results(campaign):
    """Results in which 48% of the recipients and 30% of the control group buy."""
    rng = np.random.default_rng(0)
    is_control = campaign.is_control
    is_buyer = rng.random(len(is_control)) < np.where(is_control, 0.3, 0.48)
    spend = is_buyer * rng.gamma(4, 25, len(is_control)) * np.where(is_control, 1, 0.9)
    return campaign.results.assign(spend=spend.round(2))


@pytest.fixture(scope="module")
def shop_results(campaign):
    """The campaign's results, under another id header and among other numeric columns."""
    results = campaign.results.rename(columns={"id": "Customer No"})
    results.insert(0, "order_id", range(6_000))
    return results.assign(items=range(6_000), postcode=range(10_000, 16_000))


def assert_katz_interval(evaluation, is_buyer, is_control):
    offered = is_buyer[~is_control]
    control = is_buyer[is_control]
    ratio = offered.mean() / control.mean()
    standard_error = math.sqrt(sum(1 / arm.sum() - 1 / len(arm) for arm in (offered, control)))
    expected = [100 * (ratio * math.exp(z * standard_error) - 1) for z in (0, -1.959964, 1.959964)]
    assert [evaluation.overall[column] for column in LIFT_COLUMNS] == pytest.approx(expected)


def test_ids_match_without_their_leading_zeros():
    table = make_clustered_table([[0, 0], [9, 9]], rows_per_cluster=50)
    table["id"] = [f"{number:05}" for number in range(1, 101)]
    segmented = sg.fit(table, k=2, max_k=2).with_control(30).apply(table)
    evaluation = sg.evaluate(segmented, read_inline_table("id,spend / 3,10 / 3,5 / 77.0,2.5"))
    assert evaluation.unknown_id_count == 0
    assert evaluation.absent_count == 98
    assert set(evaluation.table["decision"]) == {"too early to tell"}


def test_results_with_no_matching_id_are_rejected(campaign):
    with raises_code("no_matching_result_ids", column="id"):
        sg.evaluate(campaign.record, read_inline_table("id,spend / a1,5"))


def test_explicit_id_column_is_used_and_unknown_ids_are_counted(campaign):
    results = pd.concat([campaign.results, pd.DataFrame({"id": ["unknown"], "spend": [1.0]})])
    results = results.rename(columns={"id": "ref"}).assign(id="x")
    evaluation = sg.evaluate(campaign.record, results, id_column="ref")
    assert evaluation.overall["lift_pct"] == pytest.approx(60)
    assert_notice(evaluation, "unknown_result_ids", row_count=1)


def test_id_and_value_columns_are_detected(campaign, shop_results):
    evaluation = sg.evaluate(campaign.record, shop_results)
    assert evaluation.overall["lift_pct"] == pytest.approx(60)
    assert_notice(evaluation, "value_column_used", column="spend")


def test_ambiguous_value_column_raises_a_question(campaign, shop_results):
    two_amount_columns = campaign.results.assign(revenue=campaign.results["spend"] * 2)
    no_amount_column = shop_results[["Customer No", "postcode"]]
    for results in (two_amount_columns, no_amount_column):
        with raises_code("ambiguous_value_column") as exception_info:
            sg.evaluate(campaign.record, results)
        assert isinstance(exception_info.value, sg.Question)


def test_results_without_the_control_group_raise_a_question(campaign):
    results = campaign.results[~campaign.is_control]
    with raises_code("group_absent_from_results", group="control"):
        sg.evaluate(campaign.record, results)
    evaluation = sg.evaluate(campaign.record, results, absent_bought_nothing=True)
    assert evaluation.absent_count == campaign.is_control.sum()
    assert evaluation.overall["decision"] == "keep"


def test_fully_duplicated_results_count_once_by_default(campaign, random_results):
    expected = sg.evaluate(campaign.record, random_results).overall
    duplicated_results = pd.concat([random_results] * 2)
    evaluation = sg.evaluate(campaign.record, duplicated_results)
    assert evaluation.overall == pytest.approx(expected)
    assert_notice(evaluation, "repeated_results_export", copy_count=2)
    doubled = sg.evaluate(campaign.record, duplicated_results, repeated_rows="each").overall
    assert doubled["extra_profit"] == pytest.approx(2 * expected["extra_profit"])


def test_partly_duplicated_results_raise_a_question(campaign, random_results):
    overlapping_results = pd.concat([random_results, random_results.head(3_000)])
    with raises_code("ambiguous_repeated_rows"):
        sg.evaluate(campaign.record, overlapping_results)
    evaluation = sg.evaluate(campaign.record, overlapping_results, repeated_rows="once")
    assert evaluation.overall == pytest.approx(sg.evaluate(campaign.record, random_results).overall)


def test_purchases_are_summed_per_customer(campaign):
    first_purchases = campaign.results.assign(spend=30.0)
    second_purchases = campaign.results.assign(spend=campaign.results["spend"] - 30)
    evaluation = sg.evaluate(campaign.record, pd.concat([first_purchases, second_purchases]))
    assert evaluation.overall["lift_pct"] == pytest.approx(60)


def test_list_of_ids_is_read_as_buyers(campaign, random_results):
    is_buyer = random_results["spend"] > 0
    text = "\n".join(["id", *random_results["id"][is_buyer], "unknown"])
    evaluation = sg.evaluate(campaign.record, sg.read_table(text.encode()))
    assert_katz_interval(evaluation, is_buyer, campaign.is_control)
    assert not evaluation.is_spend
    assert evaluation.unknown_id_count == 1
    assert evaluation.absent_count == (~is_buyer).sum()
    assert evaluation.overall["decision"] == "keep"


def test_yes_no_column_is_read_as_conversions(campaign, random_results):
    is_buyer = random_results["spend"] > 0
    results = random_results[["id"]].assign(bought=np.where(is_buyer, "yes", "no"))
    assert_katz_interval(sg.evaluate(campaign.record, results), is_buyer, campaign.is_control)


def test_distinct_amounts_may_exceed_the_category_limit(campaign):
    ids = np.resize(campaign.customers["id"], 120_000)
    results = pd.DataFrame({"id": ids, "spend": 1 + np.arange(len(ids)) / 100})
    evaluation = sg.evaluate(campaign.record, results, before_discount=True)
    assert evaluation.overall["lift_pct"] == pytest.approx(0, abs=1)
