"""The Results tab of the Offers page: evaluations of recorded campaigns and external tests."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import streamlit as st

import segmentation as sg
from pages.ui import widgets
from pages.ui.markdown import escape_markdown, format_segment_title
from pages.ui.questions import render_question
from pages.ui.read_options import render_read_options
from segmentation.campaign import PROPOSAL_TEST_AGAIN, Evaluation
from segmentation.charts import build_lift_chart
from segmentation.common.formatting import format_count, format_interval
from segmentation.exports import serialize_table
from segmentation.model import MAX_NAME_LENGTH
from segmentation.project import (
    CampaignEntry,
    Project,
    ResultsSource,
    Upload,
    campaigns,
    collect_evidence,
    compute_fingerprint,
)

_MAX_LISTED_LEVELS = 50


def render_latest_result(project: Project) -> bool:
    """Render a summary of the latest evaluated campaign, and return whether there is one."""
    results = campaigns.collect_campaign_results(project)
    if not results:
        return False
    campaign, evaluation = results[-1]
    with st.container(border=True):
        st.markdown(
            f":material/campaign: **{escape_markdown(campaign.terms.title)}.** "
            f"{escape_markdown(evaluation.sentence)}"
        )
    return True


def render_results_tab(project: Project) -> None:
    _render_proposals(project)
    if project.state.campaigns:
        _render_campaign(project, _select_campaign(project))
    else:
        st.info(
            "Turn on a control group and download the list. That records the campaign. When you "
            "load your next export, its result appears here."
        )
    expander = st.expander(
        "A test that was randomised elsewhere", key="elsewhere", on_change="rerun"
    )
    if expander.open:
        with expander, widgets.show_progress_and_errors():
            _render_external_test(project)


def _render_proposals(project: Project) -> None:
    """Render the action that the completed tests suggest for each current offer."""
    offer_evidence = collect_evidence(project.state, project.model)
    fit_key = project.fit_key
    if offer_evidence:
        st.subheader("For the next list")
    for evidence in offer_evidence:
        segment = evidence.segment
        lift_pct, low_pct, high_pct = evidence.lift_pct
        with st.container(horizontal=True, vertical_alignment="center"):
            st.markdown(
                f"{format_segment_title(segment)}: **{evidence.proposal}** "
                f":gray[{escape_markdown(segment.offer_description)}. Extra sales of "
                f"{format_interval(lift_pct, low_pct, high_pct, '%')} in "
                f"{format_count(evidence.test_count, 'test')}.]",
                width="stretch",
            )
            is_applied = evidence.proposal == "keep" and "discount_pct" in segment.typed
            if evidence.proposal != PROPOSAL_TEST_AGAIN and not is_applied:
                widgets.render_button(
                    f"{evidence.proposal.capitalize()} it",
                    partial(campaigns.accept_proposal, project, fit_key, evidence),
                    key=f"accept-{segment.number}-{fit_key}",
                )


def _select_campaign(project: Project) -> CampaignEntry:
    """Render a selectbox of the campaigns, newest first, and return the selected one.

    The default is the newest campaign that has results, or else the newest.
    """
    campaigns_by_key = {campaign.key: campaign for campaign in reversed(project.state.campaigns)}
    campaign_keys = list(campaigns_by_key)
    labels = {
        key: f"{len(campaign_keys) - index}. {_format_campaign_title(campaigns_by_key[key])}"
        for index, key in enumerate(campaign_keys)
    }
    keys_with_results = [
        key for key, campaign in campaigns_by_key.items() if campaign.judgement or campaign.results
    ]
    default_key = keys_with_results[0] if keys_with_results else campaign_keys[0]
    # The selection is stored apart from the widget, whose key changes when a campaign is renamed.
    state_key = f"campaign {compute_fingerprint(campaign_keys)}"
    selected_key = st.session_state.setdefault(state_key, default_key)
    widgets.render_bound_widget(
        st.selectbox,
        "Campaign",
        selected_key,
        lambda key: st.session_state.update({state_key: key}),
        key=f"{state_key} {compute_fingerprint(labels)}",
        options=campaign_keys,
        format_func=lambda key: labels[key],
    )
    return campaigns_by_key[selected_key]


def _format_campaign_title(campaign: CampaignEntry) -> str:
    recipient_count = sum(offer.offered for offer in campaign.terms.offers)
    return f"{campaign.terms.title}, to {format_count(recipient_count, 'customer')}"


def _render_campaign(project: Project, campaign: CampaignEntry) -> None:
    """Render the campaign's result, its settings and the uploader for a results file."""

    def handle_upload(file_name: str, data: bytes) -> None:
        source = ResultsSource(Upload.from_bytes(file_name, data))
        campaigns.set_results(project, campaign.key, source, data)

    if campaign.terms.has_control_group:
        with widgets.show_progress_and_errors():
            _render_campaign_result(project, campaign)
    else:
        st.info("Nobody was held back, so there is nothing to compare this campaign with.")
    with st.expander("Name, dates and deleting"):
        _render_campaign_settings(project, campaign)
    if campaign.terms.has_control_group:
        needs_results_file = (
            project.load_campaign_record(campaign).recipe is None and campaign.judgement is None
        )
        with st.expander("Results from another file", expanded=needs_results_file):
            label = "An order export, or customer ids with what each spent or whether they bought"
            widgets.render_file_uploader(label, "results", handle_upload)
            if campaign.results:
                _render_results_options(project, campaign.key, campaign.results)


def _render_campaign_result(project: Project, campaign: CampaignEntry) -> None:
    """Render the campaign's evaluation, or the missing data or question that blocks it."""
    evaluations_by_key = {
        entry.key: evaluation for entry, evaluation in campaigns.collect_campaign_results(project)
    }
    evaluation = evaluations_by_key.get(campaign.key)
    if evaluation is None:
        sources = campaigns.list_candidate_results(project.state, campaign)
        if not sources:
            if project.load_campaign_record(campaign).recipe is None:
                instruction = "Upload the results below."
            else:
                instruction = f"Load an export with the orders from {campaign.terms.sent_on} on."
            st.info(f"No result yet. {instruction}")
            return
        try:
            evaluation = campaigns.evaluate_campaign(project, campaign, sources[0])
        except sg.Question as question:
            save_answer = partial(campaigns.apply_results_answer, project, campaign.key, sources[0])
            render_question(question, save_answer, "results")
            return
    _render_evaluation(project, evaluation, campaign.terms.assumptions.margin_pct, key="sent")


def _render_campaign_settings(project: Project, campaign: CampaignEntry) -> None:
    """Render the inputs for the campaign's name, send date and duration, and its delete button."""
    terms = campaign.terms
    update_terms = partial(campaigns.update_terms, project, campaign.key)

    def set_send_date(send_date: str | None) -> None:
        if send_date:
            update_terms(sent_on=send_date)

    grid = st.grid(3, min_column_width=170, vertical_alignment="bottom")
    widgets.render_bound_widget(
        grid.text_input,
        "Campaign's name",
        terms.title,
        lambda name: update_terms(name=name.strip()),
        key=f"campaign name {campaign.key}",
        max_chars=MAX_NAME_LENGTH,
    )
    widgets.render_date_input(
        grid, "Sent on", terms.sent_on, set_send_date, key=f"sent on {campaign.key}"
    )
    widgets.render_number_input(
        grid,
        "Days",
        terms.days,
        lambda days: update_terms(days=int(days)),
        key=f"days {campaign.key}",
    )
    is_confirmed = st.checkbox("Forget who got these offers", key=f"forget {campaign.key}")
    delete_campaign = partial(campaigns.delete_campaign, project, campaign.key)
    widgets.render_button("Delete this campaign", delete_campaign, disabled=not is_confirmed)


def _render_results_options(project: Project, campaign_key: str, source: ResultsSource) -> None:
    """Render the options that control how the uploaded results file is read and interpreted."""
    table = project.read_upload(source.upload, "results")
    set_results = partial(campaigns.set_results, project, campaign_key)
    grid = st.grid(3, min_column_width=200)

    def render_field(
        widget: Callable[..., Any], label: str, field_name: str, **options: Any
    ) -> None:
        def save_value(value: Any) -> None:
            set_results(replace(source, choices=replace(source.choices, **{field_name: value})))

        widgets.render_bound_widget(
            widget,
            label,
            getattr(source.choices, field_name),
            save_value,
            key=f"results {field_name}",
            **options,
        )

    render_selectbox = partial(render_field, grid.selectbox, index=None, placeholder="automatic")
    render_selectbox("Id", "id_column", options=table.column_names)
    render_selectbox(
        "Spend, or bought or not",
        "value_column",
        options=[*table.column_names, ""],
        format_func=lambda column: column or "None: everyone listed bought",
    )
    render_selectbox("Identical rows count", "repeated_rows", options=["once", "each"])
    render_field(st.checkbox, "Spend is before the discount", "before_discount")
    render_field(
        st.checkbox,
        "Those who are absent bought nothing, even if that is a whole group",
        "absent_bought_nothing",
    )
    render_read_options(
        source.upload,
        table.read_metadata,
        lambda upload: set_results(replace(source, upload=upload)),
        "results",
    )
    widgets.render_button("Remove these results", partial(set_results, None))


def _render_external_test(project: Project) -> None:
    """Evaluate a test whose groups and outcomes are columns of the active table."""
    table = project.prepared_table.table
    grid = st.grid(4, min_column_width=150)
    fields = table.infer_schema().fields
    group_column = grid.selectbox(
        "Column of groups", [field.name for field in fields if field.role == "category"], index=None
    )
    levels = table.get_column(group_column).encode_categories().levels if group_column else ()
    level_labels = [level.label for level in levels[:_MAX_LISTED_LEVELS]]
    control_level = grid.selectbox("Held back", level_labels, index=None)
    treatment_level = grid.selectbox("Offered", level_labels, index=None)
    value_column = grid.selectbox(
        "Spend, or bought or not",
        [field.name for field in fields if field.role in ("number", "category")],
        index=None,
    )
    discount_pct = grid.number_input(
        "Discount given, %", min_value=0.0, max_value=100.0, step=5.0, format="%g"
    )
    if group_column and control_level and treatment_level and value_column:
        assumptions = project.assumptions
        evaluation = sg.evaluate_test(
            project.segmented,
            group_column,
            control_level,
            treatment_level,
            assumptions,
            value_column=value_column,
            discount_pct=discount_pct,
        )
        _render_evaluation(project, evaluation, assumptions.margin_pct, key="test")


def _format_evaluation_row(row: dict[Any, Any]) -> dict[str, str]:
    """Return the display cells for a row of `Evaluation.table`, or for `Evaluation.overall`."""
    return {
        "Segment": f"{row['segment']} · {row['segment_name']}" if "segment" in row else "Overall",
        "Decision": row["decision"],
        "Extra sales": format_interval(
            row["lift_pct"], row["lift_low_pct"], row["lift_high_pct"], "%"
        ),
        "Extra profit": format_interval(row["extra_profit"], row["profit_low"], row["profit_high"]),
        "Offered / control": f"{row['offered']:,} / {row['control']:,}",
    }


def _render_evaluation(
    project: Project, evaluation: Evaluation, margin_pct: float, key: str
) -> None:
    """Render the evaluation's summary, table, lift chart, notices and download button."""
    rows: list[dict[Any, Any]] = [*evaluation.table.to_dict("records"), evaluation.overall]
    st.markdown(f"**{escape_markdown(evaluation.sentence)}**")
    widgets.render_table(pd.DataFrame([_format_evaluation_row(row) for row in rows]))
    discount_pcts = [offer.discount_pct for offer in evaluation.offers]
    widgets.render_chart(build_lift_chart(evaluation.table, discount_pcts, margin_pct), key)
    notes = [*map(str, evaluation.notices), f"The assumed margin is {margin_pct:g}%."]
    st.caption(escape_markdown(" ".join(notes)))
    csv_style = project.get_csv_style()
    widgets.render_download_button(
        "These results",
        lambda: serialize_table(
            pd.DataFrame(rows).replace([np.inf, -np.inf], np.nan).round(2), style=csv_style
        ),
        "campaign_results.csv",
        key=f"download {key}",
    )
