"""The limits of each engine that a generated query can reach."""

from typing import Literal

from segmentation.common.errors import SegmentationError

Measure = Literal["characters", "bytes", "columns in one SELECT", "tables in one join"]

_LIMITS: dict[tuple[str, Measure], int] = {
    ("bigquery", "characters"): 1_024_000,
    ("snowflake", "bytes"): 1_000_000,
    ("bigquery", "columns in one SELECT"): 10_000,
    ("postgres", "columns in one SELECT"): 1_664,
    ("sqlite", "columns in one SELECT"): 2_000,
    ("sqlite", "tables in one join"): 64,
}


def validate_size(dialect_name: str, measure: Measure, size: int) -> None:
    """Raise an error if `size` exceeds the engine's limit on `measure`."""
    limit = _LIMITS.get((dialect_name, measure))
    if limit is not None and size > limit:
        raise SegmentationError(
            f"The query needs {size:,} {measure}, but the limit for {dialect_name} is {limit:,}. "
            "Fit with fewer features, columns or segments, or use another dialect.",
            code="query_too_large",
            values={"dialect": dialect_name, "measure": measure, "size": size, "limit": limit},
        )
