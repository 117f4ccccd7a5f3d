"""Write the sample files, in which every customer and order is generated."""

from pathlib import Path

import numpy as np
import pandas as pd

_OUTPUT_DIRECTORY = Path(__file__).parent
# For each cluster: its share of the customers; its mean salary, spending score and age; and its
# response rate in the last campaign.
_CLUSTER_PARAMETERS = [
    (0.32, 56_000, 50, 44, 0.12),
    (0.20, 92_000, 82, 34, 0.34),
    (0.18, 95_000, 18, 48, 0.05),
    (0.16, 26_000, 20, 46, 0.07),
    (0.14, 25_000, 79, 26, 0.26),
]
_LAST_ORDER_DATE = np.datetime64("2025-12-31")
_GUEST_ORDER_RATE = 0.01
_RETURN_RATE = 0.02


def generate_sample_customers(row_count: int, first_id: int, seed: int) -> pd.DataFrame:
    """Generate a customer table with five clusters, and consecutive IDs from `first_id`."""
    rng = np.random.default_rng(seed)
    parameters = np.array(_CLUSTER_PARAMETERS)
    cluster_indices = rng.choice(len(parameters), row_count, p=parameters[:, 0])
    _, mean_salaries, mean_scores, mean_ages, response_rates = parameters[cluster_indices].T
    salaries = np.abs(rng.normal(mean_salaries, 3_500 + mean_salaries * 0.06)).round(-2)
    scores = np.clip(rng.normal(mean_scores, 7), 1, 100).round()
    annual_spend = salaries**0.5 * (scores + 12) * 0.07 * rng.lognormal(0, 0.25, row_count)
    return pd.DataFrame(
        {
            "customer_id": [f"C{number:05}" for number in range(first_id, first_id + row_count)],
            "age": np.clip(rng.normal(mean_ages, 8), 18, 85).astype(int),
            "region": rng.choice(["North", "South", "East", "West"], row_count),
            "salary": salaries.astype(int),
            "spending_score": scores.astype(int),
            "annual_spend": annual_spend.round(2),
            "responded": np.where(rng.random(row_count) < response_rates, "yes", "no"),
        }
    )


def _generate_order_lines(customer_count: int, seed: int) -> pd.DataFrame:
    """Generate two years of order lines, including a few returns and guest orders.

    The acquisition date, lifetime, purchase rate and price level vary by customer.
    """
    rng = np.random.default_rng(seed)
    lines: list[tuple[object, ...]] = []
    for customer_number in range(1, customer_count + 1):
        tenure_days = rng.uniform(0, 730)
        lifetime_days = rng.exponential(450)
        mean_log_price = rng.normal(3, 0.4)
        mean_interval_days = rng.lognormal(4.2, 0.8)
        intervals = rng.exponential(mean_interval_days, 60)
        days_since_first_order = np.cumulative_sum(intervals, include_initial=True)
        is_observed = days_since_first_order <= min(lifetime_days, tenure_days)
        for days_ago in (tenure_days - days_since_first_order[is_observed]).astype(int):
            order_date = _LAST_ORDER_DATE - np.timedelta64(days_ago, "D")
            order_id = f"O{len(lines):05}"
            customer_id = f"B{customer_number:04}" if rng.random() > _GUEST_ORDER_RATE else ""
            for _ in range(rng.integers(1, 3)):
                quantity = rng.integers(1, 4) if rng.random() > _RETURN_RATE else -1
                unit_price = round(rng.lognormal(mean_log_price, 0.3), 2)
                lines.append((order_id, customer_id, order_date, quantity, unit_price))
    columns = ["order_id", "customer_id", "order_date", "quantity", "unit_price"]
    return pd.DataFrame(lines, columns=columns).sort_values(["order_date", "order_id"])


def generate_sample_tables() -> dict[str, pd.DataFrame]:
    """Generate the sample tables, by file name."""
    return {
        "customers.csv": generate_sample_customers(1_000, first_id=1, seed=1),
        "new_customers.csv": generate_sample_customers(25, first_id=1_001, seed=2).drop(
            columns="responded"
        ),
        "orders.csv": _generate_order_lines(600, seed=3),
    }


if __name__ == "__main__":
    for file_name, table in generate_sample_tables().items():
        table.to_csv(_OUTPUT_DIRECTORY / file_name, index=False, lineterminator="\n")
