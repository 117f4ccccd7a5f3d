"""Typed columns give the labels of `label`. Any other value is an error that names its column."""

from datetime import date
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import segmentation as sg
from tests.exports.sql.engines import ALL_ENGINES, FAST_ENGINES, TABLE, on_engines
from tests.support.tables import read_inline_table

PEOPLE = pd.DataFrame(
    {
        "id": list("abcd"),
        "salary": [10.0, 12, 80, 90],
        "joined": pd.to_datetime(["2024-01-01", "2024-01-03", "2024-03-01", "2024-03-05"]),
        "age": [20, 30, 40, 50],
    }
)


@pytest.fixture(scope="module")
def people_model():
    return sg.fit(PEOPLE, ["salary", "joined"], k=2)


@on_engines(*ALL_ENGINES)
def test_decimals_integers_nan_and_dates(engine):
    table = pa.table(
        {
            "id": list("abcd"),
            "price": [Decimal("0.35"), Decimal("0.57"), Decimal("19.99"), None],
            "visits": pa.array([7, 1, 2_000_000_000, None], pa.int32()),
            "orders": pa.array([2, 0, 3, 1], pa.int32()),
            "score": [1.5, float("nan"), None, 4.0],
            "joined": [date(1969, 12, 31), date(2024, 2, 29), None, date(2024, 3, 1)],
        }
    )
    derive = {
        "ratio": "visits / orders",
        "product": "visits * orders",
        "is_listed": "price IN (0.35, 0.57)",
        "age": "days_since(joined)",
    }
    model = sg.fit(table, ["price", "score", "joined"], k=2, derive=derive)
    result = engine.assert_matches_library(model, table)
    assert result["ratio"][:2].tolist() == [3.5, None]
    assert result["product"][2] == 6e9
    assert result["is_listed"].tolist() == [1, 1, 0, None]
    assert result["age"].tolist() == [19_784, 1, None, 0]


@on_engines(*ALL_ENGINES)
def test_typed_categories_match_the_training_text(engine):
    training = read_inline_table(
        "id,code,member,wave / a,20000000,yes,2024-01-01 / b,20000000,yes,2024-01-01 / "
        "c,3,no,2024-02-01 / d,3,no,2024-02-01"
    )
    roles = {"code": "category", "wave": "category"}
    model = sg.fit(
        training, ["code", "member", "wave"], k=2, roles=roles, derive={"n": "code = '3'"}
    )
    # SQLite has no timestamp type, and text with a time is another category.
    wave_type = pa.date32() if engine.dialect == "sqlite" else pa.timestamp("us")
    table = pa.table(
        {
            "id": list("abc"),
            "code": [2e7, 3.0, float("nan")],
            "member": [True, False, None],
            "wave": pa.array([date(2024, 1, 1), date(2024, 2, 1), None]).cast(wave_type),
        }
    )
    result = engine.assert_matches_library(model, table)
    assert result["segment"].tolist() == [*model.label(training)["segment"][[0, 2]], None]
    assert result["confidence"].tolist() == [1, 1, None]


@on_engines(*FAST_ENGINES)
def test_training_formats_do_not_apply_to_typed_values(engine):
    model = sg.fit(read_inline_table("x;y / 1,5;1% / 2,25;2% / 900,5;30% / 1.200,5;40%"), k=2)
    table = pd.DataFrame({"id": list("abc"), "x": [1.234, 1234.0, 900.125], "y": [1, 0.4, 40]})
    engine.assert_matches_library(model, table)


@on_engines(*ALL_ENGINES)
@pytest.mark.parametrize(("name", "text"), [("salary", "1.200"), ("joined", "03/04/2024")])
def test_text_in_a_feature_is_an_error(engine, people_model, name, text):
    engine.assert_rejects_column(name, people_model, PEOPLE.assign(**{name: text}))


@on_engines(*FAST_ENGINES)
@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("salary", "ask HR"),
        ("salary", "$5"),
        ("salary", ""),
        ("salary", np.inf),
        ("salary", -1e300),
        ("joined", "never"),
        ("joined", date(9999, 12, 31)),
    ],
)
def test_an_invalid_value_is_an_error(engine, people_model, name, value):
    engine.assert_rejects_column(name, people_model, PEOPLE.assign(**{name: value}))


@on_engines("sqlite", "duckdb")
@pytest.mark.parametrize("value", [2460000.5, 20240131, 45322])
def test_a_number_in_a_date_column_is_an_error(engine, people_model, value):
    engine.assert_rejects_column("joined", people_model, PEOPLE.assign(joined=value))


@on_engines("duckdb", "postgres", "spark", "bigquery")
@pytest.mark.parametrize(("name", "other"), [("joined", "age"), ("salary", "joined")])
def test_numbers_and_timestamps_are_not_interchangeable(engine, people_model, name, other):
    with pytest.raises(Exception, match=rf"(?i)cast|{name}"):
        engine.label(people_model, PEOPLE.assign(**{name: PEOPLE[other]}))


@on_engines("sqlite")
@pytest.mark.parametrize("text", ["2023-02-30", "now", "2024-01-01 or so", "2024-1-5", "12:30"])
def test_one_invalid_date_among_valid_ones_is_an_error(engine, people_model, text):
    table = PEOPLE.assign(joined=["2024-01-01", None, "2024-03-01T10:00:00+09:00", text])
    engine.assert_matches_library(people_model, table[:3])
    engine.assert_rejects_column("joined", people_model, table)


@on_engines(*ALL_ENGINES)
def test_the_check_runs_when_no_output_needs_the_column(engine):
    model = sg.fit(PEOPLE, ["salary"], k=2, where="salary > 0 OR age > 18")
    query = f"SELECT COUNT(*) FROM ({sg.to_sql(model, TABLE, engine.dialect)}) AS q"
    with pytest.raises(Exception, match=r'Column \\?"age'):
        engine.run_query(query, PEOPLE.assign(age="18"))


@on_engines(*FAST_ENGINES)
@pytest.mark.parametrize(
    "arguments",
    [{"derive": {"half": "age / 2"}}, {"segments": {"Old": "age > 45"}}, {"where": "age > 25"}],
    ids=["derive", "rule", "where"],
)
def test_text_in_an_expression_is_an_error(engine, arguments):
    model = sg.fit(PEOPLE, ["salary"], k=2, **arguments)
    engine.assert_rejects_column("age", model, PEOPLE.assign(age="ask HR"))


@on_engines("duckdb", "postgres")
def test_a_derived_number_that_overflows_is_an_error(engine):
    model = sg.fit(PEOPLE, ["square"], k=2, derive={"square": "salary * salary"})
    engine.assert_rejects_column("square", model, PEOPLE.assign(salary=1e60))


@on_engines("duckdb", "postgres")
def test_zoned_timestamps_need_a_utc_session(engine, people_model):
    table = PEOPLE.assign(joined=PEOPLE["joined"].dt.tz_localize("UTC"))
    engine.assert_matches_library(people_model, table)
    engine.assert_rejects_column("joined", people_model, table, time_zone="America/Chicago")


@on_engines("duckdb", "postgres", "spark", "bigquery")
def test_a_model_of_local_days_rejects_zoned_timestamps(engine):
    table = PEOPLE.assign(joined=PEOPLE["joined"].dt.tz_localize("Asia/Tokyo"))
    model = sg.fit(table, ["joined"], k=2)
    engine.assert_rejects_column("joined", model, table)
    engine.assert_matches_library(model, PEOPLE)


@on_engines(*FAST_ENGINES)
def test_a_missing_column_is_an_error_and_not_a_string(engine):
    model = sg.fit(PEOPLE.assign(tier=["gold", "gold", "basic", "basic"]), ["tier"], k=2)
    with pytest.raises(Exception, match="tier"):
        engine.label(model, PEOPLE)


@on_engines(*FAST_ENGINES, "bigquery")
@pytest.mark.parametrize("name", ["salary", "joined"])
def test_a_text_column_of_only_nulls_is_blank(engine, people_model, name):
    # A loader types an empty column as text.
    table = PEOPLE.assign(**{name: pd.Series([None] * len(PEOPLE), dtype="str")})
    engine.assert_matches_library(people_model, table)
