"""Reading a campaign's results from a table of spend, conversions or churn by customer."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np
import pandas as pd

from segmentation.campaign.record import Campaign
from segmentation.common.arrays import FloatArray, Mask
from segmentation.common.errors import Answer, Notice, Question, SegmentationError
from segmentation.common.formatting import format_count, format_money, quote_text
from segmentation.model.outcome import OutcomeEvent, is_binary_column
from segmentation.parsing.header_keywords import (
    AMOUNT_KEYWORDS,
    CHURN_FLAG_KEYWORDS,
    CHURN_KEYWORDS,
    CUSTOMER_KEYWORDS,
    ID_KEYWORDS,
    NON_REVENUE_KEYWORDS,
    NON_SPEND_KEYWORDS,
    OUTCOME_KEYWORDS,
    SPEND_KEYWORDS,
)
from segmentation.parsing.ids import find_id_indices
from segmentation.schema.orders.log_mapping import OrderChoices
from segmentation.schema.roles import MAJORITY_SHARE
from segmentation.schema.table import Table

RepeatedRowsPolicy = Literal["once", "each"]
# A few identical rows are repeat purchases. From this share on, they suggest overlapping exports.
_MIN_OVERLAP_ROW_SHARE = 0.2
# Fewer rows than this are no evidence of a repeated export.
_MIN_EVIDENCE_ROW_COUNT = 5
# A column with more distinct values holds amounts, and is not encoded as categories.
_MAX_FLAG_DISTINCT_VALUES = 20


@dataclass(frozen=True)
class ResultChoices:
    """How to read a results file. A field that is None is detected."""

    id_column: str | None = None
    # The empty string means that the file is a list of buyers, with no values.
    value_column: str | None = None
    # Whether the amounts are at list price.
    before_discount: bool = False
    # Whether to accept a file that has no row for one of the two arms.
    absent_bought_nothing: bool = False
    repeated_rows: RepeatedRowsPolicy | None = None
    # Used if the results are an order log.
    orders: OrderChoices = field(default_factory=OrderChoices)

    def with_choices(self, choices: Mapping[str, Any]) -> ResultChoices:
        """Return a copy with an `Answer`'s `choices` applied, to `orders` as well."""
        overrides = {name: choices[name] for name in vars(self) if name in choices}
        updated = replace(self, orders=self.orders.with_choices(choices))
        return replace(updated, **overrides)


@dataclass(frozen=True, eq=False)
class CampaignSales:
    """A campaign's results. Each array has one element per id in `Campaign.ids`."""

    # Amounts if `is_spend`, otherwise 1 or 0.
    values: FloatArray
    is_spend: bool
    # Whether the id has a row in the results.
    is_listed: Mask
    unknown_id_count: int
    notices: list[Notice]
    # For an order log: whether it lacks some of the campaign's days, and how many it covers.
    is_interim: bool = False
    covered_days: int | None = None
    # Whether a value of 1 is a retained customer, as opposed to a buyer.
    is_retention: bool = False


def build_no_matching_ids_error(campaign: Campaign, id_column: str) -> SegmentationError:
    """Build the error for results whose `id_column` has none of the campaign's ids."""
    campaign_id_column = str(campaign.terms.id_column)
    return SegmentationError(
        f"No id in the results' {quote_text(id_column)} is in the campaign's "
        f"{quote_text(campaign_id_column)}. Choose another id column, or load other results.",
        code="no_matching_result_ids",
        values={"column": id_column, "campaign_id_column": campaign_id_column},
    )


def build_repeated_export_notice(copy_count: int) -> Notice:
    """Build the notice for results in which every row occurs `copy_count` times."""
    return Notice(
        "results",
        f"Every row is in the results {copy_count} times, and was counted once.",
        code="repeated_results_export",
        values={"copy_count": copy_count},
    )


def build_value_column_notice(value_column: str) -> Notice:
    """Build the notice that names the column of results, or says that there is none."""
    if not value_column:
        return Notice(
            "results",
            "With no amounts, everyone listed is assumed to have bought.",
            code="results_are_buyer_list",
        )
    return Notice(
        "results",
        f"The results are those in {quote_text(value_column)}.",
        code="value_column_used",
        values={"column": value_column},
    )


def _find_id_column(results: Table, campaign_id_column: str | None) -> str:
    """Return the campaign's id column if `results` has it, or else the likeliest header."""
    if campaign_id_column and results.has_column(campaign_id_column):
        return results.get_column(campaign_id_column).name
    return max(
        results.column_names,
        key=lambda name: (CUSTOMER_KEYWORDS.matches(name), ID_KEYWORDS.matches(name)),
    )


def resolve_value_column(
    results: Table, value_column: str | None, excluded_columns: list[str]
) -> str:
    """Return `value_column` or, if it is None, detect the column of spend or conversions.

    Return "" if no column qualifies, and raise a `Question` if the choice is ambiguous.
    """
    if value_column is not None:
        return value_column
    columns = [
        results.get_column(name) for name in results.column_names if name not in excluded_columns
    ]
    candidates = [
        column.name
        for column in columns
        if results.resolve_role(column)[0] != "date"
        and (column.estimate_number_share() > MAJORITY_SHARE or column.parse_booleans() is not None)
        and not ID_KEYWORDS.matches(column.name)
    ]
    if not candidates:
        return ""
    keyword_matches = [name for name in candidates if _is_result_header(name)]
    if len(keyword_matches) == 1:
        return keyword_matches[0]
    options = keyword_matches or candidates
    answers = [
        Answer(
            quote_text(name),
            {"value_column": name},
            f"{format_money(read_result_values(results, name)[0].sum())} in all",
        )
        for name in options
    ]
    if not keyword_matches:
        answers.append(Answer("None: everyone listed bought", {"value_column": ""}))
    raise Question(
        "Which column has what each customer spent, or whether they bought?",
        answers,
        code="ambiguous_value_column",
        values={"columns": options},
    )


def _is_result_header(header: str) -> bool:
    """Return whether `header` names spend, or an outcome other than churn."""
    is_spend = (
        (SPEND_KEYWORDS.matches(header) or AMOUNT_KEYWORDS.matches(header))
        and not NON_SPEND_KEYWORDS.matches(header)
        and not NON_REVENUE_KEYWORDS.matches(header)
    )
    return (is_spend or OUTCOME_KEYWORDS.matches(header)) and not CHURN_KEYWORDS.matches(header)


def read_churn_flags(results: Table, column_name: str) -> FloatArray | None:
    """Return 1 for each churned row and 0 for any other, or None if the column is no churn flag."""
    if not column_name:
        return None
    column = results.get_column(column_name)
    if len(column.get_sample().unique()) > _MAX_FLAG_DISTINCT_VALUES:
        return None
    if is_binary_column(column) and (event := OutcomeEvent.from_column(column)).is_churn:
        return np.nan_to_num(event.encode_target(column))
    flags = column.parse_booleans()
    if flags is not None and CHURN_FLAG_KEYWORDS.matches(column_name):
        return np.nan_to_num(flags)
    return None


def read_result_values(results: Table, column_name: str) -> tuple[FloatArray, bool, list[Notice]]:
    """Return each row's result, whether the results are amounts, and any notices.

    A churn flag is inverted to retention. An empty `column_name` gives 1 for every row.
    """
    churn_flags = read_churn_flags(results, column_name)
    if churn_flags is not None:
        notice = Notice(
            "results",
            f"{quote_text(column_name)} is a churn flag, so the lift is in retention.",
            code="results_are_retention",
            values={"column": column_name},
        )
        return 1 - churn_flags, False, [notice]
    if not column_name:
        return np.ones(len(results)), False, []
    conversions = results.get_column(column_name).parse_booleans()
    if conversions is not None:
        return np.nan_to_num(conversions), False, []
    spend = results.parse_numbers(column_name)
    if not spend.diagnostics.parsed_count:
        raise SegmentationError(
            f"Column {quote_text(column_name)} holds neither amounts nor yes/no values. "
            "Choose another column of results.",
            code="invalid_value_column",
            values={"column": column_name},
        )
    return np.nan_to_num(spend.numbers), True, spend.notices


def _compute_row_weights(
    results: Table, amounts: FloatArray, policy: RepeatedRowsPolicy | None
) -> tuple[FloatArray, list[Notice]]:
    """Return each row's weight, which is 1 / n for n identical rows that count once, and notices.

    Only rows with a non-zero amount are compared. With no `policy`, an export that repeats as a
    whole counts once, a few duplicates count each time, and many raise a `Question`.
    """
    weights = np.ones(len(results))
    purchase_indices = np.flatnonzero(amounts)
    codes_by_column = {
        index: column.take_rows(purchase_indices).encode_strings().codes
        for index, column in enumerate(results.columns)
    }
    identical_rows = pd.DataFrame(codes_by_column).groupby(list(codes_by_column), sort=False)
    row_codes = identical_rows.ngroup().to_numpy()
    copy_counts = np.bincount(row_codes)
    duplicate_count = len(purchase_indices) - len(copy_counts)
    if policy == "each" or not duplicate_count:
        return weights, []
    if policy is None:
        export_count = int(np.gcd.reduce(copy_counts))
        if export_count > 1 and len(copy_counts) >= _MIN_EVIDENCE_ROW_COUNT:
            return weights / export_count, [build_repeated_export_notice(export_count)]
        threshold = max(_MIN_OVERLAP_ROW_SHARE * len(purchase_indices), _MIN_EVIDENCE_ROW_COUNT)
        if duplicate_count >= threshold:
            raise Question(
                f"The results have {format_count(duplicate_count, 'row')} that repeat another "
                "exactly, as when exports overlap. Do they count once or each time?",
                [
                    Answer("Once", {"repeated_rows": "once"}),
                    Answer("Each time", {"repeated_rows": "each"}),
                ],
                code="ambiguous_repeated_rows",
                values={"row_count": duplicate_count},
            )
    if policy == "once":
        weights[purchase_indices] = 1 / copy_counts[row_codes]
    treatment = "only once" if policy else "as further purchases"
    notice = Notice(
        "results",
        f"Counted {format_count(duplicate_count, 'repeated row')} {treatment}.",
        code="repeated_rows_counted",
        values={"row_count": duplicate_count, "repeated_rows": policy or "each"},
    )
    return weights, [notice]


def read_sales(campaign: Campaign, results: Table, choices: ResultChoices) -> CampaignSales:
    """Match the rows of `results` to the campaign's ids, and aggregate them by customer."""
    id_column = choices.id_column or _find_id_column(results, campaign.terms.id_column)
    id_indices = find_id_indices(results.get_column(id_column).normalize_ids(), campaign.ids)
    is_matched = id_indices >= 0
    if not is_matched.any():
        raise build_no_matching_ids_error(campaign, id_column)
    value_column = resolve_value_column(
        results, choices.value_column, [results.get_column(id_column).name]
    )
    values, is_spend, value_notices = read_result_values(results, value_column)
    notices = [
        *results.read_metadata.notices,
        *value_notices,
        build_value_column_notice(value_column),
    ]
    if is_spend:
        weights, duplicate_notices = _compute_row_weights(results, values, choices.repeated_rows)
        notices += duplicate_notices
        values = values * weights

    matched_indices = id_indices[is_matched]
    id_count = len(campaign.ids)
    churn_flags = read_churn_flags(results, value_column)
    if churn_flags is None:
        totals = np.bincount(matched_indices, values[is_matched], id_count).astype(np.float64)
    else:
        # The file may list only the churned customers, so an id with no row is retained.
        churn_counts = np.bincount(matched_indices, churn_flags[is_matched], id_count)
        totals = (churn_counts == 0).astype(np.float64)
    is_listed = np.bincount(matched_indices, minlength=id_count) > 0
    if not choices.absent_bought_nothing:
        _require_both_arms(is_listed, campaign.control_mask)
    unknown_id_count = int((~is_matched).sum())
    if unknown_id_count:
        notices.append(
            Notice(
                "results",
                f"Left out {format_count(unknown_id_count, 'result row')} with an unknown id.",
                code="unknown_result_ids",
                values={"row_count": unknown_id_count},
            )
        )
    return CampaignSales(
        values=totals if is_spend else np.minimum(totals, 1),
        is_spend=is_spend,
        is_listed=is_listed,
        unknown_id_count=unknown_id_count,
        notices=notices,
        is_retention=churn_flags is not None,
    )


def _require_both_arms(is_listed: Mask, is_control: Mask) -> None:
    """Raise a `Question` if no offered customer, or no control customer, is in the results."""
    for group, is_member, description in [
        ("offered", ~is_control, "who got an offer"),
        ("control", is_control, "in the control group"),
    ]:
        if not is_listed[is_member].any():
            raise Question(
                f"The results have no row for any customer {description}. If the file does not "
                "cover them, load one that does. Or did none of them buy?",
                [Answer("Those who are absent bought nothing", {"absent_bought_nothing": True})],
                code="group_absent_from_results",
                values={"group": group},
            )
