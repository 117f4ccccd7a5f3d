"""Applying filters and derived columns to a prepared table, and inspecting their inputs."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from segmentation.preprocessing.prepared_table import PreparedTable
from segmentation.preprocessing.recipe import Step
from segmentation.schema.locale_detection import MagnitudeRange
from segmentation.schema.table import Table
lazy from segmentation.preprocessing.evaluator import evaluate_steps
lazy from segmentation.preprocessing.expressions import (
    find_elapsed_time_columns,
    find_referenced_columns,
)


def find_input_columns(steps: Sequence[Step], *, elapsed_time_only: bool = False) -> list[str]:
    """Return the distinct columns that `steps` read.

    With `elapsed_time_only`, return only the arguments of `days_since` and `years_since`.
    """
    if not steps:
        # Do not trigger the lazy import of sqlglot.
        return []
    find_columns = find_elapsed_time_columns if elapsed_time_only else find_referenced_columns
    return list(dict.fromkeys(name for step in steps for name in find_columns(step.expression)))


def compute_magnitudes(table: Table, names: Iterable[str]) -> dict[str, MagnitudeRange | None]:
    """Return the magnitude range of each numeric column in `names`, and None for each date."""
    columns = [table.get_column(name) for name in names if table.has_column(name)]
    roles = {column.name: table.resolve_role(column)[0] for column in columns}
    magnitudes: dict[str, MagnitudeRange | None] = {}
    for name, role in roles.items():
        if role == "number":
            magnitudes[name] = MagnitudeRange.from_values(table.parse_numbers(name).numbers)
        elif role == "date":
            magnitudes[name] = None
    return magnitudes


def apply_steps(
    prepared: PreparedTable, steps: Sequence[Step], filter_offset: int
) -> PreparedTable:
    """Add the derived columns of `steps`, and mark the rows that fail one of their filters.

    `filter_offset` is the number of the recipe's filters that precede `steps`.
    """
    if not steps:
        return prepared
    result = evaluate_steps(steps, prepared.table, prepared.recipe.as_of)
    is_first_failure = (prepared.failed_filter_index == 0) & (result.failed_filter_index > 0)
    failed_filter_index = np.where(
        is_first_failure, result.failed_filter_index + filter_offset, prepared.failed_filter_index
    )
    report = replace(
        prepared.step_report,
        diagnostics_by_column=prepared.step_report.diagnostics_by_column | result.diagnostics,
    )
    return replace(
        prepared, table=result.table, failed_filter_index=failed_filter_index, step_report=report
    )
