"""Abbreviation of column names to short titles, for use in segment names."""

import re
from collections import Counter
from collections.abc import Sequence

_STOP_WORDS = {
    "num", "number", "mnt", "amt", "nb", "qty", "qtde", "annual", "avg", "average",
    "of", "the", "de", "do", "da", "del",
}  # fmt: skip
_BRACKETED_TEXT_PATTERN = re.compile(r"[(\[].*?[)\]]")
_CAMEL_CASE_BOUNDARY_PATTERN = re.compile(r"(?<=[a-z])(?=[A-Z])")
_COMPOUND_WORD_PATTERN = re.compile(r"[^\W_]+(?:['’%-][^\W_]+)*")
_ALPHANUMERIC_PATTERN = re.compile(r"[^\W_]+")
# The prefix of a flag, as in "is trial", or of a count, as in "no of children".
_FLAG_OR_COUNT_PREFIX_PATTERN = re.compile(r"^(is|has|had|was) |\b(no|nr|n) (?=of )")


def capitalize_first_letter(text: str) -> str:
    """Convert the first character to upper case. Unlike `str.capitalize`, keep the others."""
    return text[:1].upper() + text[1:]


def _extract_title_words(name: str) -> list[str]:
    """Return the lower-case words of a column name, without units, prefixes and stop words.

    >>> _extract_title_words("Annual Income (k$)"), _extract_title_words("MntWines")
    (['income'], ['wines'])
    >>> _extract_title_words("CLV_12m")
    ['clv', '12m']
    >>> _extract_title_words("no_of_children"), _extract_title_words("is_trial")
    (['children'], ['trial'])
    """
    text = _BRACKETED_TEXT_PATTERN.sub(" ", name).strip() or name
    words = _COMPOUND_WORD_PATTERN.findall(_CAMEL_CASE_BOUNDARY_PATTERN.sub(" ", text).lower())
    unprefixed_words = _FLAG_OR_COUNT_PREFIX_PATTERN.sub("", " ".join(words)).split()
    return [word for word in unprefixed_words if word not in _STOP_WORDS] or words


def abbreviate_column_names(names: Sequence[str], max_length: int) -> list[str]:
    """Shorten each name to whole words within `max_length`, dropping shared words first.

    A title is "" if no word fits, or if it would not be unique.

    >>> abbreviate_column_names(["basket_value_total_web", "basket_value_total_shop", "age"], 12)
    ['web', 'shop', 'age']
    """
    word_lists = [_extract_title_words(name) for name in names]
    has_duplicates = len(set(map(tuple, word_lists))) < len(word_lists)
    if has_duplicates:
        word_lists = [_ALPHANUMERIC_PATTERN.findall(name.lower()) for name in names]
    word_counts = Counter(word for words in word_lists for word in set(words))
    titles = []
    for words in word_lists:
        unique_words = [word for word in words if word_counts[word] == 1]
        if unique_words and len(" ".join(words)) > max_length:
            words = unique_words
        while len(" ".join(words)) > max_length:
            words = words[:-1]
        titles.append(" ".join(words))
    return [title if titles.count(title) == 1 else "" for title in titles]
