"""Preprocessing of an input table into customers: aggregation, joins, filters and formulas."""

lazy from segmentation.preprocessing.preparation import add_stage_column
lazy from segmentation.preprocessing.prepared_table import PreparedTable
lazy from segmentation.preprocessing.presets import (
    FILTER_TEMPLATES,
    FORMULA_ARITIES,
    StepPreset,
    localize_filter_value,
    match_preset,
    normalize_filter_values,
)
lazy from segmentation.preprocessing.recipe import Step
lazy from segmentation.preprocessing.steps import find_input_columns

__all__ = [
    "FILTER_TEMPLATES",
    "FORMULA_ARITIES",
    "PreparedTable",
    "Step",
    "StepPreset",
    "add_stage_column",
    "find_input_columns",
    "localize_filter_value",
    "match_preset",
    "normalize_filter_values",
]
