"""The outcome model that `fit(outcome=...)` stores, and the offers that follow from it."""

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

import segmentation as sg
from segmentation.model.json_format import serialize_model
from tests.support.datasets import generate_subscribers
from tests.support.messages import assert_notice


@pytest.fixture(scope="module")
def subscribers():
    table, _ = generate_subscribers(4_000, 0)
    return table


@pytest.fixture(scope="module")
def churn_model(subscribers):
    return sg.fit(subscribers, outcome="churn")


def test_saved_model_predicts_the_true_probability_of_new_rows(churn_model):
    next_table, true_probability = generate_subscribers(500, 1)
    labeled = sg.load(serialize_model(churn_model)).label(next_table.drop(columns="churn"))
    assert np.abs(labeled["likelihood"] - true_probability).max() < 0.06
    assert (labeled["offer"] != "").all()


def test_only_churned_customers_get_no_offer(churn_model, subscribers):
    labeled = churn_model.label(subscribers)
    assert (labeled["offer"] == "").equals(labeled["churn"] == "Yes")


def test_retention_offer_goes_to_the_segment_with_the_highest_churn(churn_model, subscribers):
    labeled = churn_model.label(subscribers)
    churn_rates = (labeled["churn"] == "Yes").groupby(labeled["segment"]).mean()
    assert churn_model.get_segment(churn_rates.idxmax()).offer == "A reason to stay"
    assert churn_model.get_segment(churn_rates.idxmin()).discount_pct == 0


def test_outcome_by_segment_reports_rates_and_revenue_at_risk(churn_model, subscribers):
    labeled = churn_model.label(subscribers)
    expected_rates = (labeled["churn"] == "Yes").groupby(labeled["segment"]).mean()
    active_rows = labeled[labeled["churn"] == "No"]
    expected_revenue = (active_rows["likelihood"] * active_rows["monthly_revenue"]).sum()
    actual = sg.outcome_by_segment(churn_model.apply(subscribers), "monthly_revenue")
    assert actual["rate"].tolist() == pytest.approx(expected_rates.tolist())
    assert actual["revenue_at_risk"].sum() == pytest.approx(expected_revenue)


def test_report_names_the_strongest_predictor(churn_model, subscribers):
    strongest_predictor = churn_model.outcome.drivers[0]
    assert strongest_predictor.startswith("months at most")
    assert strongest_predictor in sg.report(churn_model.apply(subscribers))


def test_column_with_target_leakage_is_not_a_predictor(subscribers):
    exit_fee = np.where(subscribers["churn"] == "Yes", subscribers["months"], 0)
    model = sg.fit(subscribers.assign(exit_fee=exit_fee), ["months"], k=2, max_k=2, outcome="churn")
    assert "exit_fee" not in [feature.name for feature in model.outcome.inputs]
    assert_notice(model, "target_leakage", column="churn", columns=["exit_fee"])


def test_refit_without_the_outcome_column_keeps_the_outcome_model(churn_model):
    next_table, _ = generate_subscribers(500, 1)
    refit = sg.fit(next_table.drop(columns="churn"), max_k=churn_model.k, previous=churn_model)
    assert refit.outcome == churn_model.outcome
    assert_notice(refit, "previous_outcome_model_reused", column="churn")


def test_churn_auc_on_the_held_out_half_of_telco(corpus):
    table = sg.read_table(corpus / "customers/telco.csv")
    test_rows = table[1::2]
    model = sg.fit(table[::2], k=2, max_k=2, outcome="Churn")
    likelihood = model.label(test_rows.drop(columns="Churn"))["likelihood"]
    assert roc_auc_score(test_rows["Churn"] == "Yes", likelihood) >= 0.83
