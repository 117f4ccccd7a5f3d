"""The error codes of proxy sign-in. tests/browser/test_proxy.py runs it behind a real proxy."""

import pytest
import streamlit as st

from tests.support.app_driver import AppDriver

PROXY_SECRET = "0123456789abcdef"


@pytest.fixture
def request_headers(monkeypatch):
    """The mutable headers of every request to a dashboard that is configured for a proxy."""
    headers = {}
    monkeypatch.setenv("SEGMENTATION_USER_HEADER", "X-User")
    monkeypatch.setenv("SEGMENTATION_PROXY_SECRET", PROXY_SECRET)
    monkeypatch.setattr(type(st.context), "headers", headers)
    return headers


def test_request_without_the_secret_is_rejected(request_headers):
    request_headers["X-User"] = "ann"
    AppDriver().assert_message("proxy_secret_mismatch")


def test_request_without_the_user_header_is_rejected(request_headers):
    request_headers["X-Proxy-Secret"] = PROXY_SECRET
    AppDriver().assert_message("missing_user_header", header="X-User")


def test_session_stops_when_its_browser_signs_in_as_another_user(request_headers, monkeypatch):
    monkeypatch.setattr(type(st.context), "cookies", {"segmentation_browser": "b" * 64})
    request_headers.update({"X-Proxy-Secret": PROXY_SECRET, "X-User": "ann"})
    first_session = AppDriver()
    assert not first_session.app.error
    request_headers["X-User"] = "bob"
    AppDriver()
    # An open connection keeps its initial headers.
    request_headers["X-User"] = "ann"
    first_session.run_app().assert_message("signed_in_user_changed")
