"""The best few values of K, for comparison side by side."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

from segmentation.clustering.fallback_k import rank_fallback_candidates
from segmentation.common.errors import SegmentationError
from segmentation.common.parallel import limit_blas_threads
from segmentation.model.k_search import KSearch
from segmentation.model.model import Model

MAX_K_OPTIONS = 3


@dataclass(frozen=True)
class KOption:
    """A candidate K. `segment_shares` has the name and share of each segment that it gives."""

    k: int
    stability: float
    segment_shares: list[tuple[str, float]]


def list_k_options(
    search: KSearch, current_k: int, fit_model: Callable[[int], Model]
) -> list[KOption]:
    """Return up to `MAX_K_OPTIONS` options, in ascending order of K.

    `fit_model` returns the model for a K. A K for which it raises `SegmentationError` is omitted.
    """
    elbow = search.elbow
    ks_by_priority = [
        elbow.advised_k,
        current_k,
        elbow.knee,
        *elbow.slices,
        elbow.runner_up,
        elbow.advised_k + 1,
        elbow.advised_k - 1,
    ]
    ks = [k for k in dict.fromkeys(ks_by_priority) if k and k <= len(elbow.wcss)][:MAX_K_OPTIONS]
    with limit_blas_threads():
        candidates = rank_fallback_candidates(search.sweep, ks, search.seed)
    options = []
    for candidate in sorted(candidates, key=lambda candidate: candidate.k):
        with suppress(SegmentationError):
            model = fit_model(candidate.k)
            segment_shares = [
                (segment.name, segment.size / model.training_row_count)
                for segment in model.segments
            ]
            options.append(KOption(candidate.k, candidate.stability, segment_shares))
    return options
