"""The Control group tab of the Offers page: the share held back, and advice on its size."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import streamlit as st

from pages.ui import widgets
from pages.ui.markdown import format_segment_title
from segmentation.project import Project, choices, edits

_DEFAULT_CONTROL_PCT = 10.0


def render_control_tab(project: Project) -> None:
    model = project.model
    fit_key = project.fit_key
    st.write(
        "Hold some customers back from each offer, at random, to learn later whether it worked."
    )
    if model.id_column is None:
        st.info(
            "This needs a column of customer ids. If there is one, set its role on the Data page."
        )
        return

    def update_control(control_pct: float | Mapping[int, float], **options: Any) -> None:
        """Apply `Model.with_control`. An empty mapping leaves every segment's share unchanged."""
        edits.edit_model(
            project, fit_key, lambda segmented: segmented.model.with_control(control_pct, **options)
        )

    def set_segment_control_pct(segment_number: int, control_pct: float) -> None:
        update_control({segment_number: control_pct})

    widgets.render_bound_widget(
        st.toggle,
        "Use a control group",
        model.has_control_group,
        lambda enabled: update_control(_DEFAULT_CONTROL_PCT if enabled else 0.0),
        key=f"control-{fit_key}",
    )
    if not model.has_control_group:
        return
    st.info(project.plan.test_advice)
    fields = project.prepared_table.table.infer_schema().fields
    id_columns = [field.name for field in fields if field.role == "id"]
    with st.expander("More settings"):
        grid = st.grid(3, min_column_width=170, vertical_alignment="bottom")
        widgets.render_bound_widget(
            grid.selectbox,
            "Customer id",
            model.id_column,
            lambda id_column: update_control({}, id_column=id_column),
            key=f"id-{fit_key}",
            options=list(dict.fromkeys([model.id_column, *id_columns])),
        )
        widgets.render_bound_widget(
            grid.number_input,
            "Draw",
            model.control_seed,
            lambda seed: update_control({}, seed=seed),
            key=f"draw-{fit_key}",
            min_value=0,
            help="The random seed. The same draw always holds back the same ids.",
        )
        widgets.render_number_input(
            grid,
            "Share who buy, %",
            project.assumptions.buyers_pct,
            lambda buyers_pct: choices.update_assumptions(project, buyers_pct=buyers_pct),
            key="buyers",
            placeholder="automatic",
            help="During the campaign. The fewer who buy, the larger the control group must be.",
        )
    recipients = project.next_recipient_list.segmented
    control_mask = recipients.get_control_mask() & recipients.get_campaign_mask()
    control_counts = recipients.sum_by_segment(control_mask).astype(int)
    for segment, control_count in zip(model.segments, control_counts, strict=True):
        title_column, input_column = st.columns([4, 1.3], vertical_alignment="center")
        title_column.markdown(
            f"{format_segment_title(segment)}  \n"
            f":small[{control_count:,} of {segment.size:,} held back]"
        )
        widgets.render_number_input(
            input_column,
            "Held back, %",
            segment.control_pct,
            partial(set_segment_control_pct, segment.number),
            key=f"control-{segment.number}-{fit_key}",
        )
