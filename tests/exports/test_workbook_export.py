"""Excel output: the workbook's sheets, cell types and size limits."""

import io

import openpyxl
import pandas as pd
import pytest

import segmentation as sg
from segmentation.exports.tables import serialize_table
from tests.support.messages import raises_code
from tests.support.tables import SAMPLE_PATH, read_inline_table

# Text that a spreadsheet could read as a formula, a hyperlink, rich text or a number.
MEMOS = ["=1+1", "http://localhost/a", "<r><t>x</t></r>", "0012"]


@pytest.fixture(scope="module")
def workbook():
    lines = ["id;salary;score;memo"]
    for index in range(8):
        score = "soon" if index == 3 else index * 7
        lines.append(f"{10**17 + index};{index + 1}.200,50 €;{score};{MEMOS[index % 4]}")
    table = read_inline_table(" / ".join(lines))
    model = sg.fit(table, k=2).with_offer(1, name="2024", discount_pct=50, offer="=A1")
    data = sg.workbook(model.apply(table), sg.Assumptions(average_revenue=10))
    return openpyxl.load_workbook(io.BytesIO(data))


def read_method_sheet(segmented):
    data = sg.workbook(segmented, sg.Assumptions("annual_spend"))
    return dict(pd.read_excel(io.BytesIO(data), "Method", dtype=str, engine="openpyxl").to_numpy())


def test_workbook_has_four_sheets(workbook):
    assert workbook.sheetnames == ["Assignments", "Summary", "Offers", "Method"]


def test_assignments_sheet_stores_numbers_as_numbers_and_ids_as_text(workbook):
    _, *rows = workbook["Assignments"].values
    assert rows[0][:3] == ("100000000000000000", 1200.5, 0)
    assert rows[3][2] == "soon"
    assert [row[3] for row in rows[:4]] == MEMOS
    assert {row[4] for row in rows} == {1, 2}


def test_offers_sheet_keeps_names_and_offers_as_text(workbook):
    header, first_row, *_ = workbook["Offers"].values
    offer = dict(zip(header, first_row, strict=True))
    assert offer["segment_name"] == "2024"
    assert offer["discount_pct"] == 50
    assert offer["offer"] == "=A1"
    assert offer["can_pay"] == "never"


def test_workbook_has_no_formulas_or_hyperlinks(workbook):
    cells = [cell for sheet in workbook for row in sheet for cell in row]
    assert {cell.data_type for cell in cells} == {"s", "n"}
    assert {cell.hyperlink for cell in cells} == {None}


def test_method_sheet_describes_the_fit():
    table = pd.read_csv(SAMPLE_PATH).head(300)
    table.loc[:9, "salary"] = None
    model = sg.fit(table, ["salary", "age"], k=3, weights={"age": 2}, where="age > 20")
    descriptions = read_method_sheet(model.with_control(10).apply(table))
    median_salary = table.query("age > 20")["salary"].median()
    assert descriptions["Segments"] == f"3. Chosen over the advised {model.elbow.advised_k}."
    assert descriptions["salary"] == f"blanks filled with {median_salary:,.0f}"
    assert descriptions["age"] == "weight 2"
    assert descriptions["Rows kept"] == "age > 20"
    assert "customer_id" in descriptions["Control group"]
    assert "annual_spend" in descriptions["Assumed"]
    merged_descriptions = read_method_sheet(model.merge(1, 2).apply(table))
    assert merged_descriptions["Segments"] == "2. Merged or split by the analyst."


def test_sheet_rejects_too_many_rows():
    with raises_code("too_many_sheet_rows", row_count=1_048_576, limit=1_048_575):
        serialize_table(pd.DataFrame({"x": range(1_048_576)}), ".xlsx")


def test_sheet_rejects_an_overlong_cell():
    with raises_code("sheet_cell_too_long", column="x", limit=32_767):
        serialize_table(pd.DataFrame({"x": ["a" * 40_000]}), ".xlsx")


def test_numeric_codes_and_long_fractions_are_written_as_numbers():
    lines = [f"c{n},{n % 2},{'north' if n % 3 else 5},0.1234567890123456{n}" for n in range(30)]
    table = read_inline_table(" / ".join(["id,member,area,share", *lines]))
    sheet = openpyxl.load_workbook(io.BytesIO(serialize_table(table, ".xlsx"))).active
    _, first_row, *_ = sheet.values
    assert first_row == ("c0", 0, "5", pytest.approx(0.1234567890123456))


def test_label_columns_of_a_reloaded_csv_keep_their_types(sample, model):
    csv_data = serialize_table(model.with_offer(1, name="2024").label(sample.head(100)))
    xlsx_data = serialize_table(sg.read_table(csv_data), ".xlsx")
    sheet = pd.read_excel(io.BytesIO(xlsx_data), dtype=object, engine="openpyxl")
    row = sheet[sheet["segment"] == 1].iloc[0]
    assert row["segment_name"] == "2024"
    assert isinstance(row["confidence"], float)
