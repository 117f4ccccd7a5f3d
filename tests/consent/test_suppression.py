"""Customers who opted out get no offer."""

import io
import zipfile

import pytest

import segmentation as sg
from tests.support.consent_tables import (
    fit_with_offers,
    get_offer_mask,
    make_customers,
    repeat_mask,
)
from tests.support.tables import (
    CASES_DIRECTORY,
    add_default_offers,
    parse_csv_rows,
    read_inline_table,
)


@pytest.mark.parametrize(
    ("header", "cells", "expected_pattern"),
    [
        ("do_not_contact", ["yes", ""], [0, 1]),
        ("do_not_contact", ["x", "", ""], [0, 1, 1]),
        ("Do Not Email", ["yes", "no", "unknown"], [0, 1, 0]),
        ("do_not_contact", ["yes"], [0]),
        ("unsubscribed_at", ["2025-03-01", "", "2025-04-11 10:00"], [0, 1, 0]),
        ("Email Marketing Consent", ["SUBSCRIBED", "NOT_SUBSCRIBED", "UNSUBSCRIBED"], [1, 0, 0]),
        ("newsletter", ["yes", "no", ""], [1, 0, 0]),
        ("consent_withdrawn", ["yes", "no"], [0, 1]),
        ("not_contactable", ["TRUE", "FALSE"], [0, 1]),
        ("HasOptedOutOfEmail", ["1", "0"], [0, 1]),
        ("Werbeeinwilligung", ["ja", "nein"], [1, 0]),
        ("status", ["subscribed", "unsubscribed", "cleaned"], [1, 0, 0]),
    ],
)
def test_unambiguous_consent_column_applies_without_a_question(header, cells, expected_pattern):
    table = make_customers(**{header: cells})
    assert get_offer_mask(fit_with_offers(table), table) == repeat_mask(*expected_pattern)


def test_consent_written_as_phrases_is_recognized():
    table = sg.read_table(CASES_DIRECTORY / "consent_in_words.csv")
    suppressed_mask = sg.fit(table, max_k=2).apply(table).get_suppressed_mask()
    assert (~suppressed_mask).sum() == 20


def test_every_consent_column_must_allow_contact():
    table = make_customers(accepts_marketing=["yes", "yes", "no"], unsubscribed=["no", "yes"])
    assert get_offer_mask(fit_with_offers(table), table) == repeat_mask(1, 0, 0, 0, 1, 0)


@pytest.mark.parametrize("training_columns", [{}, {"opt_out": ["no"]}, {"opt_out": [""]}])
def test_opt_outs_apply_even_if_the_training_table_had_none(training_columns):
    model = fit_with_offers(make_customers(**training_columns))
    assert get_offer_mask(model, make_customers(opt_out=["Y", "N"])) == repeat_mask(0, 1)


def test_contact_values_counts_the_customers_by_value():
    table = make_customers(newsletter=["yes", "no", "no"])
    assert fit_with_offers(table).apply(table).contact_values("newsletter") == {"no": 40, "yes": 20}


def test_contact_rule_can_be_inverted_or_disabled():
    table = make_customers(newsletter=["yes", "no", "no"])
    model = fit_with_offers(table)
    inverted_model = model.with_contact_rule("newsletter", "no")
    assert get_offer_mask(inverted_model, table) == repeat_mask(0, 1, 1)
    unrestricted_model = model.with_contact_rule("newsletter", "(any)")
    assert get_offer_mask(unrestricted_model, table) == repeat_mask(1)


def test_free_text_rule_detects_opt_out_phrases_that_training_lacked():
    model = fit_with_offers(make_customers(notes=["VIP", "do not email"]))
    model = model.with_contact_rule("notes", "(no refusal)")
    notes = ["likes offers", "STOP", "does not want offers", "bitte nicht mehr anschreiben", "None"]
    assert get_offer_mask(model, make_customers(notes=notes)) == repeat_mask(1, 0, 0, 0, 0)


def test_opt_out_suppresses_every_row_with_the_same_id_or_email():
    table = read_inline_table(
        "id,email,spend,opt_out / a1,ann@x.test,1,no / a1,other@x.test,2,yes / "
        "b2,Bo@x.test,3,no / c3,bo@x.test ,40,yes / d4,,50,no / e5,,60,yes"
    )
    expected_mask = [False, False, False, False, True, False]
    assert get_offer_mask(fit_with_offers(table), table) == expected_mask


def test_order_log_uses_the_latest_consent_by_time_including_cancelled_orders():
    log = read_inline_table(
        "order_id,customer_id,order_date,amount,status,accepts_marketing / "
        "1,a,2025-03-01 18:05,10,paid,no / 2,a,2025-03-01 18:04,20,paid,yes / "
        "3,b,2025-01-01 09:00,30,paid,yes / 4,b,2025-02-01 09:00,15,cancelled,no / "
        "5,c,2025-02-01 09:00,70,paid,yes / 6,c,2025-01-01 09:00,90,paid,no / "
        "7,d,2025-01-01 09:00,35,paid,yes / 8,d,2025-02-03 09:00,25,paid,"
    )
    labeled = add_default_offers(sg.fit(log, k=2, max_k=2)).label(log)
    assert set(labeled["customer_id"][labeled["offer"] != ""]) == {"c", "d"}


def test_opt_out_dates_in_a_join_table_suppress_their_customers():
    table = make_customers()
    join_table = read_inline_table("id,unsubscribed_at / C1,2025-01-05 / C2,2025-02-07")
    model = fit_with_offers(table, join=join_table)
    assert get_offer_mask(model, table, join=join_table)[:4] == [True, False, False, True]


def test_segment_lists_omit_suppressed_customers():
    table = make_customers(opt_out=["yes", "no"])
    archive = zipfile.ZipFile(io.BytesIO(sg.segment_lists(fit_with_offers(table).apply(table))))
    # The file name of a segment's list starts with the segment number.
    list_names = [name for name in archive.namelist() if name[0].isdigit()]
    actual_ids = {row["id"] for name in list_names for row in parse_csv_rows(archive.read(name))}
    assert actual_ids == set(table["id"][1::2])
