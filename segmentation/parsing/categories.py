"""Category levels, and the normalisation that maps different spellings to one level."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc

from segmentation.parsing.arrow_strings import STRING_TYPE, WHITESPACE, ArrowArray
from segmentation.parsing.booleans import FALSE_TOKENS, TRUE_TOKENS
from segmentation.parsing.headers import normalize_text
from segmentation.parsing.missing_values import MISSING_TOKENS

# Each pass halves every run of spaces. The count is fixed because the SQL export cannot loop.
SPACE_COLLAPSE_PASSES = 3
_OTHER_WHITESPACE_PATTERN = f"[{WHITESPACE[1:]}]"
_NUMERIC_CODE_PATTERN = re.compile(r"[-+]?\d{1,15}(?:\.\d{1,15})?")


@dataclass(frozen=True)
class CategoryLevel:
    """One level of a category: its normalised `key`, and its `spellings`, most frequent first."""

    key: str
    spellings: tuple[str, ...]

    def __post_init__(self) -> None:
        if not self.spellings:
            raise ValueError("a category level needs at least one spelling")

    @property
    def label(self) -> str:
        return self.spellings[0]


def normalize_category(cell: str) -> str:
    """Return the key that all spellings of a training cell share, or "" if it is missing.

    >>> normalize_category(" Paris. "), normalize_category("2.0"), normalize_category("N/A")
    ('paris', '2', '')
    """
    key = re.sub(r"^(\d+)\.0+$|(?<=\w)\.$", r"\1", normalize_text(cell))
    return "" if key in MISSING_TOKENS else key


def normalize_lookup_keys(cells: ArrowArray) -> ArrowArray:
    """Normalise `cells` with the subset of `normalize_category` that every SQL dialect supports."""
    keys = pc.replace_substring_regex(pc.ascii_lower(cells), _OTHER_WHITESPACE_PATTERN, " ")
    keys = pc.utf8_trim(keys, " ")
    for _ in range(SPACE_COLLAPSE_PASSES):
        keys = pc.replace_substring(keys, "  ", " ")
    without_trailing_dots = pc.utf8_rtrim(keys, ".")
    return pc.if_else(pc.equal(without_trailing_dots, ""), keys, without_trailing_dots)


def normalize_lookup_strings(texts: Sequence[str]) -> list[str]:
    """Apply `normalize_lookup_keys` to Python strings."""
    return list(normalize_lookup_keys(pa.array(texts, STRING_TYPE)).to_pylist())


def list_case_variants(text: str) -> list[str]:
    """List the cases and Unicode forms of `text`, which `normalize_lookup_keys` may keep apart."""
    cases = text.lower(), text.upper(), text.title(), text.capitalize()
    return [unicodedata.normalize(form, case) for case in cases for form in ("NFC", "NFD")]


def get_type_coerced_variants(level: CategoryLevel) -> set[str]:
    """Return the spellings of `level` after a program casts its column to numbers or booleans."""
    if _NUMERIC_CODE_PATTERN.fullmatch(level.key):
        number = f"{float(level.key):.15g}"
        return {number, f"{number}.0", f"{number}.00"} if "." not in number else {number}
    if level.key in TRUE_TOKENS:
        return {"true"}
    if level.key in FALSE_TOKENS:
        return {"false"}
    return set()


def _list_boolean_synonyms(level: CategoryLevel) -> list[str]:
    if level.key in TRUE_TOKENS:
        return list(TRUE_TOKENS)
    if level.key in FALSE_TOKENS:
        return list(FALSE_TOKENS)
    return []


def build_level_lookup(levels: Sequence[CategoryLevel], *, is_boolean: bool) -> dict[str, int]:
    """Map the lookup key of every accepted spelling to the index of its level.

    Where levels share a key, the priority is: observed spellings, type-coerced ones, boolean
    synonyms, then the case variants of all of these.
    """
    priority_tiers = [
        [[level.key, *level.spellings] for level in levels],
        [sorted(get_type_coerced_variants(level)) for level in levels],
    ]
    if is_boolean:
        priority_tiers.append([_list_boolean_synonyms(level) for level in levels])
    candidates = [
        (spelling, level_index)
        for tier in priority_tiers
        for level_index, spellings in enumerate(tier)
        for spelling in spellings
    ]
    candidates += [
        (variant, level_index)
        for spelling, level_index in candidates
        for variant in list_case_variants(spelling)
    ]
    keys = normalize_lookup_strings([spelling for spelling, _ in candidates])
    lookup: dict[str, int] = {}
    for key, (_, level_index) in zip(keys, candidates, strict=True):
        lookup.setdefault(key, level_index)
    return {key: level_index for key, level_index in lookup.items() if key not in MISSING_TOKENS}
