"""The products that are over-represented in each segment's spend."""

import numpy as np
import pandas as pd

from segmentation.model.segmented import Segmented

DEFAULT_MAX_PRODUCTS = 3
# The ratio of a product's share of spend in a segment to its share among the other customers.
_MIN_SHARE_RATIO = 1.3
_MIN_BUYER_COUNT = 10
_MIN_BUYER_SHARE = 0.02
# The threshold is high because thousands of products may be tested.
_MIN_Z_SCORE = 3
_OUTPUT_COLUMNS = ["segment", "segment_name", "product", "buyers", "share", "others_share"]


def top_products(segmented: Segmented, max_products: int = DEFAULT_MAX_PRODUCTS) -> pd.DataFrame:
    """Return up to `max_products` over-represented products per segment, strongest first.

    `share` is the product's share of a member's spend, averaged over the members so that one large
    buyer cannot dominate it. `others_share` is the same for the other segments' customers. The
    result is empty if the table has no products.
    """
    model = segmented.model
    aggregated_orders = segmented.prepared.aggregated_orders
    purchases = aggregated_orders.purchases if aggregated_orders else None
    if purchases is None or not len(purchases.product_indices):
        return pd.DataFrame(columns=_OUTPUT_COLUMNS)
    product_count = len(purchases.product_keys)
    spend_shares = purchases.spend_shares

    # Each of these has shape (K, products). The dropped last row is for unassigned customers.
    purchase_segments = segmented.segment_indices[purchases.customer_indices].astype(np.intp)
    flat_indices = purchase_segments * product_count + purchases.product_indices
    buyer_counts, sums, square_sums = (
        np.bincount(flat_indices, weights, (model.k + 1) * product_count).reshape(model.k + 1, -1)[
            :-1
        ]
        for weights in (None, spend_shares, np.square(spend_shares))
    )

    # Count only the customers who bought a product.
    sizes = segmented.sum_by_segment(purchases.favorite_indices < product_count)[:, None]
    member_counts = np.maximum(sizes, 1)
    other_counts = np.maximum(sizes.sum() - sizes, 1)
    shares = sums / member_counts
    other_shares = (sums.sum(axis=0) - sums) / other_counts
    differences = shares - other_shares
    other_square_sums = square_sums.sum(axis=0) - square_sums
    variances = (square_sums / member_counts - shares**2) / member_counts
    variances += (other_square_sums / other_counts - other_shares**2) / other_counts
    is_overrepresented = (
        (shares >= _MIN_SHARE_RATIO * other_shares)
        & (differences >= _MIN_Z_SCORE * np.sqrt(np.maximum(variances, 0)))
        & (buyer_counts >= np.maximum(_MIN_BUYER_COUNT, _MIN_BUYER_SHARE * sizes))
        & (sizes < sizes.sum())
    )

    rows = []
    for segment_index, segment in enumerate(model.segments):
        product_indices = np.flatnonzero(is_overrepresented[segment_index])
        order = np.argsort(-differences[segment_index, product_indices], kind="stable")
        rows += [
            [
                segment.number,
                segment.name,
                purchases.product_names[product_index],
                int(buyer_counts[segment_index, product_index]),
                shares[segment_index, product_index],
                other_shares[segment_index, product_index],
            ]
            for product_index in product_indices[order][:max_products]
        ]
    return pd.DataFrame(rows, columns=_OUTPUT_COLUMNS)
