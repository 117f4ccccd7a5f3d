"""Favourite products, each segment's top products, and segmentation by products."""

import numpy as np
import pandas as pd
import pytest

import segmentation as sg
from segmentation.model.json_format import serialize_model
from tests.support import shop_exports
from tests.support.datasets import PRODUCT_CATALOG, generate_product_orders
from tests.support.messages import raises_code
from tests.support.order_aggregation import fit_and_label, fit_with_k


def join_catalog(log):
    """Replace the SKUs in `log` with product names and prices."""
    return log.merge(PRODUCT_CATALOG).drop(columns="sku")


@pytest.fixture(scope="module")
def sku_log():
    return generate_product_orders()


def test_favourite_is_the_product_in_most_orders_excluding_fees_and_returns():
    lines = [
        ("a", 1, "Tea", 5),
        ("a", 2, "tea", 5),
        ("a", 2, "Sofa", 900),
        ("a", 1, "Shipping fee", 3),
        ("a", 2, "Shipping fee", 3),
        ("a", 3, "Shipping fee", 3),
        ("b", 4, "Pen", 1),
        ("b", 4, "Pen", 1),
        ("b", 4, "Shipping box", 7),
        ("b", 5, "Pen", -1),
        ("b", 6, "Pen", -1),
        ("c", 7, "Royal Mail Postage", 2),
        ("c", 7, "Shipping (2-3 days)", 2),
        ("c", 7, "Small order fee", 2),
        ("c", 7, "Lamp", 9),
        ("c", 8, "Lamp", -9),
    ]
    log = pd.DataFrame(lines, columns=["customer_id", "order_id", "product", "amount"])
    log["order_date"] = pd.Timestamp("2026-01-01") + pd.to_timedelta(log["order_id"], "D")
    assert fit_and_label(log, 2)["favourite_product"].tolist() == ["Tea", "Shipping box", ""]


def test_joined_product_file_provides_names_and_prices(sku_log):
    model = sg.load(serialize_model(fit_with_k(sku_log, 2, join=PRODUCT_CATALOG)))
    actual = model.label(sku_log, join=PRODUCT_CATALOG)
    # Each customer has 8 orders, with 3 products at 10 and postage at 50.
    assert set(actual["total_spend"]) == {8 * (3 * 10 + 50)}
    assert set(actual["favourite_product"]) >= {"Wine", "Cheese", "Nappies", "Milk", "Tools"}
    expected = fit_and_label(join_catalog(sku_log), 2)
    assert actual["favourite_product"].equals(expected["favourite_product"])
    with raises_code("join_table_required"):
        model.label(sku_log)


def test_segments_by_products_recover_the_customer_types_and_survive_a_refit(sku_log):
    model = sg.fit(join_catalog(sku_log), by="products")
    later_log = join_catalog(generate_product_orders(seed=1))
    refitted_model = sg.fit(later_log, previous=sg.load(serialize_model(model)))
    segmented = model.apply(later_log)
    for labeled in (segmented.to_labeled_frame(), refitted_model.label(later_log)):
        customer_types = labeled["customer_id"].str.removeprefix("C").astype(int) % 3
        assert labeled.groupby(customer_types)["segment_name"].agg(set).tolist() == [
            {"Wine and cheese buyers"},
            {"Nappies and milk buyers"},
            {"Tools buyers"},
        ]
    top_products = sg.top_products(segmented).groupby("segment_name")["product"].agg(set)
    assert top_products.to_dict() == {
        "Wine and cheese buyers": {"Wine", "Cheese"},
        "Nappies and milk buyers": {"Nappies", "Milk"},
        "Tools buyers": {"Tools"},
    }


def test_thousands_of_product_codes_are_grouped_by_their_buyers():
    rng = np.random.default_rng(0)
    customer_types = np.arange(900) % 3
    customer_indices = np.repeat(np.arange(900), 40)
    row_count = len(customer_indices)
    days = customer_indices % 7 + np.arange(row_count) % 40
    # Each customer type buys from a separate range of 1,000 codes.
    first_codes = 10_000 + 1_000 * customer_types[customer_indices]
    log = pd.DataFrame(
        {
            "customer_id": [f"C{index}" for index in customer_indices],
            "order_date": pd.Timestamp("2026-01-01") + pd.to_timedelta(days, "D"),
            "stock_code": first_codes + rng.integers(0, 1_000, row_count),
            "amount": 5.0,
        }
    )
    labeled = fit_and_label(log, 3, by="products")
    contingency_table = pd.crosstab(labeled["segment"], customer_types)
    assert (contingency_table.max(axis="index") > 285).all()
    assert contingency_table.idxmax(axis="index").nunique() == 3


def test_top_products_is_empty_for_shuffled_products(sku_log):
    log = join_catalog(sku_log)
    log["product_name"] = np.random.default_rng(0).permutation(log["product_name"])
    log["price"] = 10
    segmented = fit_with_k(log, 4).apply(log)
    assert "favourite_product" in segmented.to_labeled_frame()
    assert sg.top_products(segmented).empty


def test_shopify_line_items_are_detected_as_products():
    export = shop_exports.to_shopify_export(shop_exports.generate_order_lines())
    labeled = fit_and_label(shop_exports.round_trip_csv(export), 3, by="products")
    assert set(labeled["favourite_product"]) - {""} == set(shop_exports.PRICES)
