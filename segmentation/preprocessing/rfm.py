"""`rfm`: aggregation of an order log into a customer table, without fitting segments."""

from collections.abc import Iterable, Mapping
from copy import deepcopy
from datetime import date
from typing import Any

import pandas as pd

from segmentation.common.errors import Answer
from segmentation.preprocessing.preparation import (
    apply_format_answers,
    prepare_table,
    validate_order_choices,
)
from segmentation.preprocessing.prepared_table import PreparedTable
from segmentation.schema.orders.log_mapping import OrderChoices
from segmentation.schema.table import Table, TableLike


def rfm(
    orders: pd.DataFrame,
    *,
    as_of: date | str | None = None,
    answers: Iterable[Answer] = (),
    **choices: Any,
) -> pd.DataFrame:
    """Return each customer's recency, order count, spend net of returns, tenure and average order.

    `choices` are the fields of `OrderChoices`, and `answers` those picked from earlier questions.
    `reading_of(result).notices` reports which rows were included and excluded.
    """
    prepared = prepare_rfm_table(orders, as_of, answers, choices)
    metadata = deepcopy(prepared.table.read_metadata)
    for notice in prepared.notices:
        metadata.add_notice(notice.message, code=notice.code, values=notice.values)
    return metadata.attach_to_frame(prepared.table.frame)


def prepare_rfm_table(
    orders: TableLike,
    as_of: date | str | None,
    answers: Iterable[Answer],
    choices: Mapping[str, Any],
) -> PreparedTable:
    """Aggregate `orders` without a forecast. The arguments are those of `rfm`."""
    explicit_choices = {name: value for name, value in choices.items() if value is not None}
    order_choices = OrderChoices(**explicit_choices)
    table = Table.from_frame(orders)
    answers = list(answers)
    validate_order_choices(table, order_choices)
    for answer in answers:
        order_choices = order_choices.with_choices(answer.choices)
    return prepare_table(
        apply_format_answers(table, answers),
        rows_are_customers=any("rows_are_customers" in answer.choices for answer in answers),
        order_choices=order_choices,
        as_of=str(as_of) if as_of else None,
        should_forecast=False,
    )
