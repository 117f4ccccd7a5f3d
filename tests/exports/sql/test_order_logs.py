"""Order logs: sums, forecasts, products and each customer's latest values."""

from datetime import time
from functools import cache

import numpy as np
import pandas as pd
import pytest

import segmentation as sg
from tests.exports.sql.engines import ALL_ENGINES, FAST_ENGINES, on_engines
from tests.support import shop_exports
from tests.support.tables import add_default_offers

DATE_COLUMNS = ["Created at", "order_date", "Created date (UTC)"]
# Each customer's last row is not the one with the latest value.
HISTORY = pd.DataFrame(
    [
        ("a", "2025-03-01 09:00", 10.0, "DE", 31, "no"),
        ("a", "2025-03-01 10:00", 20.0, None, None, "yes"),
        ("a", "2025-01-01 09:00", 30.0, "FR", 30, "no"),
        ("b", "2025-02-01 09:00", 5.0, "de", 9, "yes"),
        ("b", "2025-02-01 09:00", 5.0, "NL", 10, "no"),
        ("c", "2025-02-10 09:00", 70.0, " ", None, "yes"),
        ("c", None, 1.0, "IT", 50, "no"),
        ("d", "2025-02-20 09:00", 90.0, None, None, None),
        ("d", "2025-01-20 09:00", 90.0, None, None, "yes"),
        ("e", "2025-01-05 09:00", 40.0, "ES", 60, None),
    ],
    columns=["customer_id", "order_date", "amount", "country", "age", "opt_in"],
).astype({"order_date": "datetime64[us]"})
CATALOG = pd.DataFrame(
    {
        "sku": ["A100", "A200", "A300", "A400", "P1"],
        "product_name": ["Wine", "cheese", "Nappies", "Milk", "Postage"],
        "price": [10.0, 10.0, 4.5, 1.25, 50.0],
    }
)


def export_typed_log(export, order_count, seed):
    log = export(shop_exports.generate_order_lines(order_count, seed))
    return log.assign(**{name: pd.to_datetime(log[name]) for name in DATE_COLUMNS if name in log})


@pytest.fixture(scope="module")
def history_model():
    constant = HISTORY.assign(country=HISTORY["customer_id"], age=HISTORY["customer_id"].map(ord))
    model = add_default_offers(sg.fit(constant, ["total_spend", "age"], k=2))
    assert model.recipe.summing.log.carried == ("country", "age", "opt_in")
    return model


@cache
def fit_shop_model(export):
    """Return a model that was fitted on a shop's export as text."""
    log = shop_exports.round_trip_csv(export(shop_exports.generate_order_lines()))
    return sg.fit(log, k=4, max_k=4, where="order_count > 1")


@pytest.fixture(scope="module")
def product_log():
    """Customers differ in how often they order, and buy one of two pairs of products."""
    random, rows = np.random.default_rng(0), []
    for customer in range(120):
        for order in range(1 + customer % 4 * 5):
            day = pd.Timestamp("2025-01-01") + pd.Timedelta(days=int(random.integers(500)))
            status = "cancelled" if random.random() < 0.1 else "paid"
            opt_in = bool(random.random() < 0.7)
            products = 2 * (customer % 3 == 0) + random.integers(2, size=2)
            for sku in CATALOG["sku"][[*products, 4]]:
                rows.append((f"C{customer}", f"{customer}-{order}", day, sku, 1, status, opt_in))
    names = ["customer_id", "order_id", "order_date", "sku", "quantity", "status", "opt_in"]
    return pd.DataFrame(rows, columns=names)


@pytest.fixture(scope="module")
def product_model(product_log):
    model = sg.fit(product_log, join=CATALOG, by="products", k=2, max_k=2)
    assert model.recipe.summing.forecast
    return add_default_offers(model)


@on_engines(*FAST_ENGINES, "bigquery")
def test_sums_and_latest_values_that_can_be_computed_by_hand(engine, history_model):
    result = engine.assert_matches_library(history_model, HISTORY)
    assert result["total_spend"].tolist() == [60, 10, 71, 180, 40]
    assert result["recency_days"].tolist() == [0, 28, 19, 9, 55]
    # On one day, the greatest text wins.
    assert result["country"].tolist() == ["DE", "de", "IT", None, "ES"]
    assert result["age"].tolist() == [31, 9, 50, None, 60]
    # A refusal holds unless a consent is known to be later.
    assert result["opt_in"].tolist() == ["yes", "no", "no", "yes", None]
    assert (result["offer"] != "").tolist() == [True, False, False, True, False]


@on_engines(*FAST_ENGINES)
def test_a_column_of_times_orders_the_consents_of_one_day(engine):
    log = HISTORY.dropna(subset="order_date").drop(columns=["country", "age"])
    log = log.assign(time=log["order_date"].dt.time, order_date=log["order_date"].dt.date)
    model = add_default_offers(sg.fit(log, ["total_spend"], k=2))
    assert engine.assert_matches_library(model, log)["opt_in"][0] == "yes"
    log.loc[0, "time"] = time(11)
    assert engine.assert_matches_library(model, log)["opt_in"][0] == "no"
    engine.assert_rejects_column("time", model, log.assign(time="2:05 PM"))


@on_engines(*FAST_ENGINES)
def test_a_later_note_does_not_take_back_a_refusal(engine):
    log = HISTORY[["customer_id", "order_date", "amount"]].assign(notes="gift")
    log.loc[2, "notes"] = "Do not email"
    model = add_default_offers(sg.fit(log, ["total_spend"], k=2)).with_contact_rule(
        "notes", "(no refusal)"
    )
    result = engine.assert_matches_library(model, log)
    assert (result["offer"] != "").tolist() == [False, True, True, True, True]


@on_engines(*FAST_ENGINES)
@pytest.mark.parametrize(
    ("name", "text"), [("amount", "$5"), ("order_date", "31/01/2025"), ("age", "ask HR")]
)
def test_text_in_a_log_is_an_error(engine, history_model, name, text):
    engine.assert_rejects_column(name, history_model, HISTORY.assign(**{name: text}))


@on_engines("duckdb", "postgres")
@pytest.mark.parametrize("export", shop_exports.SHOP_EXPORTERS)
def test_a_shops_export(engine, export):
    engine.assert_matches_library(fit_shop_model(export), export_typed_log(export, 200, seed=1))


@on_engines(*FAST_ENGINES)
@pytest.mark.parametrize(("name", "value"), [("order_currency", "USD"), ("status", "wc-quoted")])
def test_another_currency_or_an_unknown_status_is_an_error(engine, name, value):
    export = shop_exports.to_woocommerce_export
    log = export_typed_log(export, 20, seed=1)
    engine.assert_rejects_column(name, fit_shop_model(export), log.assign(**{name: value}))


@on_engines("sqlite", "postgres")
def test_a_filter_on_a_value_that_only_an_orders_first_line_has(engine):
    log = export_typed_log(shop_exports.to_shopify_export, 100, seed=0)
    log["Accepts Marketing"] = log["Billing Country"].map({"DE": "yes", "FR": "yes", "NL": "no"})
    log["Email"] = log["Email"].where(log["Total"].notna())
    model = sg.fit(log, k=2, max_k=2, where=["\"Billing Country\" <> 'FR'", "Subtotal > 20"])
    engine.assert_matches_library(add_default_offers(model), log)


@on_engines(*FAST_ENGINES)
def test_returns_guests_an_outlying_date_a_window_and_a_join(engine):
    lines = shop_exports.generate_order_lines()
    log = pd.DataFrame(
        {
            "customer": ("c" + lines["customer_number"].astype(str)).where(
                lines["customer_number"] > 3
            ),
            "invoice": lines["order_number"].where(lines["customer_number"] % 7 > 0),
            "date": lines["timestamp"].mask(
                lines["order_number"] == 1001, pd.Timestamp("1990-01-01")
            ),
            "item": lines["product"],
            "quantity": lines["quantity"].where(lines["status"] != "refunded", -1),
            "unit price": lines["product"].map(shop_exports.PRICES),
        }
    )
    other = pd.DataFrame({"customer": [f"c{n}" for n in range(40)], "age": range(20, 60)})
    window = sg.OrderChoices(look_back=200)
    model = sg.fit(
        log, k=4, max_k=4, where="item <> 'Pen'", orders=window, join=other, as_of="2025-10-01"
    )
    engine.assert_matches_library(model, log, other, "2025-09-01")


@on_engines(*ALL_ENGINES)
def test_forecasts_statuses_and_joined_products(engine, product_model, product_log):
    engine.assert_matches_library(product_model, product_log[:120], CATALOG, "2026-06-01")


@on_engines(*FAST_ENGINES, "bigquery")
def test_refund_rows_of_an_excluded_order_are_not_subtracted_again(engine):
    rows = [(n, f"c{n % 20}", f"2024-01-{n % 28 + 1:02}", "completed", 10.0 + n) for n in range(60)]
    refunds_by_customer = {"exact": [100], "less": [90], "split": [60, 40], "more": [105]}
    for index, (customer, refunds) in enumerate(refunds_by_customer.items()):
        rows.append((100 + index, customer, "2024-01-02", "completed", 200.0))
        rows.append((200 + index, customer, "2024-01-05", "refunded", 100.0))
        rows += [(200 + index, customer, "2024-01-09", "refunded", -refund) for refund in refunds]
    rows.append((400, "cancelled", "2024-01-02", "completed", 200.0))
    rows.append((401, "cancelled", "2024-01-05", "cancelled", 50.0))
    rows.append((401, "cancelled", "2024-01-06", "refunded", -50.0))
    # A return from the completed order, for as much as the refunded one, is still subtracted.
    rows.append((300, "exact", "2024-01-08", "completed", -100.0))
    log = pd.DataFrame(rows, columns=["order_id", "customer_id", "order_date", "status", "amount"])
    log = log.astype({"order_date": "datetime64[us]"})
    result = engine.assert_matches_library(sg.fit(log, k=2, max_k=2), log)
    spend = result.set_index("customer_id")["total_spend"]
    assert spend[["exact", "less", "split", "more"]].tolist() == [100, 200, 200, 200]
    assert spend["cancelled"] == 200
