"""Matching rows by id, as SQL. DuckDB runs it in this process, and the SQL export embeds it."""

from collections.abc import Sequence

# Has a unique `row_id` and a `join_key`, which is NULL where the id is blank.
LEFT_KEYS = "_left_rows"
# Has a `join_key`, and the columns to fetch.
RIGHT_KEYS = "_right_rows"


def build_matches_query(right_columns: Sequence[str]) -> str:
    """Return a query with a row per match: `row_id`, `right_columns` and `match_count`.

    A `match_count` above 1 means that the join would multiply that left row.
    """
    columns = ", ".join(["l.row_id", *(f"r.{name}" for name in right_columns)])
    return f"""SELECT {columns},
        COUNT(*) OVER (PARTITION BY l.row_id) AS match_count
        FROM {LEFT_KEYS} AS l JOIN {RIGHT_KEYS} AS r ON r.join_key = l.join_key"""
