"""Reading a table's typed columns and the derived ones, with a check on each column's type."""

from collections import Counter
from collections.abc import Callable, Sequence

from sqlglot import exp

from segmentation.common.errors import SegmentationError
from segmentation.common.formatting import quote_text
from segmentation.exports.sql import text_keys
from segmentation.exports.sql.stages import INPUTS, Stages
from segmentation.parsing.dates import YEAR_RANGE, get_year_start_day
from segmentation.parsing.headers import find_column_index
from segmentation.parsing.numbers import MAX_MAGNITUDE
from segmentation.preprocessing import expressions
from segmentation.preprocessing.expressions import ValueType
from segmentation.preprocessing.recipe import Step
from segmentation.preprocessing.sql_templates import build_case, build_sql
from segmentation.schema.schema import Role, Schema

# A double holds any integer of this many digits.
_MAX_FLOAT_ID_DIGITS = 15


class ColumnReader:
    """Adds the working columns that read each column, once. Expressions get their values here.

    `as_of_day` is the day that dates count back from, in days since 1970-01-01.
    """

    def __init__(self, stages: Stages, schema: Schema, as_of_day: exp.Expr | None = None) -> None:
        self.stages = stages
        self.dialect = stages.dialect
        self.derived: dict[str, expressions.TypedExpression] = {}
        self._schema = schema
        self._stored_name_counts = Counter(map(self.dialect.get_stored_name, schema.column_names))
        self._as_of_day = as_of_day or exp.null()
        self._cache: dict[tuple[str, str], exp.Expr] = {}
        self._order_keys: dict[str, exp.Expr] = {}

    def get_role(self, name: str) -> Role:
        """Return the role of the column `name`. A derived column is a number or a category."""
        name = self._resolve_name(name)
        if name in self.derived:
            return "number" if self.derived[name].value_type == "number" else "category"
        field = self._schema.find_field(name)
        return field.role if field else "id"

    def build_value(self, name: str, kind: ValueType) -> exp.Expr:
        """Return the column `name` as a number, as days, as trimmed text or as a category key."""
        if kind == "number":
            return self._read_once(name, kind, self._read_number)
        if kind == "date":
            return self._read_once(name, kind, self._read_days)
        if kind == "text":
            return text_keys.trim_spaces(self.read_text(name), self.dialect)
        return self._read_once(name, kind, self._read_category_key)

    def build_as_of(self) -> exp.Expr:
        """Return the day that dates count back from."""
        return self._as_of_day.copy()

    def read_text(self, name: str) -> exp.Expr:
        """Return the column `name`, of any type, as text with '' for NULL."""
        return self._read_once(name, "text", self._read_text)

    def read_id_key(self, name: str) -> exp.Expr:
        """Return the column `name` as a normalized id, or NULL where it is blank."""
        return self._read_once(name, "id", self._read_id_key)

    def read_unchanged(self, name: str) -> exp.Expr:
        """Return a working column that holds the column `name` in its own type."""
        return self._read_once(name, "unchanged", self._read_unchanged)

    def evaluate_template(self, name: str, template: str, suffix: str) -> exp.Expr:
        """Return a working column with a dialect's `template` applied to the column `name`."""
        name = self._resolve_name(name)
        return self.stages.add_column(INPUTS, name, self._fill_template(template, name), suffix)

    def fill_within_orders(self, name: str, order_key: exp.Expr) -> None:
        """Make later reads of the column `name` fill a blank from another line of the order."""
        name = self._resolve_name(name)
        self._order_keys[name] = order_key
        self._cache = {key: value for key, value in self._cache.items() if key[0] != name}

    def apply_steps(self, steps: Sequence[Step], first_number: int = 1) -> exp.Expr | None:
        """Add the derived columns, and return the number of the first filter that a row fails.

        Filters are numbered from `first_number`, and a row that passes all has 0. Returns None if
        `steps` has no filter.
        """
        failures = []
        for step in steps:
            if step.name is None:
                failures.append(expressions.compile_condition(step.expression, self).eq(0))
                continue
            value, kind = expressions.compile_derived_column(step.expression, self)
            column = self.stages.add_column("derived", step.name, value)
            self.derived[step.name] = expressions.TypedExpression(column, kind)
        if not failures:
            return None
        branches = ((failure, number) for number, failure in enumerate(failures, first_number))
        return self.stages.add_column("filters", "failed_filter", build_case(branches, 0))

    def _resolve_name(self, name: str) -> str:
        """Return the spelling of `name` in the derived columns or the schema."""
        for names in (list(self.derived), self._schema.column_names):
            if (index := find_column_index(names, name)) is not None:
                return names[index]
        return name

    def _read_once(self, name: str, kind: str, read: Callable[[str], exp.Expr]) -> exp.Expr:
        name = self._resolve_name(name)
        if (name, kind) not in self._cache:
            self._cache[name, kind] = read(name)
        return self._cache[name, kind].copy()

    def _fill_template(self, template: str, name: str) -> exp.Expr:
        if name in self.derived:
            return self.dialect.fill_template(template, self.derived[name].tree)
        self._validate_unambiguous(name)
        return self.dialect.fill_template(template, self.stages.get_source_column(name))

    def _build_type_test(self, template: str, name: str) -> exp.Expr:
        """Return `template` for values other than NULL: loaders type an empty column as text."""
        return self._fill_template(f"$x IS NOT NULL AND {template}", name)

    def _validate_unambiguous(self, name: str) -> None:
        """Raise an error if the database could hold another column under the name `name`."""
        field = self._schema.find_field(name)
        header = " ".join(field.header.split()) if field else name
        is_repeated = header not in ("", name)
        if is_repeated or self._stored_name_counts[self.dialect.get_stored_name(name)] > 1:
            raise SegmentationError(
                f"In {self.dialect.name}, column {quote_text(name)} would have the same name as "
                "another column of the training table. Rename one of them, and fit again.",
                code="ambiguous_column_name",
                values={"column": name, "dialect": self.dialect.name},
            )

    def _add_check(self, name: str, is_invalid: exp.Expr, requirement: str) -> None:
        self.stages.add_check(INPUTS, is_invalid, f"Column {quote_text(name)} {requirement}")

    def _add_input(self, name: str, value: exp.Expr, suffix: str = "") -> exp.Expr:
        column = self.stages.add_column(INPUTS, name, value, suffix)
        if name not in self._order_keys:
            return column
        is_blank: exp.Expr = column.is_(exp.null())
        if suffix == "text":
            is_blank = text_keys.trim_spaces(column, self.dialect).eq("")
        filled = build_sql(
            "CASE WHEN $is_blank AND $order IS NOT NULL"
            " THEN MAX($value) OVER (PARTITION BY $order) ELSE $value END",
            is_blank=is_blank,
            value=column,
            order=self._order_keys[name],
        )
        return self.stages.add_column("order_values", name, filled, "of_order")

    def _read_unchanged(self, name: str) -> exp.Expr:
        return self.evaluate_template(name, "$x", "value")

    def _read_number(self, name: str) -> exp.Expr:
        number = self._fill_template(self.dialect.to_number, name)
        is_invalid = build_sql(
            "$has_wrong_type OR ABS($number) > $largest",
            has_wrong_type=self._build_type_test(self.dialect.is_not_number, name),
            number=number,
            largest=MAX_MAGNITUDE,
        )
        self._add_check(name, is_invalid, "must be numeric")
        return self._add_input(name, number)

    def _read_days(self, name: str) -> exp.Expr:
        days = self._fill_template(self.dialect.to_days, name)
        is_invalid = build_sql(
            "$has_wrong_type OR $days NOT BETWEEN $first AND $last",
            has_wrong_type=self._build_type_test(self.dialect.is_not_date, name),
            days=days,
            first=get_year_start_day(YEAR_RANGE[0]),
            last=get_year_start_day(YEAR_RANGE.stop) - 1,
        )
        self._add_check(
            name, is_invalid, f"must hold dates from {YEAR_RANGE[0]} to {YEAR_RANGE[-1]}"
        )
        # A zoned timestamp has lost the local day by which `label` counts.
        field = self._schema.find_field(name)
        if field and field.format.loader_trap == "always":
            has_time_zone = self._fill_template(self.dialect.has_time_zone, name)
            self._add_check(name, has_time_zone, "must be converted to local dates")
        elif self.dialect.is_outside_utc:
            is_outside_utc = self._fill_template(self.dialect.is_outside_utc, name)
            self._add_check(name, is_outside_utc, "needs a UTC session or a DATE cast")
        return self._add_input(name, build_sql("CAST($days AS DOUBLE)", days=days), "date")

    def _read_text(self, name: str) -> exp.Expr:
        text = build_sql(
            "COALESCE($text, '')", text=self._fill_template(self.dialect.to_text, name)
        )
        return self._add_input(name, text, "text")

    def _read_category_key(self, name: str) -> exp.Expr:
        return text_keys.add_category_key(self.stages, name, self.read_text(name))

    def _read_id_key(self, name: str) -> exp.Expr:
        has_lost_digits = build_sql(
            "$is_float AND (LENGTH($text) > $max_digits OR LOWER($text) LIKE '%e%')",
            is_float=self._fill_template(self.dialect.is_float, name),
            text=self._fill_template(self.dialect.to_text, name),
            max_digits=_MAX_FLOAT_ID_DIGITS,
        )
        self._add_check(name, has_lost_digits, "holds ids too long for a float. Store them as text")
        return text_keys.add_id_key(self.stages, name, self.read_text(name))
