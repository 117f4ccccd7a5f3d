"""Every page and tab renders without an error, for typical and degenerate tables."""

import pandas as pd
import pytest

from data.generate import generate_sample_customers
from tests.support.app_driver import TABS_BY_PAGE
from tests.support.tables import make_markup_table

MIXED_TABLE = generate_sample_customers(80, 1, 0).assign(
    joined=pd.date_range("2020", periods=80), empty=None
)


def assert_all_tabs_render(dashboard):
    """Open each tab that each page shows, and return the labels of all of them."""
    rendered_labels = []
    for page, (tabs_key, common_labels) in TABS_BY_PAGE.items():
        dashboard.open_page(page)
        labels = [tab.label for tab in dashboard.app.tabs]
        assert set(common_labels) <= set(labels), page
        # `open_page` has already rendered the first common tab.
        assert not dashboard.app.error, page
        for label in labels:
            if label != common_labels[0]:
                dashboard.open_page(page, label)
                assert dashboard.app.session_state[tabs_key] == label
                assert not dashboard.app.error, (page, label)
        rendered_labels.extend(labels)
    dashboard.open_page("segments", "Trust")
    dashboard.set_widget_value("segmented_control", "Check", "Stability")
    assert not dashboard.app.error
    return rendered_labels


def open_holdout_check(dashboard):
    return dashboard.set_widget_value("segmented_control", "Check", "Unseen customers")


@pytest.mark.parametrize("page", TABS_BY_PAGE)
def test_page_renders_without_a_table(dashboard, page):
    dashboard.open_page(page)
    assert dashboard.app.header
    assert not dashboard.app.error


@pytest.mark.parametrize(
    ("table", "features", "k"),
    [
        pytest.param(make_markup_table(), None, None, id="markup"),
        pytest.param(MIXED_TABLE, ["region", "joined"], None, id="category_and_date"),
        pytest.param(MIXED_TABLE, ["region"], None, id="single_category"),
        pytest.param(MIXED_TABLE, ["salary", "region", "joined"], 1, id="single_segment"),
    ],
)
def test_all_tabs_render_for_a_customer_table(dashboard, table, features, k):
    dashboard.upload_file("customers", table)
    if features:
        dashboard.open_page("features").set_widget_value("multiselect", "Features", features)
    if k:
        dashboard.open_page("elbow").set_widget_value("number_input", "k", k)
    assert_all_tabs_render(dashboard)
    assert not open_holdout_check(dashboard).app.error


@pytest.mark.parametrize("k", [None, 1])
def test_all_tabs_render_for_an_order_log(dashboard, k):
    dashboard.click_button("Try sample orders")
    if k:
        dashboard.open_page("elbow").set_widget_value("number_input", "k", k)
    assert "Over time" in assert_all_tabs_render(dashboard)
    assert not open_holdout_check(dashboard).app.error


@pytest.mark.parametrize(
    "columns",
    [
        pytest.param({"spend": [1.5, 2, 3, 10, 11, 12.5]}, id="single_feature"),
        pytest.param({"spend": [1.5, 2], "age": [20, 30]}, id="two_rows"),
    ],
)
def test_all_tabs_but_the_holdout_check_render_for_a_tiny_table(dashboard, columns):
    table = pd.DataFrame(columns)
    dashboard.upload_file("customers", table)
    assert_all_tabs_render(dashboard)
    open_holdout_check(dashboard).assert_message("too_few_rows_for_holdout", row_count=len(table))


def test_tutorial_steps_until_convergence(dashboard):
    slider = dashboard.open_page("how_it_works").find_widget("slider", "Step")
    assert "every centre moves" in dashboard.set_widget_value("slider", "Step", 2).page_text
    assert "K-means stops" in dashboard.set_widget_value("slider", "Step", slider.max).page_text
