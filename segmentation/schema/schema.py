"""`Schema`: the role and format of each column. It is plain data, saved with the model."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Literal, get_args

from segmentation.parsing.dates import DateOrder
from segmentation.parsing.headers import find_column_index
from segmentation.parsing.numbers import DecimalMark

Role = Literal["id", "number", "category", "date", "text"]
ROLES: tuple[Role, ...] = get_args(Role)


@dataclass(frozen=True)
class ColumnFormat:
    """The format of a column's cells.

    `decimal` and `date_order` apply to ambiguous cells, and are None if they are unknown.
    """

    decimal: DecimalMark | None = None
    unit: str = ""
    date_order: DateOrder | None = None
    # Whether the column is a category with only boolean values.
    yes_no: bool = False
    # "always" marks dates with a UTC offset, whose local day a database's zoned timestamp loses.
    # The other values occur only in older saved models, and have no effect.
    loader_trap: Literal["always", "outside UTC", "in the century"] | None = None
    # The decimal mark of the text cells in a sheet column that also has numeric cells.
    typed_decimal: DecimalMark | None = None


@dataclass(frozen=True)
class Field:
    """The description of one column. `reason` says why it has its `role`.

    `header` is the column's name exactly as in the file, which may be padded or blank.
    """

    name: str
    role: Role
    reason: str
    header: str
    format: ColumnFormat = field(default_factory=ColumnFormat)

    @property
    def convention(self) -> str | None:
        """The date order of a date column, or the decimal mark of any other."""
        return self.format.date_order if self.role == "date" else self.format.decimal


@dataclass(frozen=True)
class Schema:
    """The fields of a table, and the field separator of its source file."""

    fields: tuple[Field, ...] = ()
    separator: str | None = None

    @property
    def column_names(self) -> list[str]:
        return [column.name for column in self.fields]

    def find_field(self, name: str) -> Field | None:
        """Return the field that `find_column_index` matches to `name`, or None."""
        index = find_column_index(self.column_names, name)
        return None if index is None else self.fields[index]

    def with_formats(self, formats: Mapping[str, ColumnFormat]) -> Schema:
        """Return a copy with `formats` applied, by column name."""
        fields = tuple(
            replace(column, format=formats.get(column.name, column.format))
            for column in self.fields
        )
        return replace(self, fields=fields)
