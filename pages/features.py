"""The Features page: select, scale and weight the columns used for clustering."""

from functools import partial

import streamlit as st

from pages.ui import navigation, widgets
from pages.ui.markdown import escape_markdown
from segmentation import charts
from segmentation.common.formatting import format_count
from segmentation.features import SCALING_DESCRIPTIONS
from segmentation.project import choices

_MAX_PLOTTED_FEATURES = 40

project = navigation.require_project()
spec = project.active_snapshot.spec
feature_weights = choices.get_feature_weights(project)
feature_names = list(feature_weights)
selectable_columns = [
    field.name
    for field in project.prepared_table.table.infer_schema().fields
    if field.role not in ("id", "text") or field.name in feature_names
]

verb = "decides" if len(feature_names) == 1 else "decide"
st.header(f"{format_count(len(feature_names), 'column')} {verb} the segments")
aggregation = project.prepared_table.recipe.summing
if aggregation and aggregation.products:
    widgets.render_bound_widget(
        st.toggle,
        "Segment by what people buy, instead of how much",
        spec.by_products,
        lambda enabled: choices.set_product_column(project, spec.product, by_products=enabled),
        key="by products",
    )
    widgets.render_bound_widget(
        st.selectbox,
        "What they buy is in",
        aggregation.products.column,
        lambda column: choices.set_product_column(project, column, by_products=spec.by_products),
        key="product",
        options=choices.list_product_columns(project),
        width=320,
    )
widgets.render_bound_widget(
    st.multiselect,
    "Features",
    feature_names,
    partial(choices.set_features, project),
    key="features",
    options=selectable_columns,
    wrap=True,
    help="The other columns still describe the segments. Change a column's role on the Data page.",
)
widgets.render_bound_widget(
    st.selectbox,
    "Scaling",
    spec.scaling,
    lambda scaling: choices.update_spec(project, scaling=scaling),
    key="scaling",
    options=list(SCALING_DESCRIPTIONS),
    format_func=SCALING_DESCRIPTIONS.get,
    help="Without scaling, a salary in thousands would dominate a score from 1 to 100.",
)
segmented = project.segmented
widgets.render_notices(segmented.model.notices, "features")
samples_by_feature = project.compute_cached(
    "scaling", lambda current: charts.sample_raw_and_scaled_values(current.matrix)
)


def render_box_plot_tab() -> None:
    """Render the distributions of the features before and after scaling."""
    if samples_by_feature:
        plotted_samples = dict(list(samples_by_feature.items())[:_MAX_PLOTTED_FEATURES])
        widgets.render_chart(charts.build_scaling_box_plot(plotted_samples))
    widgets.render_notices(segmented.model.notices, "scaling")


def render_histogram_tab() -> None:
    """Render the selected feature's histogram before and after scaling."""
    if feature_name := st.selectbox("Feature", list(samples_by_feature)):
        widgets.render_chart(charts.build_scaling_histogram(*samples_by_feature[feature_name]))


def set_feature_weight(feature_name: str, weight: float) -> None:
    choices.set_features(project, feature_names, {feature_name: weight})


def render_weights_tab() -> None:
    """Render an input for each feature's weight, and the as-of date if the recipe has one."""
    st.caption("A weight of 2 makes a feature count as two.")
    grid = st.grid(4, min_column_width=150, vertical_alignment="bottom")
    for feature_name, weight in feature_weights.items():
        widgets.render_number_input(
            grid,
            escape_markdown(feature_name),
            weight,
            partial(set_feature_weight, feature_name),
            key=f"weight {feature_name}",
        )
    if (effective_day := segmented.prepared.recipe.as_of) is not None:
        widgets.render_as_of_input(
            grid,
            project.active_snapshot.spec.as_of,
            effective_day,
            lambda as_of: choices.update_spec(project, as_of=as_of),
            key="as of",
        )


widgets.render_tabs(
    "feature tabs",
    {
        "Before and after": render_box_plot_tab,
        "One feature": render_histogram_tab,
        "Weights": render_weights_tab,
    },
)
navigation.render_page_link("elbow", "Next: how many segments")
