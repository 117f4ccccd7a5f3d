"""The main user journeys, from an upload to a download or a campaign's result."""

import io
import zipfile
from itertools import pairwise

import pandas as pd
import pytest
from playwright.sync_api import expect

import segmentation as sg
from data.generate import generate_sample_customers
from segmentation.exports.tables import serialize_table
from segmentation.io.file_options import CsvStyle
from tests.support.browser_actions import download_exported_rows, upload_next_snapshot
from tests.support.tables import REPOSITORY_ROOT, SAMPLE_FEATURES, SAMPLE_PATH, parse_csv_rows

MAX_SELECT_ATTEMPTS = 5


def select_option(driver, label, option_name):
    combobox = driver.page.get_by_role("combobox", name=label).last
    option = driver.page.get_by_role("option", name=option_name, exact=True)
    # A dropdown closes again if it opens while the previous one is closing or the page scrolls.
    for _ in range(MAX_SELECT_ATTEMPTS):
        combobox.click()
        combobox.fill(option_name)
        driver.page.wait_for_timeout(500)
        if option.is_visible():
            break
    driver.run_and_wait(option.click)


def enter_date(driver, key, iso_date):
    date_input = driver.page.locator(f'[class*="st-key-{key}"]')
    date_input.get_by_role("spinbutton").first.click()
    driver.page.keyboard.type(iso_date.replace("-", ""))
    # The input commits its value when it loses the focus.
    driver.run_and_wait(driver.page.get_by_role("heading").first.click)


def test_upload_edit_score_and_export(driver, tmp_path):
    page = driver.page
    path = tmp_path / "customers.csv"
    pd.read_csv(SAMPLE_PATH)[["customer_id", *SAMPLE_FEATURES]].to_csv(path, sep=";", index=False)
    driver.upload_file(path, expected_text="5 segments")

    driver.open_page("Offers")
    # These edits are committed by blur alone: no Enter, no wait, and then a page change.
    texts_by_key = {
        "name-2-": "Fidèles",
        "discount_pct-2-": "25",
        "discount_pct-4-": "12.5",
        "offer-4-": "Free delivery",
    }
    for key, text in texts_by_key.items():
        driver.find_input(key).click()
        driver.find_input(key).fill(text)
    driver.find_page_link("Segments").click()
    expect(page.get_by_text("2 · Fidèles").first).to_be_visible()
    driver.open_page("Offers")
    expect(driver.find_input("offer-4-")).to_have_value("Free delivery")

    driver.open_page("New customers")
    driver.enter_text(page.get_by_label("salary", exact=True), "90000")
    driver.enter_text(page.get_by_label("spending_score"), "85")
    expect(page.get_by_role("heading", name="2 · Fidèles")).to_be_visible()
    expect(page.get_by_text("25% off")).to_be_visible()
    driver.open_tab("A file")
    new_customers_path = REPOSITORY_ROOT / "data" / "new_customers.csv"
    driver.upload_file(new_customers_path, expected_text="25 customers labelled")
    assert len(parse_csv_rows(driver.download_file("Download them labelled"))) == 25

    table = sg.read_table(path)
    expected_model = sg.fit(table).with_offer(2, name="Fidèles", discount_pct=25)
    expected_model = expected_model.with_offer(4, discount_pct=12.5, offer="Free delivery")
    expected_csv = serialize_table(expected_model.label(table), style=CsvStyle(";", ","))
    driver.open_page("Export")
    assert driver.download_file("Download CSV") == expected_csv
    driver.open_tab("Other files")
    assert sg.load(driver.download_file("Saved segmentation")) == expected_model
    assert sg.read_table(driver.download_file("Segment summary"))["discount_pct"][1] == "25"
    workbook = io.BytesIO(driver.download_file("Excel workbook"))
    assert pd.read_excel(workbook, "Offers", engine="openpyxl")["segment_name"][1] == "Fidèles"
    archive = zipfile.ZipFile(io.BytesIO(driver.download_file("One list per segment")))
    assert "02 Fidèles.csv" in archive.namelist()
    assert len(pd.read_parquet(io.BytesIO(driver.download_file("Parquet")))) == 1_000


def test_campaign_is_evaluated_as_sent_after_a_restart_and_a_refit(driver, server, tmp_path):
    table = generate_sample_customers(3_000, 1, seed=5)[["customer_id", *SAMPLE_FEATURES]]
    table.to_csv(tmp_path / "january.csv", index=False)
    table.assign(salary=table["salary"] + 900)[500:].to_csv(tmp_path / "march.csv", index=False)
    driver.upload_file(tmp_path / "january.csv", expected_text="5 segments")
    driver.open_page("Offers")
    for segment_number in range(1, 6):
        driver.enter_text(driver.find_input(f"discount_pct-{segment_number}-"), "7,5")
    driver.open_tab("Control group")
    driver.click_text("Use a control group")
    rows = download_exported_rows(driver)
    # Before the 7.5% discount, recipients spend 16 and the control group 10: a lift of 60%.
    rows["spend"] = rows["control_group"].map({"no": 16 * 0.925, "yes": 10})
    rows[["customer_id", "spend"]].to_csv(tmp_path / "results.csv", index=False)

    driver.page.context.clear_cookies()
    driver.page.goto("about:blank")
    server.restart()
    # A cold server runs a deep-linked page without app.py, and must still show the app's menu.
    driver.load_url(server.url + "elbow")
    expect(driver.find_page_link("New customers")).to_be_visible()
    driver.enter_text(driver.page.get_by_label("Or any number of segments"), "3")
    driver.open_page("Data")
    upload_next_snapshot(driver, tmp_path / "march.csv")
    expect(driver.page.get_by_text("2,500 customers")).to_be_visible()
    driver.open_page("Offers")
    driver.enter_text(driver.find_input("discount_pct-").first, "30")
    driver.open_tab("Results")
    driver.upload_file(tmp_path / "results.csv", expected_text="Overall: keep. Extra sales of 60%")


def test_answers_to_questions_apply_to_the_next_snapshot(driver, tmp_path):
    lines = pd.read_csv(REPOSITORY_ROOT / "data" / "orders.csv").dropna(subset="customer_id")
    orders = lines.drop_duplicates("order_id")
    log = orders[["customer_id", "order_date"]].assign(
        Total=orders["unit_price"] * 1.25,
        Net=orders["unit_price"],
        gdpr=orders["customer_id"].str.endswith("0").map({True: "no", False: "yes"}),
    )
    log.head(1_500).to_csv(tmp_path / "january.csv", index=False)
    log.to_csv(tmp_path / "february.csv", index=False)
    driver.upload_file(tmp_path / "january.csv", expected_text='"Net"')
    driver.click_text('"Net"')
    driver.click_text('Only those with "yes"')

    upload_next_snapshot(driver, tmp_path / "february.csv")
    rows = download_exported_rows(driver)
    assert rows["total_spend"].sum() == pytest.approx(log["Net"].sum())
    has_opted_out = rows["customer_id"].str.endswith("0")
    assert has_opted_out.any()
    assert rows["offer"][has_opted_out].isna().all()
    assert rows["offer"][~has_opted_out].notna().any()


def test_two_campaigns_on_online_retail_detect_the_injected_lifts(corpus, driver, tmp_path):
    cutoff_dates = ["2011-06-01", "2011-09-01", "2011-12-01"]
    id_dtype = {"CustomerID": str}
    log = pd.read_csv(corpus / "orders" / "online_retail.csv.gz", dtype=id_dtype)
    order_dates = pd.to_datetime(log["InvoiceDate"])
    path = tmp_path / "orders.csv"
    log[order_dates < cutoff_dates[0]].to_csv(path, index=False)
    driver.upload_file(path, expected_text="See who is in them")
    driver.open_page("Offers")
    driver.page.get_by_text("Costs and assumptions").click()
    driver.enter_text(driver.find_input("assume-campaign_days"), "90")
    driver.open_tab("Control group")
    driver.click_text("Use a control group")

    lifted_segments = None
    for start_date, end_date in pairwise(cutoff_dates):
        driver.open_tab("Date and limits")
        enter_date(driver, "send-on", start_date)
        rows = download_exported_rows(driver, dtype=id_dtype)
        if lifted_segments is None:
            spend_by_segment = rows.groupby("segment")["expected_spend"].sum()
            lifted_segments = set(spend_by_segment.nlargest(2).index)
        recipients = rows[rows["segment"].isin(lifted_segments) & rows["offer"].notna()]
        assert set(recipients["segment"]) == lifted_segments
        is_recipient = log["CustomerID"].isin(recipients["CustomerID"])
        log.loc[is_recipient & order_dates.between(start_date, end_date), "UnitPrice"] *= 3
        log[order_dates < end_date].to_csv(path, index=False)

        driver.open_page("Data")
        upload_next_snapshot(driver, path)
        expect(driver.page.get_by_text(f"Campaign of {start_date}").first).to_be_visible()
        expect(driver.page.get_by_text("Overall: keep").first).to_be_visible()
        driver.open_page("Offers")
        driver.open_tab("Results")
        results = pd.read_csv(io.BytesIO(driver.download_file("These results")))
        segment_results = results.dropna(subset="segment")
        assert set(segment_results.query("decision == 'keep'")["segment"]) == lifted_segments

    driver.open_page("Export")
    assert b"2 campaigns earned" in driver.download_file("Report")


def test_segment_rule_on_groceries_applies_to_the_next_snapshot(corpus, driver, tmp_path):
    page = driver.page
    log = pd.read_csv(corpus / "orders" / "groceries.csv.gz")
    order_dates = pd.to_datetime(log["Date"], format="%d-%b-%y")
    path = tmp_path / "orders.csv"
    log[order_dates < "2015-11-01"].to_csv(path, index=False)
    driver.upload_file(path, expected_text="See who is in them")
    driver.open_page("Segments")
    expect(page.get_by_text("big spenders").first).to_be_visible()
    driver.click_text("Add a segment by rule")
    driver.enter_text(page.get_by_label("Name", exact=True), "VIP")
    select_option(driver, "Column", "order_count")
    select_option(driver, "Test", "is at least")
    driver.enter_text(page.get_by_label("Value", exact=True), "8")
    driver.click_text("Apply")
    expect(page.get_by_text("is everyone with")).to_be_visible()

    log.to_csv(path, index=False)
    driver.open_page("Data")
    upload_next_snapshot(driver, path)
    rows = download_exported_rows(driver)
    is_vip = rows["segment_name"] == "VIP"
    assert is_vip.any()
    assert is_vip.equals(rows["order_count"] >= 8)


def test_uplift_segments_on_hillstrom_assign_each_customer_a_mail(corpus, driver):
    path = corpus / "campaigns" / "hillstrom.csv.gz"
    driver.upload_file(path, expected_text="See who is in them")
    driver.open_page("Offers")
    driver.open_tab("Likely to respond")
    driver.click_text("Learn from a past test")
    select_option(driver, "The column that says who got what", "treatment")
    select_option(driver, "Who got nothing", "No E-Mail")
    select_option(driver, "The outcome", "visit")
    driver.click_text("Find who responds")
    expect(driver.page.get_by_text("Extra outcome per customer")).to_be_visible()
    rows = download_exported_rows(driver)
    assert set(rows["offer"][rows["womens"] == 0]) == {"Mens E-Mail"}
    assert rows["expected_lift"].between(0.03, 0.2).all()
