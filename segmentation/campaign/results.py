"""Evaluating a recorded campaign, or an external test, against its control group."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from segmentation.campaign.assumptions import Assumptions, MeasuredLift, can_estimate_costs
from segmentation.campaign.economics import compute_baseline
from segmentation.campaign.experiment import (
    DECISION_KEEP,
    DECISION_STOP,
    Experiment,
    evaluate_experiment,
)
from segmentation.campaign.order_sales import is_order_log, read_order_sales
from segmentation.campaign.record import Campaign, SegmentOffer, freeze
from segmentation.campaign.sales import (
    ResultChoices,
    build_value_column_notice,
    read_churn_flags,
    read_result_values,
    read_sales,
    resolve_value_column,
)
from segmentation.common.arrays import FloatArray, IntArray, Mask
from segmentation.common.errors import Answer, Notice, SegmentationError
from segmentation.common.formatting import format_count, format_interval, format_list, quote_text
from segmentation.model.segmented import Segmented
from segmentation.parsing.arrow_strings import build_string_column, to_pandas_strings
from segmentation.parsing.categories import normalize_category
from segmentation.parsing.dates import get_current_day
from segmentation.parsing.ids import find_id_indices
from segmentation.preprocessing.preparation import apply_format_answers
from segmentation.schema.table import Table, TableLike


@dataclass(frozen=True, eq=False)
class Evaluation:
    """A test's lift, extra profit and decision, with 95% intervals.

    `table` has a row per segment, and `overall` has the same metrics for all segments together.
    """

    table: pd.DataFrame
    overall: dict[str, Any]
    # Whether the results are amounts, as opposed to conversions.
    is_spend: bool
    # The number of the campaign's customers who have no result row.
    absent_count: int
    # The number of result rows or orders whose id is not in the campaign.
    unknown_id_count: int
    notices: list[Notice]
    offers: tuple[SegmentOffer, ...] = ()
    # For an order log: whether it lacks some of the campaign's days, and how many it covers.
    is_interim: bool = False
    days: int | None = None
    # Each customer's id, `test_group` and `test_result`, for fitting an uplift model.
    customers: pd.DataFrame | None = None

    @property
    def sentence(self) -> str:
        """The overall result in words."""
        row = self.overall
        lift = format_interval(row["lift_pct"], row["lift_low_pct"], row["lift_high_pct"], "%")
        prefix = "So far" if self.is_interim else "Overall"
        text = f"{prefix}: {row['decision']}. Extra sales of {lift}"
        if math.isfinite(row["extra_profit"]):
            profit = format_interval(row["extra_profit"], row["profit_low"], row["profit_high"])
            text += f", and extra profit of {profit}"
        # Profits and losses can cancel out overall, so mention the segments that differ.
        decisions = self.table["decision"].tolist()
        differences = [
            f"{format_count(decisions.count(decision), 'offer')} {outcome}"
            for decision, outcome in [(DECISION_KEEP, "paid"), (DECISION_STOP, "lost money")]
            if decision in decisions and decision != row["decision"]
        ]
        return f"{text}. By segment, {format_list(differences)}." if differences else f"{text}."

    def next_assumptions(self, assumptions: Assumptions) -> Assumptions:
        """Return `assumptions` with the lift of each offer whose decision is keep or stop.

        A lift applies only while its segment's offer is unchanged.
        """
        lifts = tuple(
            MeasuredLift(offer.number, offer.discount_pct, offer.offer, round(row["lift_pct"], 1))
            for offer, row in zip(self.offers, self.table.to_dict("records"), strict=True)
            if row["decision"] in (DECISION_KEEP, DECISION_STOP) and math.isfinite(row["lift_pct"])
        )
        return replace(assumptions, measured=(*lifts, *assumptions.measured))


def evaluate(
    campaign: Campaign | Segmented,
    results: TableLike,
    assumptions: Assumptions | None = None,
    *,
    answers: Iterable[Answer] = (),
    **choices: Any,
) -> Evaluation:
    """Evaluate a campaign from `results`, an order log or a table of results by customer.

    A `Segmented` is treated as a campaign sent today. `assumptions` default to the recorded ones.
    `choices` are fields of `ResultChoices`. Spend is net of the discount, unless `before_discount`.
    """
    if isinstance(campaign, Segmented):
        campaign = freeze(campaign, assumptions)
    terms = campaign.terms
    answers = list(answers)
    result_choices = ResultChoices(**choices)
    if not terms.has_control_group:
        raise SegmentationError(
            "This campaign has no control group, so there is nothing to compare the offers with.",
            code="no_control_group",
        )
    for answer in answers:
        result_choices = result_choices.with_choices(answer.choices)
    table = apply_format_answers(Table.from_frame(results), answers)
    is_log = is_order_log(campaign, table, result_choices)
    if is_log:
        sales = read_order_sales(campaign, table, result_choices)
        is_finished = not sales.is_interim
    else:
        sales = read_sales(campaign, table, result_choices)
        today = get_current_day()
        is_finished = today >= terms.first_day and not terms.is_running_on(today)

    # Count a repeated id once, and not at all if it is in both arms.
    first_indices = find_id_indices(campaign.ids, campaign.ids)
    is_in_both_arms, overlap_notices = _find_arm_overlap(first_indices, campaign.group_indices % 2)
    is_counted = (first_indices == np.arange(len(first_indices))) & ~is_in_both_arms
    notices = [*sales.notices, *overlap_notices]
    absent_count = int((is_counted & ~sales.is_listed).sum())
    if absent_count and not is_log:
        assumed_outcome = "stayed" if sales.is_retention else "bought nothing"
        notices.append(
            Notice(
                "results",
                f"Not in the results, so assumed to have {assumed_outcome}: "
                f"{format_count(absent_count, 'customer')}.",
                code="customers_absent_from_results",
                values={"customer_count": absent_count, "assumed_outcome": assumed_outcome},
            )
        )
    offers = terms.offers
    if sales.is_retention:
        # The spend per buyer is not the value of a retained customer, which is unknown.
        offers = tuple(replace(offer, purchase=None) for offer in offers)
    experiment = Experiment(
        offers=offers,
        group_indices=campaign.group_indices[is_counted],
        values=sales.values[is_counted],
        expected_spend=None if campaign.expected is None else campaign.expected[is_counted],
        assumptions=assumptions or terms.assumptions,
        is_spend=sales.is_spend,
        is_discounted=sales.is_spend and not result_choices.before_discount,
        is_finished=is_finished,
        is_interim=sales.is_interim,
    )
    segment_rows, overall_row = evaluate_experiment(experiment)
    return Evaluation(
        table=pd.DataFrame(segment_rows),
        overall=overall_row,
        is_spend=sales.is_spend,
        absent_count=absent_count,
        unknown_id_count=sales.unknown_id_count,
        notices=notices,
        offers=terms.offers,
        is_interim=sales.is_interim,
        days=sales.covered_days,
        customers=_build_customer_results(campaign, sales.values, is_counted),
    )


def _build_customer_results(
    campaign: Campaign, values: FloatArray, is_counted: Mask
) -> pd.DataFrame:
    """Return a row per counted customer whose segment had both an offer and a control group."""
    offers = campaign.terms.offers
    group_indices = campaign.group_indices
    arm_sizes = np.bincount(group_indices[is_counted], minlength=2 * len(offers)).reshape(-1, 2)
    is_offer_tested = arm_sizes.all(axis=1) & np.array([offer.was_sent for offer in offers])
    id_indices = np.flatnonzero(is_counted & is_offer_tested[group_indices // 2])
    arm_indices = group_indices[id_indices] % 2
    return pd.DataFrame(
        {
            str(campaign.terms.id_column): to_pandas_strings(campaign.ids.take(id_indices)),
            "test_group": build_string_column(["offered", "held back"], arm_indices),
            "test_result": values[id_indices],
        }
    )


def evaluate_test(
    segmented: Segmented,
    group: str,
    held_back: str,
    offered: str,
    assumptions: Assumptions | None = None,
    *,
    value_column: str | None = None,
    discount_pct: float = 0.0,
    before_discount: bool = False,
) -> Evaluation:
    """Evaluate a test that was randomised elsewhere, whose groups and results are in the table.

    `held_back` and `offered` are the values of column `group` that mark the two arms.
    `value_column` holds spend or conversions, and is detected by default.
    """
    table = segmented.customers
    model = segmented.model
    arm_indices = _encode_arms(table, group, str(offered), str(held_back))
    excluded_columns = [table.get_column(group).name, *model.features]
    value_column = resolve_value_column(table, value_column, excluded_columns)
    if not value_column:
        raise SegmentationError(
            "Choose the column with what each customer spent, or whether they bought.",
            code="value_column_required",
        )
    values, is_spend, value_notices = read_result_values(table, value_column)
    notices = [*value_notices, build_value_column_notice(value_column)]
    if table.get_column(value_column) in (table.get_column(name) for name in model.features):
        notices.append(
            Notice(
                "results",
                f"{quote_text(value_column)} is one of the features, so only the overall result "
                "can be trusted.",
                code="value_column_is_feature",
                values={"column": value_column},
            )
        )
    is_counted = (arm_indices >= 0) & (segmented.segment_indices < model.k)
    if model.id_column and table.has_column(model.id_column):
        ids = table.get_column(model.id_column).normalize_ids()
        is_in_both_arms, overlap_notices = _find_arm_overlap(find_id_indices(ids, ids), arm_indices)
        is_counted &= ~is_in_both_arms
        notices += overlap_notices

    assumptions = assumptions or Assumptions()
    spend_per_buyer: list[float | None] = [None] * model.k
    is_conversion = not is_spend and read_churn_flags(table, value_column) is None
    if is_conversion and can_estimate_costs(segmented, assumptions):
        spend_per_buyer = compute_baseline(segmented, assumptions).spend_per_buyer.tolist()
    offers = tuple(
        SegmentOffer(
            number=segment.number,
            name=segment.name,
            discount_pct=discount_pct,
            offer=str(offered),
            control_pct=0,
            offered=0,
            held_back=0,
            purchase=purchase,
        )
        for segment, purchase in zip(model.segments, spend_per_buyer, strict=True)
    )
    segment_indices = segmented.segment_indices[is_counted].astype(np.intp)
    experiment = Experiment(
        offers=offers,
        group_indices=2 * segment_indices + arm_indices[is_counted],
        values=values[is_counted],
        expected_spend=None,
        assumptions=assumptions,
        is_spend=is_spend,
        is_discounted=is_spend and not before_discount,
        is_finished=True,
    )
    segment_rows, overall_row = evaluate_experiment(experiment)
    return Evaluation(
        table=pd.DataFrame(segment_rows),
        overall=overall_row,
        is_spend=is_spend,
        absent_count=0,
        unknown_id_count=0,
        notices=notices,
        offers=offers,
    )


def _encode_arms(
    table: Table, group_column: str, offered_value: str, control_value: str
) -> IntArray:
    """Return each row's arm: 0 for offered, 1 for control and -1 for neither."""
    categories = table.get_column(group_column).encode_categories()
    level_keys = [level.key for level in categories.levels]
    is_same_group = normalize_category(offered_value) == normalize_category(control_value)
    arm_indices = np.full(len(table), -1)
    for arm_index, value in enumerate([offered_value, control_value]):
        key = normalize_category(value)
        if key not in level_keys or is_same_group:
            labels = [level.label for level in categories.levels]
            available = format_list(map(quote_text, labels))
            raise SegmentationError(
                f"Choose two different groups of {quote_text(group_column)}, not "
                f"{quote_text(value)}: it has {available}.",
                code="invalid_test_groups",
                values={"column": group_column, "value": value, "groups": labels},
            )
        arm_indices[categories.codes == level_keys.index(key)] = arm_index
    return arm_indices


def _find_arm_overlap(first_indices: IntArray, arm_indices: IntArray) -> tuple[Mask, list[Notice]]:
    """Return the mask of rows whose customer is in both arms, and a notice if there are any.

    `first_indices` holds the index of the first row with each row's id, or -1 for a blank id.
    """
    overlap = np.intersect1d(first_indices[arm_indices == 0], first_indices[arm_indices == 1])
    overlap = overlap[overlap >= 0]
    notice = Notice(
        "results",
        f"Left out {format_count(len(overlap), 'customer')} who are in both groups.",
        code="customers_in_both_groups",
        values={"customer_count": len(overlap)},
    )
    return np.isin(first_indices, overlap), [notice] if len(overlap) else []
