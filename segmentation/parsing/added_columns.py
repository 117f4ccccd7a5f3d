"""Names of the columns that an export adds, and their detection in an input table."""

import re
from collections.abc import Iterable, Sequence

from segmentation.parsing.headers import make_unique_name, normalize_text

ADDED_COLUMNS = (
    "segment",
    "segment_name",
    "discount_pct",
    "offer",
    "control_group",
    "confidence",
    "note",
    "likelihood",
    "expected_lift",
)
ADDED_TEXT_COLUMNS = (
    "segment_name",
    "offer",
    "control_group",
    "note",
    "earlier_segment_name",
    "earlier_offer",
)
# Added only on request.
_OPTIONAL_COLUMNS = (
    "earlier_segment",
    "earlier_segment_name",
    "earlier_discount_pct",
    "earlier_offer",
)


def resolve_added_column_names(existing_names: Iterable[str]) -> dict[str, str]:
    """Map each of `ADDED_COLUMNS` to a name that does not collide with `existing_names`."""
    existing_names = list(existing_names)
    return {name: make_unique_name(name, existing_names) for name in ADDED_COLUMNS}


def find_exported_columns(names: Sequence[str]) -> dict[str, str]:
    """Map each of `names` that a previous export added to its base name, without any suffix.

    >>> find_exported_columns(["discount_pct", "segment_name", "discount_pct_2"])
    {'segment_name': 'segment_name', 'discount_pct_2': 'discount_pct'}
    """
    base_names = [re.sub(r"_\d+$", "", normalize_text(name)) for name in names]
    export_count = base_names.count("segment_name")
    if not export_count:
        return {}
    exported: dict[str, str] = {}
    for added_name in (*ADDED_COLUMNS, *_OPTIONAL_COLUMNS):
        matches = [name for name, base in zip(names, base_names, strict=True) if base == added_name]
        # Each export appends one column of each name, so any earlier matches are the user's.
        exported |= dict.fromkeys(matches[-export_count:], added_name)
    return exported
