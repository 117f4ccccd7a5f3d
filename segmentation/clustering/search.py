"""The search for centres: a fast sweep over all K, then a thorough search for the chosen K.

Good centres need many restarts, which are cheap only on few points. So the restarts run on a
coreset of a few hundred weighted points, and only the best results are refined on larger samples.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from segmentation.clustering.distances import find_nearest_centers
from segmentation.clustering.final_fit import FinalFit
from segmentation.clustering.initialization import (
    apply_hartigan_moves,
    propose_merge_centers,
    propose_split_centers,
)
from segmentation.clustering.k_selection import Elbow, choose_k
from segmentation.clustering.kmeans import KMeansSolution, fit_with_restarts, refine_centers
from segmentation.clustering.shapes import MAX_SHAPE_DIMENSIONS, ShapeScorer
from segmentation.clustering.weighted_sample import WeightedSample
from segmentation.common.arrays import FloatArray, split_into_blocks
from segmentation.common.parallel import map_parallel
from segmentation.common.progress import report_progress, track_progress

SWEEP_SAMPLE_SIZE = 15_000
CORESET_SIZE = 512
MAX_POINTS_WITHOUT_CORESET = 1_200
# Data without clusters has many partitions of almost equal WCSS. A refit keeps the previous
# partition unless its WCSS exceeds the best by more than this fraction.
WARM_START_TOLERANCE = 0.03
_RESTART_COUNT = 20


@dataclass(frozen=True, eq=False)
class KSweep:
    """A K-means solution on `subsample` for each K.

    `sample`, `subsample` and `coreset` represent the same rows with decreasing numbers of points.
    For a small table they are the same object.
    """

    sample: WeightedSample
    subsample: WeightedSample
    coreset: WeightedSample
    solutions: dict[int, KMeansSolution]

    def find_elbow(self, max_k: int) -> Elbow:
        """Recommend a K of at most `max_k` from `solutions`."""
        dimension_count = self.subsample.points.shape[1]
        shape_scorer = None
        if dimension_count <= MAX_SHAPE_DIMENSIONS:
            centers_by_k = {k: solution.centers for k, solution in self.solutions.items()}
            shape_scorer = ShapeScorer(self.subsample, centers_by_k)
        elbow = choose_k(
            [solution.wcss for solution in self.solutions.values()],
            max_k,
            row_count=round(self.subsample.weights.sum()),
            dimension_count=dimension_count,
            shape_scorer=shape_scorer,
        )
        return replace(elbow, estimated=not self.subsample.is_exhaustive)

    def calibrate_elbow(self, elbow: Elbow, final_fit: FinalFit) -> Elbow:
        """Correct the curve's sampling error with the exact WCSS of `final_fit`."""
        k = len(final_fit.centers)
        wcss = np.array(elbow.wcss)
        nearest = find_nearest_centers(self.subsample.points, final_fit.centers)
        sample_wcss = nearest.squared_distances @ self.subsample.weights
        if elbow.estimated and sample_wcss and k > 1:
            wcss[1:] *= final_fit.wcss / sample_wcss
        if k <= len(wcss):
            wcss[k - 1] = final_fit.wcss
        return replace(elbow, wcss=tuple(wcss.tolist()))


def sweep_k_range(sample: WeightedSample, last_k: int, seed: int) -> KSweep:
    """Fit each K from 1 to `last_k`, or to the number of distinct points if that is smaller."""
    subsample = sample.downsample(SWEEP_SAMPLE_SIZE, seed)
    coreset = _build_coreset(subsample, max(CORESET_SIZE, 20 * last_k), seed)
    # More computation is worthwhile only if sampling error does not dominate the curve.
    is_exact = subsample.is_exhaustive

    def improve_solution(solution: KMeansSolution) -> KMeansSolution:
        return _escape_local_minimum(coreset, solution) if is_exact else solution

    solutions = {1: _fit_single_cluster(coreset)}
    k_values = range(2, min(last_k, len(coreset)) + 1)
    for k in track_progress("Trying each number of segments", k_values):
        splits = [
            refine_centers(coreset, centers)
            for centers in propose_split_centers(coreset, solutions[k - 1], max_proposals=1)
        ]
        restarted = fit_with_restarts(coreset, k, seed, start_count=10 if is_exact else 2)
        solutions[k] = _select_best_solution(map(improve_solution, [restarted, *splits]))
    for k in reversed(k_values[:-1]):
        merged_centers = propose_merge_centers(coreset, solutions[k + 1], max_proposals=1)[0]
        merged = improve_solution(refine_centers(coreset, merged_centers))
        solutions[k] = _select_best_solution([solutions[k], merged])
    if coreset is not subsample:
        refined = _refine_solutions(
            subsample, [solutions[k] for k in k_values], max_iterations=40 if is_exact else 4
        )
        solutions = {1: _fit_single_cluster(subsample), **dict(zip(k_values, refined, strict=True))}
    return KSweep(sample, subsample, coreset, solutions)


def find_best_centers(
    sweep: KSweep, k: int, seed: int, previous_centers: FloatArray | None = None
) -> FloatArray:
    """Return the best centres for `k`, or the refined `previous_centers` if nearly as good."""
    if k == 1:
        return sweep.sample.centroid[None]
    report_progress("Finding the best segments", 0)
    best = _run_multistart_search(sweep, k, seed)
    if (
        previous_centers is not None
        and len(previous_centers) == k
        and np.isfinite(previous_centers).all()
    ):
        warm_started = refine_centers(sweep.sample, previous_centers, max_iterations=3)
        if warm_started.wcss <= best.wcss * (1 + WARM_START_TOLERANCE):
            return warm_started.centers
    return best.centers


def _run_multistart_search(sweep: KSweep, k: int, seed: int) -> KMeansSolution:
    """Fit many initialisations, then refine ever fewer of them on ever larger samples."""
    coreset = sweep.coreset
    solutions = sweep.solutions
    coarser_solution = refine_centers(coreset, solutions[k - 1].centers)
    proposals = propose_split_centers(coreset, coarser_solution, max_proposals=3)
    if k + 1 in solutions:
        proposals += propose_merge_centers(sweep.subsample, solutions[k + 1], max_proposals=3)
    candidates = [refine_centers(coreset, centers) for centers in proposals]
    restart_seeds = np.random.default_rng(seed).integers(2**31, size=_RESTART_COUNT).tolist()
    candidates += [
        fit_with_restarts(coreset, k, restart_seed, start_count=1) for restart_seed in restart_seeds
    ]
    candidates = [
        _escape_local_minimum(coreset, candidate)
        for candidate in _select_top_solutions(candidates, max_count=10)
    ]
    if coreset is sweep.subsample and sweep.subsample is sweep.sample:
        return _select_best_solution([solutions[k], *candidates])
    candidates = [solutions[k], *_select_top_solutions(candidates, max_count=7)]
    candidates = _refine_solutions(sweep.subsample, candidates, max_iterations=15)
    candidates = _select_top_solutions(candidates, max_count=2, tolerance=0.02)
    max_iterations = 100 if sweep.subsample is sweep.sample else 30
    return _select_best_solution(_refine_solutions(sweep.sample, candidates, max_iterations))


def _refine_solutions(
    sample: WeightedSample, solutions: list[KMeansSolution], max_iterations: int
) -> list[KMeansSolution]:
    return map_parallel(
        lambda solution: refine_centers(sample, solution.centers, max_iterations), solutions
    )


def _select_top_solutions(
    solutions: list[KMeansSolution], max_count: int, tolerance: float = 0.08
) -> list[KMeansSolution]:
    """Return the best solutions with distinct WCSS, within the fraction `tolerance` of the best."""
    best, *others = sorted(solutions, key=lambda solution: solution.wcss)
    selected = [best]
    for solution in others:
        if selected[-1].wcss * (1 + 1e-5) < solution.wcss < best.wcss * (1 + tolerance):
            selected.append(solution)
    return selected[:max_count]


def _select_best_solution(solutions: Iterable[KMeansSolution]) -> KMeansSolution:
    return min(solutions, key=lambda solution: solution.wcss)


def _escape_local_minimum(sample: WeightedSample, solution: KMeansSolution) -> KMeansSolution:
    """Apply Hartigan moves and refit; return the result if it improves on `solution`."""
    refined = refine_centers(sample, apply_hartigan_moves(sample, solution))
    return _select_best_solution([solution, refined])


def _fit_single_cluster(sample: WeightedSample) -> KMeansSolution:
    labels = np.zeros(len(sample), np.int32)
    return KMeansSolution(
        sample.centroid[None], labels, float(sample.weighted_squared_distances.sum())
    )


def _build_coreset(sample: WeightedSample, size: int, seed: int) -> WeightedSample:
    """Reduce `sample` to about `size` weighted centres, or return it as is if it is small."""
    if len(sample) <= max(MAX_POINTS_WITHOUT_CORESET, size):
        return sample

    def quantize_half(block: slice) -> tuple[FloatArray, ArrayLike]:
        half = WeightedSample(sample.points[block], sample.weights[block], is_exhaustive=False)
        solution = refine_centers(half, half.downsample(size // 2, seed).points, max_iterations=1)
        return solution.centers, np.bincount(solution.labels, half.weights, len(solution.centers))

    # The points are sorted spatially, so each half can be quantised with half of the centres.
    halves = map_parallel(quantize_half, split_into_blocks(len(sample), len(sample) // 2 + 1))
    centers, weights = map(np.concatenate, zip(*halves, strict=True))
    return WeightedSample(centers[weights > 0], weights[weights > 0], is_exhaustive=False)
