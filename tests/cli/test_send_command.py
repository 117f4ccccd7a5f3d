"""The `send` command: recipient limits, mail tool formats and the campaign record."""

import hashlib
import json
from pathlib import Path

import pandas as pd
import pytest

from tests.support.campaigns import get_control_ids
from tests.support.messages import assert_cli_error
from tests.support.tables import SAMPLE_PATH, parse_csv_rows


@pytest.fixture
def run_send(cli, sample, model):
    """A function that runs `send` on the sample, with e-mail addresses and 50% opted out."""
    emails = (sample["customer_id"] + "@X.test ").mask(sample.index < 10, "")
    sample.assign(email=emails, opt_out=["yes", "no"] * 500).to_csv("customers.csv", index=False)
    model = model.with_offer(1, offer="-10% on everything").with_offer(2, discount_pct=0, offer="")
    model.save("model.json")

    def run_command(*options, table_path="customers.csv", record_path="record.json"):
        paths = ["--model", "model.json", "--out", "list.csv", "--campaign", record_path]
        return cli("send", table_path, *paths, *options)

    return run_command


def read_sent_rows(result):
    """Assert that the command succeeded, and return the rows of the list that it wrote."""
    assert result.exit_code == 0, result.stderr
    return parse_csv_rows(Path("list.csv").read_bytes())


def select_mailable_rows(rows):
    return [row for row in rows if row["offer"] and row["email"]]


def test_at_most_selects_the_highest_spenders_and_draws_the_control_group_from_them(run_send):
    rows = pd.DataFrame(read_sent_rows(run_send("--at-most", 100, "--control", 20)))
    is_offered = rows["offer"] != ""
    is_control = (rows["control_group"] == "yes") & (rows["segment"] != "2")
    is_selected = is_offered | is_control
    assert is_offered.sum() == 100
    assert 110 < is_selected.sum() < 145
    spend = rows["annual_spend"].astype(float)
    is_over_limit = rows["note"].str.contains("Over the limit")
    assert spend[is_selected].min() >= spend[is_over_limit].max()


def test_cost_stays_within_the_budget(run_send):
    result = run_send("--revenue", "annual_spend", "--contact-cost", 1, "--budget", 200)
    recipients = pd.DataFrame(read_sent_rows(result)).query("offer != ''")
    campaign_spend = recipients["annual_spend"].astype(float) * 30 / 365
    costs = campaign_spend * recipients["discount_pct"].astype(float) / 100 + 1
    assert 190 < costs.sum() <= 200


def test_send_suggests_discounts_and_prints_their_cost(run_send, model):
    model.save("model.json")
    result = run_send("--average-revenue", 100, "--margin", 19, table_path=SAMPLE_PATH)
    discount_pcts = [float(row["discount_pct"]) for row in read_sent_rows(result)]
    assert set(discount_pcts) == {0, 3}
    assert f"Cost of the offers: {sum(discount_pcts):,.0f}" in result.stdout


@pytest.mark.parametrize(("tool", "header"), [("mailchimp", "Email Address"), ("klaviyo", "Email")])
def test_mail_tool_file_holds_only_the_recipients(run_send, tool, header):
    recipients = select_mailable_rows(read_sent_rows(run_send("--control", 20)))
    rows = read_sent_rows(run_send("--control", 20, "--for", tool, record_path="tool.json"))
    assert Path("list.csv").read_bytes().startswith(header.encode())
    expected = [(row["email"].strip().lower(), row["offer"]) for row in recipients]
    assert [(row[header], row["Offer"]) for row in rows] == expected
    assert "-10% on everything" in {row["Offer"] for row in rows}
    recorded_offers = json.loads(Path("tool.json").read_bytes())["terms"]["offers"]
    assert sum(offer["offered"] for offer in recorded_offers) == len(rows)


def test_ad_audience_holds_hashed_addresses(run_send):
    first_recipient = select_mailable_rows(read_sent_rows(run_send()))[0]
    address = f"{first_recipient['customer_id'].lower()}@x.test"
    rows = read_sent_rows(run_send("--for", "ads", record_path="ads.json"))
    assert rows[0] == {"Email": hashlib.sha256(address.encode()).hexdigest()}


def test_control_group_is_redrawn_only_for_a_later_campaign(run_send):
    def draw_control_ids(send_date, record_path):
        result = run_send("--control", 20, "--on", send_date, record_path=record_path)
        return get_control_ids(read_sent_rows(result))

    january_ids = draw_control_ids("2025-01-10", "january.json")
    assert draw_control_ids("2025-01-10", "january.json") == january_ids
    june_ids = draw_control_ids("2025-06-10", "june.json")
    assert 0 < len(june_ids & january_ids) < len(january_ids) / 2


def test_different_campaign_does_not_overwrite_the_record_or_the_list(run_send):
    assert run_send("--control", 20).exit_code == 0
    paths = [Path("record.json"), Path("list.csv")]
    original_contents = [path.read_bytes() for path in paths]
    assert run_send("--control", 20).exit_code == 0
    assert_cli_error(run_send("--control", 30), "campaign_record_conflict", path="record.json")
    assert [path.read_bytes() for path in paths] == original_contents


@pytest.fixture
def table_without_ids(cli, run_send, sample, model):
    """The path of the sample without its id column. The saved model has a control group."""
    model.with_control(25).save("model.json")
    sample.drop(columns="customer_id").to_csv("no_ids.csv", index=False)
    return "no_ids.csv"


def test_send_requires_ids_only_with_a_control_group(run_send, table_without_ids):
    result = run_send(table_path=table_without_ids)
    assert_cli_error(result, "column_not_found", columns=["customer_id"])
    assert run_send("--control", 0, table_path=table_without_ids).exit_code == 0


def test_label_gives_every_row_its_offer_without_ids(cli, sample, model, table_without_ids):
    result = cli("label", table_without_ids, "--model", "model.json", "--out", "labels.csv")
    assert result.exit_code == 0, result.stderr
    rows = pd.read_csv("labels.csv")
    expected = model.label(sample)
    assert rows["segment"].tolist() == expected["segment"].tolist()
    assert rows["discount_pct"].tolist() == expected["discount_pct"].tolist()
    assert set(rows["control_group"]) == {"no"}
