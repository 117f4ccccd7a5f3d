"""Normalisation and matching of customer ids, whose spelling can vary between rows and files."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
lazy import polars as pl

from segmentation.common.arrays import IntArray
from segmentation.parsing.arrow_strings import WHITESPACE, ArrowArray, has_any_byte, trim_whitespace
from segmentation.parsing.missing_values import MISSING_ID_TOKENS, is_missing

_WHITESPACE_LEAD_BYTES = bytes({character.encode()[0] for character in WHITESPACE})


def normalize_ids(cells: ArrowArray) -> ArrowArray:
    """Strip whitespace, a spreadsheet's leading apostrophe and a float's ".0" from ids.

    A missing id becomes "". Leading zeros are kept, so `007` and `07` differ.
    """
    keys = trim_whitespace(cells) if has_any_byte(cells, _WHITESPACE_LEAD_BYTES) else cells
    if has_any_byte(keys, b"'"):
        keys = pc.utf8_ltrim(keys, "'")
    if has_any_byte(keys, b"."):
        keys = pc.replace_substring_regex(keys, r"^(\d+)\.0+$", r"\1")
    min_length = pc.min(pc.binary_length(keys)).as_py() or 0
    if min_length > max(map(len, MISSING_ID_TOKENS)):
        return keys
    return pc.if_else(is_missing(keys, MISSING_ID_TOKENS), "", keys)


def normalize_person_ids(cells: ArrowArray) -> ArrowArray:
    """Apply `normalize_ids`, and convert e-mail addresses and names to ASCII lower case."""
    keys = normalize_ids(cells)
    if not has_any_byte(keys, b"@ "):
        return keys
    return pc.if_else(pc.match_substring_regex(keys, "[@ ]"), pc.ascii_lower(keys), keys)


def strip_case_and_zeros(keys: ArrowArray) -> ArrowArray:
    """Remove case and leading zeros, so that `keys` match after a spreadsheet round trip."""
    return pc.utf8_ltrim(pc.ascii_lower(keys), "'0")


def find_id_indices(keys: ArrowArray, reference_keys: ArrowArray) -> IntArray:
    """Return the first index of each of `keys` in `reference_keys`, or -1 if it is absent or "".

    A key with no exact match is compared by `strip_case_and_zeros`, provided that this keeps all
    of `reference_keys` distinct.
    """
    indices = pc.index_in(keys, reference_keys)
    if indices.null_count:
        stripped_reference = strip_case_and_zeros(reference_keys)
        if len(pc.unique(stripped_reference)) == len(pc.unique(reference_keys)):
            fallback_indices = pc.index_in(strip_case_and_zeros(keys), stripped_reference)
            indices = pc.coalesce(indices, fallback_indices)
    return np.asarray(pc.if_else(pc.equal(keys, ""), -1, indices.fill_null(-1)).to_numpy())


def count_duplicate_ids(cells: pa.ChunkedArray) -> int:
    """Count the ids that occur in more than one row."""
    # Sorting hashes is much faster than counting strings, and usually rules out any duplicate.
    hashes = np.sort(pl.Series(cells).str.strip_chars().hash().to_numpy())
    if np.diff(hashes).all():
        return 0
    value_counts = pc.value_counts(normalize_ids(cells))
    is_duplicate = pc.and_(
        pc.greater(value_counts.field("counts"), 1), pc.not_equal(value_counts.field("values"), "")
    )
    return int(pc.sum(is_duplicate).as_py())
