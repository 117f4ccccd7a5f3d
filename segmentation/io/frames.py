"""Conversions between pandas DataFrames, polars DataFrames and Arrow tables."""

from typing import Any, Protocol, cast

import pandas as pd
import pyarrow as pa

from segmentation.parsing.arrow_strings import series_to_arrow, series_to_strings
from segmentation.parsing.headers import get_column_names


class ArrowStream(Protocol):
    """A table that implements the Arrow C stream interface, such as a polars DataFrame."""

    def __arrow_c_stream__(self, requested_schema: Any = None) -> Any: ...


def to_pandas_frame(table: pd.DataFrame | ArrowStream) -> pd.DataFrame:
    """Convert a polars or Arrow table to pandas. Return any other object unchanged.

    Columns keep their Arrow types, as they do when read from Parquet.
    """
    # polars' C stream exports string views, which most Arrow compute functions do not support.
    arrow_table = cast("Any", table).to_arrow() if _is_polars_frame(table) else table
    if not isinstance(arrow_table, pa.Table | pa.RecordBatch):
        return cast("pd.DataFrame", table)
    return pd.DataFrame(arrow_table.to_pandas(types_mapper=pd.ArrowDtype, ignore_metadata=True))


def to_arrow_table(frame: pd.DataFrame) -> pa.Table:
    """Convert `frame` to Arrow. A column of mixed Python objects is converted to strings."""
    columns = [_to_arrow_column(column) for _, column in frame.items()]
    return pa.table(columns, names=get_column_names(frame))


def to_input_table_type(frame: pd.DataFrame, input_table: object) -> Any:
    """Convert `frame` to the table type of `input_table`: polars, Arrow or pandas."""
    if _is_polars_frame(input_table):
        return type(input_table)(to_arrow_table(frame))  # type: ignore[call-arg]
    return to_arrow_table(frame) if isinstance(input_table, pa.Table | pa.RecordBatch) else frame


def _is_polars_frame(table: object) -> bool:
    return type(table).__module__.startswith("polars.dataframe")


def _to_arrow_column(column: pd.Series) -> pa.ChunkedArray:
    cells = series_to_arrow(column)
    return series_to_strings(column) if cells is None else cells
