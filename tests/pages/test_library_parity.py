"""The pages show the errors, notices and segment names that the library produces."""

from data.generate import generate_sample_customers
from tests.support.fitted_models import generate_independent_attributes, get_segment_names
from tests.support.messages import find_codes, raises_code


def test_new_customers_page_rejects_a_table_that_label_rejects(loaded_dashboard, model):
    table = generate_sample_customers(400, 1, 5).astype({"salary": str})
    table.loc[40:, "salary"] = "ask HR"
    with raises_code("too_many_unparsable_cells", column="salary", cell_count=360):
        model.label(table)

    loaded_dashboard.open_page("new_customers", "A file").upload_file("newcomers", table)

    error_values = find_codes(loaded_dashboard.page_text)["too_many_unparsable_cells"]
    assert error_values["column"] == "salary"
    assert error_values["cell_count"] == 360
    assert not loaded_dashboard.app.get("download_button")


def test_upload_reports_a_partly_numeric_column(dashboard):
    table = generate_sample_customers(240, 1, 3)
    table["age"] = table["age"].astype(str).where(table.index % 5 < 2, "ask")
    page_text = dashboard.upload_file("customers", table).page_text
    assert find_codes(page_text)["partly_numeric_columns"] == {"columns": ["age"]}


def test_k_candidate_previews_the_names_that_selecting_it_gives(dashboard):
    dashboard.upload_file("customers", generate_independent_attributes()).open_page("elbow")
    preview_text = dashboard.page_text
    initial_k = dashboard.project.model.k
    button = next(button for button in dashboard.app.button if button.label.startswith("Use "))

    dashboard.click_button(button.label)

    assert dashboard.project.model.k != initial_k
    for name in get_segment_names(dashboard.project.model):
        assert name in preview_text
