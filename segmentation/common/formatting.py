"""Formatting of numbers, counts and lists for messages and reports."""

import math
import re
from collections.abc import Iterable

# Magnitudes in this range are rounded to an integer, and others to three significant digits.
_MIN_INTEGER_MAGNITUDE = 100
_MAX_INTEGER_MAGNITUDE = 1e15


def format_number(value: float) -> str:
    """Format a number for display, as an integer or with three significant digits.

    >>> [format_number(value) for value in (52247.25, 49.52, 0.04567, 3.0, float("nan"))]
    ['52,247', '49.5', '0.0457', '3', 'blank']
    """
    if math.isnan(value):
        return "blank"
    if math.isinf(value):
        return "no limit"
    if _MIN_INTEGER_MAGNITUDE <= abs(value) < _MAX_INTEGER_MAGNITUDE:
        return f"{value:,.0f}"
    # Adding 0.0 turns -0.0 into 0.0.
    return f"{value + 0.0:.3g}"


def format_money(value: float) -> str:
    """Format an amount to the cent, so that users can reconcile it with their own totals.

    >>> format_money(2500315.634), format_money(30)
    ('2,500,315.63', '30')
    """
    return f"{value:,.2f}".removesuffix(".00")


def format_count(count: int, noun: str) -> str:
    """Format `count` followed by `noun`, which is pluralised with "s".

    >>> format_count(1, "row"), format_count(1200, "row")
    ('1 row', '1,200 rows')
    """
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def quote_text(text: str, max_length: int = 60) -> str:
    """Return `text` in double quotes, truncated to `max_length` characters."""
    # Control characters in a cell could inject escape sequences into the terminal.
    text = re.sub(r"[\x00-\x1f\x7f-\x9f]", " ", text)
    return f'"{text}"' if len(text) <= max_length else f'"{text[:max_length]}…"'


def format_list(items: Iterable[str], max_items: int = 8, separator: str = ", ") -> str:
    """Join `items` as an English list. Items beyond `max_items` are only counted.

    >>> format_list("abc"), format_list("abcde", max_items=2)
    ('a, b and c', 'a, b and 3 more')
    """
    entries = list(items)
    if len(entries) > max_items:
        entries[max_items:] = [f"{len(entries) - max_items} more"]
    head = separator.join(entries[:-1])
    last = entries[-1] if entries else ""
    return f"{head} and {last}" if head and last else head or last


def format_break_even_pct(value: float) -> str:
    """Format a break-even sales increase in percent, or return "never" if it is not finite.

    >>> format_break_even_pct(33.333), format_break_even_pct(float("inf"))
    ('+33.3%', 'never')
    """
    return f"+{value:,.1f}%" if math.isfinite(value) else "never"


def format_interval(value: float, low: float, high: float, unit: str = "") -> str:
    """Format an estimate with its interval, which is omitted if neither bound is finite.

    >>> format_interval(12.34, -5, float("inf"), "%")
    '12.3% (-5% to unknown)'
    """
    value_text, low_text, high_text = (
        format_number(number) + unit if math.isfinite(number) else "unknown"
        for number in (value, low, high)
    )
    if low_text == high_text == "unknown":
        return value_text
    return f"{value_text} ({low_text} to {high_text})"
