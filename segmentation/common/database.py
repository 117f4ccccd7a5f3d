"""In-process DuckDB connections with no access to files, the network or extensions."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import pyarrow as pa
lazy import duckdb

from segmentation.common.arrays import FloatArray
from segmentation.common.errors import SegmentationError
from segmentation.common.parallel import THREAD_COUNT

_SANDBOX_CONFIG = {
    "enable_external_access": False,
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "python_enable_replacements": False,
    # Customer data must not spill to disk in the working directory.
    "temp_directory": "",
    "threads": THREAD_COUNT,
}
_MAX_ERROR_DETAIL_LENGTH = 200


@contextmanager
def connect_duckdb(**tables: pa.Table) -> Iterator[Any]:
    """Open a sandboxed in-memory connection, with each of `tables` registered under its name.

    DuckDB's data and query errors are raised as `SegmentationError`.
    """
    try:
        with duckdb.connect(config=_SANDBOX_CONFIG) as connection:  # type: ignore[arg-type]
            for name, table in tables.items():
                connection.register(name, table)
            yield connection
    except duckdb.OutOfMemoryException as error:
        raise MemoryError from error
    except (duckdb.DataError, duckdb.ProgrammingError) as error:
        detail = str(error)[:_MAX_ERROR_DETAIL_LENGTH]
        raise SegmentationError(
            f"A step cannot be evaluated: {detail}",
            code="step_evaluation_failed",
            values={"detail": detail},
        ) from error


def to_nullable_array(values: FloatArray, *, has_missing: bool = True) -> pa.Array:
    """Convert `values` to Arrow, with NaN as null. `has_missing=False` skips the NaN scan."""
    return pa.array(values, mask=np.isnan(values) if has_missing else None)
