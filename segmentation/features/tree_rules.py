"""Conversion of a fitted decision tree to conditions on the features, in the columns' units."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
lazy from sqlglot import exp

from segmentation.common.arrays import FloatArray, IntArray
from segmentation.features.matrix import Feature, FeatureMatrix
from segmentation.features.numeric import NumberFeature

# Rounding a threshold must move less than this share of the rows across it.
_MAX_MISCLASSIFIED_SHARE = 0.002
_UNBOUNDED = (-np.inf, np.inf)
# The interval (lower, upper] of each input that a leaf depends on, by input index.
LeafBounds = dict[int, tuple[float, float]]


@dataclass(frozen=True, eq=False)
class TreeInput:
    """One input of a tree: an unscaled number, or the 0/1 indicator of level `level_index`."""

    feature: Feature
    imputed_values: FloatArray
    has_blanks: bool
    level_index: int | None = None

    @property
    def values(self) -> FloatArray:
        if self.level_index is None:
            return self.imputed_values
        return (self.imputed_values == self.level_index).astype(np.float64)

    def _includes_blanks(self, lower: float, upper: float) -> bool:
        """Return whether the value imputed for blanks is in (`lower`, `upper`]."""
        if isinstance(self.feature, NumberFeature):
            return lower < self.feature.fill <= upper
        return lower < float(self.level_index == 0) <= upper

    def describe_interval(self, lower: float, upper: float) -> str:
        """Describe the condition `lower < value <= upper` in words."""
        feature = self.feature
        suffix = " (or blank)" if self.has_blanks and self._includes_blanks(lower, upper) else ""
        if isinstance(feature, NumberFeature):
            comparisons = [
                f"{operator} {bound:,.10g}"
                for operator, bound in (("above", lower), ("at most", upper))
                if np.isfinite(bound)
            ]
            return f"{feature.title} {' and '.join(comparisons)}{suffix}"
        level = feature.levels[self.level_index or 0]
        if lower > 0:
            return f"{feature.title} is {level.label}{suffix}"
        other_levels = [other for other in feature.levels if other != level]
        rare_share = feature.shares[-2]
        if len(other_levels) == 1 and not rare_share:
            return f"{feature.title} is {other_levels[0].label}{suffix}"
        return f"{feature.title} is not {level.label}{suffix}"

    def build_condition(self, lower: float, upper: float) -> str:
        """Return `lower < value <= upper` as SQL. NULL is treated as the imputed value."""
        feature = self.feature
        column_sql = exp.column(feature.name, quoted=True).sql()
        if isinstance(feature, NumberFeature):
            value_sql = column_sql if feature.as_of is None else f"days_since({column_sql})"
            comparisons = [
                f"{value_sql} {operator} {bound:.15g}"
                for operator, bound in ((">", lower), ("<=", upper))
                if np.isfinite(bound)
            ]
        else:
            label_sql = exp.Literal.string(feature.levels[self.level_index or 0].label).sql()
            comparisons = [f"{column_sql} {'=' if lower > 0 else '<>'} {label_sql}"]
        if self._includes_blanks(lower, upper):
            return f"({' AND '.join(comparisons)} OR {column_sql} IS NULL)"
        if "<>" in comparisons[0]:
            comparisons.append(f"{column_sql} IS NOT NULL")
        return " AND ".join(comparisons)


def build_tree_inputs(matrix: FeatureMatrix) -> list[TreeInput]:
    """Return one input per numeric feature, and one per level of each category feature."""
    inputs = []
    for feature, column in zip(matrix.features, matrix.columns, strict=True):
        values = column.numbers
        has_blanks = column.parsed.has_missing
        if isinstance(feature, NumberFeature):
            imputed = np.nan_to_num(values, nan=feature.fill) if has_blanks else values
            inputs.append(TreeInput(feature, imputed, has_blanks))
        else:
            imputed = np.nan_to_num(values)
            inputs += [
                TreeInput(feature, imputed, has_blanks, level_index)
                for level_index in range(feature.dimension_count)
            ]
    return inputs


def build_design_matrix(inputs: Sequence[TreeInput], row_indices: IntArray) -> FloatArray:
    """Return an array of shape (rows, inputs), clipped to fit the float32 that trees use."""
    columns = [
        replace(tree_input, imputed_values=tree_input.imputed_values[row_indices]).values
        for tree_input in inputs
    ]
    return np.column_stack(columns).clip(-1e30, 1e30)


def extract_leaves[Prediction: Hashable](
    tree: Any, design_matrix: FloatArray, get_prediction: Callable[[int], Prediction]
) -> list[tuple[Prediction, LeafBounds]]:
    """Return the prediction and the rounded bounds of each leaf of a scikit-learn `tree`.

    `design_matrix` is the tree's training data. `get_prediction` takes a node index.
    """
    nodes = tree.tree_

    def collect_leaves(node: int, bounds: LeafBounds) -> list[tuple[Prediction, LeafBounds]]:
        if nodes.children_left[node] < 0:
            return [(get_prediction(node), bounds)]
        input_index = int(nodes.feature[node])
        threshold = _round_threshold(float(nodes.threshold[node]), design_matrix[:, input_index])
        lower, upper = bounds.get(input_index, _UNBOUNDED)
        left_bounds = bounds | {input_index: (lower, min(threshold, upper))}
        right_bounds = bounds | {input_index: (max(threshold, lower), upper)}
        leaves = collect_leaves(nodes.children_left[node], left_bounds)
        leaves += collect_leaves(nodes.children_right[node], right_bounds)
        predictions = {prediction for prediction, _ in leaves}
        # Prune a split whose leaves all have the same prediction.
        return leaves if len(predictions) > 1 else [(predictions.pop(), bounds)]

    return collect_leaves(0, {})


def _round_threshold(threshold: float, values: FloatArray) -> float:
    """Round `threshold` to the fewest significant digits that split `values` almost identically."""
    is_below = values <= threshold
    for digit_count in range(2, 12):
        rounded = float(f"{threshold:.{digit_count}g}")
        if np.mean((values <= rounded) != is_below) < _MAX_MISCLASSIFIED_SHARE:
            return rounded
    return threshold
