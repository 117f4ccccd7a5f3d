"""Long flat expressions are evaluated, and deeply nested ones are rejected."""

import pytest

import segmentation as sg
from tests.support.messages import raises_code
from tests.support.tables import read_inline_table

TABLE_TEXT = "id,x / a,1 / b,2 / c,300 / d,4"


def test_long_chains_of_terms_are_evaluated():
    table = read_inline_table(TABLE_TEXT)
    condition = " OR ".join(f"x = {value}" for value in range(250))
    long_sum = "+".join(["x"] * 400)
    labeled = sg.fit(table, ["y"], k=1, where=condition, derive={"y": long_sum}).label(table)
    assert labeled["segment"].notna().tolist() == [True, True, False, True]
    assert labeled["y"].tolist() == [400, 800, 120_000, 1_600]


@pytest.mark.parametrize(
    "expression",
    ["1/(" * 18 + "x" + ")" * 18, "-".join(["x"] * 900), "*".join(["x"] * 901)],
    ids=["divisions", "subtractions", "multiplications"],
)
def test_deeply_nested_expression_is_rejected(expression):
    with raises_code("expression_too_complex"):
        sg.fit(read_inline_table(TABLE_TEXT), ["y"], k=1, derive={"y": expression})
