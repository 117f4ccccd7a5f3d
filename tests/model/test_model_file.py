"""Saving a model, and the validation of the file when it is loaded."""

import json

import pytest

import segmentation as sg
from segmentation.model.json_format import serialize_model
from tests.support.messages import raises_code


def load_document(document):
    return sg.load(json.dumps(document).encode())


@pytest.fixture
def document(model):
    """The sample model's file, parsed."""
    return json.loads(serialize_model(model))


def test_saved_model_equals_the_original(sample, tmp_path):
    model = sg.fit(sample, ["salary", "region", "annual_spend"], k=4, max_k=4)
    model = model.with_offer(1, name="Fidèles").with_control(5)
    model.save(tmp_path / "model.json")
    assert sg.load(tmp_path / "model.json") == model


def test_newer_format_version_is_rejected(document):
    document["version"] = 4
    with raises_code("unsupported_format_version", value=4, limit=3):
        load_document(document)


@pytest.mark.parametrize(
    ("key", "code"), [("version", "damaged_model_file"), ("format", "not_a_model_file")]
)
def test_missing_header_key_is_rejected(document, key, code):
    del document[key]
    with raises_code(code):
        load_document(document)


def test_missing_features_are_rejected(document):
    del document["model"]["inputs"]
    with raises_code("damaged_model_file", field="model.inputs"):
        load_document(document)


def test_empty_segment_list_is_rejected(document):
    document["model"]["segments"] = []
    with raises_code("damaged_model_file", value=0):
        load_document(document)


def test_zero_scale_factor_is_rejected(document):
    document["model"]["inputs"][0]["factor"] = 0
    with raises_code("damaged_model_file"):
        load_document(document)


@pytest.mark.parametrize(
    ("field", "value", "cause_code", "expected_values"),
    [
        ("centre", [1.0], "center_dimension_mismatch", {"value": 1, "expected": 2}),
        ("centre", [1e308, 0.0], "center_out_of_range", {}),
        ("discount_pct", 400, "invalid_parameter", {"parameter": "discount_pct", "limit": 100}),
        ("number", 2, "invalid_segment_numbers", {"segments": [2, 2, 3, 4, 5]}),
    ],
)
def test_invalid_segment_value_is_rejected(document, field, value, cause_code, expected_values):
    document["model"]["segments"][0][field] = value
    with raises_code("damaged_model_file", **expected_values) as exception_info:
        load_document(document)
    assert exception_info.value.__cause__.code == cause_code


@pytest.mark.parametrize(("field", "value"), [("centre", [1.0, float("nan")]), ("size", "many")])
def test_segment_field_of_the_wrong_type_is_rejected(document, field, value):
    document["model"]["segments"][0][field] = value
    with raises_code("damaged_model_file", field=f"model.segments.0.{field}"):
        load_document(document)


def test_merge_of_an_unknown_segment_is_rejected(model):
    document = json.loads(serialize_model(model.merge(2, 4)))
    (merge,) = document["model"]["changes"]
    assert merge["gone"] == 4
    merge["gone"] = 9
    with raises_code("damaged_model_file"):
        load_document(document)


@pytest.mark.parametrize(
    ("data", "code"),
    [
        pytest.param(b"", "invalid_model_json", id="empty"),
        pytest.param(b'{"format": "segm', "invalid_model_json", id="truncated"),
        pytest.param(b"\x80\x04pickle", "invalid_model_json", id="pickle"),
        pytest.param(b"[" * 100_000, "invalid_model_json", id="deeply_nested"),
        pytest.param(b"[]", "not_a_model_file", id="array"),
    ],
)
def test_other_file_content_is_rejected(data, code):
    with raises_code(code):
        sg.load(data)
