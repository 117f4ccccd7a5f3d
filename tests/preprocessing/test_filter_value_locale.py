"""A value that is entered in a filter preset is parsed in its column's number format."""

import pytest

import segmentation as sg
from segmentation.preprocessing.presets import StepPreset, normalize_filter_values
from segmentation.schema.table import Table
from tests.support.tables import read_inline_table


@pytest.mark.parametrize(("entered_value", "expected_row_count"), [("5.000", 2), ("434,56", 3)])
def test_filter_value_uses_the_decimal_mark_of_its_column(entered_value, expected_row_count):
    table = read_inline_table("id;Umsatz;x / a;12,50;1 / b;434,56;2 / c;5.000,00;3 / d;7.100,25;9")
    values = normalize_filter_values(Table.from_frame(table), "Umsatz", (entered_value,))
    condition = StepPreset("is at least", ("Umsatz",), values).expression
    assert sg.fit(table, k=1, where=condition).training_row_count == expected_row_count
