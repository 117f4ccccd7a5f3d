"""Views of individual customers: typical members, search by id, and a two-dimensional map."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np
import pandas as pd
import pyarrow.compute as pc
from sklearn.decomposition import PCA

from segmentation.common.arrays import FloatArray, IntArray
from segmentation.features.matrix import get_numeric_dimensions
from segmentation.features.numeric import NumberFeature
from segmentation.model.model import Model
from segmentation.model.segmented import Segmented

MAX_MAP_POINTS = 2_000
_MAX_AXIS_CANDIDATES = 8
# The mean share of the squared distances between centres that the axis features must capture.
_MIN_AXIS_DISTANCE_SHARE = 0.55


def label_rows(segmented: Segmented, row_indices: IntArray) -> pd.DataFrame:
    """Return a preview of the labelled table for `row_indices`, without labelling other rows."""
    subset = replace(
        segmented,
        prepared=segmented.prepared.take_rows(row_indices),
        matrix=segmented.matrix.take_rows(row_indices),
        segment_indices=segmented.segment_indices[row_indices],
        center_distances=segmented.center_distances[row_indices],
        confidence_pct=segmented.confidence_pct[row_indices],
        skipped_masks={
            reason: mask[row_indices] for reason, mask in segmented.skipped_masks.items()
        },
        full_table_consent=segmented.consent.take_rows(row_indices),
    )
    return subset.build_labeled_table(is_preview=True).to_frame()


def find_typical_rows(segmented: Segmented, number: int, max_rows: int = 200) -> IntArray:
    """Return the indices of the rows of segment `number`, nearest to its centre first."""
    segment_index = segmented.model.segments.index(segmented.model.get_segment(number))
    row_indices = np.flatnonzero(segmented.segment_indices == segment_index)
    distances = segmented.center_distances
    if len(row_indices) > max_rows:
        nearest = np.argpartition(distances[row_indices], max_rows)[:max_rows]
        row_indices = np.sort(row_indices[nearest])
    return row_indices[np.argsort(distances[row_indices], kind="stable")]


def find_rows_by_id(segmented: Segmented, column: str, query: str, max_rows: int = 200) -> IntArray:
    """Return the indices of the rows whose id in `column` contains `query`, ignoring case.

    The shortest ids come first, because they are the closest matches.
    """
    ids = segmented.customers.get_column(column).to_strings()
    row_indices = np.flatnonzero(
        pc.match_substring(ids, query.strip(), ignore_case=True).to_numpy()
    )
    id_lengths = pc.binary_length(ids).to_numpy()[row_indices]
    shortest_first: IntArray = id_lengths.argsort(kind="stable")
    return row_indices[shortest_first[:max_rows]]


@dataclass(frozen=True, eq=False)
class Projection:
    """The two axes of a map: features in their original units, or principal components.

    `components` has shape (dimension count, 2), or is None if the axes are `feature_indices`.
    """

    axis_titles: tuple[str, str]
    log_axes: tuple[bool, bool]
    feature_indices: tuple[int, ...]
    components: FloatArray | None = None

    @property
    def has_original_units(self) -> bool:
        return self.components is None

    def project_rows(self, segmented: Segmented, row_indices: IntArray) -> FloatArray:
        """Return the coordinates of `row_indices`, of shape (rows, 2)."""
        matrix = segmented.matrix.take_rows(row_indices)
        if self.components is not None:
            return np.asarray(matrix.scale_rows(slice(None)) @ self.components)
        # With a single feature, the second axis keeps this random jitter.
        points = np.random.default_rng(0).uniform(-1, 1, (len(row_indices), 2))
        for axis, feature_index in enumerate(self.feature_indices):
            feature = matrix.features[feature_index]
            assert isinstance(feature, NumberFeature)
            values = matrix.columns[feature_index].numbers
            points[:, axis] = np.where(np.isnan(values), feature.fill, values)
        return points

    def project_centers(self, segmented: Segmented) -> FloatArray:
        """Return the coordinates of the segments' centres, of shape (K, 2)."""
        centers = segmented.model.centers
        if self.components is not None:
            return np.asarray(centers @ self.components)
        points = np.zeros((len(centers), 2))
        for axis, feature_index in enumerate(self.feature_indices):
            feature = segmented.matrix.features[feature_index]
            assert isinstance(feature, NumberFeature)
            dimension = segmented.matrix.dimension_slices[feature_index].start
            points[:, axis] = feature.inverse_transform(centers[:, dimension])
        return points


def select_axis_features(model: Model) -> list[str]:
    """Return the names of up to two numeric features that best separate the centres.

    Return an empty list if they capture too little of the distances between the centres.
    """
    dimensions = {
        name: dimension for name, (_, dimension) in get_numeric_dimensions(model.inputs).items()
    }
    first_indices, second_indices = np.triu_indices(model.k, 1)
    pair_count = len(first_indices)
    squared_differences = np.square(model.centers[first_indices] - model.centers[second_indices])
    # For each pair of centres, the share of their squared distance along each dimension.
    shares = squared_differences / np.maximum(
        squared_differences.sum(axis=1, keepdims=True), 1e-300
    )
    ranked_names = sorted(dimensions, key=lambda name: -shares[:, dimensions[name]].sum())
    candidates = ranked_names[:_MAX_AXIS_CANDIDATES]

    def compute_captured_shares(names: Sequence[str]) -> FloatArray:
        return np.asarray(shares[:, [dimensions[name] for name in names]].sum(axis=1))

    def score_axes(names: Sequence[str]) -> float:
        """Reward both the total separation and that of the least separated pair of centres."""
        captured_shares = compute_captured_shares(names)
        return float(np.sqrt(captured_shares).sum() + pair_count * captured_shares.min(initial=1))

    best_names = max(combinations(candidates, min(len(candidates), 2)), key=score_axes)
    if compute_captured_shares(best_names).sum() >= _MIN_AXIS_DISTANCE_SHARE * pair_count:
        return [name for name in dimensions if name in best_names]
    return []


def _build_feature_projection(segmented: Segmented, feature_names: list[str]) -> Projection:
    """Use one or two numeric features as the axes."""
    numeric_features = {
        feature.name: (index, feature)
        for index, feature in enumerate(segmented.model.inputs)
        if isinstance(feature, NumberFeature)
    }
    indices, features = zip(*(numeric_features[name] for name in feature_names), strict=True)
    is_log_axis = [
        feature.taming.log_unit is not None
        and segmented.matrix.columns[index].parsed.value_range[0] > 0
        for index, feature in zip(indices, features, strict=True)
    ]
    if len(features) == 1:
        return Projection((features[0].title, ""), (is_log_axis[0], False), indices)
    return Projection(
        (features[0].title, features[1].title), (is_log_axis[0], is_log_axis[1]), indices
    )


def _fit_pca_projection(segmented: Segmented, row_indices: IntArray) -> Projection:
    """Use the first two principal components of `row_indices` as the axes."""
    # Include the centres, so that the axes separate the segments even if there are few rows.
    points = np.vstack([segmented.matrix.scale_rows(row_indices), segmented.model.centers])
    with np.errstate(invalid="ignore", divide="ignore"):
        components = PCA(min(2, *points.shape), svd_solver="full").fit(points).components_
    # Pad with zeros if there is only one component.
    components = np.vstack([components, np.zeros((2, points.shape[1]))])[:2]
    titles = []
    for number, component in enumerate(components, 1):
        squared_loadings = [
            float(np.square(component[dimensions]).sum())
            for dimensions in segmented.matrix.dimension_slices
        ]
        leading_feature = segmented.model.inputs[int(np.argmax(squared_loadings))]
        titles.append(f"Component {number}, led by {leading_feature.title[:30]}")
    return Projection((titles[0], titles[1]), (False, False), (), components.T)


@dataclass(frozen=True, eq=False)
class CustomerMap:
    """The two-dimensional coordinates of a sample of the customers, and of all the centres."""

    projection: Projection
    points: FloatArray
    segment_indices: IntArray
    centers: FloatArray

    def downsample(self, point_count: int) -> CustomerMap:
        """Return a map of about `point_count` points, with the same segment proportions."""
        stride = max(len(self.points) // point_count, 1)
        indices = np.argsort(self.segment_indices, kind="stable")[::stride]
        return replace(
            self, points=self.points[indices], segment_indices=self.segment_indices[indices]
        )


def build_customer_map(segmented: Segmented, feature_names: list[str] | None = None) -> CustomerMap:
    """Project a sample of the customers onto one or two numeric features.

    If `feature_names` is None, they are selected automatically. If it is empty, PCA is used.
    """
    row_indices = segmented.sample_row_indices(MAX_MAP_POINTS)
    if feature_names is None:
        feature_names = select_axis_features(segmented.model)
    if feature_names:
        projection = _build_feature_projection(segmented, feature_names)
    else:
        projection = _fit_pca_projection(segmented, row_indices)
    return CustomerMap(
        projection=projection,
        points=projection.project_rows(segmented, row_indices),
        segment_indices=segmented.segment_indices[row_indices],
        centers=projection.project_centers(segmented),
    )
