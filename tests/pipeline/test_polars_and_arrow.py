"""The library's functions accept polars and Arrow tables, and treat them like pandas tables."""

import numpy as np
import polars as pl
import pyarrow.csv
import pytest

import segmentation as sg
from tests.support.tables import REPOSITORY_ROOT, SAMPLE_FEATURES, SAMPLE_PATH

pytestmark = pytest.mark.parametrize(
    "read_csv", [pl.read_csv, pyarrow.csv.read_csv], ids=["polars", "arrow"]
)


def list_roles(table):
    return [field.role for field in sg.describe_columns(table)]


def test_label_returns_the_input_type_and_write_table_accepts_it(read_csv, sample, model, tmp_path):
    table = read_csv(SAMPLE_PATH)
    labeled = sg.fit(table, SAMPLE_FEATURES).label(table)
    assert type(labeled) is type(table)
    assert np.asarray(labeled["segment"]).tolist() == model.label(sample)["segment"].tolist()
    assert labeled.select(list(sample)).equals(table)
    sg.write_table(labeled, tmp_path / "labeled.csv")
    assert len(sg.read_table(tmp_path / "labeled.csv")) == len(sample)


def test_describe_columns_infers_the_same_roles(read_csv, sample):
    assert list_roles(read_csv(SAMPLE_PATH)) == list_roles(sample)


def test_rfm_finds_the_same_customer_count(read_csv):
    path = REPOSITORY_ROOT / "data" / "orders.csv"
    assert len(sg.rfm(read_csv(path))) == len(sg.rfm(sg.read_table(path)))
