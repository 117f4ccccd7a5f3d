"""The fitted clusters: WCSS against scikit-learn's, and tables with few distinct rows."""

import pandas as pd
import pytest
from sklearn.cluster import KMeans
from sklearn.metrics import pairwise_distances_argmin_min
from sklearn.preprocessing import StandardScaler

import segmentation as sg
from benchmarks.synthetic_data import DATASET_SHAPES, generate_points
from segmentation.clustering.search import SWEEP_SAMPLE_SIZE
from tests.support.messages import assert_notice, raises_code
from tests.support.public_files import read_public_customers
from tests.support.tables import to_feature_frame


# The row counts select the search on all rows, on a coreset, and on a weighted sample.
@pytest.mark.parametrize("shape", DATASET_SHAPES)
@pytest.mark.parametrize(
    ("row_count", "column_count", "k"), [(200, 8, 9), (5_000, 2, 7), (80_000, 4, 6)]
)
def test_wcss_is_within_half_a_percent_of_ten_scikit_learn_starts(
    shape, row_count, column_count, k
):
    values = generate_points(shape, row_count, column_count, seed=7)
    table = to_feature_frame(values)
    points = StandardScaler().fit_transform(values)
    reference_wcss = KMeans(k, n_init=10, random_state=0).fit(points).inertia_

    model = sg.fit(table, k=k, scaling="standard")

    center_indices, distances = pairwise_distances_argmin_min(points, model.centers)
    assert model.wcss == pytest.approx((distances**2).sum())
    assert model.wcss <= 1.005 * reference_wcss
    assert (model.label(table)["segment"] == center_indices + 1).all()
    assert model.elbow.estimated == (row_count > SWEEP_SAMPLE_SIZE)


@pytest.mark.parametrize("repeat_count", [10, 30_000])
def test_k_is_limited_by_the_distinct_row_count(repeat_count):
    table = pd.DataFrame(
        {"x": [1.5, 2.5] * repeat_count + [2.0], "y": [3.5, 9.5] * repeat_count + [6.0]}
    )
    with raises_code("too_few_distinct_rows", value=5, limit=3):
        sg.fit(table, k=5, scaling="standard")
    assert sg.fit(table, k=3, scaling="standard").wcss == pytest.approx(0)


def test_equal_rows_get_the_same_segment():
    table = pd.DataFrame({"order_count": [1, 1, 1, 1, 2]})
    assert sg.fit(table).label(table)["segment"].tolist() == [1, 1, 1, 1, 2]


def test_segment_of_one_customer_is_reported(corpus):
    model = sg.fit(read_public_customers(corpus, "wholesale"), k=5, scaling="standard")
    assert model.get_segment(5).size == 1
    assert_notice(model, "tiny_segments", segments=[5])
