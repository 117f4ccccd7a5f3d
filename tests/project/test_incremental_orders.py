"""The weekly job merges an export of only the latest orders with the project's order history."""

import pandas as pd
import pytest

from segmentation.project import collect_campaign_results
from tests.support.messages import assert_cli_error
from tests.support.projects import open_only_project
from tests.support.weekly_runs import (
    FIRST_RUN_DATE,
    ORDER_LOG,
    SECOND_RUN_DATE,
    assert_listed_spend_matches,
    run_job,
    run_job_on_file,
    set_up_first_run,
)

pytestmark = pytest.mark.usefixtures("cli")

NUMBERED_LOG = ORDER_LOG.assign(order_id=[f"A{index}" for index in ORDER_LOG.index], status="paid")
KEEP_HISTORY = ["--earlier-orders", "keep"]


def test_incremental_export_is_merged_once_after_a_question():
    set_up_first_run("--control", 20)
    # This export overlaps the first one by a week.
    latest_orders = ORDER_LOG[ORDER_LOG["order_date"] >= "2023-02-22"]
    result = run_job(SECOND_RUN_DATE, log=latest_orders)
    assert_cli_error(result, "partial_order_export")
    assert "--earlier-orders keep" in result.stderr
    for _ in range(2):
        assert run_job(SECOND_RUN_DATE, *KEEP_HISTORY, log=latest_orders).exit_code == 0
        assert_listed_spend_matches(ORDER_LOG)
        project = open_only_project()
        assert len(project.state.periods) == 2
        assert len(collect_campaign_results(project)) == 1


def test_gap_between_the_history_and_the_export_is_rejected():
    set_up_first_run("--control", 20)
    latest_orders = ORDER_LOG[ORDER_LOG["order_date"] >= "2023-04-01"]
    result = run_job(SECOND_RUN_DATE, *KEEP_HISTORY, log=latest_orders)
    assert_cli_error(result, "gap_between_order_exports", period=["2023-02-28", "2023-04-01"])


def test_changed_old_order_replaces_only_itself():
    set_up_first_run(log=NUMBERED_LOG)
    updated_log = NUMBERED_LOG.copy()
    changed_index = updated_log.index[updated_log["order_date"] == "2023-01-10"][0]
    updated_log.loc[changed_index, "amount"] += 1
    is_new = updated_log["order_date"] >= FIRST_RUN_DATE
    export = updated_log[is_new | (updated_log.index == changed_index)]
    assert run_job(SECOND_RUN_DATE, *KEEP_HISTORY, log=export).exit_code == 0
    assert_listed_spend_matches(updated_log)


def test_rolling_window_is_merged_on_request():
    set_up_first_run(log=NUMBERED_LOG)
    window = NUMBERED_LOG[NUMBERED_LOG["order_date"] >= "2022-05-15"]
    assert run_job(SECOND_RUN_DATE, *KEEP_HISTORY, log=window).exit_code == 0
    assert_listed_spend_matches(ORDER_LOG)


@pytest.mark.parametrize(
    ("output_path", "expected_exit_code"),
    [("wrong_list.csv", 0), ("missing_directory/list.csv", 1)],
    ids=["replaced_run", "failed_run"],
)
def test_orders_of_a_replaced_or_failed_run_leave_the_history(output_path, expected_exit_code):
    set_up_first_run(log=NUMBERED_LOG)
    is_latest = NUMBERED_LOG["order_date"].between(FIRST_RUN_DATE, SECOND_RUN_DATE, "left")
    latest_orders = NUMBERED_LOG[is_latest]
    spurious_order = latest_orders[:1].assign(order_id="test", amount=999)
    pd.concat([latest_orders, spurious_order]).to_csv("wrong.csv", index=False)
    result = run_job_on_file("wrong.csv", SECOND_RUN_DATE, *KEEP_HISTORY, "--out", output_path)
    assert result.exit_code == expected_exit_code
    assert run_job(SECOND_RUN_DATE, *KEEP_HISTORY, log=latest_orders).exit_code == 0
    assert_listed_spend_matches(ORDER_LOG)
