"""The New customers page: scoring one typed customer, or a file."""

import numpy as np
import pandas as pd

from data.generate import generate_sample_customers
from segmentation.model.json_format import serialize_model

SAMPLE_LOG_LAST_DATE = pd.Timestamp("2025-12-31")
CONTROL_GROUP_TEXT = "In the control group"


def make_customer_orders(recency_days, interval_days, order_count, order_amount):
    """Return one customer's evenly spaced orders, with the columns of the sample log."""
    ages = pd.to_timedelta(recency_days + interval_days * np.arange(order_count), "D")
    return pd.DataFrame(
        {
            "order_id": range(order_count),
            "customer_id": "B0001",
            "order_date": (SAMPLE_LOG_LAST_DATE - ages).strftime("%F"),
            "quantity": 1,
            "unit_price": order_amount,
        }
    )


def test_typed_order_totals_give_the_same_label_as_the_orders(dashboard):
    dashboard.click_button("Try sample orders").open_page("new_customers")
    model = dashboard.project.model
    for recency_days, interval_days, order_count, order_amount in [
        (2, 20, 15, 90),
        (300, 30, 2, 10),
    ]:
        log = make_customer_orders(recency_days, interval_days, order_count, order_amount)
        expected = model.label(log).iloc[0]
        totals_by_label = {
            "Days since the first order": recency_days + interval_days * (order_count - 1),
            "Days since the last order": recency_days,
            "Orders": order_count,
            "Total spend": order_count * order_amount,
        }
        for label, value in totals_by_label.items():
            dashboard.find_widget("text_input", label).set_value(str(value))
        dashboard.run_app()
        assert expected["segment_name"] in dashboard.page_text
        assert f"Chance to buy: {expected['buy_chance']:.0%}." in dashboard.page_text

    dashboard.set_widget_value("text_input", "Orders", "0")
    dashboard.assert_message("invalid_parameter", parameter="order_count", value=0, limit=100_000)


def test_typed_id_determines_control_group_membership(loaded_dashboard):
    loaded_dashboard.open_page("offers", "Control group")
    loaded_dashboard.set_widget_value("toggle", "Use a control group", True)
    labeled = loaded_dashboard.project.segmented.to_labeled_frame()
    ids_by_membership = labeled.groupby("control_group")["customer_id"].first()

    loaded_dashboard.open_page("new_customers")
    loaded_dashboard.set_widget_value("text_input", "customer_id", ids_by_membership["yes"])
    assert CONTROL_GROUP_TEXT in loaded_dashboard.page_text
    loaded_dashboard.set_widget_value("text_input", "customer_id", ids_by_membership["no"])
    assert CONTROL_GROUP_TEXT not in loaded_dashboard.page_text


def test_blank_inputs_show_an_error(dashboard, model):
    dashboard.open_page("new_customers").upload_file("saved", serialize_model(model), "model.json")
    dashboard.set_widget_value("text_input", "salary", "")
    dashboard.set_widget_value("text_input", "spending_score", "")
    dashboard.assert_message("no_feature_values")


def test_saved_model_scores_without_its_training_table(dashboard, model):
    dashboard.open_page("new_customers").upload_file("saved", b"{", "model.json")
    dashboard.assert_message("invalid_model_json")
    model_json = serialize_model(model.with_offer(1, name="Regulars"))
    dashboard.upload_file("saved", model_json, "model.json")
    assert "1 · Regulars" in dashboard.page_text

    dashboard.open_page("new_customers", "A file")
    dashboard.upload_file("newcomers", generate_sample_customers(50, 1, seed=3).assign(salary=45))
    assert "50 customers labelled" in dashboard.page_text
    dashboard.assert_message("drift_detected")
    dashboard.upload_file("newcomers", b"spending_score\n5\n")
    dashboard.assert_message("column_not_found", columns=["salary"])

    dashboard.open_page("data").upload_file("customers", generate_sample_customers(700, 1, seed=5))
    segment_name, _ = dashboard.get_offer(1)
    assert segment_name == "Regulars"


def test_scored_file_uses_the_training_join_table_or_a_new_one(loaded_dashboard, sample):
    visits = sample[["customer_id"]].assign(visits=np.arange(1_000) % 2 * 50.5)
    loaded_dashboard.open_page("data", "Prepare").upload_file("joined", visits)
    loaded_dashboard.open_page("features")
    loaded_dashboard.set_widget_value("multiselect", "Features", ["salary", "visits"])

    loaded_dashboard.open_page("new_customers", "A file").upload_file("newcomers", sample.head(40))
    loaded_dashboard.assert_message("join_table_required", columns=["visits"])
    loaded_dashboard.click_button("Join mine.csv again")
    loaded_dashboard.assert_message("join_summary", matched_count=40, row_count=40)
    loaded_dashboard.upload_file("newcomers joined", visits.head(10))
    loaded_dashboard.assert_message("join_summary", matched_count=10, row_count=40)
