"""The choice of the revenue column for campaign costs."""

import pandas as pd

import segmentation as sg


def test_operating_revenue_is_accepted_as_the_revenue_column(sample, model):
    renamed_table = sample.rename(columns={"annual_spend": "operating_revenue"})
    assumptions = sg.Assumptions(revenue_column="operating_revenue", revenue_days=365)
    actual = sg.costs(model.apply(renamed_table), assumptions)
    expected = sg.costs(model.apply(sample), sg.Assumptions(revenue_column="annual_spend"))
    pd.testing.assert_frame_equal(actual, expected)
