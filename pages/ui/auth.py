"""Authentication: identify the visitor, and select the projects that they may open."""

import os
import re
import secrets
from urllib.parse import urlsplit

import streamlit as st

import segmentation as sg
from pages.ui import streamlit_internals
from segmentation.project import owner

_COOKIE_NAME = "segmentation_browser"
_COOKIE_MAX_AGE_SECONDS = 400 * 86_400
_BROWSER_ID_PATTERN = re.compile("[0-9a-f]{64}")
_PROXY_SECRET_HEADER = "X-Proxy-Secret"
_MIN_PROXY_SECRET_LENGTH = 16
_LOOPBACK_HOSTS = {"localhost", "127.0.0.1", "::1"}
_FORWARDING_HEADERS = ("Forwarded", "X-Forwarded-For", "X-Forwarded-Host", "X-Real-IP")


def _is_hosted() -> bool:
    """Return whether the server's bind address or any allowed host is not a loopback host."""
    allowed_hosts = st.get_option("server.allowedHosts") or ["*"]
    return not _LOOPBACK_HOSTS.issuperset([*allowed_hosts, st.get_option("server.address")])


def _is_owner_browser() -> bool:
    """Return whether the connection comes directly from the OS account that runs the server.

    A cookie cannot prove this, because browsers send the same cookies to every local port.
    """
    headers = st.context.headers
    ports = streamlit_internals.get_connection_ports()
    # A page from another local server also runs in the owner's browser.
    is_same_origin = urlsplit(headers.get("Origin", "")).netloc == headers.get("Host")
    is_direct = not any(name in headers for name in _FORWARDING_HEADERS)
    return bool(is_same_origin and is_direct and ports and owner.is_owner_connection(*ports))


def _authenticate_with_token() -> bool:
    """Return whether the URL has the owner's token, and if so store it in the session state."""
    token = st.query_params.get("token", "")
    expected_token = owner.get_or_create_token()
    is_valid = bool(expected_token) and secrets.compare_digest(
        token.encode(), expected_token.encode()
    )
    if is_valid:
        st.session_state["token"] = token
    return is_valid


def _get_browser_id() -> str | None:
    """Return the browser id from the cookie, or None if it is missing or malformed."""
    # The id is never in the URL, so that a shared link gives no access to data.
    cookie = st.context.cookies.get(_COOKIE_NAME)
    return cookie if isinstance(cookie, str) and _BROWSER_ID_PATTERN.fullmatch(cookie) else None


def _verify_proxy_secret() -> None:
    """Raise unless the request has the proxy's secret, as any local account can reach the port."""
    expected_secret = os.environ.get("SEGMENTATION_PROXY_SECRET", "")
    if len(expected_secret) < _MIN_PROXY_SECRET_LENGTH:
        raise sg.SegmentationError(
            f"Behind a proxy, set SEGMENTATION_PROXY_SECRET to at least {_MIN_PROXY_SECRET_LENGTH} "
            f"characters, and have the proxy send it as {_PROXY_SECRET_HEADER}.",
            code="proxy_secret_too_short",
            values={"parameter": "SEGMENTATION_PROXY_SECRET", "limit": _MIN_PROXY_SECRET_LENGTH},
        )
    received_secret = st.context.headers.get(_PROXY_SECRET_HEADER, "")
    if not secrets.compare_digest(received_secret.encode(), expected_secret.encode()):
        raise sg.SegmentationError(
            "You are not signed in: this request did not come through the proxy.",
            code="proxy_secret_mismatch",
        )


def _get_proxy_user() -> str | None:
    """Return the user name that the proxy sent, or None if proxy sign-in is not configured."""
    header_name = os.environ.get("SEGMENTATION_USER_HEADER")
    if not header_name:
        return None
    _verify_proxy_secret()
    user = st.context.headers.get(header_name, "").strip()
    if not user:
        raise sg.SegmentationError(
            f"You are not signed in: the proxy sent no {header_name} header.",
            code="missing_user_header",
            values={"header": header_name},
        )
    return user


@st.cache_resource(show_spinner=False)
def _get_users_by_browser_id() -> dict[str, str]:
    """Return the process-wide mapping from browser id to the user who last signed in there."""
    return {}


def sync_signed_in_user() -> None:
    """Reset the session if its user changed, and raise if the browser now has a different user."""
    user = _get_proxy_user()
    if user is None:
        return
    state = st.session_state
    # A tab that reconnects keeps its session, even if a different user has signed in since.
    if state.get("user") != user:
        browser_id = _get_browser_id() or state.get("browser id") or secrets.token_hex(32)
        state.clear()
        state.update({"user": user, "browser id": browser_id})
        _get_users_by_browser_id()[browser_id] = user
    # An open connection keeps its initial headers, so only another tab can reveal a new sign-in.
    if _get_users_by_browser_id().get(state["browser id"]) != user:
        raise sg.SegmentationError(
            "This browser has signed in as someone else. Reload the page.",
            code="signed_in_user_changed",
        )


def open_user_shelf() -> tuple[sg.Shelf, list[str]]:
    """Return the visitor's shelf, and any errors from migrating their release 1.0 projects.

    The visitor is the proxy's user if one is configured, otherwise the browser on a hosted server,
    and otherwise must be the owner of the local server.
    """
    browser_id = _get_browser_id()
    if user := _get_proxy_user():
        shelf = sg.Shelf(f"user {user}")
    elif _is_hosted() and streamlit_internals.is_server_running():
        browser_id = browser_id or secrets.token_hex(32)
        st.session_state["browser id"] = browser_id
        shelf = sg.Shelf(browser_id)
    elif (
        not streamlit_internals.is_server_running()
        or _is_owner_browser()
        or _authenticate_with_token()
    ):
        shelf = sg.Shelf()
        return shelf, shelf.migrate_v1_projects()
    else:
        token_path = owner.get_token_path()
        raise sg.SegmentationError(
            "This dashboard belongs to another account, or cannot verify that it is yours. If it "
            f"is, add ?token= and the text in {token_path} to the address.",
            code="owner_not_verified",
            values={"path": str(token_path)},
        )
    migration_errors = shelf.migrate_v1_projects(browser_id) if browser_id else []
    return shelf, migration_errors


# `run_every` also makes the page rerun as soon as it reconnects. Otherwise, after a server restart,
# the new session would have no registered widgets and would drop the first edit.
@st.fragment(run_every="12h")
def persist_credentials() -> None:
    """Keep the owner's token in the URL, and renew the browser id cookie."""
    if token := st.session_state.get("token"):
        st.query_params["token"] = token
    if browser_id := st.session_state.get("browser id"):
        cookie = (
            f"{_COOKIE_NAME}={browser_id}; Max-Age={_COOKIE_MAX_AGE_SECONDS}; Path=/; SameSite=Lax"
        )
        secure_expression = "location.protocol === 'https:' ? '; Secure' : ''"
        script = f"<script>document.cookie = '{cookie}' + ({secure_expression})</script>"
        st.html(script, unsafe_allow_javascript=True)
