"""Detecting an incremental order export, and merging it with the project's order history."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from segmentation.common.arrays import FloatArray, Mask
from segmentation.common.errors import Answer, Question, SegmentationError
from segmentation.common.formatting import format_count, format_list, quote_text
from segmentation.exports.tables import serialize_table
from segmentation.io.file_options import ReadOptions
from segmentation.parsing.dates import format_iso_date
from segmentation.parsing.times import MINUTES_PER_DAY, parse_minutes_of_day
from segmentation.preprocessing.recipe import OrderAggregation
from segmentation.project.project import Project
from segmentation.project.state import Upload
from segmentation.schema.orders.dates import compute_inlier_date_range
from segmentation.schema.orders.log_mapping import OrderLogMapping
from segmentation.schema.table import Table

# A window that rolls on, such as the last twelve months, keeps more of the earlier rows than this.
_MIN_RETAINED_ROW_SHARE = 0.65
# Deleted orders take fewer rows than this out of the days that both files cover.
_MIN_OVERLAP_ROW_SHARE = 0.9
GAP_TOLERANCE_DAYS = 7


@dataclass(frozen=True, eq=False)
class DatedLog:
    """A log's rows with their days, and its first and last day that are no strays."""

    table: Table
    row_days: FloatArray
    first_day: int
    last_day: int

    @property
    def distinct_order_days(self) -> FloatArray:
        return np.unique(
            self.row_days[(self.row_days >= self.first_day) & (self.row_days <= self.last_day)]
        )

    @property
    def max_gap_days(self) -> float:
        """The most days from one order to the next, and at least a week."""
        return float(np.diff(self.distinct_order_days).max(initial=GAP_TOLERANCE_DAYS))

    def count_rows_between(self, first: int, last: int) -> int:
        return int(np.count_nonzero((self.row_days >= first) & (self.row_days <= last)))


def parse_dated_log(table: Table, summing: OrderAggregation) -> DatedLog | None:
    """Read a log's dates as the training log's were read. None if it has none."""
    if not table.has_column(summing.log.date):
        return None
    dates = summing.formats.apply_to_table(table).parse_dates(summing.log.date)
    span = compute_inlier_date_range(dates.parsed)
    return DatedLog(table, dates.numbers, *span) if span else None


@dataclass(frozen=True, eq=False)
class OrderLogComparison:
    """A log beside the project's earlier one, which it may hold whole, in part or not at all."""

    log: OrderLogMapping
    earlier_log: DatedLog
    later_log: DatedLog

    @property
    def has_missing_orders(self) -> bool:
        return not self._repeated_row_mask.all()

    @property
    def is_partial_export(self) -> bool:
        """Whether it has far fewer rows for the earlier log's days than that had."""
        earlier, later = self.earlier_log, self.later_log
        kept = later.count_rows_between(earlier.first_day, earlier.last_day)
        had, covered = (
            earlier.count_rows_between(day, earlier.last_day)
            for day in (earlier.first_day, later.first_day + 1)
        )
        return kept < _MIN_RETAINED_ROW_SHARE * had or kept < _MIN_OVERLAP_ROW_SHARE * covered

    @property
    def question(self) -> Question:
        earlier, later = self.earlier_log, self.later_log
        had, kept = (
            own.count_rows_between(earlier.first_day, earlier.last_day) for own in (earlier, later)
        )
        together = len(later.table) + int(np.count_nonzero(~self._repeated_row_mask))
        period = [format_iso_date(earlier.first_day), format_iso_date(earlier.last_day)]
        return Question(
            f"The project has {format_count(had, 'row')} of orders from {' to '.join(period)}, "
            f"and this file has {kept:,} for those days.",
            [
                Answer(
                    "Add them to the earlier orders",
                    {"earlier_orders": "keep"},
                    format_count(together, "row"),
                ),
                Answer(
                    "Use only these orders",
                    {"earlier_orders": "drop"},
                    format_count(len(later.table), "row"),
                ),
            ],
            code="partial_order_export",
            values={"previous_row_count": had, "row_count": kept, "period": period},
        )

    def merge_logs(self, upload: Upload) -> tuple[Upload, bytes]:
        """Make one file of both. An order that is in both counts once, as the later one has it."""
        earlier, later = self.earlier_log.table, self.later_log.table
        self._validate_no_gap()
        if missing_columns := [name for name in earlier.column_names if not later.has_column(name)]:
            raise SegmentationError(
                f"These orders lack {format_list(map(quote_text, missing_columns))}. "
                "Export the same columns as before.",
                code="order_history_columns_missing",
                values={"columns": missing_columns},
            )
        names = [later.get_column(name).name for name in earlier.column_names]
        old = earlier.frame.set_axis(names, axis=1)[~self._repeated_row_mask]
        new = later.frame.set_axis(later.column_names, axis=1)
        rows = pd.concat([old, new], ignore_index=True)
        # One file may have had types and the other text, which is read all the same.
        rows = rows.astype({name: "str" for name in rows if rows[name].dtype == object})
        data = serialize_table(rows, ".parquet")
        options = ReadOptions(decimal=upload.options.decimal, date_order=upload.options.date_order)
        named = Upload.from_bytes(f"{upload.name} and earlier orders", data)
        return named.with_options(**vars(options)), data

    def _validate_no_gap(self) -> None:
        earlier, later = self.earlier_log, self.later_log
        resumes = int(later.row_days[later.row_days >= earlier.last_day].min())
        if resumes - earlier.last_day > earlier.max_gap_days:
            period = [format_iso_date(earlier.last_day), format_iso_date(resumes)]
            raise SegmentationError(
                f"The orders between {' and '.join(period)} are in neither file. "
                f"Export them from {period[0]} on.",
                code="gap_between_order_exports",
                values={"period": period},
            )

    @cached_property
    def _repeated_row_mask(self) -> Mask:
        """Mark the earlier rows whose order the later file has again."""
        old, new = self._build_order_keys(self.earlier_log), self._build_order_keys(self.later_log)
        is_repeated = old.isin(new)
        if self.log.date in self.log.first_line_only:
            # A line with no date goes with its order's first line.
            numbers, is_dated = old.get_level_values(0), ~np.isnan(self.earlier_log.row_days)
            follows = numbers.isin(numbers[is_repeated & is_dated])
            is_repeated = np.where(is_dated, is_repeated, follows)
        return np.asarray(is_repeated)

    def _build_order_keys(self, own: DatedLog) -> pd.MultiIndex:
        """Name each row's order: by its number and day, or else by its customer and time.

        The day counts, as a later refund can have its order's number.
        """
        log, table = self.log, own.table
        names = table.get_column(
            str(log.order if log.has_order_numbers else log.customer)
        ).normalize_ids()
        when = own.row_days * MINUTES_PER_DAY
        if not log.has_order_numbers:
            when = when + parse_minutes_of_day(table.get_column(log.time or log.date).to_strings())
        return pd.MultiIndex.from_arrays([names.to_pandas(), when])


def compare_order_logs(
    project: Project, table: Table, base: Upload | None = None
) -> OrderLogComparison | None:
    """Set `table` beside the project's log. None unless it is the same kind, and ends no sooner.

    That log is `base`, or else the one in view.
    """
    summing = project.latest_model.recipe.summing if project.state.active_snapshot else None
    if summing is None or not all(map(table.has_column, summing.log.required_columns)):
        return None
    earlier = parse_dated_log(
        project.read_upload(base, "earlier")
        if base
        else project.read_upload(project.active_snapshot.source.upload),
        summing,
    )
    later = parse_dated_log(table, summing)
    if earlier and later and later.last_day >= earlier.last_day:
        return OrderLogComparison(summing.log, earlier, later)
    return None
