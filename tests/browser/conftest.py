"""Fixtures for tests that run the real server in a real browser.

A cold server takes about 6 CPU seconds to serve its first page, and a new browser context about 10
to compile the frontend. A reload takes under 2, so tests share both unless they need their own.
"""

import shutil
from contextlib import ExitStack

import pytest
from playwright.sync_api import expect, sync_playwright

from benchmarks.browser_driver import BrowserDriver, DashboardServer, find_chromium, launch_browser

expect.set_options(timeout=60_000)


# Not session-scoped, because Playwright's event loop would break `asyncio.run` in other tests.
@pytest.fixture(scope="module")
def browser():
    if find_chromium() is None:
        pytest.skip("no chromium or google-chrome on PATH, so the browser tests cannot run")
    with sync_playwright() as playwright:
        yield launch_browser(playwright)


@pytest.fixture(scope="session")
def server_data_directory(tmp_path_factory):
    """The data directory of `server`."""
    return tmp_path_factory.mktemp("server") / "data"


@pytest.fixture(scope="session")
def server(server_data_directory):
    """The shared server, with the default settings. A test may restart it."""
    environment = {"SEGMENTATION_DATA_DIR": str(server_data_directory)}
    with DashboardServer(server_data_directory.parent, extra_environment=environment) as dashboard:
        yield dashboard


@pytest.fixture(scope="module")
def shared_driver(browser, server):
    return BrowserDriver(browser, server.url)


@pytest.fixture
def driver(shared_driver, server, server_data_directory):
    """The shared browser context, in a new session on `server`, which has no projects."""
    context = shared_driver.page.context
    for page in context.pages:
        if page != shared_driver.page:
            page.close()
    context.clear_cookies()
    context.set_extra_http_headers({})
    shutil.rmtree(server_data_directory / "projects", ignore_errors=True)
    shared_driver.request_urls.clear()
    shared_driver.load_url(server.url)
    return shared_driver


@pytest.fixture
def create_driver(browser):
    """A function that opens a URL in a new browser context, which closes after the test."""
    with ExitStack() as exit_stack:

        def open_context(url, **driver_options):
            new_driver = BrowserDriver(browser, url, **driver_options)
            exit_stack.callback(new_driver.page.context.close)
            return new_driver

        yield open_context
