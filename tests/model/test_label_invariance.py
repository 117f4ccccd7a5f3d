"""A row's labels do not depend on the other rows, or on whether the model was saved and loaded."""

import numpy as np
import pandas as pd
from hypothesis import given, reject
from hypothesis import strategies as st

import segmentation as sg
from segmentation.model.json_format import serialize_model
from tests.support.strategies import SLOW_PROPERTY_SETTINGS

NUMBERS = st.one_of(st.integers(-5, 5), st.floats(), st.floats(-1e4, 1e4), st.none())
CITIES = st.sampled_from(["a", "A ", "b", ""])


@SLOW_PROPERTY_SETTINGS
@given(
    st.lists(st.tuples(NUMBERS, NUMBERS, CITIES), min_size=2, max_size=30),
    st.sampled_from(["auto", "robust", "minmax", "none"]),
)
def test_loaded_model_and_single_rows_give_the_same_labels(rows, scaling):
    table = pd.DataFrame(rows, columns=["spend", "score", "city"])
    table = table.astype({"spend": float, "score": float})
    try:
        model = sg.fit(table, list(table), max_k=4, scaling=scaling)
    except sg.SegmentationError:
        reject()
    expected = model.label(table)

    loaded_model_labels = sg.load(serialize_model(model)).label(table)
    single_row_labels = pd.concat(model.label(table.iloc[[index]]) for index in range(len(table)))

    pd.testing.assert_frame_equal(loaded_model_labels, expected)
    pd.testing.assert_frame_equal(single_row_labels, expected)


def test_label_dtypes_do_not_depend_on_the_row_count(model):
    table = pd.DataFrame({"salary": np.arange(250_001.0), "spending_score": 5})
    pd.testing.assert_series_equal(model.label(table).dtypes, model.label(table.head(9)).dtypes)
