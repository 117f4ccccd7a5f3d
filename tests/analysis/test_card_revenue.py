"""The size and revenue on segment cards, and the headline that summarises them."""

import pytest

import segmentation as sg
from segmentation.analysis.cards import CardStatistic, build_segment_cards, format_headline
from segmentation.analysis.profiles import compute_column_profiles
from segmentation.campaign.planning import compute_segment_revenue
from tests.support.tables import read_inline_table


@pytest.fixture(scope="module")
def segmented():
    table = read_inline_table("id,x,spend / a1,0,100 / a2,1,200 / a3,2,300 / a4,50,400 / a5,51,600")
    model = sg.fit(table, ["x"], k=2).with_offer(1, name="Small").with_offer(2, name="Large")
    return model.apply(table)


@pytest.fixture(scope="module")
def revenue(segmented):
    return compute_segment_revenue(segmented)


@pytest.fixture(scope="module")
def cards(segmented, revenue):
    return build_segment_cards(segmented, compute_column_profiles(segmented), revenue)


def test_cards_report_size_revenue_and_feature_means(cards):
    assert [card.size for card in cards] == [3, 2]
    assert [card.share for card in cards] == [0.6, 0.4]
    assert [card.mean_spend for card in cards] == [200, 500]
    assert [card.revenue_share for card in cards] == [0.375, 0.625]
    assert cards[0].statistics == (CardStatistic("x", segment_value="1", overall_value="20.8"),)


def test_headline_names_the_segment_with_the_most_revenue(cards, revenue):
    expected = '"Large" are 40% of the customers and bring 62% of the revenue.'
    assert format_headline(cards, revenue) == expected


def test_headline_without_revenue_names_the_largest_segment(cards):
    expected = 'The largest segment is "Small", with 60% of the customers.'
    assert format_headline(cards, None) == expected
