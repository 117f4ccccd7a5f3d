"""Validation of the feature columns, and resolution of their roles and weights."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from segmentation.common.errors import Notice, SegmentationError
from segmentation.common.formatting import format_list, quote_text
from segmentation.parsing.headers import require_column_indices
from segmentation.schema import roles
from segmentation.schema.schema import Field, Role
from segmentation.schema.table import Table

MAX_FEATURES = 500
_REASON_USED_AS_FEATURE = "used as a feature"


@dataclass(frozen=True)
class FeatureSelection:
    """The selected features' `weights` by column name, and the notices about the selection.

    In `table`, each selected column has the role number, date or category.
    """

    table: Table
    weights: dict[str, float]
    notices: list[Notice]


def is_excluded_by_user(field: Field) -> bool:
    """Return whether the user set the role of `field` to id or text."""
    return field.role in ("id", "text") and field.reason == roles.REASON_USER_CHOICE


def select_features(
    table: Table, names: Sequence[str] | None, get_default_weights: Callable[[], dict[str, float]]
) -> FeatureSelection:
    """Select the columns in `names` as features, or the default ones if `names` is None."""
    fields = table.infer_schema().fields
    notices = []
    weights = {}
    if names is None:
        weights = get_default_weights()
        if not weights:
            descriptions = [f"{quote_text(field.name)} ({field.reason})" for field in fields]
            raise SegmentationError(
                "No column holds numbers to segment on. "
                f"The columns are {format_list(descriptions)}. "
                "Choose the features yourself, or check how the file was read.",
                code="no_default_features",
                values={"columns": [field.name for field in fields]},
            )
        names = list(weights)
        partly_numeric_names = [
            field.name for field in fields if field.reason == roles.REASON_PARTLY_NUMERIC
        ]
        if partly_numeric_names:
            notices.append(
                Notice(
                    "reading",
                    "Not used, as many cells cannot be read as numbers: "
                    f"{format_list(map(quote_text, partly_numeric_names))}. "
                    "Check the cells, and the file's encoding.",
                    code="partly_numeric_columns",
                    values={"columns": partly_numeric_names},
                )
            )

    column_indices = dict.fromkeys(require_column_indices(table.column_names, names))
    requested = [fields[index] for index in column_indices]
    selected = [field for field in requested if not is_excluded_by_user(field)]
    excluded_names = [field.name for field in requested if is_excluded_by_user(field)]
    exclusion_message = (
        "No longer used, as their role is set to id or text: "
        f"{format_list(map(quote_text, excluded_names))}."
    )
    if not 0 < len(selected) <= MAX_FEATURES:
        message = f"Choose between 1 and {MAX_FEATURES} columns as features, not {len(selected):,}."
        raise SegmentationError(
            f"{exclusion_message} {message}" if excluded_names else message,
            code="invalid_feature_count",
            values={
                "feature_count": len(selected),
                "limit": MAX_FEATURES,
                "excluded_columns": excluded_names,
            },
        )
    if excluded_names:
        notices.append(
            Notice(
                "features",
                exclusion_message,
                code="features_excluded_by_role",
                values={"columns": excluded_names},
            )
        )
    changed_roles = {
        field.name: role
        for field in selected
        if (role := _resolve_feature_role(table, field)) != field.role
    }
    return FeatureSelection(
        table.with_roles(changed_roles, _REASON_USED_AS_FEATURE),
        {field.name: weights.get(field.name, 1.0) for field in selected},
        notices,
    )


def _resolve_feature_role(table: Table, field: Field) -> Role:
    """Return the role that `field` has when it is used as a feature."""
    if field.reason == roles.REASON_SMALL_CODES:
        has_numeric_columns = any(other.role == "number" for other in table.infer_schema().fields)
        return field.role if has_numeric_columns else "number"
    if field.role not in ("id", "text"):
        return field.role
    # The user requested this id or text column by name, so its values determine the role.
    is_numeric = table.get_column(field.name).estimate_number_share() >= roles.MINORITY_SHARE
    if is_numeric or field.reason in (roles.REASON_EMPTY, roles.REASON_PARTLY_NUMERIC):
        return "number"
    return "category"
