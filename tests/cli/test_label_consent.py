"""Consent in the `label` command: streamed batches, and questions answered by flags."""

import shlex
from pathlib import Path

import pandas as pd

from tests.support.consent_tables import fit_with_offers, make_customers, repeat_mask
from tests.support.messages import find_codes
from tests.support.small_batches import force_multiple_batches
from tests.support.tables import parse_csv_rows

LABEL_ARGUMENTS = ["label", "customers.csv", "--model", "model.json", "--out", "out.csv"]


def write_table_and_model(table):
    table.to_csv("customers.csv", index=False)
    fit_with_offers(table).save("model.json")


def read_offer_mask():
    return [bool(row["offer"]) for row in parse_csv_rows(Path("out.csv").read_bytes())]


def test_opt_out_in_the_last_batch_suppresses_the_id_in_every_batch(cli, monkeypatch):
    table = pd.concat([make_customers(opt_out=["no"])] * 30, ignore_index=True)
    table.loc[len(table) - 1, "opt_out"] = "yes"
    write_table_and_model(table)
    force_multiple_batches(monkeypatch, "customers.csv")
    assert cli(*LABEL_ARGUMENTS).exit_code == 0
    assert read_offer_mask() == (table["id"] != "C59").tolist()


def test_question_prints_the_flags_of_each_answer_and_the_answer_is_saved(cli):
    write_table_and_model(make_customers(**{"GDPR flag": ["yes", "no", "no"]}))
    result = cli(*LABEL_ARGUMENTS)
    assert result.exit_code == 1
    assert find_codes(result.stderr)["ambiguous_consent_column"] == {"column": "GDPR flag"}
    assert not Path("out.csv").exists()

    # Each answer's flags are on the line after its label and its contact count.
    lines = result.stderr.splitlines()
    (answer_index,) = [index for index, line in enumerate(lines) if '"yes": 20 of 60' in line]
    answer_flags = shlex.split(lines[answer_index + 1])
    assert cli(*LABEL_ARGUMENTS, *answer_flags).exit_code == 0
    assert read_offer_mask() == repeat_mask(1, 0, 0)

    Path("out.csv").unlink()
    assert cli(*LABEL_ARGUMENTS).exit_code == 0
    assert read_offer_mask() == repeat_mask(1, 0, 0)
