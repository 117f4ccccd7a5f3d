"""The recipe's product steps: joining a product file, and adding per-customer product columns."""

from dataclasses import dataclass, replace

from segmentation.common.errors import SegmentationError
from segmentation.common.formatting import quote_text
from segmentation.orders.aggregation import AggregatedOrders
from segmentation.orders.order_lines import OrderLines
from segmentation.orders.purchases import aggregate_purchases, build_product_columns
from segmentation.parsing.headers import make_unique_name, normalize_header, tokenize_header
from segmentation.preprocessing import joins
from segmentation.preprocessing.recipe import Join
from segmentation.schema.orders.headers import AMOUNT, CUSTOMER, EMAIL, PRICE, parse_header
from segmentation.schema.orders.log_mapping import OrderLogMapping
from segmentation.schema.orders.products import (
    FAVORITE_COLUMN,
    ProductFamily,
    ProductMapping,
    detect_product_column,
    is_product_header,
)
from segmentation.schema.table import Table
lazy from segmentation.orders.product_families import fit_product_families

_GENERIC_KEY_TOKENS = (["id"], ["code"], ["key"])


@dataclass(frozen=True)
class ProductChoices:
    """The user's product options.

    `column` is detected if None, and "" disables products. `families` come from a previous fit.
    """

    column: str | None = None
    by_products: bool = False
    families: tuple[ProductFamily, ...] = ()


def plan_product_join(table: Table, join_table: Table, chosen_column: str | None) -> Join | None:
    """Plan a join to the order lines in `table`, or return None if `join_table` is no product file.

    The join adds only the product's name, and its price if `table` has no amount or price column.
    `chosen_column` overrides the detected name column.
    """
    keys = _find_product_keys(table, join_table)
    if keys is None:
        return None
    left_key, right_key = keys
    candidates = [name for name in join_table.column_names if name != right_key]
    name_column = detect_product_column(join_table, candidates) or next(
        (name for name in candidates if tokenize_header(name) == ["name"]), None
    )
    if (
        chosen_column
        and join_table.has_column(chosen_column)
        and not table.has_column(chosen_column)
    ):
        name_column = join_table.get_column(chosen_column).name
    selected = [name_column] if name_column else []
    if not any(parse_header(name).has_any(AMOUNT, PRICE) for name in table.column_names):
        selected += [name for name in candidates if parse_header(name).has_any(PRICE)]
    columns = {name: make_unique_name(name, table.column_names) for name in selected}
    headers = {field.name: field.header for field in join_table.infer_schema().fields}
    return Join(left_key, right_key, loose=False, columns=columns, headers=headers, on_lines=True)


def _find_product_keys(table: Table, join_table: Table) -> tuple[str, str] | None:
    """Return the pair of product key columns with the most shared ids, preferring equal headers.

    Return None if no ids are shared, or if `join_table` has a customer column or no product column.
    """
    names = join_table.column_names
    right_keys = [name for name in names if is_product_header(name)]
    if not right_keys or any(parse_header(name).has_any(CUSTOMER, EMAIL) for name in names):
        return None
    right_keys += [name for name in names if tokenize_header(name) in _GENERIC_KEY_TOKENS]
    scores = {}
    for left in filter(is_product_header, table.column_names):
        for right in right_keys:
            count = joins.count_shared_ids(table.get_column(left), join_table.get_column(right))
            if count:
                scores[left, right] = (count, normalize_header(left) == normalize_header(right))
    return max(scores, key=lambda pair: scores[pair], default=None)


def resolve_products(
    table: Table, log: OrderLogMapping, join: Join | None, choices: ProductChoices
) -> ProductMapping | None:
    """Return the product mapping of a training log, or None if it has no product column."""
    name = None
    if choices.column:
        name = table.get_column(choices.column).name
    elif choices.column is None:
        name = _detect_product_name_column(table, log, join)
    if name is None and choices.by_products:
        raise SegmentationError(
            "To segment by products, choose the product column of the order log.",
            code="product_column_required",
        )
    if name is None:
        return None
    is_chosen = bool(choices.column) or choices.by_products
    return ProductMapping(name, make_unique_name(FAVORITE_COLUMN, log.carried), is_chosen=is_chosen)


def _detect_product_name_column(
    table: Table, log: OrderLogMapping, join: Join | None
) -> str | None:
    """Detect the product column among those that `log` does not use.

    A column from the product file is preferred to the join key, and is the fallback.
    """
    used_columns = {*log.used_columns, *log.carried}
    candidates = [name for name in table.column_names if name not in used_columns]
    detected = detect_product_column(table, candidates)
    if join and detected in (None, join.on):
        return next((name for name in join.columns.values() if name in candidates), detected)
    return detected


def add_product_columns(
    aggregated: AggregatedOrders,
    products: ProductMapping,
    log: OrderLogMapping,
    lines: OrderLines,
    as_of: int,
    *,
    should_fit_families: bool,
) -> tuple[AggregatedOrders, ProductMapping]:
    """Add each customer's favourite product, and their share of spend on each product family.

    Also return `products`, updated with the detected charges and any fitted families.
    """
    log_table = aggregated.history.table
    purchases = None
    if log_table.has_column(products.column):
        column = log_table.get_column(products.column)
        purchases = aggregate_purchases(
            log, lines, column, as_of, aggregated.customer_row_indices, products.charges
        )
        products = replace(products, charges=tuple(sorted(purchases.charge_keys)))
        if should_fit_families:
            families = fit_product_families(purchases, aggregated.table.column_names)
            products = replace(products, families=families)
    elif products.families:
        raise SegmentationError(
            f"These segments use the product column {quote_text(products.column)}, which the order "
            "log lacks. If it came from a product file, give that file to join.",
            code="product_column_not_found",
            values={"column": products.column},
        )
    product_columns = build_product_columns(products, purchases, len(aggregated.table))
    customers = aggregated.table.append_columns(product_columns)
    return replace(aggregated, table=customers, purchases=purchases), products
