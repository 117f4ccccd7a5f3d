"""Cluster validation: silhouette, stability, a holdout test and alternative algorithms."""

from dataclasses import dataclass

import numpy as np
from sklearn.model_selection import train_test_split

from segmentation.analysis.verdict import draw_stratified_sample
from segmentation.clustering import metrics
from segmentation.common.arrays import FloatArray, IntArray, sample_row_indices
from segmentation.common.errors import SegmentationError
from segmentation.common.parallel import limit_blas_threads
from segmentation.common.progress import report_progress
from segmentation.model.k_search import search_k
from segmentation.model.matching import match_segments_by_overlap
from segmentation.model.segmented import Segmented

VALIDATION_SAMPLE_SIZE = 3_000
MAX_HOLDOUT_ROWS = 100_000
_COMPARISON_SAMPLE_SIZE = 2_000
# The conventional thresholds for the mean Jaccard index, as in the R package fpc.
MIN_STABLE_JACCARD = 0.75
MIN_DOUBTFUL_JACCARD = 0.6
# Thresholds for the adjusted Rand index.
MIN_AGREEMENT_ARI = 0.8
MIN_PARTIAL_AGREEMENT_ARI = 0.4


@dataclass(frozen=True, eq=False)
class SilhouetteScores:
    """Mean silhouette coefficients. `is_estimate` means that they come from a sample."""

    overall: float
    by_segment: FloatArray
    is_estimate: bool


def silhouette(segmented: Segmented) -> SilhouetteScores:
    """Compute the mean silhouette coefficient, overall and per segment, on a stratified sample."""
    sample, row_indices = draw_stratified_sample(segmented, VALIDATION_SAMPLE_SIZE)
    labels = segmented.segment_indices[row_indices]
    k = segmented.model.k
    scores = metrics.compute_silhouettes(sample, labels)
    sample_sizes = np.maximum(np.bincount(labels, minlength=k), 1)
    return SilhouetteScores(
        overall=float(np.average(scores, weights=sample.weights)),
        by_segment=np.bincount(labels, scores, minlength=k) / sample_sizes,
        is_estimate=not sample.is_exhaustive,
    )


def stability(segmented: Segmented) -> FloatArray:
    """Return each segment's mean Jaccard index with its best match in bootstrap refits."""
    sample, row_indices = draw_stratified_sample(segmented, VALIDATION_SAMPLE_SIZE)
    labels = segmented.segment_indices[row_indices]
    return metrics.compute_stability(sample, labels, segmented.model.k, segmented.model.seed)


def classify_stability(jaccard: float) -> str:
    """Return "stable", "doubtful" or "unstable" for a mean Jaccard index."""
    if jaccard >= MIN_STABLE_JACCARD:
        return "stable"
    return "doubtful" if jaccard >= MIN_DOUBTFUL_JACCARD else "unstable"


@dataclass(frozen=True, eq=False)
class HoldoutValidation:
    """A model that was refitted on two thirds of the rows, applied to those and to the rest.

    `segment_numbers` has the number of each refitted segment's match in the full model, or None.
    """

    segment_numbers: list[int | None]
    training: Segmented
    holdout: Segmented

    @staticmethod
    def compute_shares(subset: Segmented) -> FloatArray:
        """Return each segment's share of the assigned rows of `subset`."""
        return subset.segment_sizes / max(int(subset.segment_sizes.sum()), 1)

    @staticmethod
    def compute_mean_distances(subset: Segmented) -> FloatArray:
        """Return each segment's mean distance to its centre in `subset`, or NaN if it is empty."""
        sizes = np.where(subset.segment_sizes, subset.segment_sizes, np.nan)
        return np.asarray(subset.sum_by_segment(subset.center_distances) / sizes)

    @property
    def share_gap(self) -> float:
        """The largest difference in a segment's share between the training and holdout rows."""
        differences = self.compute_shares(self.training) - self.compute_shares(self.holdout)
        return float(np.abs(differences).max())

    @property
    def distance_ratio(self) -> float:
        """The holdout rows' mean distance to their centres, divided by the training rows'."""
        training_distance = np.nanmean(self.training.center_distances)
        holdout_distance = np.nanmean(self.holdout.center_distances)
        return float(holdout_distance / training_distance) if training_distance else 1.0


def held_out(segmented: Segmented, seed: int = 42) -> HoldoutValidation:
    """Refit on two thirds of the rows, and assign the other third. `seed` sets the split."""
    model, matrix = segmented.model, segmented.matrix
    sampled_rows = matrix.to_table_indices(sample_row_indices(len(matrix), MAX_HOLDOUT_ROWS))
    row_indices = np.arange(len(segmented.table))[sampled_rows]
    min_row_count = 3 * model.k + 3
    if len(row_indices) < min_row_count:
        raise SegmentationError(
            f"There are too few customers to hold a third of them out: {len(row_indices)}, where "
            f"at least {min_row_count} are needed.",
            code="too_few_rows_for_holdout",
            values={"row_count": len(row_indices), "limit": min_row_count},
        )
    training_indices, holdout_indices = map(
        np.sort, train_test_split(row_indices, test_size=0.33, random_state=seed)
    )
    training_table = segmented.prepared.take_rows(training_indices)
    holdout_table = segmented.prepared.take_rows(holdout_indices)
    weights = {feature.name: feature.weight for feature in model.inputs}
    rules = tuple(rule for rule in model.rules if rule.is_single_segment)
    k = max(model.k - len(rules), 1)
    refitted_model = search_k(
        training_table, model.features, k, model.scaling, model.seed, weights=weights, rules=rules
    ).fit_model(k)
    training = refitted_model.assign_segments(training_table)
    matches = match_segments_by_overlap(
        segmented.segment_indices[training_indices],
        training.segment_indices,
        model.k,
        refitted_model.k,
    )
    segment_numbers = [
        model.segment_numbers[matches[index]] if index in matches else None
        for index in range(refitted_model.k)
    ]
    return HoldoutValidation(
        segment_numbers, training, refitted_model.assign_segments(holdout_table)
    )


@dataclass(frozen=True, eq=False)
class AlternativeClusterings:
    """The results of Ward's method and DBSCAN on the sample `row_indices` of the table."""

    row_indices: IntArray
    ward: metrics.WardComparison
    density: metrics.DbscanComparison


def second_opinions(segmented: Segmented) -> AlternativeClusterings:
    """Compare the segments with Ward's hierarchical clustering and DBSCAN, on a sample."""
    report_progress("Comparing with Ward and DBSCAN", 0)
    row_indices = segmented.sample_row_indices(_COMPARISON_SAMPLE_SIZE, min_per_segment=5)
    points = segmented.matrix.scale_rows(row_indices)
    labels = segmented.segment_indices[row_indices]
    with limit_blas_threads():
        return AlternativeClusterings(
            row_indices=row_indices,
            ward=metrics.compare_with_ward(points, labels, segmented.model.k),
            density=metrics.compare_with_dbscan(points, labels),
        )


def classify_agreement(adjusted_rand_index: float) -> str:
    """Return "agrees", "partly agrees" or "disagrees"."""
    if adjusted_rand_index >= MIN_AGREEMENT_ARI:
        return "agrees"
    return "partly agrees" if adjusted_rand_index >= MIN_PARTIAL_AGREEMENT_ARI else "disagrees"
