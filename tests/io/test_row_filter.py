"""Totals, footnotes and repeated headers are dropped and reported. Data rows are kept."""

import csv
import io

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

import segmentation as sg
from tests.support.input_files import CLEAN_CSV, TOTAL_LINE
from tests.support.messages import assert_notice, get_notices
from tests.support.tables import read_inline_table

IRREGULAR_LINES = [
    "",
    ",,",
    "Total,,60",
    "id,region,spend",
    "Source: our shop",
    'x,"a\nb",7',
    'y,27" tv,8',
]


def test_dropped_rows_are_reported_with_their_numbers_and_content():
    body = CLEAN_CSV.replace("\n8,", "\n\n,,,\n   \n8,")
    table = sg.read_table(f"Our customers\n{body}{TOTAL_LINE}".encode())
    assert_notice(table, "leading_rows_dropped", row_numbers=[1])
    assert_notice(table, "empty_rows_dropped", row_count=3)
    assert_notice(table, "non_data_rows_dropped", row_numbers=[11])
    messages = {notice.code: notice.message for notice in get_notices(table)}
    assert "Our customers" in messages["leading_rows_dropped"]
    assert "Total 85180.75 197" in messages["non_data_rows_dropped"]


@pytest.mark.parametrize("last_line", ["Total spend,,60", "Total,All regions,60", ",,60"])
def test_total_row_is_dropped(last_line):
    table = read_inline_table(f"id,region,spend / a,N,10 / b,S,20 / c,N,30 / {last_line}")
    assert table["id"].tolist() == ["a", "b", "c"]


def test_average_row_is_dropped():
    table = read_inline_table("name,spend / Ann,2 / Bo,4 / Cy,9 / Average,5")
    assert table["name"].tolist() == ["Ann", "Bo", "Cy"]


def test_keep_all_rows_keeps_the_total_row():
    table = sg.read_table((CLEAN_CSV + TOTAL_LINE).encode(), keep_all_rows=True)
    assert len(table) == 6


@pytest.mark.parametrize(
    "last_line",
    [
        "11,Total,52000,30",
        "11,,,",
        ",Bo Ray,,",
        ",,500,3",
        "C-12,Source Ltd,1,2",
        "11,Al,9900000,9900",
    ],
)
def test_atypical_last_data_row_is_kept(last_line):
    table = sg.read_table((CLEAN_CSV + last_line).encode())
    assert table.iloc[-1].tolist() == last_line.split(",")


def test_company_named_total_is_kept():
    text = "firm,spend,orders / Acme,50,3 / Bolt,70,9 / Core,20,4 / Dyn,90,2 / Total,30,7"
    assert len(read_inline_table(text)) == 5


def test_rating_named_average_is_kept():
    ratings = ["Good", "Average"] * 200
    lines = [f"{rating},{50 + index % 3},{index % 2}" for index, rating in enumerate(ratings)]
    table = read_inline_table(" / ".join(["rating,spend,orders", *lines, "Average,51,0.5"]))
    assert len(table) == 401


@given(st.lists(st.tuples(st.integers(3, 9), st.sampled_from(IRREGULAR_LINES)), max_size=4))
@example([(9, "Source: our shop"), (3, ""), (5, "id,region,spend")])
def test_every_row_is_kept_or_reported_and_none_is_added(insertions):
    lines = ["id,region,spend", *(f"c{index},N,{index * 7 % 11}" for index in range(8))]
    for line_index, line in insertions:
        lines.insert(line_index, line)
    text = "\n".join(lines)
    _header, *non_empty_rows = filter(any, csv.reader(io.StringIO(text)))
    input_rows = [(*row, "", "")[:3] for row in non_empty_rows]

    table = sg.read_table(text.encode())

    # `in` consumes the iterator, so this checks that the output is a subsequence of the input.
    remaining_rows = iter(input_rows)
    assert all(row in remaining_rows for row in table.itertuples(index=False, name=None))
    assert {f"c{index}" for index in range(8)} <= set(table["id"])
    reported_count = sum(
        notice.values["row_count"]
        for notice in get_notices(table)
        if notice.code == "non_data_rows_dropped"
    )
    assert len(table) + reported_count == len(input_rows)
