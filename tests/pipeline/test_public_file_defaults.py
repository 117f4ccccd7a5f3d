"""The segments, features, names and offers that `fit` gives public files with no arguments."""

import functools

import pandas as pd
import pytest

import segmentation as sg

UNCLUSTERED_FILES = [
    "customers/bank.csv",
    "customers/bank_pt.csv",
    "customers/churn_ru.csv",
    "customers/coded_categories.csv",
    "customers/credit_cards.csv",
    "customers/german_credit_data.csv",
    "customers/grocer_households.csv",
    "customers/marketing_campaign.csv",
    "customers/marketing_data.csv",
    "customers/telco.csv",
    "customers/wholesale.csv",
]
LOGS_WITH_STAGES = ["orders/cdnow.txt", "orders/grocer.csv.gz", "orders/online_retail.csv.gz"]
FILES_WITHOUT_STAGES = [*UNCLUSTERED_FILES, "customers/mall.csv", "orders/online_retail_day.csv"]
ALL_FILES = [*FILES_WITHOUT_STAGES, *LOGS_WITH_STAGES]


@pytest.fixture(scope="module")
def segment_file(corpus):
    """A memoised function from a path in the corpus to that file's default segments."""

    @functools.cache
    def fit_and_apply(path):
        table = sg.read_table(corpus / path)
        return sg.fit(table).apply(table)

    return fit_and_apply


def compute_segment_shares(segmented):
    return segmented.to_labeled_frame()["segment"].value_counts(normalize=True)


def assert_numeric_claim_holds(table, is_member, claim):
    terms = [table.parse_numbers(name).numbers for name in claim.column.split(" + ")]
    values = pd.Series(sum(terms))
    is_above_mean = values[is_member].mean() > values.mean()
    assert is_above_mean == (claim.says == "high"), claim


def assert_category_claim_holds(table, is_member, claim):
    cells = table[claim.column].astype(str).str.strip().str.casefold()
    non_blank_cells = cells[~cells.isin(["", "na", "nan"])].dropna()
    has_level = non_blank_cells == claim.level
    segment_share = has_level[is_member[has_level.index]].mean()
    assert segment_share > 0.5, claim
    assert segment_share > has_level.mean(), claim


@pytest.mark.parametrize("path", UNCLUSTERED_FILES)
def test_unclustered_file_gets_four_to_seven_segments_of_usable_size(segment_file, path):
    shares = compute_segment_shares(segment_file(path))
    assert 4 <= len(shares) <= 7
    assert shares.min() >= 0.03


@pytest.mark.parametrize("path", LOGS_WITH_STAGES)
def test_order_log_gets_four_to_eight_segments(segment_file, path):
    shares = compute_segment_shares(segment_file(path))
    assert 4 <= len(shares) <= 8
    # A lifecycle stage may be small.
    assert shares.min() >= 0.005


@pytest.mark.parametrize("path", ALL_FILES)
def test_names_are_unique_short_and_descriptive(segment_file, path):
    names = [segment.name for segment in segment_file(path).model.segments]
    assert len({name.casefold() for name in names}) == len(names)
    for name in names:
        assert len(name) <= 40
        assert "_" not in name
        assert "…" not in name
        assert not name.startswith("Group")


@pytest.mark.parametrize("path", FILES_WITHOUT_STAGES)
def test_every_claim_in_a_name_holds(segment_file, path):
    segmented = segment_file(path)
    segment_numbers = segmented.to_labeled_frame()["segment"].to_numpy(float)
    checked_count = 0
    for segment in segmented.model.segments:
        is_member = segment_numbers == segment.number
        for claim in segment.claims:
            if claim.says in ("high", "low"):
                assert_numeric_claim_holds(segmented.customers, is_member, claim)
                checked_count += 1
            elif claim.says == "is":
                assert_category_claim_holds(segmented.table, is_member, claim)
                checked_count += 1
    assert checked_count >= segmented.model.k


@pytest.mark.parametrize("path", LOGS_WITH_STAGES)
def test_stage_names_agree_with_recency_and_expected_spend(segment_file, path):
    rows_by_name = segment_file(path).to_labeled_frame().groupby("segment_name")
    assert rows_by_name["expected_spend"].mean().idxmax() == "Best customers"

    recency_days = rows_by_name["recency_days"].median().drop("No completed order", errors="ignore")
    is_lapsed = recency_days.index.str.match("Lost|Slipping")
    assert recency_days[is_lapsed].min() > recency_days[~is_lapsed].max()
    assert recency_days[is_lapsed].min() > 30


def test_mostly_categorical_file_uses_categories_but_not_its_outcome_or_gender(segment_file):
    features = set(segment_file("customers/telco.csv").model.features)
    assert features >= {"Contract", "InternetService", "tenure"}
    assert features.isdisjoint({"Churn", "gender"})


@pytest.mark.parametrize("path", ALL_FILES)
def test_suggested_offers_break_even_with_a_fifth_more_sales(segment_file, path):
    margin_pct = sg.Assumptions().margin_pct
    for segment in segment_file(path).model.segments:
        assert 1.2 * (margin_pct - segment.discount_pct) >= margin_pct
        assert segment.offer
        assert segment.reason


def test_order_log_campaign_is_costed_on_the_forecast(segment_file):
    segmented = segment_file("orders/cdnow.txt")
    rows_by_segment = segmented.to_labeled_frame().groupby("segment")
    expected_revenue = rows_by_segment["expected_spend"].sum()
    expected_buyers_pct = 100 * rows_by_segment["buy_chance"].mean()

    costs = sg.costs(segmented, sg.Assumptions())

    assert costs["revenue"].tolist() == pytest.approx(expected_revenue.tolist())
    assert costs["buyers_pct"].tolist() == pytest.approx(expected_buyers_pct.tolist())
