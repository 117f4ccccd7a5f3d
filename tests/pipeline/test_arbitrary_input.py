"""Arbitrary input gives a valid result or an error with a code, never another exception."""

from hypothesis import example, given, reject
from hypothesis import strategies as st

import segmentation as sg
from segmentation.common.errors import UNSPECIFIED_CODE
from tests.support.strategies import CELL_TEXTS, FILE_TEXTS, SLOW_PROPERTY_SETTINGS

FILE_PREFIXES = [b"", b"PK\x03\x04", b"PAR1", b"\x1f\x8b", b"\xff\xfe", b"x,y\n"]
CELL_PAIRS = st.lists(st.tuples(CELL_TEXTS, CELL_TEXTS), min_size=1, max_size=4)


def call_or_get_error_code(function, *arguments, **options):
    """Return the result and None, or None and the code of the `SegmentationError`."""
    try:
        return function(*arguments, **options), None
    except sg.SegmentationError as error:
        return None, error.code


def call_or_reject(function, *arguments, **options):
    """Return the result, or discard the example if the call raises an error with a code."""
    result, error_code = call_or_get_error_code(function, *arguments, **options)
    assert error_code != UNSPECIFIED_CODE
    if error_code:
        reject()
    return result


def quote_cell(text):
    return '"' + text.replace('"', '""') + '"'


@given(st.sampled_from(FILE_PREFIXES), st.binary(max_size=200) | FILE_TEXTS.map(str.encode))
@example(b"", b"sep=\0\n\xc2\xb2")
@example(b"x,y\n", b"1,2\n3,5\n9,9")
def test_any_bytes_give_a_table_or_an_error_with_a_code(prefix, content):
    table, read_code = call_or_get_error_code(sg.read_table, prefix + content)
    if read_code:
        assert read_code != UNSPECIFIED_CODE
    else:
        assert len(table) > 0
        assert table.columns.is_unique
        customers, rfm_code = call_or_get_error_code(sg.rfm, table)
        assert rfm_code != UNSPECIFIED_CODE
        assert rfm_code or len(customers) <= len(table)
        model, fit_code = call_or_get_error_code(sg.fit, table, max_k=3)
        assert fit_code != UNSPECIFIED_CODE
        assert fit_code or len(model.label(table)) == len(table)


# Arbitrary bytes almost never form a table that `fit` or `rfm` accepts, so the following
# properties append arbitrary cells to valid rows.


@SLOW_PROPERTY_SETTINGS
@given(CELL_PAIRS)
def test_table_with_arbitrary_cells_gets_one_label_per_row(cell_pairs):
    lines = ["id,x,y", *(f"a{index},{index**2}.5,{index * 7 % 5}.25" for index in range(20))]
    for index, (x_cell, y_cell) in enumerate(cell_pairs):
        lines.append(f"b{index},{quote_cell(x_cell)},{quote_cell(y_cell)}")
    table = call_or_reject(sg.read_table, "\n".join(lines).encode(), keep_all_rows=True)
    model = call_or_reject(sg.fit, table, max_k=3)
    assert len(model.label(table)) == 20 + len(cell_pairs)


@SLOW_PROPERTY_SETTINGS
@given(CELL_PAIRS)
def test_order_log_with_arbitrary_cells_gets_one_row_per_customer(cell_pairs):
    lines = ["customer_id,order_date,amount"]
    lines += [f"c{day % 4},2024-01-{day:02},{day}.5" for day in range(1, 21)]
    for date_cell, amount_cell in cell_pairs:
        lines.append(f"c0,{quote_cell(date_cell)},{quote_cell(amount_cell)}")
    table = call_or_reject(sg.read_table, "\n".join(lines).encode(), keep_all_rows=True)
    customers = call_or_reject(sg.rfm, table)
    assert sorted(customers["customer_id"]) == ["c0", "c1", "c2", "c3"]
