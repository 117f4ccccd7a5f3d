"""Workbook number formats that change a cell's meaning: 0.85 as 85%, or 2101 as 02101.

calamine does not read number formats, so they are extracted from the file separately.
"""

import io
import posixpath
import re
import zipfile
from collections.abc import Iterator
from typing import BinaryIO
from xml.etree import ElementTree
from xml.parsers import expat

import xlrd

from segmentation.io.typed_cells import SHEET_SIGNIFICANT_DIGITS
from segmentation.parsing.numbers import disambiguate_decimal

# The row index, column index and format code of one cell.
CellFormat = tuple[int, int, str]

_BUILT_IN_PERCENT_FORMATS = {"9": "0%", "10": "0.00%"}
_LITERAL_PATTERN = r'"[^"]*"|\\.'
_ZERO_PADDING_PATTERN = re.compile(rf"(?:{_LITERAL_PATTERN}|[-() /0])*")
_ALPHABET_SIZE = 26


def _extract_positive_section(format_code: str) -> str:
    """Return the section for positive numbers, without colours, conditions or alignment."""
    return re.sub(rf"({_LITERAL_PATTERN})|\[[^\]]*\]|[_*].|;.*", r"\1", format_code).strip()


def _is_percent_or_zero_padded(format_code: str) -> bool:
    if "%" in format_code:
        return True
    return _ZERO_PADDING_PATTERN.fullmatch(format_code) is not None and format_code.count("0") > 1


def apply_number_format(value: float, format_code: str) -> str:
    """Format `value` as the sheet displays it, but without rounding.

    >>> apply_number_format(0.853, "0%"), apply_number_format(2101, "00000")
    ('85.3%', '02101')
    >>> apply_number_format(21011234, r"00000\\-0000"), apply_number_format(7, '"C"000')
    ('02101-1234', 'C007')
    """
    placeholders = re.sub(_LITERAL_PATTERN, "", format_code)
    if "%" in format_code:
        # A quoted or escaped percent sign is a literal, and does not scale the value.
        percentage = value * 100 if "%" in placeholders else value
        return disambiguate_decimal(f"{percentage:.{SHEET_SIGNIFICANT_DIGITS}g}") + "%"
    if value < 0 or value % 1 or "0" not in placeholders:
        return disambiguate_decimal(f"{value:.{SHEET_SIGNIFICANT_DIGITS}g}")
    placeholder_count = placeholders.count("0")
    digits = f"{int(value):0{placeholder_count}}"
    # The first placeholder also takes the digits that exceed the format's width.
    first_group_length = len(digits) - placeholder_count + 1
    digit_groups = iter([digits[:first_group_length], *digits[first_group_length:]])
    return re.sub(
        r'"([^"]*)"|\\(.)|0',
        lambda match: next(digit_groups) if match[0] == "0" else match[1] or match[2] or "",
        format_code,
    )


def iter_cell_formats(stream: BinaryIO, sheet_name: str) -> Iterator[CellFormat]:
    """Yield the cells that have a percent or zero-padding format. Indices are 0-based."""
    if zipfile.is_zipfile(stream):
        with zipfile.ZipFile(stream) as archive:
            if {"xl/styles.xml", "xl/workbook.xml"} <= set(archive.namelist()):
                yield from _read_xlsx_formats(archive, sheet_name)
    else:
        stream.seek(0)
        yield from _iter_xls_formats(stream.read(), sheet_name)


def _read_xlsx_formats(archive: zipfile.ZipFile, sheet_name: str) -> list[CellFormat]:
    styles = ElementTree.fromstring(archive.read("xl/styles.xml"))
    codes_by_format_id = _BUILT_IN_PERCENT_FORMATS | {
        element.get("numFmtId", ""): _extract_positive_section(element.get("formatCode", ""))
        for element in styles.iterfind("{*}numFmts/{*}numFmt")
    }
    style_codes = (
        codes_by_format_id.get(element.get("numFmtId", ""), "")
        for element in styles.iterfind("{*}cellXfs/*")
    )
    codes_by_style = {
        str(style_index): code
        for style_index, code in enumerate(style_codes)
        if _is_percent_or_zero_padded(code)
    }
    cell_formats: list[CellFormat] = []
    row_index = column_index = -1

    def handle_start_element(tag: str, attributes: dict[str, str]) -> None:
        # The reference attribute "r" is optional. Without it, an element follows the previous one.
        nonlocal row_index, column_index
        if tag == "c" or tag.endswith(":c"):
            column_index += 1
            if code := codes_by_style.get(attributes.get("s", "0")):
                letters = attributes.get("r", "").rstrip("0123456789")
                cell_column = parse_column_letters(letters) - 1 if letters else column_index
                cell_formats.append((row_index, cell_column, code))
        elif tag == "row" or tag.endswith(":row"):
            row_index = int(attributes["r"]) - 1 if "r" in attributes else row_index + 1
            column_index = -1

    if codes_by_style:
        parser = expat.ParserCreate()
        parser.StartElementHandler = handle_start_element
        with archive.open(_find_sheet_path(archive, sheet_name)) as sheet_file:
            parser.ParseFile(sheet_file)
    return cell_formats


def parse_column_letters(letters: str) -> int:
    """Convert a sheet's column letters to a 1-based column number.

    >>> parse_column_letters("A"), parse_column_letters("AB")
    (1, 28)
    """
    return sum(
        (ord(letter) - ord("A") + 1) * _ALPHABET_SIZE**exponent
        for exponent, letter in enumerate(reversed(letters))
    )


def _find_sheet_path(archive: zipfile.ZipFile, sheet_name: str) -> str:
    """Return the name of the archive member that holds the sheet's cells."""
    sheets = ElementTree.fromstring(archive.read("xl/workbook.xml")).iterfind("{*}sheets/*")
    relationships = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    attributes = {sheet.get("name"): sheet.attrib for sheet in sheets}[sheet_name]
    relationship_id = next(value for name, value in attributes.items() if name.endswith("}id"))
    targets = {element.get("Id"): element.get("Target", "") for element in relationships}
    return posixpath.normpath(posixpath.join("/xl", targets[relationship_id])).lstrip("/")


def _iter_xls_formats(data: bytes, sheet_name: str) -> Iterator[CellFormat]:
    workbook = xlrd.open_workbook(
        file_contents=data, formatting_info=True, on_demand=True, logfile=io.StringIO()
    )
    style_codes = [
        _extract_positive_section(workbook.format_map[style.format_key].format_str or "")
        for style in workbook.xf_list
    ]
    codes_by_style = {
        style_index: code
        for style_index, code in enumerate(style_codes)
        if _is_percent_or_zero_padded(code)
    }
    if codes_by_style:
        sheet = workbook.sheet_by_name(sheet_name)
        for row_index in range(sheet.nrows):
            for column_index in range(sheet.row_len(row_index)):
                if code := codes_by_style.get(sheet.cell_xf_index(row_index, column_index)):
                    yield row_index, column_index, code
