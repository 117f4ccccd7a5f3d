"""Tokens that stand for a missing value, in ASCII lower case."""

from collections.abc import Set

import pyarrow as pa
import pyarrow.compute as pc

from segmentation.parsing.arrow_strings import STRING_TYPE, ArrowArray, trim_whitespace

MISSING_TOKENS = frozenset({"", "-", "?", "na", "n/a", "#n/a", "nan", "null", "<na>"})
# The forms in MySQL and PostgreSQL dumps.
MISSING_TOKENS |= {"\\n", "0000-00-00", "0000-00-00 00:00:00"}
# "None" and "unknown" are valid category levels, but not valid numbers. "None" is no id either.
MISSING_ID_TOKENS = MISSING_TOKENS | {"none"}
MISSING_NUMBER_TOKENS = MISSING_ID_TOKENS | {
    *("--", "---", "–", "—", ".", "..", "n.a.", "n.a", "nat", "(null)", "nil", "missing"),
    *("unknown", "(blank)", "$-", "$ -", "not available", "no data", "k.a.", "n/d"),
    *("n.d.", "s/d", "н/д", "Н/Д", "#na", "#nv", "#div/0!", "#value!", "#ref!", "#num!"),
    *("#name?", "#null!"),
}


def is_missing(cells: ArrowArray, tokens: Set[str] = MISSING_NUMBER_TOKENS) -> ArrowArray:
    """Return whether each cell is one of `tokens`, ignoring outer whitespace and ASCII case."""
    return pc.is_in(pc.ascii_lower(trim_whitespace(cells)), pa.array(tokens, STRING_TYPE))


def drop_missing(cells: ArrowArray) -> ArrowArray:
    """Return the cells that are not among `MISSING_NUMBER_TOKENS`."""
    return cells.filter(pc.invert(is_missing(cells)))
