"""Cell-level parsing of numbers, dates, missing values, ids and headers."""

lazy from segmentation.parsing.arrow_strings import series_to_strings, to_pandas_strings
lazy from segmentation.parsing.dates import (
    EPOCH,
    format_iso_date,
    get_current_day,
    parse_unambiguous_date,
)
lazy from segmentation.parsing.headers import get_column_names

__all__ = [
    "EPOCH",
    "format_iso_date",
    "get_column_names",
    "get_current_day",
    "parse_unambiguous_date",
    "series_to_strings",
    "to_pandas_strings",
]
