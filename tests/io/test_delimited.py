"""Parsing of delimited text: ragged rows, quotes and block boundaries."""

import csv
import io

import pytest

import segmentation as sg
from segmentation.io import delimited
from tests.support.messages import assert_notice, raises_code
from tests.support.tables import read_inline_table


@pytest.fixture
def small_blocks(monkeypatch):
    monkeypatch.setattr(delimited, "BLOCK_BYTES", 997)


def test_short_rows_are_padded_and_reported():
    table = read_inline_table("id,x,y / a,1,2 / b,3 / c,5,6 / d,7,8")
    assert table.iloc[1].tolist() == ["b", "3", ""]
    assert_notice(table, "short_rows_padded", row_count=1, row_number=3)


def test_read_table_rejects_row_with_extra_cells():
    with raises_code("too_many_cells_in_row", row_number=5, cell_count=3):
        sg.read_table(b"x,y\n1,2\n3,4\n5,6\n7,8,9\n")


def test_read_table_rejects_unclosed_quote():
    with raises_code("unclosed_quote", row_number=3):
        sg.read_table(b'x,note\n1,a\n2,"open\n3,b\n4,c\n')


@pytest.mark.usefixtures("small_blocks")
@pytest.mark.parametrize("row_terminator", ["\n", "\r\n"])
@pytest.mark.parametrize("cell_newline", ["\n", "\r\n", "\r"])
def test_block_boundaries_do_not_split_multiline_rows(row_terminator, cell_newline):
    note = f'say "hi",{cell_newline}line'
    rows = [
        [f"c{index}", f"{note} {index}" * (index % 3), str(index * 7 % 50)]
        for index in range(8_000)
    ]
    stream = io.StringIO()
    csv.writer(stream, lineterminator=row_terminator).writerows([["id", "note", "x"], *rows])
    total = sum(int(row[2]) for row in rows)
    table = sg.read_table(f"{stream.getvalue()}Total,,{total}".encode())
    assert table.to_numpy().tolist() == rows


@pytest.mark.usefixtures("small_blocks")
@pytest.mark.parametrize(
    ("malformed_lines", "code", "expected_values"),
    [
        ('x,"open,1\ny,fine,2\nz,"shut",3\n', "unclosed_quote", {"row_number": 3_002}),
        ('x,fine,"1\ny,fine,2\n', "unclosed_quote", {"row_number": 3_002}),
        ("x,fine,1\ny,a,b,2\n", "too_many_cells_in_row", {"row_number": 3_003, "cell_count": 4}),
    ],
)
def test_error_row_number_accounts_for_multiline_cells(malformed_lines, code, expected_values):
    notes = ['"two\nlines"' if index % 1_000 < 300 else "plain" for index in range(3_000)]
    valid_lines = "".join(f"c{index},{note},{index % 50}\n" for index, note in enumerate(notes))
    with raises_code(code, **expected_values):
        sg.read_table(f"id,note,x\n{valid_lines}{malformed_lines}".encode())


def test_literal_quote_among_multiline_cells_loses_no_row():
    # The file must be larger than one block of an eager read.
    row_count = 200_000
    lines = [f'c{index},"one\ntwo",{index}' for index in range(row_count)]
    lines[1_000] = 'c1000,a 27" screen,1000'
    table = sg.read_table("\n".join(["id,note,x", *lines]).encode())
    assert table["id"].tolist() == [f"c{index}" for index in range(row_count)]
