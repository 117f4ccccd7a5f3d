"""A driver for the dashboard that runs in process, on Streamlit's `AppTest`."""

import pandas as pd
from streamlit.components.v2.component_manager import BidiComponentManager
from streamlit.testing.v1 import AppTest

from segmentation.project import shelf
from tests.support.messages import find_codes
from tests.support.tables import REPOSITORY_ROOT

# For each page, the session state key of its tabs, and the tabs that it has for every table.
TABS_BY_PAGE = {
    "data": ("data tabs", ["Preview", "Prepare", "Columns", "How it was read", "Orders"]),
    "features": ("feature tabs", ["Before and after", "One feature", "Weights"]),
    "elbow": ("elbow tabs", ["The curve", "Separation", "How segments split"]),
    "segments": ("segment tabs", ["At a glance", "Map", "Profile", "Trust"]),
    "offers": (
        "offer tabs",
        [
            "Offers",
            "Who is contacted",
            "Date and limits",
            "Control group",
            "Results",
            "Likely to respond",
        ],
    ),
    "new_customers": ("newcomer tabs", ["One customer", "A file", "Use a saved segmentation"]),
    "export": ("export tabs", ["Other files", "Columns", "SQL"]),
    "how_it_works": (
        "lesson tabs",
        ["Round by round", "One customer at a time", "Why the start matters"],
    ),
}
# These expanders render their content only when open.
_LAZY_EXPANDER_KEYS = ["elbow depth", "other methods", "elsewhere"]
_TEXT_ELEMENT_KINDS = ["header", "subheader", "markdown", "caption", "info", "warning", "error"]


class AppDriver:
    """One dashboard session. Each action reruns the app, and returns the driver for chaining."""

    def __init__(self):
        self.app = AppTest.from_file(str(REPOSITORY_ROOT / "app.py"), default_timeout=60)
        # Without a manager, AppTest scans all installed packages for custom components, which
        # takes as long as five reruns. The dashboard uses none.
        self.app._bidi_component_manager = BidiComponentManager()
        self.active_tab = None
        self.run_app()

    def run_app(self):
        """Rerun the app, and fail if it raises an unhandled exception."""
        # AppTest does not keep the state of tabs and expanders between runs.
        if self.active_tab:
            tabs_key, tab_label = self.active_tab
            self.app.session_state[tabs_key] = tab_label
        for key in _LAZY_EXPANDER_KEYS:
            self.app.session_state[key] = True
        self.app.run()
        assert not self.app.exception
        return self

    def open_page(self, page, tab=None):
        """Open `pages/<page>.py` at `tab`, by default the page's first in `TABS_BY_PAGE`."""
        tabs_key, tab_labels = TABS_BY_PAGE[page]
        self.active_tab = (tabs_key, tab or tab_labels[0])
        self.app.switch_page(f"pages/{page}.py")
        return self.run_app()

    def open_segments_view(self, name, tab="Profile"):
        """Open the view `name` in the Profile or Over time tab of the Segments page."""
        self.app.session_state["profile view" if tab == "Profile" else "time view"] = name
        return self.open_page("segments", tab)

    def find_widget(self, kind, name):
        """Return the first widget of `kind` whose label is `name` or whose key starts with it."""
        widgets = self.app.get(kind)
        for widget in widgets:
            if widget.label == name or (widget.key or "").startswith(name):
                return widget
        labels = [widget.label for widget in widgets]
        raise LookupError(f"No {kind} matches {name!r}. The labels are {labels}.")

    def set_widget_value(self, kind, name, value):
        self.find_widget(kind, name).set_value(value)
        return self.run_app()

    def click_button(self, label):
        self.find_widget("button", label).click()
        return self.run_app()

    def upload_file(self, key, data, name="mine.csv"):
        """Upload `data`, which is bytes or a DataFrame to be written as CSV."""
        if isinstance(data, pd.DataFrame):
            data = data.to_csv(index=False).encode()
        self.find_widget("file_uploader", key).upload(name, data)
        return self.run_app()

    @property
    def page_text(self):
        """The Markdown source of the page's text elements, without backslash escapes."""
        texts = [element.value for kind in _TEXT_ELEMENT_KINDS for element in self.app.get(kind)]
        return " ".join(texts).replace("\\", "")

    @property
    def project(self):
        return self.app.session_state["session"].project

    def assert_message(self, code, /, **expected_values):
        """Assert that the page shows an error, question or notice with `code` and these values."""
        values_by_code = find_codes(self.page_text)
        assert code in values_by_code, (list(values_by_code), self.page_text)
        actual_values = {key: values_by_code[code].get(key) for key in expected_values}
        assert actual_values == expected_values, values_by_code[code]

    def get_offer(self, number):
        """Return the name and discount that the Offers page shows for segment `number`."""
        self.open_page("offers")
        name_input = self.find_widget("text_input", f"name-{number}-")
        discount_input = self.find_widget("text_input", f"discount_pct-{number}-")
        return name_input.value, float(discount_input.value)

    def enter_offer(self, number, name, discount):
        """Type the name and discount of segment `number` on the Offers page."""
        self.open_page("offers").set_widget_value("text_input", f"name-{number}-", name)
        return self.set_widget_value("text_input", f"discount_pct-{number}-", str(discount))


def clear_open_projects():
    """Empty the process-wide project cache, as a server restart does."""
    shelf._open_projects.clear()
