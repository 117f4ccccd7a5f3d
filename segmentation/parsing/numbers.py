"""Parsing of formatted numbers such as "$1,200.50", "45.000,50 €", "(12)", "8%" and "45k".

Each cell is reduced to its template, in which every digit is 0. A million cells have only a few
dozen templates, and each template is parsed once.
"""

import re
from collections import Counter
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from segmentation.common.arrays import FloatArray, Mask
from segmentation.parsing.arrow_strings import (
    STRING_TYPE,
    dictionary_encode,
    replace_substrings,
    to_mask,
    translate_bytes,
)
from segmentation.parsing.characters import NUMERIC_REPLACEMENTS

DecimalMark = Literal[".", ","]
OPPOSITE_DECIMAL_MARK: dict[DecimalMark, DecimalMark] = {".": ",", ",": "."}

# Keeps squares from overflowing, and is far above any real customer attribute.
MAX_MAGNITUDE = 1e100
THOUSAND = 1000
CURRENCY_SYMBOLS = "$€£¥₹₽₩₺₪₫₱₴₦฿"
CURRENCY_TOKENS = (
    *CURRENCY_SYMBOLS,
    *("R$", "US$", "A$", "C$", "S$", "AU$", "CA$", "NZ$", "HK$", "MX$", "USD", "EUR", "GBP"),
    *("CHF", "JPY", "CNY", "INR", "BRL", "CAD", "AUD", "RUB", "PLN", "SEK", "NOK", "DKK", "MXN"),
    *("ZAR", "Rs", "Rs.", "kr", "kr.", "zł", "Kč", "руб", "руб.", "円", "元"),
)
PREFIX_SIGNS = "(+-"
SUFFIX_SIGNS = ")-"
# The sign of each notation. "#" stands for the digits, and any currency has been removed.
SIGN_BY_TEMPLATE = {"#": 1, "+#": 1, "-#": -1, "#-": -1, "(#)": -1}
# Integer parts with spaces as thousands separators. The second form is Indian, as in 12,34,567.
DIGIT_GROUP_TEMPLATES = (
    *("0" * width + " 000" * groups for width in (1, 2, 3) for groups in range(1, 7)),
    *("0" * width + " 00" * groups + " 000" for width in (1, 2) for groups in range(1, 5)),
)
NUMBER_WITH_UNIT_PATTERN = re.compile(
    r"[-+]?\d[\d.,\s]*?\s?((?:[^\W\d_]|°)(?:[^\W\d_]|[./]){0,11})"
)

_BYTE_TEMPLATE_TABLE = bytes.maketrans(b"123456789", b"0" * 9)
_TEXT_TEMPLATE_TABLE = str.maketrans(
    {old: re.sub(r"\d", "0", new) for old, new in NUMERIC_REPLACEMENTS.items()}
    | dict.fromkeys("123456789", "0")
)
# The groups are the prefix, the mantissa and the suffix. An exponent is matched but not captured.
_TEMPLATE_PATTERN = re.compile(
    r"([^0]*)(0(?:[0., ]*0)?(?:[.,](?=[eE][-+]?0))?)(?:[eE][-+]?0+)?([^0]*)"
)
_CAST_PROBE_SIZE = 32


@dataclass(frozen=True)
class NumberTemplate:
    """How to parse the cells that share one template, such as "$0,000.00"."""

    # The decimal marks with which the template is a valid number. Empty if it is not a number.
    decimal_marks: tuple[DecimalMark, ...] = ()
    # The sign, times 1,000 for the suffix "k".
    multiplier: int = 1
    has_mark: bool = False
    starts_with_mark: bool = False
    # The valid marks for a cell with a leading zero, like 0.061, which has no thousands separator.
    marks_after_zero: tuple[DecimalMark, ...] = ()


def list_number_suffixes(unit: str) -> tuple[str, ...]:
    """List the valid suffixes of a number: "", a percent sign, each currency, and `unit`."""
    suffixes = ("", "%", *CURRENCY_TOKENS)
    return (*suffixes, unit) if unit else suffixes


@lru_cache(4_096)
def _parse_template(template: str, unit: str) -> NumberTemplate:
    """Determine the valid decimal marks and the multiplier of `template`."""
    match = _TEMPLATE_PATTERN.fullmatch(template)
    if match is None:
        return NumberTemplate()
    signed_prefix = match[1].replace(" ", "")
    digits = match[2]
    signed_suffix = match[3].replace(" ", "")
    # The dot of a currency such as "Rs." is not a decimal mark.
    starts_with_mark = (
        signed_prefix[-1:] in OPPOSITE_DECIMAL_MARK
        and signed_prefix.strip(PREFIX_SIGNS) not in CURRENCY_TOKENS
    )
    if starts_with_mark:
        digits = "0" + signed_prefix[-1] + digits
        signed_prefix = signed_prefix[:-1]
    # "5." and "5,-" both equal 5.
    signed_suffix = re.sub("^[.,]-?", "", signed_suffix)
    prefix = signed_prefix.strip(PREFIX_SIGNS)
    suffix = signed_suffix.strip(SUFFIX_SIGNS)
    sign_template = f"{signed_prefix.replace(prefix, '')}#{signed_suffix.replace(suffix, '')}"
    sign = SIGN_BY_TEMPLATE.get(sign_template)
    valid_suffixes = list_number_suffixes(unit)
    is_in_thousands = suffix not in valid_suffixes and suffix[0] in "kK"
    if is_in_thousands:
        suffix = suffix[1:]
    if not sign or prefix not in ("", *CURRENCY_TOKENS) or suffix not in valid_suffixes:
        return NumberTemplate()
    integer_parts = {mark: re.sub(rf"[{mark}]0*$", "", digits) for mark in OPPOSITE_DECIMAL_MARK}
    ungrouped_marks = tuple(
        mark for mark, integer_part in integer_parts.items() if not integer_part.strip("0")
    )
    grouped_marks = tuple(
        mark
        for mark, integer_part in integer_parts.items()
        if integer_part.replace(OPPOSITE_DECIMAL_MARK[mark], " ") in DIGIT_GROUP_TEMPLATES
    )
    return NumberTemplate(
        decimal_marks=ungrouped_marks if starts_with_mark else ungrouped_marks + grouped_marks,
        multiplier=sign * (THOUSAND if is_in_thousands else 1),
        has_mark=any(mark in digits for mark in OPPOSITE_DECIMAL_MARK),
        starts_with_mark=starts_with_mark,
        marks_after_zero=ungrouped_marks,
    )


def is_number(cell: str, unit: str = "") -> bool:
    """Return whether `cell` is a number with either decimal mark.

    >>> [is_number(cell) for cell in ("$1,200.50", "1.200,5 €", "(3)", "1.2.3", "10-20", "<5")]
    [True, True, True, False, False, False]
    """
    return bool(_parse_template(cell.translate(_TEXT_TEMPLATE_TABLE), unit).decimal_marks)


class NumberParser:
    """Splits cells into digits and templates, so that they parse with either decimal mark."""

    def __init__(self, cells: pa.Array, unit: str = "") -> None:
        cells = replace_substrings(cells, NUMERIC_REPLACEMENTS)
        self._template_codes, unique_templates = dictionary_encode(
            translate_bytes(cells, _BYTE_TEMPLATE_TABLE)
        )
        template_texts = unique_templates.to_pylist()
        self._templates = [_parse_template(text, unit) for text in template_texts]
        template_characters = {
            character
            for text, template in zip(template_texts, self._templates, strict=True)
            if template.decimal_marks
            for character in text
        }
        digits = pc.utf8_trim(cells, "".join(template_characters - {"0"}))
        if any(template.starts_with_mark for template in self._templates):
            # Trimming removed the mark of a cell such as ".5", so restore it as "0.5".
            template_prefixes = [
                "0" + text[: text.index("0")].rstrip()[-1] if template.starts_with_mark else ""
                for text, template in zip(template_texts, self._templates, strict=True)
            ]
            prefixes = pa.array(template_prefixes, STRING_TYPE).take(self._template_codes)
            digits = pc.binary_join_element_wise(prefixes, digits, pa.scalar("", STRING_TYPE))
        self._digits = digits
        self._has_leading_zero = to_mask(pc.starts_with(digits, "0"))

    def _broadcast_to_cells(self, template_flags: list[bool]) -> Mask:
        """Expand one flag per template to one flag per cell."""
        return np.asarray(np.array(template_flags, bool)[self._template_codes])

    def get_parsable_mask(self, mark: DecimalMark) -> Mask:
        """Return a mask of the cells that are numbers with the decimal mark `mark`."""
        is_valid = self._broadcast_to_cells(
            [mark in template.decimal_marks for template in self._templates]
        )
        is_valid_after_zero = self._broadcast_to_cells(
            [mark in template.marks_after_zero for template in self._templates]
        )
        return np.asarray(np.where(self._has_leading_zero, is_valid_after_zero, is_valid))

    def get_unambiguous_mask(self, mark: DecimalMark) -> Mask:
        """Return a mask of the cells that are numbers with `mark`, but not with the other mark."""
        return self.get_parsable_mask(mark) & ~self.get_parsable_mask(OPPOSITE_DECIMAL_MARK[mark])

    @property
    def ambiguous_mask(self) -> Mask:
        """A mask of the cells, such as "1.200", whose value depends on the decimal mark."""
        has_mark = self._broadcast_to_cells([template.has_mark for template in self._templates])
        return np.asarray(has_mark & self.get_parsable_mask(".") & self.get_parsable_mask(","))

    def parse_values(self, decimal: DecimalMark) -> FloatArray:
        """Parse the cells as floats, with NaN for those that are not numbers.

        `decimal` affects only the ambiguous cells.
        """
        values = np.full(len(self._template_codes), np.nan)
        opposite_mark = OPPOSITE_DECIMAL_MARK[decimal]
        for mark, mask in [
            (decimal, self.get_parsable_mask(decimal)),
            (opposite_mark, self.get_unambiguous_mask(opposite_mark)),
        ]:
            digits = self._digits if mask.all() else self._digits.filter(mask)
            digits = replace_substrings(digits, {OPPOSITE_DECIMAL_MARK[mark]: "", " ": ""})
            digits = replace_substrings(digits, {",": "."})
            values[mask] = digits.cast(pa.float64()).to_numpy(zero_copy_only=False)
        multipliers = np.array([template.multiplier for template in self._templates], float)
        # Clipping prevents overflow in the product, and leaves oversized values out of range.
        return np.asarray(
            np.clip(values, -2 * MAX_MAGNITUDE, 2 * MAX_MAGNITUDE)
            * multipliers[self._template_codes]
        )


def try_cast_to_floats(cells: pa.Array) -> FloatArray | None:
    """Cast `cells` to floats if each is empty or a float literal. Otherwise return None."""
    try:
        # A failing cast is slow, so empty cells become nulls and a short prefix is cast first.
        if pc.min(pc.binary_length(cells)).as_py() == 0:
            cells = pc.if_else(pc.equal(cells, ""), None, cells)
        cells[:_CAST_PROBE_SIZE].cast(pa.float64())
        values: FloatArray = cells.cast(pa.float64()).to_numpy(zero_copy_only=False)
    except pa.ArrowInvalid:
        return None
    return values


def detect_unit(sample: pa.Array) -> str:
    """Return the unit that follows the number in most cells, as in "12 months", or ""."""
    if try_cast_to_floats(sample) is not None:
        return ""
    unit_counts = Counter(
        match[1]
        for cell in sample.to_pylist()
        if (match := NUMBER_WITH_UNIT_PATTERN.fullmatch(cell))
    )
    unit, cell_count = unit_counts.most_common(1)[0] if unit_counts else ("", 0)
    return unit if cell_count * 2 > len(sample) and unit not in ("k", "K") else ""


def disambiguate_decimal(literal: str) -> str:
    """Pad a float `literal` so that it has the same value with either decimal mark.

    >>> disambiguate_decimal("1.234"), disambiguate_decimal("0.234"), disambiguate_decimal("1.25")
    ('1.2340', '0.234', '1.25')
    """
    return literal + "0" if re.fullmatch(r"-?[1-9]\d{0,2}\.\d{3}", literal) else literal
