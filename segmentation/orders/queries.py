"""Aggregating order lines into customers, as SQL.

DuckDB runs these queries in this process, and the SQL export embeds them. They contain no user
text, and read a relation `_sg_lines` with these typed columns:

- `customer_key` and `order_key`: the keys of the customer and the order.
- `order_day`: the date, in days since 1970-01-01.
- `failed_filter`: the 1-based number of the first filter that the line fails, or 0.
- `effect_0`, `effect_1` and so on: the entry in EFFECT_CODES for each status column.
- Those of `amount`, `quantity`, `price`, `refund` and `discount` that the log has.

Each `as_of` parameter is the SQL for the as-of day.
"""

from collections.abc import Sequence
from enum import IntEnum

from segmentation.schema.orders.effect_codes import EFFECT_CODES
from segmentation.schema.orders.log_mapping import OrderLogMapping, StatusEffect


class LineDisposition(IntEnum):
    """How an order line is treated. A line that fails filter n has FAILED_FILTER + n.

    A line with AFTER_AS_OF or a higher value does not create a customer.
    """

    INCLUDED = 0
    BEFORE_LOOK_BACK = 1
    EXCLUDED_BY_STATUS = 2
    REFUNDED = 3
    FAILED_FILTER = 10
    AFTER_AS_OF = 1_000
    NO_CUSTOMER = 1_001
    NO_SALE = 1_002


def _list_effect_columns(log: OrderLogMapping) -> list[str]:
    return [f"effect_{index}" for index in range(len(log.statuses))]


def _build_effect_test(log: OrderLogMapping, effect: StatusEffect) -> str:
    """Return a condition that is true if any of a line's statuses has `effect`."""
    tests = (f"{column} = {EFFECT_CODES[effect]}" for column in _list_effect_columns(log))
    return f"({' OR '.join(tests)})"


def _fill_from_order(column: str) -> str:
    """Return `column` with its blanks filled from another line of the same order."""
    order_value = f"MAX({column}) OVER (PARTITION BY order_key)"
    return f"COALESCE({column}, CASE WHEN order_key IS NOT NULL THEN {order_value} END) AS {column}"


def _build_filled_lines_query(
    log: OrderLogMapping, as_of: str, has_blanks: bool, extra_columns: Sequence[str]
) -> str:
    """Return the lines, each with the values that shops write on an order's first line only."""
    source_names = {"customer_key": log.customer, "order_day": log.date, **log.numeric_columns}
    columns = [
        _fill_from_order(column) if source_name in log.first_line_only else column
        for column, source_name in source_names.items()
    ]
    for column, status in zip(_list_effect_columns(log), log.statuses, strict=True):
        is_sparse = has_blanks and status.column in log.first_line_only
        columns.append(_fill_from_order(column) if is_sparse else column)
    columns += ["failed_filter", "order_key"] if log.order else ["failed_filter"]
    return f"SELECT {', '.join([*columns, *extra_columns])}, {as_of} AS as_of FROM _sg_lines"


def _build_absolute_value(log: OrderLogMapping) -> str:
    """Return a line's value after any discount, without its sign."""
    gross = "ABS(amount)" if log.amount else "ABS(quantity * price)"
    if not log.discount:
        return gross
    discount = "ABS(COALESCE(discount, 0))"
    return {
        "money": f"({gross} - {discount})",
        "percent": f"({gross} * (1 - {discount} / 1e2))",
        "fraction": f"({gross} * (1 - {discount}))",
    }[log.discount_in]


def _build_valued_lines_query(
    log: OrderLogMapping, as_of: str, has_blanks: bool, extra_columns: Sequence[str] = ()
) -> str:
    """Return the lines, each with its `disposition` and a signed `line_value`."""
    signed_columns = [c for c in log.numeric_columns if c in ("amount", "quantity", "price")]
    negative_tests = " OR ".join(f"{column} < 0" for column in signed_columns)
    is_negative = f"COALESCE({negative_tests}, FALSE)"
    is_return = is_negative
    branches = []
    if log.purchases == "negative":
        branches.append(f"WHEN NOT {is_negative} THEN {LineDisposition.NO_SALE:d}")
        is_return = "FALSE"
    if log.statuses:
        is_no_sale = f"""{_build_effect_test(log, "no sale")}
            OR ({_build_effect_test(log, "money in")} AND {is_negative})
            OR ({_build_effect_test(log, "money out")} AND NOT {is_negative})"""
        branches.append(f"WHEN {is_no_sale} THEN {LineDisposition.NO_SALE:d}")
        is_return = f"COALESCE({is_return} OR {_build_effect_test(log, 'subtracts')}, FALSE)"
    branches += [
        f"WHEN customer_key IS NULL THEN {LineDisposition.NO_CUSTOMER:d}",
        f"WHEN order_day > as_of THEN {LineDisposition.AFTER_AS_OF:d}",
        f"WHEN failed_filter > 0 THEN {LineDisposition.FAILED_FILTER:d} + failed_filter",
    ]
    if log.statuses:
        is_excluded = _build_effect_test(log, "left out")
        # A negative row with the status "refunded" is the refund itself.
        is_refunded = f"{_build_effect_test(log, 'refunded')} AND NOT {is_return}"
        branches += [
            f"WHEN {is_excluded} THEN {LineDisposition.EXCLUDED_BY_STATUS:d}",
            f"WHEN {is_refunded} THEN {LineDisposition.REFUNDED:d}",
        ]
    if log.look_back:
        branches.append(
            f"WHEN order_day <= as_of - {log.look_back:d} THEN {LineDisposition.BEFORE_LOOK_BACK:d}"
        )
    absolute_value = _build_absolute_value(log)
    columns = [
        *(
            ["customer_key", "order_day", "order_key"]
            if log.order
            else ["customer_key", "order_day"]
        ),
        f"CASE {' '.join(branches)} ELSE {LineDisposition.INCLUDED:d} END AS disposition",
        f"CASE WHEN {is_return} THEN -{absolute_value} ELSE {absolute_value} END AS line_value",
        *extra_columns,
    ]
    if log.refund:
        # A row that is itself a refund may repeat its amount in the refund column.
        columns.append(f"CASE WHEN NOT {is_return} THEN ABS(refund) END AS refund")
    filled_lines = _build_filled_lines_query(log, as_of, has_blanks, extra_columns)
    return f"SELECT {', '.join(columns)} FROM ({filled_lines}) AS filled"


def _build_order_columns(log: OrderLogMapping, *, is_grouped: bool) -> str:
    """Return an order's select list. Unless `is_grouped`, each line is an order."""

    def aggregate(function: str, value: str) -> str:
        return f"{function}({value})" if is_grouped else value

    def build_total(source_name: str | None, column: str) -> str:
        if source_name not in log.per_order or not is_grouped:
            return f"COALESCE({aggregate('SUM', column)}, 0)"
        # Each line repeats the order's total. A refund in a separate row has its number too.
        paid = f"MAX(CASE WHEN {column} > 0 THEN {column} END)"
        returned = f"SUM(DISTINCT CASE WHEN {column} < 0 THEN {column} END)"
        return f"COALESCE({paid}, 0) + COALESCE({returned}, 0)"

    spend = build_total(log.amount, "line_value")
    is_return = "line_value < 0"
    if log.refund:
        spend += f" - ({build_total(log.refund, 'refund')})"
        is_return += " OR (COALESCE(line_value, 0) = 0 AND refund > 0)"
    return f"""customer_key, disposition, {aggregate("MIN", "order_day")} AS order_day,
        {spend} AS spend, {"COUNT(*)" if is_grouped else 1} AS line_count,
        {aggregate("MAX", f"CASE WHEN {is_return} THEN 0 ELSE 1 END")} AS is_purchase"""


def _exclude_matched_refunds(orders_query: str, *, has_order_numbers: bool) -> str:
    """Mark as REFUNDED the refund rows that repay an order which its status excludes.

    A refund is paired with the order that has its number, or else with a refunded order of the same
    amount.
    """
    is_refunded = f"disposition = {LineDisposition.REFUNDED:d}"
    is_refund = f"disposition <= {LineDisposition.BEFORE_LOOK_BACK:d} AND spend < 0"
    is_paired = "FALSE"
    if has_order_numbers:
        by_order = "PARTITION BY customer_key, order_key"
        is_excluded = f"({is_refunded} OR disposition = {LineDisposition.EXCLUDED_BY_STATUS:d})"
        is_paired = f"""order_key IS NOT NULL
            AND MAX(CASE WHEN {is_excluded} THEN 1 ELSE 0 END) OVER ({by_order}) = 1
            AND MAX(CASE WHEN {is_refund} THEN 1 ELSE 0 END) OVER ({by_order}) = 1"""
    paired = f"SELECT *, {is_paired} AS is_paired FROM ({orders_query}) AS grouped"
    # BigQuery cannot partition by a float.
    by_amount = (
        "PARTITION BY customer_key, is_paired, CAST(LEAST(ROUND(ABS(spend) * 1e2), 1e18) AS BIGINT)"
    )
    compared = f"""SELECT *,
        SUM(CASE WHEN {is_refunded} THEN 1 ELSE 0 END) OVER ({by_amount}) AS refunded_count,
        SUM(CASE WHEN {is_refund} THEN 1 ELSE 0 END)
            OVER ({by_amount} ORDER BY order_day ROWS UNBOUNDED PRECEDING) AS refund_number,
        SUM(CASE WHEN {is_refunded} OR ({is_refund}) THEN spend ELSE 0 END)
            OVER (PARTITION BY customer_key) AS unmatched_spend
        FROM ({paired}) AS paired"""
    is_matched = f"""{is_refund}
        AND (is_paired OR refund_number <= refunded_count OR ABS(unmatched_spend) < 5e-3)"""
    return f"""SELECT customer_key,
        CASE WHEN {is_matched} THEN {LineDisposition.REFUNDED:d} ELSE disposition END
            AS disposition,
        order_day, spend, line_count, is_purchase FROM ({compared}) AS compared"""


def build_orders_query(
    log: OrderLogMapping, as_of: str, *, has_blanks: bool = True, has_refund_rows: bool = True
) -> str:
    """Return a query with a row per order and LineDisposition.

    The flags only save work where they are known to be false. Without `has_blanks`, every line has
    an order number and its statuses.
    """
    lines = f"({_build_valued_lines_query(log, as_of, has_blanks)}) AS valued"
    should_match_refunds = bool(log.statuses) and has_refund_rows
    select = "SELECT order_key," if should_match_refunds and log.has_order_numbers else "SELECT"
    single_lines = f"{select} {_build_order_columns(log, is_grouped=False)} FROM {lines}"
    query = single_lines
    if log.order:
        query = f"""{select} {_build_order_columns(log, is_grouped=True)} FROM {lines}
            WHERE order_key IS NOT NULL GROUP BY customer_key, order_key, disposition"""
        if has_blanks:
            query += f" UNION ALL {single_lines} WHERE order_key IS NULL"
    if should_match_refunds:
        return _exclude_matched_refunds(query, has_order_numbers=log.has_order_numbers)
    return query


def build_purchases_query(log: OrderLogMapping, as_of: str, *, has_blanks: bool = True) -> str:
    """Return a query with a row per customer and product that they did not return.

    `_sg_lines` must also have a `product`.
    """
    # Not in a WHERE clause, into which Spark would substitute every earlier expression.
    is_included = f"disposition = {LineDisposition.INCLUDED:d} AND product IS NOT NULL"
    keys = "customer_key, product, order_key" if log.order else "customer_key, product"
    lines = _build_valued_lines_query(log, as_of, has_blanks, ["product"])
    by_order = f"""SELECT {keys}, SUM(CASE WHEN {is_included} THEN line_value END) AS order_value,
        COUNT(CASE WHEN {is_included} AND line_value > 0 THEN 1 END) AS is_purchase
        FROM ({lines}) AS valued GROUP BY {keys}"""
    # A line with no order number is an order. Grouping twice is faster than COUNT(DISTINCT).
    orders = (
        "CASE WHEN order_key IS NULL OR is_purchase = 0 THEN is_purchase ELSE 1 END"
        if log.order
        else "is_purchase"
    )
    return f"""SELECT customer_key, product, CAST(SUM({orders}) AS BIGINT) AS orders,
        ROUND(SUM(order_value) * 1e6) / 1e6 AS spend
        FROM ({by_order}) AS by_order GROUP BY customer_key, product
        HAVING SUM(order_value) > 1e-6"""


# The purchases, with a `product_rank` of 1 for each customer's favourite. A tie goes to the larger
# spend, and then to the first product in alphabetical order.
RANKED_PURCHASES_QUERY = """SELECT *,
    ROW_NUMBER() OVER (PARTITION BY customer_key ORDER BY orders DESC, spend DESC, product)
        AS product_rank
    FROM _sg_purchases"""


def build_customers_query(as_of: str, extra_aggregates: dict[str, str] | None = None) -> str:
    """Return a query with a row per customer, from the relation `_sg_orders`.

    `extra_aggregates` are more columns, by name. `failed_filter` is 0 unless every line failed a
    filter.
    """
    is_included = f"disposition = {LineDisposition.INCLUDED:d}"
    is_counted = f"disposition <= {LineDisposition.BEFORE_LOOK_BACK:d}"
    purchase_day = f"CASE WHEN is_purchase = 1 AND {is_counted} THEN order_day END"
    order_count = f"SUM(CASE WHEN {is_included} THEN is_purchase ELSE 0 END)"
    # Rounding to millionths removes the floating-point error of the sum.
    spend_micros = f"ROUND(SUM(CASE WHEN {is_included} THEN spend ELSE 0 END) * 1e6)"
    extras = "".join(f"{value} AS {name}, " for name, value in (extra_aggregates or {}).items())
    return f"""
        SELECT customer_key,
            MAX(as_of) - COALESCE(MAX({purchase_day}), MAX(order_day)) AS recency_days,
            CAST({order_count} AS BIGINT) AS order_count,
            {spend_micros} / 1e6 AS total_spend,
            MAX(as_of) - COALESCE(MIN({purchase_day}), MIN(order_day)) AS tenure_days,
            ROUND({spend_micros} / NULLIF({order_count}, 0)) / 1e6 AS average_order,
            {extras}
            CASE WHEN MIN(disposition) > {LineDisposition.FAILED_FILTER:d}
                THEN MIN(disposition) - {LineDisposition.FAILED_FILTER:d} ELSE 0
            END AS failed_filter
        FROM (SELECT *, {as_of} AS as_of FROM _sg_orders) AS dated
        WHERE disposition < {LineDisposition.AFTER_AS_OF:d}
            AND (order_day IS NULL OR order_day <= as_of)
        GROUP BY customer_key"""
