"""Suggested segment names are unique, readable, and true of the segment's rows."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import segmentation as sg
from tests.support.fitted_models import (
    fit_exact_k,
    generate_independent_attributes,
    get_segment_names,
)
from tests.support.tables import make_clustered_table, read_inline_table


@pytest.mark.parametrize("features", [["salary"], ["region", "responded", "age"], None])
def test_thirty_segments_get_unique_names(sample, features):
    assert len(get_segment_names(sg.fit(sample.head(300), features, k=30))) == 30


def test_category_names_have_the_level_and_the_header(sample):
    expected = {"North region", "South region", "East region", "West region"}
    assert get_segment_names(fit_exact_k(sample, 4, ["region"])) == expected


@pytest.mark.parametrize(
    ("column", "roles", "expected"),
    [
        ("gender", {}, {"Gender F", "Gender M"}),
        ("is_trial", {}, {"Trial", "Not trial"}),
        ("no_of_children", {"no_of_children": "number"}, {"High children", "Low children"}),
    ],
)
def test_names_interpret_codes_flags_and_header_prefixes(column, roles, expected):
    model = fit_exact_k(generate_independent_attributes(), 2, [column], roles=roles)
    assert get_segment_names(model) == expected


def test_long_headers_are_shortened_to_the_words_that_differ():
    header = "id,lifetime_basket_value_total_web,lifetime_basket_value_total_shop"
    table = read_inline_table(f"{header} / a,10,900 / b,12,950 / c,900,11 / d,950,14")
    names = sg.fit(table).label(table)["segment_name"].tolist()
    assert names == ["High shop, low web"] * 2 + ["High web, low shop"] * 2


def test_display_name_replaces_the_header():
    table = make_clustered_table([[0, 0], [20, 20]], column_names=("x1", "x2"))
    names = get_segment_names(fit_exact_k(table, 2, display_names={"x1": "visits"}))
    assert len(names) == 2
    for name in names:
        assert "visits" in name
        assert "x1" not in name


def test_high_and_low_in_names_agree_with_the_segment_means():
    table = make_clustered_table(
        [[20, 20], [20, 80], [80, 20], [80, 80]], column_names=("visits", "basket")
    )
    labeled = fit_exact_k(table, 4).label(table)
    means_by_name = labeled.groupby("segment_name")[["visits", "basket"]].mean()
    assert len(means_by_name) == 4
    for name, means in means_by_name.iterrows():
        expected = {f"{'high' if mean > 50 else 'low'} {column}" for column, mean in means.items()}
        assert set(name.lower().split(", ")) == expected


@settings(max_examples=12)
@given(
    seed=st.integers(0, 99),
    k=st.integers(3, 9),
    feature_count=st.integers(2, 4),
    is_merged=st.booleans(),
)
def test_every_claim_holds_in_the_labeled_rows(seed, k, feature_count, is_merged):
    table = generate_independent_attributes(400, seed)
    model = fit_exact_k(table, k, ["spend", "age", "gender", "height"][:feature_count])
    if is_merged:
        model = model.apply(table).merge(1, 2)
    labeled = model.label(table)

    checked_count = 0
    for segment in model.segments:
        assert not segment.name.startswith("Group")
        segment_rows = labeled[labeled["segment"] == segment.number]
        for claim in segment.claims:
            if claim.says == "mid":
                continue
            cells = segment_rows[claim.column]
            if claim.says == "is":
                assert (cells.str.lower() == claim.level).mean() > 0.5
            else:
                is_above_mean = cells.mean() > labeled[claim.column].mean()
                assert is_above_mean == (claim.says == "high")
            checked_count += 1
    assert checked_count > 0


def test_merge_without_the_table_drops_a_name_that_no_longer_holds():
    table = generate_independent_attributes()
    model = fit_exact_k(table, 5, ["spend", "age", "height"], weights={"age": 0.01, "height": 0.01})
    mean_spend = model.label(table).groupby("segment")["spend"].mean()
    top_number = mean_spend.idxmax()
    assert model.get_segment(top_number).name == "Top spenders"

    merged_model = model.merge(top_number, mean_spend.idxmin())

    assert "Top" not in merged_model.get_segment(top_number).name
