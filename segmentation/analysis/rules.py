"""Readable rules for the segments: their defining rules, or a shallow surrogate decision tree."""

from dataclasses import dataclass

import numpy as np
from sklearn.tree import DecisionTreeClassifier

from segmentation.features.tree_rules import build_design_matrix, build_tree_inputs, extract_leaves
from segmentation.model.segmented import Segmented
from segmentation.orders.forecast import FORECAST_COLUMNS

_TREE_SAMPLE_SIZE = 8_000


@dataclass(frozen=True)
class DecisionRule:
    """A rule that predicts the segment with the number `segment`.

    In the full table, `customer_count` rows match it, and `correct_count` of those are members.
    """

    segment: int
    text: str
    customer_count: int
    correct_count: int


def rules(segmented: Segmented) -> list[DecisionRule]:
    """Return rules that cover every customer exactly once, ordered by segment.

    A segment that is defined by a rule gets that rule. A decision tree approximates the others.
    """
    model = segmented.model
    exact_rules = []
    for segment, size in zip(model.segments, segmented.segment_sizes.tolist(), strict=True):
        if rule := model.get_defining_rule(segment):
            text = rule.name if rule.kind == "response" else model.format_redacted_condition(rule)
            exact_rules.append(DecisionRule(segment.number, text, size, size))
    tree_rules = _fit_surrogate_rules(segmented, [rule.segment for rule in exact_rules])
    return sorted(
        [*exact_rules, *tree_rules], key=lambda rule: (rule.segment, -rule.customer_count)
    )


def _fit_surrogate_rules(segmented: Segmented, excluded_numbers: list[int]) -> list[DecisionRule]:
    """Fit a tree to the segments other than `excluded_numbers`, and return a rule per leaf."""
    model = segmented.model
    inputs = build_tree_inputs(segmented.matrix)
    is_included = segmented.broadcast_to_rows(
        (number not in excluded_numbers for number in model.segment_numbers), fill_value=False
    )
    row_indices = segmented.sample_row_indices(_TREE_SAMPLE_SIZE)
    row_indices = row_indices[is_included[row_indices]]
    if not len(row_indices):
        return []
    if model.recipe.summing:
        # Avoid the forecast columns, because a mail tool does not have them.
        observed_inputs = [
            tree_input for tree_input in inputs if tree_input.feature.name not in FORECAST_COLUMNS
        ]
        inputs = observed_inputs or inputs
    design_matrix = build_design_matrix(inputs, row_indices)
    tree = DecisionTreeClassifier(
        max_leaf_nodes=model.k + 3, min_impurity_decrease=0.15 / (model.k + 5), random_state=0
    ).fit(design_matrix, segmented.segment_indices[row_indices])

    def get_majority_class(node: int) -> int:
        return int(tree.classes_[tree.tree_.value[node].argmax()])

    default_text = "everyone else" if excluded_numbers else "everyone"
    tree_rules = []
    for segment_index, intervals in extract_leaves(tree, design_matrix, get_majority_class):
        is_match = is_included.copy()
        for input_index, (lower_bound, upper_bound) in intervals.items():
            values = inputs[input_index].values
            is_match &= (values > lower_bound) & (values <= upper_bound)
        text = "; ".join(
            inputs[input_index].describe_interval(*interval)
            for input_index, interval in intervals.items()
        )
        is_correct = is_match & (segmented.segment_indices == segment_index)
        tree_rules.append(
            DecisionRule(
                segment=model.segment_numbers[segment_index],
                text=text or default_text,
                customer_count=int(is_match.sum()),
                correct_count=int(np.count_nonzero(is_correct)),
            )
        )
    return tree_rules


def compute_rule_accuracy(decision_rules: list[DecisionRule]) -> float:
    """Return the share of the customers whose segment the rules predict correctly."""
    correct_count = sum(rule.correct_count for rule in decision_rules)
    return correct_count / sum(rule.customer_count for rule in decision_rules)
