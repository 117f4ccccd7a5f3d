"""The preprocessing steps as data. A recipe is saved with the model and replayed on new tables."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from segmentation.orders.forecast import Backtest, Forecast
from segmentation.schema.locale_detection import MagnitudeRange, TrainingFormats
from segmentation.schema.orders.log_mapping import OrderChoices, OrderLogMapping
from segmentation.schema.orders.products import ProductMapping

MAX_STEPS = 100


@dataclass(frozen=True)
class Step:
    """A filter condition or, if it has a `name`, a derived column."""

    expression: str
    name: str | None = None


def list_conditions(steps: Iterable[Step]) -> list[str]:
    """Return the expressions of the filters among `steps`."""
    return [step.expression for step in steps if step.name is None]


@dataclass(frozen=True)
class OrderAggregation:
    """How an order log is aggregated into customers."""

    log: OrderLogMapping
    # The schema and number formats of the log itself, not of the customer table.
    formats: TrainingFormats
    # The steps on the log's lines, which run before aggregation.
    steps: tuple[Step, ...] = ()
    forecast: Forecast | None = None
    backtest: Backtest | None = None
    # A summary of the backtest, or the reason why there is no forecast.
    forecast_sentence: str = ""
    # The median number of days between the orders of repeat customers.
    usual_gap: float | None = None
    # The step that derives each customer's lifecycle stage.
    stage: Step | None = None
    products: ProductMapping | None = None


@dataclass(frozen=True)
class Join:
    """A left join of a second table, the join table."""

    # The key column of the main table.
    on: str
    # The key column of the join table.
    their_id: str
    # Whether keys are compared without case and leading zeros.
    loose: bool
    # The output name of each joined column, by its name in the join table.
    columns: dict[str, str]
    # The original header of each column of the join table, by name.
    headers: dict[str, str]
    # Whether to add a column that flags the matched rows, as the join table may list opt-outs.
    marks_matches: bool = False
    # Whether the join table lists products, and is joined to the order lines before aggregation.
    on_lines: bool = False


@dataclass(frozen=True)
class Recipe:
    """The preprocessing of a table: `summing`, `join` and `steps` run in that order."""

    # The aggregation of an order log; None for a customer table.
    summing: OrderAggregation | None = None
    join: Join | None = None
    steps: tuple[Step, ...] = ()
    # The numeric columns that `steps` read, with their magnitudes; date columns map to None.
    inputs: dict[str, MagnitudeRange | None] = field(default_factory=dict)
    # The day number from which elapsed time is measured.
    as_of: int | None = None
    # The date columns whose latest day advances `as_of` for a later table.
    clock: tuple[str, ...] = ()
    # The user's options and answers for order logs.
    choices: OrderChoices = field(default_factory=OrderChoices)

    def __post_init__(self) -> None:
        if len(self.all_steps) > MAX_STEPS:
            raise ValueError(f"too many steps: {len(self.all_steps)}, and the limit is {MAX_STEPS}")

    @property
    def all_steps(self) -> tuple[Step, ...]:
        """The line-level steps, followed by the customer-level steps."""
        return (self.summing.steps if self.summing else ()) + self.steps

    @property
    def conditions(self) -> list[str]:
        return list_conditions(self.all_steps)
