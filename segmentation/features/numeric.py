"""`NumberFeature`, a number or date column as one scaled dimension, and the scaling methods."""

from dataclasses import dataclass, replace
from typing import Literal, get_args

import numpy as np

from segmentation.common.arrays import FloatArray, IntArray
from segmentation.common.formatting import format_number
from segmentation.features.skew import SkewTransform
from segmentation.schema.locale_detection import MagnitudeRange
from segmentation.schema.parse_results import ParseResult
from segmentation.schema.parsers import ParsedColumn
from segmentation.schema.table import Table

Scaling = Literal["auto", "standard", "robust", "minmax", "none"]
SCALINGS: tuple[Scaling, ...] = get_args(Scaling)

SCALING_DESCRIPTIONS: dict[Scaling, str] = {
    "auto": "Automatic: standard, after any log transform and outlier clipping",
    "standard": "Standard: every feature gets the same standard deviation",
    "robust": "Robust: by the median and interquartile range",
    "minmax": "Min-max: every feature runs from 0 to 1",
    "none": "None: the feature with the largest numbers dominates",
}

DISTRIBUTION_SAMPLE_SIZE = 20_000


@dataclass(frozen=True)
class NumberFeature:
    """A number or date column with its fitted imputation and scaling.

    A value `x` is scaled as `(taming.transform(x) - centre) * factor`. A date is first converted
    to the number of days before `as_of`.
    """

    kind: Literal["number", "date"]
    name: str
    # The day number from which a date is counted back; None for a number.
    as_of: int | None
    weight: float
    # The value imputed for blanks.
    fill: float
    # The outlier clipping and log transform.
    taming: SkewTransform
    centre: float
    factor: float
    # The mean and standard deviation of the scaled training values.
    scaled_mean: float
    scaled_deviation: float
    # The range outside which an unscaled value is an outlier.
    usual: tuple[float, float]
    # The training histogram: bin edges, and the share of rows in each bin, with blanks last.
    edges: tuple[float, ...]
    shares: tuple[float, ...]
    # A sentinel value that means "never", such as -1, and the value that replaces it.
    never: float | None = None
    never_as: float = 0.0
    display_name: str | None = None

    def __post_init__(self) -> None:
        if not (self.factor > 0 and self.scaled_deviation > 0):
            raise ValueError("factor and scaled_deviation must be positive")
        if len(self.shares) != len(self.edges) + 2:
            raise ValueError("shares must have len(edges) + 2 items")
        if (self.kind == "date") == (self.as_of is None):
            raise ValueError('as_of must be set if and only if kind is "date"')

    @property
    def dimension_count(self) -> int:
        return 1

    @property
    def title(self) -> str:
        if self.display_name:
            return self.display_name
        return self.name if self.kind == "number" else f"days since {self.name}"

    @property
    def imputed_value_text(self) -> str:
        return format_number(self.fill) + ("" if self.kind == "number" else " days ago")

    @property
    def magnitudes(self) -> MagnitudeRange:
        return MagnitudeRange.from_quantiles(self.edges, max(map(abs, self.usual)))

    def read_values(self, table: Table) -> ParseResult:
        """Read the feature's unscaled values from `table`."""
        if self.as_of is None:
            return table.parse_numbers(self.name)
        return to_elapsed_days(table.parse_dates(self.name), self.as_of)

    def write_scaled_values(
        self, out: FloatArray, values: FloatArray, *, has_blanks: bool = True
    ) -> None:
        """Impute and scale `values` into `out`, of shape (1, rows)."""
        if has_blanks:
            values = np.where(np.isnan(values), self.fill, values)
        if self.never is not None:
            values = np.where(values == self.never, self.never_as, values)
        np.subtract(self.taming.transform(values), self.centre, out=out[0])
        out *= self.factor

    def mask_sentinel(self, values: FloatArray) -> FloatArray:
        """Replace the sentinel value `never` with NaN, so that it does not bias averages."""
        return values if self.never is None else np.where(values == self.never, np.nan, values)

    def inverse_transform(self, scaled: FloatArray) -> FloatArray:
        """Convert scaled values back to the column's units."""
        return self.taming.inverse_transform(scaled / self.factor + self.centre)

    def count_per_bin(self, values: FloatArray) -> IntArray:
        """Count the values in each bin of the training histogram, with blanks last."""
        return compute_histogram(values, np.array(self.edges))


def to_elapsed_days(dates: ParseResult, as_of: int) -> ParseResult:
    """Convert `dates` to the number of days before the day number `as_of`."""
    elapsed_days = ParsedColumn(as_of - dates.numbers, dates.parsed.unparsable_indices)
    return replace(dates, parsed=elapsed_days)


def compute_histogram(values: FloatArray, edges: FloatArray) -> IntArray:
    """Count the values in each of `len(edges) + 1` right-closed bins, then the NaNs."""
    non_blank_count = np.count_nonzero(~np.isnan(values))
    cumulative_counts = [np.count_nonzero(values <= edge) for edge in edges]
    return np.diff([0, *cumulative_counts, non_blank_count, len(values)])
