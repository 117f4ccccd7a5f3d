"""A recipient limit ranks customers by expected lift or by churn likelihood, if there is one."""

import segmentation as sg
from tests.support.datasets import EXPERIMENT_OPTIONS, generate_experiment, generate_subscribers


def assert_top_scores_are_mailed(recipients, scores):
    mailed_scores = scores[recipients.to_be_mailed()]
    skipped_scores = scores[recipients.skipped_masks["Over the limit"]]
    assert mailed_scores.min() >= skipped_scores.max()
    # Any selection would satisfy the assertion above if all scores were equal.
    assert mailed_scores.min() > skipped_scores.min()


def test_limit_keeps_the_highest_expected_lifts():
    table = generate_experiment(6_000, 0)
    segmented = sg.fit(table, max_k=1, **EXPERIMENT_OPTIONS).apply(table)
    recipients = sg.choose_recipients(segmented, sg.Assumptions(at_most=300))
    assert_top_scores_are_mailed(recipients, recipients.expected_lift)


def test_limit_keeps_the_highest_churn_likelihoods():
    table, _ = generate_subscribers(2_000, 0)
    table["annual_spend"] = 100
    segmented = sg.fit(table, k=3, max_k=3, outcome="churn").apply(table)
    recipients = sg.choose_recipients(segmented, sg.Assumptions("annual_spend", at_most=100))
    assert_top_scores_are_mailed(recipients, recipients.likelihood)
