"""Generated orders in the export formats of shop platforms, and their expected totals."""

import numpy as np
import pandas as pd

import segmentation as sg

PRICES = {"Mug": 9.5, "Lamp": 42.0, "Rug": 120.0, "Pen": 2.25}
_SHIPPING_COST = 5.0
_TIMESTAMP_FORMAT = "%Y-%m-%d %H:%M:%S"


def generate_order_lines(order_count=300, seed=0):
    """Return one row per order line. `total`, `refund` and `net_revenue` are per order."""
    rng = np.random.default_rng(seed)
    rows = []
    for order_number in range(1001, 1001 + order_count):
        customer_number = int(rng.integers(1, 70))
        products = rng.choice(list(PRICES), rng.integers(1, 4), replace=False)
        quantities = dict(zip(products, rng.integers(1, 4, len(products)), strict=True))
        subtotal = sum(PRICES[product] * quantity for product, quantity in quantities.items())
        total = subtotal + _SHIPPING_COST
        status = rng.choice(["paid", "void", "refunded", "partial"], p=[0.8, 0.06, 0.07, 0.07])
        refund = {"refunded": total, "partial": 2.0}.get(status, 0.0)
        time_offset = pd.Timedelta(minutes=int(rng.integers(500_000)))
        order = {
            "order_number": order_number,
            "customer_number": customer_number,
            "timestamp": pd.Timestamp("2025-01-01") + time_offset,
            "total": total,
            "status": status,
            "refund": refund,
            "net_revenue": 0.0 if status == "void" else total - refund,
            "email": f"c{customer_number}@x.test",
            "country": ["DE", "FR", "NL"][customer_number % 3],
        }
        for product, quantity in quantities.items():
            rows.append(order | {"product": product, "quantity": quantity})
    return pd.DataFrame(rows)


def compute_expected_totals(lines):
    """Return {email: (order count, net revenue)} for `lines` from `generate_order_lines`."""
    orders = lines.drop_duplicates("order_number")
    order_counts = orders["status"].isin(["paid", "partial"]).groupby(orders["email"]).sum()
    net_revenue = orders.groupby("email")["net_revenue"].sum()
    return {email: (order_counts[email], revenue) for email, revenue in net_revenue.items()}


def to_shopify_export(lines):
    """Return one row per line, with the order-level columns on each order's first line only."""
    is_first_line = ~lines["order_number"].duplicated()
    is_void = lines["status"] == "void"
    statuses = {
        "paid": "paid",
        "void": "voided",
        "refunded": "refunded",
        "partial": "partially_refunded",
    }
    timestamps = lines["timestamp"].dt.strftime(f"{_TIMESTAMP_FORMAT} +0000")

    def keep_first_lines(values):
        return pd.Series(values, lines.index).where(is_first_line)

    return pd.DataFrame(
        {
            "Name": "#" + lines["order_number"].astype(str),
            "Email": lines["email"],
            "Financial Status": keep_first_lines(lines["status"].map(statuses)),
            "Paid at": keep_first_lines(timestamps.mask(is_void)),
            "Fulfillment Status": keep_first_lines("fulfilled"),
            "Currency": keep_first_lines("EUR"),
            "Subtotal": keep_first_lines(lines["total"] - _SHIPPING_COST),
            "Shipping": keep_first_lines(_SHIPPING_COST),
            "Total": keep_first_lines(lines["total"]),
            "Discount Amount": keep_first_lines(0.0),
            "Created at": timestamps,
            "Lineitem quantity": lines["quantity"],
            "Lineitem name": lines["product"],
            "Lineitem price": lines["product"].map(PRICES),
            "Billing Name": keep_first_lines("Customer " + lines["customer_number"].astype(str)),
            "Billing Country": keep_first_lines(lines["country"]),
            "Cancelled at": keep_first_lines(timestamps.where(is_void)),
            "Refunded Amount": keep_first_lines(lines["refund"]),
            "Id": keep_first_lines((lines["order_number"] + 5 * 10**12).astype(str)),
            "Phone": "",
        }
    )


def to_woocommerce_export(lines):
    """Return one row per line, with repeated order totals, guests, and some uppercase emails."""
    statuses = {
        "paid": "completed",
        "void": "cancelled",
        "refunded": "refunded",
        "partial": "completed",
    }
    is_guest = lines["customer_number"] % 2 == 1
    has_uppercase_email = lines["order_number"] % 5 == 0
    return pd.DataFrame(
        {
            "order_id": lines["order_number"],
            "order_number": lines["order_number"],
            "order_date": lines["timestamp"].dt.strftime(_TIMESTAMP_FORMAT),
            "status": "wc-" + lines["status"].map(statuses),
            "shipping_total": _SHIPPING_COST,
            "order_total": lines["total"],
            "order_subtotal": lines["total"] - _SHIPPING_COST,
            "refund_total": lines["refund"],
            "order_currency": "EUR",
            "customer_id": lines["customer_number"].mask(is_guest, 0),
            "billing_email": lines["email"].mask(has_uppercase_email, lines["email"].str.upper()),
            "billing_country": lines["country"],
            "item_name": lines["product"],
            "item_quantity": lines["quantity"],
            "item_total": lines["product"].map(PRICES) * lines["quantity"],
        }
    )


def to_stripe_export(lines):
    """Return one row per order, with guests, and with some amounts in yen."""
    orders = lines.drop_duplicates("order_number")
    is_in_yen = orders["customer_number"] % 4 == 0
    is_guest = orders["customer_number"] % 3 == 0
    exchange_rate = np.where(is_in_yen, 160, 1)
    statuses = {"paid": "Paid", "void": "Failed", "refunded": "Refunded", "partial": "Paid"}
    return pd.DataFrame(
        {
            "id": "ch_3P" + orders["order_number"].astype(str),
            "Created date (UTC)": orders["timestamp"].dt.strftime(_TIMESTAMP_FORMAT),
            "Amount": orders["total"] * exchange_rate,
            "Amount Refunded": orders["refund"] * exchange_rate,
            "Currency": np.where(is_in_yen, "jpy", "eur"),
            "Converted Amount": orders["total"],
            "Converted Amount Refunded": orders["refund"],
            "Converted Currency": "eur",
            "Fee": (orders["total"] * 0.029).round(2),
            "Status": orders["status"].map(statuses),
            "Card ID": "pm_" + orders["order_number"].astype(str),
            "Customer ID": ("cus_" + orders["customer_number"].astype(str)).mask(is_guest),
            "Customer Email": orders["email"],
            "Invoice ID": "",
            "Card Address Country": orders["country"],
        }
    )


def round_trip_csv(table):
    """Write `table` as CSV, and read it back with `read_table`."""
    return sg.read_table(table.to_csv(index=False).encode())


SHOP_EXPORTERS = to_shopify_export, to_woocommerce_export, to_stripe_export
