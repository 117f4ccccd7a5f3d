"""Errors from `read_table`: unreadable files, invalid options and size limits."""

import gzip

import openpyxl
import pytest

import segmentation as sg
from segmentation.io import limits
from tests.support.input_files import CLEAN_CSV, build_zip, serialize_workbook
from tests.support.messages import raises_code

OVERSIZED_CSV = b"x\n" + b"1\n" * 600


@pytest.mark.parametrize(
    ("content", "code"),
    [
        pytest.param(b"", "empty_file", id="no bytes"),
        pytest.param(b" \n,,\n", "empty_file", id="blank cells"),
        pytest.param(b"id,salary\n", "no_data_rows", id="header only"),
        pytest.param(b"\x89PNG\r\n\x1a\n" + bytes(range(256)) * 9, "not_a_table", id="png"),
        pytest.param(b"%PDF-1.7\n1 0 obj", "not_a_table", id="pdf"),
        pytest.param(b'[{"a": 1, "b": 2}]', "not_a_table", id="json array"),
        pytest.param(b"PK\x03\x04 broken", "unreadable_workbook", id="xlsx"),
        pytest.param(b"\xd0\xcf\x11\xe0 broken", "unreadable_workbook", id="xls"),
        pytest.param(b"PAR1 broken", "corrupt_parquet", id="parquet"),
        pytest.param(gzip.compress(CLEAN_CSV.encode())[:-20], "corrupt_gzip", id="gzip"),
    ],
)
def test_read_table_rejects_invalid_file(content, code):
    with raises_code(code):
        sg.read_table(content)


@pytest.mark.parametrize(
    ("options", "code", "expected_values"),
    [
        ({"encoding": "klingon"}, "unknown_encoding", {"encoding": "klingon"}),
        ({"encoding": "hex"}, "unknown_encoding", {"encoding": "hex"}),
        ({"separator": "::"}, "invalid_parameter", {"parameter": "separator", "value": "::"}),
        ({"header_row": 99}, "empty_header_row", {"row_number": 99}),
        ({"decimal": ";"}, "invalid_parameter", {"parameter": "decimal", "value": ";"}),
    ],
)
def test_read_table_rejects_invalid_option(options, code, expected_values):
    with raises_code(code, **expected_values):
        sg.read_table(CLEAN_CSV.encode(), **options)


@pytest.mark.parametrize("relative_path", ["missing.csv", "."], ids=["missing file", "directory"])
def test_read_table_rejects_unreadable_path(tmp_path, relative_path):
    path = tmp_path / relative_path
    with raises_code("read_failed", path=str(path)):
        sg.read_table(path)


@pytest.mark.parametrize(
    ("limit_name", "content", "unit"),
    [
        pytest.param("MAX_FILE_BYTES", OVERSIZED_CSV, "bytes", id="file"),
        pytest.param(
            "MAX_FILE_BYTES", gzip.compress(OVERSIZED_CSV), "uncompressed bytes", id="gzip"
        ),
        pytest.param(
            "MAX_WORKBOOK_BYTES",
            build_zip({"xl/sharedStrings.xml": bytes(2_000)}),
            "uncompressed bytes",
            id="workbook",
        ),
        pytest.param("MAX_ROWS", b"x\n" + b"1\n" * 1_001, "rows", id="rows"),
        pytest.param("MAX_CELLS", b"x,y\n" + b"1,2\n" * 501, "cells", id="cells"),
        pytest.param("MAX_COLUMNS", b"x," * 1_001 + b"\n" + b"1," * 1_001, "columns", id="columns"),
    ],
)
def test_read_table_enforces_size_limit(monkeypatch, limit_name, content, unit):
    monkeypatch.setattr(limits, limit_name, 1_000)
    with raises_code("size_limit_exceeded", limit=1_000, unit=unit):
        sg.read_table(content)


def test_sparse_sheet_with_oversized_range_is_rejected_before_parsing():
    workbook = openpyxl.Workbook()
    workbook.active["A1"] = "x"
    workbook.active["XFD1048576"] = 1
    with raises_code("size_limit_exceeded", unit="cells in one sheet"):
        sg.read_table(serialize_workbook(workbook))


@pytest.mark.parametrize("preceding_row_count", [0, 1_000])
def test_read_table_rejects_oversized_cell(preceding_row_count):
    content = b"x,y\n" + b"1,a\n" * preceding_row_count + b"2," + b"a" * 140_000 + b"\n3,b\n"
    with raises_code("cell_too_long", limit=131_072):
        sg.read_table(content)
