"""The output of `results` can be joined as a past test, to fit response segments."""

import numpy as np
import pandas as pd
import pytest

from tests.support.datasets import generate_experiment


def test_campaign_results_train_a_response_model(cli):
    def run_successfully(*arguments):
        result = cli(*arguments)
        assert result.exit_code == 0, result.output

    customers = generate_experiment(6_000, 0)[["age", "income"]]
    customers.insert(0, "customer_id", [f"C{index}" for index in customers.index])
    customers.to_csv("customers.csv", index=False)
    run_successfully("fit", "customers.csv", "--model", "model.json")
    send_flags = ["--control", 50, "--out", "list.csv", "--campaign", "campaign.json"]
    run_successfully("send", "customers.csv", "--model", "model.json", *send_flags)

    # An offer adds 20 to the spend of customers under 40, and nothing to that of the others.
    sent_rows = pd.read_csv("list.csv")
    spend = np.random.default_rng(0).gamma(2, 10, len(sent_rows))
    spend += 20 * (sent_rows["offer"].notna() & (sent_rows["age"] < 40))
    sent_rows[["customer_id"]].assign(spend=spend.round(2)).to_csv("results.csv", index=False)
    run_successfully("results", "results.csv", "--campaign", "campaign.json", "--out", "test.csv")

    test_flags = ["--group", "test_group", "--held-back", "held back", "--outcome", "test_result"]
    run_successfully(
        "fit", "customers.csv", "--join", "test.csv", *test_flags, "--model", "response.json"
    )
    run_successfully("label", "customers.csv", "--model", "response.json", "--out", "next.csv")
    lifts = pd.read_csv("next.csv")["expected_lift"]
    is_under_40 = customers["age"] < 40
    assert lifts[is_under_40].mean() == pytest.approx(20, abs=3)
    assert lifts[~is_under_40].mean() == pytest.approx(0, abs=3)
