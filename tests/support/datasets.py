"""Generated tables with a known structure."""

import numpy as np
import pandas as pd
from scipy.special import expit

# Arguments of `fit` for the table from `generate_experiment`.
EXPERIMENT_OPTIONS = {"group": "mail", "held_back": "none", "outcome": "bought"}

PRODUCT_CATALOG = pd.DataFrame(
    {
        "sku": ["A100", "A200", "A300", "A400", "A500", "A600", "P1"],
        "product_name": ["Wine", "Cheese", "Nappies", "Milk", "Tools", "Bread", "Postage"],
        "price": [10, 10, 10, 10, 10, 10, 50],
    }
)
_POSTAGE_INDEX = 6
# For each of three customer types, the relative frequency of each product but postage.
PRODUCT_PREFERENCES = [[8, 6, 0, 0, 0, 2], [0, 0, 8, 6, 0, 2], [0, 0, 0, 0, 14, 2]]


def generate_subscribers(row_count, seed):
    """Return a table with a `churn` column, and each row's true churn probability."""
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(
        {
            "months": rng.integers(1, 72, row_count),
            "monthly_revenue": rng.uniform(20, 100, row_count).round(2),
            "plan": rng.choice(["rolling", "yearly"], row_count),
        }
    )
    probability = expit(0.5 - table["months"] / 18 + (table["plan"] == "rolling"))
    churn = np.where(rng.random(row_count) < probability, "Yes", "No")
    return table.assign(churn=churn), probability


def generate_experiment(row_count, seed, *, has_age_effect=True):
    """Return a randomised test: the letter adds 10 points, and the voucher 30 under age 40."""
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(
        {
            "age": rng.integers(18, 78, row_count),
            "income": rng.normal(50, 10, row_count).round(),
            "mail": rng.choice(["none", "voucher", "letter"], row_count),
        }
    )
    probability = 0.2 + 0.1 * (table["mail"] == "letter")
    probability += 0.3 * ((table["mail"] == "voucher") & (table["age"] < 40) & has_age_effect)
    return table.assign(bought=(rng.random(row_count) < probability).astype(int))


def generate_product_orders(seed=0, customer_count=150):
    """Return order lines in which customer n has type n % 3. Each order has 3 lines and postage."""
    rng = np.random.default_rng(seed)
    rows = []
    for customer in range(customer_count):
        probabilities = np.array(PRODUCT_PREFERENCES[customer % 3]) / 16
        for order in range(8):
            order_date = pd.Timestamp("2026-01-01") + pd.Timedelta(days=int(rng.integers(300)))
            for product_index in [*rng.choice(6, 3, p=probabilities), _POSTAGE_INDEX]:
                sku = PRODUCT_CATALOG["sku"][product_index]
                rows.append((f"C{customer}", f"{customer}-{order}", order_date, sku, 1))
    return pd.DataFrame(rows, columns=["customer_id", "order_id", "order_date", "sku", "quantity"])
