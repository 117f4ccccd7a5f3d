"""Identifying the account behind a loopback connection."""

import os
import socket

import pytest

from segmentation.project import owner


@pytest.fixture
def connection_ports():
    """The client port and the server port of an open loopback connection in this process."""
    with (
        socket.create_server(("127.0.0.1", 0)) as server,
        socket.create_connection(server.getsockname()) as client,
    ):
        yield client.getsockname()[1], server.getsockname()[1]


@pytest.mark.parametrize("has_tcp_table", [True, False])
def test_only_an_open_connection_of_this_account_is_accepted(
    connection_ports, monkeypatch, tmp_path, has_tcp_table
):
    if not has_tcp_table:
        monkeypatch.setattr(owner, "_TCP_TABLE_PATHS", [tmp_path / "missing"])
    client_port, server_port = connection_ports
    assert owner.is_owner_connection(client_port, server_port)
    unconnected_port = client_port ^ 1
    assert not owner.is_owner_connection(unconnected_port, server_port)


@pytest.mark.skipif(not owner._TCP_TABLE_PATHS[0].exists(), reason="requires /proc/net/tcp")
def test_connection_of_another_user_id_is_rejected(connection_ports, monkeypatch):
    monkeypatch.setattr(os, "getuid", lambda: 54_321)
    assert not owner.is_owner_connection(*connection_ports)
