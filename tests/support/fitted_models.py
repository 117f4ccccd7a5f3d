"""Unclustered tables, and shortcuts from a table to the results of its fit."""

import numpy as np
import pandas as pd

import segmentation as sg
from tests.support.tables import to_feature_frame


def generate_gaussian_table(row_count=600):
    """Return three independent normal columns, `f0` to `f2`."""
    return to_feature_frame(np.random.default_rng(0).normal(50, 10, (row_count, 3)))


def generate_independent_attributes(row_count=900, seed=0):
    """Return numeric, count, categorical and boolean columns that are mutually independent."""
    rng = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "spend": rng.lognormal(6, 0.8, row_count).round(2),
            "age": rng.normal(45, 12, row_count).round(1),
            "height": rng.normal(170, 9, row_count).round(1),
            "no_of_children": rng.integers(0, 5, row_count),
            "gender": rng.choice(["F", "M"], row_count),
            "is_trial": rng.integers(0, 2, row_count),
        }
    )


def fit_exact_k(table, k, features=None, **options):
    """Fit `k` segments without searching any larger K, which is faster."""
    return sg.fit(table, features, k=k, max_k=k, **options)


def get_segment_names(model):
    return {segment.name for segment in model.segments}
