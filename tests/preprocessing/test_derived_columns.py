"""Derived columns: the expression language, its limits, and dates relative to `as_of`."""

import json

import numpy as np
import pytest

import segmentation as sg
from segmentation.model.json_format import serialize_model
from tests.support.messages import assert_notice, raises_code
from tests.support.step_tables import CUSTOMERS_CSV, fit_two_segments
from tests.support.tables import read_inline_table


@pytest.fixture(scope="module")
def table():
    return read_inline_table(CUSTOMERS_CSV)


@pytest.fixture(scope="module")
def model_file_bytes(table):
    """The file of a model with one derived column."""
    return serialize_model(fit_two_segments(table, ["web"], derive={"new": "web"}))


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("(web + shop) * 2", [30, 40, None, 96, 150]),
        ("WEB / Shop", [2, None, None, 5, 2]),
        ('-"Pay (k$)" * 2 + coalesce(shop, 1)', [2, -4, -5, 0, 15]),
        ("round(web / 3, 1) + floor(1.5) + abs(-1)", [5.3, 8.7, 12, 15.3, 18.7]),
        ("greatest(web, shop * 3) - least(shop, 6)", [10, 20, 24, 34, 69]),
        ("days_since(joined)", [30, 20, 10, 375, 0]),
        ("floor(years_since(joined))", [0, 0, 0, 1, 0]),
        ("joined - '2024-01-01'", [0, 10, 20, -345, 30]),
        ("joined > '2024-01-15'", [0, 0, 1, 0, 1]),
        ("sqrt(web - 30) + ln(1)", [None, None, 0, 10**0.5, 20**0.5]),
        ("age >= 18", [0, 1, 1, None, 1]),
        ("lower(country) = 'fr'", [1, 1, 0, 0, 0]),
        ("CASE WHEN web > 25 THEN country ELSE 'Low' END", ["Low", "Low", "DE", "", "Köln"]),
    ],
)
def test_saved_model_evaluates_the_expression(table, expression, expected):
    model = fit_two_segments(table, ["web"], derive={"new": expression})
    actual = sg.load(serialize_model(model)).label(table)["new"]
    assert actual.replace(np.nan, None).tolist() == pytest.approx(expected)


@pytest.mark.parametrize(
    ("expression", "code", "expected_values"),
    [
        (
            "read_text('secret.txt')",
            "unsupported_expression",
            {"expression": "READ_TEXT('secret.txt')"},
        ),
        (
            "(SELECT max(web) FROM 'a.csv')",
            "unsupported_expression",
            {"expression": '((SELECT MAX(web) FROM "a.csv"))'},
        ),
        ("web IN (SELECT 1)", "unsupported_expression", {"expression": "web IN (SELECT 1)"}),
        ("getenv('HOME')", "unsupported_expression", {"expression": "GETENV('HOME')"}),
        (
            "__import__('os').system('true')",
            "unsupported_expression",
            {"expression": "__IMPORT__('os').system('true')"},
        ),
        ("sum(web)", "unsupported_expression", {"expression": "SUM(web)"}),
        ("other.web", "unsupported_expression", {"expression": "other.web"}),
        ("web); DROP TABLE input; SELECT (1", "invalid_expression_syntax", {}),
        ("web +", "invalid_expression_syntax", {"expression": "web +"}),
        ("wbe + 1", "column_not_found", {"columns": ["wbe"]}),
        ("country + 1", "column_type_mismatch", {"column": "country"}),
        ("joined", "derived_column_is_date", {"expression": "joined"}),
        pytest.param("round(" * 30 + "web" + ")" * 30, "expression_too_complex", {}, id="nested"),
    ],
)
def test_invalid_expression_is_rejected_in_a_fit_and_in_a_model_file(
    table, model_file_bytes, expression, code, expected_values
):
    with raises_code(code, **expected_values):
        fit_two_segments(table, ["web"], derive={"new": expression})

    document = json.loads(model_file_bytes)
    document["model"]["recipe"]["steps"][0]["expression"] = expression
    model = sg.load(json.dumps(document).encode())
    with raises_code(code, **expected_values):
        model.label(table)


def test_fit_rejects_a_derived_name_that_the_table_has(table):
    with raises_code("derived_column_exists", columns=["web"]):
        sg.fit(table, derive={"web": "shop"})


def test_label_renames_a_derived_column_that_the_table_has(table):
    model = fit_two_segments(table, ["both"], derive={"both": "web + shop"})
    labeled = model.label(table.assign(both="original"))
    assert labeled["both"][0] == "original"
    assert labeled["both_2"][0] == 15
    assert labeled["segment"].equals(model.label(table)["segment"])


def test_derived_values_have_no_floating_point_noise():
    table = read_inline_table("id,a,b / x,0.1,0.2 / y,1000.01,147.65 / z,5,7")
    model = fit_two_segments(table, ["both"], derive={"both": "a + b"})
    assert model.label(table)["both"].tolist() == [0.3, 1147.66, 12]


@pytest.mark.parametrize(
    ("rows", "as_of", "expected_as_of", "expected_days"),
    [
        pytest.param("x,2024-01-21", None, "2024-01-31", [10], id="training_date"),
        pytest.param("x,2024-01-21 / y,2024-03-01", None, "2024-03-01", [40, 0], id="later_date"),
        pytest.param("x,2024-01-21", "2024-01-22", "2024-01-22", [1], id="explicit_date"),
    ],
)
def test_date_feature_counts_days_before_as_of(table, rows, as_of, expected_as_of, expected_days):
    model = fit_two_segments(table, ["joined"])
    segmented = model.apply(read_inline_table(f"id,joined / {rows}"), as_of=as_of)
    assert segmented.matrix.columns[0].numbers.tolist() == expected_days
    assert_notice(segmented, "as_of_date", as_of=expected_as_of)
