"""Checks that stop the weekly job on stale or incomplete data.

Such data would give offers to those who have opted out since.
"""

import numpy as np

from segmentation.common.errors import Notice, SegmentationError
from segmentation.common.formatting import format_count, quote_text
from segmentation.parsing.dates import format_iso_date, parse_unambiguous_date
from segmentation.project.order_history import (
    GAP_TOLERANCE_DAYS,
    OrderLogComparison,
    parse_dated_log,
)
from segmentation.project.project import Project
from segmentation.project.state import Upload
from segmentation.schema.consent.detection import JOIN_MATCH_COLUMN
from segmentation.schema.table import Table

_MAX_MISDATED_ROW_SHARE = 0.01
_MAX_LOST_ROW_SHARE, _LOST_ROW_TOLERANCE = 0.1, 5


def _build_stale_data_error(
    reason: str, *, code: str, values: dict[str, object]
) -> SegmentationError:
    return SegmentationError(f"No list was written. {reason}", code=code, values=values)


def validate_run_date(project: Project, upload: Upload, day: int) -> None:
    """Refuse a list that is dated before the job's last, or made from an earlier list's data."""
    lists = sorted(project.state.campaigns, key=lambda sent: sent.terms.first_day)
    for sent in lists:
        title = quote_text(sent.terms.title)
        if sent.is_scheduled and parse_unambiguous_date(sent.listed_for) > day:
            raise _build_stale_data_error(
                f"It would be dated {format_iso_date(day)}, which is before {title}. If that date "
                "was mistyped, delete that campaign in the dashboard.",
                code="run_date_before_last_campaign",
                values={"date": format_iso_date(day), "campaign": sent.terms.title},
            )
        if sent.table == upload.digest != lists[-1].table:
            raise _build_stale_data_error(
                f"This is the data of {title}, and the project has had newer data since. "
                "Export the latest data.",
                code="data_of_earlier_campaign",
                values={"campaign": sent.terms.title},
            )


def validate_order_dates(project: Project, table: Table, day: int) -> None:
    """Refuse a log that ends before the project's, or has a few orders far in the future."""
    recipe = project.latest_model.recipe
    log = parse_dated_log(table, recipe.summing) if recipe.summing else None
    if log is None:
        return
    # A date that the analyst set says nothing of how far the data went.
    if recipe.as_of and log.last_day < recipe.as_of and project.active_snapshot.spec.as_of is None:
        last_date = format_iso_date(log.last_day)
        previous_last_date = format_iso_date(recipe.as_of)
        raise _build_stale_data_error(
            f"These orders end on {last_date}, and the project already has orders up to "
            f"{previous_last_date}. If its last table was wrong, remove that in the dashboard.",
            code="orders_older_than_project",
            values={"last_date": last_date, "previous_last_date": previous_last_date},
        )
    ahead = int(np.count_nonzero((log.row_days > day + 1) & (log.row_days <= log.last_day)))
    if log.last_day > day + GAP_TOLERANCE_DAYS and ahead <= _MAX_MISDATED_ROW_SHARE * len(table):
        raise _build_stale_data_error(
            f"The orders have {format_count(ahead, 'row')} dated after {format_iso_date(day)}, "
            f"up to {format_iso_date(log.last_day)}. Correct the dates, or leave those rows out.",
            code="future_dated_orders",
            values={
                "row_count": ahead,
                "date": format_iso_date(day),
                "last_date": format_iso_date(log.last_day),
            },
        )


def validate_order_gaps(later: OrderLogComparison) -> None:
    """Refuse a log with a far longer stretch of no orders than the shop has ever had."""
    days = later.later_log.distinct_order_days
    gaps = np.diff(days)
    if gaps.max(initial=0) > 2 * later.earlier_log.max_gap_days:
        start, end = days[gaps.argmax() :][:2].astype(int).tolist()
        period = [format_iso_date(start), format_iso_date(end)]
        raise _build_stale_data_error(
            f"There are no orders between {' and '.join(period)}. If that is right, run it this "
            "once on the whole history, with --earlier-orders drop.",
            code="gap_in_orders",
            values={"period": period},
        )


def validate_opt_out_count(project: Project, other: Table) -> None:
    """Refuse a second file that decides who is contacted, and has lost many of its rows."""
    model, earlier = project.latest_model, project.active_snapshot.source.joined
    if not (model.recipe.join and earlier):
        return
    joined = {*model.recipe.join.columns.values(), JOIN_MATCH_COLUMN}
    if any(rule.column in joined and not rule.is_disabled for rule in model.contact_rules):
        before = len(project.read_upload(earlier, "joined"))
        if before - len(other) > max(_MAX_LOST_ROW_SHARE * before, _LOST_ROW_TOLERANCE):
            raise _build_stale_data_error(
                "The second file, which says who may be contacted, has "
                f"{format_count(len(other), 'row')} where the last had {before:,}. "
                "Give all of them. If that is right, add --refit.",
                code="opt_out_table_shrank",
                values={"row_count": len(other), "previous_row_count": before},
            )


def check_unchanged_data(project: Project, day: int) -> list[Notice]:
    """Say so if an earlier day's list was made from the very same table."""
    table = project.active_snapshot.source.upload.digest
    same = [s for s in project.state.campaigns if s.table == table and s.terms.first_day < day]
    if not same:
        return []
    title = same[0].terms.title
    message = (
        f"The table has not changed since {quote_text(title)}. "
        "Check that it is still being updated."
    )
    return [Notice("reading", message, code="data_unchanged", values={"campaign": title})]
