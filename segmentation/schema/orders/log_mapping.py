"""The roles of an order log's columns: the user's choices, and the resolved mapping."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from typing import Any, Literal

from segmentation.common.errors import SegmentationError
from segmentation.parsing.headers import make_unique_name

RFM_COLUMNS = ("recency_days", "order_count", "total_spend", "tenure_days", "average_order")
# The fields of `OrderChoices` and `OrderLogMapping` that hold a column name.
COLUMN_ROLES = (
    "customer",
    "guest",
    "date",
    "order",
    "amount",
    "quantity",
    "price",
    "refund",
    "discount",
)

# The effect of a status on its row:
#   counts     The row is summed, with its own sign.
#   left out   An order that was never paid. It is excluded, but its customer is kept.
#   refunded   As "left out", and a refund row for the same amount is excluded too.
#   subtracts  A refund, whatever its sign.
#   no sale    A payout, a fee or similar. It is excluded, and creates no customer.
#   money in   A sale if positive; otherwise "no sale", since the shop itself was the buyer.
#   money out  A refund if negative; otherwise "no sale".
StatusEffect = Literal[
    "counts", "left out", "refunded", "subtracts", "no sale", "money in", "money out"
]
EXCLUDED_EFFECTS: tuple[StatusEffect, ...] = "left out", "refunded", "no sale"
AmountLevel = Literal["line", "order"]
DiscountUnit = Literal["money", "percent", "fraction"]
AmountSign = Literal["positive", "negative"]
StatusChoice = bool | Literal["refund"]


def _build_parameter_error(parameter: str, value: object, expected: str) -> SegmentationError:
    return SegmentationError(
        f"{parameter} must be {expected}, not {value!r}.",
        code="invalid_parameter",
        values={"parameter": parameter, "value": value},
    )


@dataclass(frozen=True)
class OrderChoices:
    """The user's options for an order log.

    A field that is None is detected. A column name of "" means that the log has no such column.
    """

    customer: str | None = None
    date: str | None = None
    amount: str | None = None
    order: str | None = None
    quantity: str | None = None
    price: str | None = None
    refund: str | None = None
    amount_per: AmountLevel | None = None
    # Whether the rows with each status count. A key is "VALUE", "COLUMN:VALUE" or "COLUMN:*".
    statuses: dict[str, StatusChoice] = field(default_factory=dict)
    # The number of days up to the as-of date whose orders are summed.
    look_back: int | None = None
    guest: str | None = None
    discount: str | None = None
    discount_in: DiscountUnit | None = None
    # The sign of the amounts that are purchases.
    purchases: AmountSign | None = None
    # The training log's columns that a later log may lack. They are still used if present.
    without: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if self.amount_per not in (None, "line", "order"):
            raise _build_parameter_error("amount_per", self.amount_per, '"line" or "order"')
        is_day_count = isinstance(self.look_back, int) and self.look_back > 0
        if self.look_back is not None and not is_day_count:
            raise _build_parameter_error(
                "look_back", self.look_back, "a whole number of days, at least 1"
            )
        if self.discount_in not in (None, "money", "percent", "fraction"):
            raise _build_parameter_error(
                "discount_in", self.discount_in, '"money", "percent" or "fraction"'
            )
        if self.purchases not in (None, "positive", "negative"):
            raise _build_parameter_error("purchases", self.purchases, '"positive" or "negative"')
        for choice in self.statuses.values():
            if choice not in (True, False, "refund"):
                raise _build_parameter_error("statuses", choice, 'set to True, False or "refund"')

    @property
    def explicit_choices(self) -> dict[str, Any]:
        """The fields that differ from their defaults, by name."""
        values = {option.name: getattr(self, option.name) for option in fields(self)}
        return {name: value for name, value in values.items() if value not in (None, {}, ())}

    def with_choices(self, choices: Mapping[str, Any]) -> OrderChoices:
        """Return a copy that is updated with `choices`. Keys that are not fields are ignored.

        `statuses` and `without` are merged with their current values.
        """
        field_names = {option.name for option in fields(self)}
        updates = {name: value for name, value in choices.items() if name in field_names}
        if updates.get("amount") or updates.get("price"):
            # `amount` and `price` are alternatives, so setting one resets the other.
            updates = {"amount": None, "price": None} | updates
        updates["without"] = tuple(dict.fromkeys([*self.without, *updates.get("without", ())]))
        updates["statuses"] = self.statuses | updates.get("statuses", {})
        return replace(self, **updates)


@dataclass(frozen=True)
class StatusRule:
    """The effect of each value of a status column on its row."""

    column: str
    # By normalized value. If None, any value but a blank or a "no" cancels the row.
    effects: dict[str, StatusEffect] | None
    # The known effects of values that do not occur in this log.
    expected: dict[str, StatusEffect] = field(default_factory=dict)


@dataclass(frozen=True)
class OrderLogMapping:
    """The resolved column roles and rules by which an order log is aggregated.

    Without `amount`, a line's amount is `quantity` times `price`. If `order` is the date column, a
    customer's lines of one date form one order.
    """

    customer: str
    date: str
    amount: str | None = None
    order: str | None = None
    quantity: str | None = None
    price: str | None = None
    refund: str | None = None
    # The column that identifies the customer where `customer` is blank or anonymous.
    guest: str | None = None
    # The anonymous ids, such as "guest", in lowercase.
    nobody: tuple[str, ...] = ()
    # The columns that hold an order's total, which is counted once per order.
    per_order: tuple[str, ...] = ()
    # The columns that are filled in on only one line of each order.
    first_line_only: tuple[str, ...] = ()
    statuses: tuple[StatusRule, ...] = ()
    # The currency column, and the currency that it must hold ("" until that is known).
    currency: tuple[str, str] | None = None
    # The customer attribute columns, whose latest values are copied to the customer table.
    carried: tuple[str, ...] = ()
    look_back: int | None = None
    # The column that is subtracted from `quantity` times `price`.
    discount: str | None = None
    discount_in: DiscountUnit = "money"
    purchases: AmountSign = "positive"
    # The column that identifies the customer on rows with a negative amount, if not `customer`.
    payee: str | None = None
    # The column with the time of day, if `date` has none.
    time: str | None = None
    # The name of the matching export layout in `layouts.toml`.
    layout: str | None = None
    # The roles and status keys for which all answers gave the same totals. A later log may decide.
    tied: tuple[str, ...] = ()

    @property
    def output_id_column(self) -> str:
        """The name of the id column in the customer table."""
        return make_unique_name(self.customer, RFM_COLUMNS)

    @property
    def has_order_numbers(self) -> bool:
        return self.order not in (None, self.date)

    @property
    def numeric_columns(self) -> dict[str, str]:
        """The names of the mapped numeric columns, by role."""
        columns = {
            "amount": self.amount,
            "quantity": self.quantity,
            "price": self.price,
            "refund": self.refund,
            "discount": self.discount,
        }
        return {role: name for role, name in columns.items() if name}

    @property
    def required_columns(self) -> list[str]:
        """The columns that identify a later file as the same kind of export."""
        names = (self.customer, self.date, self.order, self.amount or self.quantity, self.price)
        return [name for name in names if name]

    @property
    def used_columns(self) -> list[str]:
        """The mapped columns other than `guest` and `carried`, possibly with duplicates."""
        currency_column = self.currency[0] if self.currency else None
        return [
            *self.required_columns,
            *self.numeric_columns.values(),
            *(status.column for status in self.statuses),
            *(name for name in (currency_column, self.payee, self.time) if name),
        ]
