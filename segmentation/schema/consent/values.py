"""Canonical consent values, and opt-out phrases in free text. The SQL export shares the lists."""

import re
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from segmentation.common.arrays import IntArray, Mask
from segmentation.parsing.arrow_strings import to_mask
from segmentation.parsing.booleans import FALSE_TOKENS, TRUE_TOKENS
from segmentation.parsing.categories import (
    list_case_variants,
    normalize_lookup_keys,
    normalize_lookup_strings,
)
from segmentation.parsing.dates import is_date
from segmentation.parsing.missing_values import MISSING_TOKENS
from segmentation.schema.column import Column, cache_on_instance

# Special values that a rule can allow, in addition to the values in its column.
BLANK_VALUE = "(blank)"
DATE_VALUE = "(date)"
NO_OPT_OUT_VALUE = "(no refusal)"
ANY_VALUE = "(any)"

SUBSCRIBED = "subscribed"
UNSUBSCRIBED = "unsubscribed"


def _expand_spellings(values: str) -> set[str]:
    """Return the lookup keys of the comma-separated `values`, in every case and word separator."""
    spellings = [
        variant
        for value in values.split(", ")
        for separator in (" ", "_", "-", "")
        for variant in list_case_variants(value.replace(" ", separator))
    ]
    return set(normalize_lookup_strings(spellings))


# Synonyms share one canonical value, so that a rule still applies when "yes" becomes "TRUE".
CONSENT_VALUE_SYNONYMS = {
    BLANK_VALUE: {*MISSING_TOKENS, "[]"} - {"?"},
    "yes": _expand_spellings(", ".join(TRUE_TOKENS))
    | _expand_spellings(
        "1.0, granted, given, allowed, accepted, agreed, ok, on, checked, vrai, verdadero"
    )
    | _expand_spellings("s, sì, tak, ano, igen, kyllä, evet, 是, はい, 예, ✓, ✔"),
    "no": _expand_spellings(", ".join(FALSE_TOKENS))
    | _expand_spellings("0.0, none, never, off, unchecked, nee, faux, falso")
    | _expand_spellings("nej, nei, nie, ne, nem, ei, hayır, 否, いいえ, 아니오, ✗, ✘"),
    SUBSCRIBED: _expand_spellings(
        "subscribed, opted in, opt in, double opt in, consented, contactable"
    ),
    UNSUBSCRIBED: _expand_spellings(
        "unsubscribed, unsubscribe, opted out, opt out, do not contact, dnc"
    ),
}
_CANONICAL_VALUES_BY_KEY = {
    key: value for value, keys in CONSENT_VALUE_SYNONYMS.items() for key in keys
}
# Other statuses that unambiguously forbid contact.
NO_CONSENT_VALUES = _expand_spellings(
    "not subscribed, never subscribed, non subscribed, not opted in, no consent, suppressed, "
    "cleaned, bounced, hard bounce, withdrawn, revoked, denied, declined, refused"
)
_BOUNCE_AND_SPAM_VALUES = _expand_spellings(
    "bounced, hard bounce, spam complaint, marked as spam, complained, junk"
)

# In free text, each of these marks an opt-out once the user confirms the rule. A phrase matches at
# the start of a word, and a trailing space makes it match a whole word only.
OPT_OUT_PHRASES = (
    *("unsub", "opt out", "optout", "opted out", "opts out", "dnc ", "suppress", "blacklist"),
    *("erasure", "right to be forgotten"),
    *("not subscribed", "never subscribed", "non subscribed", "not opted", "no consent"),
    *("consent withdrawn", "withdrew consent", "no marketing", "no newsletter", "no contact "),
    *("no more email", "stop email", "stop contact", "stop sending", "remove from list"),
    *("deceased", "abgemeldet", "keine werbung", "nicht kontakt", "ne pas contacter"),
    *("no contactar", "not to be contacted", "not be contacted", "donotcontact", "donotemail"),
    *(
        f"{negation} {verb}"
        for negation in ("do not", "don't", "dont", "never", "not to")
        for verb in ("contact", "email", "e mail", "mail", "market", "solicit", "call")
    ),
)
# In a column that holds opt-outs, a negation together with a marketing phrase is an opt-out too.
NEGATION_PHRASES = (
    *("no ", "not ", "never", "don't", "dont", "doesn't", "doesnt", "stop", "remove", "off "),
    *("false", "refus", "declin", "object", "kein", "nicht", "pas ", "plus de ", "geen ", "niet "),
)
STOP_KEYWORD = "stop "
MARKETING_PHRASES = (
    *("email", "e mail", "mail", "newsletter", "market", "offer", "promo", "advert", "contact"),
    *("list ", "opt in", "optin", "subscri", "consent", "werbung", "anschreib", "kontakt", "pub"),
    *("hear from", "messag"),
)
WORD_SEPARATORS = '_-,;:.!/|()[]{}="\n'
_WORD_SEPARATOR_PATTERN = f"[ {re.escape(WORD_SEPARATORS)}]"


def normalize_consent_value(value: str) -> str:
    """Return the canonical form of `value`, as a rule stores it.

    >>> [normalize_consent_value(value) for value in (" TRUE", "Opted-in", "n/a", "Gold")]
    ['yes', 'subscribed', '(blank)', 'gold']
    """
    key = normalize_lookup_strings([value])[0]
    return _CANONICAL_VALUES_BY_KEY.get(key, key)


def _match_phrases(texts: pa.Array, phrases: tuple[str, ...]) -> Mask:
    """Return a mask of the `texts` in which one of `phrases` occurs at the start of a word."""
    pattern = "|".join(f" {phrase}".replace(" ", _WORD_SEPARATOR_PATTERN) for phrase in phrases)
    space = pa.scalar(" ", texts.type)
    padded = pc.binary_join_element_wise(space, texts, space, pa.scalar("", texts.type))
    return to_mask(pc.match_substring_regex(pc.ascii_lower(padded), pattern))


def get_opt_out_mask(texts: pa.Array) -> Mask:
    """Return a mask of the `texts` that could be an opt-out. It prefers false positives.

    >>> get_opt_out_mask(pa.array(["Please take me off the mailing list", "STOP", "likes offers"]))
    array([ True,  True, False])
    """
    has_negation = _match_phrases(texts, NEGATION_PHRASES)
    has_marketing_phrase = _match_phrases(texts, MARKETING_PHRASES)
    has_opt_out_phrase = _match_phrases(texts, (*OPT_OUT_PHRASES, STOP_KEYWORD))
    return np.asarray((has_negation & has_marketing_phrase) | has_opt_out_phrase)


@cache_on_instance
def has_consent_values(column: Column, *, is_notes: bool) -> bool:
    """Return whether any cell is a subscription status or an opt-out, whatever the header.

    Negated marketing phrases count only if `is_notes`: elsewhere "No junk mail" may be a product.
    """
    texts = column.encode_strings().unique_values
    statuses = pa.array(CONSENT_VALUE_SYNONYMS[SUBSCRIBED] | _BOUNCE_AND_SPAM_VALUES, texts.type)
    is_status = pc.is_in(pc.ascii_lower(pc.utf8_trim_whitespace(texts)), statuses)
    is_opt_out = get_opt_out_mask(texts) if is_notes else _match_phrases(texts, OPT_OUT_PHRASES)
    return bool(pc.any(is_status).as_py() or is_opt_out.any())


@dataclass(frozen=True, eq=False)
class ConsentValues:
    """A column encoded as canonical consent values. Row i holds `canonical_values[codes[i]]`."""

    canonical_values: list[str]
    # One original cell for each canonical value.
    examples: pa.Array
    codes: IntArray


@cache_on_instance
def encode_consent_values(column: Column) -> ConsentValues:
    """Encode `column` as canonical consent values. All dates map to `DATE_VALUE`."""
    encoded = column.encode_strings()
    keys = normalize_lookup_keys(encoded.unique_values).to_pylist()
    has_dates = column.estimate_date_share() > 0
    values = [
        _CANONICAL_VALUES_BY_KEY.get(key) or (DATE_VALUE if has_dates and is_date(key) else key)
        for key in keys
    ]
    unique_values, first_indices, value_codes = np.unique(
        np.array(values, object), return_index=True, return_inverse=True
    )
    return ConsentValues(
        canonical_values=unique_values.tolist(),
        examples=encoded.unique_values.take(first_indices),
        codes=value_codes[encoded.codes],
    )
