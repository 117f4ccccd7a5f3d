"""`Segmenter`, the scikit-learn estimator interface."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.spatial.distance import cdist
from sklearn.base import (
    BaseEstimator,
    ClassNamePrefixFeaturesOutMixin,
    ClusterMixin,
    TransformerMixin,
)
from sklearn.utils.validation import check_is_fitted, validate_data

from segmentation.common.arrays import FloatArray, IntArray
from segmentation.features.numeric import Scaling
from segmentation.io.frames import to_pandas_frame
from segmentation.model.segmented import Segmented
from segmentation.pipeline.fit_api import fit
from segmentation.schema.schema import Role


class Segmenter(ClassNamePrefixFeaturesOutMixin, TransformerMixin, ClusterMixin, BaseEstimator):  # type: ignore[misc]
    """Customer segmentation as a scikit-learn estimator, with one row of `X` per customer.

    The parameters are those of `segmentation.fit`. A label is an index into `model_.segments`, or
    -1 for a row with no segment.
    """

    def __init__(
        self,
        k: int | None = None,
        *,
        features: Sequence[str] | None = None,
        max_k: int = 10,
        scaling: Scaling = "auto",
        seed: int = 0,
    ) -> None:
        self.k = k
        self.features = features
        self.max_k = max_k
        self.scaling = scaling
        self.seed = seed

    def fit(self, X: Any, y: Any = None) -> Self:
        """Fit `model_` to `X`, and set `labels_`. `y` is ignored."""
        table = self._validate_input(X, is_training=True)
        features = self.features
        roles: dict[str, Role] = {}
        if not hasattr(self, "feature_names_in_"):
            # Without column names an id cannot be recognised, so every column is a number.
            roles = dict.fromkeys(table.columns, "number")
            if features is None:
                features = list(roles)
        self.model_ = fit(
            table,
            features,
            self.k,
            self.max_k,
            self.scaling,
            self.seed,
            roles=roles,
            rows_are_customers=True,
        )
        self._n_features_out = self.model_.k
        self.labels_ = _get_labels(self.model_.apply(table))
        return self

    def predict(self, X: Any) -> IntArray:
        """Return the label of each row of `X`."""
        return _get_labels(self._apply_model(X))

    def transform(self, X: Any) -> FloatArray:
        """Return each scaled row's distance to each centre; NaN for a row with no segment."""
        segmented = self._apply_model(X)
        points = segmented.matrix.scale_rows(np.arange(len(segmented.table)))
        distances: FloatArray = cdist(points, self.model_.centers)
        distances[segmented.segment_indices >= self.model_.k] = np.nan
        return distances

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _apply_model(self, X: Any) -> Segmented:
        check_is_fitted(self)
        return self.model_.apply(self._validate_input(X, is_training=False))

    def _validate_input(self, X: Any, *, is_training: bool) -> pd.DataFrame:
        """Return `X` as a DataFrame. With `is_training`, record its column names and count."""
        table = to_pandas_frame(X)
        has_column_names = isinstance(table, pd.DataFrame) and all(
            isinstance(name, str) for name in table.columns
        )
        if has_column_names and is_training:
            validate_data(self, table, skip_check_array=True)
        if has_column_names and hasattr(self, "feature_names_in_"):
            return table
        array = validate_data(
            self,
            X,
            reset=is_training,
            ensure_all_finite="allow-nan",
            ensure_min_samples=2 if is_training else 1,
        )
        default_names = [f"x{index}" for index in range(array.shape[1])]
        return pd.DataFrame(array, columns=getattr(self, "feature_names_in_", default_names))


def _get_labels(segmented: Segmented) -> IntArray:
    labels = segmented.segment_indices.astype(np.int64)
    labels[labels >= segmented.model.k] = -1
    return labels
