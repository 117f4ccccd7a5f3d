"""A check that a later log has every column that affected the training log's totals."""

from segmentation.common.errors import Answer, Question
from segmentation.common.formatting import format_list, quote_text
from segmentation.schema.orders.log_mapping import OrderChoices, OrderLogMapping, StatusRule
from segmentation.schema.table import Table


def validate_previous_columns(
    table: Table, log: OrderLogMapping, choices: OrderChoices, earlier: OrderLogMapping
) -> None:
    """Raise a `Question` if this is the same kind of export, less one of those columns."""
    if not (table.has_column(earlier.customer) and table.has_column(earlier.date)):
        return
    deciding = []
    # A column that only changed its name has been found again, and is no loss.
    if len(log.statuses) < len(earlier.statuses):
        deciding += [status.column for status in earlier.statuses if _has_effect_on_totals(status)]
    if earlier.refund and not log.refund and choices.refund != "":
        deciding.append(earlier.refund)
    if earlier.discount and log.price and not log.discount and choices.discount != "":
        deciding.append(earlier.discount)
    money, earlier_money = log.amount or log.price, earlier.amount or earlier.price
    is_chosen = any(name and table.has_column(name) for name in (choices.amount, choices.price))
    if earlier_money and not is_chosen and not log.layout:
        deciding.append(earlier_money)

    lost = tuple(
        name for name in deciding if not table.has_column(name) and name not in choices.without
    )
    if lost:
        names = format_list(map(quote_text, lost))
        raise Question(
            f"The earlier totals depended on {names}, which this file lacks. Export it again with "
            "all its columns, or choose:",
            [Answer(f"Sum {quote_text(str(money))} without {names}", {"without": lost})],
            code="training_log_columns_missing",
            values={"columns": list(lost)},
        )


def _has_effect_on_totals(status: StatusRule) -> bool:
    return status.effects is None or set(status.effects.values()) != {"counts"}
