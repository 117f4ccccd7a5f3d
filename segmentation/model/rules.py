"""A model's ordered segment rules.

Each row belongs to the first rule that it matches. K-means clusters the rows that match none.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from segmentation.common.arrays import IntArray
from segmentation.orders.stages import HIGH_SPEND_QUANTILE, LAPSED_STAGES
from segmentation.preprocessing.prepared_table import PreparedTable

MAX_RULES = 30
_LAPSED_NAME = "lapsed"
_LAPSED_BIG_SPENDERS_NAME = "lapsed big spenders"
_MIN_BIG_SPENDER_COUNT = 10
_MIN_BIG_SPENDER_SHARE = 0.005


@dataclass(frozen=True)
class SegmentRule:
    """A named SQL condition that selects customers.

    An "own" rule is the user's, and a "response" rule is learned from an experiment. Each defines
    one segment. The customers of a lifecycle "stage" rule may be clustered into several.
    """

    kind: Literal["own", "response", "stage"]
    name: str
    condition: str

    @property
    def key(self) -> str:
        """The identifier that `Segment.rule` refers to. It is stable across refits."""
        return f"{self.kind}: {self.name}"

    @property
    def is_single_segment(self) -> bool:
        return self.kind != "stage"


def list_rule_keys(rules: Sequence[SegmentRule]) -> list[str]:
    """Return the key for each rule index. The last, "", is for the rows that match no rule."""
    return [*(rule.key for rule in rules), ""]


def get_stage_key(rule_key: str) -> str:
    """Return the key of the stage that contains a rule: lapsed big spenders count as lapsed."""
    if rule_key == f"stage: {_LAPSED_BIG_SPENDERS_NAME}":
        return f"stage: {_LAPSED_NAME}"
    return rule_key


def build_user_rules(conditions: Mapping[str, str]) -> tuple[SegmentRule, ...]:
    """Build the user's rules from a mapping of segment name to condition."""
    return tuple(
        SegmentRule("own", name.strip(), condition) for name, condition in conditions.items()
    )


def compute_rule_indices(rules: Sequence[SegmentRule], prepared: PreparedTable) -> IntArray:
    """Return the index of the first rule that each row matches, or `len(rules)` if none does."""
    return prepared.match_first_condition(tuple(rule.condition for rule in rules))


def build_stage_rules(
    prepared: PreparedTable, row_indices: IntArray, k: int
) -> tuple[SegmentRule, ...]:
    """Build the rules that separate the lifecycle stages of `row_indices`, as far as `k` allows.

    They select lapsed big spenders, other lapsed customers and customers with no order. Active
    customers match no rule.
    """
    aggregation = prepared.recipe.summing
    assert aggregation is not None
    assert aggregation.stage is not None
    stage_column = str(aggregation.stage.name)
    lapsed_rule = SegmentRule("stage", _LAPSED_NAME, f"{stage_column} IN {LAPSED_STAGES}")
    no_order_rule = SegmentRule("stage", "no order", f"{stage_column} = 'no order'")
    rule_indices = compute_rule_indices([lapsed_rule, no_order_rule], prepared)[row_indices]
    lapsed_count, no_order_count, active_count = np.bincount(rule_indices, minlength=3)
    rules = [
        rule
        for rule, count in [(lapsed_rule, lapsed_count), (no_order_rule, no_order_count)]
        if count
    ]

    spend = prepared.table.parse_numbers("total_spend").numbers[row_indices]
    # Round to three significant digits, so that the threshold is easy to enter in a mail tool.
    spend_threshold = float(f"{np.nanquantile(spend, HIGH_SPEND_QUANTILE):.3g}")
    big_spender_count = np.count_nonzero((rule_indices == 0) & (spend >= spend_threshold))
    min_count = max(_MIN_BIG_SPENDER_COUNT, _MIN_BIG_SPENDER_SHARE * len(row_indices))
    # Reserve one segment for the active customers.
    max_rules = k - 1 if active_count else k
    if (
        min_count <= big_spender_count < lapsed_count
        and spend_threshold > np.nanmedian(spend)
        and len(rules) < max_rules - 1
    ):
        condition = f"{lapsed_rule.condition} AND total_spend >= {spend_threshold:.15g}"
        rules.insert(0, SegmentRule("stage", _LAPSED_BIG_SPENDERS_NAME, condition))
    return tuple(rules[:max_rules]) if k > 1 else ()
