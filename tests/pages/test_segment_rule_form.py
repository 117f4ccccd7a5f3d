"""The form that adds a segment by rule, on the Segments page."""

# The expander's key, for a project that has no rules.
FORM_KEY = f"rule None {hash(())}"


def expand_form(dashboard):
    """Expand the form for the next run: AppTest does not keep an expander's state."""
    dashboard.app.session_state[FORM_KEY] = True
    return dashboard


def test_form_adds_a_rule_segment(loaded_dashboard):
    dashboard = loaded_dashboard
    expand_form(dashboard).open_page("segments")
    expand_form(dashboard).set_widget_value("text_input", f"{FORM_KEY} name", "Elders")
    expand_form(dashboard).set_widget_value("selectbox", f"{FORM_KEY} how", "As typed")
    expand_form(dashboard).set_widget_value("text_input", f"{FORM_KEY} text", "age >= 60")
    expand_form(dashboard).click_button("Apply")
    labeled = dashboard.project.segmented.to_labeled_frame()
    is_member = labeled["segment_name"] == "Elders"
    assert is_member.any()
    assert is_member.equals(labeled["age"].astype(float) >= 60)
