"""Detection of candidate consent columns, and inference of a contact rule for each."""

import numpy as np

from segmentation.parsing.arrow_strings import has_any_byte
from segmentation.parsing.header_keywords import PROTECTED_ATTRIBUTE_KEYWORDS
from segmentation.parsing.headers import tokenize_header
from segmentation.schema import roles
from segmentation.schema.column import Column, cache_on_instance
from segmentation.schema.consent.headers import (
    ConsentHeaderKind,
    classify_consent_header,
    is_channel_header,
    is_non_email_channel,
    is_notes_header,
    is_unrelated_header,
)
from segmentation.schema.consent.rules import (
    OPT_IN_ALLOWED_VALUES,
    OPT_OUT_ALLOWED_VALUES,
    ContactRule,
)
from segmentation.schema.consent.values import (
    BLANK_VALUE,
    DATE_VALUE,
    NO_CONSENT_VALUES,
    SUBSCRIBED,
    UNSUBSCRIBED,
    encode_consent_values,
    has_consent_values,
    normalize_consent_value,
)
from segmentation.schema.identifiers import is_email_field
from segmentation.schema.table import Table

# The indicator column that a join adds when the second file may be a suppression list.
JOIN_MATCH_COLUMN = "in_second_file"
MAX_CONSENT_VALUES = 8
_BINARY_VALUE_COUNT = 2
# A header with this many words is treated as a question from a form.
_MIN_FORM_QUESTION_WORDS = 5
_OPT_OUT_VALUES = {UNSUBSCRIBED, *NO_CONSENT_VALUES}
_RECOGNIZED_VALUES = {"yes", "no", DATE_VALUE, SUBSCRIBED, *_OPT_OUT_VALUES}


@cache_on_instance
def find_consent_columns(table: Table) -> list[str]:
    """Return the names of the columns whose header or values suggest consent."""
    return [column.name for column in table.columns if _is_consent_candidate(table, column)]


@cache_on_instance
def find_unrecognized_flags(table: Table, *, is_order_log: bool = False) -> list[str]:
    """Return the binary columns with unrecognised headers, if `table` has e-mail addresses.

    No keyword list covers consent in every language, so the user is asked about these. An order
    log has many unrelated flags, so there only a header that is a form's question counts.
    """
    if not any(map(is_email_field, table.infer_schema().fields)):
        return []

    def is_unrecognized_flag(column: Column) -> bool:
        name = column.name
        role, reason = table.resolve_role(column)
        if role != "category" and reason != roles.REASON_CONSTANT:
            return False
        values = _sample_consent_values(column, MAX_CONSENT_VALUES)
        is_boolean = values <= {"yes", "no"} and (
            len(values) > 1 or column.estimate_non_missing_share() < 1
        )
        is_non_ascii_binary = (
            len(values) == _BINARY_VALUE_COUNT and not "".join([name, *values]).isascii()
        )
        if is_order_log:
            return is_boolean and len(tokenize_header(name)) >= _MIN_FORM_QUESTION_WORDS
        is_recognized = is_unrelated_header(name) or PROTECTED_ATTRIBUTE_KEYWORDS.matches(name)
        return bool(values) and (is_boolean or is_non_ascii_binary) and not is_recognized

    consent_columns = find_consent_columns(table)
    return [
        column.name
        for column in table.columns
        if column.name not in consent_columns and is_unrecognized_flag(column)
    ]


def _sample_consent_values(column: Column, max_cells: int) -> set[str]:
    """Return the canonical values of the first `max_cells` unique cells in the column's sample."""
    cells = column.get_sample().unique()[:max_cells].to_pylist()
    return {normalize_consent_value(cell) for cell in cells}


def _is_consent_candidate(table: Table, column: Column) -> bool:
    role, reason = table.resolve_role(column)
    header_kind = classify_consent_header(column.name)
    if reason == roles.REASON_PREVIOUS_EXPORT:
        return False
    if column.name == JOIN_MATCH_COLUMN:
        return True
    if header_kind in (ConsentHeaderKind.OPT_IN, ConsentHeaderKind.OPT_OUT):
        # A header such as "No. calls" reads as an opt-out, but its column is a count.
        return role != "number" or len(column.get_sample().unique()) <= MAX_CONSENT_VALUES
    if header_kind is not ConsentHeaderKind.UNRELATED:
        values = _sample_consent_values(column, MAX_CONSENT_VALUES + 1)
        has_few_values = 0 < len(values) <= MAX_CONSENT_VALUES
        if (
            header_kind is ConsentHeaderKind.AMBIGUOUS
            and values
            and (has_few_values or role != "number")
        ):
            return True
        if header_kind is ConsentHeaderKind.TOPIC and (has_few_values or role == "date"):
            return True
        if has_few_values and role != "number" and values & {"yes", "no"}:
            return True
    if role == "category" and is_channel_header(column.name):
        cells = column.get_sample().unique()[: MAX_CONSENT_VALUES + 1].to_pylist()
        if {cell.strip().lower() for cell in cells} & {"none", "never"}:
            return True
    # An id column can hold free text too, such as a note after an e-mail address.
    is_annotated_id = (
        role == "id" and reason != roles.REASON_UNIQUE and has_any_byte(column.to_strings(), b" ")
    )
    has_text = role in ("category", "text") or is_annotated_id
    return has_text and has_consent_values(column, is_notes=is_notes_header(column.name))


def detect_contact_rules(table: Table, *, is_order_log: bool = False) -> list[ContactRule]:
    """Return a rule for each candidate consent column, with `allowed=None` if it is ambiguous."""
    allowed_by_column = {
        name: infer_allowed_values(table.get_column(name)) for name in find_consent_columns(table)
    }
    # The columns that apply to e-mail, or to all channels.
    general_columns = [name for name in allowed_by_column if not is_non_email_channel(name)]
    has_opt_in = any(allowed_by_column[name] == OPT_IN_ALLOWED_VALUES for name in general_columns)
    rules = []
    for name, allowed in allowed_by_column.items():
        is_opt_in_date = (
            classify_consent_header(name) is ConsentHeaderKind.OPT_IN
            and table.get_column(name).estimate_date_share() == 1
        )
        if has_opt_in and is_opt_in_date:
            continue
        # Whether an SMS opt-out applies depends on the campaign's channel, so the user is asked.
        is_secondary_channel = general_columns and name not in general_columns
        rules.append(ContactRule(name, None if is_secondary_channel else allowed))
    return rules + [
        ContactRule(name, None)
        for name in find_unrecognized_flags(table, is_order_log=is_order_log)
    ]


@cache_on_instance
def infer_allowed_values(column: Column) -> tuple[str, ...] | None:
    """Return the values that allow contact, or None if the header and values are ambiguous."""
    values = set(encode_consent_values(column).canonical_values)
    header_kind = classify_consent_header(column.name)
    non_blank = values - {BLANK_VALUE}
    if non_blank and non_blank <= _OPT_OUT_VALUES and header_kind is not ConsentHeaderKind.OPT_IN:
        # "Declined" under the header "opt_out" may mean that the customer declined to opt out.
        is_unambiguous = header_kind is not ConsentHeaderKind.OPT_OUT or UNSUBSCRIBED in non_blank
        return (BLANK_VALUE, SUBSCRIBED) if is_unambiguous else None
    if header_kind not in (ConsentHeaderKind.OPT_IN, ConsentHeaderKind.OPT_OUT):
        is_status_column = SUBSCRIBED in values and non_blank <= {SUBSCRIBED, *_OPT_OUT_VALUES}
        return (SUBSCRIBED,) if is_status_column else None
    # Among numeric codes such as 1, 2 and 3, a 1 does not have to mean yes.
    if any(value.lstrip("-").isdigit() for value in values):
        return None
    if header_kind is ConsentHeaderKind.OPT_IN:
        if DATE_VALUE in values and SUBSCRIBED not in values:
            return None if BLANK_VALUE in values else (*OPT_IN_ALLOWED_VALUES, DATE_VALUE)
        return OPT_IN_ALLOWED_VALUES
    # Unrecognised values are ambiguous unless the column also has a yes, a no or a blank.
    if non_blank - _RECOGNIZED_VALUES and not values & {"yes", "no", BLANK_VALUE}:
        return None
    return OPT_OUT_ALLOWED_VALUES


def is_rule_inconclusive(rule: ContactRule, column: Column) -> bool:
    """Return whether `rule` allows no value in `column`, and some values are unrecognised."""
    values = encode_consent_values(column)
    is_recognized = np.isin(values.canonical_values, list(_RECOGNIZED_VALUES))
    return (
        bool(rule.allowed) and not rule.get_allowed_mask(values).any() and not is_recognized.all()
    )
