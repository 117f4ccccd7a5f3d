"""`Model.with_offer`, which edits a segment's name, discount and offer."""

import math

import pytest

from tests.support.messages import raises_code


def test_with_offer_edits_a_copy_and_strips_the_name(model):
    segment = model.with_offer(2, name=" VIP ", discount_pct=0, offer="").get_segment(2)
    assert segment.name == "VIP"
    assert segment.discount_pct == 0
    assert segment.offer == ""
    assert model.get_segment(2).is_unedited


@pytest.mark.parametrize(
    ("parameter", "value"), [("discount_pct", 101), ("discount_pct", math.nan), ("name", " ")]
)
def test_with_offer_rejects_an_invalid_value(model, parameter, value):
    with raises_code("invalid_parameter", parameter=parameter):
        model.with_offer(1, **{parameter: value})


def test_with_offer_rejects_a_duplicate_name_in_another_case(model):
    edited_model = model.with_offer(2, name="VIP")
    with raises_code("duplicate_segment_name", segment=2):
        edited_model.with_offer(1, name="vip")
