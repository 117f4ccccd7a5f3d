"""Analyses of a project's segments that several pages or tabs share through the project cache."""

from contextlib import suppress

import segmentation as sg
from segmentation.analysis import (
    ColumnProfile,
    CustomerMap,
    SegmentRevenue,
    Verdict,
    build_customer_map,
    compute_column_profiles,
)
from segmentation.campaign import compute_segment_revenue
from segmentation.project import Project


def get_column_profiles(project: Project) -> list[ColumnProfile]:
    return project.compute_cached("profiles", compute_column_profiles)


def get_default_map(project: Project) -> CustomerMap:
    return project.compute_cached("map", build_customer_map)


def get_verdict(project: Project) -> Verdict:
    return project.compute_cached("verdict", sg.verdict)


def get_segment_revenue(project: Project) -> SegmentRevenue | None:
    """Return the revenue by segment, or None if no revenue column has a positive total."""
    assumptions = project.assumptions
    return project.compute_cached(
        "revenue",
        lambda segmented: compute_segment_revenue(segmented, assumptions),
        assumptions.revenue_column,
    )


def warm_cache(project: Project) -> None:
    """Precompute the results that the Segments page needs, ignoring user errors."""
    with suppress(sg.SegmentationError):
        get_column_profiles(project)
        get_default_map(project)
        get_verdict(project)
