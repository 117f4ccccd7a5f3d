"""In-memory evaluation of filter conditions and derived columns, with DuckDB."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd
import pyarrow as pa
from sqlglot import exp

from segmentation.common.arrays import IntArray
from segmentation.common.database import connect_duckdb, to_nullable_array
from segmentation.common.errors import SegmentationError
from segmentation.parsing.arrow_strings import cast_to_strings, to_pandas_strings, trim_whitespace
from segmentation.parsing.categories import normalize_lookup_keys
from segmentation.preprocessing import expressions
from segmentation.preprocessing.expressions import ValueType
from segmentation.preprocessing.recipe import Step
from segmentation.preprocessing.sql_templates import build_case, build_sql
from segmentation.schema.column import Column
from segmentation.schema.parse_results import ParseDiagnostics
from segmentation.schema.schema import Role
from segmentation.schema.table import Table

DERIVED_REASON = "derived"


@dataclass
class _TableResolver:
    """A `ColumnResolver` that parses the referenced columns of `table` into Arrow arrays."""

    table: Table
    as_of: int | None
    arrays: dict[str, pa.Array] = field(default_factory=dict)
    diagnostics: dict[str, ParseDiagnostics] = field(default_factory=dict)

    def get_role(self, name: str) -> Role:
        return self.table.resolve_role(self.table.get_column(name))[0]

    def build_value(self, name: str, value_type: ValueType) -> exp.Expr:
        column = self.table.get_column(name)
        alias = f"{value_type}{self.table.columns.index(column)}"
        if alias not in self.arrays:
            self.arrays[alias] = self._parse_column(column, value_type)
        return exp.column(alias)

    def _parse_column(self, column: Column, value_type: ValueType) -> pa.Array:
        if value_type in ("text", "key"):
            encoded = column.encode_strings()
            normalize = trim_whitespace if value_type == "text" else normalize_lookup_keys
            return normalize(encoded.unique_values).take(encoded.codes)
        parse = self.table.parse_dates if value_type == "date" else self.table.parse_numbers
        result = parse(column.name)
        diagnostics = self.diagnostics[column.name] = result.diagnostics
        is_other_type = self.get_role(column.name) != value_type
        if is_other_type and diagnostics.unparsable and not diagnostics.parsed_count:
            raise SegmentationError(
                str(diagnostics.unparsable),
                code="column_type_mismatch",
                values={"column": column.name, "expected_type": value_type},
            )
        return to_nullable_array(result.numbers, has_missing=result.parsed.has_missing)

    def build_as_of(self) -> exp.Expr:
        return build_sql("CAST($day AS DOUBLE)", day=self.as_of or 0)

    def evaluate_expression(self, tree: exp.Expr) -> pa.ChunkedArray:
        """Evaluate `tree`, which was compiled with this resolver, on every row."""
        # An expression that references no column still needs the table's row count.
        rows = pa.table(self.arrays or {"placeholder": np.zeros(len(self.table), np.int8)})
        with connect_duckdb(input=rows) as connection:
            return connection.sql(f"SELECT {tree.sql('duckdb')} FROM input").to_arrow_table()[0]


@dataclass(frozen=True, eq=False)
class EvaluationResult:
    """A table with its derived columns, and the result of its filters.

    `failed_filter_index` is the 1-based index of the first filter that each row fails, or 0.
    """

    table: Table
    failed_filter_index: IntArray
    diagnostics: dict[str, ParseDiagnostics]


def evaluate_steps(steps: Sequence[Step], table: Table, as_of: int | None) -> EvaluationResult:
    """Evaluate `steps` in order.

    A derived column is skipped if `table` already has it but lacks one of its input columns.
    """
    failed_filter_index = np.zeros(len(table), np.uint8)
    filter_count = 0
    diagnostics: dict[str, ParseDiagnostics] = {}
    for step in steps:
        resolver = _TableResolver(table, as_of)
        if step.name is None:
            filter_count += 1
            condition = expressions.compile_condition(step.expression, resolver)
            passed = resolver.evaluate_expression(condition).to_numpy()
            failed_filter_index[(passed == 0) & (failed_filter_index == 0)] = filter_count
        elif not table.has_column(step.name) or _has_input_columns(table, step):
            compiled = expressions.compile_derived_column(step.expression, resolver)
            table = table.append_columns(
                _build_derived_table(
                    step.name, resolver.evaluate_expression(compiled.tree), compiled.value_type
                )
            )
        diagnostics |= resolver.diagnostics
    return EvaluationResult(table, failed_filter_index, diagnostics)


def match_first_condition(conditions: Sequence[str], table: Table, as_of: int | None) -> IntArray:
    """Return the index of the first condition that each row meets, or `len(conditions)`."""
    resolver = _TableResolver(table, as_of)
    cases = [
        (expressions.compile_condition(condition, resolver).eq(1), index)
        for index, condition in enumerate(conditions)
    ]
    for diagnostics in resolver.diagnostics.values():
        diagnostics.validate_parse_rate()
    indices = resolver.evaluate_expression(build_case(cases, len(conditions)))
    return np.asarray(indices.to_numpy(), np.uint8)


def _has_input_columns(table: Table, step: Step) -> bool:
    return all(map(table.has_column, expressions.find_referenced_columns(step.expression)))


def _build_derived_table(name: str, values: pa.ChunkedArray, value_type: ValueType) -> Table:
    """Return a one-column table of `values`. Infinite numbers become missing."""
    if value_type == "number":
        numbers = values.cast(pa.float64()).to_numpy()
        # Adding 0.0 turns -0.0 into 0.0.
        frame = pd.DataFrame({name: np.where(np.isinf(numbers), np.nan, numbers) + 0.0})
    else:
        frame = pd.DataFrame({name: to_pandas_strings(cast_to_strings(values))})
    role: Role = "number" if value_type == "number" else "category"
    return replace(Table.from_frame(frame), role_overrides={name: (role, DERIVED_REASON)})
