"""Filters, derived columns and joins."""

import sqlite3
from contextlib import closing

import pandas as pd
import pytest

import segmentation as sg
from tests.exports.sql.engines import ALL_ENGINES, FAST_ENGINES, on_engines

PEOPLE = pd.DataFrame(
    {
        "id": list("abcdef"),
        "country": ["FR", " fr ", "DE", None, "Köln", "NL"],
        "web": [10, 20, 30, 40, 50, 900],
        "shop": [5, 0, None, 8, 25, 1],
        "joined": pd.date_range("2024-01-01", periods=6, freq="10D"),
        "vip": [True, False, False, True, False, False],
    }
)
DETAILS = pd.DataFrame(
    {
        "ID": ["a", "B", "d", "zz"],
        "tier": ["gold", "gold", "basic", "basic"],
        "visits": [1, 2, 9, 4],
    }
)


@pytest.fixture(scope="module")
def steps_model():
    return sg.fit(
        PEOPLE[:5],
        ["ratio", "waited", "visits", "joined", "size"],
        k=3,
        where=["country NOT IN ('KÖLN') OR vip", "ratio IS NULL OR ratio < 100"],
        derive={
            "ratio": "round(web / shop, 2)",
            "waited": "greatest(days_since(joined), 5)",
            "size": "CASE WHEN web > 20 THEN 'big' ELSE 'small' END",
            "is_big": "size = 'BIG'",
            "place": "CASE WHEN is_big THEN coalesce(country, 'none') ELSE tier END",
        },
        join=DETAILS,
    )


@on_engines(*ALL_ENGINES)
def test_filters_derived_columns_and_a_join(engine, steps_model):
    result = engine.assert_matches_library(steps_model, PEOPLE, DETAILS)
    assert result["visits"].tolist() == [1, 2, None, 9, None, None]
    assert result["waited"].tolist() == [50, 40, 30, 20, 10, 5]
    assert result["segment"].isna().tolist() == [False] * 4 + [True] * 2


@on_engines(*FAST_ENGINES)
def test_as_of_fixes_the_day(engine, steps_model):
    result = engine.assert_matches_library(steps_model, PEOPLE, DETAILS, "2024-03-01")
    assert result["waited"].tolist() == [60, 50, 40, 30, 20, 10]


@on_engines(*FAST_ENGINES)
def test_text_in_the_joined_table_is_an_error(engine, steps_model):
    engine.assert_rejects_column("visits", steps_model, PEOPLE, DETAILS.assign(visits="1.200"))


@on_engines(*ALL_ENGINES)
def test_only_a_repeated_id_that_is_joined_is_an_error(engine):
    model = sg.fit(PEOPLE, ["visits"], k=2, join=DETAILS)
    repeated_people = pd.concat([PEOPLE, PEOPLE[:1]])
    engine.assert_matches_library(model, repeated_people, pd.concat([DETAILS, DETAILS[3:]]))
    with pytest.raises(Exception, match=r'several rows of \\?"ID'):
        engine.label(model, PEOPLE, pd.concat([DETAILS, DETAILS[:1]]))


@on_engines(*FAST_ENGINES)
def test_a_join_keeps_ids_apart_that_differ_only_in_leading_zeros(engine):
    table = pd.DataFrame({"id": ["007", "07", "7", "8"], "x": [1, 2, 3, 4]})
    other = pd.DataFrame({"id": ["7", "007", "07"], "visits": [30, 10, 20]})
    model = sg.fit(table, ["visits"], k=2, join=other)
    assert engine.assert_matches_library(model, table, other)["visits"].tolist() == [
        10,
        20,
        30,
        None,
    ]


@on_engines(*FAST_ENGINES)
def test_float_ids_join_text_ids_unless_they_lost_digits(engine):
    table = pd.DataFrame({"row": range(4), "customer_id": [1e10, 2.0, 3.0, None]})
    other = pd.DataFrame(
        {"customer_id": ["10000000000", " 002", "3.0", ""], "visits": [1, 2, 9, 4]}
    )
    model = sg.fit(table, ["visits"], k=2, join=other)
    assert engine.assert_matches_library(model, table, other)["visits"].tolist() == [1, 2, 9, None]
    engine.assert_rejects_column("customer_id", model, table.assign(customer_id=2.0**60), other)


@on_engines("duckdb", "postgres")
def test_a_saved_filter_matches_ids_by_digest(engine, typed_sample, tmp_path):
    model = sg.fit(typed_sample, ["salary"], k=2, max_k=2, where="customer_id <> 'C00002'")
    model.save(tmp_path / "model.json")
    result = engine.assert_matches_library(sg.load(tmp_path / "model.json"), typed_sample[:3])
    assert result["segment"].isna().tolist() == [False, True, False]


def test_a_join_ignores_the_collation_of_the_id_column():
    table = pd.DataFrame({"id": ["a", "A", "b"]})
    other = pd.DataFrame({"id": ["a", "A"], "visits": [1, 9]})
    query = sg.to_sql(sg.fit(table, ["visits"], k=2, join=other), "t", "sqlite", join="u")
    with closing(sqlite3.connect(":memory:")) as connection:
        table.to_sql("t", connection, index=False, dtype={"id": "TEXT COLLATE NOCASE"})
        other.to_sql("u", connection, index=False)
        rows = connection.execute(f"SELECT id, visits FROM ({query})").fetchall()
    assert sorted(rows) == [("A", 9), ("a", 1), ("b", None)]
