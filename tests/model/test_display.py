"""The text and HTML representations of a model and of its result."""

import pytest


@pytest.mark.parametrize("is_applied", [False, True], ids=["Model", "Segmented"])
def test_repr_lists_the_segments_and_html_escapes_their_names(sample, model, is_applied):
    model = model.with_offer(1, name="<b>VIP</b>")
    displayed_object = model.apply(sample.head(3)) if is_applied else model
    assert len(repr(displayed_object).splitlines()) == 2 + model.k
    assert "<b>VIP</b>" in repr(displayed_object)
    assert "<td>&lt;b&gt;VIP&lt;/b&gt;</td>" in displayed_object._repr_html_()
