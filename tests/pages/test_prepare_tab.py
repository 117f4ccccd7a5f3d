"""The Prepare tab of the Data page: filters, derived columns and joins."""

import pandas as pd

from tests.support.messages import find_codes
from tests.support.tables import SAMPLE_PATH


def test_steps_are_added_edited_and_removed_without_losing_offers(loaded_dashboard):
    table = pd.read_csv(SAMPLE_PATH)
    loaded_dashboard.enter_offer(2, "VIP", 25).open_page("data", "Prepare")

    # The keys of a new filter's form start with "step True", and a new column's with "step False".
    loaded_dashboard.set_widget_value("selectbox", "step True column", "age")
    loaded_dashboard.set_widget_value("selectbox", "step True how", "is at least")
    loaded_dashboard.set_widget_value("text_input", "step True value", "25")
    loaded_dashboard.click_button("step True apply")
    excluded_count = (table["age"] < 25).sum()
    assert f"age is at least 25 :gray[· {excluded_count} rows" in loaded_dashboard.page_text

    loaded_dashboard.set_widget_value("text_input", "step Step(", "21").click_button("step Step(")
    excluded_count = (table["age"] < 21).sum()
    assert f"age is at least 21 :gray[· {excluded_count} rows" in loaded_dashboard.page_text

    loaded_dashboard.set_widget_value("text_input", "step False name", "both")
    loaded_dashboard.set_widget_value("multiselect", "step False Sum of", ["age", "salary"])
    loaded_dashboard.click_button("step False apply")
    derived_column = loaded_dashboard.project.prepared_table.table.frame["both"]
    assert derived_column.tolist() == (table["age"] + table["salary"]).tolist()

    loaded_dashboard.upload_file("joined", table[["customer_id"]].head(400).assign(visits=3))
    loaded_dashboard.assert_message("join_summary", matched_count=400, row_count=1_000)

    for _ in range(3):
        loaded_dashboard.click_button("Remove")
    assert loaded_dashboard.project.model.recipe.all_steps == ()
    assert loaded_dashboard.get_offer(2) == ("VIP", 25)


def test_decimal_mark_of_the_join_table_can_be_set(loaded_dashboard, sample):
    join_table = sample[["customer_id"]].assign(
        pay=[f"{1 + index % 9}.250" for index in range(len(sample))]
    )
    loaded_dashboard.open_page("data", "Prepare").upload_file("joined", join_table)
    loaded_dashboard.assert_message("ambiguous_decimal_mark", column="pay")
    assert "In the second file" in loaded_dashboard.page_text

    loaded_dashboard.set_widget_value("selectbox", "joined read decimal", ",")
    assert "ambiguous_decimal_mark" not in find_codes(loaded_dashboard.page_text)
    assert loaded_dashboard.project.prepared_table.table.parse_numbers("pay").numbers[0] == 1_250


def test_failed_join_leaves_the_state_unchanged(loaded_dashboard):
    original_state = loaded_dashboard.project.state
    loaded_dashboard.open_page("data", "Prepare")
    loaded_dashboard.upload_file("joined", b"customer_id,x\nnobody,1\nnone,2\n")
    loaded_dashboard.assert_message("no_shared_ids")
    assert loaded_dashboard.project.state == original_state
