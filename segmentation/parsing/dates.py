"""Parsing of dates as days since 1970-01-01. The time of day is ignored.

A date is parsed from its digit groups and its month name, whatever separates them.
"""

import re
import string
from datetime import date, timedelta
from typing import Literal

import pyarrow as pa
import pyarrow.compute as pc

from segmentation.common.errors import SegmentationError
from segmentation.common.formatting import quote_text
from segmentation.parsing.arrow_strings import STRING_TYPE, has_any_byte, replace_substrings
from segmentation.parsing.characters import NUMERIC_REPLACEMENTS, to_ascii_lower

DateOrder = Literal["day-first", "month-first"]
OPPOSITE_DATE_ORDER: dict[DateOrder, DateOrder] = {
    "day-first": "month-first",
    "month-first": "day-first",
}

EPOCH = date(1970, 1, 1)
SPREADSHEET_EPOCH_DAY = (date(1899, 12, 30) - EPOCH).days
SERIAL_DATE_RANGE = range(20_000, 70_000)
YEAR_RANGE = range(1850, 2201)
# A two-digit year below this is in the 2000s. It is fixed, so parsing does not depend on today.
CENTURY_PIVOT = 40
MONTHS_PER_YEAR = 12
MAX_DATE_LENGTH = 60
DATE_SEPARATORS = "-/.,"
_SERIAL_DATE_DIGITS = len(str(SERIAL_DATE_RANGE.start))
# March is matched last: "mar" is also a prefix of Tuesday in French, Spanish and Italian.
_LOWER_CASE_MONTH_PREFIXES = {
    1: "jan jän ene gen янв",
    2: "feb fev fév фев",
    4: "apr avr abr апр",
    5: "may mai mag mei мая май",
    6: "jun juin giu июн",
    7: "jul juil lug июл",
    8: "aug aou aoû ago авг",
    9: "sep set сен",
    10: "oct okt out ott окт",
    11: "nov ноя",
    12: "dec déc dez dic дек",
    3: "mar mär mrz maa mrt мар",
}
# `to_ascii_lower` leaves non-ASCII letters unchanged, so those are listed in each case.
MONTH_PREFIXES = {
    month: sorted(
        {
            to_ascii_lower(variant)
            for prefix in prefixes.split()
            for variant in (prefix, prefix.title(), prefix.upper())
        }
    )
    for month, prefixes in _LOWER_CASE_MONTH_PREFIXES.items()
}

_NORMALIZATION_TABLE = str.maketrans(NUMERIC_REPLACEMENTS)
_WORDS_ONLY_TABLE = str.maketrans(dict.fromkeys(string.digits + DATE_SEPARATORS, " "))
# Ordinal suffixes, the ISO "T", prepositions, weekday names and the Russian year suffix.
_IGNORED_WORD_PATTERN = re.compile(
    r"(?<=\d)(?:st|nd|rd|th|er|t)\b|\b(?:de|of)\b|^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*|г\.?$"
)
_NUMERIC_DATE_PATTERN = re.compile(
    r"\d{4}[-/. 年]+\d\d?(?:[-/. 月]+\d\d?日?)?|\d{8}|\d\d?([-/.]) ?\d\d?\1 ?(?:\d{4}|\d\d)"
)
_SERIAL_DATE_PATTERN = re.compile(r"\d{5}(?:[.,]\d+)?")
_YEAR_LAST_PATTERN = re.compile(r"\D*(\d\d?)\D+(\d\d?)\D+(?:\d\d|\d{4})\D*", re.ASCII)


def strip_time_of_day(cells: pa.Array) -> pa.Array:
    """Truncate each cell after its first colon.

    This reduces millions of unique timestamps to a few thousand unique strings.
    """
    cells = replace_substrings(cells, {"：": ":"})
    if not has_any_byte(cells, b":"):
        return cells
    colon_offsets = pc.min_max(pc.find_substring(cells, ":")).as_py()
    if colon_offsets["min"] == colon_offsets["max"]:
        truncated = pc.binary_slice(cells.view(pa.large_binary()), 0, colon_offsets["max"] + 1)
        return truncated.view(STRING_TYPE)
    return pc.replace_substring_regex(cells, "(?s):.*", ":")


def _normalize_date_text(text: str) -> str:
    """Normalise the characters and case of `text`, and remove its time of day."""
    date_text, colon, _ = to_ascii_lower(text.translate(_NORMALIZATION_TABLE)).partition(":")
    if colon:
        # The digits before the colon are the hour.
        date_text = date_text.rstrip(string.digits)
    return date_text.strip(" ")


def _parse_month_name(text: str) -> int | None:
    """Return the number of the month that a word in `text` names, or None."""
    words = " " + text.translate(_WORDS_ONLY_TABLE)
    months = (
        month
        for month, prefixes in MONTH_PREFIXES.items()
        for prefix in prefixes
        if " " + prefix in words
    )
    return next(months, None) if words.strip() else None


def _parse_year(digits: str) -> int:
    """Parse a two-digit or four-digit year. Any other length gives 0, which is out of range."""
    year = int(digits)
    match len(digits):
        case 2:
            return year + (2000 if year < CENTURY_PIVOT else 1900)
        case 4:
            return year
    return 0


def _parse_date_fields(
    digit_groups: list[str], month: int | None, order: DateOrder
) -> tuple[int, int, int] | None:
    """Return (year, month, day), or None if the lengths of `digit_groups` fit no date layout.

    `month` is the month that the text names, if any.
    """
    numbers = list(map(int, digit_groups))
    match month, list(map(len, digit_groups)):
        case None, [8]:
            return numbers[0] // 10_000, numbers[0] // 100 % 100, numbers[0] % 100
        case None, [4, 1 | 2]:
            return numbers[0], numbers[1], 1
        case None, [4, 1 | 2, 1 | 2]:
            return numbers[0], numbers[1], numbers[2]
        case None, [1 | 2, 1 | 2, _]:
            if order == "day-first":
                day, month = numbers[:2]
            else:
                month, day = numbers[:2]
            # `order` applies only to ambiguous dates.
            if month > MONTHS_PER_YEAR:
                day, month = month, day
            return _parse_year(digit_groups[2]), month, day
        case int(), [4]:
            return numbers[0], month, 1
        case int(), [4, 1 | 2]:
            return numbers[0], month, numbers[1]
        case int(), [1 | 2, _]:
            return _parse_year(digit_groups[1]), month, numbers[0]
    return None


def parse_date(text: str, order: DateOrder) -> int | None:
    """Parse `text` as days since 1970-01-01, or return None if it is not a valid date.

    >>> texts = "04-09-2012", "Sept 4th, 2012", "41156", "9/14/12 8:30"
    >>> [format_iso_date(parse_date(text, "day-first")) for text in texts]
    ['2012-09-04', '2012-09-04', '2012-09-04', '2012-09-14']
    >>> parse_date("31/2/12", "day-first")
    """
    text = _normalize_date_text(text)
    if len(text) > MAX_DATE_LENGTH:
        return None
    digit_groups = re.findall("[0-9]+", text)
    month = _parse_month_name(text)
    match month, digit_groups:
        case None, [serial] | [serial, _] if len(serial) == _SERIAL_DATE_DIGITS:
            return int(serial) + SPREADSHEET_EPOCH_DAY if int(serial) in SERIAL_DATE_RANGE else None
    fields = _parse_date_fields(digit_groups, month, order)
    try:
        return (date(*fields) - EPOCH).days if fields and fields[0] in YEAR_RANGE else None
    except ValueError:
        return None


def detect_date_order(text: str) -> DateOrder | Literal["either"] | None:
    """Return the only date order in which `text` is valid.

    Return "either" if it is ambiguous, like "01/02/2024", and None if the order is irrelevant.
    """
    match = _YEAR_LAST_PATTERN.fullmatch(_normalize_date_text(text))
    if not match or int(match[1]) == int(match[2]):
        return None
    if parse_date(text, "day-first") is None:
        return None
    if int(match[1]) > MONTHS_PER_YEAR:
        return "day-first"
    return "month-first" if int(match[2]) > MONTHS_PER_YEAR else "either"


def is_date(text: str, *, allow_serials: bool = False) -> bool:
    """Return whether `text` is formatted as a date.

    This is stricter than `parse_date`, which assumes a date and so accepts "12 Market St 45".
    With `allow_serials`, a spreadsheet's serial day numbers count too.
    """
    stripped = _IGNORED_WORD_PATTERN.sub("", _normalize_date_text(text)).strip(" ,_")
    has_date_layout = (
        _NUMERIC_DATE_PATTERN.fullmatch(stripped)
        or (allow_serials and _SERIAL_DATE_PATTERN.fullmatch(stripped))
        or (len(stripped.translate(_WORDS_ONLY_TABLE).split()) == 1 and _parse_month_name(stripped))
    )
    return bool(has_date_layout) and parse_date(text, "day-first") is not None


def get_current_day() -> int:
    """Return today as days since 1970-01-01."""
    return (date.today() - EPOCH).days


def get_year_start_day(year: int) -> int:
    """Return 1 January of `year` as days since 1970-01-01."""
    return (date(year, 1, 1) - EPOCH).days


def format_iso_date(days: float) -> str:
    """Format `days` since 1970-01-01 as an ISO date."""
    return (EPOCH + timedelta(round(days))).isoformat()


def parse_unambiguous_date(value: date | str) -> int:
    """Parse a date argument as days since 1970-01-01. Raise if it is invalid or ambiguous."""
    text = str(value)
    day = parse_date(text, "day-first")
    if day is None or not is_date(text) or detect_date_order(text) == "either":
        raise SegmentationError(
            f"{quote_text(text)} is not a valid, unambiguous date. Write it like 2024-06-30.",
            code="invalid_date",
            values={"value": text},
        )
    return day
