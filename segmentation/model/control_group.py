"""Hash-based control group assignment, which depends only on the customer's id and the seed."""

from hashlib import md5

import numpy as np
import pyarrow.compute as pc

from segmentation.common.arrays import FloatArray, split_into_blocks
from segmentation.common.progress import track_progress
from segmentation.parsing.ids import strip_case_and_zeros
from segmentation.schema.column import Column, cache_on_instance

HASH_BUCKET_COUNT = 16**8


def build_hash_salt(seed: int) -> str:
    """Return the prefix that is hashed with each id."""
    return f"control:{seed}:"


def compute_bucket_threshold(control_pct: float) -> int:
    """Return the bucket below which a customer is in a control group of `control_pct` percent."""
    return round(control_pct / 100 * HASH_BUCKET_COUNT)


@cache_on_instance
def compute_hash_buckets(ids: Column, seed: int) -> FloatArray:
    """Return each id's bucket, which is the first 32 bits of its salted MD5 digest.

    A blank id gets infinity, so that it is never held back: its result could not be matched later.
    MD5 is not used for security. It is the only uniform hash that SQL warehouses also provide.
    """
    normalized_ids = ids.normalize_ids()
    hash_keys = strip_case_and_zeros(normalized_ids)
    salt = build_hash_salt(seed)
    buckets = np.empty(len(hash_keys))
    for block in track_progress("Drawing the control group", split_into_blocks(len(hash_keys))):
        digests = [
            md5((salt + key).encode(), usedforsecurity=False).digest()
            for key in hash_keys[block].to_pylist()
        ]
        # Each digest is four big-endian 32-bit words.
        buckets[block] = np.frombuffer(b"".join(digests), ">u4")[::4]
    buckets[pc.equal(normalized_ids, "").to_numpy()] = np.inf
    return buckets
