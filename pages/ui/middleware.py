"""ASGI middleware that runs before any page."""

from fnmatch import fnmatch
from http import HTTPStatus

import streamlit as st
from starlette.middleware import Middleware
from starlette.requests import Request
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Receive, Scope, Send


class _AllowedHostMiddleware:
    """Respond with an explanation if the request's host is not in `server.allowedHosts`.

    Streamlit only rejects the WebSocket connection, which leaves a blank page with no message.
    """

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        allowed_hosts = st.get_option("server.allowedHosts")
        if scope["type"] == "http" and scope["path"] == "/" and allowed_hosts:
            host = Request(scope).url.hostname or ""
            if not any(fnmatch(host, pattern) for pattern in allowed_hosts):
                message = (
                    f'This dashboard does not accept the host name "{host}". On its own machine, '
                    "open it at localhost. To host it under this name, start it with "
                    "STREAMLIT_SERVER_ALLOWED_HOSTS set, as docs/hosting.md describes."
                )
                response = PlainTextResponse(message, HTTPStatus.MISDIRECTED_REQUEST.value)
                return await response(scope, receive, send)
        return await self._app(scope, receive, send)


MIDDLEWARE = [Middleware(_AllowedHostMiddleware)]
