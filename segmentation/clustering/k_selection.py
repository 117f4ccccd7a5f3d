"""The choice of K from the elbow of the WCSS curve, cross-checked by a Gaussian likelihood.

The bend ratio at K is the drop in log WCSS from K - 1 to K, divided by the drop from K to K + 1.
"""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
lazy from kneed import KneeLocator

from segmentation.clustering.density_gaps import SeparationLevel
from segmentation.clustering.shapes import ShapeScorer
from segmentation.common.arrays import FloatArray
from segmentation.common.errors import Notice
from segmentation.common.formatting import format_count

KSelectionRule = Literal["sharpest bend", "best-shaped groups", "two-thirds rule", "only choice"]

MIN_CLEAR_BEND_RATIO = 1.5
MIN_CANDIDATE_BEND_RATIO = 1.1
# From this ratio on, a further cluster gains nothing, so the likelihood check is skipped.
_DECISIVE_BEND_RATIO = 1e3
# The log-likelihood per row that another K must gain to override the sharpest bend.
MIN_LIKELIHOOD_GAIN = 0.03
# The runner-up is a close call above this fraction of the recommended K's bend ratio.
_CLOSE_CALL_FRACTION = 0.75
_MIN_POINTS_FOR_KNEE = 3


@dataclass(frozen=True)
class Elbow:
    """The WCSS curve and the K that it recommends."""

    # `wcss[k - 1]` is the within-cluster sum of squares of k clusters.
    wcss: tuple[float, ...]
    recommended: int
    rule: KSelectionRule
    # The K with the largest bend ratio other than `recommended`, and whether it is nearly as large.
    runner_up: int | None
    close_call: bool
    # Whether the best K may exceed `len(wcss)`.
    may_lie_beyond: bool
    # Whether `wcss` was computed on a sample.
    estimated: bool = False
    # The separation at `recommended`.
    natural_level: SeparationLevel | None = None
    # The fallback values of K, best first. Empty if `recommended` is the default K.
    slices: tuple[int, ...] = ()
    # Whether the fallback partitions are unstable under resampling.
    is_arbitrary: bool = False

    def __post_init__(self) -> None:
        if not 1 <= self.recommended <= len(self.wcss):
            raise ValueError(
                f"recommended must be from 1 to {len(self.wcss)}, not {self.recommended}"
            )

    @property
    def advised_k(self) -> int:
        """The default K: the best fallback value if there is one, or else `recommended`."""
        return self.slices[0] if self.slices else self.recommended

    @property
    def advice(self) -> str:
        """A sentence that states `advised_k`, and whether the customers form natural groups."""
        if not self.slices:
            return f"The customers form {format_count(self.recommended, 'clear group')}."
        if self.is_arbitrary:
            return (
                f"No natural groups or pattern, so these {self.advised_k} segments are arbitrary."
            )
        quantifier = "No" if self.natural_level in ("none", "weak") else "Few"
        segments = format_count(self.advised_k, "practical segment")
        verb = "are" if self.advised_k > 1 else "is"
        return f"{quantifier} clear groups, so {segments} {verb} advised."

    @property
    def knee(self) -> int | None:
        """The Kneedle knee of the log WCSS, or None if there is none strictly inside the range."""
        k_values = range(1, len(self.wcss) + 1)
        if len(k_values) < _MIN_POINTS_FOR_KNEE or not self.wcss[0] > self.wcss[-1]:
            return None
        with warnings.catch_warnings(action="ignore"):
            log_wcss = _compute_log_wcss(self.wcss)
            knee = KneeLocator(k_values, log_wcss, curve="convex", direction="decreasing").knee
        return int(knee) if knee is not None and k_values[0] < knee < k_values[-1] else None

    @property
    def reason(self) -> str:
        """A sentence that explains `recommended`."""
        k = self.recommended
        return {
            "sharpest bend": f"The curve bends most sharply at {k}: one more segment gains little.",
            "best-shaped groups": (
                f"The curve bends more sharply at {self.runner_up}, but {k} segments fit the "
                "shapes and sizes of the groups clearly better."
            ),
            "two-thirds rule": (
                f"No clear elbow. By the two-thirds rule, {k} is the fewest segments that give "
                f"two thirds of what {len(self.wcss)} would gain."
            ),
            "only choice": f"The data and the range leave no choice but {k}.",
        }[self.rule]

    def explain_advised_k(self, *, has_stages: bool) -> str:
        """Explain `advised_k`. `has_stages` is whether the segments follow lifecycle stages."""
        if not self.slices:
            return self.reason
        if has_stages:
            return (
                f"{self.advised_k} segments separate active from lapsed customers and tell the "
                "most about future spend, while each is still large enough to use."
            )
        return (
            f"No K gives enough well-separated groups, so {self.advised_k} is advised: among the "
            "K whose segments are large enough to use, it gives the most distinct and stable ones."
        )

    def build_notices(self, k: int) -> list[Notice]:
        """Return the notices about the curve for a model with `k` clusters."""
        if self.slices:
            if k != self.advised_k:
                return []
            code = "arbitrary_segments" if self.is_arbitrary else "fallback_k"
            return [Notice("elbow", self.advice, code=code, values={"k": k})]
        max_k = len(self.wcss)
        notices = []
        if self.rule == "two-thirds rule":
            values = {"k": self.recommended, "max_k": max_k}
            notices.append(Notice("elbow", self.reason, code="no_clear_elbow", values=values))
        if self.may_lie_beyond:
            notices.append(
                Notice(
                    "elbow",
                    f"The curve is still falling fast at {max_k}, so the best number of "
                    "segments may lie beyond it. Try a larger range.",
                    code="k_range_too_small",
                    values={"max_k": max_k},
                )
            )
        return notices

    @property
    def knee_remark(self) -> str | None:
        """A note on the knee, or None if the knee is at `recommended`."""
        knee = self.knee
        if knee is None:
            return "The curve as a whole has no knee."
        if knee == self.recommended:
            return None
        return (
            f"The knee is at {knee}. It is the turning point of the whole curve, so it depends on "
            "the range of K; the recommendation compares each step with the next."
        )


def _compute_log_wcss(wcss: Sequence[float]) -> FloatArray:
    # On a linear scale the first drop dominates. Logarithms compare relative drops.
    min_wcss = wcss[0] * 1e-12 or 1
    positive_wcss: FloatArray = np.array([max(value, min_wcss) for value in wcss])
    return np.log(positive_wcss)


def choose_k(
    wcss: Sequence[float],
    max_k: int | None = None,
    *,
    row_count: int = 10**9,
    dimension_count: int = 1,
    shape_scorer: ShapeScorer | None = None,
) -> Elbow:
    """Recommend a K from the WCSS for K = 1, 2, ..., which may extend to `max_k + 1`.

    >>> choose_k([900, 420, 60, 52, 46]).recommended
    3
    >>> choose_k([50, 40, 30, 20, 10]).reason[:15]
    'No clear elbow.'
    """
    curve = tuple(map(float, wcss[:max_k]))
    log_drops = -np.diff(_compute_log_wcss(wcss))
    if wcss[-1] <= wcss[0] * 1e-12:
        log_drops = np.append(log_drops, 0)
    # When K approaches the row count, every additional cluster gives a large drop.
    last_k = min(len(curve), len(log_drops), max(2, row_count // 3))
    bend_ratios = {
        k: float(log_drops[k - 2] / max(log_drops[k - 1], 1e-3)) for k in range(2, last_k + 1)
    }
    if len(bend_ratios) <= 1:
        return Elbow(
            curve,
            min(2, len(curve)),
            "only choice",
            runner_up=None,
            close_call=False,
            may_lie_beyond=False,
        )
    ranked_k = sorted(bend_ratios, key=lambda k: -bend_ratios[k])
    best_k = ranked_k[0]
    rule: KSelectionRule = "sharpest bend"
    if (
        shape_scorer
        and bend_ratios[best_k] < _DECISIVE_BEND_RATIO
        and (likelier_k := _find_likelier_k(bend_ratios, best_k, shape_scorer))
    ):
        best_k = likelier_k
        rule = "best-shaped groups"
    elif bend_ratios[best_k] < MIN_CLEAR_BEND_RATIO:
        target_wcss = curve[0] - (curve[0] - curve[last_k - 1]) * 2 / 3
        best_k = next(k for k in bend_ratios if curve[k - 1] <= target_wcss)
        rule = "two-thirds rule"
    runner_up = next(k for k in ranked_k if k != best_k)
    is_limited_by_max_k = last_k == len(curve) < len(wcss)
    return Elbow(
        curve,
        best_k,
        rule,
        runner_up,
        close_call=bend_ratios[runner_up] > _CLOSE_CALL_FRACTION * bend_ratios[best_k],
        may_lie_beyond=is_limited_by_max_k
        and _has_steep_tail(log_drops, best_k, dimension_count, row_count),
    )


def _find_likelier_k(
    bend_ratios: dict[int, float], sharpest_k: int, shape_scorer: ShapeScorer
) -> int | None:
    """Return a K with at least `MIN_LIKELIHOOD_GAIN` more likelihood than `sharpest_k`, if any."""
    likelihoods = {
        k: shape_scorer.compute_likelihood(k)
        for k, bend_ratio in bend_ratios.items()
        if bend_ratio > MIN_CANDIDATE_BEND_RATIO or k == sharpest_k
    }
    for k in sorted(likelihoods, key=lambda k: -likelihoods[k]):
        if likelihoods[k] < likelihoods[sharpest_k] + MIN_LIKELIHOOD_GAIN:
            break
        # More Gaussians also fit a single curved cluster better, so a larger K needs density gaps.
        if k > sharpest_k and shape_scorer.has_separated_clusters(k):
            return k
        if k <= sharpest_k and bend_ratios[sharpest_k] >= MIN_CLEAR_BEND_RATIO:
            return k
    return None


def _has_steep_tail(
    log_drops: FloatArray, best_k: int, dimension_count: int, row_count: int
) -> bool:
    """Return whether the final slope rivals that at `best_k`, and exceeds unclustered data's."""
    k_values = np.arange(2, len(log_drops) + 2)
    slopes = log_drops / np.log(k_values / (k_values - 1))
    # Without clusters, WCSS falls like K ** (-2 / dimension_count), and faster with few rows.
    null_slope = 2.3 / dimension_count + 2 * (len(log_drops) / row_count) ** 0.5
    min_slope = max(0.8 * slopes[best_k - 2], 0.95 * slopes.mean(), null_slope)
    return bool(best_k == len(log_drops) or slopes[-3:].mean() > min_slope)
