"""Detection of a text file's encoding."""

import gzip

import pytest

import segmentation as sg
from tests.support.input_files import ALL_ROWS, CLEAN_CSV, list_rows
from tests.support.messages import assert_notice, get_notices, raises_code

POUND_AMOUNTS_CP1252 = "".join(
    ["id,pay,score\n", *(f"k{index},£{85_100 + index},{index**2}\n" for index in range(8))]
).encode("cp1252")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-le", "cp1252"])
@pytest.mark.parametrize("compress", [bytes, gzip.compress], ids=["uncompressed", "gzip"])
def test_encoding_is_detected(encoding, compress):
    table = sg.read_table(compress(CLEAN_CSV.encode(encoding)))
    assert list_rows(table) == ALL_ROWS


def test_non_ascii_text_after_the_first_block_determines_the_encoding():
    text = "name,x\n" + "Ann,1\n" * 200_000 + "Françoise Müller,2\n"
    assert sg.read_table(text.encode("cp1252"))["name"].iloc[-1] == "Françoise Müller"


def test_encoding_option_overrides_detection():
    table = sg.read_table("n,x\nЖ,1".encode("cp1251"), encoding="cp1251")
    assert table["n"][0] == "Ж"


def test_detected_legacy_encoding_is_reported_with_decoded_examples():
    table = sg.read_table("name,x\nMuñoz,1\nPeña,2\n".encode("cp1252"))
    assert table["name"].tolist() == ["Muñoz", "Peña"]
    (notice,) = get_notices(table)
    assert notice.code == "encoding_detected"
    assert "Muñoz" in notice.message


def test_ambiguous_currency_symbol_raises_a_question():
    with raises_code("ambiguous_encoding") as exception_info:
        sg.read_table(POUND_AMOUNTS_CP1252)
    answer = exception_info.value.answers[0]
    assert "£85100" in answer.label
    table = sg.read_table(POUND_AMOUNTS_CP1252, **answer.choices)
    assert sg.fit(table, k=2, max_k=2).features == ["pay", "score"]


def test_amounts_that_a_wrong_encoding_makes_unparsable_are_reported():
    table = sg.read_table(POUND_AMOUNTS_CP1252, encoding="cp874")
    assert_notice(sg.fit(table, k=2, max_k=2), "partly_numeric_columns", columns=["pay"])
