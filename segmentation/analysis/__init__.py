"""Profiles and validation of a segmentation. Each module is imported on first use."""

lazy from segmentation.analysis.cards import SegmentCard, build_segment_cards, get_lifecycle_order
lazy from segmentation.analysis.customers import (
    CustomerMap,
    build_customer_map,
    find_rows_by_id,
    find_typical_rows,
    label_rows,
    select_axis_features,
)
lazy from segmentation.analysis.drift import Drift
lazy from segmentation.analysis.history import segment_history, trend
lazy from segmentation.analysis.k_candidates import list_k_options
lazy from segmentation.analysis.outcomes import list_outcome_columns
lazy from segmentation.analysis.product_affinity import top_products
lazy from segmentation.analysis.profiles import (
    ColumnProfile,
    compare_segments,
    compute_column_profiles,
    compute_distribution,
    compute_feature_profiles,
)
lazy from segmentation.analysis.revenue import SegmentRevenue, list_revenue_columns
lazy from segmentation.analysis.rules import compute_rule_accuracy
lazy from segmentation.analysis.transitions import SegmentTransitions
lazy from segmentation.analysis.tutorial_data import generate_tutorial_data, sample_tutorial_data
lazy from segmentation.analysis.uplift import compute_gains_curve, format_lift_table, lifts
lazy from segmentation.analysis.validation import (
    MIN_DOUBTFUL_JACCARD,
    MIN_STABLE_JACCARD,
    classify_agreement,
    classify_stability,
)
lazy from segmentation.analysis.verdict import Verdict

__all__ = [
    "MIN_DOUBTFUL_JACCARD",
    "MIN_STABLE_JACCARD",
    "ColumnProfile",
    "CustomerMap",
    "Drift",
    "SegmentCard",
    "SegmentRevenue",
    "SegmentTransitions",
    "Verdict",
    "build_customer_map",
    "build_segment_cards",
    "classify_agreement",
    "classify_stability",
    "compare_segments",
    "compute_column_profiles",
    "compute_distribution",
    "compute_feature_profiles",
    "compute_gains_curve",
    "compute_rule_accuracy",
    "find_rows_by_id",
    "find_typical_rows",
    "format_lift_table",
    "generate_tutorial_data",
    "get_lifecycle_order",
    "label_rows",
    "lifts",
    "list_k_options",
    "list_outcome_columns",
    "list_revenue_columns",
    "sample_tutorial_data",
    "segment_history",
    "select_axis_features",
    "top_products",
    "trend",
]
