"""A binary outcome, such as churn, and the stored model that predicts its likelihood."""

from dataclasses import dataclass

import numpy as np
lazy from scipy.special import expit

from segmentation.common.arrays import FloatArray, IntArray, split_into_blocks
from segmentation.common.errors import SegmentationError
from segmentation.common.formatting import quote_text
from segmentation.features.matrix import Feature, read_feature_matrix
from segmentation.parsing.booleans import FALSE_TOKENS, TRUE_TOKENS
from segmentation.parsing.categories import normalize_lookup_strings
from segmentation.parsing.header_keywords import CHURN_FLAG_KEYWORDS, RETENTION_FLAG_KEYWORDS
from segmentation.schema.column import Column
from segmentation.schema.consent.rules import ContactRule
from segmentation.schema.consent.values import BLANK_VALUE, normalize_consent_value
from segmentation.schema.table import Table

LIKELIHOOD_DECIMALS = 3
_BLOCK_ROW_COUNT = 16_384
_BINARY_LEVEL_COUNT = 2


def is_binary_column(column: Column) -> bool:
    """Return whether `column` has exactly two distinct non-blank values."""
    return len(column.encode_categories().levels) == _BINARY_LEVEL_COUNT


def is_true_label(label: str) -> bool:
    """Return whether `label` is a spelling of true, such as "yes"."""
    return normalize_lookup_strings([label])[0] in TRUE_TOKENS


@dataclass(frozen=True)
class OutcomeEvent:
    """A binary outcome in `column`. `label` is the positive class and `opposite` the negative."""

    column: str
    label: str
    opposite: str

    @classmethod
    def from_column(cls, column: Column) -> OutcomeEvent:
        """Choose the positive class: the value that means true or churned, or else the rarer."""
        levels = column.encode_categories().levels
        if not is_binary_column(column):
            raise SegmentationError(
                f"An outcome must have two values, such as yes and no; {quote_text(column.name)} "
                f"has {len(levels):,}.",
                code="outcome_not_binary",
                values={"column": column.name, "value_count": len(levels)},
            )
        majority, minority = levels
        if (
            majority.key in TRUE_TOKENS
            or minority.key in FALSE_TOKENS
            or CHURN_FLAG_KEYWORDS.matches(majority.label)
        ):
            return cls(column.name, majority.label, minority.label)
        return cls(column.name, minority.label, majority.label)

    @property
    def description(self) -> str:
        return f"{self.column} {self.label}"

    @property
    def is_churn(self) -> bool:
        """Whether the positive class means that the customer has left."""
        if is_true_label(self.label):
            return CHURN_FLAG_KEYWORDS.matches(self.column)
        if CHURN_FLAG_KEYWORDS.matches(self.opposite):
            return False
        return CHURN_FLAG_KEYWORDS.matches(self.label)

    @property
    def is_retention(self) -> bool:
        """Whether the positive class means that the customer has stayed."""
        return is_true_label(self.label) and RETENTION_FLAG_KEYWORDS.matches(self.column)

    def encode_target(self, column: Column) -> FloatArray:
        """Return 1 for the positive class, 0 for the negative class, and NaN for any other cell."""
        categories = column.encode_categories()
        target_by_value = {
            normalize_consent_value(self.label): 1.0,
            normalize_consent_value(self.opposite): 0.0,
        }
        level_targets = [
            target_by_value.get(normalize_consent_value(level.label), np.nan)
            for level in categories.levels
        ]
        return np.array([*level_targets, np.nan])[categories.codes]

    @property
    def contact_rules(self) -> tuple[ContactRule, ...]:
        """A rule that suppresses churned customers, if the outcome is churn or retention.

        A table without the column is taken to hold only active customers.
        """
        if not (self.is_churn or self.is_retention):
            return ()
        active_label = self.opposite if self.is_churn else self.label
        allowed_values = (normalize_consent_value(active_label), BLANK_VALUE)
        return (ContactRule(self.column, allowed_values, "allow"),)


@dataclass(frozen=True)
class OutcomeModel:
    """A logistic regression. `slopes` has a coefficient per dimension of the scaled `inputs`."""

    event: OutcomeEvent
    inputs: tuple[Feature, ...]
    slopes: tuple[float, ...]
    intercept: float
    # The cross-validated ROC AUC.
    auc: float
    # Descriptions of the strongest predictors, with their outcome rates.
    drivers: tuple[str, ...]

    def __post_init__(self) -> None:
        dimension_count = sum(feature.dimension_count for feature in self.inputs)
        if len(self.slopes) != dimension_count:
            raise ValueError(
                f"slopes has {len(self.slopes)} values, but inputs need {dimension_count}"
            )

    @property
    def summary_text(self) -> str:
        """The model's AUC and strongest predictors, for display."""
        text = (
            f"AUC: {self.auc:.0%}. That is how often a customer with {self.event.description} "
            "gets a higher likelihood than one without."
        )
        return f"{text} Strongest predictors: {'; '.join(self.drivers)}." if self.drivers else text

    def find_missing_inputs(self, table: Table) -> list[str]:
        """Return the names of the input columns that `table` lacks."""
        return [feature.name for feature in self.inputs if not table.has_column(feature.name)]

    def predict_likelihood(self, table: Table, row_indices: IntArray | None = None) -> FloatArray:
        """Return the probability of the positive class for `row_indices`, or for every row.

        The result is all NaN if `table` lacks an input column.
        """
        if row_indices is None:
            row_indices = np.arange(len(table))
        if self.find_missing_inputs(table):
            return np.full(len(row_indices), np.nan)
        matrix = read_feature_matrix(self.inputs, table, None)
        for column in matrix.columns:
            column.diagnostics.validate_parse_rate()
        scores = [
            matrix.scale_rows(row_indices[block]) @ self.slopes
            for block in split_into_blocks(len(row_indices), _BLOCK_ROW_COUNT)
        ]
        return np.asarray(expit(np.concatenate(scores) + self.intercept).round(LIKELIHOOD_DECIMALS))
