"""A fit does not depend on the order of rows or columns, or on concurrent fits."""

from concurrent.futures import ThreadPoolExecutor

import pandas as pd
import pytest

import segmentation as sg
from benchmarks.synthetic_data import generate_points
from data.generate import generate_sample_customers
from tests.support.fitted_models import fit_exact_k
from tests.support.tables import to_feature_frame

# More than WEIGHTED_SAMPLE_SIZE and two blocks of rows, so sampling and threads are involved.
LARGE_ROW_COUNT = 70_000


def shuffle_rows_and_reverse_columns(table):
    return table.sample(frac=1, random_state=1).iloc[:, ::-1]


@pytest.mark.parametrize("seed", range(4))
def test_segment_numbers_do_not_depend_on_the_seed_or_row_order(seed):
    table = pd.DataFrame({"x": [0, 1, 10, 11]}).sample(frac=1, random_state=seed)
    labeled = sg.fit(table, k=2, seed=seed).label(table)
    assert labeled.sort_index()["segment"].tolist() == [1, 1, 2, 2]


def test_partition_of_noise_does_not_depend_on_row_or_column_order():
    table = to_feature_frame(generate_points("no-groups", 3000, 4, 0))
    reordered_table = shuffle_rows_and_reverse_columns(table)
    expected = fit_exact_k(table, 7).label(table)["segment"]
    actual = fit_exact_k(reordered_table, 7).label(reordered_table)["segment"]
    assert actual.sort_index().tolist() == expected.tolist()


@pytest.mark.parametrize("row_count", [3_000, LARGE_ROW_COUNT])
def test_default_segments_names_and_offers_do_not_depend_on_row_or_column_order(row_count):
    table = generate_sample_customers(row_count, 1, 2)
    reordered_table = shuffle_rows_and_reverse_columns(table)
    label_columns = ["segment", "segment_name", "discount_pct"]
    expected = sg.fit(table).label(table)[label_columns]
    actual = sg.fit(reordered_table).label(reordered_table)[label_columns]
    pd.testing.assert_frame_equal(actual.sort_index(), expected)


def test_concurrent_fits_give_equal_models():
    table = to_feature_frame(generate_points("overlapping", LARGE_ROW_COUNT, 3, 0))
    with ThreadPoolExecutor(3) as executor:
        first, second, third = executor.map(sg.fit, [table] * 3)
    assert first == second == third
