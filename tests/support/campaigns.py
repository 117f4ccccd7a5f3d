"""A generated campaign with known results, and a generated order log to run campaigns on."""

from dataclasses import dataclass
from functools import cache

import numpy as np
import pandas as pd

import segmentation as sg
from benchmarks.forecasts import simulate_order_log
from tests.support.tables import add_default_offers, make_clustered_table

LIFT_COLUMNS = ["lift_pct", "lift_low_pct", "lift_high_pct"]
# A send date inside the period of `generate_order_log`.
SEND_DATE = "2023-03-01"


@dataclass(frozen=True)
class GeneratedCampaign:
    """Three equal segments, each with 10% off and a control group. Tests must not mutate it."""

    customers: pd.DataFrame
    model: sg.Model
    segmented: sg.Segmented
    record: sg.Campaign
    is_control: np.ndarray
    # Control customers pay 100. Recipients buy 160 at list price and pay 144: a lift of 60%.
    results: pd.DataFrame

    @property
    def offered_count(self):
        return int((~self.is_control).sum())


@cache
def generate_campaign(segment_size=2_000, control_pct=25):
    customers = make_clustered_table([[0, 0], [0, 20], [20, 0]], rows_per_cluster=segment_size)
    model = add_default_offers(sg.fit(customers, k=3, max_k=3)).with_control(control_pct)
    segmented = model.apply(customers)
    is_control = (segmented.to_labeled_frame()["control_group"] == "yes").to_numpy()
    results = customers[["id"]].assign(spend=np.where(is_control, 100.0, 144.0))
    return GeneratedCampaign(customers, model, segmented, sg.freeze(segmented), is_control, results)


@cache
def generate_order_log(customer_count):
    """Return 800 days of orders. Tests must not mutate the result."""
    return simulate_order_log(customer_count, 800, 30, 900, 1)


def select_orders_before(log, end_date):
    return log[log["order_date"] < end_date]


def list_offered_ids(rows):
    """Return the `customer_id` of each exported row that has an offer."""
    return [row["customer_id"] for row in rows if row["offer"]]


def get_control_ids(rows):
    """Return the set of `customer_id` of the exported rows in the control group."""
    return {row["customer_id"] for row in rows if row["control_group"] == "yes"}
