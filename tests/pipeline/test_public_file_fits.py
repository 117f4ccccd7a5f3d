"""Fits of public files, against published or independently computed results."""

import pandas as pd
import pytest

import segmentation as sg
from tests.support.public_files import read_public_customers


def assert_segments_are_balanced(table):
    labeled = sg.fit(table, k=5, max_k=5).label(table)
    shares = labeled["segment"].value_counts(normalize=True)
    assert shares.min() >= 0.02
    assert shares.max() <= 0.6


@pytest.mark.parametrize("scaling", ["standard", "auto"])
def test_mall_customers_give_the_textbook_segments(corpus, scaling):
    table = read_public_customers(corpus, "mall")
    model = sg.fit(table, ["Annual Income (k$)", "Spending Score (1-100)"], scaling=scaling)
    assert model.k == 5
    assert round(model.wcss, 2) == 65.57
    assert model.get_segment(3).name == "High income, low spending score"

    segmented = model.apply(table)
    summary = sg.summary(segmented).head(5)
    assert summary["customers"].tolist() == [81, 39, 35, 23, 22]
    assert summary["average Annual Income (k$)"].tolist() == [55.30, 86.54, 88.20, 26.30, 25.73]
    assert summary["average Spending Score (1-100)"].tolist() == [49.52, 82.13, 17.11, 20.91, 79.36]
    assert sg.verdict(segmented).level == "fair"


@pytest.mark.parametrize("name", ["wholesale", "credit_cards", "marketing_campaign"])
def test_skewed_customer_file_gives_balanced_segments(corpus, name):
    assert_segments_are_balanced(read_public_customers(corpus, name))


def test_cdnow_rfm_table_gives_balanced_segments(corpus):
    assert_segments_are_balanced(sg.rfm(sg.read_table(corpus / "orders" / "cdnow.txt")))


@pytest.mark.parametrize(
    "name",
    [
        "seeds",
        "xclara",
        "square1",
        "sizes3",
        "spherical_5_2",
        "spherical_6_2",
        "diamond9",
        "elliptical_10_2",
    ],
)
def test_selected_k_equals_the_published_cluster_count(corpus, name):
    table = pd.read_csv(corpus / "labelled" / f"{name}.csv")
    expected_k = table.pop("label").nunique()
    model = sg.fit(table, max_k=10 if expected_k <= 8 else 25, scaling="standard")
    assert model.k == expected_k
    assert sg.verdict(model.apply(table)).level != "none"


@pytest.mark.parametrize(
    ("name", "column", "expected_rate"),
    [("telco", "Churn", 1869 / 7043), ("marketing_campaign", "Response", 334 / 2240)],
)
def test_predict_outcome_reports_the_base_rate_and_a_plausible_auc(
    corpus, name, column, expected_rate
):
    table = read_public_customers(corpus, name)
    outcome = sg.predict_outcome(sg.fit(table, k=4, max_k=4).apply(table), column)
    assert outcome.overall_rate == pytest.approx(expected_rate)
    assert 0.75 < outcome.auc_single < 0.9
