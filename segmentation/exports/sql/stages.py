"""A chain of CTEs over one table, each of which adds working columns or checks the rows."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from sqlglot import exp

from segmentation.exports.sql.dialects import Dialect
from segmentation.exports.sql.layout import (
    Lines,
    format_columns,
    format_select,
    indent_lines,
    wrap_lines,
)
from segmentation.exports.sql.limits import validate_size
from segmentation.parsing.headers import make_unique_name
from segmentation.preprocessing.sql_templates import to_literal

SOURCE_ALIAS = "src"
# The first stage, and the only one that may read the source table's columns.
INPUTS = "inputs"
# PostgreSQL truncates identifiers at 63 bytes.
_MAX_SLUG_LENGTH = 20


@dataclass
class _Stage:
    purpose: str
    name: str
    columns: dict[str, exp.Expr] = field(default_factory=dict)
    # Each is a condition that stops the query, and the error message.
    checks: list[tuple[exp.Expr, str]] = field(default_factory=list)


class Stages:
    """Builds the CTEs. A column goes into the first stage of its purpose that can see its inputs.

    `source` is the quoted table, and `source_columns` are its known columns, whose names no working
    column takes. `prefix` keeps the CTE names apart from those of another chain.
    """

    def __init__(
        self, dialect: Dialect, source: str, source_columns: Iterable[str], prefix: str = ""
    ) -> None:
        self.dialect = dialect
        self.source = source
        self._source_columns = list(source_columns)
        self._prefix = prefix
        self._stages = [_Stage(INPUTS, f"_{prefix}{INPUTS}")]
        self._stage_index_by_alias: dict[str, int] = {}
        self._taken_aliases = {name.lower() for name in self._source_columns}

    @property
    def aliases(self) -> list[str]:
        """The names of all working columns."""
        return list(self._stage_index_by_alias)

    def get_source_column(self, name: str) -> exp.Expr:
        """Return a reference to the source table's column `name`, for use in INPUTS."""
        return self.dialect.get_column(name, SOURCE_ALIAS)

    def add_column(self, purpose: str, name: str, value: exp.Expr, suffix: str = "") -> exp.Expr:
        """Define a working column, and return a reference to it.

        Its alias is made of the ASCII letters and digits of `name`, which may be a user's text, and
        `suffix`.
        """
        slug = "_".join(re.findall("[a-z0-9]+", name.lower()))[:_MAX_SLUG_LENGTH] or "column"
        stem = alias = f"_{slug}_{suffix}" if suffix else f"_{slug}"
        duplicate_count = 1
        while alias in self._taken_aliases:
            duplicate_count += 1
            alias = f"{stem}_{duplicate_count}"
        index = self._find_stage_index(purpose, value)
        self._stages[index].columns[alias] = value
        self._stage_index_by_alias[alias] = index
        self._taken_aliases.add(alias)
        return exp.column(alias)

    def add_check(self, purpose: str, is_invalid: exp.Expr, message: str) -> None:
        """Stop the query with `message` at the first row for which `is_invalid` is true.

        Checks are in a WHERE clause, so an optimizer cannot drop them with an unused column.
        """
        index = self._find_stage_index(purpose, is_invalid)
        self._stages[index].checks.append((is_invalid, message))

    def _find_stage_index(self, purpose: str, expression: exp.Expr) -> int:
        used = (column.name for column in expression.find_all(exp.Column) if not column.this.quoted)
        first_index = max((self._stage_index_by_alias.get(name, -1) for name in used), default=-1)
        for index in range(first_index + 1, len(self._stages)):
            if self._stages[index].purpose == purpose:
                return index
        name = make_unique_name(f"_{self._prefix}{purpose}", [stage.name for stage in self._stages])
        self._stages.append(_Stage(purpose, name))
        return len(self._stages) - 1

    def build_ctes(
        self, *, is_lateral: bool = False, keeps_source: bool = False
    ) -> dict[str, Lines]:
        """Return each stage's SELECT by its name.

        With `is_lateral`, the first stage reads the current row of an outer query. With
        `keeps_source`, the stages pass the source table's columns on.
        """
        column_count = len(self.aliases) + (len(self._source_columns) if keeps_source else 0)
        validate_size(self.dialect.name, "columns in one SELECT", column_count)
        ctes: dict[str, Lines] = {}
        from_clause = [] if is_lateral else [f"FROM {self.source} AS {SOURCE_ALIAS}"]
        fence = [self.dialect.optimization_fence] if self.dialect.optimization_fence else []
        for stage in self._stages:
            if not stage.columns and not stage.checks:
                continue
            columns = format_columns(stage.columns, self.dialect)
            if ctes or keeps_source:
                # The star is last, because DuckDB resolves a repeated name to its first column.
                columns.append(["*"])
            where_clause = format_checks(stage.checks, self.dialect)
            ctes[stage.name] = format_select(columns, *from_clause, *where_clause, *fence)
            from_clause = [f"FROM {stage.name}"]
        return ctes

    def build_table(
        self, name: str, columns: Mapping[str, exp.Expr], *clauses: str
    ) -> dict[str, Lines]:
        """Return the stages, and then a CTE called `name` that selects `columns` from the last."""
        ctes = self.build_ctes()
        from_clause = f"FROM {list(ctes)[-1]}"
        ctes[name] = format_select(format_columns(columns, self.dialect), from_clause, *clauses)
        return ctes


def format_checks(checks: Sequence[tuple[exp.Expr, str]], dialect: Dialect) -> Lines:
    """Return a WHERE clause that keeps every row, or raises the first failed check's message."""
    if not checks:
        return []
    branches = []
    for is_invalid, message in checks:
        error = dialect.fill_template(dialect.raise_error, to_literal(message))
        branches.append(f"WHEN {dialect.render(is_invalid)} THEN {dialect.render(error)}")
    case = ["CASE", *indent_lines([*branches, f"ELSE {dialect.check_passed}"]), "END"]
    prefix, suffix = dialect.check_wrapper
    return wrap_lines(f"WHERE {prefix}", case, suffix)
