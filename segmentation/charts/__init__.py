"""Plotly figures. All user-supplied text must pass through `style.escape_plotly_text`."""

lazy from segmentation.charts.elbow_charts import (
    build_elbow_chart,
    build_flow_chart,
    build_silhouette_chart,
)
lazy from segmentation.charts.scaling_charts import (
    build_scaling_box_plot,
    build_scaling_histogram,
    sample_raw_and_scaled_values,
)
lazy from segmentation.charts.segment_charts import (
    build_distribution_chart,
    build_map_chart,
    build_profile_chart,
    build_shares_chart,
    build_transitions_chart,
)
lazy from segmentation.charts.style import PLOTLY_CONFIG, get_segment_color
lazy from segmentation.charts.trend_charts import (
    build_buyers_chart,
    build_cohorts_chart,
    build_revenue_chart,
    build_segment_sizes_chart,
)
lazy from segmentation.charts.tutorial_charts import build_kmeans_step_chart
lazy from segmentation.charts.validation_charts import (
    build_backtest_chart,
    build_dendrogram_chart,
    build_gains_chart,
    build_lift_chart,
)

__all__ = [
    "PLOTLY_CONFIG",
    "build_backtest_chart",
    "build_buyers_chart",
    "build_cohorts_chart",
    "build_dendrogram_chart",
    "build_distribution_chart",
    "build_elbow_chart",
    "build_flow_chart",
    "build_gains_chart",
    "build_kmeans_step_chart",
    "build_lift_chart",
    "build_map_chart",
    "build_profile_chart",
    "build_revenue_chart",
    "build_scaling_box_plot",
    "build_scaling_histogram",
    "build_segment_sizes_chart",
    "build_shares_chart",
    "build_silhouette_chart",
    "build_transitions_chart",
    "get_segment_color",
    "sample_raw_and_scaled_values",
]
