"""Row lookup, label previews, and the two-dimensional map of the customers."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import pairwise_distances_argmin

from segmentation.analysis import customers
from tests.support.fitted_models import fit_exact_k
from tests.support.tables import SAMPLE_FEATURES, SAMPLE_PATH, make_markup_table


@pytest.fixture(scope="module")
def segmented(sample, model):
    return model.apply(sample)


def test_typical_rows_are_the_nearest_to_the_center(segmented):
    segment_distances = segmented.center_distances[segmented.segment_indices == 1]
    row_indices = customers.find_typical_rows(segmented, 2, max_rows=5)
    assert segmented.center_distances[row_indices].tolist() == sorted(segment_distances)[:5]


def test_id_search_ignores_case_and_whitespace(segmented):
    assert customers.find_rows_by_id(segmented, "customer_id", " c00042").tolist() == [41]


def test_label_rows_matches_the_labeled_frame(segmented):
    row_indices = np.array([700, 3, 41, 999])
    expected = segmented.to_labeled_frame().iloc[row_indices]
    pd.testing.assert_frame_equal(customers.label_rows(segmented, row_indices), expected)


def test_map_centers_are_in_original_units(segmented):
    expected = pd.read_csv(SAMPLE_PATH).groupby(segmented.segment_indices)[SAMPLE_FEATURES].mean()
    np.testing.assert_allclose(customers.build_customer_map(segmented).centers, expected, rtol=1e-9)


def test_pca_projection_keeps_the_segments_separate():
    table = make_markup_table()
    customer_map = customers.build_customer_map(fit_exact_k(table, 3).apply(table), [])
    center_indices = pairwise_distances_argmin(customer_map.points, customer_map.centers)
    assert not customer_map.projection.has_original_units
    assert (center_indices == customer_map.segment_indices).mean() > 0.9
