"""The Likely to respond tab of the Offers page: outcome prediction and uplift from a past test."""

from functools import partial

import pandas as pd
import streamlit as st

import segmentation as sg
from pages.ui import widgets
from pages.ui.cached_analysis import get_segment_revenue
from pages.ui.markdown import escape_markdown
from segmentation.analysis import compute_gains_curve, format_lift_table, list_outcome_columns
from segmentation.charts import build_gains_chart
from segmentation.model import PastExperiment
from segmentation.project import Project, choices


def render_outcome_tab(project: Project) -> None:
    if project.model.response:
        _render_uplift(project)
    else:
        _render_outcome_prediction(project)
    expander = st.expander("Learn from a past test", key="past test", on_change="rerun")
    if expander.open:
        with expander:
            _render_experiment_form(project)


def _render_outcome_prediction(project: Project) -> None:
    """Render the outcome column selector, and the outcome rate of each segment."""
    candidate_columns = project.compute_cached("outcomes", list_outcome_columns)
    model = project.model
    if model.outcome:
        candidate_columns = list(dict.fromkeys([*candidate_columns, model.outcome.event.column]))
    if not candidate_columns:
        st.info("This needs a yes-or-no column, such as response or churn, that is not a feature.")
        return
    widgets.render_bound_widget(
        st.selectbox,
        "A yes-or-no column, such as response or churn",
        model.outcome_column,
        partial(choices.set_outcome, project),
        key="outcome",
        options=candidate_columns,
        index=None,
        help="Each customer gets a likelihood, in the export and in next month's file.",
    )
    revenue = get_segment_revenue(project)
    outcomes = sg.outcome_by_segment(project.segmented, revenue.column if revenue else None)
    if outcomes is None or model.outcome is None:
        return
    rate_prefix = "Expected share" if outcomes["is_expected"].all() else "Share"
    rate_header = f"{rate_prefix} with {model.outcome.event.description}"
    frame = pd.DataFrame(
        {"Segment": [segment.title for segment in model.segments], rate_header: outcomes["rate"]}
    )
    if revenue and outcomes["revenue_at_risk"].notna().any():
        frame[f"{revenue.column} at risk"] = outcomes["revenue_at_risk"].round()
    rate_config = st.column_config.ProgressColumn(
        format="percent", min_value=0, max_value=1, step=0.001
    )
    widgets.render_table(frame, column_config={rate_header: rate_config})
    st.markdown(
        escape_markdown(model.outcome.summary_text),
        help="Logistic regression on the table's columns; AUC from five-fold cross-validation.",
    )
    widgets.render_notices(model.notices, "outcome")
    outcome_column = model.outcome.event.column
    if project.prepared_table.table.has_column(outcome_column):
        expander = st.expander(
            "Would a model per segment do better?", key="each", on_change="rerun"
        )
        if expander.open:
            comparison = project.compute_cached(
                "per segment",
                lambda segmented: sg.predict_outcome(segmented, outcome_column),
                outcome_column,
            )
            expander.markdown(escape_markdown(comparison.sentence))


def _render_uplift(project: Project) -> None:
    """Render the lift by segment and the gains curve of the model's past experiment."""
    model = project.model
    assert model.response is not None
    st.markdown(escape_markdown(model.response.summary_text))
    widgets.render_notices(model.notices, "outcome")
    widgets.render_table(format_lift_table(model))
    st.caption("Extra outcome per customer, with its 95% interval.")
    is_monetary = model.response.test.outcome_value is not None
    title = "Extra profit" if is_monetary else f"Gain in {model.response.outcome}"
    widgets.render_chart(build_gains_chart(compute_gains_curve(project.segmented), title))


def _select_option(label: str, options: list[str], default: str | None) -> str | None:
    """Render a selectbox that starts at `default`, or empty if that is not in `options`."""
    default_index = options.index(default) if default in options else None
    return st.selectbox(label, options, default_index, key=f"test {label}")


def _render_experiment_form(project: Project) -> None:
    """Render the inputs of a past experiment. Fitting is slow, so it waits for the button."""
    table = project.prepared_table.table
    spec = project.active_snapshot.spec
    experiment = spec.test or PastExperiment("", "")
    fields = table.infer_schema().fields

    group_column = _select_option(
        "The column that says who got what",
        [field.name for field in fields if field.role == "category"],
        experiment.group,
    )
    levels = table.get_column(group_column).encode_categories().levels if group_column else ()
    control_level = _select_option(
        "Who got nothing", [level.label for level in levels], experiment.held_back
    )
    outcome_candidates = [
        field.name
        for field in fields
        if field.role in ("number", "category") and field.name != group_column
    ]
    outcome_column = _select_option("The outcome", outcome_candidates, spec.outcome)
    with st.container(horizontal=True):
        outcome_value = st.number_input(
            "Profit on one outcome",
            value=experiment.outcome_value,
            help="Negative if it is a loss.",
            key="test value",
        )
        contact_cost = st.number_input(
            "Cost of one contact", min_value=0.0, value=experiment.contact_cost, key="test cost"
        )

    def fit_uplift_model() -> None:
        choices.set_outcome(
            project,
            outcome_column,
            PastExperiment(str(group_column), str(control_level), outcome_value, contact_cost),
        )

    with st.container(horizontal=True):
        widgets.render_button(
            "Find who responds",
            fit_uplift_model,
            key="learn",
            type="primary",
            disabled=None in (group_column, control_level, outcome_column),
        )
        if spec.test:
            widgets.render_button(
                "Back to K-means", partial(choices.set_outcome, project, None), key="unlearn"
            )
