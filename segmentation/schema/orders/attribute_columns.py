"""Detection of the log columns that describe the customer and not the order."""

from segmentation.schema.consent.detection import find_consent_columns
from segmentation.schema.orders import headers
from segmentation.schema.orders.evidence import ColumnEvidence
from segmentation.schema.orders.log_mapping import RFM_COLUMNS, OrderLogMapping

# The maximum change rate of an attribute between a customer's orders, relative to chance.
_MAX_CHANGE_RATIO = 0.1
# With fewer pairs of orders, an attribute must not change at all.
_MIN_ORDER_PAIRS = 20
_PERSON_KEYWORDS = (headers.CUSTOMER, headers.MEMBER, headers.EMAIL, headers.PHONE, headers.NAME)
_LINE_KEYWORDS = (
    headers.AMOUNT,
    headers.SALE_QUALIFIER,
    headers.PRICE,
    headers.QUANTITY,
    headers.REFUND,
    headers.LINE,
    headers.PRODUCT,
)


def detect_attribute_columns(
    evidence: ColumnEvidence, log: OrderLogMapping, training_mapping: OrderLogMapping | None
) -> tuple[str, ...]:
    """Return the columns that rarely change between a customer's orders, and any consent columns.

    A log of the same kind as `training_mapping` keeps that mapping's attribute columns.
    """
    table = evidence.table
    reserved_names = {*log.used_columns, *RFM_COLUMNS}
    candidates = [name for name in table.column_names if name not in reserved_names]
    if training_mapping and all(map(table.has_column, training_mapping.required_columns)):
        present_names = filter(table.has_column, training_mapping.carried)
        attributes = {table.get_column(name).name for name in present_names}
    else:
        attributes = {name for name in candidates if _is_customer_attribute(evidence, log, name)}
    return tuple(
        name for name in candidates if name in attributes or name in find_consent_columns(table)
    )


def _is_customer_attribute(evidence: ColumnEvidence, log: OrderLogMapping, name: str) -> bool:
    header = headers.parse_header(name)
    if name not in evidence.get_nonempty_columns() or header.has_any(*_LINE_KEYWORDS):
        return False
    # An e-mail address is an attribute even if it changes, since mailings need the latest one.
    if header.has_only(headers.EMAIL, *_PERSON_KEYWORDS, headers.BUYER_QUALIFIER):
        return True
    order_pairs = evidence.filter_differing_pairs(
        evidence.get_row_pairs(log.customer, name), log.order or log.date
    )
    pair_count = len(order_pairs[0])
    change_rate = evidence.get_change_rate(order_pairs, name) or 0
    chance_rate = evidence.get_chance_change_rate(name)
    if pair_count < _MIN_ORDER_PAIRS or not chance_rate:
        has_person_header = header.has_any(*_PERSON_KEYWORDS, headers.DEMOGRAPHIC)
        return not change_rate and (has_person_header or (pair_count > 0 and chance_rate > 0))
    return change_rate <= _MAX_CHANGE_RATIO * chance_rate
