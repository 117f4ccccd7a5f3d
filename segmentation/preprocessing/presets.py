"""Presets that build common filters and formulas without SQL, and matching of SQL to presets."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from sqlglot import exp

from segmentation.parsing.dates import format_iso_date
from segmentation.preprocessing.expressions import parse_expression
from segmentation.schema.column import Column
from segmentation.schema.table import Table

FILTER_TEMPLATES = {
    "is": "{column} IN ({values})",
    "is not": "{column} NOT IN ({values})",
    "is at least": "{column} >= {values}",
    "is at most": "{column} <= {values}",
    "is above": "{column} > {values}",
    "is below": "{column} < {values}",
    "contains": "{column} LIKE {pattern}",
    "does not contain": "{column} NOT LIKE {pattern}",
    "is filled in": "{column} IS NOT NULL",
    "is blank": "{column} IS NULL",
}
# The minimum and maximum column count of each formula. None means no limit.
FORMULA_ARITIES = {
    "Sum of": (2, None),
    "First minus second": (2, 2),
    "First divided by second": (2, 2),
    "Days since": (1, 1),
    "Years since": (1, 1),
}


@dataclass(frozen=True)
class StepPreset:
    """A filter or a formula. `operation` is a key of `FILTER_TEMPLATES` or `FORMULA_ARITIES`."""

    operation: str
    columns: tuple[str, ...]
    values: tuple[str, ...] = ()

    @property
    def expression(self) -> str:
        """The preset as a SQL expression."""
        names = [exp.column(name, quoted=True).sql() for name in self.columns]
        if self.operation in FILTER_TEMPLATES:
            values = ", ".join(exp.Literal.string(value).sql() for value in self.values)
            pattern = exp.Literal.string(f"%{''.join(self.values)}%").sql()
            return FILTER_TEMPLATES[self.operation].format(
                column=names[0], values=values, pattern=pattern
            )
        return {
            # A blank term, such as the spend in an unused channel, must not blank the sum.
            "Sum of": " + ".join(f"coalesce({name}, 0)" for name in names),
            "First minus second": " - ".join(names),
            "First divided by second": " / ".join(names),
            "Days since": f"days_since({names[0]})",
            "Years since": f"floor(years_since({names[0]}))",
        }[self.operation]

    def __str__(self) -> str:
        if self.operation in FILTER_TEMPLATES:
            return " ".join([self.columns[0], self.operation, ", ".join(self.values)]).strip()
        return f"{self.operation.lower()}: {', '.join(self.columns)}"


def match_preset(expression: str) -> StepPreset | None:
    """Return the preset that generates exactly `expression`, or None."""
    tree = parse_expression(expression)
    columns = tuple(dict.fromkeys(column.name for column in tree.find_all(exp.Column, bfs=False)))
    if not columns:
        return None
    strings = tuple(node.name for node in tree.find_all(exp.Literal, bfs=False) if node.is_string)
    # A LIKE pattern has a % on each side of the preset's value.
    strings_without_wildcards = tuple(string[1:-1] for string in strings)
    candidates = (
        StepPreset(operation, columns, values)
        for operation in (*FILTER_TEMPLATES, *FORMULA_ARITIES)
        for values in (strings, strings_without_wildcards)
    )
    return next((preset for preset in candidates if preset.expression == expression), None)


def normalize_filter_values(table: Table, name: str, values: tuple[str, ...]) -> tuple[str, ...]:
    """Convert `values` from the format of the column `name` to plain numbers or ISO dates.

    With a decimal comma, "5.000" becomes "5000". Values that cannot be parsed are unchanged.
    """
    field = table.infer_field(table.get_column(name))
    column = Column(name, pd.Series(values, dtype="str"))
    if field.role == "number":
        parsed = column.parse_numbers(field.format.decimal or ".", field.format.unit).values
        normalized = [f"{number:.15g}" for number in parsed]
    elif field.role == "date":
        parsed = column.parse_dates(field.format.date_order or "day-first").values
        normalized = ["" if np.isnan(day) else format_iso_date(day) for day in parsed]
    else:
        return values
    return tuple(np.where(np.isnan(parsed), values, normalized).tolist())


def localize_filter_value(table: Table, name: str, value: str) -> str:
    """Restore the decimal mark of the column `name`, so that `value` can be normalized again."""
    field = table.infer_field(table.get_column(name))
    has_decimal_comma = field.role == "number" and field.format.decimal == ","
    return value.replace(".", ",") if has_decimal_comma else value
