"""The order in which `choose_recipients` selects customers under a limit or a budget."""

import segmentation as sg


def test_limit_prefers_known_profit_to_high_revenue(sample, model):
    number = max(model.segments, key=lambda segment: segment.discount_pct).number
    assumptions = sg.Assumptions("annual_spend", extra_sales_by_segment={number: 80}, at_most=50)
    segmented = sg.choose_recipients(model.apply(sample), assumptions)
    recipients = segmented.to_labeled_frame()[segmented.to_be_mailed()]
    assert recipients["segment"].tolist() == [number] * 50


def test_budget_prefers_the_highest_profit_per_unit_of_cost(sample, model):
    model = model.with_offer(1, discount_pct=20, offer="A").with_offer(2, discount_pct=0, offer="B")
    assumptions = sg.Assumptions(
        "annual_spend", contact_cost=0.1, extra_sales_by_segment={1: 300, 2: 10}, budget=1_000
    )
    rows = sg.choose_recipients(model.apply(sample), assumptions).to_labeled_frame()
    recipient_counts = rows.query("offer != ''")["segment"].value_counts()
    assert recipient_counts[2] == model.get_segment(2).size
    assert 0 < recipient_counts[1] < model.get_segment(1).size
