"""The result of applying a recipe: the customer table, and a report on the steps."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from segmentation.common.arrays import IntArray, Mask
from segmentation.common.errors import Notice
from segmentation.common.formatting import format_count, quote_text
from segmentation.consent.suppression import ConsentResult, ConsentSubjects, evaluate_consent
from segmentation.orders.aggregation import AggregatedOrders
from segmentation.orders.queries import LineDisposition
from segmentation.parsing.dates import format_iso_date
from segmentation.preprocessing.recipe import Recipe, Step
from segmentation.schema.column import cache_on_instance
from segmentation.schema.consent.rules import ContactRule
from segmentation.schema.parse_results import ParseDiagnostics
from segmentation.schema.table import Table
lazy from segmentation.preprocessing import evaluator


@dataclass(frozen=True, eq=False)
class StepReport:
    """Row counts and diagnostics of a recipe's steps. `+` combines the batches of a file."""

    row_count: int = 0
    # For each filter, the number of customers for whom it is the first to fail.
    excluded_counts: Sequence[int] = ()
    # The number of rows with no match in the join table.
    unmatched_count: int = 0
    # True for each row of the join table that was matched.
    matched_mask: Mask | None = None
    # The parse diagnostics of the steps' input columns, by column name.
    diagnostics_by_column: dict[str, ParseDiagnostics] = field(default_factory=dict)
    # The notices from reading the join table.
    join_table_notices: Sequence[Notice] = ()
    # The number of order lines, if the join was to those and not to customers.
    joined_line_count: int | None = None

    def __add__(self, other: StepReport) -> StepReport:
        if not self.row_count:
            return other
        matched_mask = None
        if self.matched_mask is not None and other.matched_mask is not None:
            matched_mask = self.matched_mask | other.matched_mask
        count_pairs = zip(self.excluded_counts, other.excluded_counts, strict=True)
        return StepReport(
            row_count=self.row_count + other.row_count,
            excluded_counts=[left + right for left, right in count_pairs],
            unmatched_count=self.unmatched_count + other.unmatched_count,
            matched_mask=matched_mask,
            diagnostics_by_column={
                name: self.diagnostics_by_column[name] + other.diagnostics_by_column[name]
                for name in self.diagnostics_by_column
            },
            join_table_notices=self.join_table_notices,
        )

    def validate_parse_rates(self) -> None:
        """Raise an error if most cells of an input column could not be parsed."""
        for diagnostics in self.diagnostics_by_column.values():
            diagnostics.validate_parse_rate()

    def describe_join(self, key_column: str) -> str:
        """Describe how many rows of each table matched on `key_column`."""
        return self._build_join_notice(key_column).message

    def _build_join_notice(self, key_column: str) -> Notice:
        row_count = self.joined_line_count or self.row_count
        matched_count = row_count - self.unmatched_count
        unused_count = 0 if self.matched_mask is None else int(np.count_nonzero(~self.matched_mask))
        return Notice(
            "steps",
            f"Joined the second file on {quote_text(key_column)}: {matched_count:,} of "
            f"{format_count(row_count, 'row')} matched, and {self.unmatched_count:,} did not. "
            f"{format_count(unused_count, 'row')} of the second file had no match.",
            code="join_summary",
            values={
                "column": key_column,
                "row_count": row_count,
                "matched_count": matched_count,
                "unmatched_count": self.unmatched_count,
                "unused_count": unused_count,
            },
        )

    def build_notices(self, recipe: Recipe) -> list[Notice]:
        """Return the notices on parsing, the join, the filters, the forecast and the as-of date."""
        notices = list(self.join_table_notices)
        for diagnostics in self.diagnostics_by_column.values():
            notices += diagnostics.notices
        if recipe.join and self.matched_mask is not None:
            notices.append(self._build_join_notice(recipe.join.on))
        notices += [
            Notice(
                "steps",
                f"No segment for {format_count(row_count, 'row')} not meeting {condition}.",
                code="rows_excluded_by_filter",
                values={"row_count": row_count, "expression": condition},
            )
            for condition, row_count in zip(recipe.conditions, self.excluded_counts, strict=False)
            if row_count
        ]
        aggregation = recipe.summing
        if aggregation and aggregation.forecast_sentence and not aggregation.forecast:
            notices.append(Notice("steps", aggregation.forecast_sentence, code="no_forecast"))
        if recipe.as_of is not None and not aggregation:
            as_of = format_iso_date(recipe.as_of)
            message = f"Dates are counted back from {as_of}."
            notices.append(Notice("steps", message, code="as_of_date", values={"as_of": as_of}))
        return notices


@dataclass(frozen=True, eq=False)
class PreparedTable:
    """A table with one row per customer, and the `recipe` that produced it.

    `recipe.as_of` is the date that was used for this table. `failed_filter_index` is the 1-based
    index of the first filter that each row fails, or 0.
    """

    recipe: Recipe
    table: Table
    failed_filter_index: IntArray
    step_report: StepReport = field(default_factory=StepReport)
    aggregated_orders: AggregatedOrders | None = None
    # The original order log and join table, for aggregating again as of an earlier date.
    source_tables: tuple[Table, Table | None] | None = None
    cache: dict[Hashable, Any] = field(default_factory=dict, init=False, repr=False)

    @classmethod
    def from_table(cls, table: Table, recipe: Recipe) -> PreparedTable:
        """Wrap `table` without running any step of `recipe`."""
        return cls(recipe, table, np.zeros(len(table), np.uint8))

    @property
    def kept_mask(self) -> Mask | None:
        """The mask of the rows that pass every filter, or None if all rows do."""
        return self.failed_filter_index == 0 if self.failed_filter_index.any() else None

    @property
    def notices(self) -> list[Notice]:
        return self.step_report.build_notices(self.recipe)

    def build_consent_subjects(self, id_column: str | None) -> ConsentSubjects:
        """Return the customers for consent checks, with their order log's history if any."""
        history = self.aggregated_orders.history if self.aggregated_orders else None
        return ConsentSubjects(self.table, history, id_column)

    @cache_on_instance
    def resolve_consent(
        self, rules: tuple[ContactRule, ...], id_column: str | None
    ) -> ConsentResult:
        """Evaluate who may be contacted, under `rules` and the table's own consent columns."""
        return evaluate_consent(self.build_consent_subjects(id_column), rules)

    @cache_on_instance
    def match_first_condition(self, conditions: tuple[str, ...]) -> IntArray:
        """Return the index of the first condition that each row meets, or `len(conditions)`."""
        if not conditions:
            return np.zeros(len(self.table), np.uint8)
        return evaluator.match_first_condition(conditions, self.table, self.recipe.as_of)

    def describe_step_effect(self, step: Step) -> str:
        """Describe the rows that a filter excludes, or sample values of a derived column."""
        if step.name is None:
            row_count = self._count_excluded_rows(self.recipe.conditions.index(step.expression))
            return f"{format_count(row_count, 'row')} left out"
        if not self.table.has_column(step.name):
            return "on each line"
        column = self.table.get_column(step.name)
        blank_pct = round(100 * (1 - column.estimate_non_missing_share()))
        examples = ", ".join(text[:8] for text in column.get_sample()[:3].to_pylist())
        return f"such as {examples}; {blank_pct}% blank" if blank_pct else f"such as {examples}"

    def _count_excluded_rows(self, filter_index: int) -> int:
        """Count the order lines, or else the customers, that the 0-based filter excludes."""
        disposition = LineDisposition.FAILED_FILTER + filter_index + 1
        entries = self.aggregated_orders.reconciliation if self.aggregated_orders else []
        line_count = sum(entry.row_count for entry in entries if entry.disposition == disposition)
        return line_count or self.step_report.excluded_counts[filter_index]

    def take_rows(self, indices: IntArray) -> PreparedTable:
        """Return the rows at `indices`, without the step report or the orders."""
        return PreparedTable(
            self.recipe, self.table.take_rows(indices), self.failed_filter_index[indices]
        )
