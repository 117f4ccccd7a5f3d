"""The configuration in docs/hosting.md, behind a real nginx on loopback."""

import base64
import re
import shutil
import socket
import subprocess
import time

import pytest
from playwright.sync_api import expect

from benchmarks.browser_driver import DashboardServer
from tests.support.browser_actions import find_error_alert, load_as_new_visitor
from tests.support.tables import REPOSITORY_ROOT

HOSTING_GUIDE = (REPOSITORY_ROOT / "docs" / "hosting.md").read_text()
# The tests share a server, so each loads its table as a different user.
USER_NAMES = ["ann", "bob", "carol"]
EMPTY_DASHBOARD_TEXT = "Find your customer segments"


def build_auth_headers(user_name):
    credentials = base64.b64encode(f"{user_name}:pw".encode()).decode()
    return {"Authorization": f"Basic {credentials}"}


def build_nginx_config(directory, port, upstream_port):
    """Return a configuration with the guide's server block, without TLS and on the given ports."""
    server_block = re.search(r"```nginx\n(.*?)```", HOSTING_GUIDE, re.S)[1]
    server_block = re.sub(r" +ssl_certificate.*\n", "", server_block)
    server_block = server_block.replace("8501", str(upstream_port))
    server_block = server_block.replace("443 ssl", f"127.0.0.1:{port}")
    server_block = server_block.replace("/etc/nginx/segments.htpasswd", str(directory / "users"))
    modules = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"]
    temp_paths = "".join(f"{module}_temp_path {directory};" for module in modules)
    return f"""daemon off; master_process off; pid {directory}/pid; events {{}}
        http {{ access_log off; {temp_paths} {server_block} }}"""


def find_free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@pytest.fixture(scope="module")
def upstream_server(tmp_path_factory):
    """A dashboard with the guide's proxy settings."""
    environment = dict(re.findall(r"^(SEGMENTATION_(?:USER|PROXY)\w+)=(\S+)", HOSTING_GUIDE, re.M))
    environment["STREAMLIT_SERVER_ALLOWED_HOSTS"] = "127.0.0.1 segments.test"
    directory = tmp_path_factory.mktemp("upstream")
    with DashboardServer(directory, extra_environment=environment) as server:
        yield server


@pytest.fixture(scope="module")
def proxy_url(upstream_server, tmp_path_factory):
    nginx = shutil.which("nginx") or shutil.which("nginx", path="/usr/sbin")
    if nginx is None:
        pytest.skip("nginx is not installed")
    directory = tmp_path_factory.mktemp("nginx")
    port = find_free_port()
    (directory / "users").write_text("".join(f"{name}:{{PLAIN}}pw\n" for name in USER_NAMES))
    config_path = directory / "nginx.conf"
    config_path.write_text(build_nginx_config(directory, port, upstream_server.port))
    with subprocess.Popen([nginx, "-e", "stderr", "-c", config_path]) as process:
        while process.poll() is None and not (directory / "pid").exists():
            time.sleep(0.05)
        yield f"http://127.0.0.1:{port}/"
        process.terminate()


def test_only_the_proxy_identifies_the_user(create_driver, proxy_url, upstream_server):
    driver = create_driver(proxy_url, headers=build_auth_headers("ann"))
    page = driver.page
    driver.click_text("Try sample customers")
    load_as_new_visitor(driver, proxy_url, build_auth_headers("ann"))
    expect(page.get_by_text("1,000 customers")).to_be_visible()

    forged_header = {"X-Forwarded-User": "ann"}
    load_as_new_visitor(driver, proxy_url, build_auth_headers("bob") | forged_header)
    expect(page.get_by_text(EMPTY_DASHBOARD_TEXT)).to_be_visible()

    load_as_new_visitor(driver, upstream_server.url, forged_header)
    expect(find_error_alert(page)).to_be_visible()
    expect(page.get_by_text("1,000 customers")).to_have_count(0)


def test_tab_stops_when_its_browser_signs_in_as_another_user(create_driver, proxy_url):
    driver = create_driver(proxy_url, headers=build_auth_headers("carol"))
    first_tab = driver.page
    driver.click_text("Try sample customers")

    first_tab.context.set_extra_http_headers(build_auth_headers("bob"))
    second_tab = first_tab.context.new_page()
    second_tab.goto(proxy_url)
    expect(second_tab.get_by_text(EMPTY_DASHBOARD_TEXT)).to_be_visible()

    first_tab.bring_to_front()
    first_tab.get_by_role("link", name="Segments").first.click()
    expect(find_error_alert(first_tab)).to_be_visible()
    expect(first_tab.get_by_text("1,000 customers")).to_have_count(0)
