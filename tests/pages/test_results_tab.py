"""The Results tab of the Offers page: recorded campaigns and external experiments."""

import pandas as pd

from segmentation.project import downloads
from tests.support.messages import find_codes
from tests.support.tables import SAMPLE_PATH


def record_campaign(dashboard):
    """Enable the control group and export the list, which records a campaign."""
    dashboard.open_page("offers", "Control group")
    dashboard.set_widget_value("toggle", "Use a control group", True)
    downloads.export_csv(dashboard.project)


def test_results_are_evaluated_with_the_exported_offers(loaded_dashboard, sample):
    loaded_dashboard.enter_offer(2, "VIP", 45)
    assert "can never pay" in loaded_dashboard.page_text
    record_campaign(loaded_dashboard)
    loaded_dashboard.enter_offer(2, "VIP", 1).open_page("offers", "Results")
    loaded_dashboard.upload_file("results", sample[["customer_id", "annual_spend"]][::2])
    assert loaded_dashboard.app.dataframe[0].value["Decision"][1] == "stop"
    loaded_dashboard.assert_message(
        "customers_absent_from_results", customer_count=500, assumed_outcome="bought nothing"
    )

    loaded_dashboard.click_button("Remove these results")
    assert not loaded_dashboard.app.dataframe


def test_value_column_question_is_answered_by_the_selectbox(loaded_dashboard, sample):
    record_campaign(loaded_dashboard)
    results = sample[["customer_id"]].assign(spend=sample["annual_spend"], revenue=sample["age"])
    loaded_dashboard.open_page("offers", "Results").upload_file("results", results)
    loaded_dashboard.assert_message("ambiguous_value_column")

    loaded_dashboard.set_widget_value("selectbox", "results value_column", "spend")
    assert "ambiguous_value_column" not in find_codes(loaded_dashboard.page_text)
    assert loaded_dashboard.app.dataframe[0].value["Segment"].iloc[-1] == "Overall"


def test_external_experiment_shows_the_lift(loaded_dashboard):
    loaded_dashboard.open_page("offers", "Results")
    loaded_dashboard.set_widget_value("selectbox", "Column of groups", "region")
    loaded_dashboard.set_widget_value("selectbox", "Held back", "North")
    loaded_dashboard.set_widget_value("selectbox", "Offered", "South")
    loaded_dashboard.set_widget_value("selectbox", "Spend, or bought or not", "annual_spend")
    mean_spend = pd.read_csv(SAMPLE_PATH).groupby("region")["annual_spend"].mean()
    expected_lift_pct = 100 * (mean_spend["South"] / mean_spend["North"] - 1)
    assert f"Extra sales of {expected_lift_pct:.3g}%" in loaded_dashboard.page_text
