"""Parsing of text cells as numbers."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

import segmentation as sg
from tests.support.messages import assert_notice
from tests.support.strategies import CELL_TEXTS
from tests.support.tables import read_inline_table, read_numbers


def parse_cells(cells):
    return read_numbers(pd.DataFrame({"x": cells}), "x")


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["$84,835.00 ", "$1,200", "-$5.50", "$-3"], [84835, 1200, -5.5, -3]),
        (["45.000,50", "1.200,00", "980,25", "1.200"], [45000.5, 1200, 980.25, 1200]),
        (["1 234,5 €", "12\u00a0345,6", "1\u202f000", "7 €"], [1234.5, 12345.6, 1000, 7]),
        (["1'234.50", "CHF 2’000", "12,34,567.5"], [1234.5, 2000, 1234567.5]),
        (["(1,200.50)", "($3)", "5-", "−7", "+2"], [-1200.5, -3, -5, -7, 2]),
        (["12%", "7.5 %", "-1%"], [12, 7.5, -1]),
        (["45k", "1.5K", "900", "12 kr", "3 SEK"], [45000, 1500, 900, 12, 3]),
        (["1e3", "2.5E-1", "-1e-2", " 4 ", ".5", "5."], [1000, 0.25, -0.01, 4, 0.5, 5]),
        (["12 months", "3 months", "1.5 months", "7"], [12, 3, 1.5, 7]),
        (["5 km", "12 km", "Rs. 30"], [5, 12, 30]),
        (["１２３", "'45", "6"], [123, 45, 6]),
        (["1", "", " ", "N/A", "null", "-", "?", "#DIV/0!", "NaN"], [1, *[np.nan] * 8]),
    ],
)
def test_common_number_formats_are_parsed(cells, expected):
    result = parse_cells(cells)
    np.testing.assert_array_equal(result.numbers, expected)
    assert result.diagnostics.unparsable is None


@pytest.mark.parametrize(
    "cell", ["inf", "1e999", "1e308k", "ask HR", "10-20", "<5", "1.2.3", "1.2M", "0x10"]
)
def test_unparsable_cell_is_nan_and_reported(cell):
    result = parse_cells(["1.5", "2.25", cell, "4.75"])
    np.testing.assert_array_equal(result.numbers, [1.5, 2.25, np.nan, 4.75])
    assert_notice(result, "unparsable_cells", examples=[f'"{cell}" in row 3'])


def test_unparsable_cell_is_reported_with_its_file_row_number():
    table = read_inline_table("Title /  / id,salary / a1,1 /  / a2,2 / a3,ask HR / a4,4 / a5,5")
    result = read_numbers(table, "salary")
    assert_notice(result, "unparsable_cells", examples=['"ask HR" in row 7'])
    assert sg.describe_columns(table)[1].role == "number"


def test_mixed_currencies_are_reported():
    assert_notice(parse_cells(["$5", "€6"]), "mixed_currencies", currencies=["$", "€"])


@given(st.lists(CELL_TEXTS, min_size=1, max_size=8))
@example(["1,5", "Jan", "9e999"])
def test_any_cell_parses_as_a_finite_number_or_nan(cells):
    table = sg.written_as(pd.DataFrame({"x": cells}), decimal=",", date_order="day-first")
    result = read_numbers(table, "x")
    assert not np.isinf(result.numbers).any()
    assert np.isnan(result.numbers[result.parsed.unparsable_indices]).all()


@given(
    st.integers(-(10**11), 10**11),
    st.sampled_from([",.", ".,", " ,", "'."]),
    st.sampled_from(["{}", "${}", "{} €", "EUR {}"]),
)
def test_formatted_amount_round_trips(cents, thousands_and_decimal_marks, template):
    amount = cents / 100
    digits = f"{amount:,.2f}".translate(str.maketrans(",.", thousands_and_decimal_marks))
    assert parse_cells([template.format(digits)]).numbers[0] == amount
