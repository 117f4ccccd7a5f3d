"""Exports of a segmentation: tables, recipient lists, the workbook, the report and SQL."""

lazy from segmentation.exports.batch_labeling import label_file
lazy from segmentation.exports.mail_tools import (
    MailTool,
    reject_formula_text,
    validate_offers_for_tool,
    write_recipient_list,
)
lazy from segmentation.exports.sql.dialects import DIALECTS
lazy from segmentation.exports.tables import (
    get_output_extension,
    serialize_table,
    write_labeled_table,
)

__all__ = [
    "DIALECTS",
    "MailTool",
    "get_output_extension",
    "label_file",
    "reject_formula_text",
    "serialize_table",
    "validate_offers_for_tool",
    "write_labeled_table",
    "write_recipient_list",
]
