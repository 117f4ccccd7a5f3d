"""Reading a campaign's results from an order log: each customer's spend during the campaign."""

from dataclasses import replace

import numpy as np
import pyarrow.compute as pc

from segmentation.campaign.record import Campaign
from segmentation.campaign.sales import (
    CampaignSales,
    ResultChoices,
    build_no_matching_ids_error,
    build_repeated_export_notice,
)
from segmentation.common.errors import Notice, SegmentationError
from segmentation.common.formatting import format_count, format_money
from segmentation.orders.aggregation import describe_amount_formula
from segmentation.orders.queries import LineDisposition
from segmentation.parsing.dates import format_iso_date
from segmentation.parsing.ids import find_id_indices, normalize_ids
from segmentation.preprocessing.order_aggregation import parse_order_log
from segmentation.schema.orders.dates import compute_inlier_date_range
from segmentation.schema.orders.log_mapping import OrderChoices
from segmentation.schema.orders.recognition import is_likely_order_log
from segmentation.schema.table import Table

# Shops close on some days, so a log may start this late in a campaign and still be complete.
_MAX_START_DELAY_DAYS = 4


def is_order_log(campaign: Campaign, results: Table, choices: ResultChoices) -> bool:
    """Return whether `results` is an order log, as opposed to a table of results by customer."""
    if choices.value_column == "":
        return False
    if choices.orders.explicit_choices:
        return True
    aggregation = campaign.recipe.summing if campaign.recipe else None
    if aggregation and all(results.has_column(name) for name in aggregation.log.required_columns):
        return True
    return is_likely_order_log(results)


def read_order_sales(campaign: Campaign, table: Table, choices: ResultChoices) -> CampaignSales:
    """Sum each customer's orders from the campaign's first day to its last, inclusive."""
    terms = campaign.terms
    notices = []
    if choices.repeated_rows != "each" and _has_identical_halves(table):
        table = table.take_rows(np.arange(len(table) // 2))
        notices.append(build_repeated_export_notice(2))
    order_choices = _resolve_order_choices(campaign, table, choices)
    parsed_log = parse_order_log(table, campaign.recipe, order_choices)
    dates = parsed_log.prepared_lines.table.parse_dates(parsed_log.log.date).parsed
    log_start, log_end = compute_inlier_date_range(dates) or (0, 0)
    first_day = terms.first_day
    last_day = terms.last_day or max(log_end, first_day)
    if log_end < first_day or log_start > last_day:
        log_period = [format_iso_date(log_start), format_iso_date(log_end)]
        campaign_period = [format_iso_date(first_day), format_iso_date(last_day)]
        raise SegmentationError(
            f"These orders run from {' to '.join(log_period)}, which does not overlap the campaign "
            f"from {' to '.join(campaign_period)}. Load an export that covers it, or correct its "
            "send date.",
            code="orders_outside_campaign",
            values={"log_period": log_period, "campaign_period": campaign_period},
        )

    orders = parsed_log.orders.filter(
        (pc.field("disposition") == int(LineDisposition.INCLUDED))
        & (pc.field("order_day") >= first_day)
        & (pc.field("order_day") <= last_day)
    )
    # The index in `campaign.ids` of each of the log's customers, or -1.
    customer_id_indices = find_id_indices(
        normalize_ids(parsed_log.lines.customer_index.ids), campaign.ids
    )
    if not (customer_id_indices >= 0).any():
        raise build_no_matching_ids_error(campaign, parsed_log.log.customer)
    order_id_indices = customer_id_indices[orders["customer_key"].to_numpy()]
    is_matched = order_id_indices >= 0
    matched_indices = order_id_indices[is_matched]
    amounts = orders["spend"].to_numpy().astype(np.float64)
    sales = np.bincount(matched_indices, amounts[is_matched], len(campaign.ids)).astype(np.float64)

    covered_start = max(log_start, first_day)
    covered_end = min(log_end, last_day)
    covered_period = [format_iso_date(covered_start), format_iso_date(covered_end)]
    notices.append(
        Notice(
            "results",
            f"Counted {format_money(sales.sum())} of orders from {' to '.join(covered_period)}, "
            f"by {describe_amount_formula(parsed_log.log)}.",
            code="campaign_orders_counted",
            values={"total": float(sales.sum()), "period": covered_period},
        )
    )
    covered_days = covered_end - covered_start + 1
    campaign_days = last_day - first_day + 1
    is_interim = log_end < last_day or log_start > first_day + _MAX_START_DELAY_DAYS
    if is_interim:
        notices.append(
            Notice(
                "results",
                f"This is an interim result: the export has {covered_days} of "
                f"{format_count(campaign_days, 'day')}.",
                code="interim_result",
                values={"covered_days": covered_days, "campaign_days": campaign_days},
            )
        )
    return CampaignSales(
        values=sales,
        is_spend=True,
        is_listed=np.bincount(matched_indices, minlength=len(campaign.ids)) > 0,
        unknown_id_count=int((~is_matched).sum()),
        notices=[*table.read_metadata.notices, *notices],
        is_interim=is_interim,
        covered_days=covered_days,
    )


def _has_identical_halves(table: Table) -> bool:
    """Return whether `table` is one export of at least two rows, concatenated with itself."""
    half_count = len(table) // 2
    if half_count <= 1 or len(table) != 2 * half_count:
        return False
    first_half = table.frame[:half_count].reset_index(drop=True)
    return first_half.equals(table.frame[half_count:].reset_index(drop=True))


def _resolve_order_choices(
    campaign: Campaign, table: Table, choices: ResultChoices
) -> OrderChoices:
    """Merge the id and value columns of `choices` into its order choices, with no look-back."""
    customer_column = choices.id_column or choices.orders.customer
    if customer_column is None and campaign.recipe is None:
        customer_column = _detect_customer_column(campaign, table)
    amount_column = choices.value_column or choices.orders.amount
    return replace(choices.orders, customer=customer_column, amount=amount_column, look_back=None)


def _detect_customer_column(campaign: Campaign, table: Table) -> str | None:
    """Return the column whose sample holds the campaign's ids, or None if none or several do."""
    id_column = campaign.terms.id_column
    columns = (
        [table.get_column(id_column)]
        if id_column and table.has_column(id_column)
        else table.columns
    )
    match_counts = {
        column.name: np.sum(find_id_indices(normalize_ids(column.get_sample()), campaign.ids) >= 0)
        for column in columns
    }
    candidates = [
        name for name, count in match_counts.items() if count > max(match_counts.values()) / 2
    ]
    return candidates[0] if len(candidates) == 1 else None
