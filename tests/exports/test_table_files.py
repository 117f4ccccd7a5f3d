"""Writing tables: formats, formula escaping, atomic replacement and the lists per segment."""

import codecs
import io
import signal
import subprocess
import sys
import zipfile
from functools import partial

import pandas as pd
import pytest

import segmentation as sg
from segmentation.exports.tables import serialize_table
from tests.support.messages import raises_code
from tests.support.tables import SAMPLE_PATH, parse_csv_rows, read_inline_table

FORMULA_CELLS = [
    "=1+1",
    "+cmd|' /C calc'!A0",
    "-2+3",
    "@SUM(A1)",
    " =A1",
    "-A1",
    '=HYPERLINK("x","y")',
]
SAFE_CELLS = [
    "-5",
    "-1,200.50",
    "-$3",
    "-1e-3",
    "+44 (0) 20 7946-0958",
    "+1-555-0100",
    "-",
    "a=b",
    "a@b.c",
]
# Arguments: the name of the SIGXFSZ handler, the input path, and the output paths.
SIZE_LIMITED_WRITE_SCRIPT = """
import resource, signal, sys
from segmentation import SegmentationError, read_table, write_table

handler_name, input_path, *output_paths = sys.argv[1:]
table = read_table(input_path)
signal.signal(signal.SIGXFSZ, getattr(signal, handler_name))
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
resource.setrlimit(resource.RLIMIT_FSIZE, (9000, 9000))
for path in output_paths:
    try:
        write_table(table, path)
    except SegmentationError as error:
        print(error.code, error)
"""

requires_posix = pytest.mark.skipif(
    sys.platform == "win32", reason="needs POSIX limits, signals and permissions"
)


def write_with_size_limit(handler_name, output_paths):
    """Write the sample to `output_paths` in a subprocess whose file size limit it exceeds."""
    command = [sys.executable, "-B", "-c", SIZE_LIMITED_WRITE_SCRIPT, handler_name, SAMPLE_PATH]
    return subprocess.run([*command, *output_paths], capture_output=True, text=True)


def read_segment_lists(segmented):
    """Return the rows of each file in the archive, by file name."""
    with zipfile.ZipFile(io.BytesIO(sg.segment_lists(segmented))) as archive:
        return {name: parse_csv_rows(archive.read(name)) for name in archive.namelist()}


def test_csv_preserves_the_input_cell_text():
    table = read_inline_table("id,x / 007,1 / 07,2.50 / ,3")
    rows = parse_csv_rows(serialize_table(sg.fit(table, k=2).label(table)))
    assert [(row["id"], row["x"]) for row in rows] == [("007", "1"), ("07", "2.50"), ("", "3")]


def test_csv_is_utf8_with_a_byte_order_mark(sample, model):
    data = serialize_table(model.with_offer(1, name="Fidèles").label(sample))
    assert data.startswith(codecs.BOM_UTF8)
    assert "Fidèles" in {row["segment_name"] for row in parse_csv_rows(data)}


def test_csv_escapes_only_formulas():
    table = pd.DataFrame({"=header": FORMULA_CELLS + SAFE_CELLS, "number": -1.5})
    rows = parse_csv_rows(serialize_table(table))
    assert [row["'=header"] for row in rows] == [f"'{cell}" for cell in FORMULA_CELLS] + SAFE_CELLS
    assert {row["number"] for row in rows} == {"-1.5"}


def test_csv_escapes_segment_names_and_offers(sample, model):
    model = model.with_offer(1, name="=A1", offer='-20% "now", really')
    rows = parse_csv_rows(serialize_table(model.label(sample)))
    row = next(row for row in rows if row["segment"] == "1")
    assert row["segment_name"] == "'=A1"
    assert row["offer"] == '\'-20% "now", really'


@pytest.mark.parametrize(
    ("file_name", "read_file"),
    [
        ("a.csv", pd.read_csv),
        ("a.TSV", pd.read_table),
        ("a.csv.gz", partial(pd.read_csv, compression="gzip")),
        ("a.xlsx", partial(pd.read_excel, engine="openpyxl")),
        ("a.parquet", pd.read_parquet),
    ],
)
def test_extension_selects_the_format(sample, model, tmp_path, file_name, read_file):
    expected = model.label(sample)
    sg.write_table(expected, tmp_path / file_name)
    actual = read_file(tmp_path / file_name)
    assert list(actual) == list(expected)
    for column in ("customer_id", "segment", "offer", "confidence"):
        assert actual[column].tolist() == expected[column].tolist()


@pytest.mark.parametrize(
    ("file_name", "code"),
    [("a.docx", "unsupported_output_format"), ("missing/a.csv", "write_failed")],
)
def test_write_table_rejects_an_invalid_path(sample, tmp_path, file_name, code):
    with raises_code(code, path=str(tmp_path / file_name)):
        sg.write_table(sample, tmp_path / file_name)


@requires_posix
def test_failed_write_keeps_the_previous_file_and_leaves_no_temporary_file(tmp_path):
    paths = [tmp_path / name for name in ("a.csv", "a.parquet", "a.xlsx")]
    for path in paths:
        path.write_text("previous")
    process = write_with_size_limit("SIG_IGN", paths)
    error_lines = process.stdout.splitlines()
    assert len(error_lines) == len(paths), process.stderr
    for line in error_lines:
        assert line.startswith("write_failed")
        # The operating system's description of EFBIG.
        assert "File too large" in line
    assert [path.read_text() for path in paths] == ["previous"] * len(paths)
    assert sorted(tmp_path.iterdir()) == paths


@requires_posix
def test_process_killed_during_a_write_keeps_the_previous_file(tmp_path):
    path = tmp_path / "a.csv"
    path.write_text("previous")
    process = write_with_size_limit("SIG_DFL", [path])
    assert process.returncode == -signal.SIGXFSZ
    assert path.read_text() == "previous"


@requires_posix
def test_replaced_file_keeps_its_permissions(sample, tmp_path):
    path = tmp_path / "a.csv"
    path.touch(0o600)
    sg.write_table(sample, path)
    assert path.stat().st_mode & 0o777 == 0o600


def test_segment_lists_partition_the_customers_under_safe_file_names(sample, model):
    segmented = model.with_offer(1, name="../../etc: A/B").with_control(10).apply(sample)
    rows_by_file = read_segment_lists(segmented)
    # Five segments and the control group.
    assert len(rows_by_file) == 6
    first_segment_rows = rows_by_file["01 etc A B.csv"]
    assert {row["segment"] for row in first_segment_rows} == {"1"}
    assert {row["control_group"] for row in first_segment_rows} == {"no"}
    ids = [row["customer_id"] for rows in rows_by_file.values() for row in rows]
    assert sorted(ids) == sample["customer_id"].tolist()


def test_suppressed_unassigned_customer_is_not_listed_and_has_no_discount():
    table = read_inline_table("id,x,opt_out / a,1,no / b,2,yes / c,9,no / d,8,no / e,,yes / f,,no")
    segmented = sg.fit(table, ["x"], k=2).apply(table)
    assert [row["id"] for row in read_segment_lists(segmented)["no segment.csv"]] == ["f"]
    assert segmented.to_labeled_frame()["discount_pct"][4:].isna().tolist() == [True, True]
