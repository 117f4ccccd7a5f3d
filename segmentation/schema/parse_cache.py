"""A cache of the last fitted table's parsed columns, so that labelling does not parse them again.

The cache is cleared when that table has been labelled or is garbage-collected.
"""

import weakref
from collections.abc import Iterable

from segmentation.schema.column import Column

_columns_by_name: dict[str, Column] = {}


def store_columns(source: object, columns: Iterable[Column]) -> None:
    """Replace the cached columns with `columns`, until `source` is garbage-collected."""
    clear_columns()
    _columns_by_name.update((column.name, column) for column in columns)
    weakref.finalize(source, clear_columns)


def get_cached_column(column: Column) -> Column:
    """Return the cached column with the same name and Arrow array, or else `column` itself."""
    cached = _columns_by_name.get(column.name)
    return cached if cached is not None and cached.has_same_array(column) else column


def clear_columns() -> None:
    _columns_by_name.clear()
