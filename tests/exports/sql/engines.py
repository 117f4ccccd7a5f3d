"""Running a query on typed tables in each engine, and comparing its result with `label`."""

import re
import sqlite3
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from datetime import date, time
from decimal import Decimal
from itertools import count

import duckdb
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import segmentation as sg

TABLE, JOINED_TABLE = "my table", "second table"
FAST_ENGINES = ("sqlite", "duckdb", "postgres")
ALL_ENGINES = (*FAST_ENGINES, "spark", "bigquery")
_file_numbers = count()


def on_engines(*names):
    """Parametrize a test's `engine` fixture. An engine that starts slowly uses one worker."""
    marks = {name: pytest.mark.xdist_group(name) for name in ("spark", "bigquery")}
    parameters = [pytest.param(name, marks=marks.get(name, ())) for name in names]
    return pytest.mark.parametrize("engine", parameters, indirect=True)


def to_arrow(table):
    if isinstance(table, pa.Table):
        return table
    return pa.Table.from_pandas(table, preserve_index=False).replace_schema_metadata()


def quote_name(name):
    return '"' + name.replace('"', '""') + '"'


def iterate_rows(table):
    return zip(*(column.to_pylist() for column in table.columns), strict=True)


def run_on_sqlite(query, tables):
    def adapt_value(value):
        if isinstance(value, date | time):
            return value.isoformat()
        return float(value) if isinstance(value, Decimal) else value

    with closing(sqlite3.connect(":memory:")) as connection:
        for name, table in tables.items():
            columns = ", ".join(map(quote_name, table.column_names))
            connection.execute(f'CREATE TABLE "{name}" ({columns})')
            insert = f'INSERT INTO "{name}" VALUES ({", ".join("?" * table.num_columns)})'
            rows = [list(map(adapt_value, row)) for row in iterate_rows(table)]
            connection.executemany(insert, rows)
        cursor = connection.execute(query)
        return [column[0] for column in cursor.description], cursor.fetchall()


def run_on_duckdb(query, tables, time_zone="UTC"):
    with duckdb.connect() as connection:
        connection.execute(f"SET TimeZone = '{time_zone}'")
        for name, table in tables.items():
            connection.register("arrow_table", table)
            connection.execute(f'CREATE TABLE "{name}" AS FROM arrow_table')
        result = connection.sql(query).to_arrow_table()
        return result.column_names, list(iterate_rows(result))


def get_postgres_type(arrow_type):
    if pa.types.is_timestamp(arrow_type):
        return "timestamptz" if arrow_type.tz else "timestamp"
    if pa.types.is_decimal(arrow_type):
        return "numeric"
    names = {"double": "float8", "float": "real", "int64": "bigint", "int32": "int", "bool": "bool"}
    names |= {"date32[day]": "date", "time64[us]": "time"}
    return names.get(str(arrow_type), "text")


def run_on_postgres(connection_string, query, tables, time_zone="UTC"):
    import psycopg

    with psycopg.connect(connection_string, options=f"-c TimeZone={time_zone}") as connection:
        for name, table in tables.items():
            columns = (f"{quote_name(f.name)} {get_postgres_type(f.type)}" for f in table.schema)
            cursor = connection.execute(f'CREATE TEMP TABLE "{name}" ({", ".join(columns)})')
            with cursor.copy(f'COPY "{name}" FROM STDIN') as copy:
                for row in iterate_rows(table):
                    copy.write_row(row)
            cursor.execute(f'ANALYZE "{name}"')
        rows = cursor.execute(query).fetchall()
        return [column.name for column in cursor.description], rows


def run_on_spark(session, directory, query, tables):
    for name, table in tables.items():
        path = str(directory / f"{next(_file_numbers)}.parquet")
        plain_names = [f"c{index}" for index in range(table.num_columns)]
        pq.write_table(table.rename_columns(plain_names), path, coerce_timestamps="us")
        session.read.parquet(path).toDF(*table.column_names).createOrReplaceTempView(f"`{name}`")
    result = session.sql(query)
    return result.columns, list(map(tuple, result.collect()))


def get_bigquery_type(arrow_type):
    if pa.types.is_timestamp(arrow_type):
        return "TIMESTAMP" if arrow_type.tz else "DATETIME"
    if pa.types.is_decimal(arrow_type):
        return "NUMERIC"
    names = {"double": "FLOAT64", "float": "FLOAT64", "int64": "INT64", "int32": "INT64"}
    names |= {"bool": "BOOL", "date32[day]": "DATE"}
    return names.get(str(arrow_type), "STRING")


def run_on_bigquery(query, tables):
    """Run in ZetaSQL, BigQuery's reference engine. Its tables hold text, which CTEs then cast."""
    from zetasql import api, types

    language = types.LanguageOptions.maximum_features()
    language.product_mode = types.ProductMode.PRODUCT_EXTERNAL
    builtins = types.ZetaSQLBuiltinFunctionOptions(language_options=language)
    catalog = api.CatalogBuilder("test").with_builtin_functions(builtins)
    content, ctes, original_names = {}, [], {}
    for name, table in tables.items():
        text_table, casts = api.TableBuilder(f"text of {name}"), []
        for index, field in enumerate(table.schema):
            stored_name = re.sub(r"[^\w\s&%=+:'<>#|-]", "_", field.name)
            original_names[stored_name] = field.name
            text_table.add_column(f"c{index}", types.TypeKind.TYPE_STRING)
            casts.append(f"CAST(c{index} AS {get_bigquery_type(field.type)}) AS `{stored_name}`")
        catalog.add_table(text_table.build())
        rows = [[None if v is None else str(v) for v in row] for row in iterate_rows(table)]
        content[f"text of {name}"] = api.create_table_content(rows)
        ctes.append(f"`{name}` AS (SELECT {', '.join(casts)} FROM `text of {name}`)")
    options = types.AnalyzerOptions(language_options=language, default_timezone="UTC")
    builder = (
        api.PreparedQuery.builder()
        .set_sql(f"WITH {', '.join(ctes)} SELECT * FROM ({query})")
        .set_analyzer_options(options)
        .set_catalog(catalog.build())
        .set_table_content(content)
    )
    with builder.prepare() as prepared:
        rows = prepared.execute().content.table_data.to_proto().row
        names = [original_names.get(column.name, column.name) for column in prepared.columns]
    return names, [[next((v for _, v in c.ListFields()), None) for c in row.cell] for row in rows]


@dataclass(frozen=True)
class Engine:
    """`execute` takes a query and Arrow tables by name, and returns column names and rows."""

    dialect: str
    execute: Callable

    def run_query(self, query, table, join=None, **options):
        tables = {TABLE: table} if join is None else {TABLE: table, JOINED_TABLE: join}
        arrow_tables = {name: to_arrow(rows) for name, rows in tables.items()}
        names, rows = self.execute(query, arrow_tables, **options)
        return pd.DataFrame(rows, columns=names, dtype=object)

    def label(self, model, table, join=None, as_of=None, **options):
        """Return the result of the model's query, sorted by its first column."""
        join_name = None if join is None else JOINED_TABLE
        query = sg.to_sql(model, TABLE, self.dialect, join=join_name, as_of=as_of)
        return sort_by_first_column(self.run_query(query, table, join, **options))

    def assert_matches_library(self, model, table, join=None, as_of=None):
        """Compare every column that `table` lacks. Its first column must identify the rows."""
        actual = self.label(model, table, join, as_of)
        table, join = to_arrow(table), None if join is None else to_arrow(join)
        expected = sort_by_first_column(model.label(table, join=join, as_of=as_of).to_pandas())
        assert list(actual) == list(expected)
        assert len(actual) == len(expected)
        for name in expected:
            if name not in table.column_names:
                assert_same_values(actual[name], expected[name])
        return actual

    def assert_rejects_column(self, name, model, table, join=None, **options):
        """Assert that the query's own check stops it, and names the column `name`."""
        join_name = None if join is None else JOINED_TABLE
        query = sg.to_sql(model, TABLE, self.dialect, join=join_name)
        with pytest.raises(Exception, match=rf'Column \\?"{name}\\?"') as raised:
            self.run_query(query, table, join, **options)
        # An engine's own error may quote a line of the query, and the message in that line.
        assert name in str(raised.value).strip().splitlines()[0]


def sort_by_first_column(table):
    keys = table.iloc[:, 0].map(lambda key: key.lower() if isinstance(key, str) else key)
    return table.iloc[np.argsort(keys.to_numpy(), kind="stable")].reset_index(drop=True)


def assert_same_values(actual, expected):
    if pd.api.types.is_numeric_dtype(expected):
        np.testing.assert_allclose(
            actual.astype(float), expected.astype(float), atol=1e-6, err_msg=expected.name
        )
    else:
        assert actual.fillna("").tolist() == expected.fillna("").tolist(), expected.name
