"""Authenticating the account that runs the dashboard, among other accounts on the same machine."""

import os
import secrets
from contextlib import suppress
from pathlib import Path

import psutil

from segmentation.io.atomic import open_atomic
from segmentation.project.directory import create_private_directory
from segmentation.project.shelf import get_data_directory

_TCP_TABLE_PATHS = [Path("/proc/net/tcp"), Path("/proc/net/tcp6")]
_TCP_ESTABLISHED_STATE = "01"


def is_owner_connection(client_port: int, server_port: int) -> bool:
    """Return whether the client of a loopback connection runs under this process's account."""
    if not _TCP_TABLE_PATHS[0].exists():
        return _is_owner_process_connection(client_port, server_port)
    sockets = (
        line.split()[:8]
        for path in _TCP_TABLE_PATHS
        if path.exists()
        for line in path.read_text().splitlines()
    )
    user_ids = {
        user_id
        for _, local_address, remote_address, state, _, _, _, user_id in sockets
        if local_address.endswith(f":{client_port:04X}")
        and remote_address.endswith(f":{server_port:04X}")
        and state == _TCP_ESTABLISHED_STATE
    }
    return user_ids == {str(os.getuid())}


def _is_owner_process_connection(client_port: int, server_port: int) -> bool:
    """Search this account's processes for the connection, on systems without /proc/net/tcp."""
    username = psutil.Process().username()
    for process in psutil.process_iter(["username"]):
        # On macOS, inspecting a process can also raise OSError or RuntimeError.
        with suppress(psutil.Error, OSError, RuntimeError):
            if process.info["username"] == username and any(
                connection.raddr
                and (connection.laddr.port, connection.raddr.port) == (client_port, server_port)
                for connection in process.net_connections("tcp")
            ):
                return True
    return False


def get_token_path() -> Path:
    return get_data_directory() / "token"


def get_or_create_token() -> str:
    """Return a secret that only this account can read, for connections whose owner is unknown."""
    path = get_token_path()
    if not path.exists():
        create_private_directory(path.parent)
        with open_atomic(path, 0o600) as file:
            file.write(secrets.token_hex(24).encode())
    return path.read_text().strip()
