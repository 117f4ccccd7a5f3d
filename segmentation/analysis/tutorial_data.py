"""Two-dimensional data for the K-means tutorial, sampled from the user's table or generated."""

from dataclasses import dataclass, replace

import numpy as np
from sklearn.datasets import make_blobs

from segmentation.common.arrays import FloatArray, sample_row_indices
from segmentation.features.matrix import FeatureMatrix, get_numeric_dimensions
from segmentation.features.numeric import NumberFeature

MAX_CENTERS = 12
_POINT_COUNT = 500


@dataclass(frozen=True, eq=False)
class TutorialData:
    """Points in random order. They are scaled by `features`, which is empty for generated data."""

    points: FloatArray
    k: int
    axis_titles: tuple[str, ...]
    features: tuple[NumberFeature, ...] = ()

    def unscale_points(self, scaled_points: FloatArray) -> FloatArray:
        """Convert `scaled_points` to the features' original units."""
        if not self.features:
            return scaled_points
        return np.column_stack(
            [
                feature.inverse_transform(values)
                for feature, values in zip(self.features, scaled_points.T, strict=True)
            ]
        )

    def take_distinct_points(self, point_count: int) -> TutorialData:
        """Keep the first `point_count` distinct points, for a step-by-step example."""
        _, first_indices = np.unique(self.points, axis=0, return_index=True)
        return replace(self, points=self.points[np.sort(first_indices)[:point_count]])


def generate_tutorial_data() -> TutorialData:
    """Generate four Gaussian clusters, shifted to positive coordinates."""
    points = make_blobs(_POINT_COUNT, n_features=2, centers=4, random_state=1)[0]
    return TutorialData(points + 13, k=4, axis_titles=("visits", "items per visit"))


def sample_tutorial_data(matrix: FeatureMatrix, feature_names: list[str], k: int) -> TutorialData:
    """Sample two numeric features of `matrix`, and clip `k` to what the tutorial can show."""
    numeric_dimensions = get_numeric_dimensions(matrix.features)
    features, dimensions = zip(*(numeric_dimensions[name] for name in feature_names), strict=True)
    sample = matrix[sample_row_indices(len(matrix), _POINT_COUNT)]
    points = np.random.default_rng(0).permutation(sample[:, dimensions])
    k = min(max(k, 2), MAX_CENTERS, len(np.unique(points, axis=0)))
    return TutorialData(points, k, tuple(feature.title for feature in features), features)
