"""`where` conditions: which rows they exclude, and how that is reported."""

import pytest

from tests.support.messages import assert_notice
from tests.support.step_tables import CUSTOMERS_CSV, fit_two_segments
from tests.support.tables import read_inline_table


@pytest.mark.parametrize(
    ("condition", "expected_ids"),
    [
        ("age >= 18 AND country <> 'FR'", ["c", "e"]),
        ("country <> 'FR'", ["c", "d", "e"]),
        ("country IN ('KÖLN', 'de') OR age IS NULL", ["c", "d", "e"]),
        ("country IS NOT NULL AND NOT vip", ["b", "c", "e"]),
        ("lower(country) NOT LIKE 'f%'", ["c", "d", "e"]),
        ("web BETWEEN 20 AND 40 AND id NOT IN ('c')", ["b", "d"]),
        ("joined > DATE '2024-01-10' AND vip = FALSE", ["b", "c", "e"]),
        ("[Pay (k$)] > '2.5' -- the better paid", ["c", "d", "e"]),
    ],
)
def test_excluded_rows_are_exported_with_a_note_and_no_segment(condition, expected_ids):
    table = read_inline_table(CUSTOMERS_CSV)
    model = fit_two_segments(table, ["web"], where=condition)
    labeled = model.label(table).set_index("id")
    assert labeled.index[labeled["segment"].notna()].tolist() == expected_ids
    redacted_condition = condition.replace("('c')", "(…)")
    expected_note = f"No segment: does not meet {redacted_condition}"
    assert set(labeled["note"].drop(expected_ids)) == {expected_note}
    assert model.training_row_count == len(expected_ids)
    assert_notice(model, "rows_excluded_by_filter", row_count=len(table) - len(expected_ids))


def test_each_condition_reports_the_rows_that_it_excludes():
    table = read_inline_table(CUSTOMERS_CSV)
    model = fit_two_segments(table, ["web"], where=["age >= 18", "web < 45"])
    segmented = model.apply(table)
    effects = [segmented.prepared.describe_step_effect(step) for step in model.recipe.steps]
    assert effects == ["2 rows left out", "1 row left out"]
    assert segmented.to_labeled_frame()["note"][4] == "No segment: does not meet web < 45"


def test_unparsable_cell_in_a_condition_is_reported():
    table = read_inline_table(CUSTOMERS_CSV.replace("a,17", "a,minor"))
    model = fit_two_segments(table, ["web"], where="age > 20")
    assert_notice(model, "unparsable_cells", column="age", examples=['"minor" in row 2'])
