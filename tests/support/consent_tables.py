"""Small tables with consent columns, and functions that report which rows get an offer."""

import numpy as np
import pandas as pd

import segmentation as sg
from tests.support.messages import raises_code
from tests.support.tables import add_default_offers

ROW_COUNT = 60


def make_customers(**columns):
    """Return a table of `ROW_COUNT` customers, in which each column's values repeat cyclically."""
    table = pd.DataFrame(
        {"id": [f"C{number}" for number in range(ROW_COUNT)], "spend": np.arange(ROW_COUNT) * 7.5}
    )
    for name, cells in columns.items():
        table[name] = np.resize(cells, ROW_COUNT)
    return sg.read_table(table.to_csv(index=False).encode())


def repeat_mask(*pattern):
    """Repeat the 0 and 1 values of `pattern` into a list of `ROW_COUNT` booleans."""
    return np.resize(np.array(pattern, bool), ROW_COUNT).tolist()


def fit_with_offers(table, **options):
    """Fit two segments that both have an offer, so that a blank offer means no contact."""
    return add_default_offers(sg.fit(table, ["spend"], k=2, max_k=2, **options))


def get_offer_mask(model, table, **options):
    return (model.label(table, **options)["offer"] != "").tolist()


def capture_question(model, table, code, *, join=None, **expected_values):
    """Return the question that labelling raises. It must have `code` and `expected_values`."""
    with raises_code(code, **expected_values) as exception_info:
        model.label(table, join=join)
    assert isinstance(exception_info.value, sg.Question)
    return exception_info.value
