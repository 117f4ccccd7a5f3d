"""Errors, questions and notices carry a stable code and values."""

import ast
import pickle

import pytest

import segmentation as sg
from tests.support.tables import REPOSITORY_ROOT


def test_every_error_question_and_notice_in_the_source_has_a_code():
    paths = [*REPOSITORY_ROOT.glob("segmentation/**/*.py"), *REPOSITORY_ROOT.glob("pages/**/*.py")]
    has_code_by_location = {}
    for path in paths:
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if not isinstance(node, ast.Call):
                continue
            if ast.unparse(node.func).removeprefix("sg.") in (
                "SegmentationError",
                "Question",
                "Notice",
            ):
                # A keyword without a name is `**details`, which passes on a recorded code.
                has_code = any(keyword.arg in ("code", None) for keyword in node.keywords)
                has_code_by_location[f"{path.name}:{node.lineno}"] = has_code
    assert has_code_by_location
    assert [location for location, has_code in has_code_by_location.items() if not has_code] == []


@pytest.mark.parametrize(
    "error",
    [
        sg.SegmentationError("No column.", code="a_code", values={"column": "x"}),
        sg.Question("Which?", [sg.Answer("This", {})], code="a_code", values={"column": "x"}),
    ],
    ids=["error", "question"],
)
def test_pickling_keeps_the_message_code_and_values(error):
    restored = pickle.loads(pickle.dumps(error))
    assert str(restored) == str(error)
    assert restored.code == "a_code"
    assert restored.values == {"column": "x"}
