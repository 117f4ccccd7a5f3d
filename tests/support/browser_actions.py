"""Browser actions that several browser tests share, on a `BrowserDriver`."""

import io

import pandas as pd


def download_exported_rows(driver, **read_options):
    """Download the Export page's CSV, and parse it with the `read_options` of `pd.read_csv`."""
    driver.open_page("Export")
    return pd.read_csv(io.BytesIO(driver.download_file("Download CSV")), **read_options)


def upload_next_snapshot(driver, path):
    """Upload `path` on the Data page, which must be open, and confirm the refit."""
    driver.upload_file(path, expected_text="Refit and keep my offers")
    driver.click_text("Refit and keep my offers")


def load_as_new_visitor(driver, url, headers):
    """Load `url` with no cookies and with `headers`, which a server sees as another browser."""
    driver.page.context.clear_cookies()
    driver.page.context.set_extra_http_headers(headers)
    driver.load_url(url)


def find_error_alert(page):
    """Return the locator of the messages from `st.error`. It does not match an exception."""
    return page.get_by_test_id("stAlert").get_by_test_id("stAlertContentError")
