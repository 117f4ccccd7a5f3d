"""Spend by customer and product, and the favourite and share columns that are derived from it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from segmentation.common.arrays import FloatArray, IntArray
from segmentation.common.database import connect_duckdb
from segmentation.common.progress import report_progress
from segmentation.orders.order_lines import OrderLines
from segmentation.orders.queries import RANKED_PURCHASES_QUERY, build_purchases_query
from segmentation.parsing.arrow_strings import build_string_column, trim_whitespace
from segmentation.parsing.categories import normalize_lookup_keys
from segmentation.parsing.missing_values import MISSING_TOKENS
from segmentation.schema.column import Column
from segmentation.schema.orders.log_mapping import OrderLogMapping
from segmentation.schema.orders.products import ProductFamily, ProductMapping, find_charge_keys
from segmentation.schema.schema import Role
from segmentation.schema.table import Table

SHARE_DECIMALS = 4
_PURCHASES_REASON = "from what they bought"


@dataclass(frozen=True, eq=False)
class Purchases:
    """A sparse matrix of spend by customer and product, in coordinate format."""

    # The sorted lookup keys of the product column's values, and a display name for each.
    product_keys: list[str]
    product_names: list[str]
    # The keys that denote postage, fees and other charges, which have no entries.
    charge_keys: set[str]
    # For each entry: its row in the customer table, its index into `product_keys`, and its value.
    customer_indices: IntArray
    product_indices: IntArray
    spend: FloatArray
    # Each customer's index into `product_keys`, or `len(product_keys)` if they bought no product.
    favorite_indices: IntArray

    @property
    def spend_shares(self) -> FloatArray:
        """Each entry's share of its customer's total spend on products."""
        customer_totals = np.bincount(self.customer_indices, self.spend)
        return np.asarray(self.spend / customer_totals[self.customer_indices])


def aggregate_purchases(
    log: OrderLogMapping,
    lines: OrderLines,
    product_column: Column,
    as_of: int,
    customer_row_indices: IntArray,
    known_charge_keys: Sequence[str],
) -> Purchases:
    """Sum the spend of `lines` by customer and product.

    `customer_row_indices` maps customer codes to rows of the customer table. `known_charge_keys`
    are the charges that were detected in the training log.
    """
    report_progress("Summing the purchases by product", 0)
    encoded = product_column.encode_strings()
    spellings = pa.table(
        {
            "key": normalize_lookup_keys(encoded.unique_values),
            "name": trim_whitespace(encoded.unique_values),
        }
    )
    catalog = spellings.group_by("key").aggregate([("name", "min")]).sort_by("key")
    keys = catalog["key"].to_pylist()
    charge_keys = {*known_charge_keys, *find_charge_keys(keys)}
    key_indices = pc.index_in(spellings["key"], catalog["key"].combine_chunks()).to_numpy()
    is_product = np.array([key not in charge_keys and key not in MISSING_TOKENS for key in keys])
    line_products = pa.array(key_indices, mask=~is_product[key_indices]).take(encoded.codes)
    relation = lines.table.append_column("product", line_products)
    with connect_duckdb(_sg_lines=relation) as connection:
        query = build_purchases_query(log, f"{as_of:d}", has_blanks=lines.has_blanks)
        entries = connection.sql(query).to_arrow_table()
    with connect_duckdb(_sg_purchases=entries) as connection:
        query = (
            f"SELECT customer_key, product FROM ({RANKED_PURCHASES_QUERY}) WHERE product_rank = 1"
        )
        favorites = connection.sql(query).to_arrow_table()
    favorite_indices = np.full(customer_row_indices.max() + 1, len(keys))
    buyer_row_indices = customer_row_indices[favorites["customer_key"].to_numpy()]
    favorite_indices[buyer_row_indices] = favorites["product"].to_numpy()
    return Purchases(
        product_keys=keys,
        product_names=catalog["name_min"].to_pylist(),
        charge_keys=charge_keys,
        customer_indices=customer_row_indices[entries["customer_key"].to_numpy()],
        product_indices=entries["product"].to_numpy(),
        spend=entries["spend"].to_numpy(),
        favorite_indices=favorite_indices,
    )


def build_product_columns(
    products: ProductMapping, purchases: Purchases | None, customer_count: int
) -> Table:
    """Build the column of favourite products, and a column of spend shares for each family.

    Without `purchases`, the favourites are blank and there are no share columns.
    """
    names = purchases.product_names if purchases else []
    indices = purchases.favorite_indices if purchases else np.zeros(customer_count, np.intp)
    frame = pd.DataFrame({products.favourite: build_string_column([*names, ""], indices)})
    roles: dict[str, tuple[Role, str]] = {products.favourite: ("category", _PURCHASES_REASON)}
    if purchases:
        for family in products.families:
            frame[family.column] = _compute_family_shares(family, purchases, customer_count)
            roles[family.column] = ("number", _PURCHASES_REASON)
    return replace(Table.from_frame(frame), role_overrides=roles)


def _compute_family_shares(
    family: ProductFamily, purchases: Purchases, customer_count: int
) -> FloatArray:
    """Return each customer's share of spend on `family`, or NaN if they bought no product."""
    family_keys = set(family.keys)
    is_member = np.array([key in family_keys for key in purchases.product_keys])
    member_spend = purchases.spend * is_member[purchases.product_indices]
    family_spend = np.bincount(purchases.customer_indices, member_spend, customer_count)
    total_spend = np.bincount(purchases.customer_indices, purchases.spend, customer_count)
    shares = family_spend / np.where(total_spend > 0, total_spend, np.nan)
    return np.asarray(shares.round(SHARE_DECIMALS))
