"""A campaign's financial assumptions, and each customer's baseline sales without an offer."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from segmentation.analysis.revenue import COLUMN_SUM_SEPARATOR, guess_revenue_column, read_revenue
from segmentation.common.arrays import FloatArray
from segmentation.common.errors import Answer, Question, SegmentationError
from segmentation.common.formatting import format_number, quote_text
from segmentation.model.segment import Segment
from segmentation.model.segmented import Segmented
from segmentation.orders.forecast import Forecast
from segmentation.parsing.header_keywords import NON_REVENUE_KEYWORDS
from segmentation.parsing.headers import build_word_set, tokenize_header
from segmentation.schema.table import Table

MAX_PCT = 100
DAYS_PER_MONTH = 30
DEFAULT_BUYERS_PCT = 30.0

# A count and a unit in a header, such as "90d" or "6 months".
_PERIOD_PATTERN = (
    r"(?<!\d)(?P<count>\d{1,3})[ _]?(?P<unit>[dwmy])(ays?|eeks?|onths?|ears?)?(?![a-z])"
)
_DAYS_PER_UNIT = {"d": 1, "w": 7, "m": 365 / 12, "y": 365}
_LOG_REVENUE_COLUMNS = ("total_spend", "expected_spend")
_LIFETIME_KEYWORDS = build_word_set("total lifetime ltv clv cumulative gesamt")
_PERIOD_KEYWORDS_BY_DAYS = {
    365: build_word_set("annual yearly year arr ttm ltm jahresumsatz jährlich anual annuel"),
    91: build_word_set("quarterly quarter"),
    30: build_word_set("monthly month mrr monatsumsatz monatlich mensual mensuel mensal"),
    7: build_word_set("weekly week"),
}


def _build_parameter_error(parameter: str, value: float, requirement: str) -> SegmentationError:
    return SegmentationError(
        f"{requirement}, but {parameter} is {value}.",
        code="invalid_parameter",
        values={"parameter": parameter, "value": value},
    )


def validate_extra_sales_pct(extra_sales_pct: float) -> None:
    """Raise unless the lift is finite and at least -100%."""
    if not -MAX_PCT <= extra_sales_pct < math.inf:
        raise _build_parameter_error(
            "extra_sales_pct", extra_sales_pct, "Extra sales must be -100% or more"
        )


@dataclass(frozen=True)
class MeasuredLift:
    """The lift that a test measured for one offer in segment `number`, valid for no other offer."""

    number: int
    discount_pct: float
    offer: str
    lift_pct: float


@dataclass(frozen=True)
class Assumptions:
    """The inputs for costing a campaign.

    `revenue_column` covers `revenue_days`, or else the period that its header names. An order log
    needs no revenue column: its forecast gives each customer's spend and purchase probability.
    """

    revenue_column: str | None = None
    average_revenue: float | None = None
    margin_pct: float = 40.0
    extra_sales_pct: float | None = None
    extra_sales_by_segment: Mapping[int, float] = field(default_factory=dict)
    buyers_pct: float | None = None
    budget: float | None = None
    campaign_days: int | None = None
    revenue_days: int | None = None
    contact_cost: float = 0.0
    # The maximum number of customers who get an offer.
    at_most: int | None = None
    # Lifts from earlier tests. The first that matches a segment's offer is used.
    measured: tuple[MeasuredLift, ...] = ()

    def __post_init__(self) -> None:
        for lift_pct in (self.extra_sales_pct or 0, *self.extra_sales_by_segment.values()):
            validate_extra_sales_pct(lift_pct)
        if not 0 < self.margin_pct <= MAX_PCT:
            raise _build_parameter_error(
                "margin_pct", self.margin_pct, "The margin must be above 0 and at most 100%"
            )
        if self.buyers_pct is not None and not 0 < self.buyers_pct <= MAX_PCT:
            raise _build_parameter_error(
                "buyers_pct", self.buyers_pct, "The share who buy must be above 0 and at most 100%"
            )
        if not 0 <= self.contact_cost < math.inf:
            raise _build_parameter_error(
                "contact_cost", self.contact_cost, "The cost of a contact must be 0 or more"
            )
        for parameter, value, minimum, label in [
            ("average_revenue", self.average_revenue, 0, "Average revenue"),
            ("budget", self.budget, 0, "The budget"),
            ("at_most", self.at_most, 0, "The maximum number of recipients"),
            ("campaign_days", self.campaign_days, 1, "The campaign's length in days"),
            ("revenue_days", self.revenue_days, 1, "The revenue period in days"),
        ]:
            if value is not None and not minimum <= value < math.inf:
                raise _build_parameter_error(parameter, value, f"{label} must be {minimum} or more")
        if self.revenue_column and NON_REVENUE_KEYWORDS.matches(self.revenue_column):
            raise SegmentationError(
                f"{quote_text(self.revenue_column)} is named like a salary, an age or a score, "
                "which is not revenue. Choose a column of customer spend, or give an average.",
                code="not_a_revenue_column",
                values={"column": self.revenue_column},
            )

    def get_measured_lift_pct(self, segment: Segment) -> float | None:
        """Return the lift measured for the segment's current offer, or None if it is untested."""
        current_offer = (segment.number, segment.discount_pct, segment.offer)
        for lift in self.measured:
            if (lift.number, lift.discount_pct, lift.offer) == current_offer:
                return lift.lift_pct
        return None

    def get_lift_pct(self, segment: Segment) -> float | None:
        """Return the lift to assume for the segment's offer, or None if it is unknown.

        `extra_sales_by_segment` takes precedence over `measured`, and both over `extra_sales_pct`,
        which applies only to offers with a discount.
        """
        if not segment.is_contacted:
            return 0.0
        lift_pct = self.extra_sales_by_segment.get(
            segment.number, self.get_measured_lift_pct(segment)
        )
        if lift_pct is not None or self.extra_sales_pct is None:
            return lift_pct
        return self.extra_sales_pct if segment.discount_pct else 0.0

    @property
    def has_revenue(self) -> bool:
        return self.revenue_column is not None or self.average_revenue is not None


def is_lifetime_total(header: str) -> bool:
    """Return whether `header` names lifetime spend, which cannot be prorated to a period."""
    has_lifetime_keyword = not _LIFETIME_KEYWORDS.isdisjoint(tokenize_header(header))
    return has_lifetime_keyword and parse_period_days(header) is None


def parse_period_days(header: str) -> int | None:
    """Return the days in the period that a revenue column's header names, or None.

    >>> [parse_period_days(h) for h in ("annual_spend", "MonthlyCharges", "sales 6m", "Total")]
    [365, 30, 182, None]
    """
    if COLUMN_SUM_SEPARATOR in header:
        periods = {parse_period_days(name) for name in header.split(COLUMN_SUM_SEPARATOR)}
        return periods.pop() if len(periods) == 1 else None
    if match := re.search(_PERIOD_PATTERN, header.lower()):
        return round(int(match["count"]) * _DAYS_PER_UNIT[match["unit"]]) or None
    for days, keywords in _PERIOD_KEYWORDS_BY_DAYS.items():
        if not keywords.isdisjoint(tokenize_header(header)):
            return days
    return None


def guess_numeric_revenue_column(table: Table) -> str | None:
    """Return the numeric column, or sum of columns, that is named like spend, or None."""
    fields = table.infer_schema().fields
    return guess_revenue_column(field for field in fields if field.format.decimal)


def can_estimate_costs(segmented: Segmented, assumptions: Assumptions) -> bool:
    """Return whether baseline sales are available, from `assumptions` or from an order log."""
    return assumptions.has_revenue or _is_revenue_from_log(segmented, assumptions)


def _is_revenue_from_log(segmented: Segmented, assumptions: Assumptions) -> bool:
    """Return whether baseline sales come from the order log.

    They do even if `revenue_column` is the log's `total_spend`, because that is a lifetime total.
    """
    if segmented.model.recipe.summing is None or not segmented.customers.has_column("tenure_days"):
        return False
    return not assumptions.has_revenue or assumptions.revenue_column in _LOG_REVENUE_COLUMNS


def get_forecast(segmented: Segmented) -> Forecast | None:
    """Return the model's spend forecast, or None unless the table has its predictions."""
    aggregation = segmented.model.recipe.summing
    if aggregation and segmented.customers.has_column("expected_spend"):
        return aggregation.forecast
    return None


def get_campaign_days(segmented: Segmented, assumptions: Assumptions) -> int:
    """Return `campaign_days`, which defaults to the forecast's horizon or else to one month."""
    forecast = get_forecast(segmented)
    return assumptions.campaign_days or (forecast.horizon if forecast else DAYS_PER_MONTH)


def estimate_baseline_sales(
    segmented: Segmented, assumptions: Assumptions
) -> tuple[FloatArray, str]:
    """Return each row's spend during the campaign without an offer, and its source in words."""
    table = segmented.customers
    campaign_days = get_campaign_days(segmented, assumptions)
    if _is_revenue_from_log(segmented, assumptions):
        return _estimate_sales_from_log(segmented, campaign_days)
    if assumptions.revenue_column is not None:
        revenue = read_revenue(table, assumptions.revenue_column)
        source = assumptions.revenue_column
    elif assumptions.average_revenue is not None:
        revenue = np.full(len(table), float(assumptions.average_revenue))
        source = f"an average of {format_number(assumptions.average_revenue)}"
    else:
        raise SegmentationError(
            "Costs need revenue. Choose the revenue column, or give an average revenue.",
            code="revenue_required",
        )
    revenue_days = assumptions.revenue_days or parse_period_days(assumptions.revenue_column or "")
    if revenue_days is None and assumptions.revenue_column is not None:
        raise _build_period_question(source, float(revenue.sum()), campaign_days)
    if revenue_days is None:
        return revenue, f"{source} per customer and campaign"
    return (
        revenue * campaign_days / revenue_days,
        f"{campaign_days} of the {revenue_days} days of {source}",
    )


def _estimate_sales_from_log(segmented: Segmented, campaign_days: int) -> tuple[FloatArray, str]:
    """Prorate the forecast to `campaign_days` or, without one, the spend over the log's span."""
    table = segmented.customers
    if forecast := get_forecast(segmented):
        sales = read_revenue(table, "expected_spend") * campaign_days / forecast.horizon
        return sales, f"the forecast for {campaign_days} days"
    aggregation = segmented.model.recipe.summing
    assert aggregation is not None
    log_days = table.parse_numbers("tenure_days").parsed.value_range[1] + 1
    log_days = min(log_days, aggregation.log.look_back or log_days)
    sales = read_revenue(table, "total_spend") * campaign_days / log_days
    return sales, f"{campaign_days} days at the average rate of the log's {log_days:,.0f} days"


def _build_period_question(column: str, total_revenue: float, campaign_days: int) -> Question:
    text = f"What period does {quote_text(column)} cover?"
    if is_lifetime_total(column):
        text += " A lifetime total has no fixed period: give an average revenue instead."
    days_by_label = {"A month": DAYS_PER_MONTH, "A quarter": 91, "A year": 365, "Two years": 730}
    answers = [
        Answer(
            label,
            {"revenue_days": revenue_days},
            f"{format_number(total_revenue * campaign_days / revenue_days)} of sales in "
            f"{campaign_days} days",
        )
        for label, revenue_days in days_by_label.items()
    ]
    return Question(text, answers, code="unknown_revenue_period", values={"column": column})


def rescale_purchase_probabilities(probabilities: FloatArray, horizon_count: float) -> FloatArray:
    """Convert probabilities of a purchase in one forecast horizon to `horizon_count` horizons.

    Horizons are treated as independent, and NaN as 0.
    """
    return np.asarray(1 - (1 - np.nan_to_num(probabilities)) ** horizon_count)


def estimate_buyer_shares(segmented: Segmented, assumptions: Assumptions) -> FloatArray:
    """Return the share of each segment, from 0 to 1, that buys during the campaign."""
    forecast = get_forecast(segmented)
    if forecast is None or assumptions.buyers_pct is not None:
        return np.full(segmented.model.k, (assumptions.buyers_pct or DEFAULT_BUYERS_PCT) / MAX_PCT)
    probabilities = rescale_purchase_probabilities(
        segmented.customers.parse_numbers("buy_chance").numbers,
        get_campaign_days(segmented, assumptions) / forecast.horizon,
    )
    buyer_counts = segmented.sum_by_segment(probabilities)
    return np.asarray(buyer_counts / np.maximum(segmented.segment_sizes, 1))
