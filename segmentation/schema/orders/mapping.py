"""Detection of the role of each column of an order log. An ambiguity raises a `Question`.

Each role comes from the first of these sources that has it: the user's choices, the training log's
mapping, a known export layout, and the evidence of headers and values.
"""

from dataclasses import replace

import numpy as np

from segmentation.common.errors import SegmentationError
from segmentation.common.formatting import quote_text
from segmentation.schema.orders import adjustments, customers, dates, order_numbers
from segmentation.schema.orders import headers as words
from segmentation.schema.orders.amounts import AmountSource, detect_amount_source
from segmentation.schema.orders.attribute_columns import detect_attribute_columns
from segmentation.schema.orders.effect_codes import EFFECT_CODES, encode_status_effects
from segmentation.schema.orders.evidence import ColumnEvidence, GroupKey
from segmentation.schema.orders.headers import parse_header
from segmentation.schema.orders.layouts import ExportLayout, detect_layout
from segmentation.schema.orders.log_mapping import COLUMN_ROLES, OrderChoices, OrderLogMapping
from segmentation.schema.orders.missing_columns import validate_previous_columns
from segmentation.schema.orders.statuses import detect_status_rules
from segmentation.schema.table import Table

_MAX_KEYLESS_ROW_SHARE = 0.05


def detect_key_columns(
    evidence: ColumnEvidence, choices: OrderChoices, earlier: OrderLogMapping | None
) -> OrderLogMapping:
    """The log's customer, date and order, which steps on its lines need before any is run."""
    layout = detect_layout(evidence)
    given = _merge_choices(evidence, choices, earlier, layout)
    taken = {name for part in COLUMN_ROLES if (name := getattr(given, part))}
    orders = [given.order] if given.order and given.order != given.date else []
    if given.order is None:
        likely_date = given.date or next(
            iter(dates.rank_date_columns(evidence, given.customer)), None
        )
        orders = order_numbers.find_order_columns_by_header(evidence, taken)
        orders = orders or order_numbers.find_order_columns_by_values(evidence, taken, likely_date)
    if (
        layout
        and layout.lacks_buyer
        and not (given.customer or customers.find_identifier_columns(evidence, taken))
    ):
        raise SegmentationError(
            f"{layout.name} does not say who bought. Export a report that has the buyers.",
            code="layout_has_no_customer",
            values={"layout": layout.name},
        )
    customer = given.customer or customers.detect_customer_column(evidence, taken, orders)
    date = given.date or dates.detect_date_column(evidence, customer, orders)
    taken |= {customer, date}
    order, guest = given.order, given.guest
    if order is None:
        order = order_numbers.detect_order_column(evidence, taken, customer, date)
    if order in (None, "", date):
        _reject_keyless_rows(evidence, customer, date)
    if guest is None and not _has_column(evidence.table, choices.customer):
        guest = customers.detect_guest_column(evidence, customer, taken)
    payee = (
        layout.find_column("payee", evidence) if layout and evidence.has_emails(customer) else None
    )
    nobody = {
        *customers.find_anonymous_ids(evidence, customer),
        *(earlier.nobody if earlier else ()),
    }
    return OrderLogMapping(
        customer,
        date,
        order=order or None,
        guest=guest or None,
        nobody=tuple(sorted(nobody)),
        look_back=choices.look_back,
        payee=payee,
        time=dates.detect_time_column(evidence, date),
        layout=layout.name if layout else None,
    )


def _reject_keyless_rows(evidence: ColumnEvidence, customer: str, date: str) -> None:
    """With no order numbers, nothing ties a line to the one above that names its customer."""
    if not (evidence.table.has_column(customer) and evidence.table.has_column(date)):
        return
    row_count = int(((evidence.get_codes(customer) < 0) & (evidence.get_codes(date) < 0)).sum())
    if row_count > max(_MAX_KEYLESS_ROW_SHARE * evidence.row_count, 2):
        raise SegmentationError(
            f"{row_count:,} rows have neither {quote_text(customer)} nor {quote_text(date)}. "
            "If they belong to the order above them, fill those cells down; if not, remove the "
            "rows.",
            code="rows_without_customer_and_date",
            values={"row_count": row_count, "columns": [customer, date]},
        )


def detect_log_mapping(
    evidence: ColumnEvidence,
    keys: OrderLogMapping,
    choices: OrderChoices,
    earlier: OrderLogMapping | None,
) -> OrderLogMapping:
    """`keys` with the money, the statuses and the customers' own columns filled in."""
    layout = detect_layout(evidence)
    given = _merge_choices(evidence, choices, earlier, layout)
    log, paid = _map_amount_columns(evidence, keys, given)
    currency = layout.find_column("currency", evidence) if layout else None
    if not currency or paid.column != (layout and layout.find_column("amount", evidence)):
        currency = adjustments.detect_currency_column(evidence, paid.column)
    expected = earlier.currency[1] if earlier and earlier.currency else ""
    log = replace(log, currency=(currency, expected) if currency else None)
    log = replace(
        log, statuses=detect_status_rules(evidence, log, choices.statuses, layout, earlier)
    )
    is_sale = np.ones(evidence.row_count, bool)
    for status in log.statuses:
        codes = encode_status_effects(
            status, evidence.table.get_column(status.column).take_first_rows(evidence.row_count)
        )
        is_sale &= codes.fill_null(EFFECT_CODES["counts"]).to_numpy() == EFFECT_CODES["counts"]
    log = replace(
        log, purchases=given.purchases or adjustments.detect_purchase_sign(evidence, paid, is_sale)
    )
    log = _map_order_level_columns(evidence, log, given, earlier)
    if earlier:
        validate_previous_columns(evidence.table, log, choices, earlier)
    return replace(log, carried=detect_attribute_columns(evidence, log, earlier))


def _has_column(table: Table, name: str | None) -> bool:
    return bool(name and table.has_column(name))


def _merge_choices(
    evidence: ColumnEvidence,
    choices: OrderChoices,
    earlier: OrderLogMapping | None,
    layout: ExportLayout | None,
) -> OrderChoices:
    """All that is settled beforehand, as far as this table has the columns for it."""
    table, given = evidence.table, OrderChoices()
    sources = [
        _get_layout_choices(evidence, layout) if layout else {},
        _get_previous_choices(earlier),
        choices.explicit_choices,
    ]
    for source in sources:
        lacking = {
            part for part in COLUMN_ROLES if source.get(part) and not table.has_column(source[part])
        }
        # What says how to read a column goes with that column.
        for part, dependents in [
            ("amount", {"amount_per"}),
            ("price", {"quantity"}),
            ("quantity", {"price"}),
            ("customer", {"guest"}),
        ]:
            lacking |= dependents if part in lacking else set()
        usable = {part: value for part, value in source.items() if part not in lacking}
        usable |= {p: table.get_column(usable[p]).name for p in COLUMN_ROLES if usable.get(p)}
        if usable.get("amount", given.amount) != given.amount or usable.get("price"):
            given = replace(given, amount_per=None, quantity=None)
        if usable.get("customer", given.customer) != given.customer:
            given = replace(given, guest=None)
        given = given.with_choices(usable)
    return given


def _get_layout_choices(evidence: ColumnEvidence, layout: ExportLayout) -> dict[str, str]:
    parts = {part: layout.find_column(part, evidence) for part in COLUMN_ROLES}
    if parts["amount"]:
        parts |= {"amount_per": layout.amount_per, "quantity": ""}
    return {part: name for part, name in parts.items() if name is not None}


def _get_previous_choices(earlier: OrderLogMapping | None) -> dict[str, str]:
    if earlier is None:
        return {}
    parts = {part: getattr(earlier, part) for part in (*COLUMN_ROLES, "discount_in")}
    if earlier.purchases == "negative":
        parts["purchases"] = earlier.purchases
    tied = {*earlier.tied, *(("quantity", "price") if "amount" in earlier.tied else ())}
    return {part: name for part, name in parts.items() if name and part not in tied}


def _get_order_key(log: OrderLogMapping) -> GroupKey | None:
    return (log.customer, log.date) if log.order == log.date else log.order


def _map_amount_columns(
    evidence: ColumnEvidence, log: OrderLogMapping, given: OrderChoices
) -> tuple[OrderLogMapping, AmountSource]:
    taken = set(filter(None, [*log.required_columns, log.guest, given.refund, given.discount]))
    paid = detect_amount_source(evidence, given, taken, _get_order_key(log))
    taken |= {paid.column, *filter(None, [paid.quantity])}
    adjustments.validate_decimal_separator(evidence, paid.column)
    if paid.quantity:
        log = replace(log, quantity=paid.quantity, price=paid.column)
        if given.discount is None:
            adjustments.validate_discount_choice(evidence, taken, paid)
    else:
        returns = given.quantity
        if returns is None:
            returns = adjustments.detect_return_quantity_column(
                evidence, taken, paid.column, log.customer
            )
        log = replace(log, amount=paid.column, quantity=returns or None)
    if given.discount:
        unit = given.discount_in or adjustments.infer_discount_units(evidence, given.discount)[0]
        log = replace(log, discount=given.discount, discount_in=unit)
    refund = given.refund
    if refund is None:
        refund = adjustments.detect_refund_column(evidence, taken, paid, _get_order_key(log))
    return replace(log, refund=refund or None), paid


def _map_order_level_columns(
    evidence: ColumnEvidence,
    log: OrderLogMapping,
    given: OrderChoices,
    earlier: OrderLogMapping | None,
) -> OrderLogMapping:
    """Which figures count once per order, and which cells stand on one of its lines only."""
    order = _get_order_key(log)
    if order is None:
        return log

    def is_per_order(name: str) -> bool:
        if name == log.amount and given.amount_per:
            return given.amount_per == "order"
        if name in log.first_line_only:
            return True
        if name == log.refund and not parse_header(name).has_any(words.REFUND):
            # With no word to go by, a refund is of whatever the amount is of.
            differs = adjustments.has_distinct_line_values(evidence, name, order)
            return log.amount in per_order and not differs
        shown = adjustments.is_per_order(evidence, name, order)
        if shown is not None:
            return shown
        if earlier and name in earlier.numeric_columns.values():
            return name in earlier.per_order
        return parse_header(name).has_any(words.ORDER) or (
            name == log.refund and log.amount in per_order
        )

    per_order: list[str] = []
    for name in filter(None, [log.amount, log.refund]):
        per_order += [name] if is_per_order(name) else []
    sparse = []
    if log.has_order_numbers:
        statuses = [status.column for status in log.statuses]
        names = log.customer, log.date, *per_order, *statuses
        sparse = [name for name in names if evidence.is_on_first_line_only(name, order)]
        # Where the money is the whole order's, so is a status on any one of its lines.
        sparse += statuses if log.amount in per_order else []
    first_line_only = tuple(dict.fromkeys([*log.first_line_only, *sparse]))
    return replace(log, per_order=tuple(per_order), first_line_only=first_line_only)
