"""Replacement tables that map Unicode spaces, digits and punctuation to their standard forms."""

import string

from segmentation.parsing.arrow_strings import WHITESPACE

# For numbers and dates. An apostrophe is a thousands separator or a spreadsheet's text prefix.
NUMERIC_REPLACEMENTS = (
    dict.fromkeys(WHITESPACE[1:], " ")
    | dict(zip("０１２３４５６７８９", string.digits, strict=True))
    | dict(zip("．，－−–＋％（）＄￥￡／：'’", ".,---+%()$¥£/:  ", strict=True))
)
_ASCII_LOWER_TABLE = str.maketrans(string.ascii_uppercase, string.ascii_lowercase)


def to_ascii_lower(text: str) -> str:
    """Convert A to Z to lower case, and leave all other characters unchanged."""
    return text.translate(_ASCII_LOWER_TABLE)
