"""The Parquet reader and writer. Both preserve column types."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import chain
from typing import BinaryIO

import pandas as pd
import pyarrow as pa
import pyarrow.parquet

from segmentation.common.errors import SegmentationError
from segmentation.io import limits
from segmentation.io.frames import to_arrow_table
from segmentation.io.source import FileContent

_BLOCK_ROWS = 16_384


def open_parquet(content: FileContent) -> tuple[list[str], Iterator[pa.Table]]:
    """Open a Parquet file, and return its column names and its rows in blocks."""
    with _translate_parquet_errors():
        # Parquet needs random access, which a gzip stream does not have.
        stream = (
            pa.BufferReader(content.read_prefix(content.size))
            if content.is_gzip
            else content.open_stream()
        )
        # In nanoseconds, a legacy INT96 timestamp after the year 2262 would overflow.
        file = pyarrow.parquet.ParquetFile(stream, coerce_int96_timestamp_unit="us")
        column_names = file.schema_arrow.names
    limits.validate_shape(file.metadata.num_rows, len(column_names))
    return column_names, _iter_blocks(file)


def _iter_blocks(file: pyarrow.parquet.ParquetFile) -> Iterator[pa.Table]:
    byte_count = 0
    with _translate_parquet_errors():
        for batch in file.iter_batches(_BLOCK_ROWS):
            batch.validate(full=True)
            byte_count += batch.nbytes
            limits.enforce_limit(limits.MAX_FILE_BYTES, byte_count, "uncompressed bytes")
            yield pa.table(batch)


def write_parquet(batches: Iterable[pd.DataFrame], file: BinaryIO) -> None:
    """Write `batches` as one Parquet file, with the schema of the first batch."""
    tables = map(to_arrow_table, batches)
    first_table = next(tables)
    with pyarrow.parquet.ParquetWriter(file, first_table.schema) as writer:
        for table in chain([first_table], tables):
            writer.write_table(table)


@contextmanager
def _translate_parquet_errors() -> Iterator[None]:
    """Re-raise Arrow's read errors as `SegmentationError`."""
    try:
        yield
    except MemoryError:
        # `ArrowMemoryError` is also an `ArrowException`, but does not indicate a corrupt file.
        raise
    except (pa.ArrowException, OSError, ValueError) as error:
        raise SegmentationError(
            "The Parquet file is damaged or truncated. Export it again.", code="corrupt_parquet"
        ) from error
