"""Each customer's latest value in an order log, as SQL.

DuckDB runs these queries in this process, and the SQL export embeds them. They read a relation with
a row for each non-blank cell of one column, which has `customer_key` and `moment`: a number that
grows with time, or NULL if the row is undated.
"""

# Added to a refusal's moment where no later text takes it back. It exceeds any span of days.
REFUSAL_PRECEDENCE = 500_000


def build_latest_rows_query(relation: str) -> str:
    """Return a query for each customer's latest rows, including ties and undated rows."""
    timed = f"SELECT *, MAX(moment) OVER (PARTITION BY customer_key) AS last_moment FROM {relation}"
    return f"SELECT * FROM ({timed}) AS timed WHERE moment IS NULL OR moment = last_moment"


def build_latest_value_query(relation: str) -> str:
    """Return a query for `customer_key` and `cell`, with one row per customer.

    Among the latest rows, one with `is_refusal` = 1 wins, and then the greatest `sort_key`.
    """
    ranked = f"""SELECT customer_key, cell,
        ROW_NUMBER() OVER (PARTITION BY customer_key ORDER BY is_refusal DESC, sort_key DESC)
            AS row_rank
        FROM ({build_latest_rows_query(relation)}) AS latest"""
    return f"SELECT customer_key, cell FROM ({ranked}) AS ranked WHERE row_rank = 1"
