"""A small table and the functions that encode it, for tests of the file readers."""

import io
import zipfile

import openpyxl

HEADER = ["id", "name", "salary", "score"]
DATA_ROWS = [
    ["007", "Zoë Müller", "45000.5", "12"],
    ["07", "Ann Lee", "1200", "80"],
    ["8", "NA", "980.25", "41"],
    ["9", "François", "31000", "55"],
    ["10", "José Crémieux", "7000", "9"],
]
ALL_ROWS = [HEADER, *DATA_ROWS]
CLEAN_CSV = "".join(",".join(row) + "\n" for row in ALL_ROWS)
TOTAL_LINE = "Total,,85180.75,197\n"


def list_rows(table):
    """Return the header and the data rows of a DataFrame, as lists."""
    return [list(table.columns), *table.to_numpy().tolist()]


def serialize_workbook(workbook):
    """Return the bytes of an openpyxl or xlwt workbook."""
    stream = io.BytesIO()
    workbook.save(stream)
    return stream.getvalue()


def build_xlsx(rows_by_sheet):
    workbook = openpyxl.Workbook()
    workbook.remove(workbook.active)
    for sheet_name, rows in rows_by_sheet.items():
        sheet = workbook.create_sheet(sheet_name)
        for row in rows:
            sheet.append(row)
    return serialize_workbook(workbook)


def build_zip(content_by_path):
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w", zipfile.ZIP_DEFLATED) as archive:
        for path, content in content_by_path.items():
            archive.writestr(path, content)
    return stream.getvalue()
