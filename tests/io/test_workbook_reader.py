"""Reading of xlsx and xls workbooks: sheet selection and typed cells."""

from datetime import date, datetime

import openpyxl
import xlwt
from hypothesis import given
from hypothesis import strategies as st

import segmentation as sg
from segmentation.io.file_options import ReadMetadata
from segmentation.io.typed_cells import format_typed_cell, format_typed_column
from tests.support.input_files import ALL_ROWS, build_xlsx, list_rows, serialize_workbook
from tests.support.messages import raises_code
from tests.support.tables import read_numbers

TWO_SHEETS = {
    "Read me": [["Some notes"]] * 30,
    "Data": [
        ["Title"],
        [],
        [None, "id", "spend", "joined", "vip"],
        [None, "007", 0.1 + 0.2, datetime(2024, 1, 31), True],
        [None, 12345678901234, 5, date(2023, 2, 1), False],
    ],
}


def test_sheet_with_the_table_is_selected_by_default():
    assert list_rows(sg.read_table(build_xlsx(TWO_SHEETS))) == [
        ["id", "spend", "joined", "vip"],
        ["007", "0.3", "2024-01-31", "TRUE"],
        ["12345678901234", "5", "2023-02-01", "FALSE"],
    ]


def test_sheet_option_is_case_insensitive():
    table = sg.read_table(build_xlsx(TWO_SHEETS), sheet="read me")
    assert sg.reading_of(table).sheet == "Read me"


def test_unknown_sheet_error_lists_the_sheets():
    with raises_code("sheet_not_found", sheet="other", sheets=["Read me", "Data"]):
        sg.read_table(build_xlsx(TWO_SHEETS), sheet="other")


def test_empty_sheet_is_skipped_unless_requested():
    content = build_xlsx({"Empty": [], "Data": ALL_ROWS})
    assert list_rows(sg.read_table(content)) == ALL_ROWS
    with raises_code("empty_file"):
        sg.read_table(content, sheet="Empty")


def test_xls_text_and_numbers_are_read():
    workbook = xlwt.Workbook()
    sheet = workbook.add_sheet("Data")
    for row_index, row in enumerate(ALL_ROWS):
        for column_index, cell in enumerate(row):
            is_number = row_index > 0 and column_index > 1
            sheet.write(row_index, column_index, float(cell) if is_number else cell)
    assert list_rows(sg.read_table(serialize_workbook(workbook))) == ALL_ROWS


def test_xls_number_formats_are_applied():
    workbook = xlwt.Workbook()
    sheet = workbook.add_sheet("Data")
    sheet.write(0, 0, "share")
    sheet.write(0, 1, "zip")
    sheet.write(1, 0, 0.85, xlwt.easyxf(num_format_str="0%"))
    sheet.write(1, 1, 2101, xlwt.easyxf(num_format_str="00000"))
    table = sg.read_table(serialize_workbook(workbook))
    assert list_rows(table) == [["share", "zip"], ["85%", "02101"]]


def test_xlsx_number_formats_are_applied():
    workbook = openpyxl.Workbook()
    sheet = workbook.active
    for row in [("share", "zip"), (0.85, 2101), (0.125, 75001)]:
        sheet.append(row)
    for share_cell, zip_cell in sheet["A2:B3"]:
        share_cell.number_format = "0%"
        zip_cell.number_format = "00000"
    table = sg.read_table(serialize_workbook(workbook))
    assert table.to_dict("list") == {"share": ["85%", "12.5%"], "zip": ["02101", "75001"]}


def test_numeric_cell_among_decimal_comma_text_keeps_its_value():
    rows = [["id", "pay"], ["a", 1.234], ["b", "2.500,50"], ["c", "3.000"], ["d", "7,5"]]
    table = sg.read_table(build_xlsx({"Data": rows}))
    assert read_numbers(table, "pay").numbers.tolist() == [1.234, 2500.5, 3000, 7.5]


def test_numeric_column_with_three_decimals_is_not_ambiguous():
    rows = [["id", "kilos", "pay"], ["a", 1.234, "1,5"], ["b", 2.345, "2,5"]]
    result = read_numbers(sg.read_table(build_xlsx({"Data": rows})), "kilos")
    assert result.numbers.tolist() == [1.234, 2.345]
    assert result.notices == []


@given(
    st.lists(st.floats() | st.decimals(-1e6, 1e6, places=5).map(float) | st.just(""), min_size=1)
)
def test_vectorized_number_formatting_matches_scalar_formatting(cells):
    expected = [format_typed_cell(cell) for cell in cells]
    assert format_typed_column(cells, 0, ReadMetadata()).to_pylist() == expected
