"""Drift between a model's training table and a newly labelled table."""

import pytest

import segmentation as sg
from data.generate import generate_sample_customers as generate_customers
from tests.support.messages import assert_notice


def get_significant_shifts(drift):
    """Return the significant shifts by subject, and assert that the notice lists them."""
    shifts = [shift for shift in drift.shifts if shift.is_significant]
    assert_notice(drift, "drift_detected", shifts=list(map(str, shifts)))
    return {shift.subject: shift for shift in shifts}


@pytest.mark.parametrize("row_count", [1, 5, 30, 300, 20_000])
def test_samples_of_the_training_population_show_no_drift(model, row_count):
    for seed in range(10, 30):
        table = generate_customers(row_count, 1, seed)
        assert not sg.drift(model.apply(table)).needs_refit, seed


@pytest.mark.parametrize("row_count", [10, 1_000])
def test_change_of_units_is_drift(model, row_count):
    table = generate_customers(row_count, 1, seed=5)
    drift = sg.drift(model.apply(table.assign(salary=table["salary"] / 1000)))
    assert drift.needs_refit
    assert get_significant_shifts(drift)['"salary"'].current_share == pytest.approx(1, abs=0.005)


def test_change_in_segment_shares_is_drift(model):
    table = generate_customers(2_000, 1, seed=5)
    drift = sg.drift(model.apply(table[table["spending_score"] > 60]))
    assert "Segment shares" in get_significant_shifts(drift)


def test_renamed_category_is_drift(sample):
    model = sg.fit(sample, ["salary", "region"], k=3, max_k=3)
    table = generate_customers(2_000, 1, seed=5)
    drift = sg.drift(model.apply(table.replace({"region": {"North": "N"}})))
    assert '"region"' in get_significant_shifts(drift)
