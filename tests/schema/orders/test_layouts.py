"""The export layouts of shop and payment platforms, which are aggregated without a question."""

import pytest

import segmentation as sg
from segmentation.schema.orders.layouts import load_layouts
from tests.support import shop_exports
from tests.support.messages import raises_code
from tests.support.order_aggregation import fit_and_label, fit_with_k, get_customer_totals
from tests.support.tables import compute_order_totals, read_inline_table

# By layout name. Each has 2 customers, 2 included orders and a total spend of 75.
EXPORTS = {
    "Shopify orders": (
        "Name,Email,Financial Status,Created at,Total,Refunded Amount,Lineitem price / "
        "EN1,a@x.test,paid,2025-01-01,35,0,10 / EN1,a@x.test,,2025-01-01,,,20 / "
        "EN2,b@x.test,partially_refunded,2025-01-02,50,10,50 / "
        "EN3,b@x.test,pending,2025-01-03,9,0,9"
    ),
    "WooCommerce orders (Advanced Order Export)": (
        "Order Number,Order Status,Order Date,Email (Billing),Item Cost,Order Total Amount / "
        "1,Completed,2025-01-01,a@x.test,10,35 / 1,Completed,2025-01-01,a@x.test,20,35 / "
        "2,On hold,2025-01-02,a@x.test,5,5 / 3,Processing,2025-01-03,b@x.test,40,40"
    ),
    "WooCommerce orders": (
        "order_id,order_date,status,order_total,shipping_total,order_currency,billing_email / "
        "1,2025-01-01,wc-completed,35,5,EUR,a@x.test / 2,2025-01-02,wc-pending,9,5,EUR,a@x.test / "
        "3,2025-01-03,wc-processing,40,5,EUR,b@x.test"
    ),
    "WooCommerce Analytics orders": (
        "Date,Order #,Status,Customer,Customer type,Items sold,Net sales / "
        "2025-01-01,1,completed,Ann,new,2,35 / 2025-01-02,2,on-hold,Ann,returning,1,9 / "
        "2025-01-03,3,processing,Bo,new,1,40"
    ),
    "Magento orders": (
        "ID,Purchase Date,Grand Total (Base),Grand Total (Purchased),Status,Customer Email / "
        "001,2025-01-01,35,38,Complete,a@x.test / 002,2025-01-02,9,10,Closed,a@x.test / "
        "003,2025-01-03,40,44,Processing,b@x.test / 004,2025-01-03,7,8,Pending,b@x.test"
    ),
    "Magento's sales_order table": (
        "increment_id,created_at,grand_total,status,customer_email / "
        "001,2025-01-01,35,complete,a@x.test / 002,2025-01-02,9,closed,a@x.test / "
        "003,2025-01-03,40,processing,b@x.test"
    ),
    "Stripe payments": (
        "id,Created date (UTC),Amount,Amount Refunded,Currency,Fee,Status,Customer Email / "
        "ch_1,2025-01-01,35,0,eur,1,Paid,a@x.test / ch_2,2025-01-02,9,0,eur,0,Failed,a@x.test / "
        "ch_3,2025-01-03,50,10,eur,1,Paid,b@x.test"
    ),
    "Stripe balance report": (
        "balance_transaction_id,created,gross,fee,net,reporting_category,customer_id / "
        "t1,2025-01-01,35,1,34,charge,cus_a / t2,2025-01-02,50,1,49,charge,cus_b / "
        "t3,2025-01-03,-10,0,-10,refund,cus_b / t4,2025-01-04,-73,0,-73,payout,"
    ),
    "Square transactions": (
        "Date,Gross Sales,Net Sales,Total Collected,Transaction ID,Event Type,Customer ID / "
        "2025-01-01,$32,$30,$35,t1,Payment,A1 / 2025-01-02,$45,$45,$50,t2,Payment,B2 / "
        "2025-01-03,-$9,-$9,-$10,t3,Refund,B2 / 2025-01-03,$4,$4,$5,t4,Payment,"
    ),
    "Square item details": (
        "Date,Item,Qty,Gross Sales,Net Sales,Transaction ID,Event Type,Customer ID / "
        "2025-01-01,Tea,2,$22,$20,t1,Payment,A1 / 2025-01-01,Pot,1,$15,$15,t1,Payment,A1 / "
        "2025-01-02,Tea,4,$44,$40,t2,Payment,B2"
    ),
    "PayPal activity": (
        "Date,Name,Type,Status,Gross,From Email Address,To Email Address,Transaction ID / "
        "2025-01-01,Ann,Website Payment,Completed,35,a@x.test,shop@x.test,T1 / "
        "2025-01-02,Bo,Express Checkout Payment,Completed,50,b@x.test,shop@x.test,T2 / "
        "2025-01-03,Bo,Payment Refund,Completed,-10,shop@x.test,b@x.test,T3 / "
        "2025-01-04,Host,General Payment,Completed,-20,shop@x.test,host@x.test,T4 / "
        "2025-01-05,,General Withdrawal,Completed,-55,shop@x.test,,T5"
    ),
    "eBay orders": (
        "Order Number,Buyer Username,Quantity,Sold For,Total Price,Sale Date / "
        "1-1,ann,2,$15,$35,2025-01-01 / 1-2,bo,3,$36,$40,2025-01-02 / "
        "1-2,bo,1,$6,,2025-01-02 / 1-2,bo,2,$15,,2025-01-02"
    ),
    "eBay transactions": (
        "Transaction creation date,Type,Order number,Buyer username,Net amount,"
        "Gross transaction amount / 2025-01-01,Order,1-1,ann,30,35 / "
        "2025-01-02,Order,1-2,bo,44,50 / 2025-01-03,Refund,1-2,bo,-9,-10 / "
        "2025-01-03,Shipping label,1-2,bo,-4,-4 / 2025-01-04,Payout,--,--,-61,--"
    ),
    "Etsy orders": (
        "Sale Date,Order ID,Buyer User ID,Full Name,Order Value,Order Total,Order Net / "
        "2025-01-01,1,ann,Ann A,30,35,32 / 2025-01-02,2,,Bo B,36,40,37"
    ),
    "Etsy order items": (
        "Sale Date,Item Name,Buyer,Quantity,Price,Item Total,Listing ID,Order ID / "
        "2025-01-01,Tea,Ann,2,10,20,71,1 / 2025-01-01,Pot,Ann,1,15,15,72,1 / "
        "2025-01-02,Tea,Bo,4,10,40,71,2"
    ),
    "Etsy payments": (
        "Payment ID,Buyer Username,Order ID,Gross Amount,Posted Gross,Refund Amount,Order Date / "
        "81,ann,1,35,35,0,2025-01-01 / 82,bo,2,50,50,10,2025-01-02"
    ),
    "Amazon orders": (
        "order-id,purchase-date,buyer-email,quantity-purchased,item-price,item-tax / "
        "1-1,2025-01-01,a@x.test,2,20,2 / 1-1,2025-01-01,a@x.test,1,15,1 / "
        "1-2,2025-01-02,b@x.test,4,40,4"
    ),
}
EXPORTS_WITHOUT_CUSTOMERS = {
    "Amazon's report of all orders": (
        "amazon-order-id,purchase-date,order-status,item-price,ship-city / "
        "1-1,2025-01-01,Shipped,20,Leeds / 1-2,2025-01-02,Shipped,20,Leeds"
    ),
    "Amazon's transaction report": (
        "date/time,settlement id,type,order id,product sales / "
        "2025-01-01,77,Order,1-1,20 / 2025-01-02,77,Order,1-2,20"
    ),
}


def test_every_layout_has_an_example():
    assert {layout.name for layout in load_layouts()} == {*EXPORTS, *EXPORTS_WITHOUT_CUSTOMERS}


@pytest.mark.parametrize("layout_name", EXPORTS)
def test_layout_is_recognized_and_aggregated(layout_name):
    log = read_inline_table(EXPORTS[layout_name])
    model = fit_with_k(log, 1)
    assert model.recipe.summing.log.layout == layout_name
    assert compute_order_totals(model.label(log)) == (2, 2, 75)


@pytest.mark.parametrize("layout_name", EXPORTS_WITHOUT_CUSTOMERS)
def test_layout_without_a_customer_column_is_rejected(layout_name):
    with raises_code("layout_has_no_customer", layout=layout_name):
        sg.fit(read_inline_table(EXPORTS_WITHOUT_CUSTOMERS[layout_name]))


@pytest.mark.parametrize(
    ("export", "country_column"),
    [
        (shop_exports.to_shopify_export, "Billing Country"),
        (shop_exports.to_woocommerce_export, "billing_country"),
        (shop_exports.to_stripe_export, "Card Address Country"),
    ],
)
def test_generated_export_gives_each_customers_totals_and_attributes(export, country_column):
    lines = shop_exports.generate_order_lines()
    customers = fit_and_label(shop_exports.round_trip_csv(export(lines)), 3)
    assert get_customer_totals(customers) == shop_exports.compute_expected_totals(lines)
    assert set(customers[country_column]) == {"DE", "FR", "NL"}
    assert not customers.columns.str.contains("item|status", case=False).any()


def test_filter_on_a_first_line_column_applies_to_shopify_orders_with_a_custom_prefix():
    lines = shop_exports.generate_order_lines()
    export = shop_exports.to_shopify_export(lines)
    export["Name"] = export["Name"].str.replace("#", "EN")
    log = shop_exports.round_trip_csv(export)
    customers = fit_and_label(log, 2, where="\"Billing Country\" = 'DE'")

    expected = shop_exports.compute_expected_totals(lines[lines["country"] == "DE"]).values()
    _, order_count, total_spend = compute_order_totals(customers)
    assert order_count == sum(count for count, _ in expected)
    assert total_spend == round(sum(spend for _, spend in expected), 2)
