"""Detection of distribution drift between a model's training table and newly labelled rows."""

from dataclasses import dataclass, replace

import numpy as np

from segmentation.common.arrays import FloatArray
from segmentation.common.errors import Notice
from segmentation.common.formatting import format_list, format_number, quote_text
from segmentation.features.categorical import CategoryFeature
from segmentation.features.matrix import Feature
from segmentation.features.numeric import DISTRIBUTION_SAMPLE_SIZE, NumberFeature
from segmentation.model.model import Model
from segmentation.model.segmented import Segmented

# A change in a share is significant if it exceeds both `MIN_SHIFT` and the sampling error that
# only `FALSE_ALARM_RATE` of all files exceed.
MIN_SHIFT = 0.1
FALSE_ALARM_RATE = 0.001
# An order log's customers age, add orders and change stage over time, so its threshold is higher.
MIN_ORDER_LOG_SHIFT = 0.35
# These order log features grow with time, so their shifts are never significant.
_ELAPSED_TIME_FEATURES = ("recency_days", "tenure_days")


@dataclass(frozen=True)
class DistributionShift:
    """The bin whose share changed most, among one feature's bins or among the segments."""

    subject: str
    bin_label: str
    training_share: float
    current_share: float
    is_significant: bool

    def __str__(self) -> str:
        return (
            f"{self.subject}: {self.current_share:.0%} {self.bin_label}, "
            f"against {self.training_share:.0%} in training"
        )


class Drift:
    """Feature histograms and segment sizes, accumulated by batch and compared with training."""

    def __init__(self, model: Model) -> None:
        self.model = model
        self.row_count = 0
        self.sizes = np.zeros(model.k, np.intp)
        self._histograms = [np.zeros(len(feature.shares), np.intp) for feature in model.inputs]

    def add_batch(self, segmented: Segmented) -> Drift:
        """Add the rows of `segmented` to the counts, and return `self`."""
        self.row_count += len(segmented.table)
        self.sizes += segmented.segment_sizes
        matrix = segmented.matrix
        for histogram, feature, column in zip(
            self._histograms, matrix.features, matrix.columns, strict=True
        ):
            histogram += feature.count_per_bin(column.numbers[matrix.to_table_indices(slice(None))])
        return self

    @property
    def shifts(self) -> list[DistributionShift]:
        """The largest shift of each feature, and then that of the segment shares."""
        if not self.sizes.any():
            return []
        feature_shifts = [
            self._find_feature_shift(feature, histogram / histogram.sum())
            for feature, histogram in zip(self.model.inputs, self._histograms, strict=True)
        ]
        training_sizes = np.array([segment.size for segment in self.model.segments])
        segment_shift = self._find_largest_shift(
            subject="Segment shares",
            bin_labels=[f"in {quote_text(segment.title)}" for segment in self.model.segments],
            training_shares=training_sizes / self.model.training_row_count,
            current_shares=self.sizes / self.sizes.sum(),
        )
        return [*feature_shifts, segment_shift]

    @property
    def needs_refit(self) -> bool:
        return any(shift.is_significant for shift in self.shifts)

    @property
    def notices(self) -> list[Notice]:
        """One notice that lists the significant shifts, if there are any."""
        descriptions = [str(shift) for shift in self.shifts if shift.is_significant]
        if not descriptions:
            return []
        message = (
            "These customers have drifted from the training data. "
            f"{format_list(descriptions, 4, '; ')}. "
            "Check that the units are the same; if they are, refit."
        )
        return [Notice("drift", message, code="drift_detected", values={"shifts": descriptions})]

    def _find_feature_shift(
        self, feature: Feature, current_shares: FloatArray
    ) -> DistributionShift:
        """Compare a category's shares by level, or a number's cumulative shares."""
        training_shares = np.array(feature.shares)
        if isinstance(feature, CategoryFeature):
            bin_labels = [f"are {quote_text(level.label)}" for level in feature.levels]
            bin_labels.append("are rare or unseen values")
        else:
            bin_labels = [f"are at most {format_number(edge)}" for edge in feature.edges]
            training_shares = _compute_cumulative_shares(feature, training_shares)
            current_shares = _compute_cumulative_shares(feature, current_shares)
        shift = self._find_largest_shift(
            quote_text(feature.title), [*bin_labels, "are blank"], training_shares, current_shares
        )
        if self.model.recipe.summing and feature.name in _ELAPSED_TIME_FEATURES:
            return replace(shift, is_significant=False)
        return shift

    def _find_largest_shift(
        self,
        subject: str,
        bin_labels: list[str],
        training_shares: FloatArray,
        current_shares: FloatArray,
    ) -> DistributionShift:
        """Find the bin with the largest absolute change in share, and test its significance."""
        differences = np.abs(current_shares - training_shares)
        index = int(np.argmax(differences))
        # The Dvoretzky-Kiefer-Wolfowitz bound, with a Bonferroni correction.
        comparison_count = len(self.model.inputs) + 1
        training_size = min(self.model.training_row_count, DISTRIBUTION_SAMPLE_SIZE)
        effective_size = 1 / (1 / self.sizes.sum() + 1 / training_size)
        error_bound = np.sqrt(np.log(2 * comparison_count / FALSE_ALARM_RATE) / 2 / effective_size)
        min_shift = MIN_ORDER_LOG_SHIFT if self.model.recipe.summing else MIN_SHIFT
        return DistributionShift(
            subject=subject,
            bin_label=bin_labels[index],
            training_share=float(training_shares[index]),
            current_share=float(current_shares[index]),
            is_significant=bool(differences[index] > max(min_shift, error_bound)),
        )


def _compute_cumulative_shares(feature: NumberFeature, shares: FloatArray) -> FloatArray:
    """Return the cumulative share at each bin edge, followed by the share of blanks."""
    return np.append(np.cumsum(shares[: len(feature.edges)]), shares[-1])


def drift(segmented: Segmented) -> Drift:
    """Compare the rows of `segmented` with its model's training table."""
    return Drift(segmented.model).add_batch(segmented)
