"""A model's features in SQL: their values, their scaled dimensions and the notes about them."""

from sqlglot import exp

from segmentation.exports.sql.columns import ColumnReader
from segmentation.exports.sql.operators import (
    build_greatest,
    build_least,
    build_lookup,
    divide_doubles,
    subtract_constant,
)
from segmentation.exports.sql.stages import Stages
from segmentation.features.categorical import CategoryFeature
from segmentation.features.matrix import Feature
from segmentation.features.numeric import NumberFeature
from segmentation.model import notes
from segmentation.parsing.categories import build_level_lookup
from segmentation.parsing.missing_values import MISSING_TOKENS
from segmentation.preprocessing.sql_templates import build_case, build_sql, to_literal
from segmentation.schema.schema import Schema


def read_feature(
    columns: ColumnReader, schema: Schema, feature: Feature, training_day: int | None
) -> exp.Expr:
    """Return the unscaled value that `read_values` gives, or NULL for a blank.

    A date feature's reference day moves by as much as the query's as-of day is after
    `training_day`. With None, it stays.
    """
    if isinstance(feature, CategoryFeature):
        return _read_level_index(columns, schema, feature)
    value = columns.build_value(feature.name, feature.kind)
    if feature.as_of is None:
        return value
    reference_day = to_literal(feature.as_of)
    if training_day is not None:
        reference_day = subtract_constant(columns.build_as_of(), training_day - feature.as_of)
    days_ago = build_sql("$reference - $day", reference=reference_day, day=value)
    return columns.stages.add_column("features", feature.name, days_ago, "days")


def _read_level_index(columns: ColumnReader, schema: Schema, feature: CategoryFeature) -> exp.Expr:
    """Return the index of a row's level, or the level count for a rare or unseen value."""
    key, field = columns.build_value(feature.name, "key"), schema.find_field(feature.name)
    index_by_key = build_level_lookup(
        feature.levels, is_boolean=bool(field and field.format.yes_no)
    )
    branches: list[tuple[exp.Expr, exp.Expr | int]] = [
        (build_sql("$key IN ($blanks)", key=key, blanks=MISSING_TOKENS), exp.null())
    ]
    for index in sorted(set(index_by_key.values())):
        keys = [text for text, key_index in index_by_key.items() if key_index == index]
        branches.append((build_sql("$key IN ($keys)", key=key, keys=keys), index))
    level_index = build_case(branches, feature.dimension_count)
    return columns.stages.add_column("features", feature.name, level_index, "level")


def add_scaled_dimensions(stages: Stages, feature: Feature, value: exp.Expr) -> list[exp.Expr]:
    """Add a column for each dimension, with the operations of `write_scaled_values` in order."""
    if isinstance(feature, NumberFeature):
        return [
            stages.add_column("scaled", feature.name, _scale_number(stages, feature, value), "z")
        ]
    dimensions = []
    for index in range(feature.dimension_count):
        # A blank takes the first level.
        level = build_sql("COALESCE($value, 0)", value=value) if index == 0 else value
        one_hot = build_sql(
            "CAST($z AS DOUBLE)", z=build_lookup(level, [(index, feature.factor)], 0)
        )
        dimensions.append(stages.add_column("scaled", feature.name, one_hot, f"z{index}"))
    return dimensions


def _scale_number(stages: Stages, feature: NumberFeature, value: exp.Expr) -> exp.Expr:
    number, transform = build_sql("COALESCE($x, $fill)", x=value, fill=feature.fill), feature.taming
    if feature.never is not None:
        number = build_case([(number.eq(to_literal(feature.never)), feature.never_as)], number)
    if transform.lowest is not None:
        number = build_greatest([number, transform.lowest], stages.dialect)
    if transform.highest is not None:
        number = build_least([number, transform.highest], stages.dialect)
    if transform.log_unit is not None:
        filled = stages.add_column("filled", feature.name, number, "filled")
        ratio = divide_doubles(build_sql("ABS($x)", x=filled), transform.log_unit)
        number = build_sql("SIGN($x) * LN(1 + $ratio)", x=filled, ratio=ratio)
    centered = subtract_constant(number, feature.centre)
    return build_sql("($x) * $factor", x=centered, factor=feature.factor)


def build_feature_note(feature: Feature, value: exp.Expr) -> exp.Expr:
    """Return the note on a blank or unusual `value` after a separator, or '' if there is none."""
    if isinstance(feature, CategoryFeature):
        is_unusual: exp.Expr = value.eq(feature.dimension_count)
    else:
        measured = value
        if feature.never is not None:
            measured = build_sql("NULLIF($x, $never)", x=value, never=feature.never)
        low, high = feature.usual
        is_unusual = build_sql("$x < $low OR $x > $high", x=measured, low=low, high=high)
    branches = [
        (
            value.is_(exp.null()),
            notes.NOTE_SEPARATOR + notes.format_imputation_note(feature, "blank"),
        ),
        (is_unusual, notes.NOTE_SEPARATOR + notes.format_unusual_value_note(feature)),
    ]
    return build_case(branches, "")
