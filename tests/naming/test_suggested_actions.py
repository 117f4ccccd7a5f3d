"""The marketing action and the discount that are suggested for each segment."""

import numpy as np
import pandas as pd
import pytest

from tests.support.fitted_models import fit_exact_k
from tests.support.tables import make_clustered_table


def test_sample_segments_get_the_expected_names_and_discounts(model):
    assert {segment.name: segment.discount_pct for segment in model.segments} == {
        "Mid salary, mid spending score": 0,
        "High salary, high spending score": 0,
        "High salary, low spending score": 5,
        "Low salary, low spending score": 5,
        "High spending score, low salary": 0,
    }


@pytest.mark.parametrize(
    ("header", "low_action", "high_action"),
    [
        ("tenure", "welcome", "reminder"),
        ("days since last purchase", "reminder", "win-back"),
        ("income", "nudge", "perk"),
        ("spend", "nudge", "perk"),
        ("age", "reminder", "reminder"),
    ],
)
def test_action_depends_on_the_meaning_of_the_header(header, low_action, high_action):
    table = pd.DataFrame({header: [*np.linspace(10, 12, 30), *np.linspace(70, 72, 20)]})
    actions = [segment.action for segment in fit_exact_k(table, 2).segments]
    assert actions == [low_action, high_action]


@pytest.mark.parametrize("header", ["amount", "total", "value", "Total Amount"])
def test_only_low_spenders_get_a_discount_under_a_generic_spend_header(header):
    table = make_clustered_table([[30, 100], [50, 900]], column_names=("age", header))
    discounts = fit_exact_k(table, 2).label(table)["discount_pct"]
    assert discounts.iloc[0] > 0
    assert discounts.iloc[-1] == 0
