"""Temporary SQLite, DuckDB and PostgreSQL tables, for the tests of database input."""

import os
import secrets
import sqlite3
from contextlib import closing, contextmanager

import duckdb
import pytest
import sqlalchemy

DATABASE_BACKENDS = ["sqlite", "duckdb", "postgresql"]
# The test server trusts every connection, so it ignores this password.
DATABASE_PASSWORD = "hunter2"


def create_database_file(backend, path, table_name, table):
    """Write `table` to a new "sqlite" or "duckdb" database at `path`."""
    if backend == "sqlite":
        with closing(sqlite3.connect(path)) as connection:
            table.to_sql(table_name, connection, index=False)
    else:
        with duckdb.connect(path) as connection:
            connection.from_df(table).create(table_name)


@contextmanager
def open_database_table(backend, directory, table):
    """Store `table` under a unique name, and yield the database's URL and that name."""
    table_name = f"table_{secrets.token_hex(8)}"
    if backend != "postgresql":
        path = directory / "shop.db"
        create_database_file(backend, path, table_name, table)
        yield f"{backend}:///{path}", table_name
        return
    url = _build_postgres_url()
    engine = sqlalchemy.create_engine(url, poolclass=sqlalchemy.NullPool)
    table.to_sql(table_name, engine, index=False)
    try:
        yield url, table_name
    finally:
        with engine.begin() as connection:
            connection.exec_driver_sql(f"DROP TABLE {table_name}")


def _build_postgres_url():
    connection_string = os.environ.get("SEGMENTATION_POSTGRES")
    if not connection_string:
        pytest.skip("set SEGMENTATION_POSTGRES to a test server's connection string")
    settings = dict(setting.split("=") for setting in connection_string.split())
    address = f"{settings['host']}:{settings['port']}"
    return f"postgresql://{settings['user']}:{DATABASE_PASSWORD}@{address}/postgres"
