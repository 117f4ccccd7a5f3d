"""Detection of an order log's product column, and of the charges, such as postage, in it."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from segmentation.parsing.headers import build_word_set, tokenize_header
from segmentation.parsing.missing_values import MISSING_TOKENS
from segmentation.schema.orders import headers as words
from segmentation.schema.orders.headers import parse_header
from segmentation.schema.table import Table

FAVORITE_COLUMN = "favourite_product"
_CATEGORY_WORDS = build_word_set(
    "category categories kategorie warengruppe categoria categorie catégorie"
)
_LINE_ITEM_WORDS = build_word_set("lineitem orderline orderitem")
_GROUPING_WORDS = build_word_set("department collection brand subcategory aisle")
_NAME_WORDS = build_word_set(
    "name title description type group label bezeichnung nom nombre nome line"
)
_CODE_WORDS = build_word_set("id code key sku number no nr num upc ean asin stock stockcode nummer")
_CHARGE_WORDS = build_word_set(
    "post postage shipping delivery carriage freight fee fees charge charges surcharge commission "
    "discount coupon manual adjustment adjust tax vat tip gratuity rounding refund amazonfee "
    "versand versandkosten porto gebühr rabatt frais livraison envío envio frete"
)
# Beside one of those words, these do not make it a product, as "box" or "van" would.
_CHARGE_QUALIFIERS = build_word_set(
    "standard express next day free flat rate domestic international extra bank card service "
    "handling packing packaging and cost costs sales dotcom amazon paypal cruk bad debt de code "
    "misc items"
)
# A name that ends in one of these is a charge, whatever comes before.
_CHARGE_SUFFIXES = build_word_set("fee fees postage shipping delivery freight surcharge commission")
_MAX_SAMPLE_ROWS = 5_000
_MIN_CODE_SHARE, _MIN_CODE_DIGITS = 0.95, 3


@dataclass(frozen=True)
class ProductFamily:
    """Products whose share of a customer's spend is one column. `keys` are lookup keys."""

    column: str
    title: str
    keys: tuple[str, ...]


@dataclass(frozen=True)
class ProductMapping:
    """`charges` are the lookup keys in `column` that stand for postage, fees and the like.

    `favourite` names the column of each customer's favourite.
    """

    column: str
    favourite: str = FAVORITE_COLUMN
    charges: tuple[str, ...] = ()
    families: tuple[ProductFamily, ...] = ()
    # Whether a refit must use this column, as the analyst named it or the segments go by it.
    is_chosen: bool = False


def _is_code(text: str) -> bool:
    return " " not in text.strip() and sum(map(str.isdigit, text)) >= _MIN_CODE_DIGITS


def is_product_header(name: str) -> bool:
    """Whether a header says that its column holds products or their categories, and no more."""
    own = set(tokenize_header(name)) | parse_header(name).words
    kinds = words.PRODUCT | _LINE_ITEM_WORDS | _CATEGORY_WORDS | _GROUPING_WORDS
    return bool(own & kinds) and any(
        found <= kinds | _NAME_WORDS | _CODE_WORDS | words.LINE
        for found in (set(tokenize_header(name)), parse_header(name).words)
    )


def detect_product_column(table: Table, names: Iterable[str]) -> str | None:
    """Pick the column that a marketer would read: a name, or else a category, or else a code."""

    def rank(name: str) -> tuple[bool, bool, bool, bool]:
        own, values = (
            set(tokenize_header(name)) | parse_header(name).words,
            table.get_column(name).get_sample(),
        )
        texts = values[:_MAX_SAMPLE_ROWS].to_pylist()
        is_worded = sum(map(_is_code, texts)) < len(texts) / 2 and not own & _CODE_WORDS
        is_named = not own & (_CATEGORY_WORDS | _GROUPING_WORDS | {"type", "group"})
        return is_worded, is_named, bool(own & _CATEGORY_WORDS), bool(own - {"description"})

    found = [
        name
        for name in names
        if is_product_header(name) and table.get_column(name).has_multiple_values()
    ]
    return max(found, key=rank, default=None)


def find_charge_keys(keys: Sequence[str]) -> set[str]:
    """Find the values that are no product: those worded as a charge, and odd ones among codes."""

    def is_charge(key: str) -> bool:
        # What follows a bracket, a dash or a colon only qualifies it: "Shipping (2-3 days)".
        head = re.findall(r"[^\W\d_]+", re.split(r"[(:]| - ", key)[0])
        is_only_that = (
            bool(_CHARGE_WORDS.intersection(head))
            and set(head) <= _CHARGE_WORDS | _CHARGE_QUALIFIERS
        )
        return is_only_that or bool(_CHARGE_SUFFIXES.intersection(head[-1:]))

    codes = [key for key in keys if _is_code(key)]
    are_codes = len(codes) >= _MIN_CODE_SHARE * len(keys) and not all(map(str.isdigit, keys))
    odd = set(keys) - set(codes) if are_codes else set()
    odd = {key for key in odd if not key.isdigit()}
    return (odd | set(filter(is_charge, keys))) - set(MISSING_TOKENS)
