"""Separation between segments, without the gaps that are artefacts of feature encoding."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from segmentation.clustering.density_gaps import SeparationLevel, rate_separation
from segmentation.clustering.weighted_sample import WeightedSample
from segmentation.common.arrays import FloatArray
from segmentation.features.matrix import Feature, get_numeric_dimensions


def measure_numeric_separation(
    features: Sequence[Feature], sample: WeightedSample, centers: FloatArray
) -> tuple[SeparationLevel, tuple[float, ...]]:
    """Return the separation level, and each segment's smallest gap depth, on the numeric features.

    Categorical features, and numbers with a sentinel for "never", have gaps by construction. They
    are ignored unless there are no other features. In a discrete feature, such as a rating, a
    step of 1 does not count as a gap.
    """
    is_discrete = np.ones(sample.points.shape[1], bool)
    is_used = np.zeros(sample.points.shape[1], bool)
    for feature, dimension in get_numeric_dimensions(features).values():
        steps = np.diff(feature.inverse_transform(np.unique(sample.points[:, dimension])))
        is_discrete[dimension] = len(steps) > 0 and np.isclose(np.median(steps), 1)
        is_used[dimension] = feature.never is None
    if not is_used.any():
        is_used[:] = True
    return rate_separation(
        replace(sample, points=sample.points[:, is_used]), centers[:, is_used], is_discrete[is_used]
    )
