"""Display of a `Question`, with one button per answer."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import streamlit as st

import segmentation as sg
from pages.ui import widgets
from pages.ui.markdown import escape_markdown


def render_question(
    question: sg.Question, on_answer: Callable[[Mapping[str, Any]], object], key: str
) -> None:
    """Render a button and the effect of each answer. A click passes its choices to `on_answer`."""
    with st.container(border=True):
        st.markdown(f":material/help: **{escape_markdown(question.text)}**")
        for answer in question.answers:
            with st.container(horizontal=True, vertical_alignment="center"):
                # The key includes the choices, so a delayed click cannot answer the next question.
                widgets.render_button(
                    escape_markdown(answer.label),
                    partial(on_answer, answer.choices),
                    key=f"answer {key} {answer.choices}",
                )
                st.markdown(f":gray[{escape_markdown(answer.effect)}]")
        st.caption("Your answer is saved, and also applies to next month's file.")
