"""A join's time and memory stay proportional to its inputs."""

import pandas as pd
import pytest

import segmentation as sg
from segmentation.io.file_options import ReadMetadata, ReadOptions
from segmentation.io.reader import read_batches


def test_an_id_repeated_on_both_sides_is_refused_before_the_rows_multiply():
    training = pd.DataFrame({"customer_id": ["a", "b"], "visits": [1, 9]})
    model = sg.fit(training[["customer_id"]], ["visits"], k=2, join=training)
    repeated = pd.DataFrame({"customer_id": ["a"] * 100_000, "visits": 1})
    with pytest.raises(sg.SegmentationError) as raised:
        model.label(repeated[["customer_id"]], join=repeated)
    assert raised.value.code == "duplicate_join_ids"
    assert raised.value.values == {"column": "customer_id", "id_count": 1, "value": "a"}


def test_batches_grow_to_min_rows():
    content = pd.DataFrame({"x": range(250_000)}).to_parquet()
    batches = read_batches(content, ReadOptions(), ReadMetadata(), min_rows=100_000)
    sizes = list(map(len, batches))
    assert sum(sizes) == 250_000
    assert len(sizes) == 3
    assert min(sizes[:-1]) >= 100_000
