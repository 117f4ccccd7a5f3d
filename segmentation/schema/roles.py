"""Inference of a column's role from its header and values: id, number, category, date or text."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from segmentation.common.arrays import FloatArray
from segmentation.parsing.arrow_strings import compute_match_share
from segmentation.parsing.header_keywords import (
    CATEGORY_KEYWORDS,
    CODE_KEYWORDS,
    CONTACT_DETAIL_KEYWORDS,
    CUSTOMER_KEYWORDS,
    DATE_KEYWORDS,
    ID_KEYWORDS,
    MEASURE_KEYWORDS,
    ORDER_KEYWORDS,
    POSTCODE_KEYWORDS,
    REFERRAL_KEYWORDS,
)
from segmentation.parsing.headers import tokenize_header
from segmentation.parsing.ids import strip_case_and_zeros
from segmentation.schema.column import Column, cache_on_instance
from segmentation.schema.schema import Role

# A role and its reason. Reasons are stored in saved models and compared, so their text is fixed.
InferredRole = tuple[Role, str]

REASON_USER_CHOICE = "your choice"
REASON_PREVIOUS_EXPORT = "added by an earlier export"
REASON_MEASUREMENT = "measured numbers"
REASON_SMALL_CODES = "a few small whole numbers, taken for codes"
REASON_UNIQUE = "different in every row"
REASON_ID_HEADER = "named like an id"
REASON_REPEATED_ID = "named like an id, and repeats"
REASON_EMAILS = "e-mail addresses"
REASON_CUSTOMER_REFERENCE = "other customers' ids"
REASON_ROW_NUMBERS = "row numbers"
REASON_EMPTY = "empty"
REASON_CONSTANT = "the same in every row"
REASON_PARTLY_NUMERIC = "numbers, but many cannot be read"
_REASON_CONTACT_DETAILS = "postcodes or phone numbers"
_REASON_CODE_HEADER = "numbers named like codes"
# A role with one of these reasons describes one file only, and is inferred again for the next.
FILE_SPECIFIC_REASONS = (
    REASON_EMPTY,
    REASON_CONSTANT,
    REASON_PARTLY_NUMERIC,
    REASON_PREVIOUS_EXPORT,
    "",
)
# A column with one of these reasons may be the customer id.
CUSTOMER_ID_REASONS = (REASON_UNIQUE, REASON_ID_HEADER, REASON_REPEATED_ID, REASON_EMAILS)

# Shares of a column's non-missing cells.
MINORITY_SHARE = 0.3
MAJORITY_SHARE = 0.5
CLEAR_MAJORITY_SHARE = 0.6
HIGH_SHARE = 0.9
VERY_HIGH_SHARE = 0.95
MIN_UNIQUE_ID_SHARE = 0.98
MIN_UNIFORM_LENGTH_SHARE = 0.99
_MIN_LEADING_ZERO_SHARE = 0.02
_MIN_UNROUNDED_SHARE = 0.7

# Counts of unique values.
_RATING_SCALE_LEVELS = 5
_MAX_BALANCED_CODE_LEVELS = 9  # For codes that are about equally frequent.
_MAX_CATEGORY_LEVELS = 20
_MAX_NAMED_CODE_LEVELS = 60  # For a header with a code or category keyword.

# Counts of rows.
_MIN_ROWS_FOR_VALUE_PATTERN = 10
_MIN_ROWS_FOR_DISTRIBUTION = 20
_MIN_ROWS_PER_CODE = 4
_MIN_UNNAMED_SEQUENCE_ROWS = 3  # To detect row numbers under a blank header.
_MIN_NAMED_SEQUENCE_ROWS = 8  # To detect them under any other header.
_NUMERIC_DATE_SAMPLE_SIZE = 50

# Counts of digits.
_MIN_CODE_DIGITS = 4  # The length of the shortest postcodes.
_COMMON_POSTCODE_DIGITS = (5, 6)
_MIN_ACCOUNT_NUMBER_DIGITS = 7
_MAX_MEASUREMENT_DIGITS = 8

# Unique values are an id if random draws from their range would collide more often than this.
_MIN_EXPECTED_COLLISIONS = 10
# The largest mean gap between consecutive values of a sequential id.
_MAX_ID_STEP = 10
_MIN_DISTINCTIVE_ID = 1_000

PHONE_PATTERN = r"^(?:\+\d[\d\s().-]{7,}|\(?\d{2,4}\)?[\s.-]\d{3,4}[\s.-]\d{4})$"
# The domain needs a dot before a letter: "t@0" and "2@1.50" are not e-mail addresses.
EMAIL_PATTERN = r"^[^\s@]+@[^\s@]+\.\pL[^\s@]*$"
_ROW_NUMBER_HEADER_PATTERN = re.compile(
    r"|column|unnamed|index|idx|level|row( ?(number|num|no|id))?|(sl|sr|s) no|x"
)
_ID_COMPOUND_PATTERN = re.compile(r"[a-z]{3,}id")
_NON_ID_SUFFIX_PATTERN = re.compile(
    r"(?:aid|oid|uid|valid|solid|rapid|brid|grid|drid|covid|acid|humid|bid)$"
)
# No whitespace, and at least one digit or "@".
_ID_VALUE_PATTERN = r"^\S*[\d@]\S*$"
_INTEGER_PATTERN = r"^\d+(?:[.,]0+|[.,]?\d*[eE]\+?\d+)?$"
_AFFIXED_NUMBER_PATTERN = r"^\D{1,3}\d[\d.,\s]*$|^\d[\d.,\s]*\D{1,3}$"
_COMPACT_DATE_PATTERN = r"^(?:19|20)\d{6}$"
_COMPACT_OR_SERIAL_DATE_PATTERN = r"^(?:(?:19|20)\d{6}|[2-5]\d{4}(?:[.,]\d+)?)$"


@cache_on_instance
def infer_role(column: Column, *, is_first_column: bool) -> InferredRole:
    """Return the inferred role of `column`, and the reason for it."""
    role, reason = _infer_base_role(column, is_first_column)
    # Row numbers get their own reason, because they do not identify a customer across files.
    if role == "id" and _is_row_number_column(column):
        return role, REASON_ROW_NUMBERS
    return role, reason


def is_id_reference(column: Column, id_column: Column) -> bool:
    """Return whether `column` refers to the ids in `id_column`, as "referred by" does."""
    unique_values = pc.unique(column.get_sample())
    has_referral_header = REFERRAL_KEYWORDS.matches(column.name)
    has_numeric_ids = id_column.estimate_number_share() >= CLEAR_MAJORITY_SHARE
    if column.estimate_number_share() >= CLEAR_MAJORITY_SHARE:
        references = column.parse_sample_numbers()
        references = references[references > 0]
        if not has_numeric_ids or len(unique_values) < _RATING_SCALE_LEVELS or not len(references):
            return False
        # If ids start at 1, any small integer matches one by chance.
        min_id = np.nanmin(id_column.parse_sample_numbers())
        is_in_id_range = min_id >= _MIN_DISTINCTIVE_ID and references.min() >= min_id * HIGH_SHARE
        if not (has_referral_header or is_in_id_range) or (references != references.round()).any():
            return False
        ids = id_column.parse_numbers(".", "").values
        return bool(np.isin(references, ids).mean() >= VERY_HIGH_SHARE)
    if not has_referral_header:
        unique_values = unique_values.filter(
            pc.match_substring_regex(unique_values, _ID_VALUE_PATTERN)
        )
    if not len(unique_values) or (not has_referral_header and has_numeric_ids):
        return False
    is_referenced = pc.is_in(
        strip_case_and_zeros(id_column.normalize_ids()), strip_case_and_zeros(unique_values)
    )
    return bool(pc.any(is_referenced).as_py())


def _is_row_number_column(column: Column) -> bool:
    """Return whether both the header and the range of the values suggest row numbers."""
    return bool(
        _ROW_NUMBER_HEADER_PATTERN.fullmatch(" ".join(tokenize_header(column.name)))
        and column.estimate_number_share() == 1
        and np.nanmax(column.parse_sample_numbers()) <= _MAX_ID_STEP * len(column)
    )


def _infer_base_role(column: Column, is_first_column: bool) -> InferredRole:
    sample = column.get_sample()
    if not len(sample):
        return "text", REASON_EMPTY
    if not column.has_multiple_values():
        return "text", REASON_CONSTANT
    if column.has_date_type or _has_dates(column):
        return "date", "dates"
    if compute_match_share(sample, EMAIL_PATTERN) > MAJORITY_SHARE:
        return "id", REASON_EMAILS
    if compute_match_share(sample, PHONE_PATTERN) > MAJORITY_SHARE:
        return "id", "phone numbers"
    number_share = column.estimate_number_share()
    if number_share >= CLEAR_MAJORITY_SHARE:
        return _infer_numeric_role(column, is_first_column)
    unique_count = len(pc.unique(pc.utf8_lower(sample)))
    if CONTACT_DETAIL_KEYWORDS.matches(column.name) and unique_count > _MAX_CATEGORY_LEVELS:
        return "id", _REASON_CONTACT_DETAILS
    if is_id_header(column.name) and unique_count > min(_MAX_CATEGORY_LEVELS, len(sample) / 2):
        is_mostly_unique = unique_count > HIGH_SHARE * len(sample)
        return "id", REASON_ID_HEADER if is_mostly_unique else REASON_REPEATED_ID
    max_levels = max(len(sample) / 2, min(len(sample) - 1, _RATING_SCALE_LEVELS))
    if number_share < MINORITY_SHARE and unique_count <= max_levels:
        return "category", "words that repeat"
    if _has_garbled_amounts(column):
        return "text", REASON_PARTLY_NUMERIC
    is_unique = unique_count > VERY_HIGH_SHARE * len(sample)
    if is_unique and compute_match_share(sample, _ID_VALUE_PATTERN) > HIGH_SHARE:
        return "id", REASON_UNIQUE
    return "text", REASON_PARTLY_NUMERIC if number_share >= MINORITY_SHARE else "free text"


def _has_garbled_amounts(column: Column) -> bool:
    """Return whether most cells are numbers with an unknown affix, as a wrong encoding produces."""
    sample = column.get_sample()
    is_mostly_non_ascii = compute_match_share(sample, r"[^\x00-\x7f]") > CLEAR_MAJORITY_SHARE
    may_be_amounts = is_mostly_non_ascii or MEASURE_KEYWORDS.matches(column.name)
    return (
        may_be_amounts
        and compute_match_share(sample, _AFFIXED_NUMBER_PATTERN) > CLEAR_MAJORITY_SHARE
    )


def _has_dates(column: Column) -> bool:
    """Return whether most cells are dates. Serial dates count only under a date header."""
    name = column.name
    has_date_header = DATE_KEYWORDS.matches(name) and not MEASURE_KEYWORDS.matches(name)
    if column.estimate_number_share() < CLEAR_MAJORITY_SHARE:
        return column.estimate_date_share(allow_serials=has_date_header) > CLEAR_MAJORITY_SHARE
    pattern = _COMPACT_OR_SERIAL_DATE_PATTERN if has_date_header else _COMPACT_DATE_PATTERN
    return (
        compute_match_share(column.get_sample()[:_NUMERIC_DATE_SAMPLE_SIZE], pattern) > HIGH_SHARE
        and column.estimate_date_share(allow_serials=has_date_header) > VERY_HIGH_SHARE
    )


def _has_id_suffix(name: str) -> bool:
    """Return whether a header ends in the word "id". "userid" does, but "prepaid" does not."""
    words = tokenize_header(name)
    last_word = words[-1] if words else ""
    return last_word == "id" or bool(
        _ID_COMPOUND_PATTERN.fullmatch(last_word) and not _NON_ID_SUFFIX_PATTERN.search(last_word)
    )


def is_id_header(name: str) -> bool:
    """Return whether the header `name` suggests an identifier."""
    words = tokenize_header(name)
    if _has_id_suffix(name) or name.strip() == "#":
        return True
    if MEASURE_KEYWORDS.matches(name):
        return False
    if len(words) == 1 and CUSTOMER_KEYWORDS.matches(name):
        return words[0] in ("customer", "client", "user", "member", "account", "kunde", "cliente")
    # "Number children" and "NumDeals" are counts, but "customer number" is an id.
    has_count_prefix = len(words) > 1 and words[0] in ("num", "number", "no", "nr", "numero")
    return ID_KEYWORDS.matches(name) and (not has_count_prefix or CUSTOMER_KEYWORDS.matches(name))


def _infer_numeric_role(column: Column, is_first_column: bool) -> InferredRole:
    """Classify a column of numbers as a measurement, an id or a category."""
    name = column.name
    sample = column.get_sample()
    values = column.parse_sample_numbers()
    is_number = ~np.isnan(values)
    values = values[is_number]
    number_cells = sample.filter(is_number)
    has_measure_header = MEASURE_KEYWORDS.matches(name) and not is_id_header(name)
    may_be_contact_details = POSTCODE_KEYWORDS.matches(name) or _has_uniform_code_length(sample)
    if CONTACT_DETAIL_KEYWORDS.matches(name) and not has_measure_header and may_be_contact_details:
        return "id", _REASON_CONTACT_DETAILS
    if (
        CODE_KEYWORDS.matches(name)
        and not has_measure_header
        and column.estimate_number_share() < VERY_HIGH_SHARE
    ):
        return "id", _REASON_CODE_HEADER
    if not _has_id_suffix(name) and (
        (values != np.round(values)).any()
        or compute_match_share(number_cells, _INTEGER_PATTERN) < HIGH_SHARE
    ):
        return "number", REASON_MEASUREMENT
    unique_values = np.unique(values)
    is_mostly_unique = len(unique_values) > HIGH_SHARE * len(values)
    # "Loyalty index" and "visit number" have id keywords too, so those need unique values.
    has_explicit_id_header = (
        _has_id_suffix(name) or CUSTOMER_KEYWORDS.matches(name) or ORDER_KEYWORDS.matches(name)
    )
    if is_id_header(name) and (has_explicit_id_header or is_mostly_unique):
        if len(unique_values) <= min(_MAX_CATEGORY_LEVELS, len(values) / _MIN_ROWS_PER_CODE):
            return "category", _REASON_CODE_HEADER
        return "id", REASON_ID_HEADER if is_mostly_unique else REASON_REPEATED_ID
    if len(values) >= _MIN_ROWS_FOR_VALUE_PATTERN and set(unique_values) == {0, 1}:
        return "category", "yes or no"
    if has_measure_header:
        return "number", REASON_MEASUREMENT
    return (
        _detect_numeric_id(column, values, is_first_column)
        or _detect_numeric_codes(name, values)
        or ("number", REASON_MEASUREMENT)
    )


def _has_uniform_code_length(sample: pa.Array) -> bool:
    """Return whether the cells are long and of nearly equal length, as codes are.

    This separates phone numbers and postcodes from quantities named "mobile data" or "cap".
    """
    lengths = pc.binary_length(sample).to_numpy()
    median_length = np.median(lengths)
    return bool(
        median_length >= _MIN_CODE_DIGITS
        and np.mean(abs(lengths - median_length) <= 1) > MIN_UNIFORM_LENGTH_SHARE
    )


def _detect_numeric_id(
    column: Column, values: FloatArray, is_first_column: bool
) -> InferredRole | None:
    """Return the id role if the sampled integer `values` are distributed like ids, or else None."""
    unique_values = np.unique(values)
    span = np.ptp(unique_values) + 1
    is_unique = len(unique_values) >= MIN_UNIQUE_ID_SHARE * len(values)
    if compute_match_share(column.get_sample(), r"^0\d{2}") > _MIN_LEADING_ZERO_SHARE:
        is_mostly_unique = len(unique_values) > HIGH_SHARE * len(values)
        return "id", REASON_UNIQUE if is_mostly_unique else "codes with leading zeros"
    if is_unique and _is_sequential_id(column, values, span, is_first_column):
        return "id", REASON_UNIQUE
    extremes: FloatArray = unique_values[[0, -1]].clip(min=1)
    min_digits, max_digits = np.floor(np.log10(extremes)) + 1
    is_unrounded = np.mean(unique_values % 10 != 0) > _MIN_UNROUNDED_SHARE
    if len(values) < _MIN_ROWS_FOR_VALUE_PATTERN or min_digits != max_digits or not is_unrounded:
        return None
    if min_digits >= _MIN_ACCOUNT_NUMBER_DIGITS and (
        is_unique or min_digits > _MAX_MEASUREMENT_DIGITS
    ):
        return "id", REASON_UNIQUE if is_unique else "long numbers of one length"
    # Postcodes repeat far more often than uniform draws from their range, unlike measurements.
    expected_unique_count = span * -np.expm1(-len(values) / span)
    if (
        min_digits in _COMMON_POSTCODE_DIGITS
        and len(unique_values) < CLEAR_MAJORITY_SHARE * expected_unique_count
    ):
        return "id", "repeating codes, such as postcodes"
    return None


def _detect_numeric_codes(name: str, values: FloatArray) -> InferredRole | None:
    """Return a role if the header `name` or the integer `values` suggest codes, or else None."""
    unique_values, counts = np.unique(values, return_counts=True)
    level_count = len(unique_values)
    max_levels = max(min(_MAX_NAMED_CODE_LEVELS, len(values) / 2), _RATING_SCALE_LEVELS)
    has_code_header = CODE_KEYWORDS.matches(name)
    if level_count <= max_levels and (has_code_header or CATEGORY_KEYWORDS.matches(name)):
        return "category", _REASON_CODE_HEADER
    if has_code_header:
        return "id", _REASON_CODE_HEADER
    min_rows = max(_MIN_ROWS_FOR_DISTRIBUTION, _MIN_ROWS_PER_CODE * level_count)
    if len(values) >= min_rows and unique_values[0] <= 1 and np.ptp(unique_values) <= level_count:
        is_balanced = counts.min() > MINORITY_SHARE * counts.max()
        if level_count <= (_MAX_BALANCED_CODE_LEVELS if is_balanced else _RATING_SCALE_LEVELS):
            return "category", REASON_SMALL_CODES
    return None


def _is_sequential_id(
    column: Column, values: FloatArray, span: float, is_first_column: bool
) -> bool:
    """Return whether nearly unique integer `values` cover their range as a sequence does.

    `span` is the number of integers from the smallest value to the largest.
    """
    is_unnamed = tokenize_header(column.name) in ([], ["column"])
    if len(values) < (_MIN_UNNAMED_SEQUENCE_ROWS if is_unnamed else _MIN_NAMED_SEQUENCE_ROWS):
        return False
    if span * MIN_UNIQUE_ID_SHARE <= len(column):
        return True
    # Random values would collide (the birthday problem), and would not be sorted.
    expected_collisions = len(values) ** 2 / 2 / span
    if len(np.unique(values)) == len(values) and expected_collisions > _MIN_EXPECTED_COLLISIONS:
        return True
    is_increasing = len(values) >= _MIN_ROWS_FOR_DISTRIBUTION and bool((np.diff(values) > 0).all())
    return is_first_column and is_increasing and span < len(column) * _MAX_ID_STEP
