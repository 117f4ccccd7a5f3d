"""Unexpected exceptions in a page or in the session cleaner."""

from unittest.mock import Mock

import streamlit as st

import segmentation as sg
from pages.ui import sessions, streamlit_internals


def test_session_cleaner_logs_an_exception_and_continues(monkeypatch, caplog):
    remove_expired_projects = Mock(side_effect=ZeroDivisionError)
    is_server_running = Mock(side_effect=[True, True, False])
    monkeypatch.setattr(sessions, "remove_expired_projects", remove_expired_projects)
    monkeypatch.setattr(streamlit_internals, "is_server_running", is_server_running)
    monkeypatch.setattr(sessions, "_CLEANUP_INTERVAL_SECONDS", 0)
    sessions.SessionCleaner().run()
    assert remove_expired_projects.call_count == 2
    assert "ZeroDivisionError" in caplog.text
    # tests/browser/test_server_lifecycle.py looks for this frame in the server's log.
    assert "in _clean_up" in caplog.text


def test_page_exception_is_logged_without_its_message(
    loaded_dashboard, monkeypatch, caplog, sample
):
    customer_id = sample["customer_id"][0]
    monkeypatch.setattr(sg, "silhouette", Mock(side_effect=ValueError(customer_id)))
    logger = st.logger.get_logger("streamlit.error_util")
    monkeypatch.setattr(logger, "handlers", [caplog.handler])
    # `open_page` would fail on the exception.
    loaded_dashboard.app.session_state["segment tabs"] = "Trust"
    loaded_dashboard.app.switch_page("pages/segments.py").run()
    assert "ValueError" in caplog.text
    assert customer_id not in caplog.text
