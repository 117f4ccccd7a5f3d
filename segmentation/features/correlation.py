"""Pairwise correlation of features."""

import numpy as np

from segmentation.common.arrays import FloatArray


def compute_absolute_correlations(variables: FloatArray) -> FloatArray:
    """Return the absolute Pearson correlations between the rows of `variables`; 0 if undefined."""
    with np.errstate(all="ignore"):
        return np.nan_to_num(np.abs(np.atleast_2d(np.corrcoef(variables))))
