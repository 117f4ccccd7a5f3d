"""Inputs that build a SQL condition or formula from presets, so that users need not type SQL.

Each takes `tables_by_column`, which maps the selectable column names to the table that has them,
and `initial_expression`, which is the expression being edited, or "" for a new one.
"""

from collections.abc import Iterable

import streamlit as st

from segmentation.preprocessing import (
    FILTER_TEMPLATES,
    FORMULA_ARITIES,
    StepPreset,
    localize_filter_value,
    match_preset,
    normalize_filter_values,
)
from segmentation.schema import Column, Table

_RAW_SQL_OPTION = "As typed"
# Values beyond this limit are not listed, but can still be typed.
_MAX_LISTED_VALUES = 10_000


def render_condition_input(
    tables_by_column: dict[str, Table], initial_expression: str, key: str
) -> str:
    """Render the inputs of a condition on one column. Return its SQL, or "" while incomplete."""
    column_container = st.container()
    operation, preset = _select_operation("Test", FILTER_TEMPLATES, initial_expression, key)
    if operation == _RAW_SQL_OPTION:
        return _render_sql_input(initial_expression, key)
    column_names = list(tables_by_column)
    preset_columns = _get_preset_columns(preset, tables_by_column)
    default_index = column_names.index(preset_columns[0]) if preset_columns else 0
    column_name = column_container.selectbox(
        "Column", column_names, default_index, key=f"{key} column"
    )
    table = tables_by_column[column_name]
    preset_values = preset.values if preset else ()
    initial_values = tuple(
        localize_filter_value(table, column_name, value) for value in preset_values
    )
    values = _render_operand_input(table.get_column(column_name), operation, initial_values, key)
    if values is None:
        return ""
    # The operand of a substring test stays as typed.
    if "contain" not in operation:
        values = normalize_filter_values(table, column_name, values)
    return StepPreset(operation, (column_name,), values).expression


def render_formula_input(
    tables_by_column: dict[str, Table], initial_expression: str, key: str
) -> str:
    """Render the inputs of a derived column's formula. Return its SQL, or "" while incomplete."""
    operation, preset = _select_operation("Worked out as", FORMULA_ARITIES, initial_expression, key)
    if operation == _RAW_SQL_OPTION:
        return _render_sql_input(initial_expression, key)
    min_operands, max_operands = FORMULA_ARITIES[operation]
    operands = st.multiselect(
        "Columns",
        list(tables_by_column),
        default=_get_preset_columns(preset, tables_by_column)[:max_operands],
        max_selections=max_operands,
        key=f"{key} {operation}",
    )
    if len(operands) < min_operands:
        return ""
    return StepPreset(operation, tuple(operands)).expression


def _select_operation(
    label: str, operations: Iterable[str], initial_expression: str, key: str
) -> tuple[str, StepPreset | None]:
    """Return the selected operation, and the preset that matches `initial_expression`, if any."""
    options = [*operations, _RAW_SQL_OPTION]
    preset = match_preset(initial_expression) if initial_expression else None
    if preset and preset.operation in options:
        default_operation = preset.operation
    elif initial_expression:
        default_operation = _RAW_SQL_OPTION
    else:
        default_operation = options[0]
    operation = st.selectbox(label, options, options.index(default_operation), key=f"{key} how")
    return operation, preset


def _get_preset_columns(preset: StepPreset | None, tables_by_column: dict[str, Table]) -> list[str]:
    """Return the columns of `preset` that still exist."""
    return [name for name in preset.columns if name in tables_by_column] if preset else []


def _render_sql_input(initial_expression: str, key: str) -> str:
    return st.text_input("Written as in SQL", initial_expression, key=f"{key} text")


def _render_operand_input(
    column: Column, operation: str, initial_values: tuple[str, ...], key: str
) -> tuple[str, ...] | None:
    """Return the values that `operation` compares `column` with, or None while incomplete."""
    if operation in ("is filled in", "is blank"):
        return ()
    if operation in ("is", "is not"):
        unique_values = column.encode_strings().unique_values[:_MAX_LISTED_VALUES].to_pylist()
        non_blank_values = sorted(value for value in unique_values if value)
        selected_values = st.multiselect(
            "Values",
            list(dict.fromkeys([*initial_values, *non_blank_values])),
            default=initial_values,
            accept_new_options=True,
            key=f"{key} values {column.name}",
        )
        return tuple(selected_values) or None
    sample_values = column.get_sample()[:1].to_pylist()
    example = sample_values[0][:40] if sample_values else ""
    value = st.text_input(
        "Value",
        initial_values[0] if initial_values else "",
        placeholder=f"such as {example}",
        key=f"{key} value",
    )
    return (value,) if value else None
