"""Every use of Streamlit's private API. The browser tests fail if that API changes."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from streamlit import runtime
from streamlit.runtime.scriptrunner import add_script_run_ctx, get_script_run_ctx


def get_session_id() -> str:
    """Return the id of the current session, or "" outside a script run."""
    context = get_script_run_ctx()
    return context.session_id if context else ""


@contextmanager
def call_after_delay(delay_seconds: float, callback: Callable[[], object]) -> Iterator[None]:
    """Call `callback` if the block is still running after `delay_seconds`.

    The timer thread shares the script run's context, so `callback` can render elements.
    """
    timer = add_script_run_ctx(threading.Timer(delay_seconds, callback))
    timer.start()
    try:
        yield
    finally:
        timer.cancel()  # type: ignore[attr-defined]
        timer.join()


def is_server_running() -> bool:
    """Return whether a real server runs the script, rather than an in-process test harness."""
    return runtime.exists() and type(runtime.get_instance()) is runtime.Runtime


def get_connection_ports() -> tuple[int, int] | None:
    """Return the client and server ports of the session's WebSocket, or None if unknown."""
    client: Any = runtime.get_instance().get_client(get_session_id())
    if client is None or client._websocket.client is None:
        return None
    _, server_port = client._websocket.scope["server"]
    return client._websocket.client.port, server_port


def release_uploaded_files() -> None:
    """Free the session's uploaded bytes, which Streamlit retains until the session ends."""
    if context := get_script_run_ctx():
        context.uploaded_file_mgr.remove_session_files(context.session_id)


def is_session_connected(session_id: str) -> bool:
    return runtime.get_instance().is_active_session(session_id)


def close_session(session_id: str) -> None:
    """Close a session, which Streamlit would otherwise retain indefinitely with its downloads."""
    server: Any = runtime.get_instance()
    server.stopped.get_loop().call_soon_threadsafe(server.close_session, session_id)


def remove_orphaned_downloads() -> None:
    """Free the download files that no session refers to."""
    runtime.get_instance().media_file_mgr.remove_orphaned_files()
