"""The query's size and layout, the engines' limits, and the queries that cannot be written."""

import re
import sqlite3
from contextlib import closing

import numpy as np
import pandas as pd
import pytest
import sqlglot

import segmentation as sg
from segmentation.exports import DIALECTS
from segmentation.exports.sql import limits
from tests.exports.sql.engines import FAST_ENGINES, TABLE, on_engines
from tests.support import shop_exports
from tests.support.tables import MARKUP_STRINGS, read_inline_table


def build_wide_table(feature_count):
    """Return numbers with outliers, in columns of which every third is skewed."""
    values = np.random.default_rng(0).standard_t(5, (200, feature_count))
    values[:, ::3] = np.exp(values[:, ::3])
    names = [f"spend_in_shop_{index}" for index in range(feature_count)]
    return pd.DataFrame(values, columns=names).reset_index(names="row")


def fit_all_columns(table, k):
    return sg.fit(table, list(table)[1:], k=k, max_k=2)


def assert_refused(code, model, dialect, table="t", **arguments):
    with pytest.raises(sg.SegmentationError) as raised:
        sg.to_sql(model, table, dialect, **arguments)
    assert raised.value.code == code
    return raised.value.values


@pytest.fixture(scope="module")
def wide_model():
    return fit_all_columns(build_wide_table(150), k=10)


@pytest.fixture(scope="module")
def categorical_table():
    """Has 60 columns of 30 categories each, which make 1,800 dimensions."""
    random = np.random.default_rng(0)
    levels = [f"level {index}" for index in range(30)] * 4
    columns = {f"choice_{index}": random.permutation(levels) for index in range(60)}
    return pd.DataFrame(columns).reset_index(names="row")


@pytest.fixture(scope="module")
def categorical_model(categorical_table):
    return fit_all_columns(categorical_table, k=2)


@pytest.mark.parametrize("last_feature", ["annual_spend", "joined"])
def test_four_features_and_five_segments_take_6000_characters(typed_sample, last_feature):
    model = sg.fit(typed_sample, ["age", "salary", "spending_score", last_feature], k=5, max_k=5)
    for dialect in DIALECTS:
        assert len(sg.to_sql(model, "customers", dialect)) <= 6_000, dialect


@pytest.mark.parametrize("dialect", DIALECTS)
def test_150_features_and_ten_segments_take_250000_characters(wide_model, dialect):
    assert len(sg.to_sql(wide_model, "customers", dialect)) <= 250_000


@on_engines(*FAST_ENGINES)
def test_150_features_run(engine, wide_model):
    engine.assert_matches_library(wide_model, build_wide_table(150)[:10])


@on_engines("sqlite")
def test_more_dimensions_than_the_expression_depth_limit(engine, categorical_table):
    table = categorical_table.iloc[:, :35]
    engine.assert_matches_library(fit_all_columns(table, k=1), table[:10])


def test_the_query_has_named_stages_and_a_term_per_line(model):
    query = sg.to_sql(model, "customers", "duckdb")
    stages = [cte.alias for cte in sqlglot.parse_one(query, "duckdb").ctes]
    assert stages == ["_inputs", "_scaled", "_distances", "_nearest", "_runner_up"]
    assert re.search(r"^ +\(COALESCE\(_salary, .* AS _salary_z,$", query, re.MULTILINE)
    assert max(map(len, query.splitlines())) < 200


@pytest.mark.parametrize(
    ("dialect", "measure", "limit"),
    [("bigquery", "characters", 1_024_000), ("snowflake", "bytes", 1_000_000)],
)
def test_a_query_that_is_too_long_is_refused(model, dialect, measure, limit):
    longest_name = "t" * (limit - len(sg.to_sql(model, "t", dialect)) + 1)
    assert len(sg.to_sql(model, longest_name, dialect)) == limit
    values = assert_refused("query_too_large", model, dialect, longest_name + "t")
    assert values == {"dialect": dialect, "measure": measure, "size": limit + 1, "limit": limit}


@pytest.mark.parametrize(("dialect", "limit"), [("postgres", 1_664), ("sqlite", 2_000)])
def test_a_query_with_too_many_columns_is_refused(categorical_model, dialect, limit):
    values = assert_refused("query_too_large", categorical_model, dialect)
    # Per feature: its text, two steps to its key, its level and 30 dimensions. Then 6 others.
    assert (values["size"], values["limit"]) == (60 * 34 + 6, limit)


def test_a_log_with_more_customer_columns_than_sqlite_can_join_is_refused():
    customers = np.arange(60) % 6
    log = pd.DataFrame({"customer_id": customers, "amount": np.arange(60) + 0.5})
    log["order_date"] = pd.date_range("2025-01-01", periods=60)
    log = log.assign(**{f"trait_{n}": [f"kind {c % 3}" for c in customers] for n in range(63)})
    values = assert_refused("query_too_large", sg.fit(log, k=2), "sqlite")
    assert (values["size"], values["limit"]) == (65, 64)


def test_the_export_page_shows_the_refusal(loaded_dashboard, monkeypatch):
    monkeypatch.setitem(limits._LIMITS, ("postgres", "characters"), 123)
    loaded_dashboard.open_page("export", "SQL")
    assert ["123" in error.value for error in loaded_dashboard.app.error] == [True]
    assert not loaded_dashboard.app.code


def test_snowflake_queries_parse_and_have_upper_case_names(model):
    edited = model.with_offer(1, name=MARKUP_STRINGS[4]).with_control(10)
    (query,) = sqlglot.parse(sg.to_sql(edited, "crm.customers", "snowflake"), "snowflake")
    assert MARKUP_STRINGS[4] in {literal.name for literal in query.find_all(sqlglot.exp.Literal)}
    names = {name.name for name in query.find_all(sqlglot.exp.Identifier) if name.quoted}
    assert {"CRM", "CUSTOMERS", "SALARY", "segment"} <= names
    log = shop_exports.round_trip_csv(
        shop_exports.to_shopify_export(shop_exports.generate_order_lines())
    )
    sqlglot.parse_one(sg.to_sql(sg.fit(log, k=2), "orders", "snowflake"), "snowflake")


def test_bigquery_names_have_only_the_characters_that_it_allows():
    table = pd.DataFrame({"Income (k$)": [1, 2, 8, 9], "No. of visits": [3, 1, 4, 1]})
    model = sg.fit(table, list(table), k=2, derive={"a/b": '"Income (k$)" / 2'})
    query = sqlglot.parse_one(sg.to_sql(model, "my-shop.crm.people", "bigquery"), "bigquery")
    names = {name.name for name in query.find_all(sqlglot.exp.Identifier) if name.quoted}
    assert {"Income _k__", "No_ of visits", "a_b"} <= names
    assert not set("".join(names)) & set("()$,./")


@pytest.mark.parametrize(
    ("header", "dialect", "code"),
    [
        ("spend ($),spend (*)", "bigquery", "ambiguous_column_name"),
        ("spend,spend", "duckdb", "ambiguous_column_name"),
        ("spend,${HOME}", "spark", "unquotable_name"),
    ],
)
def test_a_column_that_the_engine_cannot_name_is_refused(header, dialect, code):
    table = read_inline_table(f"{header} / 1,3 / 2,1 / 8,4 / 9,1")
    assert_refused(code, sg.fit(table, list(table), k=2), dialect)


def test_invalid_arguments_are_refused(model):
    assert assert_refused("unknown_dialect", model, "oracle") == {"dialect": "oracle"}
    assert assert_refused("invalid_table_name", model, "duckdb", "a..b") == {"table": "a..b"}
    assert assert_refused("unexpected_join_table", model, "duckdb", join="u") == {"join": "u"}
    joined = sg.fit(
        read_inline_table("id,x / a,1 / b,2"),
        ["y"],
        k=2,
        join=read_inline_table("id,y / a,1 / b,2"),
    )
    assert_refused("join_table_required", joined, "duckdb")


def test_sqlite_is_refused_where_md5_is_needed(model, sample):
    assert_refused("sqlite_has_no_md5", model.with_control(10), "sqlite")
    filtered = sg.fit(sample, ["salary"], k=2, max_k=2, where="customer_id <> 'C00002'")
    assert_refused("sqlite_has_no_md5", filtered.redact_personal_data(), "sqlite")


def test_sqlite_work_is_linear_in_the_row_count(typed_sample):
    table = typed_sample.assign(opt_in=np.arange(len(typed_sample)) % 2)
    details = table[["customer_id", "age"]]
    model = sg.fit(table.drop(columns="age"), ["age", "joined"], k=2, max_k=2, join=details)

    def count_instructions(row_count):
        with closing(sqlite3.connect(":memory:")) as connection:
            table[:row_count].drop(columns="age").to_sql(TABLE, connection, index=False)
            details[:row_count].to_sql("details", connection, index=False)
            ticks = []
            connection.set_progress_handler(lambda: ticks.append(1), 1_000)
            connection.execute(sg.to_sql(model, TABLE, "sqlite", join="details")).fetchall()
            return len(ticks)

    assert count_instructions(1_000) < 5 * count_instructions(250)
