"""The added columns: segments, offers, confidence, notes, control groups and predictions."""

import numpy as np
import pandas as pd
import pytest

import segmentation as sg
from data.generate import generate_sample_customers
from tests.exports.sql.engines import ALL_ENGINES, FAST_ENGINES, TABLE, on_engines
from tests.support.tables import MARKUP_STRINGS, add_default_offers

NUMBER, CATEGORY = 'Pay "k$" `x`?', "o'city\\"
CITIES = ["Köln", "O'Fallon", "a\\b", "Москва", "New York"]
ID_AFFIXES = [("00", ""), ("1", ".0"), ("MÜLLER", ""), (" '", "x "), ("a", ".0")]


def add_row_numbers(table):
    return table.reset_index(drop=True).reset_index(names="row")


def build_mixed_table(row_count, seed):
    """Return customers with every kind of feature, blanks, outliers and names that need quoting."""
    random = np.random.default_rng(seed)
    table = generate_sample_customers(row_count, 1, seed).rename(columns={"salary": NUMBER})
    table[NUMBER] = table[NUMBER].mask(random.random(row_count) < 0.1)
    table.loc[:1, NUMBER] = [9e6, -5e5]
    table["annual_spend"] = (random.lognormal(4, 1.5, row_count) - 5).round(2)
    table[CATEGORY] = random.choice(CITIES, row_count)
    hours = pd.to_timedelta(random.integers(0, 20_000, row_count), "h")
    table["joined"] = pd.Timestamp("2020-01-01") + hours
    table["vip"] = random.random(row_count) < 0.3
    is_never = random.random(row_count) < 0.4
    table["days since call"] = np.where(is_never, -1, random.integers(1, 200, row_count))
    return table.assign(segment="the user's", _notes="the user's")


@pytest.fixture(scope="module")
def mixed_model():
    features = [NUMBER, "annual_spend", CATEGORY, "joined", "vip", "days since call"]
    model = sg.fit(build_mixed_table(600, 0), features, k=6, max_k=6, weights={"joined": 2})
    assert model.inputs[-1].never == -1
    for number, text in enumerate(MARKUP_STRINGS, 1):
        offer = f"{text}\n  $x :x ${{y}}"
        model = model.with_offer(number, name=text, offer=offer, discount_pct=number + 0.5)
    return model


@on_engines(*FAST_ENGINES)
def test_labels_that_can_be_computed_by_hand(engine):
    training = pd.DataFrame({"id": list("abcde"), "x": [0, 0, 0, 10, 10]})
    model = add_default_offers(sg.fit(training, ["x"], k=2, scaling="none"))
    low, high = sorted(model.segment_numbers, key=lambda number: model.get_segment(number).centre)
    table = pd.DataFrame({"id": list("abcd"), "x": pd.array([0, 2, 9, None], "Int64")})
    result = engine.label(model, table)
    assert result["segment"].tolist() == [low, low, high, None]
    # 1 minus the distance to the nearest center over that to the next: 0/10, 2/8 and 1/9.
    assert result["confidence"].tolist() == [1, 0.75, 0.89, None]
    assert result["discount_pct"].tolist() == [10, 10, 10, None]
    assert result["offer"].tolist() == ["Ten off", "Ten off", "Ten off", ""]


@on_engines(*ALL_ENGINES)
def test_every_kind_of_feature_and_literal_user_text(engine, mixed_model):
    table = build_mixed_table(60, 1)
    spellings = ["KÖLN", " köln\u00a0", "МОСКВА", "Lima", None, "", "N/A", "new \t york."]
    table.loc[4:11, CATEGORY] = spellings
    table.loc[12, [NUMBER, "annual_spend", "joined"]] = None
    table.loc[13, "joined"] = pd.Timestamp("2024-05-05 23:59")
    result = engine.assert_matches_library(mixed_model, table)
    assert MARKUP_STRINGS[-1] in set(result["segment_name"])


@on_engines(*FAST_ENGINES)
@pytest.mark.parametrize("k", [1, 4])
def test_a_tie_goes_to_the_same_segment(engine, k):
    corners = pd.DataFrame([(0.0, 0.0), (0, 0.6), (0.6, 0), (0.6, 0.6)] * 5, columns=["x", "y"])
    grid = pd.DataFrame([(x / 10, y / 10) for x in range(7) for y in range(7)], columns=["x", "y"])
    engine.assert_matches_library(sg.fit(corners, k=k), add_row_numbers(grid))


@on_engines(*ALL_ENGINES)
def test_rules_merges_splits_and_a_filter_on_the_result(engine, typed_sample):
    rules = {"Old": "age >= 60", "Rich": "salary > 90000"}
    features = ["salary", "spending_score"]
    model = sg.fit(typed_sample, features, k=4, max_k=4, segments=rules)
    model = model.merge(1, 2).merge(3, 6).split(5, typed_sample).split(3, typed_sample)
    table = typed_sample[:80].astype(dict.fromkeys(features, float))
    table.loc[:20, features] = np.nan
    result = engine.assert_matches_library(model, table)
    query = f"SELECT * FROM ({sg.to_sql(model, TABLE, engine.dialect)}) AS q WHERE segment = 5"
    assert len(engine.run_query(query, table)) == (result["segment"] == 5).sum() > 0


@on_engines("duckdb", "postgres", "spark", "bigquery")
def test_control_group_by_text_and_float_ids(engine, model, typed_sample):
    model = add_default_offers(model).with_control({1: 50, 2: 20, 4: 35}, seed=3)
    ids = [None, "", "none", *(f"{p}{n}{s}" for n in range(9) for p, s in ID_AFFIXES)]
    for customer_ids in [ids, 1e10 + np.arange(40.0)]:
        table = typed_sample[: len(customer_ids)].assign(customer_id=customer_ids)
        result = engine.assert_matches_library(model, add_row_numbers(table))
        assert set(result["control_group"]) == {"yes", "no"}


@pytest.fixture(scope="module")
def trial():
    """A past campaign. Young customers on a rolling plan buy more often, and react to a voucher."""
    random, row_count = np.random.default_rng(0), 2_000
    table = pd.DataFrame(
        {
            "age": random.integers(18, 78, row_count),
            "plan": random.choice(["rolling", "yearly"], row_count),
            "mail": random.choice(["none", "voucher"], row_count),
        }
    )
    is_young = table["age"] < 40
    chance = 0.1 + 0.3 * (table["plan"] == "rolling") + 0.5 * (is_young & (table["mail"] != "none"))
    return table.assign(bought=(random.random(row_count) < chance) * 1)


@pytest.fixture(scope="module")
def outcome_model(trial):
    return sg.fit(trial, outcome="bought", k=2, max_k=2)


@pytest.fixture(scope="module")
def response_model(trial):
    return sg.fit(trial, outcome="bought", group="mail", held_back="none")


@on_engines(*FAST_ENGINES, "bigquery")
def test_likelihood(engine, outcome_model, trial):
    result = engine.assert_matches_library(outcome_model, add_row_numbers(trial[:30]))
    assert result["likelihood"].nunique() > 2


@on_engines(*FAST_ENGINES)
def test_expected_lift(engine, response_model, trial):
    with_blanks = trial.assign(age=trial["age"].mask(trial.index < 20))[:100]
    result = engine.assert_matches_library(response_model, add_row_numbers(with_blanks))
    assert result["expected_lift"].nunique() > 1


@on_engines(*FAST_ENGINES)
def test_a_new_column_named_like_a_working_column_changes_no_label(engine, model, typed_sample):
    table = typed_sample[:20]
    result = engine.label(model, table.assign(_salary=0.0, _segment=1))
    assert result["segment"].tolist() == model.label(table)["segment"].tolist()
