"""Changes of segment and offer between two periods, and the matching of customers by id."""

import pytest

import segmentation as sg
from tests.support.messages import assert_notice
from tests.support.tables import read_inline_table

JANUARY_CSV = "id,x / a1,1 / a2,2 / a3,3 / a4,2 / b1,50 / b2,51 / b3,52"
# a3 has changed segment, a4 has left, and c1 has joined.
MARCH_CSV = "id,x / b1,50 / b2,51 / b3,52 / a1,1 / a2,2 / a3,49 / c1,3"


@pytest.fixture(scope="module")
def january_table():
    return read_inline_table(JANUARY_CSV)


@pytest.fixture(scope="module")
def january_model(january_table):
    model = sg.fit(january_table, k=2)
    model = model.with_offer(1, name="Low", discount_pct=5)
    return model.with_offer(2, name="High", discount_pct=9)


def test_moves_matches_customers_by_id(january_model, january_table):
    segmented = january_model.apply(read_inline_table(MARCH_CSV))

    transitions = sg.moves(segmented, january_model, january_table)

    expected_counts = {"stayed": 5, "moved": 1, "offer_changed": 1, "joined": 1, "left": 1}
    assert transitions.tally() == expected_counts
    columns = ["id", "segment_name", "earlier_segment_name", "earlier_discount_pct"]
    changed_rows = transitions.list_changed_rows()[columns]
    assert changed_rows.to_numpy().tolist() == [["a3", "High", "Low", 5]]


def test_changed_rows_include_a_changed_offer_in_the_same_segment(january_model, january_table):
    segmented = january_model.with_offer(1, offer="A gift").apply(read_inline_table(MARCH_CSV))
    transitions = sg.moves(segmented, january_model, january_table)
    assert transitions.list_changed_rows()["id"].tolist() == ["a1", "a2", "a3"]
    assert transitions.tally()["moved"] == 1
    assert transitions.tally()["offer_changed"] == 3


def test_without_ids_the_previous_model_assigns_the_current_rows(january_model, january_table):
    segmented = january_model.apply(read_inline_table(MARCH_CSV)[["x"]])
    transitions = sg.moves(segmented, january_model, january_table)
    assert not transitions.is_matched_by_id
    assert transitions.tally()["stayed"] == 7


def test_refit_reports_added_and_removed_segments(january_model, january_table):
    table = read_inline_table("id,x / a1,1 / a2,2 / a3,3 / n1,900 / n2,901")
    model = sg.fit(table, previous=january_model, previous_table=january_table)
    assert model.get_segment(2).name.startswith("New: ")
    assert_notice(model, "segments_added", segments=[2])
    assert_notice(model, "segments_removed", segments=[2])


def test_fit_command_matches_segments_by_id_when_their_centers_swap(
    january_model, january_table, cli
):
    swapped_table = read_inline_table("id,x / a1,50 / a2,51 / a3,52 / a4,51 / b1,1 / b2,2 / b3,3")
    sg.write_table(swapped_table, "swapped.csv")
    sg.write_table(january_table, "january.csv")
    january_model.save("january.json")
    previous_arguments = ["--previous", "january.json", "--previous-table", "january.csv"]

    result = cli("fit", "swapped.csv", *previous_arguments, "--out", "out.csv")

    assert result.exit_code == 0
    assert sg.read_table("out.csv")["segment_name"].tolist() == ["Low"] * 4 + ["High"] * 3
