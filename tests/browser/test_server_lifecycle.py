"""Starting and restarting the server, concurrent sessions, and the cleanup of closed ones."""

import os
import sys
import time
from http import HTTPStatus
from urllib.error import HTTPError
from urllib.request import urlopen

import psutil
import pytest
from playwright.sync_api import expect

from benchmarks.browser_driver import DashboardServer
from data.generate import generate_sample_customers
from tests.support.tables import REPOSITORY_ROOT, parse_csv_rows

CLEANUP_TIMEOUT_SECONDS = 60


def get_http_status(url):
    try:
        with urlopen(url) as response:
            return response.status
    except HTTPError as error:
        with error:
            return error.code


@pytest.fixture(params=["streamlit_run", "installed_wheel"])
def launch_command(request):
    """A command that starts the dashboard, without its last argument, the port."""
    if request.param == "streamlit_run":
        app_path = str(REPOSITORY_ROOT / "app.py")
        options = ["--server.headless=true", "--server.port"]
        return [sys.executable, "-m", "streamlit", "run", app_path, *options]
    executable = os.environ.get("SEGMENTATION_INSTALLED")
    if not executable:
        pytest.skip("set SEGMENTATION_INSTALLED to the command of a copy installed from a wheel")
    return [executable, "dashboard", "--no-browser", "--port"]


def test_launch_command_serves_exports_on_loopback_only(launch_command, driver, tmp_path):
    with DashboardServer(tmp_path, launch_command) as server:
        connections = psutil.Process(server.process.pid).net_connections()
        listening_addresses = {
            connection.laddr.ip for connection in connections if connection.status == "LISTEN"
        }
        assert listening_addresses == {"127.0.0.1"}

        driver.page.goto("about:blank")
        driver.request_urls.clear()
        driver.load_url(server.url)
        driver.click_text("Try sample customers")
        driver.open_page("Export")
        assert len(parse_csv_rows(driver.download_file("Download CSV"))) == 1_000
        assert b"1,000 customers" in driver.download_file("Report")
        allowed_prefixes = (server.url, "blob:", "data:")
        assert server.url in driver.request_urls
        assert [url for url in driver.request_urls if not url.startswith(allowed_prefixes)] == []


def test_edits_survive_a_reload_and_a_restart_until_deleted(driver, server, server_data_directory):
    driver.click_text("Try sample customers")
    driver.open_page("Offers")
    driver.enter_text(driver.find_input("name-2-"), "VIP")
    driver.load_url(driver.page.url)
    expect(driver.find_input("name-2-")).to_have_value("VIP")

    # The open page reconnects by itself, and its first edit must not be dropped.
    driver.run_and_wait(server.restart)
    driver.enter_text(driver.find_input("discount_pct-2-"), "31")
    driver.page.context.clear_cookies()
    driver.load_url(server.url + "offers")
    expect(driver.find_input("name-2-")).to_have_value("VIP")
    expect(driver.find_input("discount_pct-2-")).to_have_value("31")

    assert len(list(server_data_directory.glob("projects/*/*/"))) == 1
    driver.page.get_by_text("Rename or delete").first.click()
    driver.click_text("Remove its tables, offers and campaigns for good")
    driver.click_text("Delete this project")
    expect(driver.page.get_by_text("No customers yet")).to_be_visible()
    assert not list(server_data_directory.glob("projects/*/*/"))


def test_concurrent_sessions_keep_their_tables_and_edits_apart(
    driver, create_driver, server, tmp_path
):
    drivers = [driver, create_driver(server.url), create_driver(server.url)]
    tables = [
        generate_sample_customers(2_000 + index, 10_000 * index, seed=index)
        for index in range(len(drivers))
    ]
    # No action waits for its rerun, so that the sessions' script runs overlap.
    for index, session in enumerate(drivers):
        path = tmp_path / f"{index}.csv"
        tables[index].to_csv(path, index=False)
        session.select_file(path)
    for session in drivers:
        expect(session.page.get_by_text("See who is in them")).to_be_visible()
    for page_title in ["Segments", "Elbow", "Features", "Offers"]:
        for session in drivers:
            session.find_page_link(page_title).dispatch_event("click")
    for index, session in enumerate(drivers):
        session.find_input("offer-1-").fill(f"Offer {index}")
        session.find_page_link("Export").click()

    for index, session in enumerate(drivers):
        rows = parse_csv_rows(session.download_file("Download CSV"))
        assert [row["customer_id"] for row in rows] == tables[index]["customer_id"].tolist()
        assert {row["offer"] for row in rows if row["segment"] == "1"} == {f"Offer {index}"}


def test_downloads_of_a_disconnected_session_are_removed(driver, server):
    driver.click_text("Try sample customers")
    driver.open_page("Export")
    with driver.page.expect_download() as download:
        driver.page.get_by_role("button", name="Download CSV").click()
    download_url = download.value.url
    assert get_http_status(download_url) == HTTPStatus.OK

    driver.page.goto("about:blank")
    deadline = time.monotonic() + CLEANUP_TIMEOUT_SECONDS
    while get_http_status(download_url) == HTTPStatus.OK and time.monotonic() < deadline:
        time.sleep(0.5)
    assert get_http_status(download_url) == HTTPStatus.NOT_FOUND
    # The log omits an exception's message, so look for the cleaner's frame in a traceback.
    assert "in _clean_up" not in server.log_path.read_text()
