"""The segment sizes of an order log at earlier dates, and the flows between segments."""

import pytest

import segmentation as sg
from benchmarks.forecasts import simulate_order_log


def test_sizes_and_flows_match_the_labels_at_the_previous_date():
    log = simulate_order_log(600, 500, 30, 300, 1)
    model = sg.fit(log)
    segmented = model.apply(log)
    history = sg.segment_history(segmented)
    previous = model.label(log, as_of=history.previous_date).set_index("customer_id")
    current = segmented.to_labeled_frame()

    expected_sizes = previous["segment"].value_counts().reindex(model.segment_numbers, fill_value=0)
    assert history.sizes.loc[history.previous_date].tolist() == expected_sizes.tolist()

    previous_names = current["customer_id"].map(previous["segment_name"])
    previous_names = previous_names.fillna("Not yet customers")
    assert len(history.flows) == 5
    for flow in history.flows.to_dict("records"):
        is_in_flow = (previous_names == flow["from"]) & (current["segment_name"] == flow["to"])
        assert flow["customers"] == is_in_flow.sum()
        assert flow["total_spend"] == pytest.approx(current["total_spend"][is_in_flow].sum())
