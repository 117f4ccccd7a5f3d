"""The default K: from the WCSS curve if the data has clusters, and a fallback otherwise."""

import pandas as pd

import segmentation as sg
from segmentation.clustering.k_selection import choose_k
from tests.support.fitted_models import generate_gaussian_table
from tests.support.messages import assert_notice, get_notice_codes
from tests.support.tables import make_clustered_table


def test_linear_curve_has_no_elbow_and_uses_the_two_thirds_rule():
    elbow = choose_k([50, 40, 30, 20, 10])
    assert elbow.recommended == 3
    assert elbow.rule == "two-thirds rule"
    assert elbow.knee is None
    (notice,) = elbow.build_notices(3)
    assert notice.code == "no_clear_elbow"


def test_knee_remark_reports_a_knee_that_differs_from_the_recommendation():
    elbow = choose_k([1000, 400, 200, 120, 80, 60, 50, 43, 30, 29.5, 29], 10)
    assert elbow.recommended == 9
    assert elbow.knee == 5
    assert "5" in elbow.knee_remark


def test_cluster_count_above_max_k_is_reported():
    centers = [[10 * x, 10 * y] for x in range(4) for y in range(4)]
    table = make_clustered_table(centers, rows_per_cluster=40)
    assert_notice(sg.fit(table), "k_range_too_small", max_k=10)

    model = sg.fit(table, max_k=25)
    assert model.k == 16
    assert "k_range_too_small" not in get_notice_codes(model)


def test_likelihood_finds_small_diffuse_clusters_beside_large_dense_ones():
    dense_table = make_clustered_table(
        [[150, 350], [180, 380], [210, 350]], rows_per_cluster=2000, cluster_std=3.3
    )
    diffuse_table = make_clustered_table(
        [[440, 300], [440, 400], [490, 350], [540, 300], [540, 400]],
        rows_per_cluster=100,
        cluster_std=10,
    )
    model = sg.fit(pd.concat([dense_table, diffuse_table]), ["salary", "score"])
    assert model.k == 8
    assert model.elbow.rule == "best-shaped groups"


def test_repeated_rows_give_one_segment_per_distinct_row():
    table = pd.DataFrame({"x": [1.5, 7, 20] * 10, "y": [4.5, 1, 9] * 10})
    assert sg.fit(table).k == 3


def test_separated_clusters_keep_their_natural_k():
    model = sg.fit(make_clustered_table([[0, 0], [20, 20]]))
    assert model.k == 2
    assert model.natural_k == 2
    assert not {"fallback_k", "arbitrary_segments"} & set(get_notice_codes(model))


def test_unclustered_data_gets_a_fallback_k_and_a_notice():
    model = sg.fit(generate_gaussian_table())
    assert 4 <= model.k <= 7
    assert model.elbow.natural_level == "none"
    assert_notice(model, "arbitrary_segments", k=model.k)


def test_fallback_k_is_limited_by_the_row_count():
    assert 2 <= sg.fit(generate_gaussian_table(row_count=25)).k <= 3


def test_requested_k_may_exceed_the_default_max_k():
    assert sg.fit(generate_gaussian_table(row_count=100), k=12).k == 12
