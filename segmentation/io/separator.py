"""Detection of the separator in delimited text."""

import csv
import re
from collections import Counter

from segmentation.io.file_options import SEPARATORS
from segmentation.io.layout import HEAD_ROW_COUNT, classify_cell

# The score that a separator must exceed. It is higher for spaces, which occur in any prose.
_SCORE_THRESHOLD = 0.3
_SPACE_SCORE_THRESHOLD = 0.8


def detect_separator(lines: list[str]) -> str:
    """Detect the separator from a file's first `lines`. The default is a comma."""
    sample = [line for line in lines[:HEAD_ROW_COUNT] if line.strip()]
    if sample and (declaration := re.match(r'"?sep=([,;|:^~\t])', sample[0])):
        return declaration[1]
    if len(sample) > 1 and all(classify_cell(line) == "number" for line in sample[1:]):
        # Lines such as "1,5" or "1 200" are one column, unless the header contains a separator.
        return next((separator for separator in "\t;|," if separator in sample[0]), "\t")
    scores = {separator: _score_separator(sample, separator) for separator in SEPARATORS.values()}
    best_separator = max(scores, key=lambda separator: scores[separator])
    return best_separator if scores[best_separator] else ","


def _score_separator(lines: list[str], separator: str) -> float:
    """Score, from 0 to 1, how consistently `separator` splits `lines`; 0 if below the threshold."""
    try:
        stripped_lines = (line.strip(" \r\n") for line in lines)
        rows = list(csv.reader(stripped_lines, delimiter=separator, skipinitialspace=True))
    except csv.Error:
        return 0
    if separator == " ":
        # To exclude prose, a row below the header needs a number in its second to fourth cell.
        rows = rows[:1] + [row for row in rows[1:] if "number" in map(classify_cell, row[1:4])]
    width_counts = Counter(len(row) for row in rows if len(row) > 1)
    # A row with the most common width counts in full, and any other split row counts half.
    score = (max(width_counts.values(), default=0) + width_counts.total()) / 2 / max(len(lines), 1)
    threshold = _SPACE_SCORE_THRESHOLD if separator == " " else _SCORE_THRESHOLD
    return score if score > threshold else 0


def has_separator_padding(lines: list[str], separator: str) -> bool:
    """Return whether spaces after `separator` are padding, as in "a, b" for "a,b".

    They are if no separator outside quotes is directly followed by a cell.
    """
    unquoted_text = re.sub(r'"[^"]*"', "x", "".join(lines))
    unpadded_match = re.search(re.escape(separator) + r"\S", unquoted_text)
    return separator == " " or (separator + " " in unquoted_text and not unpadded_match)
