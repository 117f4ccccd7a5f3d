"""Joining a second table by id: matches, their summary, and invalid join tables."""

import pandas as pd
import pytest

from tests.support.messages import assert_notice, raises_code
from tests.support.step_tables import CUSTOMERS_CSV, VISITS_CSV, fit_two_segments
from tests.support.tables import read_inline_table


@pytest.fixture(scope="module")
def table():
    return read_inline_table(CUSTOMERS_CSV)


@pytest.fixture(scope="module")
def join_table():
    return read_inline_table(VISITS_CSV)


@pytest.fixture(scope="module")
def joined_model(table, join_table):
    return fit_two_segments(table, ["web", "visits"], join=join_table)


def test_join_keeps_and_counts_unmatched_rows(joined_model, table, join_table):
    labeled = joined_model.label(table, join=join_table)
    assert labeled["tier"].tolist() == ["gold", "gold", "", "basic", ""]
    assert_notice(
        joined_model,
        "join_summary",
        row_count=5,
        matched_count=3,
        unmatched_count=2,
        unused_count=1,
    )


def test_label_requires_the_join_table(joined_model, table):
    with raises_code("join_table_required", columns=["visits"]):
        joined_model.label(table)


def test_label_rejects_a_join_table_if_the_fit_had_none(table, join_table):
    model = fit_two_segments(table, ["web"])
    with raises_code("unexpected_join_table"):
        model.label(table, join=join_table)


def test_join_rejects_duplicate_ids(joined_model, table):
    with raises_code("duplicate_join_ids", column="ID", id_count=1, value="a"):
        joined_model.label(table, join=read_inline_table(VISITS_CSV + " / a,basic,3"))


def test_join_rejects_a_table_with_no_shared_ids(table):
    with raises_code("no_shared_ids", join_columns=["id", "x"]):
        fit_two_segments(table, join=read_inline_table("id,x / p,1 / q,2"))


def test_short_table_matches_rows_of_a_long_join_table():
    ids = [f"C{number}" for number in range(300)]
    join_table = pd.DataFrame({"customer_id": ids, "age": range(300)})
    table = pd.DataFrame({"customer_id": ids, "spend": range(300)})
    model = fit_two_segments(table, ["spend", "age"], join=join_table)
    short_table = pd.DataFrame({"customer_id": ["C299", "C7", "stranger", ""], "spend": 1})
    ages = model.label(short_table, join=join_table)["age"]
    assert ages.fillna(-1).tolist() == [299, 7, -1, -1]
