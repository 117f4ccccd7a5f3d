"""Inferred and overridden column roles, and their effect on the features and the saved model."""

import numpy as np
import pandas as pd
import pytest

import segmentation as sg
from segmentation.model.json_format import serialize_model
from segmentation.schema import roles


def test_saved_schema_keeps_formats_and_role_overrides(sample, model):
    fitted_model = sg.fit(sample, ["salary"], k=3, max_k=3, roles={"age": "text"})
    loaded_model = sg.load(serialize_model(fitted_model))
    assert loaded_model.schema.find_field("salary").format.decimal == "."
    assert "average age" in sg.summary(model.apply(sample))
    assert "average age" not in sg.summary(loaded_model.apply(sample))
    refitted_model = sg.fit(sample, previous=loaded_model, max_k=3)
    assert refitted_model.schema.find_field("age").role == "text"


def test_numeric_id_column_with_one_text_value_is_not_a_feature():
    ids = ["5012", "88", "731", "9004", "260", "4417", "1093", "WEB8"]
    table = pd.DataFrame({"customer_id": ids, "spend": range(0, 80, 10)})
    assert sg.fit(table, k=2, max_k=2).features == ["spend"]


def test_label_columns_are_not_features_after_repeated_round_trips(sample, tmp_path):
    # This input column has the name of a label column, but is the user's data.
    table = sample.head(200).assign(discount_pct=np.arange(200) % 37)
    expected_features = sg.fit(table, k=2, max_k=2).features
    assert "discount_pct" in expected_features
    path = tmp_path / "labeled.csv"
    for _ in range(3):
        model = sg.fit(table, k=6, max_k=6)
        assert model.features == expected_features
        for number in model.segment_numbers:
            model = model.with_offer(number, discount_pct=number * 2.5)
        sg.write_table(model.label(table), path)
        table = sg.read_table(path)
        assert "confidence" in table


def test_id_role_removes_a_requested_feature(sample):
    model = sg.fit(sample, ["salary", "spending_score"], roles={"salary": "id"}, max_k=2)
    assert model.features == ["spending_score"]


def test_id_role_removes_a_feature_of_the_previous_model(sample, model):
    refitted_model = sg.fit(sample, previous=model, roles={"salary": "id"}, max_k=2)
    assert refitted_model.features == ["spending_score"]


@pytest.mark.parametrize("personal_value", ["ann@x.test", "+44 20 7946 0958", "Ann Smith"])
def test_personal_value_on_two_rows_is_not_saved_as_a_category(personal_value):
    unique_values = [personal_value[:-1] + letter * 2 for letter in "abcdefghijklmnop"]
    cells = [personal_value, personal_value, *unique_values, *["unknown"] * 6]
    table = pd.DataFrame({"who": cells, "x": np.arange(len(cells)) ** 2})
    model = sg.fit(table, ["x", "who"], k=2, max_k=2, roles={"who": "category"})
    assert "who" in model.features
    assert personal_value not in serialize_model(model).decode()
    assert personal_value not in sg.summary(model.apply(table)).to_csv()


@pytest.mark.parametrize(
    ("template", "is_email"),
    [
        ("ann{}@example.test", True),
        ("ann{}@mail.пример.рф", True),
        ("t@{}", False),
        ("{}@1.50", False),
    ],
)
def test_email_role_requires_a_domain(template, is_email):
    table = pd.DataFrame({"x": [template.format(index) for index in range(5)]})
    (field,) = sg.describe_columns(table)
    assert (field.reason == roles.REASON_EMAILS) == is_email
