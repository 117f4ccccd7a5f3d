"""Which projects a visitor may open on a private server, and on a hosted one with no proxy."""

from http import HTTPStatus
from urllib.error import HTTPError
from urllib.request import Request, urlopen

import pytest
from playwright.sync_api import expect

from benchmarks.browser_driver import DashboardServer
from tests.support.browser_actions import find_error_alert, load_as_new_visitor


def test_forwarded_request_to_a_private_server_needs_the_token(
    driver, server, server_data_directory
):
    page = driver.page
    driver.click_text("Try sample customers")
    for query in ["", "?token=guess"]:
        load_as_new_visitor(driver, server.url + query, {"X-Forwarded-For": "10.0.0.7"})
        expect(find_error_alert(page)).to_contain_text("?token=")
        expect(page.get_by_text("1,000 customers")).to_have_count(0)

    token = (server_data_directory / "token").read_text()
    driver.load_url(f"{server.url}?token={token}")
    driver.open_page("Segments")
    driver.load_url(page.url)
    expect(page.get_by_text("1,000 customers in 5 segments")).to_be_visible()


def test_hosted_server_separates_visitors_by_cookie_and_ignores_user_headers(driver, tmp_path):
    environment = {"STREAMLIT_SERVER_ALLOWED_HOSTS": "127.0.0.1 segments.test"}
    headers = {"X-Forwarded-User": "ann", "X-Proxy-Secret": "0123456789abcdef"}
    with DashboardServer(tmp_path, extra_environment=environment) as server:
        load_as_new_visitor(driver, server.url, headers)
        driver.click_text("Try sample customers")
        driver.load_url(server.url)
        expect(driver.page.get_by_text("1,000 customers")).to_be_visible()

        load_as_new_visitor(driver, server.url, headers)
        expect(driver.page.get_by_text("Find your customer segments")).to_be_visible()


def test_unlisted_host_name_gets_a_response_that_names_the_setting(server):
    with pytest.raises(HTTPError) as exception_info:
        urlopen(Request(server.url, headers={"Host": "segments.test"}))
    with exception_info.value as response:
        assert response.code == HTTPStatus.MISDIRECTED_REQUEST
        assert b"STREAMLIT_SERVER_ALLOWED_HOSTS" in response.read()
