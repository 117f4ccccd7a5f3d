"""The Segments page: card editors, the customer search and the stability check."""

import re

import numpy as np
import pandas as pd

from segmentation.project import downloads


def open_card_editor(dashboard, segment_number):
    """Open the editor of a segment's card, and keep it open for the next action."""
    key = f"card-{segment_number}-{dashboard.project.fit_key}"
    dashboard.app.session_state[key] = True
    dashboard.open_page("segments")
    dashboard.app.session_state[key] = True
    return dashboard


def test_undoing_a_merge_and_a_split_keeps_the_name_and_story(loaded_dashboard):
    story = "They love us."
    open_card_editor(loaded_dashboard, 2).set_widget_value("text_area", "Story", story)
    open_card_editor(loaded_dashboard, 2).set_widget_value("selectbox", "merge-2-", 3)
    assert "in 4 segments" in loaded_dashboard.page_text
    open_card_editor(loaded_dashboard, 1).click_button("split-1-")
    assert "in 5 segments" in loaded_dashboard.page_text
    open_card_editor(loaded_dashboard, 2).set_widget_value("text_input", "Name", "Rich")

    loaded_dashboard.click_button("Undo the last split").click_button("Undo the last merge")
    assert loaded_dashboard.project.model.segment_numbers == [1, 2, 3, 4, 5]
    assert "2 · Rich" in loaded_dashboard.page_text
    assert story in downloads.export_report(loaded_dashboard.project)
    assert story.encode() in downloads.export_summary(loaded_dashboard.project)


def test_id_search_shows_the_segment_of_the_customer(loaded_dashboard, sample, model):
    customer_id = model.label(sample).query("segment == 4")["customer_id"].iloc[0]
    loaded_dashboard.open_segments_view("Customers")
    loaded_dashboard.set_widget_value("text_input", "Or find a customer by id", customer_id)
    assert re.search(f"{customer_id} is in .+4 · ", loaded_dashboard.page_text)


def test_stability_check_explains_stable_segments_without_separation(dashboard):
    uniform_table = pd.DataFrame({"spend": np.random.default_rng(0).uniform(1, 99, 600)})
    dashboard.upload_file("customers", uniform_table)
    dashboard.open_page("elbow").set_widget_value("number_input", "k", 2)
    dashboard.open_page("segments", "Trust")
    dashboard.set_widget_value("segmented_control", "Check", "Stability")
    assert "Segments can be stable without being separated" in dashboard.page_text
