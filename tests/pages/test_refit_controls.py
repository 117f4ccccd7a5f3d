"""The controls that refit the model (features, weights and K), and what happens to the offers."""

import numpy as np
import pandas as pd
import pytest

import segmentation as sg
from segmentation.pipeline.pipeline import Pipeline
from tests.support.tables import SAMPLE_FEATURES


def set_features(dashboard, features):
    dashboard.open_page("features").set_widget_value("multiselect", "Features", features)


def set_k(dashboard, k):
    dashboard.open_page("elbow").set_widget_value("number_input", "k", k)


def get_segment_names(dashboard):
    return [segment.name for segment in dashboard.project.model.segments]


def has_reassignment_prompt(dashboard, segment_name):
    """Return whether the Segments page asks where to move the offer of `segment_name`."""
    selectboxes = dashboard.open_page("segments").app.selectbox
    return any(segment_name in selectbox.label for selectbox in selectboxes)


def test_valid_weight_is_applied_and_zero_is_rejected(loaded_dashboard, sample):
    set_k(loaded_dashboard, 5)
    loaded_dashboard.open_page("features", "Weights")
    loaded_dashboard.set_widget_value("text_input", "weight salary", "4")
    expected = sg.fit(sample, SAMPLE_FEATURES, k=5, weights={"salary": 4})
    assert loaded_dashboard.project.model.wcss == pytest.approx(expected.wcss)

    loaded_dashboard.set_widget_value("text_input", "weight salary", "0")
    loaded_dashboard.assert_message(
        "invalid_parameter", parameter="weights", column="salary", value=0
    )


def test_empty_feature_selection_is_a_recoverable_error(loaded_dashboard):
    set_features(loaded_dashboard, [])
    loaded_dashboard.open_page("offers").assert_message("invalid_feature_count", feature_count=0)
    set_features(loaded_dashboard, ["salary"])
    assert not loaded_dashboard.open_page("offers").app.error


def test_k_option_buttons_switch_to_an_alternative_and_back(dashboard):
    single_blob = pd.DataFrame(np.random.default_rng(0).normal(size=(400, 2))).add_prefix("x")
    dashboard.upload_file("customers", single_blob).open_page("elbow")
    advised_k = dashboard.project.model.fitted_k
    assert dashboard.project.model.elbow.slices
    assert f"No clear groups, so {advised_k} practical segments" in dashboard.page_text

    labels = [button.label for button in dashboard.app.button if button.label.startswith("Use ")]
    alternative_k = int(labels[0].removeprefix("Use "))
    assert alternative_k != advised_k
    assert dashboard.click_button(f"Use {alternative_k}").project.model.fitted_k == alternative_k
    assert dashboard.click_button(f"Use {advised_k}").project.model.fitted_k == advised_k


def test_offer_follows_its_customers_and_is_restored_with_its_fit(loaded_dashboard):
    loaded_dashboard.enter_offer(2, "VIP", "7,5")
    set_k(loaded_dashboard, 12)
    assert "VIP" in get_segment_names(loaded_dashboard)

    set_k(loaded_dashboard, 5)
    set_features(loaded_dashboard, ["region"])
    assert "VIP" not in get_segment_names(loaded_dashboard)
    assert has_reassignment_prompt(loaded_dashboard, "VIP")
    loaded_dashboard.set_widget_value("selectbox", "give-", 3)
    assert loaded_dashboard.get_offer(3) == ("VIP", 7.5)

    set_features(loaded_dashboard, ["spending_score", "salary"])
    set_k(loaded_dashboard, 5)
    assert loaded_dashboard.get_offer(2) == ("VIP", 7.5)


@pytest.mark.parametrize("resolution", ["type_name", "discard_offer"])
def test_reassignment_prompt_disappears_once_resolved(loaded_dashboard, resolution):
    loaded_dashboard.enter_offer(2, "VIP", "7,5")
    set_features(loaded_dashboard, ["region"])
    assert has_reassignment_prompt(loaded_dashboard, "VIP")
    if resolution == "type_name":
        loaded_dashboard.enter_offer(1, "VIP", "3")
    else:
        loaded_dashboard.click_button("No, drop them")
    assert not has_reassignment_prompt(loaded_dashboard, "VIP")


def test_editing_navigating_and_scoring_do_not_refit(loaded_dashboard, monkeypatch):
    monkeypatch.setattr(Pipeline, "search_k", None)
    loaded_dashboard.enter_offer(2, "VIP", 25)
    loaded_dashboard.open_page("segments").open_page("export").open_page("new_customers")
    loaded_dashboard.set_widget_value("text_input", "salary", "92000")
    loaded_dashboard.set_widget_value("text_input", "spending_score", "80")
    assert "2 · VIP" in loaded_dashboard.page_text
    assert "25% off" in loaded_dashboard.page_text
