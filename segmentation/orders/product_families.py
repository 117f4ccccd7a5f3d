"""Grouping of products into a few families, whose shares of spend are used as features."""

from collections.abc import Sequence

import numpy as np
from scipy.sparse import csr_array
from sklearn.cluster import KMeans
from sklearn.decomposition import TruncatedSVD
from sklearn.preprocessing import normalize

from segmentation.common.arrays import IntArray
from segmentation.common.errors import SegmentationError
from segmentation.common.parallel import limit_blas_threads
from segmentation.orders.purchases import Purchases
from segmentation.parsing.headers import make_unique_name
from segmentation.schema.orders.products import ProductFamily

MAX_UNGROUPED_PRODUCTS = 24
MAX_FAMILIES = 10
_MAX_PRODUCTS = 5_000
# A product name with fewer buyers may be personal data, so it is not saved in the model.
_MIN_BUYERS = 3
_MAX_SVD_COMPONENTS = 20
_MAX_TITLE_LENGTH = 40


def fit_product_families(
    purchases: Purchases, used_names: Sequence[str]
) -> tuple[ProductFamily, ...]:
    """Group the products into families, whose column names avoid `used_names`.

    Up to `MAX_UNGROUPED_PRODUCTS` products form one family each. More are clustered by their
    buyers. A family is named after its product with the largest sum of spend shares.
    """
    product_count = len(purchases.product_keys)
    buyer_counts = np.bincount(purchases.product_indices, minlength=product_count)
    share_sums = np.bincount(purchases.product_indices, purchases.spend_shares, product_count)
    ranked_indices = np.argsort(-share_sums.round(6), kind="stable")
    ranked_indices = ranked_indices[buyer_counts[ranked_indices] >= _MIN_BUYERS][:_MAX_PRODUCTS]
    if len(ranked_indices) <= 1:
        raise SegmentationError(
            f"To segment by products, at least two products need {_MIN_BUYERS} buyers each.",
            code="too_few_products",
            values={"min_buyers": _MIN_BUYERS},
        )
    labels: IntArray
    if len(ranked_indices) <= MAX_UNGROUPED_PRODUCTS:
        labels = np.arange(len(ranked_indices))
    else:
        labels = _cluster_products(purchases, ranked_indices)
    families: list[ProductFamily] = []
    for label in dict.fromkeys(labels.tolist()):
        member_indices = ranked_indices[labels == label]
        top_product_name = purchases.product_names[member_indices[0]]
        title = " ".join(top_product_name.split())[:_MAX_TITLE_LENGTH].strip()
        if len(member_indices) > 1:
            title += " and the like"
        family_columns = [family.column for family in families]
        column = make_unique_name(f"share of {title}", [*used_names, *family_columns])
        keys = sorted(purchases.product_keys[index] for index in member_indices)
        families.append(ProductFamily(column, title, tuple(keys)))
    return tuple(families)


def _cluster_products(purchases: Purchases, product_indices: IntArray) -> IntArray:
    """Return each product's label, from K-means on an SVD of the product-by-customer matrix."""
    matrix = csr_array(
        (np.sqrt(purchases.spend_shares), (purchases.product_indices, purchases.customer_indices)),
        shape=(len(purchases.product_keys), len(purchases.favorite_indices)),
    )[product_indices]
    component_count = min(_MAX_SVD_COMPONENTS, min(matrix.shape) - 1)
    with limit_blas_threads():
        svd = TruncatedSVD(component_count, algorithm="arpack", random_state=0)
        embeddings = normalize(svd.fit_transform(normalize(matrix))).round(6)
        k = min(MAX_FAMILIES, len(np.unique(embeddings, axis=0)))
        weights = np.sqrt(matrix.sum(axis=1))
        kmeans = KMeans(k, n_init=5, random_state=0)
        return np.asarray(kmeans.fit_predict(embeddings, sample_weight=weights))
