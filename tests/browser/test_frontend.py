"""Behaviour that depends on the real frontend: escaping, focus, the data grid and reloads."""

import pandas as pd
from playwright.sync_api import expect

from tests.support.browser_actions import find_error_alert, upload_next_snapshot
from tests.support.tables import MARKUP_STRINGS, REPOSITORY_ROOT, SAMPLE_PATH, make_markup_table

PAGE_TITLES = [
    "Data",
    "Features",
    "Elbow",
    "Segments",
    "Offers",
    "New customers",
    "How it works",
    "Export",
]
# The elements that appear if a string from `MARKUP_STRINGS` is interpreted or breaks the page.
INTERPRETED_MARKUP_SELECTOR = "img, .katex, [data-testid=stException], a[href*='localhost']"
GRID_ROW_HEIGHT = 35


def assert_no_tab_interprets_markup(driver, page_title):
    driver.open_page(page_title)
    tabs = driver.page.get_by_role("tab")
    markup_elements = driver.page.locator(".stApp").locator(INTERPRETED_MARKUP_SELECTOR)
    # Checked before the loop too, because the Elbow page has no tabs until its expander opens.
    assert markup_elements.count() == 0, page_title
    for index, tab_label in enumerate(tabs.all_inner_texts()):
        if tabs.nth(index).get_attribute("aria-selected") != "true":
            driver.open_tab(tab_label)
        assert markup_elements.count() == 0, (page_title, tab_label)


def test_markup_is_displayed_as_text_and_triggers_no_request(driver, server, tmp_path):
    page = driver.page
    path = tmp_path / "**![f](x)** $a$.csv"
    make_markup_table().to_csv(path, index=False)
    driver.upload_file(path, expected_text="300 customers")
    segment_names = MARKUP_STRINGS[:3]
    driver.open_page("Offers")
    for segment_number, name in enumerate(segment_names, start=1):
        driver.enter_text(driver.find_input(f"name-{segment_number}-"), name)
        driver.enter_text(driver.find_input(f"offer-{segment_number}-"), MARKUP_STRINGS[3] + name)
    driver.open_tab("Control group")
    driver.click_text("Use a control group")

    driver.open_page("Segments")
    page_text = page.get_by_test_id("stMain").inner_text().replace("\N{WORD JOINER}", "")
    for name in segment_names:
        assert name in page_text
    driver.open_tab("Map")
    expect(page.locator(".legendtext").nth(2)).to_have_text(f"3 · {segment_names[2]}")
    for page_title in PAGE_TITLES:
        assert_no_tab_interprets_markup(driver, page_title)

    report_path = tmp_path / "report.html"
    report_path.write_bytes(driver.download_file("Report"))
    report_page = page.context.new_page()
    report_page.goto(report_path.as_uri())
    expect(report_page.locator("body")).to_contain_text(MARKUP_STRINGS[1])

    allowed_prefixes = (server.url, report_path.as_uri(), "blob:", "data:")
    assert report_path.as_uri() in driver.request_urls
    assert [url for url in driver.request_urls if not url.startswith(allowed_prefixes)] == []
    assert [url for url in driver.request_urls if url.endswith(("a.png", "b.png"))] == []
    customer_id_prefix = "C000"
    assert customer_id_prefix not in server.log_path.read_text()


def test_column_role_is_changed_in_the_grid(driver):
    page = driver.page
    driver.upload_file(SAMPLE_PATH, expected_text="by age, salary")
    driver.open_tab("Columns")
    grid = page.get_by_test_id("stDataFrame").locator("visible=true")
    grid.scroll_into_view_if_needed()
    # The grid is a canvas, so the Role cell of "age", the second row, is found by its position.
    bounds = grid.bounding_box()
    cell_x = bounds["x"] + 0.42 * bounds["width"]
    cell_y = bounds["y"] + 2.5 * GRID_ROW_HEIGHT
    page.mouse.move(cell_x, cell_y)
    page.mouse.dblclick(cell_x, cell_y, delay=100)
    page.get_by_role("option", name="text").click()
    expect(page.get_by_text("by salary, spending_score and annual_spend")).to_be_visible()


def test_keystrokes_after_a_rename_neither_delete_the_project_nor_lose_an_edit(driver):
    page = driver.page
    driver.click_text("Try sample customers")
    driver.open_page("Offers")
    page.get_by_text("Rename or delete").click()
    driver.find_input("name-of-project").fill("Spring")
    driver.run_and_wait(lambda: page.keyboard.press("Tab"))
    page.keyboard.press("Enter")
    page.keyboard.press("Escape")
    driver.enter_text(driver.find_input("offer-1-"), "Free delivery")
    driver.open_page("Segments")
    expect(page.get_by_text("Free delivery")).to_be_visible()
    expect(driver.find_input("project-")).to_have_value("Spring")


def test_validation_error_is_in_the_viewport_of_its_input(driver):
    driver.click_text("Try sample customers")
    driver.open_page("Offers")
    driver.find_input("discount_pct-5-").hover()
    driver.page.mouse.wheel(0, 2_000)
    driver.enter_text(driver.find_input("discount_pct-5-"), "400")
    expect(find_error_alert(driver.page).filter(has_text="400")).to_be_in_viewport()


def test_cancelled_upload_leaves_the_active_snapshot_unchanged(driver, tmp_path):
    log = pd.read_csv(REPOSITORY_ROOT / "data" / "orders.csv", dtype=str)
    for month, row_count in {"january": 4_000, "february": 4_500, "march": 5_000}.items():
        log.head(row_count).to_csv(tmp_path / f"{month}.csv", index=False)
    driver.upload_file(tmp_path / "january.csv", expected_text="See who is in them")
    driver.open_page("Offers")
    driver.enter_text(driver.find_input("offer-1-"), "Free delivery")
    driver.open_page("Data")
    upload_next_snapshot(driver, tmp_path / "february.csv")
    heading = driver.page.get_by_role("heading", name="columns")
    expected_heading = heading.inner_text()

    driver.upload_file(tmp_path / "march.csv", expected_text="Refit and keep my offers")
    driver.click_text("Cancel")
    driver.open_tab("Preview")
    driver.load_url(driver.page.url)
    expect(heading).to_have_text(expected_heading)
    expect(driver.find_input("period-")).to_have_value("february.csv")


def test_reloaded_tab_reopens_its_project_not_the_most_recent(driver):
    driver.click_text("Try sample customers")
    driver.open_page("Offers")
    customers_url = driver.page.url
    driver.open_page("Data")
    driver.click_text("Try sample orders")
    expect(driver.find_input("project-")).to_have_value("generated sample orders")
    driver.load_url(customers_url)
    expect(driver.find_input("project-")).to_have_value("generated sample customers")
