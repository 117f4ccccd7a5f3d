"""A segment defined by a rule has exactly the matching rows, also after a save or a refit."""

import pytest

import segmentation as sg
from segmentation.model.json_format import serialize_model
from tests.support.messages import assert_notice, raises_code
from tests.support.tables import make_clustered_table

RULES = {"VIP": "salary >= 60 AND city = 'Leeds'", "Local": "city = 'leeds'"}
FEATURES = ["salary", "score"]


@pytest.fixture(scope="module")
def table():
    table = make_clustered_table([[20, 20], [80, 20], [50, 80]], cluster_std=4)
    return table.assign(city=["Leeds", "York", "Hull"] * 200)


@pytest.fixture(scope="module")
def rule_model(table):
    return sg.fit(table, FEATURES, k=3, max_k=3, segments=RULES)


def get_member_indices(model, table, segment_name):
    return set(table.index[model.label(table)["segment_name"] == segment_name])


def test_first_matching_rule_assigns_the_segment(rule_model, table):
    leeds_rows = table[table["city"] == "Leeds"]
    expected_vip_indices = set(leeds_rows.query("salary >= 60").index)
    expected_local_indices = set(leeds_rows.query("salary < 60").index)
    assert rule_model.k == 5
    assert get_member_indices(rule_model, table, "VIP") == expected_vip_indices
    assert get_member_indices(rule_model, table, "Local") == expected_local_indices
    rule_texts = [rule.text for rule in sg.rules(rule_model.apply(table))]
    assert rule_texts[-2:] == list(RULES.values())


def test_rule_matches_a_row_with_blank_features(rule_model, table):
    blank_rows = table.head(2).assign(salary=None, score=None)
    assert rule_model.label(blank_rows)["segment_name"].tolist() == ["Local", ""]


def test_rule_segment_keeps_its_offer_through_a_refit_with_no_members(rule_model, table):
    model = sg.load(serialize_model(rule_model.with_offer(4, offer="Champagne")))
    first_refit = sg.fit(table[table["city"] != "Leeds"], max_k=3, previous=model)
    assert_notice(first_refit, "empty_rule_segment", segment=4)
    second_refit = sg.fit(table, max_k=3, previous=sg.load(serialize_model(first_refit)))
    actual_rows = second_refit.label(table).query("offer == 'Champagne'")
    expected_rows = table.query("salary >= 60 and city == 'Leeds'")
    assert actual_rows["id"].tolist() == expected_rows["id"].tolist()


def test_rules_can_cover_every_row(table):
    model = sg.fit(table, FEATURES, segments={"Rich": "salary >= 60", "Rest": "salary < 60"})
    assert [segment.name for segment in model.segments] == ["Rich", "Rest"]
    unmatched_row = model.label(table.head(1).assign(salary=None))
    assert unmatched_row["note"].tolist() == ["No segment: meets no segment's rule"]


def test_refit_adds_a_rule_and_removes_a_blank_one(rule_model, table):
    changes = {"North": "city = 'York'", "Local": ""}
    refit = sg.fit(table, max_k=3, previous=rule_model, segments=changes)
    assert list(refit.user_rule_conditions) == ["VIP", "North"]


@pytest.mark.parametrize(
    ("segments", "code", "expected_values"),
    [
        ({"A": "height > 2"}, "column_not_found", {"columns": ["height"]}),
        ({"A": "salary >"}, "invalid_expression_syntax", {"expression": "salary >"}),
        ({" ": "TRUE"}, "invalid_rule_name", {}),
    ],
)
def test_invalid_rule_is_rejected(table, segments, code, expected_values):
    with raises_code(code, **expected_values):
        sg.fit(table, FEATURES, segments=segments)
