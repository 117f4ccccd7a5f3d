"""Paths, and functions that build and read small tables."""

import csv
import io
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.datasets import make_blobs

import segmentation as sg
from segmentation.schema.table import Table

REPOSITORY_ROOT = Path(__file__).parents[2]
SAMPLE_PATH = REPOSITORY_ROOT / "data" / "customers.csv"
SAMPLE_FEATURES = ["salary", "spending_score"]
GERMAN_LOCALE_CSV = "id;pay;score / a;85.100;12 / b;21.300;80 / c;90.200;15 / d;23.400;77"
FIXTURES_DIRECTORY = REPOSITORY_ROOT / "tests" / "fixtures"
# Generated files in the shape of real exports.
CASES_DIRECTORY = REPOSITORY_ROOT / "tests" / "cases"
# Each is active content in Markdown, HTML, LaTeX, plotly, a spreadsheet or SQL.
MARKUP_STRINGS = [
    "![x](http://127.0.0.1:9/a.png) **b**",
    "<img src=/b.png onerror=alert(1)></script>",
    "Income ($) vs Spend ($) %{y} :smile:",
    "=1+1 www.localhost -> a@localhost",
    'O\'Neil "x"; DROP TABLE t; -- \\ `',
]


def read_inline_table(text, **options):
    """Read a table from `text`, in which " / " stands for a line break."""
    return sg.read_table(text.replace(" / ", "\n").encode(), **options)


def read_numbers(table, name):
    return Table.from_frame(table).parse_numbers(name)


def read_dates(table, name):
    return Table.from_frame(table).parse_dates(name)


def to_feature_frame(points):
    return pd.DataFrame(points).add_prefix("f")


def make_four_blobs():
    return to_feature_frame(make_blobs(500, n_features=2, centers=4, random_state=1)[0])


def make_clustered_table(
    centers, rows_per_cluster=200, seed=0, column_names=("salary", "score"), cluster_std=1.0
):
    rng = np.random.default_rng(seed)
    points = np.repeat(centers, rows_per_cluster, axis=0)
    table = pd.DataFrame(
        points + rng.normal(0, cluster_std, points.shape), columns=list(column_names)
    )
    table.insert(0, "id", [f"C{number}" for number in range(len(table))])
    return table


def parse_csv_rows(data):
    """Parse with the standard library, so that the writer is checked by an independent reader."""
    return list(csv.DictReader(io.StringIO(data.decode("utf-8-sig"), newline="")))


def make_markup_table():
    """Return the sample with markup in every kind of header and cell."""
    table = pd.read_csv(SAMPLE_PATH).head(300)
    table["region"] = table["region"].map(
        dict(zip(["North", "South", "East", "West"], MARKUP_STRINGS[1:], strict=True))
    )
    names = {
        "salary": MARKUP_STRINGS[0],
        "spending_score": MARKUP_STRINGS[2],
        "region": MARKUP_STRINGS[1],
        "age": MARKUP_STRINGS[4],
    }
    return table.rename(columns=names | {"responded": MARKUP_STRINGS[3]})


def add_default_offers(model):
    """Give every segment an offer, so that a blank offer means no contact."""
    for number in model.segment_numbers:
        model = model.with_offer(number, discount_pct=10, offer="Ten off")
    return model


def compute_order_totals(customers):
    """Return the customer count, order count and total spend of an aggregated log."""
    spend = round(float(customers["total_spend"].sum()), 2)
    return len(customers), int(customers["order_count"].sum()), spend
