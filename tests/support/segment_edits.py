"""Models with user-entered names and offers, for the tests of merges, splits and refits."""

# Three separate clusters, and then two close ones that share a segment at K = 4.
FIVE_CENTERS = [[0, 0], [0, 30], [30, 0], [30, 26], [30, 34]]
# Four well-separated clusters.
FOUR_CENTERS = [[0, 0], [0, 30], [40, 0], [40, 30]]


def add_custom_offers(model):
    """Give segment n the name "Custom n" and a discount of n + 10 percent."""
    for number in model.segment_numbers:
        model = model.with_offer(
            number, name=f"Custom {number}", discount_pct=number + 10, offer="A gift"
        )
    return model


def get_segment_labels(model, table):
    """Return each row's segment number."""
    return model.label(table)["segment"].astype(int).to_numpy()
