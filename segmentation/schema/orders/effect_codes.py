"""Integer codes for the effect of each order status."""

import pyarrow as pa

from segmentation.parsing.booleans import FALSE_TOKENS
from segmentation.schema.column import Column
from segmentation.schema.orders.log_mapping import StatusEffect, StatusRule
from segmentation.schema.orders.status_keywords import normalize_status

# The values of the status columns (`effect_0`, `effect_1`, ...) that the order queries read.
EFFECT_CODES: dict[StatusEffect, int] = {
    "counts": 1,
    "left out": 0,
    "subtracts": -1,
    "refunded": 2,
    "no sale": 3,
    "money in": 4,
    "money out": 5,
}


def encode_status_effects(rule: StatusRule, column: Column) -> pa.Array:
    """Return each row's value in `EFFECT_CODES`, or null where the status is blank.

    A status that `rule` does not list counts if it means "no", and is left out otherwise.
    """
    effects = rule.effects or {}
    encoded = column.encode_strings()
    codes = []
    for status in map(normalize_status, encoded.unique_values.to_pylist()):
        default: StatusEffect = "counts" if status in FALSE_TOKENS else "left out"
        codes.append(EFFECT_CODES[effects.get(status, default)] if status else None)
    return pa.array(codes, pa.int8()).take(encoded.codes)
