"""The tabs of the New customers page: assign one manually entered customer, or a file of them."""

from dataclasses import replace
from datetime import date, timedelta
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import streamlit as st

import segmentation as sg
from pages.ui import widgets
from pages.ui.cached_analysis import get_default_map
from pages.ui.markdown import escape_markdown, format_segment_title
from pages.ui.questions import render_question
from pages.ui.read_options import render_read_options
from pages.ui.uploads import SAMPLE_DIRECTORY, SAMPLE_FEATURES
from segmentation.analysis import build_customer_map, label_rows
from segmentation.charts import build_map_chart
from segmentation.common.formatting import format_count, format_list, format_number, quote_text
from segmentation.exports import serialize_table
from segmentation.features import CategoryFeature, Feature, NumberFeature
from segmentation.orders import FORECAST_COLUMNS, estimate_customer_metrics
from segmentation.parsing import EPOCH
from segmentation.preprocessing import PreparedTable, Step, add_stage_column, find_input_columns
from segmentation.project import Project, ScoringInput, Upload, choices, snapshots
from segmentation.schema import Table, parse_number_input

# The browser redraws every point after each edit, so the map is downsampled.
_MAX_MAP_POINTS = 500
_PREVIEW_ROW_COUNT = 100
_ORDER_TOTAL_LABELS = {
    "tenure_days": "Days since the first order",
    "recency_days": "Days since the last order",
    "order_count": "Orders",
    "total_spend": "Total spend",
}


def render_single_customer_tab(project: Project, model: sg.Model) -> None:
    """Render the inputs for one customer, and the segment that `model` assigns to them."""
    grid = st.grid(4, min_column_width=150, vertical_alignment="bottom")
    key_prefix = f"new {hash(model.inputs)}"
    order_metrics = _render_order_total_inputs(grid, model, key_prefix)
    values = _render_customer_inputs(grid, model, order_metrics, key_prefix)
    frame = pd.DataFrame({column: [value] for column, value in values.items()})
    table = model.training_formats.apply_to_table(Table.from_frame(frame))
    prepared = PreparedTable.from_table(table, model.recipe)
    if order_metrics:
        prepared = add_stage_column(prepared)
    # This is only a preview and nothing is sent, so the contact rules do not apply.
    segmented = replace(model, contact_rules=()).assign_segments(prepared)
    if not segmented.segment_sizes.any():
        raise sg.SegmentationError("Type a number in at least one box.", code="no_feature_values")
    segment = model.segments[segmented.segment_indices[0]]
    note = segmented.build_notes().decode_rows()[0]
    with st.container(border=True):
        is_control = segmented.get_control_mask()[0]
        offer = "In the control group: no offer." if is_control else segment.offer_description
        st.markdown(f"#### {format_segment_title(segment)}\n{escape_markdown(offer)}")
        if (buy_probability := order_metrics.get("buy_chance")) is not None:
            expected_spend = format_number(order_metrics["expected_spend"] or 0)
            st.write(f"Chance to buy: {buy_probability:.0%}. Expected spend: {expected_spend}.")
        st.caption(
            escape_markdown(f"Confidence {segmented.confidence[0]:.0%}. {note}"),
            help="100% at the segment's centre, 0% halfway to the next segment.",
        )
    # A saved model has no training rows, so its map is built from this customer alone.
    customer_map = (
        build_customer_map(segmented) if project.state.opened else get_default_map(project)
    )
    widgets.render_chart(
        build_map_chart(
            model,
            customer_map.downsample(_MAX_MAP_POINTS),
            customer_map.projection.project_rows(segmented, np.array([0])),
            "This customer",
        )
    )


def _render_order_total_inputs(
    grid: Any, model: sg.Model, key_prefix: str
) -> dict[str, float | None]:
    """Render inputs for order totals, and return the RFM and forecast metrics that they imply.

    A user cannot know forecast values, so they are estimated from the totals. The result is empty
    if `model` was not fitted on an order log, or uses neither rules nor derived order metrics.
    """
    aggregation = model.recipe.summing
    features_by_name = {feature.name: feature for feature in model.inputs}
    uses_derived_metrics = bool(features_by_name.keys() & {*FORECAST_COLUMNS, "average_order"})
    if aggregation is None or not (model.rules or uses_derived_metrics):
        return {}
    totals = {}
    invalid_labels = []
    for name, label in _ORDER_TOTAL_LABELS.items():
        feature = features_by_name.get(name)
        default = _format_fill_value(feature) if isinstance(feature, NumberFeature) else "1"
        text = grid.text_input(label, default, key=f"{key_prefix} {name}", persist_state="session")
        if (number := parse_number_input(text)) is None:
            invalid_labels.append(label)
        else:
            totals[name] = number
    if invalid_labels:
        raise sg.SegmentationError(
            "Type a number in each box, like 1200.5. "
            f"Check {format_list([quote_text(label) for label in invalid_labels])}.",
            code="invalid_order_totals",
            values={"labels": invalid_labels},
        )
    return estimate_customer_metrics(aggregation.forecast, **totals)


def _render_customer_inputs(
    grid: Any, model: sg.Model, order_metrics: dict[str, float | None], key_prefix: str
) -> dict[str, object]:
    """Render an input for each column that `model` needs and `order_metrics` lacks.

    Return the customer's values by column name, including `order_metrics`.
    """
    values: dict[str, object] = {}
    for feature in model.inputs:
        if feature.name in order_metrics:
            values[feature.name] = order_metrics[feature.name]
        else:
            values[feature.name] = _render_feature_input(grid, feature, key_prefix)
    values.update(order_metrics)
    stage = model.recipe.summing.stage if model.recipe.summing else None
    for column in find_input_columns([Step(rule.condition) for rule in model.rules]):
        is_stage_column = stage is not None and column == stage.name
        if column not in values and not is_stage_column:
            text = grid.text_input(escape_markdown(column), key=f"{key_prefix} {column}")
            values[column] = _parse_number_or_text(text)
    if model.has_control_group:
        id_column = str(model.id_column)
        customer_id = grid.text_input(
            escape_markdown(id_column), help="Decides whether they are in the control group."
        )
        values.setdefault(id_column, customer_id)
    return values


def _render_feature_input(grid: Any, feature: Feature, key_prefix: str) -> object:
    """Render an input that defaults to the feature's typical value, and return its value."""
    label = escape_markdown(feature.display_name or feature.name)
    options = {"key": f"{key_prefix} {feature.name}", "persist_state": "session"}
    if isinstance(feature, CategoryFeature):
        level_labels = [level.label for level in feature.levels]
        return grid.selectbox(label, level_labels, accept_new_options=True, **options)
    if feature.as_of is not None:
        default_date = EPOCH + timedelta(days=feature.as_of - round(feature.fill))
        return grid.date_input(
            label, default_date, min_value=date(1850, 1, 1), max_value=date(2200, 12, 31), **options
        )
    return _parse_number_or_text(grid.text_input(label, _format_fill_value(feature), **options))


def _format_fill_value(feature: NumberFeature) -> str:
    """Format the imputation value to 4 significant digits, with no exponent below 1e10."""
    rounded_value = float(f"{feature.fill:.4g}")
    return f"{rounded_value:.10g}"


def _parse_number_or_text(text: str) -> float | str:
    """Return `text` as a number, or unchanged if it is not one."""
    number = parse_number_input(text)
    return text if number is None else number


def render_file_tab(project: Project, model: sg.Model) -> None:
    """Render the uploaders for a file of new customers, its labeled rows and its read options."""
    _render_uploaders(project, model)
    scoring_input = project.state.newcomers
    if scoring_input is None:
        return

    def set_upload(upload: Upload) -> None:
        source = replace(scoring_input.source, upload=upload)
        project.set_state_fields(newcomers=replace(scoring_input, source=source))

    def set_as_of_date(as_of: str | None) -> None:
        project.set_state_fields(newcomers=replace(scoring_input, as_of=as_of))

    segmented = None
    with widgets.show_progress_and_errors():
        try:
            segmented = snapshots.label_scoring_input(project, scoring_input)
            _render_labeled_rows(project, scoring_input, segmented)
        except sg.Question as question:
            save_answer = partial(choices.apply_answer, project, for_scoring_input=True)
            render_question(question, save_answer, "newcomers")
    with st.expander("How it was read"):
        upload = scoring_input.source.upload
        metadata = project.read_upload(upload, "newcomers").read_metadata
        render_read_options(upload, metadata, set_upload, "newcomers")
        if model.recipe.as_of is not None:
            effective_day = segmented.prepared.recipe.as_of if segmented else None
            widgets.render_as_of_input(
                st, scoring_input.as_of, effective_day, set_as_of_date, key="newcomers as of"
            )


def _render_uploaders(project: Project, model: sg.Model) -> None:
    """Render the uploader for new customers and, if `model` has a join, for their second file."""

    def handle_upload(file_name: str, data: bytes) -> None:
        snapshots.set_scoring_input(project, Upload.from_bytes(file_name, data), data)

    def handle_join_upload(file_name: str, data: bytes) -> None:
        snapshots.set_scoring_join_table(project, Upload.from_bytes(file_name, data), data)

    def load_sample() -> None:
        path = SAMPLE_DIRECTORY / "new_customers.csv"
        handle_upload(f"generated sample {path.name}", path.read_bytes())

    state = project.state
    widgets.render_file_uploader(
        "New customers or orders, with the same columns", "newcomers", handle_upload
    )
    if model.recipe.join and state.newcomers:
        widgets.render_file_uploader(
            "Their second file, to join", "newcomers joined", handle_join_upload
        )
        training_join = state.active_snapshot.source.joined if state.active_snapshot else None
        if training_join and not state.newcomers.source.joined:
            widgets.render_button(
                f"Join {escape_markdown(training_join.name)} again",
                partial(snapshots.set_scoring_join_table, project, training_join),
            )
    if state.newcomers is None and model.features == list(SAMPLE_FEATURES):
        widgets.render_button("Try sample new customers", load_sample)


def _render_labeled_rows(
    project: Project, scoring_input: ScoringInput, segmented: sg.Segmented
) -> None:
    """Render the drift check, notices, preview and download button for the labeled file."""
    upload = scoring_input.source.upload
    table = segmented.customers
    segmented.consent.require_resolved()
    drift = project.cache.get_or_compute(
        "drift", (segmented.matrix, segmented.model.segments), lambda: sg.drift(segmented)
    )
    labeled_count = int(segmented.segment_sizes.sum())
    st.subheader(
        f"{format_count(labeled_count, 'customer')} labelled from {escape_markdown(upload.name)}"
    )
    for notice in drift.notices:
        st.warning(escape_markdown(notice.message))
    if not drift.needs_refit:
        st.caption("No drift from the training customers was detected, so no need to refit.")
    notices = [*table.read_metadata.notices, *segmented.notices]
    widgets.render_notices(notices, "reading", "steps", "labels", "contact")
    preview_rows = np.arange(min(len(table), _PREVIEW_ROW_COUNT))
    widgets.render_row_preview(label_rows(segmented, preview_rows))
    csv_style = project.get_csv_style(upload, "newcomers")
    widgets.render_download_button(
        "Download them labelled",
        lambda: serialize_table(
            snapshots.label_scoring_input(project, scoring_input).to_labeled_frame(),
            style=csv_style,
        ),
        "new_customers_labelled.csv",
        estimated_seconds=segmented.table.size / widgets.CSV_CELLS_PER_SECOND,
        type="primary",
    )
