"""The files, JSON and text that `fit`, `label`, `rfm`, `send` and `sql` produce from flags."""

import json
from pathlib import Path

import pandas as pd
import pytest

import segmentation as sg
from segmentation.exports.tables import serialize_table
from tests.support.messages import find_codes
from tests.support.projects import CUSTOMERS, ORDERS_PATH, build_workbook, read_sample_orders
from tests.support.tables import SAMPLE_PATH

FIT_ARGUMENTS = ["fit", SAMPLE_PATH, "-f", "salary", "-f", "spending_score"]
FAST_FIT_ARGUMENTS = [*FIT_ARGUMENTS, "--k", 5, "--max-k", 5]
RFM_COLUMNS = ["recency_days", "order_count", "total_spend", "tenure_days", "average_order"]


def test_fit_and_label_write_the_same_file_as_the_library(cli, sample, model):
    cli(*FIT_ARGUMENTS, "--out", "fit.csv", "--model", "model.json", "--report", "report.html")
    assert cli("label", SAMPLE_PATH, "--model", "model.json", "--out", "label.csv").exit_code == 0
    expected = serialize_table(model.label(sample))
    assert Path("fit.csv").read_bytes() == expected
    assert Path("label.csv").read_bytes() == expected
    assert "1,000 customers in 5 segments" in Path("report.html").read_text(encoding="utf-8")


def test_fit_json_summarizes_the_model(cli, model):
    summary = json.loads(cli(*FIT_ARGUMENTS, "--out", "out.csv", "--json").stdout)
    assert summary["rows"] == 1_000
    assert summary["k"] == 5
    assert summary["verdict"] == "strong"
    assert summary["notices"] == []
    assert summary["elbow"][4] == {"k": 5, "wcss": summary["wcss"]}
    first_segment = pd.read_csv("out.csv").query("segment == 1")
    assert summary["segments"][0] == {
        "segment": 1,
        "name": model.get_segment(1).name,
        "size": len(first_segment),
        "means": pytest.approx(first_segment[summary["features"]].mean().to_dict()),
    }


def test_fit_json_means_skip_blanks_and_notices_go_to_stderr(cli):
    Path("input.csv").write_text("x,y\n1,5\n,6\n3,7\n8,9\n")
    result = cli("fit", "input.csv", "--k", 1, "--json")
    assert json.loads(result.stdout)["segments"][0]["means"] == {"x": 4, "y": 6.75}
    notice_values = find_codes(result.stderr)["feature_transformed"]
    assert notice_values["blank_count"] == 1
    assert notice_values["fill_value"] == "3"


def test_fit_passes_flags_to_the_reader_and_the_model(cli):
    Path("input.txt").write_text("a|b|c\n1.200|1|1\n2.400|2|1\n9.000|1|2\n8.000|2|2\n")
    read_flags = ["--separator", "pipe", "--decimal", ","]
    fit_flags = ["--role", "b=category", "--weight", "a=4", "--k", 1]
    summary = json.loads(cli("fit", "input.txt", *read_flags, *fit_flags, "--json").stdout)
    assert summary["segments"][0]["means"] == {"a": 5150, "c": 1.5}
    assert summary["wcss"] == pytest.approx(20)


def test_fit_writes_a_workbook(cli):
    cli(*FAST_FIT_ARGUMENTS, "--out", "out.xlsx")
    with pd.ExcelFile("out.xlsx", engine="openpyxl") as workbook:
        assert workbook.sheet_names == ["Assignments", "Summary", "Offers", "Method"]


def test_fit_prices_the_offers_and_prints_the_plan(cli):
    result = cli(*FAST_FIT_ARGUMENTS, "--average-revenue", 100, "--margin", 19, "--model", "m.json")
    assert {segment.discount_pct for segment in sg.load("m.json").segments} == {0, 3}
    assert "Margin: 19%." in result.stdout


def test_sql_prints_the_same_query_as_the_library(cli, model):
    model.save("model.json")
    result = cli("sql", "--model", "model.json", "--table", "crm.people", "--dialect", "duckdb")
    assert result.stdout_bytes.decode() == sg.to_sql(model, "crm.people", "duckdb") + "\n"


def test_do_not_contact_column_suppresses_offers_in_fit_and_send(cli, sample, model):
    model.save("model.json")
    suppression_flags = ["--do-not-contact", "responded"]
    cli(*FAST_FIT_ARGUMENTS, *suppression_flags, "--out", "fit.csv")
    send_flags = ["--model", "model.json", "--out", "send.csv", "--campaign", "campaign.json"]
    cli("send", SAMPLE_PATH, *suppression_flags, *send_flags)
    is_suppressed = sample["responded"] == "yes"
    assert pd.read_csv("fit.csv")["offer"].isna().tolist() == is_suppressed.tolist()
    assert pd.read_csv("send.csv")["offer"].isna().tolist() == is_suppressed.tolist()
    assert len(sg.load_campaign("campaign.json").ids) == (~is_suppressed).sum()


def test_rfm_output_can_be_fitted(cli):
    result = cli("rfm", ORDERS_PATH, "--out", "customers.csv", "--as-of", "2026-01-31")
    guest_row_count = read_sample_orders()["customer_id"].isna().sum()
    assert find_codes(result.stderr)["order_rows_excluded"]["row_count"] == guest_row_count
    assert list(pd.read_csv("customers.csv")) == ["customer_id", *RFM_COLUMNS]
    summary = json.loads(cli("fit", "customers.csv", "--k", 2, "--max-k", 2, "--json").stdout)
    assert summary["features"] == RFM_COLUMNS


def test_rfm_status_flag_includes_cancelled_orders(cli):
    Path("orders.csv").write_text(
        "customer,date,amount,status\na,2025-03-01,10,paid\na,2025-03-08,90,cancelled\n"
    )
    cli("rfm", "orders.csv", "--status", "cancelled=yes", "--out", "out.csv")
    assert pd.read_csv("out.csv")["total_spend"].tolist() == [100]


def test_label_to_a_workbook_prints_the_read_notices(cli, model):
    model.save("model.json")
    Path("input.csv").write_text("Title\n\nsalary,spending_score\nask HR,5\n9000,7\n8000,9\n")
    result = cli("label", "input.csv", "--model", "model.json", "--out", "out.xlsx")
    values_by_code = find_codes(result.stderr)
    assert "leading_rows_dropped" in values_by_code
    assert values_by_code["unparsable_cells"]["examples"] == ['"ask HR" in row 4']


def test_refit_keeps_the_filter_and_label_reports_unassigned_rows(cli):
    cli(*FAST_FIT_ARGUMENTS, "--where", "age > 30", "--model", "first.json")
    cli("fit", SAMPLE_PATH, "--previous", "first.json", "--max-k", 5, "--model", "refit.json")
    Path("input.csv").write_text("age,salary,spending_score\n40,,\n40,9000,5\n20,9000,5\n")
    result = cli("label", "input.csv", "--model", "refit.json", "--out", "out.csv")
    values_by_code = find_codes(result.stderr)
    assert values_by_code["rows_excluded_by_filter"] == {"row_count": 1, "expression": "age > 30"}
    assert values_by_code["rows_without_features"] == {"row_count": 1}
    assert result.stdout.startswith("1 customer in 5 segments")


def test_saved_model_selects_its_training_sheet(cli):
    Path("book.xlsx").write_bytes(build_workbook(archive=CUSTOMERS, current=CUSTOMERS.head(60)))
    cli("fit", "book.xlsx", "--sheet", "current", "--k", 2, "--max-k", 2, "--model", "model.json")
    cli("label", "book.xlsx", "--model", "model.json", "--out", "label.csv")
    cli("fit", "book.xlsx", "--previous", "model.json", "--max-k", 2, "--out", "refit.csv")
    assert len(pd.read_csv("label.csv")) == 60
    assert len(pd.read_csv("refit.csv")) == 60
