"""Array type aliases, and helpers that split, sample and order rows."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

FloatArray = NDArray[np.float64]
IntArray = NDArray[np.integer[Any]]
Mask = NDArray[np.bool_]

# Small enough that a block of a few columns fits in the CPU cache.
BLOCK_ROWS = 32_768
# NaN sorts as this value, which is below almost all real data.
_NAN_SORT_VALUE = -1e9


def split_into_blocks(row_count: int, block_size: int = BLOCK_ROWS) -> list[slice]:
    """Return consecutive slices of at most `block_size` rows that cover `row_count` rows."""
    return [
        slice(start, min(start + block_size, row_count))
        for start in range(0, row_count, block_size)
    ]


def sample_row_indices(row_count: int, max_rows: int, seed: int = 0) -> IntArray:
    """Return the ascending indices of a sample of at most `max_rows` rows.

    The sample is random and not strided, because rows in a file are often periodic.
    """
    if row_count <= max_rows:
        return np.arange(row_count)
    return _draw_sorted_sample(int(row_count), int(max_rows), seed)


@lru_cache(16)
def _draw_sorted_sample(row_count: int, sample_size: int, seed: int) -> IntArray:
    rng = np.random.default_rng(seed)
    indices = np.sort(rng.choice(row_count, sample_size, replace=False, shuffle=False))
    # All callers share the cached array.
    indices.flags.writeable = False
    return indices


def sample_from_indices(indices: IntArray, max_rows: int, seed: int = 0) -> IntArray:
    """Return a random sample of at most `max_rows` of `indices`, in ascending order."""
    return np.sort(indices[sample_row_indices(len(indices), max_rows, seed)])


def argsort_rows(columns: Sequence[FloatArray]) -> IntArray:
    """Return indices that order the rows by value, so that samples do not depend on file order.

    The sort key is a fixed linear combination of `columns`, which is much faster than a
    lexicographic sort.
    """
    sort_keys = np.zeros(len(columns[0]))
    weights = np.random.default_rng(0).uniform(1, 2, len(columns))
    for block in split_into_blocks(len(sort_keys)):
        for column, weight in zip(columns, weights.tolist(), strict=True):
            values: FloatArray = np.fmax(column[block], _NAN_SORT_VALUE)
            sort_keys[block] += weight * values
    return np.argsort(sort_keys)
