"""The sample files in data/."""

from data.generate import generate_sample_tables
from tests.support.tables import REPOSITORY_ROOT


def test_sample_files_match_their_generator():
    tables = generate_sample_tables()
    assert {"customers.csv", "orders.csv"} <= tables.keys()
    for file_name, table in tables.items():
        expected = table.to_csv(index=False, lineterminator="\n")
        assert (REPOSITORY_ROOT / "data" / file_name).read_text() == expected, file_name
