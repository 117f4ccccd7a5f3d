"""`Spec`, the validated parameters of a fit."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from numbers import Integral
from typing import Any

from segmentation.common.errors import SegmentationError
from segmentation.features.fitting import validate_weight
from segmentation.features.numeric import Scaling
from segmentation.model.model import Model
from segmentation.model.response import PastExperiment
from segmentation.model.rules import MAX_RULES
from segmentation.model.segment import MAX_NAME_LENGTH, MAX_SEGMENTS
from segmentation.parsing.headers import normalize_text
from segmentation.preprocessing.recipe import MAX_STEPS, Step
from segmentation.schema.consent.rules import ContactRule, build_updated_rules, merge_rules
from segmentation.schema.orders.log_mapping import RFM_COLUMNS, OrderChoices
from segmentation.schema.schema import Role


@dataclass(frozen=True)
class Spec:
    """The parameters of a fit, named as in `fit`. A field that is None is chosen from the data."""

    # Preprocessing, which determines the rows and columns.
    where: tuple[str, ...] = ()
    derive: dict[str, str] = field(default_factory=dict)
    rows_are_customers: bool | None = None
    orders: OrderChoices = field(default_factory=OrderChoices)
    as_of: str | None = None
    horizon: int | None = None
    product: str | None = None
    by_products: bool = False
    roles: dict[str, Role] = field(default_factory=dict)
    # Clustering. `segments` maps a segment's name to its rule, and `test` is a past experiment.
    segments: dict[str, str] = field(default_factory=dict)
    outcome: str | None = None
    test: PastExperiment | None = None
    features: tuple[str, ...] | None = None
    weights: dict[str, float] = field(default_factory=dict)
    scaling: Scaling = "auto"
    k: int | None = None
    max_k: int = 10
    seed: int = 0
    # Settings that do not affect segment assignment.
    display_names: dict[str, str] = field(default_factory=dict)
    contact_rules: tuple[ContactRule, ...] = ()

    def __post_init__(self) -> None:
        _validate_integer("max_k", self.max_k, 1, MAX_SEGMENTS)
        _validate_integer("seed", self.seed, 0, 2**32 - 1)
        if self.k is not None:
            _validate_integer("k", self.k, 1, MAX_SEGMENTS)
        if self.horizon is not None and not (isinstance(self.horizon, int) and self.horizon > 0):
            raise SegmentationError(
                f"`horizon` must be a whole number of days, at least 1, not {self.horizon!r}.",
                code="invalid_parameter",
                values={"parameter": "horizon", "value": self.horizon},
            )
        if not all(isinstance(name, str) and name.strip() for name in self.derive):
            raise SegmentationError("A derived column needs a name.", code="unnamed_derived_column")
        if len(self.steps) > MAX_STEPS:
            raise SegmentationError(
                f"Use at most {MAX_STEPS} filter conditions and derived columns in total, "
                f"not {len(self.steps):,}.",
                code="too_many_steps",
                values={"step_count": len(self.steps), "limit": MAX_STEPS},
            )
        if len(self.segments) > MAX_RULES:
            raise SegmentationError(
                f"Define at most {MAX_RULES} segments by rule, not {len(self.segments):,}.",
                code="too_many_rules",
                values={"rule_count": len(self.segments), "limit": MAX_RULES},
            )
        valid_names = {
            normalize_text(name)
            for name in self.segments
            if 0 < len(name.strip()) <= MAX_NAME_LENGTH
        }
        if len(valid_names) < len(self.segments):
            raise SegmentationError(
                f"Each segment by rule needs a unique name of 1 to {MAX_NAME_LENGTH} characters.",
                code="invalid_rule_name",
                values={"limit": MAX_NAME_LENGTH},
            )
        if self.test and self.outcome is None:
            raise SegmentationError(
                "To find who responded in a past test, also give its `outcome` column.",
                code="experiment_without_outcome",
                values={"parameter": "outcome"},
            )
        for name, weight in self.weights.items():
            validate_weight(name, weight)

    @classmethod
    def from_model(cls, model: Model) -> Spec:
        """Return the spec that refits `model` on new data."""
        recipe = model.recipe
        aggregation = recipe.summing
        products = aggregation.products if aggregation else None
        may_need_orders = aggregation is not None or any(
            name in RFM_COLUMNS for name in model.features
        )
        spec = cls(
            where=tuple(recipe.conditions),
            derive={step.name: step.expression for step in recipe.all_steps if step.name},
            rows_are_customers=None if may_need_orders else True,
            orders=recipe.choices if aggregation else OrderChoices(),
            horizon=aggregation.forecast.horizon if aggregation and aggregation.forecast else None,
            display_names=model.display_names,
            product=products.column if products and products.is_chosen else None,
            by_products=bool(products and products.families),
            segments=model.user_rule_conditions,
            outcome=model.outcome_column,
            test=model.response.test if model.response else None,
        )
        return spec.with_model_parameters(model)

    def with_model_parameters(self, model: Model) -> Spec:
        """Return a copy with the features, weights, scaling and K fixed to those of `model`."""
        weights = {feature.name: feature.weight for feature in model.inputs}
        k = model.fitted_k or None
        return replace(self, features=tuple(weights), weights=weights, scaling=model.scaling, k=k)

    @property
    def steps(self) -> tuple[Step, ...]:
        """The derived columns, followed by the distinct filter conditions."""
        derivations = [
            Step(expression, " ".join(name.split())) for name, expression in self.derive.items()
        ]
        filters = [Step(condition) for condition in dict.fromkeys(self.where)]
        return *derivations, *filters

    @property
    def preparation_key(self) -> tuple[object, ...]:
        """A cache key of the fields that determine the prepared table's rows and values."""
        return (
            self.steps,
            self.rows_are_customers,
            self.orders,
            self.as_of,
            self.horizon,
            self.product,
            self.by_products,
        )

    def with_answer_choices(self, choices: Mapping[str, Any]) -> Spec:
        """Return a copy with the `choices` of an `Answer` applied."""
        updated_rules = build_updated_rules(
            self.contact_rules, choices.get("contact", {}), choices.get("if_absent", {})
        )
        return replace(
            self,
            rows_are_customers=choices.get("rows_are_customers", self.rows_are_customers),
            orders=self.orders.with_choices(choices),
            contact_rules=merge_rules(self.contact_rules, updated_rules),
        )


def _validate_integer(parameter: str, value: object, minimum: int, maximum: int) -> None:
    if not (isinstance(value, Integral) and minimum <= int(value) <= maximum):
        raise SegmentationError(
            f"`{parameter}` must be a whole number from {minimum} to {maximum:,}, not {value!r}.",
            code="invalid_parameter",
            values={"parameter": parameter, "value": value, "limit": maximum},
        )
