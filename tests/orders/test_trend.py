"""Buyers, revenue and cohort retention of an order log by calendar period."""

import json

import pandas as pd
import pytest

import segmentation as sg
from benchmarks.forecasts import simulate_order_log

LOG = pd.DataFrame(
    [
        ("a", "2026-01-01", 10),
        ("b", "2026-01-02", 20),
        ("c", "2026-01-03", 30),
        ("a", "2026-02-10", 10),
        ("a", "2026-02-11", 10),
        ("c", "2026-02-12", -30),
        ("b", "2026-03-05", 40),
        ("d", "2026-03-31", 5),
        ("d", "2026-05-02", 7),
    ],
    columns=["customer_id", "order_date", "amount"],
)
BUYER_COUNT_FIELDS = ["buyers", "new", "kept", "returned", "lapsed"]


def test_trend_command_reports_monthly_buyers_and_cohorts(cli):
    LOG.to_csv("log.csv", index=False)
    trend = json.loads(cli("trend", "log.csv", "--every", "month", "--json").stdout)
    fields = ["start", "revenue", *BUYER_COUNT_FIELDS, "whole"]
    assert [[period[field] for field in fields] for period in trend["periods"]] == [
        ["2026-01-01", 60, 3, 3, 0, 0, 0, True],
        ["2026-02-01", -10, 1, 0, 1, 0, 2, True],
        ["2026-03-01", 45, 2, 1, 0, 1, 1, True],
        ["2026-05-01", 7, 1, 0, 0, 1, 0, False],
    ]
    assert trend["sentence"].startswith("In March 2026, against February 2026, buyers rose 100%")
    january_cohort, march_cohort = trend["cohorts"]
    lags = ["1", "2", "3"]
    assert [january_cohort[lag] for lag in lags] == pytest.approx([1 / 3, 1 / 3, 0])
    assert [march_cohort[lag] for lag in lags] == [0, None, None]


def test_summary_does_not_compare_a_partial_period():
    trend = sg.trend(LOG, "quarter")
    assert trend.periods["whole"].tolist() == [True, False]
    assert "no two whole quarters" in trend.sentence


def test_summary_compares_with_the_previous_year_if_available():
    trend = sg.trend(simulate_order_log(300, 500, 30, 400, 1))
    assert trend.sentence.startswith("In April 2023, against April 2022")


def test_online_retail_quarterly_buyers_match_the_reference(corpus):
    log = sg.read_table(corpus / "orders" / "online_retail.csv.gz")
    periods = sg.trend(log, "quarter").periods
    assert periods[BUYER_COUNT_FIELDS][1:4].to_numpy().tolist() == [
        [1776, 1249, 527, 0, 358],
        [1991, 826, 1043, 122, 733],
        [2161, 656, 1211, 294, 780],
    ]
