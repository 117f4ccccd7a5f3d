"""Normalisation, tokenisation, deduplication and lookup of column names."""

import re
import unicodedata
from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache

import pandas as pd

from segmentation.common.errors import SegmentationError
from segmentation.common.formatting import format_list, quote_text

_MAX_COMPOUND_LENGTH = 40
# The shortest prefix that counts as a word of its own inside a compound.
_MIN_STEM_LENGTH = 4
_MAX_LISTED_COLUMNS = 30
_CJK_PATTERN = re.compile("[\u3040-\u9fff\uac00-\ud7af]")


def normalize_text(text: str) -> str:
    """Normalise the case, whitespace and Unicode form of `text`, for comparison."""
    return " ".join(unicodedata.normalize("NFKC", text).lower().split())


def normalize_header(name: str) -> str:
    """Apply `normalize_text` to `name`, and remove its spaces, underscores, dots and hyphens."""
    return re.sub(r"[\s_.-]", "", normalize_text(name))


def tokenize_header(name: str) -> list[str]:
    """Split a header into lower-case words, without accents or digits.

    >>> tokenize_header("CustomerID"), tokenize_header("Código_postal (2)")
    (['customer', 'id'], ['codigo', 'postal'])
    """
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", " ", name)
    unaccented = re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFKD", spaced).lower())
    return re.findall(r"[^\W\d_]+", unicodedata.normalize("NFC", unaccented))


def build_word_set(words: str) -> frozenset[str]:
    """Return the set of the space-separated `words`, normalised by `tokenize_header`."""
    return frozenset(tokenize_header(words))


def split_compound_words(name: str, vocabulary: frozenset[str]) -> list[str]:
    """Tokenise a header, and split its compound words.

    A word is split only if all of its components are in `vocabulary`, which prevents accidental
    substring matches.

    >>> vocabulary = build_word_set("user id rating 金额")
    >>> [split_compound_words(name, vocabulary) for name in ("userid", "operating", "商品金额")]
    [['user', 'id'], ['operating'], ['商品', '金额']]
    """
    return [
        component
        for word in tokenize_header(name)
        for component in _split_compound(word, vocabulary) or [word]
    ]


@lru_cache(4_096)
def _split_compound(word: str, vocabulary: frozenset[str]) -> tuple[str, ...] | None:
    """Split `word` into words of `vocabulary`, longest first, or return None if that fails."""
    if word in vocabulary:
        return (word,)
    if len(word) > _MAX_COMPOUND_LENGTH:
        return None
    if _CJK_PATTERN.search(word):
        # CJK text has no spaces between words, so an unknown substring counts as a word too.
        cjk_terms = [term for term in vocabulary if term in word and _CJK_PATTERN.search(term)]
        cjk_terms.sort(key=lambda term: (-len(term), term))
        alternatives = "|".join([*cjk_terms, "[a-z]+"])
        return tuple(component for component in re.split(f"({alternatives})", word) if component)
    for end in range(len(word) - 2, 1, -1):
        if word[:end] in vocabulary and (remainder := _split_compound(word[end:], vocabulary)):
            return word[:end], *remainder
    return None


class KeywordMatcher:
    """Matches headers against space-separated keywords.

    A keyword matches a whole word. With the prefix "*", it also matches inside a compound.

    >>> id_keywords = KeywordMatcher("id *nummer")
    >>> [id_keywords.matches(name) for name in ("CustomerID", "Kundennummer", "paid")]
    [True, True, False]
    >>> KeywordMatcher("*rating").matches("operating_revenue")
    False
    """

    def __init__(self, keywords: str) -> None:
        entries = keywords.split()
        self._whole_words = {tokenize_header(entry)[0] for entry in entries if entry[0] != "*"}
        self._stems = [tokenize_header(entry)[0] for entry in entries if entry[0] == "*"]

    def matches(self, name: str) -> bool:
        """Return whether the header `name` contains one of the keywords."""
        words = tokenize_header(name)
        if not self._whole_words.isdisjoint(words):
            return True
        # A stem may span several words, as "*customerid" does.
        suffixes = ("".join(words[index:]) for index in range(len(words)))
        return any(
            _has_stem_in_first_word(suffix, len(word), stem)
            for suffix, word in zip(suffixes, words, strict=True)
            for stem in self._stems
            if stem in suffix
        )


def _has_stem_in_first_word(text: str, first_word_length: int, stem: str) -> bool:
    """Return whether `stem` starts the first word, or follows a word-length prefix inside it."""
    min_offset = 1 if _CJK_PATTERN.search(stem) else _MIN_STEM_LENGTH
    return text.startswith(stem) or 0 <= text.find(stem, min_offset) < first_word_length


def make_unique_name(name: str, existing_names: Iterable[str]) -> str:
    """Return the first of `name`, `name_2`, `name_3` and so on that is not in `existing_names`.

    The comparison ignores case, as spreadsheets and databases do.
    """
    return _find_unused_name(name, {normalize_text(existing) for existing in existing_names})


def _find_unused_name(name: str, normalized_names: set[str]) -> str:
    candidate = name
    suffix = 1
    while normalize_text(candidate) in normalized_names:
        suffix += 1
        candidate = f"{name}_{suffix}"
    return candidate


def deduplicate_names(header: list[str]) -> list[str]:
    """Normalise the whitespace of the names in `header`, and rename blank and duplicate ones.

    >>> deduplicate_names([" x ", "", "x", "x_2"])
    ['x', 'column_2', 'x_3', 'x_2']
    """
    trimmed_names = [" ".join(name.split()) for name in header]
    normalized_names = {normalize_text(name) for name in trimmed_names}
    # The dict is an ordered set.
    unique_names: dict[str, None] = {}
    for column_number, name in enumerate(trimmed_names, 1):
        if not name or name in unique_names:
            name = _find_unused_name(name or f"column_{column_number}", normalized_names)
            normalized_names.add(normalize_text(name))
        unique_names[name] = None
    return list(unique_names)


def get_column_names(table: pd.DataFrame) -> list[str]:
    """Return the column names of `table` as strings. Raise if it is not a pandas DataFrame."""
    if not isinstance(table, pd.DataFrame):
        type_name = type(table).__name__
        raise SegmentationError(
            f"Expected a pandas DataFrame, a polars DataFrame or an Arrow table, not {type_name}. "
            "To read a file, use read_table.",
            code="invalid_table_type",
            values={"type": type_name},
        )
    return [str(name) for name in table.columns.tolist()]


def find_column_index(names: Sequence[str], name: str) -> int | None:
    """Return the index of `name` in `names`, or None. Raise if several names match equally well.

    An exact match is tried first, then one by `normalize_text`, then one by `normalize_header`.
    """
    normalizers: list[Callable[[str], str]] = [str, normalize_text, normalize_header]
    for normalize in normalizers:
        key = normalize(str(name))
        indices = [index for index, candidate in enumerate(names) if normalize(candidate) == key]
        if len(indices) > 1:
            raise SegmentationError(
                f"{len(indices)} columns match the name {quote_text(str(name))}. "
                "Rename all but one.",
                code="ambiguous_column_name",
                values={"column": str(name), "column_count": len(indices)},
            )
        if indices:
            return indices[0]
    return None


def require_column_indices(names: Sequence[str], required_names: Iterable[str]) -> list[int]:
    """Return the index in `names` of each of `required_names`. Raise if any is missing."""
    lookups = [(name, find_column_index(names, name)) for name in required_names]
    if missing := [str(name) for name, index in lookups if index is None]:
        raise SegmentationError(
            f"The table has no column {format_list(map(quote_text, missing))}. "
            f"Its columns are {format_list(map(quote_text, names), _MAX_LISTED_COLUMNS)}.",
            code="column_not_found",
            values={"columns": missing, "available_columns": list(names[:_MAX_LISTED_COLUMNS])},
        )
    return [index for _, index in lookups if index is not None]
