"""Resolution of a column's decimal mark and date order, from its file or from a model's schema."""

from datetime import date

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import segmentation as sg
from tests.support.messages import assert_notice, raises_code
from tests.support.strategies import SLOW_PROPERTY_SETTINGS
from tests.support.tables import GERMAN_LOCALE_CSV, read_dates, read_inline_table, read_numbers

EXPECTED_PAY = [85_100, 21_300, 90_200, 23_400]
AMBIGUOUS_NUMBERS_CSV = "x;y / 1.200;1 / 45.000;2"
AMBIGUOUS_DATES_CSV = "x,y / 01/02/2024,1 / 02/02/2024,2"


@pytest.fixture(scope="module")
def german_model():
    return sg.fit(read_inline_table(GERMAN_LOCALE_CSV), k=2)


@pytest.fixture(scope="module")
def integer_model():
    """A model whose training file has commas as separators and no mark in any number."""
    return sg.fit(read_inline_table(GERMAN_LOCALE_CSV.replace(".", "").replace(";", ",")), k=2)


@pytest.fixture
def merged_table():
    """The German table after `DataFrame.merge`, which discards the read metadata."""
    visits = pd.DataFrame({"id": list("abcd"), "visits": [1, 5, 2, 7]})
    return read_inline_table(GERMAN_LOCALE_CSV).merge(visits)


def parse_pay(model, table):
    return model.apply(table).matrix.columns[0].numbers.tolist()


def compute_first_interval_days(table):
    return np.diff(read_dates(table, "x").numbers)[0]


def test_last_cell_of_a_long_column_resolves_the_decimal_mark():
    result = read_numbers(pd.DataFrame({"x": ["1.200"] * 50_000 + ["3,5"]}), "x")
    assert result.numbers[0] == 1200
    assert result.numbers[-1] == 3.5
    assert result.notices == []


@pytest.mark.parametrize("text", [AMBIGUOUS_NUMBERS_CSV, 'x,y / "1,200",1 / "45,000",2'])
def test_ambiguous_decimal_mark_follows_the_separator_and_is_reported(text):
    result = read_numbers(read_inline_table(text), "x")
    assert result.numbers.tolist() == [1200, 45000]
    assert_notice(result, "ambiguous_decimal_mark", column="x", parsed_value=1200)


def test_decimal_option_resolves_the_decimal_mark():
    result = read_numbers(read_inline_table(AMBIGUOUS_NUMBERS_CSV, decimal="."), "x")
    assert result.numbers.tolist() == [1.2, 45]
    assert result.notices == []


def test_other_column_resolves_the_decimal_mark():
    table = read_inline_table("x;y / 1.200;1.5 / 45.000;2")
    assert read_numbers(table, "x").numbers.tolist() == [1.2, 45]


def test_mark_before_three_digits_in_a_currency_amount_separates_thousands():
    table = read_inline_table("id,pay / a,€1.200 / b,€3.400")
    assert read_numbers(table, "pay").numbers.tolist() == [1200, 3400]


@pytest.mark.parametrize(("last_cell", "expected_days"), [("13/02/2024", 1), ("02/13/2024", 31)])
def test_one_unambiguous_cell_resolves_the_date_order(last_cell, expected_days):
    table = pd.DataFrame({"x": ["01/02/2024", "02/02/2024", last_cell]})
    assert compute_first_interval_days(table) == expected_days


def test_ambiguous_date_order_is_reported():
    result = read_dates(read_inline_table(AMBIGUOUS_DATES_CSV), "x")
    assert_notice(result, "ambiguous_date_order", column="x")


def test_date_order_option_resolves_the_date_order():
    table = read_inline_table(AMBIGUOUS_DATES_CSV, date_order="day-first")
    assert compute_first_interval_days(table) == 1


def test_fit_rejects_ambiguous_numbers_without_read_metadata(merged_table):
    with raises_code("ambiguous_decimal_mark", column="pay"):
        sg.fit(merged_table, k=2)


def test_written_as_resolves_numbers_without_read_metadata(merged_table):
    table = sg.written_as(merged_table, decimal=",")
    assert parse_pay(sg.fit(table, k=2), table) == EXPECTED_PAY


def test_model_schema_resolves_numbers_without_read_metadata(german_model, merged_table):
    assert parse_pay(german_model, merged_table) == EXPECTED_PAY


def test_summary_omits_a_column_with_an_unresolved_decimal_mark(merged_table):
    summary = sg.summary(sg.fit(merged_table, ["score"], k=2).apply(merged_table))
    assert "average score" in summary
    assert [name for name in summary if "pay" in name] == []


def test_cell_with_the_other_decimal_mark_does_not_affect_other_rows(german_model):
    table = read_inline_table(GERMAN_LOCALE_CSV + " / e;52000.5;40")
    assert parse_pay(german_model, table) == [*EXPECTED_PAY, 52_000.5]
    assert_notice(
        german_model.apply(table),
        "mixed_decimal_marks",
        column="pay",
        examples=['"52000.5" in row 6'],
    )


@pytest.mark.parametrize(
    "text",
    [
        pytest.param(GERMAN_LOCALE_CSV, id="85.100 with semicolons"),
        pytest.param(GERMAN_LOCALE_CSV.replace(";", ","), id="85.100 with commas"),
        pytest.param(GERMAN_LOCALE_CSV.replace(".", ",").replace(";", "\t"), id="85,100 with tabs"),
        pytest.param(GERMAN_LOCALE_CSV.replace(".", ""), id="85100"),
        pytest.param(GERMAN_LOCALE_CSV.replace("00;", "00,00;"), id="85.100,00"),
    ],
)
@pytest.mark.parametrize("model_fixture", ["german_model", "integer_model"])
def test_model_parses_a_file_in_either_locale(request, model_fixture, text):
    model = request.getfixturevalue(model_fixture)
    assert parse_pay(model, read_inline_table(text)) == EXPECTED_PAY


@pytest.mark.parametrize("cells", [[85.125, 1.0], [85.125, "1"]], ids=["float", "object"])
def test_numeric_cells_ignore_the_training_locale(german_model, cells):
    assert parse_pay(german_model, pd.DataFrame({"pay": cells, "score": 1})) == [85.125, 1]


@SLOW_PROPERTY_SETTINGS
@given(
    st.lists(
        st.tuples(st.integers(1_000, 99_999), st.dates(date(2020, 1, 1), date(2024, 1, 1))),
        min_size=3,
        max_size=8,
    )
)
def test_single_ambiguous_row_uses_the_training_formats(rows):
    header = "spend\tjoined"
    lines = [f"{amount:,}\t{day:%d/%m/%Y}".replace(",", ".") for amount, day in rows]
    unambiguous_line = "5,5\t31/01/2022"
    table = sg.read_table("\n".join([header, *lines, unambiguous_line]).encode())
    model = sg.fit(table, ["spend", "joined"], max_k=3)
    expected = model.label(table).iloc[:-1]

    actual = pd.concat(model.label(sg.read_table(f"{header}\n{line}".encode())) for line in lines)

    assert actual["segment"].tolist() == expected["segment"].tolist()
    assert actual["confidence"].tolist() == expected["confidence"].tolist()
