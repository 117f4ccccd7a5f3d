"""Outlier clipping and log transform, which keep extreme values from forming their own clusters."""

from dataclasses import dataclass

import numpy as np

from segmentation.common.arrays import FloatArray


@dataclass(frozen=True)
class SkewTransform:
    """Clipping to [`lowest`, `highest`], followed by `sign(x) * ln(1 + |x| / log_unit)`.

    A parameter of None disables its step.
    """

    lowest: float | None = None
    highest: float | None = None
    log_unit: float | None = None

    def __post_init__(self) -> None:
        if self.log_unit is not None and not self.log_unit > 0:
            raise ValueError(f"log_unit must be positive, not {self.log_unit}")

    def transform(self, values: FloatArray) -> FloatArray:
        """Clip `values`, then apply the log transform."""
        if self.lowest is not None or self.highest is not None:
            values = np.clip(values, self.lowest, self.highest)
        if self.log_unit is None:
            return values
        return np.copysign(np.log1p(np.abs(values) / self.log_unit), values)

    def inverse_transform(self, values: FloatArray) -> FloatArray:
        """Invert the log transform. Clipping is not invertible."""
        if self.log_unit is None:
            return values
        # The upper limit prevents overflow.
        magnitudes: FloatArray = np.expm1(np.abs(values).clip(max=500))
        return np.copysign(magnitudes * self.log_unit, values)
