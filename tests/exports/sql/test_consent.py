"""Contact rules. A customer gets an offer only if every rule allows it."""

from datetime import date

import pandas as pd
import pytest

import segmentation as sg
from tests.exports.sql.engines import ALL_ENGINES, FAST_ENGINES, on_engines
from tests.support.tables import add_default_offers, read_inline_table


def get_contacted_ids(result):
    return result.loc[result["offer"] != "", "id"].tolist()


@on_engines(*ALL_ENGINES)
def test_a_refusal_applies_to_every_row_of_the_person(engine):
    table = read_inline_table(
        "id,email,x,newsletter,unsubscribed_at,notes / a1,a@x.test,1,yes,,fine / "
        "a1,other@x.test,2,no,, / b2,B@x.test,3,TRUE,, / c3,b@x.test,4,yes,2025-01-05, / "
        "d4,,50,Y,,likes red / e5,,60,maybe,, / f6,,70,yes,,Do not e-mail / g7,g@x.test,80,1,, / "
        "h8,,90,,, / i9,,95,yes,,never (any) offers"
    )
    table["x"] = table["x"].astype(int)
    table["unsubscribed_at"] = pd.to_datetime(table["unsubscribed_at"])
    model = add_default_offers(sg.fit(table, ["x"], k=2)).with_contact_rule("notes", "(no refusal)")
    result = engine.assert_matches_library(model, table.reset_index(names="row"))
    assert get_contacted_ids(result) == ["d4", "g7"]


@on_engines(*FAST_ENGINES)
def test_a_null_or_unknown_value_is_no_consent(engine):
    table = pd.DataFrame({"id": list("abc"), "x": [1, 2, 9], "opt_in": ["yes", "no", "yes"]})
    model = add_default_offers(sg.fit(table, ["x"], k=2))
    for values in ([True, False, None], [1.0, 0.0, None], [" YES", "later", None]):
        assert get_contacted_ids(engine.label(model, table.assign(opt_in=values))) == ["a"]
    with pytest.raises(Exception, match="opt_in"):
        engine.label(model, table.drop(columns="opt_in"))


@on_engines(*FAST_ENGINES, "bigquery")
def test_a_date_of_consent_must_be_typed(engine):
    table = pd.DataFrame({"id": list("abc"), "x": [1, 2, 9]})
    table["consented_at"] = [date(2024, 4, 3), None, date(2023, 1, 1)]
    model = add_default_offers(sg.fit(table, ["x"], k=2)).with_contact_rule(
        "consented_at", "(date)"
    )
    assert get_contacted_ids(engine.assert_matches_library(model, table)) == ["a", "c"]
    engine.assert_rejects_column("consented_at", model, table.assign(consented_at="2024-13-45"))


@on_engines("duckdb", "postgres")
def test_a_customer_who_refuses_is_not_in_the_control_group(engine, typed_sample):
    table = typed_sample[:60].assign(opt_in=[True, False] * 30)
    model = add_default_offers(sg.fit(table, ["salary"], k=2)).with_control(50)
    result = engine.assert_matches_library(model, table)
    assert set(result.loc[result["control_group"] == "yes", "opt_in"]) == {True}


@on_engines(*FAST_ENGINES)
def test_a_joined_list_of_opt_outs(engine):
    table = pd.DataFrame({"id": list("abcd"), "x": [1, 2, 8, 9]})
    opt_outs = pd.DataFrame({"id": ["b"]})
    model = add_default_offers(sg.fit(table, ["x"], k=2, join=opt_outs))
    model = model.with_contact_rule("in_second_file", "(blank)")
    assert get_contacted_ids(engine.assert_matches_library(model, table, opt_outs)) == list("acd")
