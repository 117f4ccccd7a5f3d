"""An order log summed into one row per customer, by the queries that `orders` runs in DuckDB."""

from collections.abc import Sequence

from sqlglot import exp

from segmentation.exports.sql.clock import AS_OF_SUBQUERY, CLOCK_TABLE
from segmentation.exports.sql.columns import ColumnReader
from segmentation.exports.sql.dialects import Dialect
from segmentation.exports.sql.latest_values import build_latest_tables
from segmentation.exports.sql.layout import Lines, format_columns, format_select, transpile_query
from segmentation.exports.sql.limits import validate_size
from segmentation.exports.sql.order_lines import read_line_columns
from segmentation.exports.sql.stages import Stages
from segmentation.orders.forecast import FORECAST_COLUMNS, build_forecast_query
from segmentation.orders.purchases import SHARE_DECIMALS
from segmentation.orders.queries import (
    RANKED_PURCHASES_QUERY,
    build_orders_query,
    build_purchases_query,
)
from segmentation.preprocessing.recipe import OrderAggregation
from segmentation.preprocessing.sql_templates import build_sql
from segmentation.schema.consent.rules import ContactRule
from segmentation.schema.orders.log_mapping import RFM_COLUMNS, OrderLogMapping
from segmentation.schema.orders.products import ProductMapping

CUSTOMERS_TABLE = "_customers"
# Its column with the number of the filter that all of a customer's lines fail, or 0.
FAILED_LINE_FILTER = "_failed_line_filter"


def build_customer_tables(
    source: str, summing: OrderAggregation, rules: Sequence[ContactRule], dialect: Dialect
) -> dict[str, Lines]:
    """Return the CTEs up to CUSTOMERS_TABLE. `rules` are those on the log's own columns."""
    log = summing.log
    stages = Stages(dialect, source, [], "line_")
    columns = ColumnReader(stages, summing.formats.schema, build_sql(AS_OF_SUBQUERY))
    line = read_line_columns(columns, summing)
    carried: dict[str, ContactRule | None] = dict.fromkeys(log.carried)
    carried |= {rule.column: rule for rule in rules}
    latest_tables = build_latest_tables(columns, log, line, carried)
    clauses = [f"CROSS JOIN {CLOCK_TABLE}"]
    if dialect.name == "spark":
        # Always true. Spark computes a CTE once only if it is nondeterministic.
        clauses.append("WHERE SPARK_PARTITION_ID() >= 0")
    ctes = stages.build_table("_sg_lines", line, *clauses)
    ctes["_sg_orders"] = transpile_query(build_orders_query(log, "as_of"), dialect)
    ctes["_sums"] = transpile_query(build_forecast_query(summing.forecast, AS_OF_SUBQUERY), dialect)
    ids_query = (
        "SELECT customer_key, MIN(customer_id) AS customer_id FROM _sg_lines GROUP BY customer_key"
    )
    ctes["_customer_ids"] = transpile_query(ids_query, dialect)
    ctes |= latest_tables

    joined_tables = ["_customer_ids", *latest_tables]
    selected: dict[str, exp.Expr] = {
        log.output_id_column: exp.column("customer_id", "_customer_ids")
    }
    selected |= {name: exp.column(name, "_sums") for name in (*RFM_COLUMNS, *FORECAST_COLUMNS)}
    for name, table in zip(carried, latest_tables, strict=True):
        selected[name] = exp.column("cell", table)
    if products := summing.products:
        ctes |= _build_product_tables(log, products, dialect)
        joined_tables.append("_products")
        selected[products.favourite] = build_sql("COALESCE(_products.favourite, '')")
        for index, family in enumerate(products.families):
            selected[family.column] = exp.column(f"share_{index}", "_products")
    selected[FAILED_LINE_FILTER] = exp.column("failed_filter", "_sums")
    validate_size(dialect.name, "tables in one join", 1 + len(joined_tables))
    quoted_columns = {dialect.render_column(name): value for name, value in selected.items()}
    ctes[CUSTOMERS_TABLE] = format_select(
        format_columns(quoted_columns, dialect),
        "FROM _sums",
        *(
            f"LEFT JOIN {table} ON {table}.customer_key = _sums.customer_key"
            for table in joined_tables
        ),
    )
    return ctes


def _build_product_tables(
    log: OrderLogMapping, products: ProductMapping, dialect: Dialect
) -> dict[str, Lines]:
    """Return the CTEs up to `_products`: each customer's favourite and shares of spend."""
    names_query = "SELECT product, MIN(product_name) AS spelling FROM _sg_lines GROUP BY product"
    selected = {"favourite": build_sql("MAX(CASE WHEN product_rank = 1 THEN spelling END)")}
    for index, family in enumerate(products.families):
        selected[f"share_{index}"] = build_sql(
            "ROUND($scale * SUM(CASE WHEN product IN ($keys) THEN spend ELSE 0 END)"
            " / NULLIF(SUM(spend), 0)) / $scale",
            keys=family.keys,
            scale=10.0**SHARE_DECIMALS,
        )
    return {
        "_sg_purchases": transpile_query(build_purchases_query(log, "as_of"), dialect),
        "_ranked_purchases": transpile_query(RANKED_PURCHASES_QUERY, dialect),
        "_product_names": transpile_query(names_query, dialect),
        "_products": format_select(
            [["customer_key"], *format_columns(selected, dialect)],
            "FROM _ranked_purchases",
            "JOIN _product_names USING (product)",
            "GROUP BY customer_key",
        ),
    }
