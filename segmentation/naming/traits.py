"""Per-segment statistics of columns, on which names, stories and profiles are based."""

from dataclasses import dataclass

import numpy as np

from segmentation.clustering.overlap import build_contingency_table
from segmentation.common.arrays import FloatArray, IntArray
from segmentation.common.formatting import format_number
from segmentation.parsing.header_keywords import (
    AMOUNT_KEYWORDS,
    NON_REVENUE_KEYWORDS,
    NON_SPEND_KEYWORDS,
    PRODUCT_COUNT_KEYWORDS,
    SPEND_KEYWORDS,
    TOTAL_KEYWORDS,
)
from segmentation.parsing.headers import KeywordMatcher
from segmentation.schema.schema import Field

_YEAR_KEYWORDS = KeywordMatcher("year yob jahr geburtsjahr año ano année")
_MIN_YEAR = 1850
_MAX_YEAR = 2100


@dataclass(frozen=True, eq=False)
class Trait:
    """A numeric column's mean, or a category level's share, by segment and overall.

    Blanks are excluded. `level` is None for a numeric column.
    """

    column: str
    level: str | None
    means: FloatArray
    overall_mean: float
    standard_deviation: float
    # The number of non-blank rows in each segment.
    counts: FloatArray

    @property
    def title(self) -> str:
        return self.column if self.level is None else f"{self.column}: {self.level}"

    @property
    def z_scores(self) -> FloatArray:
        """Each segment's difference from the overall mean, in standard deviations; 0 if unknown."""
        return np.nan_to_num((self.means - self.overall_mean) / (self.standard_deviation or 1))

    def format_value(self, value: float) -> str:
        """Format a share as a percentage, a year without a separator, or else a plain number."""
        if self.level is not None and not np.isnan(value):
            return f"{value:.0%}"
        if _MIN_YEAR <= value < _MAX_YEAR and _YEAR_KEYWORDS.matches(self.column):
            return format_number(value).replace(",", "")
        return format_number(value)


def compute_numeric_trait(
    title: str, values: FloatArray, segment_indices: IntArray, k: int
) -> Trait | None:
    """Return the trait of a numeric column, or None if no row with a segment has a value.

    `segment_indices` is `k` for a row with no segment.
    """
    is_valid = ~np.isnan(values) & (segment_indices < k)
    if not is_valid.all():
        values = values[is_valid]
        segment_indices = segment_indices[is_valid]
    if not len(values):
        return None
    counts = np.bincount(segment_indices, minlength=k).astype(np.float64)
    sums = np.bincount(segment_indices, weights=values, minlength=k).astype(np.float64)
    means = np.divide(sums, counts, out=np.full(k, np.nan), where=counts > 0)
    return Trait(title, None, means, float(sums.sum() / counts.sum()), float(values.std()), counts)


def compute_level_traits(
    title: str, labels: list[str], bin_indices: IntArray, segment_indices: IntArray, k: int
) -> list[Trait]:
    """Return one trait per level in `labels`, or none if no row with a segment has a value.

    `bin_indices` has each row's index in `labels`, `len(labels)` for any other value, and
    `len(labels) + 1` for a blank.
    """
    # The last row counts the rows with no segment, and the last column the blanks.
    counts = build_contingency_table(segment_indices, bin_indices, (k + 1, len(labels) + 2))
    counts = counts[:-1, :-1]
    sizes = counts.sum(axis=1)
    if not sizes.any():
        return []
    shares = counts / np.where(sizes, sizes, np.nan)[:, None]
    overall_shares = counts.sum(axis=0) / sizes.sum()
    standard_deviations = np.sqrt(overall_shares * (1 - overall_shares))
    return [
        Trait(
            column=title,
            level=label,
            means=shares[:, index],
            overall_mean=float(overall_shares[index]),
            standard_deviation=float(standard_deviations[index]),
            counts=sizes,
        )
        for index, label in enumerate(labels)
    ]


def _is_spend_header(name: str) -> bool:
    if name.startswith("share of "):
        return False
    if NON_REVENUE_KEYWORDS.matches(name) or NON_SPEND_KEYWORDS.matches(name):
        return False
    return SPEND_KEYWORDS.matches(name) or (
        AMOUNT_KEYWORDS.matches(name) and not PRODUCT_COUNT_KEYWORDS.matches(name)
    )


def find_spend_columns(fields: tuple[Field, ...]) -> list[str]:
    """Return the column of total spend, or the columns (such as wines and meat) that sum to it."""
    priorities = {
        field.name: (
            field.name == "expected_spend",
            SPEND_KEYWORDS.matches(field.name),
            TOTAL_KEYWORDS.matches(field.name),
        )
        for field in fields
        if field.role == "number" and _is_spend_header(field.name)
    }
    if not priorities:
        return []
    max_priority = max(priorities.values())
    names = [name for name, priority in priorities.items() if priority == max_priority]
    shortest_name = min(sorted(names), key=len)
    # For example, PURCHASES is the total of ONEOFF_PURCHASES and INSTALLMENTS_PURCHASES.
    is_total = all(shortest_name.lower() in name.lower() for name in names)
    return [shortest_name] if is_total else names
