"""Conversion of columns to Arrow strings, and string operations that Arrow lacks or does slowly."""

from collections.abc import Mapping
from typing import Any, cast

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from segmentation.common.arrays import IntArray, Mask, split_into_blocks

STRING_TYPE = pa.large_string()
type ArrowArray = pa.Array | pa.ChunkedArray

# Listed explicitly, so that the SQL export trims exactly the same characters.
WHITESPACE = " \t\r\n\u00a0\u202f\u2009\u3000"
# Arrow's `take` over-allocates its buffers, so it runs on blocks, which are then copied to size.
_TAKE_BLOCK_ROWS = 131_072
# The offsets of `STRING_TYPE` are int64.
_OFFSET_BYTES = 8


def series_to_arrow(column: pd.Series) -> pa.ChunkedArray | None:
    """Convert a column to Arrow, keeping its type and avoiding a copy where possible.

    Return None for a column of mixed Python objects.
    """
    if isinstance(column.array, pd.arrays.ArrowExtensionArray):
        return cast(Any, column.array).__arrow_array__()
    try:
        cells = pa.array(column, from_pandas=True)
    except MemoryError:
        raise
    except pa.ArrowException, OverflowError, TypeError:
        return None
    return cells if isinstance(cells, pa.ChunkedArray) else pa.chunked_array([cells])


def series_to_strings(column: pd.Series) -> pa.ChunkedArray:
    """Convert any column to strings, with "" for missing values. A string column is not copied."""
    cells = series_to_arrow(column)
    if cells is not None and can_cast_to_string(cells.type):
        return cast_to_strings(cells)
    strings = pa.array(map(str, column.astype(object)), STRING_TYPE, size=len(column))
    return pa.chunked_array([pc.if_else(column.isna().to_numpy(), "", strings)])


def can_cast_to_string(data_type: pa.DataType) -> bool:
    """Return whether Arrow casts `data_type` to readable strings.

    Arrow casts a duration or a period to a count with no unit, and cannot cast bytes or lists.
    """
    if pa.types.is_dictionary(data_type):
        return can_cast_to_string(data_type.value_type)
    predicates = (
        is_numeric_type,
        pa.types.is_string,
        pa.types.is_large_string,
        pa.types.is_string_view,
        pa.types.is_null,
        pa.types.is_boolean,
        pa.types.is_date,
        pa.types.is_time,
        pa.types.is_timestamp,
    )
    return any(predicate(data_type) for predicate in predicates)


def is_numeric_type(data_type: pa.DataType) -> bool:
    return bool(
        pa.types.is_integer(data_type)
        or pa.types.is_floating(data_type)
        or pa.types.is_decimal(data_type)
    )


def cast_to_strings(cells: ArrowArray) -> ArrowArray:
    """Cast `cells` to strings, with "" for nulls. Timestamps at midnight omit the time."""
    if pa.types.is_dictionary(cells.type):
        cells = cells.cast(cells.type.value_type)
    strings = cells.cast(STRING_TYPE)
    if pa.types.is_timestamp(cells.type):
        strings = pc.replace_substring_regex(strings, r"( 00:00:00)?(\.0+)?$", "")
    elif pa.types.is_floating(cells.type) and has_any_byte(strings, b"+"):
        # Arrow formats 12345678901.0 with an exponent, which would corrupt an id.
        is_integer = pc.and_(pc.equal(pc.trunc(cells), cells), pc.less(pc.abs(cells), 2.0**63))
        strings = pc.if_else(
            is_integer, cells.cast(pa.int64(), safe=False).cast(STRING_TYPE), strings
        )
    return strings.fill_null("") if strings.null_count else strings


def to_pandas_strings(cells: ArrowArray) -> pd.api.extensions.ExtensionArray:
    """Wrap Arrow strings as a pandas string array."""
    return pd.StringDtype("pyarrow", np.nan).__from_arrow__(cells)  # type: ignore[attr-defined,no-any-return]


def build_string_column(values: list[str], codes: IntArray) -> pd.api.extensions.ExtensionArray:
    """Build a pandas string array that holds `values[code]` for each of `codes`."""
    dictionary = pa.array(values, STRING_TYPE)

    def decode_block(block_codes: IntArray) -> pa.Array:
        return pa.concat_arrays([dictionary.take(block_codes)])

    blocks = [codes[block] for block in split_into_blocks(len(codes), _TAKE_BLOCK_ROWS)]
    if blocks and codes.min() == codes.max():
        # The blocks of a constant column, such as an empty `note`, can share one buffer.
        first_block = decode_block(blocks[0])
        return to_pandas_strings(pa.chunked_array([first_block[: len(block)] for block in blocks]))
    return to_pandas_strings(pa.chunked_array(map(decode_block, blocks), STRING_TYPE))


def get_chunks(cells: ArrowArray) -> list[pa.Array]:
    """Return the chunks of `cells`. A plain array is a single chunk."""
    return list(cells.chunks) if isinstance(cells, pa.ChunkedArray) else [cells]


def get_data_bytes(cells: pa.Array) -> bytes:
    """Return the concatenated bytes of all `cells`."""
    data = cells.buffers()[2]
    if not len(cells) or data is None:
        return b""
    offsets = _get_buffer_offsets(cells)
    return cast(bytes, data[int(offsets[0]) : int(offsets[-1])].to_pybytes())


def has_any_byte(cells: ArrowArray, byte_values: bytes) -> bool:
    """Return whether any cell contains one of `byte_values`.

    Scanning the data buffer is much faster than testing each cell.
    """
    return any(
        byte in data for data in map(get_data_bytes, get_chunks(cells)) for byte in byte_values
    )


def _get_buffer_offsets(cells: pa.Array) -> IntArray:
    """Return the `len(cells) + 1` offsets of the cells in their data buffer, without a copy."""
    offsets = np.frombuffer(cells.buffers()[1], np.int64)
    return offsets[cells.offset : cells.offset + len(cells) + 1]


def _get_relative_offsets(cells: pa.Array) -> IntArray:
    """Return the offsets of the cells in the result of `get_data_bytes`."""
    offsets = _get_buffer_offsets(cells)
    return np.asarray(offsets - offsets[0])


def get_first_bytes(cells: pa.Array, data: bytes) -> bytes:
    """Return the first byte of each cell. An empty cell gets a byte of an adjacent cell.

    `data` is the result of `get_data_bytes(cells)`.
    """
    starts = _get_relative_offsets(cells)[:-1]
    return np.frombuffer(data, np.uint8).take(starts, mode="clip").tobytes()


def replace_empty_with_null(cells: pa.Array) -> pa.Array:
    """Replace empty strings with nulls. Unlike `if_else`, this does not copy the data buffer."""
    is_non_empty = np.diff(_get_buffer_offsets(cells)) > 0
    if is_non_empty.all():
        return cells
    _, offsets, data = cells.buffers()
    validity = pa.py_buffer(np.packbits(is_non_empty, bitorder="little"))
    return pa.LargeStringArray.from_buffers(
        len(cells), offsets[_OFFSET_BYTES * cells.offset :], data, validity
    )


def translate_bytes(cells: pa.Array, table: bytes) -> pa.Array:
    """Apply `bytes.translate` to every cell. `table` may only map ASCII bytes to ASCII bytes."""
    data = pa.py_buffer(get_data_bytes(cells).translate(table))
    offsets = pa.py_buffer(_get_relative_offsets(cells))
    return pa.LargeStringArray.from_buffers(len(cells), offsets, data)


def replace_substrings(cells: pa.Array, replacements: Mapping[str, str]) -> pa.Array:
    """Replace each key of `replacements` with its value, in every cell."""
    data = get_data_bytes(cells)
    is_ascii = data.isascii()
    for old, new in replacements.items():
        if (old.isascii() or not is_ascii) and old.encode() in data:
            cells = pc.replace_substring(cells, old, new)
    return cells


def trim_whitespace(cells: ArrowArray) -> ArrowArray:
    return pc.utf8_trim(cells, WHITESPACE)


def to_mask(booleans: ArrowArray) -> Mask:
    """Convert Arrow booleans to a NumPy mask."""
    return np.asarray(booleans.to_numpy(zero_copy_only=False), bool)


def take_sorted_rows(cells: pa.ChunkedArray, row_indices: IntArray) -> pa.Array:
    """Return the cells at the ascending `row_indices`.

    Arrow's `take` would first concatenate all the chunks.
    """
    chunk_starts = np.cumsum([0, *map(len, cells.chunks)])
    bounds = np.searchsorted(row_indices, chunk_starts)
    selections = [
        chunk.take(row_indices[start:stop] - chunk_start)
        for chunk, chunk_start, start, stop in zip(
            cells.chunks, chunk_starts, bounds, bounds[1:], strict=False
        )
        if stop > start
    ]
    return pa.concat_arrays(selections) if selections else pa.array([], cells.type)


def dictionary_encode(cells: ArrowArray) -> tuple[IntArray, pa.Array]:
    """Return each cell's index into the unique values, and those values in order of appearance."""
    if not len(cells):
        return np.empty(0, np.int32), pa.array([], STRING_TYPE)
    encoded = cells.dictionary_encode()
    combined = encoded.combine_chunks() if isinstance(encoded, pa.ChunkedArray) else encoded
    return combined.indices.to_numpy(), combined.dictionary


def compute_match_share(cells: pa.Array, pattern: str) -> float:
    """Return the share of `cells` that contain a match of the regular expression `pattern`."""
    return float(pc.mean(pc.match_substring_regex(cells, pattern)).as_py() or 0.0)
