"""The fixtures that earlier releases wrote, and comparisons with their stored output."""

import pandas as pd

from tests.support.tables import FIXTURES_DIRECTORY, parse_csv_rows

VERSION_2_DIRECTORY = FIXTURES_DIRECTORY / "version_2"
VERSION_3_DIRECTORY = FIXTURES_DIRECTORY / "version_3"


def assert_same_csv(actual_path, expected_path):
    pd.testing.assert_frame_equal(pd.read_csv(actual_path), pd.read_csv(expected_path))


def assert_same_offers(actual_bytes, expected_path):
    """Compare the ids, segments, offers and control group of two labelled CSV files."""
    assert _parse_offers(actual_bytes) == _parse_offers(expected_path.read_bytes())


def _parse_offers(data):
    rows = parse_csv_rows(data)
    id_column = next(iter(rows[0]))
    names = [id_column, "segment", "segment_name", "discount_pct", "offer"]
    # Only a model with a control group adds that column.
    if "control_group" in rows[0]:
        names.append("control_group")
    return [[row[name] for name in names] for row in rows]
