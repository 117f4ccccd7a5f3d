"""Hypothesis strategies and settings for the parser and round-trip properties."""

from hypothesis import settings
from hypothesis import strategies as st

# Characters and strings that are significant to the readers or the cell parsers.
_TOKENS = [
    *',;\t|"\n\r .-()%$€kKe0159a\0²٣１',
    "Total",
    "n/a",
    "sep=",
    "2024-01-31",
    "1.200",
    "Jan",
    ":",
]
FILE_TEXTS = st.lists(st.sampled_from(_TOKENS), max_size=60).map("".join)
CELL_TEXTS = st.lists(st.sampled_from(_TOKENS), max_size=6).map("".join)

# For properties that fit a model or write a file in each example.
SLOW_PROPERTY_SETTINGS = settings(max_examples=settings().max_examples // 3)
