"""Customers who opted out are absent from every output of a campaign."""

import io
import zipfile

import numpy as np
import pytest

import segmentation as sg
from tests.support.fitted_models import fit_exact_k
from tests.support.tables import make_clustered_table, parse_csv_rows


def read_listed_ids(archive_bytes):
    with zipfile.ZipFile(io.BytesIO(archive_bytes)) as archive:
        return {
            row["id"] for name in archive.namelist() for row in parse_csv_rows(archive.read(name))
        }


@pytest.mark.parametrize(
    ("header", "opt_out_value", "opt_in_value"),
    [("do_not_contact", "yes", "no"), ("opt_in", "no", "yes")],
)
def test_opted_out_customers_get_no_offer_and_are_in_no_list_or_control_group(
    header, opt_out_value, opt_in_value
):
    table = make_clustered_table([[0, 0], [20, 20]])
    is_opted_out = table.index % 4 == 0
    table[header] = np.where(is_opted_out, opt_out_value, opt_in_value)
    contactable_ids = set(table["id"][~is_opted_out])
    model = fit_exact_k(table, 2).with_offer(1, discount_pct=10).with_offer(2, discount_pct=10)
    assert model.features == ["salary", "score"]

    segmented = model.with_control(30).apply(table)

    labeled = segmented.to_labeled_frame()
    opted_out_rows = labeled[is_opted_out]
    assert set(opted_out_rows["discount_pct"]) == {0}
    assert set(opted_out_rows["offer"]) == {""}
    assert set(opted_out_rows["control_group"]) == {"no"}
    assert set(sg.freeze(segmented).ids.to_pylist()) == contactable_ids

    offered_ids = set(labeled["id"][labeled["discount_pct"] > 0])
    assert 0 < len(offered_ids) < 300
    assert offered_ids <= read_listed_ids(sg.segment_lists(segmented)) <= contactable_ids

    plan = sg.plan(segmented, sg.Assumptions(average_revenue=1))
    assert plan.contacted == len(offered_ids)
    assert plan.held_back == 300 - len(offered_ids)
    assert plan.barred == 100
    assert plan.totals["revenue"] == len(offered_ids)
