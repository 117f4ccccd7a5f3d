"""The weekly job writes no list from stale, incomplete, drifted or ambiguous data."""

import numpy as np
import pandas as pd
import pytest

from tests.support.messages import assert_cli_error
from tests.support.projects import CUSTOMERS, open_only_project
from tests.support.weekly_runs import (
    FIRST_RUN_DATE,
    ORDER_LOG,
    RECIPIENT_LIST_PATH,
    SECOND_RUN_DATE,
    run_job,
    run_job_on_file,
    set_up_first_run,
)

pytestmark = pytest.mark.usefixtures("cli")

CUSTOMERS_WITH_EMAIL = CUSTOMERS.assign(email=CUSTOMERS["customer_id"] + "@shop.test")
OPT_OUTS = CUSTOMERS_WITH_EMAIL[["customer_id", "email"]][:100].assign(unsubscribed_at="2023-01-05")


@pytest.fixture
def first_run_state(cli):
    """The project's state after the first run, whose list has been deleted."""
    set_up_first_run()
    RECIPIENT_LIST_PATH.unlink()
    return open_only_project().state


def assert_nothing_written(expected_state):
    assert not RECIPIENT_LIST_PATH.exists()
    assert open_only_project().state == expected_state


def test_drift_is_rejected_unless_the_run_refits(first_run_state):
    log_in_cents = ORDER_LOG.assign(amount=ORDER_LOG["amount"] * 100)
    assert_cli_error(run_job(SECOND_RUN_DATE, log=log_in_cents), "drift_detected")
    assert_nothing_written(first_run_state)
    assert run_job(SECOND_RUN_DATE, "--refit", log=log_in_cents).exit_code == 0


def test_ambiguous_consent_column_raises_a_question(first_run_state):
    log = ORDER_LOG.assign(marketing_consent=np.resize(["A", "B"], len(ORDER_LOG)))
    result = run_job(SECOND_RUN_DATE, log=log)
    assert_cli_error(result, "ambiguous_consent_column", column="marketing_consent")
    assert "--contact" in result.stderr
    assert_nothing_written(first_run_state)


def test_data_older_than_the_project_is_rejected(first_run_state):
    assert run_job(SECOND_RUN_DATE).exit_code == 0
    RECIPIENT_LIST_PATH.unlink()

    result = run_job("2023-06-22", log=ORDER_LOG[ORDER_LOG["order_date"] < FIRST_RUN_DATE])
    assert_cli_error(result, "data_of_earlier_campaign", campaign=f"Campaign of {FIRST_RUN_DATE}")

    result = run_job("2023-06-22", log=ORDER_LOG[ORDER_LOG["order_date"] < "2023-05-01"])
    assert_cli_error(result, "orders_older_than_project", last_date="2023-04-30")
    assert not RECIPIENT_LIST_PATH.exists()


def test_partially_loaded_log_raises_a_question(first_run_state):
    result = run_job(SECOND_RUN_DATE, log=ORDER_LOG[ORDER_LOG.index % 4 > 0])
    assert_cli_error(result, "partial_order_export")
    assert_nothing_written(first_run_state)


def test_run_date_before_the_last_campaign_is_rejected(first_run_state):
    assert_cli_error(run_job("2023-02-01"), "run_date_before_last_campaign", date="2023-02-01")
    assert_nothing_written(first_run_state)


def test_future_dated_order_is_rejected(first_run_state):
    log = ORDER_LOG[ORDER_LOG["order_date"] < SECOND_RUN_DATE].copy()
    log.loc[log.index[0], "order_date"] = pd.Timestamp("2023-07-20")
    log.to_csv("mistyped.csv", index=False)
    result = run_job_on_file("mistyped.csv", SECOND_RUN_DATE)
    assert_cli_error(result, "future_dated_orders", row_count=1, last_date="2023-07-20")
    assert_nothing_written(first_run_state)
    assert run_job(SECOND_RUN_DATE).exit_code == 0


def test_gap_in_the_orders_is_rejected_unless_the_history_is_dropped(first_run_state):
    log = ORDER_LOG[~ORDER_LOG["order_date"].between("2023-04-01", "2023-04-21")]
    result = run_job(SECOND_RUN_DATE, log=log)
    assert_cli_error(result, "gap_in_orders", period=["2023-03-31", "2023-04-22"])
    assert_nothing_written(first_run_state)
    assert run_job(SECOND_RUN_DATE, "--earlier-orders", "drop", log=log).exit_code == 0


@pytest.mark.parametrize("missing_column", ["status", "refunded", "amount"])
def test_missing_column_that_affected_the_totals_raises_a_question(missing_column):
    log = ORDER_LOG.assign(
        status=np.where(ORDER_LOG.index % 10 == 0, "cancelled", "paid"),
        refunded=(ORDER_LOG["amount"] / 2).where(ORDER_LOG.index % 17 == 0, 0).round(2),
    )
    set_up_first_run(log=log)
    next_log = log.drop(columns=missing_column)
    if missing_column == "amount":
        next_log["subtotal"] = log["amount"] * 0.9
    result = run_job(SECOND_RUN_DATE, log=next_log)
    assert_cli_error(result, "training_log_columns_missing", columns=[missing_column])
    assert f"--without {missing_column}" in result.stderr
    assert run_job(SECOND_RUN_DATE, "--without", missing_column, log=next_log).exit_code == 0


@pytest.mark.parametrize(
    ("next_opt_outs", "expected_code", "expected_values"),
    [
        pytest.param(
            OPT_OUTS[:20],
            "opt_out_table_shrank",
            {"row_count": 20, "previous_row_count": 100},
            id="truncated",
        ),
        pytest.param(
            OPT_OUTS.assign(unsubscribed_at=["", *OPT_OUTS["unsubscribed_at"][1:]]),
            "ambiguous_contact_list",
            {},
            id="undated_row",
        ),
        pytest.param(
            OPT_OUTS.assign(
                email=["old@shop.test", *OPT_OUTS["email"][1:]],
                customer_id=[*OPT_OUTS["customer_id"][:-1], ""],
            ),
            "unmatched_opt_outs",
            {"customer_count": 1},
            id="outdated_email",
        ),
    ],
)
def test_invalid_opt_out_table_is_rejected(next_opt_outs, expected_code, expected_values):
    CUSTOMERS_WITH_EMAIL.to_csv("customers.csv", index=False)
    OPT_OUTS.to_csv("opt_outs.csv", index=False)
    assert run_job_on_file("customers.csv", FIRST_RUN_DATE, "--join", "opt_outs.csv").exit_code == 0
    RECIPIENT_LIST_PATH.unlink()
    next_opt_outs.to_csv("opt_outs.csv", index=False)
    result = run_job_on_file("customers.csv", SECOND_RUN_DATE, "--join", "opt_outs.csv")
    assert_cli_error(result, expected_code, **expected_values)
    assert not RECIPIENT_LIST_PATH.exists()
