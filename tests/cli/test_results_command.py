"""The `results` command, for recorded campaigns and for a public randomised experiment."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import segmentation as sg
from tests.support.campaigns import LIFT_COLUMNS, generate_campaign

RESULTS_COMMAND = ["results", "results.csv", "--campaign", "record.json"]


@pytest.fixture(scope="module")
def campaign():
    return generate_campaign()


@pytest.fixture(scope="module")
def hillstrom_path(corpus):
    return corpus / "campaigns" / "hillstrom.csv.gz"


@pytest.fixture(scope="module")
def hillstrom(hillstrom_path):
    table = sg.read_table(hillstrom_path)
    return sg.fit(table, ["recency", "history"], k=3, max_k=3).apply(table)


def send_and_write_results(cli, campaign, *options):
    """Send with a 20% control group, write results with a 60% lift, and count the recipients."""
    campaign.model.with_control(0).save("model.json")
    campaign.customers.to_csv("customers.csv", index=False)
    paths = ["--model", "model.json", "--out", "list.csv", "--campaign", "record.json"]
    result = cli("send", "customers.csv", *paths, "--control", 20, *options)
    assert result.exit_code == 0, result.stderr
    rows = pd.read_csv("list.csv")
    is_offered = rows["control_group"] == "no"
    rows[["id"]].assign(spend=np.where(is_offered, 144, 100)).to_csv("results.csv", index=False)
    return is_offered.sum()


def test_results_evaluates_a_sent_campaign_without_its_model(cli, campaign):
    offered_count = send_and_write_results(cli, campaign)
    assert offered_count / 6_000 == pytest.approx(0.8, abs=0.02)
    Path("model.json").unlink()
    output = json.loads(cli(*RESULTS_COMMAND, "--json").stdout)
    assert output["overall"]["offered"] == offered_count
    assert output["overall"]["control"] == 6_000 - offered_count
    assert len(output["segments"]) == 3
    for row in [*output["segments"], output["overall"]]:
        assert row["decision"] == "keep"
        assert [row[column] for column in LIFT_COLUMNS] == pytest.approx([60] * 3)
    assert "Overall: keep" in cli(*RESULTS_COMMAND).stdout


def test_option_overrides_only_its_own_recorded_assumption(cli, campaign):
    offered_count = send_and_write_results(cli, campaign, "--margin", 50)
    output = json.loads(cli(*RESULTS_COMMAND, "--contact-cost", 1, "--json").stdout)
    # Sales of 160 at a margin of 40%, against 100 at 50%, less a contact cost of 1.
    assert output["overall"]["extra_profit"] == pytest.approx(13 * offered_count)


def test_unbounded_lift_is_null_in_json(cli, campaign):
    campaign.record.save("record.json")
    results = campaign.results.assign(spend=np.where(campaign.is_control, 0.0, 144.0))
    results.to_csv("results.csv", index=False)
    output = json.loads(cli(*RESULTS_COMMAND, "--json").stdout)
    assert output["overall"]["lift_high_pct"] is None


@pytest.mark.parametrize(("column", "expected_lift_pct"), [("visit", 72.1), ("spend", 117.9)])
def test_hillstrom_lifts_match_the_reference_values(
    cli, hillstrom_path, hillstrom, column, expected_lift_pct
):
    hillstrom.model.save("model.json")
    groups = ["--group", "treatment", "--held-back", "No E-Mail", "--offered", "Mens E-Mail"]
    options = ["--model", "model.json", *groups, "--value", column, "--json"]
    output = json.loads(cli("results", hillstrom_path, *options).stdout)
    overall = output["overall"]
    assert overall["offered"] == 21_307
    assert overall["control"] == 21_306
    assert round(overall["lift_pct"], 1) == expected_lift_pct
    assert overall["decision"] == "keep"
    rows = pd.read_csv(hillstrom_path).assign(segment=hillstrom.segment_indices)
    means = rows.pivot_table(column, "segment", "treatment")
    expected = 100 * (means["Mens E-Mail"] / means["No E-Mail"] - 1)
    assert [row["lift_pct"] for row in output["segments"]] == pytest.approx(expected.tolist())
