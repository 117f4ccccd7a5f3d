"""Parsing of text cells as dates."""

from datetime import date

import numpy as np
import pandas as pd
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

import segmentation as sg
from segmentation.parsing.dates import EPOCH
from tests.support.strategies import CELL_TEXTS
from tests.support.tables import read_dates


@pytest.mark.parametrize(
    "cell",
    [
        *["2024-01-31", "2024/1/31", "20240131", "31/01/2024", "1/31/24", "31.01.2024", "45322"],
        *["31 Jan 2024", "January 31st, 2024", "31-Jan-24", "Wed, 31 Jan 2024", "31. Januar 2024"],
        *["2024-01-31T23:10:00+02:00", "1/31/2024 9:05 PM", "2024年1月31日", "31 de enero de 2024"],
    ],
)
def test_common_date_formats_are_parsed(cell):
    result = read_dates(pd.DataFrame({"x": [cell]}), "x")
    assert result.numbers[0] == (date(2024, 1, 31) - EPOCH).days


@given(st.lists(CELL_TEXTS, min_size=1, max_size=8))
@example(["2024-01-31", "Total"])
def test_any_cell_parses_as_a_finite_day_number_or_nan(cells):
    table = sg.written_as(pd.DataFrame({"x": cells}), decimal=",", date_order="day-first")
    result = read_dates(table, "x")
    assert not np.isinf(result.numbers).any()
    assert np.isnan(result.numbers[result.parsed.unparsable_indices]).all()
