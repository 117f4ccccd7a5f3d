"""`fit` and `label` on an order log: notices, questions, and reuse of the saved recipe."""

import json
import shlex
from itertools import pairwise
from pathlib import Path

import segmentation as sg
from segmentation.orders.queries import LineDisposition
from tests.support.messages import find_codes
from tests.support.order_aggregation import AMBIGUOUS_AMOUNT_LOG, STATUS_LOG, get_rfm_rows
from tests.support.tables import parse_csv_rows


def write_inline_table(path, text):
    Path(path).write_text(text.replace(" / ", "\n"))


def test_label_reuses_the_statuses_filter_and_as_of_date_of_fit(cli):
    write_inline_table("training.csv", STATUS_LOG)
    fit_options = ["--k", 2, "--model", "model.json", "--json", "--where", "amount < 95"]
    result = cli("fit", "training.csv", *fit_options)
    assert json.loads(result.stdout)["rows"] == 2
    assert find_codes(result.stderr)["order_rows_excluded"]["entries"] == [
        {"disposition": LineDisposition.EXCLUDED_BY_STATUS, "row_count": 1, "total_amount": 90},
        {"disposition": LineDisposition.REFUNDED, "row_count": 1, "total_amount": 0},
    ]
    assert '"cancelled"' in result.stderr

    write_inline_table(
        "scoring.csv",
        "customer,date,amount,status,refunded amount / c,2025-03-03,7,paid,0 / "
        "c,2025-03-04,8,Failed,0 / d,2025-03-04,99,paid,0",
    )
    for as_of_option, expected_recency in [([], "5"), (["--as-of", "2025-04-01"], "29")]:
        cli("label", "scoring.csv", "--model", "model.json", "--out", "out.csv", *as_of_option)
        labeled = sg.read_table("out.csv")
        assert get_rfm_rows(labeled)[0] == ["c", expected_recency, "1", "7"]
        assert labeled["note"][1] == "No segment: does not meet amount < 95"


def test_question_prints_flags_whose_answer_is_saved_in_the_model(cli):
    write_inline_table("log.csv", AMBIGUOUS_AMOUNT_LOG)
    result = cli("fit", "log.csv", "--model", "model.json")
    assert result.exit_code == 1
    assert "ambiguous_amount_column" in find_codes(result.stderr)
    assert not Path("model.json").exists()

    # Each answer's flags are on the line after its totals. The sum of "Net" is 35.
    line_pairs = pairwise(result.stderr.splitlines())
    flag_line = next(next_line for line, next_line in line_pairs if "35 in all" in line)
    assert cli("fit", "log.csv", "--model", "model.json", *shlex.split(flag_line)).exit_code == 0

    write_inline_table("log.csv", f"{AMBIGUOUS_AMOUNT_LOG} / c,2025-03-01,120,100")
    for command, model_flag in [("label", "--model"), ("fit", "--previous")]:
        output_path = Path(f"{command}.csv")
        result = cli(command, "log.csv", model_flag, "model.json", "--out", output_path)
        assert result.exit_code == 0
        rows = parse_csv_rows(output_path.read_bytes())
        assert [float(row["total_spend"]) for row in rows] == [30, 5, 100]
