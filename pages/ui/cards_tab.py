"""The At a glance tab of the Segments page: a card per segment, with rename, merge and split."""

from functools import partial
from typing import Any

import streamlit as st

import segmentation as sg
from pages.ui import widgets
from pages.ui.cached_analysis import get_column_profiles, get_segment_revenue
from pages.ui.markdown import escape_markdown, format_segment_title
from pages.ui.segment_rules import render_segment_rules
from segmentation.analysis import SegmentCard, build_segment_cards, get_lifecycle_order
from segmentation.charts import build_shares_chart
from segmentation.common.formatting import format_count
from segmentation.model import MAX_NAME_LENGTH, MAX_STORY_LENGTH
from segmentation.project import Project, edits


def render_shares_chart(project: Project) -> None:
    """Render each segment's share of the customers and, if known, of the revenue."""
    revenue = get_segment_revenue(project)
    model = project.model
    revenue_shares = revenue.shares if revenue else None
    widgets.render_chart(
        build_shares_chart(model, revenue_shares, get_lifecycle_order(model, revenue))
    )


def render_cards_tab(project: Project) -> None:
    render_shares_chart(project)
    segmented = project.segmented
    fit_key = project.fit_key
    if project.fit.undo:
        widgets.render_button(
            f"Undo the last {segmented.model.changes[-1].kind}",
            partial(edits.undo_last_change, project, fit_key),
            icon=":material/undo:",
        )
    grid = st.grid(3, min_column_width=260)
    cards = project.cache.get_or_compute(
        "cards",
        (segmented.matrix, segmented.model, project.assumptions.revenue_column),
        lambda: build_segment_cards(
            segmented, get_column_profiles(project), get_segment_revenue(project)
        ),
    )
    for card in cards:
        with grid.container(border=True, gap="xsmall", height="stretch"):
            _render_card(card)
            # Only open editors are rendered, which keeps the page fast with many segments.
            expander = st.expander(
                "Edit",
                type="compact",
                icon=":material/edit:",
                key=f"card-{card.segment.number}-{fit_key}",
                on_change="rerun",
            )
            if expander.open:
                with expander:
                    _render_card_editor(project, fit_key, segmented.model, card)
    render_segment_rules(project)


def _render_card(card: SegmentCard) -> None:
    lines = [
        format_segment_title(card.segment),
        format_count(card.size, "customer"),
        *map(escape_markdown, card.revenue_lines),
    ]
    if card.outcome_text:
        lines.append(escape_markdown(card.outcome_text))
    if card.segment.story.strip():
        lines.append(f"*{escape_markdown(card.story)}*")
    lines.extend(
        f":small[{escape_markdown(statistic.title)} **{escape_markdown(statistic.segment_value)}** "
        f":gray[(all: {escape_markdown(statistic.overall_value)})]]"
        for statistic in card.statistics
    )
    if card.products:
        products = escape_markdown(", ".join(card.products))
        lines.append(f":small[buy unusually much of **{products}**]")
    st.markdown("  \n".join(lines))
    st.markdown(f":material/sell: {escape_markdown(card.segment.offer_description)}")


def _render_card_editor(project: Project, fit_key: str, model: sg.Model, card: SegmentCard) -> None:
    """Render the controls that edit, merge or split the card's segment."""
    segment = card.segment
    key_suffix = f"{segment.number}-{fit_key}"
    edit_model = partial(edits.edit_model, project, fit_key)

    def update_segment(**changes: Any) -> None:
        edit_model(lambda segmented: segmented.model.with_offer(segment.number, **changes))

    def add_product_to_offer(product: str) -> None:
        update_segment(offer=": ".join(text for text in (segment.offer, product) if text))

    def merge_segment(merged_number: int) -> None:
        edit_model(lambda segmented: segmented.merge(segment.number, merged_number))

    widgets.render_bound_widget(
        st.text_input,
        "Name",
        segment.name,
        lambda name: update_segment(name=name),
        key=f"card-name-{key_suffix}",
        max_chars=MAX_NAME_LENGTH,
    )
    widgets.render_bound_widget(
        st.text_area,
        "Story",
        card.story[:MAX_STORY_LENGTH],
        lambda story: update_segment(story=story),
        key=f"card-story-{key_suffix}",
        max_chars=MAX_STORY_LENGTH,
    )
    unmentioned_products = [product for product in card.products if product not in segment.offer]
    if unmentioned_products:
        widgets.render_bound_widget(
            st.selectbox,
            "Name a product in the offer",
            None,
            add_product_to_offer,
            key=f"product-{key_suffix}-{len(unmentioned_products)}",
            options=unmentioned_products,
        )
    mergeable_titles = {
        candidate.number: candidate.title
        for candidate in model.segments
        if candidate.number != segment.number
    }
    widgets.render_bound_widget(
        st.selectbox,
        "Merge another segment into this one",
        None,
        merge_segment,
        key=f"merge-{key_suffix}",
        options=list(mergeable_titles),
        format_func=mergeable_titles.get,
    )
    split_segment = partial(edit_model, lambda segmented: segmented.split(segment.number))
    widgets.render_button("Split it in two", split_segment, key=f"split-{key_suffix}")


def render_unmatched_offers(project: Project) -> None:
    """Ask where to move the name and offer of each previous segment that a refit did not match."""
    fit_key = project.fit_key
    segments = project.model.segments
    unedited_titles = {segment.number: segment.title for segment in segments if segment.is_unedited}
    custom_names = {segment.name for segment in segments if "name" in segment.typed}
    for unmatched in project.fit.unplaced:
        # Typing the name on a segment also resolves the question.
        if unmatched.name in custom_names:
            continue
        widgets.render_bound_widget(
            st.selectbox,
            f"The people of **{escape_markdown(unmatched.name)}** are in no one segment now. "
            "Give its name and offer to one?",
            None,
            partial(edits.reassign_offer, project, fit_key, unmatched),
            key=f"give-{unmatched.number}-{fit_key}",
            options=list(unedited_titles),
            format_func=unedited_titles.get,
        )
        widgets.render_button(
            "No, drop them",
            partial(edits.discard_unmatched_offer, project, unmatched),
            key=f"drop-{unmatched.number}-{fit_key}",
            type="tertiary",
        )
