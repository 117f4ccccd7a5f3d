"""Selection of the customer id column, and detection of values that could identify a person."""

import re
from collections.abc import Iterable

from segmentation.common.errors import Notice
from segmentation.common.formatting import format_count, quote_text
from segmentation.parsing.header_keywords import CUSTOMER_KEYWORDS, EMAIL_KEYWORDS, ID_KEYWORDS
from segmentation.parsing.ids import count_duplicate_ids
from segmentation.schema import roles
from segmentation.schema.column import Column
from segmentation.schema.parsers import EncodedCategories
from segmentation.schema.schema import Field, Schema

# A level with fewer rows than this could identify a customer.
_MIN_LEVEL_ROWS = 2
# In a column of names or addresses, a value in a few rows may be one duplicated customer.
_MIN_LEVEL_ROWS_IF_MOSTLY_UNIQUE = 5
_CONTACT_DETAIL_PATTERN = re.compile(rf"\S@\S+\.\S|{roles.PHONE_PATTERN}")


def find_id_column(schema: Schema) -> str | None:
    """Return the name of the column that is most likely the customer id, or None."""
    return _select_id_column(schema.fields)


def _select_id_column(fields: Iterable[Field]) -> str | None:
    reasons = (*roles.CUSTOMER_ID_REASONS, roles.REASON_USER_CHOICE)
    candidates = [field for field in fields if field.role == "id" and field.reason in reasons]
    return max(candidates, key=_rank_id_field).name if candidates else None


def _rank_id_field(field: Field) -> tuple[bool, ...]:
    """Return a sort key that is highest for the most likely customer id."""
    has_customer_keyword = CUSTOMER_KEYWORDS.matches(field.name)
    has_id_keyword = ID_KEYWORDS.matches(field.name)
    has_both_keywords = has_customer_keyword and has_id_keyword
    return (
        field.reason == roles.REASON_USER_CHOICE,
        has_both_keywords and field.reason != roles.REASON_REPEATED_ID,
        has_both_keywords,
        has_customer_keyword or has_id_keyword,
    )


def list_person_id_columns(schema: Schema, id_column: str | None) -> list[str]:
    """List the columns in which equal values mean the same person.

    These are `id_column`, the most likely id that is not an e-mail address, and all e-mail columns.
    """
    inferred_id = _select_id_column(field for field in schema.fields if not is_email_field(field))
    return [
        field.name
        for field in schema.fields
        if field.name in (id_column, inferred_id) or is_email_field(field)
    ]


def is_email_field(field: Field) -> bool:
    """Return whether `field` holds e-mail addresses, or is an id with an e-mail header."""
    is_email_id = field.role == "id" and EMAIL_KEYWORDS.matches(field.name)
    return is_email_id or field.reason == roles.REASON_EMAILS


def check_duplicate_ids(column: Column) -> list[Notice]:
    """Return a notice if any id occurs in more than one row."""
    id_count = count_duplicate_ids(column.to_strings())
    notice = Notice(
        "features",
        f"Column {quote_text(column.name)} has {format_count(id_count, 'id')} on more than one "
        "row. Each row counts as a customer; if the rows are orders, aggregate them by customer "
        "first.",
        code="duplicate_ids",
        values={"column": column.name, "id_count": id_count},
    )
    return [notice] if id_count else []


def list_non_identifying_levels(categories: EncodedCategories) -> list[int]:
    """Return the indices of the levels that identify nobody, and so may be saved or displayed."""
    row_count = int(categories.counts.sum())
    is_mostly_unique = 2 * len(categories.levels) > max(
        row_count, 2 * _MIN_LEVEL_ROWS_IF_MOSTLY_UNIQUE
    )
    min_rows = _MIN_LEVEL_ROWS_IF_MOSTLY_UNIQUE if is_mostly_unique else _MIN_LEVEL_ROWS
    # The levels are sorted by descending count.
    frequent_levels = categories.levels[: int((categories.counts >= min_rows).sum())]
    return [
        index
        for index, level in enumerate(frequent_levels)
        if not _CONTACT_DETAIL_PATTERN.search(level.label)
    ]
