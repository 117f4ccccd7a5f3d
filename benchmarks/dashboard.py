"""The dashboard's latency in Chromium, at 10,000 and 1,000,000 rows, and the server's memory."""

import statistics
import time
import uuid
from collections import defaultdict
from collections.abc import Callable
from functools import partial
from pathlib import Path

import psutil
from playwright.sync_api import Browser, sync_playwright

from benchmarks.browser_driver import BrowserDriver, DashboardServer, launch_browser
from benchmarks.markdown_table import print_header, print_row
from benchmarks.synthetic_data import ensure_customer_csv
from benchmarks.timing import measure_warm_job

_PAGE_TITLES = [
    "Segments",
    "Features",
    "Elbow",
    "Export",
    "How it works",
    "Data",
    "Offers",
    "New customers",
]
_HAS_CHART_SCRIPT = "document.querySelector('.barlayer .point')"
# Simulates the time that a user takes to select a file.
_FILE_SELECTION_DELAY_MS = 3_000
# Long enough for the server to release the project of a disconnected session.
_SESSION_RELEASE_SECONDS = 20
# The server runs in hosted mode, with one user per session, so that no session finds another's
# table already loaded.
_USER_HEADER = "X-User"
_PROXY_SECRET = uuid.uuid4().hex
_HOSTED_ENVIRONMENT = {
    "SEGMENTATION_USER_HEADER": _USER_HEADER,
    "SEGMENTATION_PROXY_SECRET": _PROXY_SECRET,
}


def _connect_new_user(browser: Browser, server: DashboardServer) -> BrowserDriver:
    headers = {_USER_HEADER: uuid.uuid4().hex, "X-Proxy-Secret": _PROXY_SECRET}
    return BrowserDriver(browser, server.url, headers=headers)


def _measure_session(browser: Browser, server: DashboardServer, path: Path) -> dict[str, float]:
    """Upload `path` as a new user, visit every page, and return the metrics by row title."""
    driver = _connect_new_user(browser, server)
    page = driver.page
    durations_by_title: defaultdict[str, list[float]] = defaultdict(list)
    payload_sizes = []

    def measure_action(title: str, action: Callable[[], object]) -> None:
        page.wait_for_timeout(500)
        initial_bytes = driver.received_bytes
        start_time = time.perf_counter()
        action()
        durations_by_title[title].append(time.perf_counter() - start_time)
        payload_sizes.append(driver.received_bytes - initial_bytes)

    def record_time_to_chart(title: str, start_time: float) -> None:
        page.wait_for_function(_HAS_CHART_SCRIPT, polling=10)
        durations_by_title[title].append(time.perf_counter() - start_time)

    page.wait_for_timeout(_FILE_SELECTION_DELAY_MS)
    with page.expect_response(lambda response: response.request.method == "PUT"):
        page.locator("input[type=file]").first.set_input_files(path)
    record_time_to_chart("Upload's end to segments on screen", time.perf_counter())

    for iteration in range(3):
        title = "Opening a page for the first time" if iteration == 0 else "Changing page"
        for page_title in _PAGE_TITLES:
            measure_action(title, partial(driver.open_page, page_title))
            if page_title == "Offers":
                offer_input = driver.find_input("offer-1-")
                measure_action(
                    "Editing an offer", partial(driver.enter_text, offer_input, f"Gift {iteration}")
                )
        spend_input = page.get_by_label("spend_0", exact=True)
        measure_action(
            "Labelling one customer", partial(driver.enter_text, spend_input, str(iteration))
        )
    driver.open_page("Segments")
    for tab_name in ("Map", "Profile"):
        measure_action("Opening a tab of Segments", partial(driver.open_tab, tab_name))

    page.goto("about:blank")
    page.wait_for_timeout(_SESSION_RELEASE_SECONDS * 1_000)
    reload_start_time = time.perf_counter()
    page.goto(server.url)
    record_time_to_chart("Loading the page with a saved project", reload_start_time)
    page.context.close()

    metrics = {
        f"{title}, s": statistics.mean(durations) for title, durations in durations_by_title.items()
    }
    return metrics | {"Largest payload, MB": max(payload_sizes) / 1e6}


def _format_resident_memory(server: DashboardServer) -> str:
    return f"{psutil.Process(server.process.pid).memory_info().rss / 1e6:,.0f} MB"


def benchmark_dashboard(directory: Path) -> None:
    """Print the latency of each action, then the server's memory with eight concurrent users."""
    warm_up_path, small_path, large_path = (
        ensure_customer_csv(directory, "separated", row_count, 8)
        for row_count in (3_000, 10_000, 1_000_000)
    )
    baseline_seconds = measure_warm_job("baseline", large_path, repeat_count=1).seconds
    with (
        sync_playwright() as playwright,
        DashboardServer(directory, extra_environment=_HOSTED_ENVIRONMENT) as server,
    ):
        browser = launch_browser(playwright)
        # The warm-up session loads the server's imports.
        _measure_session(browser, server, warm_up_path)
        small_metrics = _measure_session(browser, server, small_path)
        large_metrics = _measure_session(browser, server, large_path)
        print_header("In the browser", "10,000 rows", "1,000,000 rows", "Ratio")
        for title, small_value in small_metrics.items():
            large_value = large_metrics[title]
            ratio = large_value / small_value
            print_row(title, f"{small_value:.2f}", f"{large_value:.2f}", f"{ratio:.2f}")
        print(f"\nThe baseline script took {baseline_seconds:.1f} s on the larger table.")
    with (
        sync_playwright() as playwright,
        DashboardServer(directory, extra_environment=_HOSTED_ENVIRONMENT) as server,
    ):
        browser = launch_browser(playwright)
        _measure_session(browser, server, warm_up_path)
        idle_memory = _format_resident_memory(server)
        drivers = [_connect_new_user(browser, server) for _ in range(8)]
        for driver in drivers:
            driver.upload_file(large_path, expected_text="See who is in them")
            driver.open_page("Export")
            driver.download_file("Download CSV")
        loaded_memory = _format_resident_memory(server)
        browser.close()
        time.sleep(_SESSION_RELEASE_SECONDS)
        print_header(
            "Server memory",
            "Idle",
            "Eight browsers, a million rows each",
            f"{_SESSION_RELEASE_SECONDS} s after they disconnect",
        )
        print_row("Resident", idle_memory, loaded_memory, _format_resident_memory(server))
