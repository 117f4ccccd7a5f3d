"""Selection of the predictor columns for an outcome or response model."""

from collections.abc import Collection

from segmentation.features.categorical import MAX_LEVELS
from segmentation.features.exclusions import find_non_feature_columns
from segmentation.features.selection import MAX_FEATURES
from segmentation.parsing.header_keywords import (
    CHURN_KEYWORDS,
    OUTCOME_KEYWORDS,
    PROTECTED_ATTRIBUTE_KEYWORDS,
)
from segmentation.schema.consent.detection import find_consent_columns
from segmentation.schema.identifiers import list_non_identifying_levels
from segmentation.schema.schema import Field
from segmentation.schema.table import Table


def select_predictors(
    table: Table, excluded_columns: Collection[str], *, is_experiment: bool = False
) -> list[str]:
    """Return the numeric and category columns that describe a customer before the outcome.

    Protected attributes and consent columns are excluded, as they are from the default features.
    """
    excluded_names = {
        *excluded_columns,
        *find_non_feature_columns(table, is_experiment=is_experiment),
        *find_consent_columns(table),
    }

    def is_predictor(field: Field) -> bool:
        column = table.get_column(field.name)
        if field.name in excluded_names or not column.has_multiple_values():
            return False
        if CHURN_KEYWORDS.matches(field.name):
            return False
        if field.role != "category":
            return field.role == "number"
        if OUTCOME_KEYWORDS.matches(field.name) or PROTECTED_ATTRIBUTE_KEYWORDS.matches(field.name):
            return False
        return 1 < len(list_non_identifying_levels(column.encode_categories())) <= MAX_LEVELS

    names = [field.name for field in table.infer_schema().fields if is_predictor(field)]
    return names[:MAX_FEATURES]
