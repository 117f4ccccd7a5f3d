"""Regenerate the manual's screenshots from the sample customers: python -m docs.screenshots"""

import tempfile
from pathlib import Path

from playwright.sync_api import Page, sync_playwright

from benchmarks.browser_driver import BrowserDriver, DashboardServer, launch_browser

_IMAGE_DIRECTORY = Path(__file__).parent / "images"
_RENDER_DELAY_MS = 1_500


def _save_screenshot(page: Page, file_name: str) -> None:
    # Move the pointer away, so that no hover effect is captured.
    page.mouse.move(0, 0)
    page.wait_for_timeout(_RENDER_DELAY_MS)
    page.screenshot(path=_IMAGE_DIRECTORY / file_name)


with (
    tempfile.TemporaryDirectory() as working_directory,
    DashboardServer(Path(working_directory)) as server,
    sync_playwright() as playwright,
):
    driver = BrowserDriver(launch_browser(playwright), server.url, viewport_width=1280)
    driver.click_text("Try sample customers")
    _save_screenshot(driver.page, "data.png")
    for page_title in ("Elbow", "Segments", "Offers"):
        driver.open_page(page_title)
        _save_screenshot(driver.page, f"{page_title.lower()}.png")
