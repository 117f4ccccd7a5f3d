"""The product and trend views, which the dashboard shows only for an order log."""

import segmentation as sg
from tests.support.datasets import PRODUCT_CATALOG, generate_product_orders


def test_segmentation_by_products_renders_every_view(dashboard):
    log = generate_product_orders().merge(PRODUCT_CATALOG).drop(columns="sku")
    dashboard.upload_file("customers", log)
    dashboard.open_page("features").set_widget_value("toggle", "by products", True)
    assert "buy unusually much of **Tools**" in dashboard.open_page("segments").page_text
    views_by_tab = {
        "Profile": ["What they buy", "Compare", "Customers", "Rules"],
        "Over time": ["Buyers", "Revenue", "Coming back", "Segments"],
    }
    for tab, views in views_by_tab.items():
        for view in views:
            app = dashboard.open_segments_view(view, tab).app
            assert view in [selector.value for selector in app.get("button_group")]
            assert not app.error, view
    assert not dashboard.open_page("new_customers").app.error


def test_customer_table_has_no_trend_tab_or_report_section(loaded_dashboard):
    tab_labels = [tab.label for tab in loaded_dashboard.open_page("segments").app.tabs]
    assert tab_labels == ["At a glance", "Map", "Profile", "Trust"]
    assert "Over time" not in sg.report(loaded_dashboard.project.segmented)
