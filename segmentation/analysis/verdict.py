"""The overall rating of how well the segments are separated."""

from dataclasses import dataclass

import numpy as np

from segmentation.clustering.density_gaps import MIN_VISIBLE_GAP_DEPTH, SeparationLevel
from segmentation.clustering.weighted_sample import WeightedSample
from segmentation.common.arrays import IntArray
from segmentation.common.parallel import limit_blas_threads
from segmentation.model.segmented import Segmented
from segmentation.model.separation import measure_numeric_separation

VERDICT_SAMPLE_SIZE = 10_000
_SENTENCE_TEMPLATES: dict[SeparationLevel, str] = {
    "strong": "Strong separation: few customers lie between one segment and the next.",
    "fair": "Fair separation: most segments are distinct, though some overlap their neighbours.",
    "weak": (
        "Weak separation: {overlapping} segments overlap their neighbours. They are useful for "
        "targeting offers, but most are not distinct clusters."
    ),
    "none": (
        "No separation: the segments are not distinct clusters. They are useful for targeting "
        "offers, but customers near a boundary could belong to either side."
    ),
}
_RULE_BASED_SENTENCE = "These segments are defined by your rules."
_ARBITRARY_SENTENCE = (
    "These segments are arbitrary: another sample of the same customers would give different "
    "boundaries. Try fewer features, or other ones."
)


@dataclass(frozen=True)
class Verdict:
    """The separation level of a segmentation.

    `separation` has each segment's smallest density gap to a neighbour, from 0 (none) to 1 (empty).
    """

    level: SeparationLevel
    separation: tuple[float, ...]
    # If not empty, this replaces the sentence for `level`.
    sentence_override: str = ""

    @property
    def sentence(self) -> str:
        """The verdict, for display."""
        overlap_count = sum(depth < MIN_VISIBLE_GAP_DEPTH for depth in self.separation)
        segment_count = len(self.separation)
        # Deep but insignificant gaps also give a weak level, and a count would then mislead.
        is_majority = overlap_count > max(segment_count / 2, 1)
        overlapping = f"{overlap_count} of {segment_count}" if is_majority else "most"
        return self.sentence_override or _SENTENCE_TEMPLATES[self.level].format(
            overlapping=overlapping
        )


def draw_stratified_sample(segmented: Segmented, size: int) -> tuple[WeightedSample, IntArray]:
    """Return a sample of about `size` scaled rows that covers every segment, and its row indices.

    Each segment's weights sum to its size.
    """
    row_indices = segmented.sample_row_indices(size)
    labels = segmented.segment_indices[row_indices]
    weights = segmented.segment_sizes[labels] / np.bincount(labels)[labels]
    points = np.ascontiguousarray(segmented.matrix.scale_rows(row_indices))
    is_exhaustive = len(row_indices) == segmented.segment_sizes.sum()
    return WeightedSample(points, weights, is_exhaustive), row_indices


def verdict(segmented: Segmented) -> Verdict:
    """Rate the separation of the segments by the density gaps between them."""
    model = segmented.model
    sample, _ = draw_stratified_sample(segmented, VERDICT_SAMPLE_SIZE)
    with limit_blas_threads():
        level, separation = measure_numeric_separation(model.inputs, sample, model.centers)
    # Whether the data has clusters at all is decided at the natural K, so that the verdicts for
    # different values of K cannot contradict each other.
    if level in ("weak", "none") and model.elbow.natural_level:
        level = "none" if model.elbow.natural_level == "none" else "weak"
    if model.response and not model.fitted_k:
        return Verdict(level, separation, model.response.summary_text)
    if not model.fitted_k:
        return Verdict(level, separation, _RULE_BASED_SENTENCE)
    is_arbitrary = level == "none" and model.elbow.is_arbitrary
    return Verdict(level, separation, _ARBITRARY_SENTENCE if is_arbitrary else "")
