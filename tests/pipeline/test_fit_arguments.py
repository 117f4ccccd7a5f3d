"""The tables and arguments that `fit` accepts, and the errors for those that it rejects."""

import pandas as pd
import pytest

import segmentation as sg
from tests.support.messages import raises_code
from tests.support.tables import SAMPLE_FEATURES, read_inline_table


def test_typed_columns_give_the_same_segments_as_text_columns(sample, model):
    table = sample.astype({"salary": "Int64", "spending_score": "float32", "region": "category"})
    assert sg.fit(table, SAMPLE_FEATURES).segments == model.segments


def test_integer_column_labels_select_features(sample, model):
    table = pd.DataFrame(sample[SAMPLE_FEATURES].astype(float).to_numpy())
    actual = sg.fit(table, [0, 1]).label(table)["segment"]
    pd.testing.assert_series_equal(actual, model.label(sample)["segment"])


@pytest.mark.parametrize(
    ("arguments", "code", "expected_values"),
    [
        ({"k": 0}, "invalid_parameter", {"parameter": "k", "value": 0, "limit": 50}),
        ({"k": 2.5}, "invalid_parameter", {"parameter": "k", "value": 2.5}),
        ({"max_k": 51}, "invalid_parameter", {"parameter": "max_k", "value": 51, "limit": 50}),
        ({"seed": -1}, "invalid_parameter", {"parameter": "seed", "value": -1}),
        ({"scaling": "log"}, "invalid_parameter", {"parameter": "scaling", "value": "log"}),
        ({"features": []}, "invalid_feature_count", {"feature_count": 0}),
        ({"features": ["wage"]}, "column_not_found", {"columns": ["wage"]}),
        ({"features": ["customer_id"]}, "no_shared_categories", {"column": "customer_id"}),
        ({"roles": {"age": "colour"}}, "invalid_parameter", {"parameter": "roles"}),
        ({"weights": {"age": 0}}, "invalid_parameter", {"parameter": "weights", "column": "age"}),
        ({"weights": {"region": 2}}, "weight_without_feature", {"column": "region"}),
        ({"previous": "model.json"}, "invalid_parameter", {"parameter": "previous"}),
    ],
)
def test_fit_rejects_an_invalid_argument(sample, arguments, code, expected_values):
    with raises_code(code, **expected_values):
        sg.fit(sample, **arguments)


def test_number_role_on_a_text_column_reports_the_cells_and_their_rows(sample):
    with raises_code("too_many_unparsable_cells", column="region") as exception_info:
        sg.fit(sample, ["region"], roles={"region": "number"})
    assert exception_info.value.values["examples"][0] == '"South" in row 2'


@pytest.mark.parametrize(
    ("table", "code", "expected_values"),
    [
        (
            read_inline_table("name,city / Ann,Oslo / Bo,Oslo"),
            "no_default_features",
            {"columns": ["name", "city"]},
        ),
        (read_inline_table("x,y / 1,2"), "too_few_rows", {"row_count": 1, "limit": 2}),
        (pd.DataFrame(), "too_few_rows", {"row_count": 0}),
        ([[1, 2]], "invalid_table_type", {"type": "list"}),
    ],
)
def test_fit_rejects_an_invalid_table(table, code, expected_values):
    with raises_code(code, **expected_values):
        sg.fit(table)
