"""Detection of a text file's separator, header and data rows, and the options that override it."""

import pandas as pd
import pytest

import segmentation as sg
from segmentation.io.file_options import ReadMetadata, ReadOptions
from segmentation.io.reader import read_batches
from tests.support.input_files import ALL_ROWS, CLEAN_CSV, TOTAL_LINE, list_rows
from tests.support.tables import read_inline_table

HEADER_LINE, BODY = CLEAN_CSV.split("\n", 1)

CSV_VARIANTS = {
    "semicolons": CLEAN_CSV.replace(",", ";"),
    "tabs": CLEAN_CSV.replace(",", "\t"),
    "pipes": CLEAN_CSV.replace(",", "|"),
    "spaces after commas": CLEAN_CSV.replace(",", ", "),
    "CRLF": CLEAN_CSV.replace("\n", "\r\n"),
    "CR": CLEAN_CSV.replace("\n", "\r"),
    "CRCRLF": CLEAN_CSV.replace("\n", "\r\r\n"),
    "no final newline": CLEAN_CSV.rstrip(),
    "all quoted": "\n".join(",".join(f'"{cell}"' for cell in row) for row in ALL_ROWS),
    "sep line": "sep=;\n" + CLEAN_CSV.replace(",", ";"),
    "title": "Customers, spring\n\n" + CLEAN_CSV,
    "padded title": "Customers,,,\n,,,\n" + CLEAN_CSV,
    "export metadata": "Exported:,2024-01-31\nRows,5\n\n" + CLEAN_CSV,
    "column group names": "Who,,Values,\n" + CLEAN_CSV,
    "units row": f"{HEADER_LINE}\n,,(EUR),points\n{BODY}",
    "padded header": f" id , name,salary ,score\n{BODY}",
    "trailing separators": CLEAN_CSV.replace("\n", ",\n"),
    "trailing separators in data rows": HEADER_LINE + "\n" + BODY.replace("\n", ",\n"),
    "empty first column": "," + CLEAN_CSV.replace("\n", "\n,"),
    "empty rows": CLEAN_CSV.replace("\n8,", "\n\n,,,\n   \n8,"),
    "repeated header": CLEAN_CSV.replace("\n8,", f"\n{HEADER_LINE}\n8,"),
    "total": CLEAN_CSV + TOTAL_LINE,
    "total with unknown label": CLEAN_CSV + "Yhteensä,,85180.75,197\n",
    "total with no label": CLEAN_CSV + ",,85180.75,197\n",
    "subtotal": CLEAN_CSV.replace("\n8,", "\nSubtotal,,46200.5,92\n8,"),
    "footnotes": CLEAN_CSV + "\nSource: our CRM, 2024\n* figures are rounded\n",
    "row count footer": CLEAN_CSV + "\n(5 rows affected)\n",
    "sentence footer": CLEAN_CSV + "All figures were checked by the finance team\n",
}


@pytest.mark.parametrize("text", CSV_VARIANTS.values(), ids=CSV_VARIANTS)
def test_layout_variants_give_the_same_table(text):
    table = sg.read_table(text.encode())
    batches = read_batches(text.encode(), ReadOptions(), ReadMetadata())
    assert list_rows(table) == ALL_ROWS
    assert list_rows(pd.concat(batches)) == ALL_ROWS


@pytest.mark.parametrize(
    ("text", "expected_columns", "expected_row_count"),
    [
        ("1,2.5 / 3,4.5 / 5,6.5", ["column_1", "column_2"], 3),
        ("Ann,5,6 / Bo,7,9 / Cy,1,3", ["column_1", "column_2", "column_3"], 3),
        ("x,,x,X / 1,2,3,4 / 5,6,7,8", ["x", "column_2", "x_2", "X"], 2),
        ("firm,2022,2023,2024 / A,5,6,7 / B,8,2,1 / C,3,3,3", ["firm", "2022", "2023", "2024"], 3),
        ('"x","y" / "1",5,6 / "2",7,8', ["column_1", "x", "y"], 2),
        ("x / 1,5 / 2,5 / 3,25", ["x"], 3),
        ("annual income / 1 200 / 2 500 / 3 100", ["annual income"], 3),
        ("id  x   y / a1  1.5 2 / a2  2.5 3", ["id", "x", "y"], 2),
        ("Details,Values / name,salary / Ann,5 / Bo,7", ["name", "salary"], 2),
        ("name,city / Ann,Oslo / Bo,Rome", ["name", "city"], 2),
        pytest.param(
            "0,1,2 / 10.5,7,30 / 11.5,9,20 / 12.5,4,10",
            ["0", "1", "2"],
            3,
            id="default column names of pandas",
        ),
        pytest.param(
            "id,salary,score / A1,ask HR,none given / A2,5,6 / A3,7,8 / A4,9,1",
            ["id", "salary", "score"],
            4,
            id="text in the first data row",
        ),
    ],
)
def test_header_detection(text, expected_columns, expected_row_count):
    table = read_inline_table(text)
    assert list(table) == expected_columns
    assert len(table) == expected_row_count


def test_separator_option_overrides_detection():
    table = read_inline_table("a;b,c / 1;2,3 / 4;5,6", separator="comma")
    assert list(table) == ["a;b", "c"]


def test_header_row_zero_reads_every_row_as_data():
    assert len(read_inline_table("a,b / 1,2 / 3,4", header_row=0)) == 3


def test_header_row_option_overrides_detection():
    assert list(read_inline_table("a,b / 10,20 / 3,4", header_row=2)) == ["10", "20"]
