"""The form that fits response segments from a past test, on the Offers page."""

from tests.support.datasets import generate_experiment


def expand_form(dashboard):
    """Expand the form for the next run: AppTest does not keep an expander's state."""
    dashboard.app.session_state["past test"] = True
    return dashboard


def test_form_fits_response_segments_and_every_page_renders_them(dashboard):
    dashboard.upload_file("customers", generate_experiment(6_000, 0))
    expand_form(dashboard).open_page("offers", "Likely to respond")
    for label, value in [
        ("The column that says who got what", "mail"),
        ("Who got nothing", "none"),
        ("The outcome", "bought"),
    ]:
        expand_form(dashboard).set_widget_value("selectbox", label, value)
    expand_form(dashboard).click_button("Find who responds")
    assert {segment.offer for segment in dashboard.project.model.segments} == {"voucher", "letter"}
    # `open_page` fails if the page raises an exception.
    for page in ("features", "elbow", "segments", "new_customers", "export", "how_it_works"):
        dashboard.open_page(page)
