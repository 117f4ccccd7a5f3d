"""The weekly job's lists, campaign records and evaluations over successive runs."""

import pandas as pd
import pytest

import segmentation as sg
from segmentation.project import collect_campaign_results
from tests.support.messages import assert_cli_error, find_codes
from tests.support.projects import open_only_project
from tests.support.weekly_runs import (
    FIRST_RUN_DATE,
    ORDER_LOG,
    RECIPIENT_LIST_PATH,
    SECOND_RUN_DATE,
    read_offered_ids,
    read_recipient_list,
    run_job,
    run_job_on_file,
    set_up_first_run,
)

pytestmark = pytest.mark.usefixtures("cli")


def double_sales(customer_ids, start_date):
    """Return the log with twice the amounts for `customer_ids`, from `start_date` on."""
    is_lifted = ORDER_LOG["customer_id"].isin(customer_ids) & (
        ORDER_LOG["order_date"] >= start_date
    )
    return ORDER_LOG.assign(amount=ORDER_LOG["amount"].mask(is_lifted, ORDER_LOG["amount"] * 2))


def get_campaign_terms():
    return [campaign.terms for campaign in open_only_project().state.campaigns]


def test_next_run_evaluates_the_last_campaign_and_keeps_the_centers():
    set_up_first_run("--control", 20)
    first_model = open_only_project().model
    result = run_job(SECOND_RUN_DATE)
    assert f"Campaign of {FIRST_RUN_DATE}" in result.stdout
    recipients = read_recipient_list()
    expected = first_model.label(sg.read_table("orders.csv"))
    assert recipients["segment"].tolist() == expected["segment"].tolist()
    assert open_only_project().model.training_row_count == len(recipients)
    assert [terms.sent_on for terms in get_campaign_terms()] == [FIRST_RUN_DATE, SECOND_RUN_DATE]


def test_run_is_idempotent():
    arguments = ["--control", 20, "--rest-days", 10]
    for run_date in (FIRST_RUN_DATE, SECOND_RUN_DATE):
        assert run_job(run_date, *arguments).exit_code == 0
        expected_state = open_only_project().state
        expected_list = RECIPIENT_LIST_PATH.read_bytes()
        assert run_job(run_date, *arguments).exit_code == 0
        assert open_only_project().state == expected_state
        assert RECIPIENT_LIST_PATH.read_bytes() == expected_list


def test_later_campaign_sales_are_not_credited_to_the_earlier_campaign():
    set_up_first_run("--control", 30)
    run_job("2023-04-01")
    run_job("2023-05-01", log=double_sales(read_offered_ids(), "2023-04-01"))
    (_, first_evaluation), (_, second_evaluation) = collect_campaign_results(open_only_project())
    assert first_evaluation.days == 31
    assert not first_evaluation.is_interim
    assert first_evaluation.overall["lift_low_pct"] < 0
    assert second_evaluation.overall["lift_low_pct"] > 0


def test_rerun_on_corrected_data_evaluates_the_campaign_again():
    set_up_first_run("--control", 30)
    corrected_log = double_sales(read_offered_ids(), FIRST_RUN_DATE)
    assert run_job(SECOND_RUN_DATE).exit_code == 0
    run_job(SECOND_RUN_DATE, log=corrected_log)
    ((_, evaluation),) = collect_campaign_results(open_only_project())
    assert evaluation.overall["lift_low_pct"] > 30


def test_weekly_control_groups_do_not_accumulate():
    set_up_first_run("--control", 20)
    for run_date in pd.date_range(FIRST_RUN_DATE, periods=6, freq="7D")[1:]:
        control_ids = set(read_recipient_list().query("control_group == 'yes'")["customer_id"])
        assert control_ids
        assert run_job(f"{run_date:%Y-%m-%d}", "--control", 20).exit_code == 0
        assert control_ids.isdisjoint(read_offered_ids())
    # Each run holds back 20% of those outside the last control group, so 0.8 / 1.2 get an offer.
    offered_share = len(read_offered_ids()) / len(read_recipient_list())
    assert offered_share == pytest.approx(2 / 3, abs=0.05)


def test_rerun_with_other_data_replaces_the_list_of_that_date():
    set_up_first_run("--control", 20)
    first_offered_ids = read_offered_ids()
    removed_id = min(first_offered_ids)
    result = run_job(FIRST_RUN_DATE, log=ORDER_LOG[ORDER_LOG["customer_id"] != removed_id])
    assert result.exit_code == 0
    assert read_offered_ids() == first_offered_ids - {removed_id}
    assert [terms.title for terms in get_campaign_terms()] == [f"Campaign of {FIRST_RUN_DATE}"]


def test_campaign_is_not_recorded_if_the_list_cannot_be_written():
    RECIPIENT_LIST_PATH.mkdir()
    assert_cli_error(run_job(FIRST_RUN_DATE), "output_not_a_file", path="list.csv")
    assert get_campaign_terms() == []


def test_run_accepts_a_mail_tool_a_limit_and_a_project_name_in_any_case():
    log = ORDER_LOG.assign(email=ORDER_LOG["customer_id"] + "@shop.test")
    arguments = ["--for", "klaviyo", "--at-most", 40, "--campaign-days", 7]
    assert run_job(FIRST_RUN_DATE, *arguments, log=log).exit_code == 0
    assert len(read_recipient_list()) == 40
    run_job_on_file("orders.csv", "2023-03-02", "--project", "SHOP")
    assert [terms.days for terms in get_campaign_terms()] == [7, 7]


def test_new_opt_outs_apply_to_an_unchanged_customer_table(sample):
    def run_with_opt_outs(run_date, opt_out_count):
        sample[["customer_id"]][:opt_out_count].to_csv("opt_outs.csv", index=False)
        arguments = ["--join", "opt_outs.csv", "--contact", "in_second_file=(blank)"]
        return run_job_on_file("customers.csv", run_date, *arguments)

    sg.write_table(sample, "customers.csv")
    assert run_with_opt_outs(FIRST_RUN_DATE, 50).exit_code == 0
    assert_cli_error(run_job_on_file("customers.csv", SECOND_RUN_DATE), "join_table_required")
    result = run_with_opt_outs(SECOND_RUN_DATE, 600)
    assert result.exit_code == 0
    assert "data_unchanged" in find_codes(result.stderr)
    assert read_offered_ids() == set(sample["customer_id"][600:])
