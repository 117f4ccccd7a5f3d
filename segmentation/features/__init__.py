"""Feature selection, encoding and scaling: from typed columns to a numeric matrix."""

lazy from segmentation.features.categorical import CategoryFeature
lazy from segmentation.features.matrix import Feature
lazy from segmentation.features.numeric import SCALING_DESCRIPTIONS, NumberFeature

__all__ = ["SCALING_DESCRIPTIONS", "CategoryFeature", "Feature", "NumberFeature"]
