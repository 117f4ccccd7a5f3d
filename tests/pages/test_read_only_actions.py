"""Random sequences of actions: only an edit changes the stored project state."""

import numpy as np
import pytest

from data.generate import generate_sample_customers
from tests.support.app_driver import TABS_BY_PAGE, AppDriver, clear_open_projects

JANUARY_TABLE = generate_sample_customers(150, 1, seed=1)
FEBRUARY_TABLE = JANUARY_TABLE[10:]
MARCH_TABLE = JANUARY_TABLE[20:]


def open_random_tab(dashboard, rng):
    page = rng.choice(list(TABS_BY_PAGE))
    _, tab_labels = TABS_BY_PAGE[page]
    return dashboard.open_page(page, rng.choice(tab_labels))


def upload_and_cancel(dashboard, _rng):
    dashboard.open_page("data").upload_file("customers", MARCH_TABLE, "march.csv")
    return dashboard.click_button("Cancel")


def restart_app(_dashboard, _rng):
    clear_open_projects()
    return AppDriver()


def enter_random_offer(dashboard, rng):
    segment_number = dashboard.project.model.segment_numbers[0]
    dashboard.open_page("offers")
    dashboard.set_widget_value(
        "text_input", f"offer-{segment_number}-", f"text {rng.integers(999)}"
    )


def set_random_k(dashboard, rng):
    dashboard.open_page("elbow").set_widget_value("number_input", "k", int(rng.integers(2, 6)))


def set_random_features(dashboard, rng):
    features = rng.choice(["salary", "age", "spending_score"], 2, replace=False).tolist()
    dashboard.open_page("features").set_widget_value("multiselect", "Features", features)


def add_snapshot(dashboard, _rng):
    dashboard.open_page("data").upload_file("customers", FEBRUARY_TABLE, "february.csv")
    dashboard.click_button("Refit and keep my offers")


EDITS = [enter_random_offer, set_random_k, set_random_features, add_snapshot]
READ_ONLY_ACTIONS = [open_random_tab, open_random_tab, upload_and_cancel, restart_app]


@pytest.mark.parametrize("seed", range(2))
def test_read_only_actions_leave_the_stored_state_unchanged(dashboard, seed):
    rng = np.random.default_rng(seed)
    dashboard.upload_file("customers", JANUARY_TABLE).enter_offer(1, "VIP", 25)
    for apply_edit in rng.permutation(EDITS):
        apply_edit(dashboard, rng)
        expected_state = dashboard.project.directory.load_state()
        for apply_action in rng.permutation(READ_ONLY_ACTIONS):
            dashboard = apply_action(dashboard, rng)
            actual_state = dashboard.project.directory.load_state()
            assert actual_state == expected_state, (apply_edit.__name__, apply_action.__name__)
