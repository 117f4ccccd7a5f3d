"""The database reader, which takes a SQLAlchemy URL and a query."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.parquet
import sqlalchemy
lazy import duckdb

from segmentation.common.errors import SegmentationError
from segmentation.common.progress import report_progress
from segmentation.io import limits
from segmentation.io.reader import read_table
from segmentation.parsing.headers import deduplicate_names

_BATCH_ROWS = 50_000
_FILE_BACKENDS = ("sqlite", "duckdb")
# Omitting the commit is not sufficient: SQLite autocommits a DROP.
_READ_ONLY_STATEMENTS = {
    "sqlite": "PRAGMA query_only = ON",
    "postgresql": "SET TRANSACTION READ ONLY",
}


def read_query(url: str, query: str) -> pd.DataFrame:
    """Run `query` on the database at the SQLAlchemy `url`. The columns keep their types."""
    return read_table(fetch_query_as_parquet(url, query))


def get_database_path(url: str) -> Path | None:
    """Return the file that a SQLite or DuckDB `url` refers to, or None for a database server."""
    database_url = _parse_database_url(url)
    if database_url.get_backend_name() not in _FILE_BACKENDS:
        return None
    return Path(database_url.database or "")


def fetch_query_as_parquet(url: str, query: str) -> bytes:
    """Run `query` without committing, and return its rows as the bytes of a Parquet file."""
    # Errors are raised `from None`, because the original exception may contain the password.
    database_url = _parse_database_url(url)
    backend = database_url.get_backend_name()
    database_path = get_database_path(url)
    if database_path and not database_path.is_file():
        raise SegmentationError(
            f'There is no database file "{database_url.database}".',
            code="database_not_found",
            values={"path": database_url.database},
        )
    iter_batches = _iter_duckdb_batches if backend == "duckdb" else _iter_sqlalchemy_batches
    batches = []
    row_count = 0
    try:
        for batch in iter_batches(database_url, query):
            report_progress("Reading from the database", 0)
            row_count += len(batch)
            limits.validate_shape(row_count, batch.num_columns)
            batches.append(batch)
    except ImportError, sqlalchemy.exc.NoSuchModuleError:
        raise SegmentationError(
            f'No driver for {backend} is installed. For PostgreSQL: pip install ".[postgres]".',
            code="database_driver_missing",
            values={"backend": backend},
        ) from None
    except (sqlalchemy.exc.SQLAlchemyError, duckdb.Error) as error:
        raise SegmentationError(
            f"The database returned an error: {_format_redacted_error(error, database_url)}",
            code="database_error",
        ) from None
    if not row_count:
        raise SegmentationError("The query returned no rows.", code="empty_query_result")
    buffer = pa.BufferOutputStream()
    pyarrow.parquet.write_table(_concat_batches(batches), buffer)
    return bytes(buffer.getvalue())


def _parse_database_url(url: str) -> sqlalchemy.URL:
    try:
        return sqlalchemy.make_url(re.sub(r"^postgres://", "postgresql://", url))
    except sqlalchemy.exc.ArgumentError, ValueError:
        # The original exception may contain the password.
        raise SegmentationError(
            'The database URL is invalid. Write it like "postgresql://user@host/shop".',
            code="invalid_database_url",
        ) from None


def _format_redacted_error(error: Exception, url: sqlalchemy.URL) -> str:
    """Return the first line of the driver's error message, with the passwords in `url` masked."""
    # SQLAlchemy wraps the driver's exception, if there is one, as `orig`.
    message = str(getattr(error, "orig", error)).strip().partition("\n")[0]
    for password in [url.password, *url.normalized_query.get("password", ())]:
        if password:
            message = message.replace(password, "***")
    return message


def _iter_duckdb_batches(url: sqlalchemy.URL, query: str) -> Iterator[pa.Table]:
    # SQLAlchemy has no dialect for this release of DuckDB, which returns Arrow batches natively.
    with duckdb.connect(str(url.database), read_only=True) as connection:
        relation = connection.sql(query)
        if relation is not None:
            yield from map(pa.table, relation.to_arrow_reader(_BATCH_ROWS))


def _iter_sqlalchemy_batches(url: sqlalchemy.URL, query: str) -> Iterator[pa.Table]:
    with sqlalchemy.create_engine(url, poolclass=sqlalchemy.NullPool).connect() as connection:
        if read_only_statement := _READ_ONLY_STATEMENTS.get(url.get_backend_name()):
            connection.exec_driver_sql(read_only_statement)
        streaming = connection.execution_options(yield_per=_BATCH_ROWS, no_parameters=True)
        result = streaming.exec_driver_sql(query)
        column_names = deduplicate_names(list(result.keys()))
        for rows in result.partitions(_BATCH_ROWS):
            columns = [_to_arrow_array(cells) for cells in zip(*rows, strict=True)]
            yield pa.table(columns, names=column_names)


def _to_arrow_array(cells: Sequence[Any]) -> pa.Array:
    """Convert `cells` to Arrow. Nested, extension and mixed types (SQLite) become strings."""
    try:
        array = pa.array(cells)
        if not (pa.types.is_nested(array.type) or isinstance(array.type, pa.BaseExtensionType)):
            return array
    except pa.ArrowException, OverflowError:
        pass
    return pa.array([None if cell is None else str(cell) for cell in cells], pa.string())


def _concat_batches(batches: list[pa.Table]) -> pa.Table:
    """Concatenate `batches`. A column with no common promoted type is cast to strings."""
    columns = []
    for column_index in range(batches[0].num_columns):
        tables = [batch.select([column_index]) for batch in batches]
        try:
            columns.append(pa.concat_tables(tables, promote_options="permissive").column(0))
        except pa.ArrowException:
            chunks = [
                chunk for table in tables for chunk in table.column(0).cast(pa.string()).chunks
            ]
            columns.append(pa.chunked_array(chunks))
    return pa.table(columns, names=batches[0].column_names)
