"""An ambiguous or missing consent column blocks all offers until its question is answered."""

import pytest

import segmentation as sg
from tests.support.consent_tables import (
    ROW_COUNT,
    capture_question,
    fit_with_offers,
    get_offer_mask,
    make_customers,
    repeat_mask,
)
from tests.support.messages import raises_code
from tests.support.tables import read_inline_table

EMAILS = [f"user{index}@x.test" for index in range(ROW_COUNT)]


def test_ambiguous_column_blocks_every_export_but_not_the_summary():
    table = make_customers(gdpr=["yes", "no"])
    model = fit_with_offers(table)
    segmented = model.apply(table)
    assert len(sg.summary(segmented)) == 3
    for export in (sg.workbook, sg.segment_lists, sg.report):
        with raises_code("ambiguous_consent_column", column="gdpr"):
            export(segmented)
    with raises_code("ambiguous_consent_column", column="gdpr"):
        sg.freeze(segmented, sg.Assumptions())
    with raises_code("ambiguous_consent_column", column="gdpr"):
        sg.to_sql(model, "customers", "duckdb")


@pytest.mark.parametrize(
    ("header", "cells"),
    [
        ("consent_lapsed", ["yes", "no"]),
        ("gdpr", ["yes", "no"]),
        ("opt_in", ["1", "2", "3"]),
        ("marketing", ["A", "B"]),
        ("notes", ["likes red", "Asked us: do not email", "", "big order"]),
    ],
)
def test_each_answer_states_its_contact_count(header, cells):
    table = make_customers(**{header: cells})
    model = fit_with_offers(table)
    with raises_code("ambiguous_consent_column", column=header):
        sg.to_sql(model, "customers", "duckdb")
    question = capture_question(model, table, "ambiguous_consent_column", column=header)
    assert len(question.answers) >= 2
    for answer in question.answers:
        contact_count = sum(get_offer_mask(model.with_answer(answer), table))
        assert answer.effect.startswith(f"{contact_count} of {ROW_COUNT} ")


@pytest.mark.parametrize(
    ("header", "cells", "expected_pattern"),
    [
        ("Opted out of email: News", ["true", ""], [0, 1]),
        ("Consenso privacy", ["N", "S"], [0, 1]),
        ("Communication Preferences", ["None", "Email", "Email; Post"], [0, 1, 1]),
    ],
)
def test_most_likely_answer_is_first(header, cells, expected_pattern):
    table = make_customers(**{header: cells})
    model = fit_with_offers(table)
    question = capture_question(model, table, "ambiguous_consent_column", column=header)
    answered_model = model.with_answer(question.answers[0])
    assert get_offer_mask(answered_model, table) == repeat_mask(*expected_pattern)


def test_answer_is_saved_and_does_not_allow_an_unseen_value(tmp_path):
    table = make_customers(marketing=["A", "B"])
    model = fit_with_offers(table)
    question = capture_question(model, table, "ambiguous_consent_column", column="marketing")
    (answer,) = [answer for answer in question.answers if '"B"' in answer.label]
    model.with_answer(answer).save(tmp_path / "model.json")

    loaded_model = sg.load(tmp_path / "model.json")
    next_table = make_customers(marketing=["A", "B", "C"])
    assert get_offer_mask(loaded_model, next_table) == repeat_mask(0, 1, 0)
    refit = sg.fit(next_table, max_k=2, previous=loaded_model)
    assert get_offer_mask(refit, next_table) == repeat_mask(0, 1, 0)


def test_missing_consent_column_raises_a_question():
    table_with_column = make_customers(opt_out=["yes", "no"])
    table = make_customers()
    model = fit_with_offers(table_with_column)
    question = capture_question(model, table, "consent_column_missing", column="opt_out")
    suppress_all, allow_all = question.answers
    assert get_offer_mask(model.with_answer(suppress_all), table) == repeat_mask(0)
    assert get_offer_mask(model.with_answer(allow_all), table) == repeat_mask(1)
    assert get_offer_mask(model.with_answer(allow_all), table_with_column) == repeat_mask(0, 1)


def test_join_table_with_only_ids_raises_a_question():
    table = make_customers()
    join_table = read_inline_table("id / C1 / C2")
    model = fit_with_offers(table, join=join_table)
    question = capture_question(model, table, "ambiguous_contact_list", join=join_table)
    opt_out_answer = question.answers[0]
    assert opt_out_answer.effect.startswith("58 of 60 ")
    offer_mask = get_offer_mask(model.with_answer(opt_out_answer), table, join=join_table)
    assert offer_mask[:4] == [True, False, False, True]


@pytest.mark.parametrize(
    ("header", "cells"),
    [
        ("zorblat", ["yes", "no"]),
        ("zorblat", ["x", "", ""]),
        ("Lettre d'informations", ["0", "1"]),
        ("Email Frequency", ["Weekly", "Monthly", "Never"]),
        ("status", ["active", "complained", "cancelled"]),
        ("İYS Durumu", ["ONAY", "RET"]),
        ("Can we send your family some news?", ["Yes", "No"]),
        ("Notes", ["", "VIP", "Please take me off the mailing list"]),
        ("Settings", ['{"marketing":false}', '{"marketing":true}']),
        ("email", ["a@x.test (do not email)", *EMAILS[1:]]),
    ],
)
def test_possible_consent_column_raises_a_question_if_the_table_has_emails(header, cells):
    table = make_customers(**{"email": EMAILS, header: cells})
    model = fit_with_offers(table)
    with raises_code("ambiguous_consent_column", column=header):
        model.label(table)


def test_unrelated_boolean_columns_raise_no_question():
    headers = ["is_vip", "Tax Exempt", "has_children", "Churn", "loyalty"]
    table = make_customers(email=EMAILS, **dict.fromkeys(headers, ("yes", "no")))
    assert get_offer_mask(fit_with_offers(table), table) == repeat_mask(1)
