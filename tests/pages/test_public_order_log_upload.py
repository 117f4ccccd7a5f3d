"""The dashboard aggregates an uploaded public order log without any input from the user."""

from tests.support.public_files import ORDER_LOG_TOTALS, get_order_log_path
from tests.support.tables import compute_order_totals


def test_uploaded_log_has_the_expected_totals(corpus, dashboard):
    path = get_order_log_path(corpus, "groceries")
    dashboard.upload_file("customers", path.read_bytes(), path.name)
    labeled = dashboard.project.segmented.to_labeled_frame()
    assert compute_order_totals(labeled) == ORDER_LOG_TOTALS["groceries"]
