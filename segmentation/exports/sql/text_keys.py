"""Normalizing text into keys for categories and ids, by the rules that `label` applies."""

import string

from sqlglot import exp

from segmentation.exports.sql.dialects import Dialect
from segmentation.exports.sql.stages import Stages
from segmentation.parsing.arrow_strings import WHITESPACE
from segmentation.parsing.categories import SPACE_COLLAPSE_PASSES
from segmentation.parsing.missing_values import MISSING_ID_TOKENS
from segmentation.preprocessing.sql_templates import build_call, build_sql


def trim_spaces(text: exp.Expr, dialect: Dialect) -> exp.Expr:
    """Return `text` without leading and trailing WHITESPACE."""
    return build_sql("TRIM($text, $spaces)", text=text, spaces=exp.Var(this=dialect.spaces))


def lower_ascii(text: exp.Expr, dialect: Dialect) -> exp.Expr:
    """Return `text` with A to Z in lower case. Engines disagree on other letters."""
    if dialect.name == "sqlite":
        return build_call("LOWER", text)
    return build_call("TRANSLATE", text, string.ascii_uppercase, string.ascii_lowercase)


def replace_with_spaces(text: exp.Expr, characters: str, dialect: Dialect) -> exp.Expr:
    """Return `text` with a space in place of each of `characters`."""
    if dialect.name != "sqlite":
        old = exp.Var(this=dialect.spaces) if characters == WHITESPACE else characters
        return build_call("TRANSLATE", text, old, " " * len(characters))
    for character in characters.replace(" ", ""):
        is_visible = character.isprintable()
        text = build_call(
            "REPLACE", text, character if is_visible else build_call("CHAR", ord(character)), " "
        )
    return text


def add_category_key(stages: Stages, name: str, text: exp.Expr) -> exp.Expr:
    """Add the column that normalizes `text` as `normalize_lookup_keys` does, and return the key."""
    folded = replace_with_spaces(lower_ascii(text, stages.dialect), WHITESPACE, stages.dialect)
    for _ in range(SPACE_COLLAPSE_PASSES):
        folded = build_call("REPLACE", folded, "  ", " ")
    folded = stages.add_column("normalized", name, build_call("TRIM", folded), "lower")
    key = build_sql("COALESCE(NULLIF(RTRIM($text, '.'), ''), $text)", text=folded)
    return stages.add_column("keys", name, key, "key")


def add_id_key(stages: Stages, name: str, text: exp.Expr) -> exp.Expr:
    """Add the columns that apply `normalize_ids` to `text`. The key is NULL for a blank id."""
    trimmed = build_sql("LTRIM($text, $quote)", text=trim_spaces(text, stages.dialect), quote="'")
    trimmed = stages.add_column("normalized", name, trimmed, "trimmed")
    key = build_sql(
        "CASE WHEN $lower IN ($blanks) THEN NULL"
        " WHEN $id LIKE '_%.%0' AND RTRIM(LTRIM($id, $digits), '0') = '.'"
        " THEN SUBSTR($id, 1, INSTR($id, '.') - 1) ELSE $id END",
        id=trimmed,
        lower=lower_ascii(trimmed, stages.dialect),
        blanks=MISSING_ID_TOKENS,
        digits=string.digits,
    )
    return stages.add_column("keys", name, key, "id")


def build_person_key(id_key: exp.Expr, dialect: Dialect) -> exp.Expr:
    """Return `id_key` with e-mail addresses and names in lower case, as `normalize_person_ids`."""
    template = "CASE WHEN $id LIKE '%@%' OR $id LIKE '% %' THEN $lower ELSE $id END"
    return build_sql(template, id=id_key, lower=lower_ascii(id_key, dialect))


def build_loose_key(id_key: exp.Expr, dialect: Dialect) -> exp.Expr:
    """Return `id_key` without case or leading zeros, as `strip_case_and_zeros` does."""
    return build_sql("LTRIM($id, $characters)", id=lower_ascii(id_key, dialect), characters="'0")
