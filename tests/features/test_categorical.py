"""Categorical features: normalisation of spellings, rare values, and the cardinality limit."""

import pandas as pd

import segmentation as sg
from tests.support.messages import raises_code


def test_spelling_variants_share_a_level_and_unseen_values_get_a_note():
    table = pd.DataFrame({"city": ["Köln"] * 30 + ["KÖLN "] * 5 + ["Rome"] * 20 + ["Secretville"]})
    model = sg.fit(table, ["city"], k=2)
    assert [level.label for level in model.inputs[0].levels] == ["Köln", "Rome"]

    labeled = model.label(pd.DataFrame({"city": [" ko\u0308ln", "ROME", "Lima"]}))
    assert labeled["segment"].tolist()[:2] == [1, 2]
    assert labeled["note"].str.contains("Rare or unseen city").tolist() == [False, False, True]


def test_fit_rejects_a_feature_with_too_many_categories(monkeypatch):
    monkeypatch.setattr("segmentation.schema.column.MAX_CATEGORY_COUNT", 10)
    with raises_code("too_many_categories", column="city", limit=10):
        sg.fit(pd.DataFrame({"city": list("abcdefghijkl") * 3}), ["city"])
