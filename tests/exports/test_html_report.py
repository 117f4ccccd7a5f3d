"""The HTML report: escaping, privacy and contents."""

import re
from html import escape, unescape

import pytest

import segmentation as sg
from tests.support.tables import MARKUP_STRINGS, REPOSITORY_ROOT, make_markup_table


def extract_body(html):
    return html[html.rindex("<body>") :]


@pytest.fixture(scope="module")
def markup_table():
    return make_markup_table()


@pytest.fixture(scope="module")
def markup_report_body(markup_table):
    model = sg.fit(markup_table, k=3, max_k=3)
    model = model.with_offer(1, name=MARKUP_STRINGS[1], offer="{{ 7 * 7 }}")
    return extract_body(sg.report(model.apply(markup_table), sg.Assumptions("annual_spend")))


def test_report_escapes_html_and_template_syntax(markup_report_body):
    assert "<img" not in markup_report_body
    assert "<script" not in markup_report_body
    assert escape(MARKUP_STRINGS[1]) in markup_report_body
    assert "{{ 7 * 7 }}" in markup_report_body


def test_report_has_costs_but_no_customer_ids(markup_table, markup_report_body):
    assert "Cost of the offers" in markup_report_body
    for customer_id in markup_table["customer_id"]:
        assert customer_id not in markup_report_body


def test_report_does_not_print_an_infinite_break_even(sample, model):
    # The discount exceeds the default margin of 40%.
    segmented = model.with_offer(1, discount_pct=50).apply(sample)
    body = extract_body(sg.report(segmented, sg.Assumptions("annual_spend")))
    assert not re.search(r"\binf\b", body)


def test_order_log_report_has_the_row_count_forecast_and_k_advice():
    log = sg.read_table(REPOSITORY_ROOT / "data" / "orders.csv")
    model = sg.fit(log, max_k=4)
    text = unescape(sg.report(model.apply(log), source="orders.csv"))
    assert "5,508 rows" in text
    for sentence in (model.recipe.summing.forecast_sentence, model.elbow.advice):
        assert sentence
        assert sentence in text
