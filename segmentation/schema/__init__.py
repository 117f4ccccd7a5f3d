"""Schema inference: the role and format of each column, and its parsed values."""

lazy from segmentation.schema.column import Column
lazy from segmentation.schema.consent.rules import get_default_allowed_values
lazy from segmentation.schema.consent.values import ANY_VALUE, NO_OPT_OUT_VALUE
lazy from segmentation.schema.orders.log_mapping import EXCLUDED_EFFECTS, StatusRule
lazy from segmentation.schema.orders.recognition import is_likely_order_log
lazy from segmentation.schema.parsers import parse_number_input
lazy from segmentation.schema.schema import ROLES
lazy from segmentation.schema.table import Table

__all__ = [
    "ANY_VALUE",
    "EXCLUDED_EFFECTS",
    "NO_OPT_OUT_VALUE",
    "ROLES",
    "Column",
    "StatusRule",
    "Table",
    "get_default_allowed_values",
    "is_likely_order_log",
    "parse_number_input",
]
