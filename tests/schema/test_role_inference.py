"""Roles are inferred from the cells when the header is in another language, or is misleading."""

import numpy as np
import pandas as pd
import pytest

import segmentation as sg
from tests.support.fitted_models import fit_exact_k


def generate_columns(row_count=600):
    """Return {header: (cells, expected role)}. Most headers are Finnish, so no keyword matches."""
    rng = np.random.default_rng(0)
    return {
        "asiakas": (np.arange(row_count) + 1000, "id"),
        "tunnus": (rng.permutation(row_count) + 1, "id"),
        "kortti": (rng.integers(7 * 10**8, 8 * 10**8, row_count), "id"),
        "puhelin": ([f"+358 40 {n}" for n in rng.integers(10**6, 10**7, row_count)], "id"),
        "alue": ([f"{n:05}" for n in rng.integers(100, 99999, row_count)], "id"),
        "paikka": (rng.choice(rng.integers(10000, 99999, 80), row_count), "id"),
        "PLZ": (rng.integers(10000, 99999, row_count), "id"),
        "邮编": (rng.integers(100000, 999999, row_count), "id"),
        "luokka": (rng.integers(1, 5, row_count), "category"),
        "store_code": (rng.integers(100, 140, row_count), "category"),
        "kaupunki": (rng.choice(["Oslo", "oslo ", "Rome"], row_count), "category"),
        "vakio": ([3] * row_count, "text"),
        "liittyi": ([f"2021{month:02}15" for month in rng.integers(1, 13, row_count)], "date"),
        "palkka": (rng.integers(20000, 99999, row_count), "number"),
        "pyöreä": (rng.integers(20, 99, row_count) * 1000, "number"),
        "ikä": (rng.integers(18, 80, row_count), "number"),
        "käynnit": (rng.poisson(3, row_count), "number"),
        "order_count": (rng.integers(1, 4, row_count), "number"),
        "number_of_children": (rng.integers(0, 4, row_count), "number"),
        "income": (rng.integers(2_000_000, 9_000_000, row_count), "number"),
        "mobile_data": (rng.integers(0, 5000, row_count), "number"),
        "loyalty_index": (rng.integers(0, 100, row_count), "number"),
        "floor_area": (rng.integers(30, 400, row_count), "number"),
        "credit_card_paid": (rng.random(row_count).round(2), "number"),
    }


@pytest.mark.parametrize("is_text", [False, True])
def test_roles_are_inferred_and_only_numbers_become_features(is_text):
    columns = generate_columns()
    table = pd.DataFrame({name: cells for name, (cells, _) in columns.items()})
    if is_text:
        table = table.astype(str)
    expected_roles = {name: role for name, (_, role) in columns.items()}
    expected_features = [name for name, role in expected_roles.items() if role == "number"]

    assert {field.name: field.role for field in sg.describe_columns(table)} == expected_roles
    assert fit_exact_k(table, 2).features == expected_features
