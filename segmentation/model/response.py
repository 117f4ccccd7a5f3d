"""The stored results of a past randomised experiment: each offer's lift in each segment."""

import math
from dataclasses import dataclass
from numbers import Real

from segmentation.common.errors import SegmentationError
from segmentation.common.formatting import quote_text

MAX_RESPONSE_SEGMENTS = 8


@dataclass(frozen=True)
class PastExperiment:
    """The design and economics of a randomised experiment that a table records."""

    # The column of each customer's arm.
    group: str
    # The value of `group` that marks the control arm.
    held_back: str
    # The profit on one unit of the outcome. Negative for a loss.
    outcome_value: float | None = None
    # The cost of contacting one customer.
    contact_cost: float = 0.0
    # The maximum number of response segments.
    most_segments: int = MAX_RESPONSE_SEGMENTS

    def __post_init__(self) -> None:
        if not _is_finite_number(self.outcome_value or 0):
            raise SegmentationError(
                f"The outcome value must be a finite number, not {self.outcome_value!r}.",
                code="invalid_parameter",
                values={"parameter": "outcome_value", "value": self.outcome_value},
            )
        if not _is_finite_number(self.contact_cost) or self.contact_cost < 0:
            raise SegmentationError(
                f"The contact cost must be a number, 0 or more, not {self.contact_cost!r}.",
                code="invalid_parameter",
                values={"parameter": "contact_cost", "value": self.contact_cost},
            )
        if self.contact_cost and self.outcome_value is None:
            raise SegmentationError(
                "A contact cost needs an outcome value too: give the profit on one unit of the "
                "outcome.",
                code="missing_outcome_value",
                values={"parameter": "outcome_value"},
            )


def _is_finite_number(value: object) -> bool:
    return isinstance(value, Real) and math.isfinite(value)


@dataclass(frozen=True)
class Lift:
    """One offer's incremental outcome per customer, among the customers who match one rule."""

    # The rule's key.
    rule: str
    offer: str
    # The number of holdout customers in this offer's arm and the control arm.
    customers: int
    # The holdout estimate and the bounds of its 95% interval. None with too few customers.
    measured: tuple[float, float, float] | None
    # The model's estimate, which has lower variance. Offers are chosen by it.
    expected: float


@dataclass(frozen=True)
class ResponseModel:
    """The lifts of a past experiment, and the offer that they recommend for each rule."""

    test: PastExperiment
    # The outcome column.
    outcome: str
    # Whether the outcome is binary, so that a lift is a difference of rates.
    is_rate: bool
    # 1 if a higher outcome is better, and -1 if a lower one is, as for churn.
    direction: int
    # Whether the lift differs significantly between segments.
    differs: bool
    # Whether any offer has a significant effect.
    has_effect: bool
    lifts: tuple[Lift, ...]

    @property
    def offers(self) -> list[str]:
        return list(dict.fromkeys(lift.offer for lift in self.lifts))

    @property
    def summary_text(self) -> str:
        """The experiment's conclusion and the outcome's direction, for display."""
        direction = "Lower" if self.direction < 0 else "Higher"
        return f"{self._conclusion} {direction} values count as better."

    @property
    def _conclusion(self) -> str:
        outcome = quote_text(self.outcome)
        if self.differs:
            return (
                f"The offers' lift in {outcome} differs between the segments. It is measured on a "
                "holdout of a third of the customers, who were not used to learn the rules."
            )
        if self.has_effect:
            return (
                "The test shows no difference in who responds, so there are no response segments: "
                f"the offers' lift in {outcome} is about the same for everyone."
            )
        return (
            "The test shows no difference in who responds, and no offer had a significant effect "
            f"on {outcome}."
        )

    def get_best_lift(self, rule_key: str) -> Lift | None:
        """Return the lift of the best offer for a rule, or None if the rule has no lifts."""
        rule_lifts = [lift for lift in self.lifts if lift.rule == rule_key]
        return max(rule_lifts, key=lambda lift: self.direction * lift.expected, default=None)

    def compute_contact_profit(self, lift: float) -> float:
        """Return the profit from contacting one customer at this `lift`, net of the contact cost.

        Without an `outcome_value`, the profit is in units of the outcome.
        """
        unit_value = 1 if self.test.outcome_value is None else abs(self.test.outcome_value)
        return self.direction * lift * unit_value - self.test.contact_cost

    def is_profitable(self, lift: Lift) -> bool:
        """Return whether the experiment had an effect and the expected profit is positive."""
        return self.has_effect and self.compute_contact_profit(lift.expected) > 0

    def format_lift(self, lift: float) -> str:
        """Format `lift` in percentage points for a rate, and otherwise in the outcome's units."""
        return f"{100 * lift:+.1f} points" if self.is_rate else f"{lift:+,.2f}"

    def recommend_offer(self, rule_key: str) -> tuple[str, str]:
        """Return the offer for a rule's customers, or "" for no offer, and the reason."""
        best_lift = self.get_best_lift(rule_key)
        if best_lift is None or not self.has_effect:
            return "", "The test shows nothing that an offer does for them."
        effect = f"is expected to move {self.outcome} by {self.format_lift(best_lift.expected)}"
        if self.is_profitable(best_lift):
            reason = f"In the test this was their best offer. It {effect} a customer."
            return best_lift.offer, reason
        return "", f"Their best offer {effect} a customer, which would not pay."
