"""Normalization of the ids on which a second table is joined."""

import segmentation as sg
from tests.support.tables import read_inline_table


def test_join_ignores_a_leading_apostrophe_in_an_id():
    table = read_inline_table("id,x / '7210448301122,1 / '7210448301123,2 / '7210448301124,9")
    join_table = read_inline_table("id,visits / 7210448301122,5 / 7210448301124,7")
    labeled = sg.fit(table, ["x"], k=2, join=join_table).label(table, join=join_table)
    assert labeled["visits"].tolist() == ["5", "", "7"]
