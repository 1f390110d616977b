"""Prints one line of JSON (the fields of `SheetFormat`), then one worksheet as CSV.

Runs as a script in a subprocess, without Django: a small file can make calamine request gigabytes,
and abort if it cannot allocate them. What calamine omits (formulas without a value, percentage
formats, merged cells in ODS) is read from the workbook's XML.
"""

import csv
import json
import os
import re
import resource
import sys
from collections.abc import Iterator
from contextlib import suppress
from functools import reduce
from itertools import islice, product
from pathlib import Path
from typing import Any, NamedTuple
from xml.etree import ElementTree
from zipfile import BadZipFile, ZipFile

from python_calamine import (
    CalamineSheet,
    CalamineWorkbook,
    CellError,
    PasswordError,
    SheetTypeEnum,
    SheetVisibleEnum,
)

RESOURCE_LIMITS = {
    resource.RLIMIT_AS: 1500 * 10**6,
    resource.RLIMIT_CPU: 600,
    resource.RLIMIT_CORE: 0,
}
TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"
OFFICE = "{urn:oasis:names:tc:opendocument:xmlns:office:1.0}"

# Zero-based (row, column).
type Position = tuple[int, int]


class Annotations(NamedTuple):
    uncalculated: list[Position]
    percentages: list[Position]
    # The first and the last cell of each merged range.
    merges: list[tuple[Position, Position]]


def main(path: str, requested: str, is_numeric: bool, max_height: int, placeholder: str) -> None:
    # With an open file, calamine detects the format by content instead of by extension.
    with Path(path).open("rb") as file:
        book = CalamineWorkbook.from_filelike(file)
    sheets = [sheet for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
    names = [sheet.name for sheet in sheets]
    candidates = [sheet.name for sheet in sheets if sheet.visible == SheetVisibleEnum.Visible]
    if requested:
        candidates = [name for name in names if name.casefold() == requested.casefold()] or [
            name for number, name in enumerate(names, 1) if str(number) == requested
        ]
    if len(candidates) > 1:
        candidates = select_sheets(book, candidates, is_numeric, max_height)
    annotations = [read_annotations(path, book, name) for name in candidates]
    merges = [merge for annotation, _is_xml in annotations[:1] for merge in annotation.merges]
    sheet_format = {
        "sheet_names": names,
        "selected_sheet_names": candidates,
        "merged_rows": [first[0] for first, last in merges if first[1] < last[1]],
        "hides_percentages": not all(is_xml for _annotation, is_xml in annotations),
    }
    print(json.dumps(sheet_format), flush=True)
    for index, name in enumerate(candidates):
        rows = iterate_rows(book.get_sheet_by_name(name, load_merged_cells=False))
        if any(annotations[index][0]):
            rows = iter(apply_annotations(list(rows), annotations[index][0], placeholder))
        # A continuation repeats the header.
        csv.writer(sys.stdout).writerows(islice(rows, bool(index), None))


def select_sheets(
    book: CalamineWorkbook, names: list[str], is_numeric: bool, max_height: int
) -> list[str]:
    """Return the only worksheet with a table, and its continuations; else an empty list."""
    tables: list[tuple[bool, list[str]]] = []
    continued_header = None
    for name in names:
        sheet = book.get_sheet_by_name(name, load_merged_cells=False)
        rows = list(islice(iterate_rows(sheet), 100))
        if rows and rows[0] == continued_header:
            tables[-1][1].append(name)
        elif rows:
            has_numbers = any(cell[:1].isdigit() for row in rows for cell in row)
            tables.append((is_numeric and has_numbers and sheet.width > 1, [name]))
        continued_header = rows[0] if sheet.height == max_height else None
        del sheet
    tables = [table for table in tables if table[0]] or tables
    return tables[0][1] if len(tables) == 1 else []


def iterate_rows(sheet: CalamineSheet) -> Iterator[list[str]]:
    if sheet.start and sheet.end:
        for row in sheet.iter_rows(preserve_errors=True):
            margin = [""] * (sheet.end[1] + 1 - len(row))
            yield margin + [cell if type(cell) is str else format_cell(cell) for cell in row]


def format_cell(cell: Any) -> str:
    if isinstance(cell, float):
        # The digits that a spreadsheet shows: 2107.0 is 2107, and 4.6249999999999996 is 4.625.
        return f"{cell:.15g}"
    return cell.value if isinstance(cell, CellError) else str(cell)


def apply_annotations(
    rows: list[list[str]], annotations: Annotations, placeholder: str
) -> list[list[str]]:
    """Edit `rows` to match the display. A name merged down a column is repeated on each row."""
    for row, column in annotations.uncalculated:
        rows += [[] for _row in range(row + 1 - len(rows))]
        rows[row] += [""] * (column + 1 - len(rows[row]))
        rows[row][column] = placeholder
    for row, column in annotations.percentages:
        with suppress(ValueError, IndexError):
            rows[row][column] = f"{float(rows[row][column]) * 100:.10g}%"
    for (first_row, left), (last_row, right) in annotations.merges:
        text = "".join(rows[first_row][left : left + 1]) if first_row < len(rows) else ""
        for index, cells in enumerate(rows[first_row : last_row + 1]):
            value = text if not index or (left == right and text[:1].isalpha()) else ""
            width = len(cells[left : right + 1])
            cells[left : right + 1] = [value, *[""] * width][:width]
    return rows


def read_annotations(path: str, book: CalamineWorkbook, name: str) -> tuple[Annotations, bool]:
    """Also return whether the format is XML. A binary format gives only merged ranges."""
    annotations = Annotations([], [], [])
    with suppress(BadZipFile), ZipFile(path) as archive:
        for member, read_xml in ("content.xml", read_ods), ("xl/workbook.xml", read_xlsx):
            if member in archive.namelist():
                read_xml(archive, name, annotations)
                return annotations, True
    sheet = book.get_sheet_by_name(name, load_merged_cells=True)
    return Annotations([], [], sheet.merged_cell_ranges or []), False


def read_xlsx(archive: ZipFile, name: str, annotations: Annotations) -> None:
    def find_elements(member: str, tag: str) -> list[ElementTree.Element]:
        exists = (path := f"xl/{member}") in archive.namelist()
        return ElementTree.parse(archive.open(path)).findall(f".//{tag}") if exists else []

    [sheet] = [
        node for node in find_elements("workbook.xml", "{*}sheet") if node.get("name") == name
    ]
    relations = find_elements("_rels/workbook.xml.rels", "*")
    targets = {node.get("Id"): node.get("Target", "") for node in relations}
    [target] = [targets[value] for key, value in sheet.items() if key.endswith("}id")]
    path = target[1:] if target.startswith("/") else f"xl/{target}"
    # A program that cannot calculate writes 0, and requests a calculation on opening.
    is_stale = any(
        node.get("fullCalcOnLoad") for node in find_elements("workbook.xml", "{*}calcPr")
    )
    percent_formats = {"9", "10"} | {
        node.get("numFmtId")
        for node in find_elements("styles.xml", "{*}numFmt")
        if "%" in re.sub(r'".*?"|\\.', "", node.get("formatCode", ""))
    }
    percent_styles = {
        str(index)
        for index, node in enumerate(find_elements("styles.xml", "{*}cellXfs/*"))
        if node.get("numFmtId") in percent_formats
    }
    with archive.open(path) as file:
        chunks = iter(lambda: file.read(2**22) + file.readline(2**12), b"")
        if not (percent_styles or any(map(re.compile(rb"[<:](f[ >]|mergeCell )").search, chunks))):
            return  # Parsing a large worksheet again would take several times as long.
    row = -1
    for _event, element in ElementTree.iterparse(archive.open(path)):
        if element.tag.endswith("}mergeCell"):
            first, _colon, last = element.get("ref", "").partition(":")
            annotations.merges.append((parse_address(first), parse_address(last or first)))
        elif element.tag.endswith("}row"):
            row, column = int(element.get("r", row + 2)) - 1, -1
            for cell in element:
                column = parse_address(cell.attrib["r"])[1] if cell.get("r") else column + 1
                value = cell.findtext("{*}v") or ""
                is_missing = (not value and cell.get("t") != "str") or (is_stale and value == "0")
                if is_missing and cell.find("{*}f") is not None:
                    annotations.uncalculated.append((row, column))
                elif value and cell.get("s") in percent_styles and cell.get("t", "n") == "n":
                    annotations.percentages.append((row, column))
            element.clear()


def read_ods(archive: ZipFile, name: str, annotations: Annotations) -> None:
    def get_count(element: ElementTree.Element, attribute: str) -> int:
        return int(element.get(f"{TABLE}number-{attribute}", 1))

    row, sheet_name = 0, ""
    for event, element in ElementTree.iterparse(archive.open("content.xml"), ["start", "end"]):
        if element.tag == f"{TABLE}table" and event == "start":
            row, sheet_name = 0, element.get(f"{TABLE}name", "")
        elif element.tag == f"{TABLE}table-row" and event == "end":
            column, height = 0, get_count(element, "rows-repeated")
            for cell in element if sheet_name == name else ():
                width = get_count(cell, "columns-repeated")
                value_type = cell.get(f"{OFFICE}value-type")
                is_uncalculated = cell.get(f"{TABLE}formula") and not (value_type or len(cell))
                if value_type == "percentage" or is_uncalculated:
                    positions = annotations.percentages if value_type else annotations.uncalculated
                    positions += product(range(row, row + height), range(column, column + width))
                spans = get_count(cell, "rows-spanned"), get_count(cell, "columns-spanned")
                if spans != (1, 1):
                    last = row + spans[0] - 1, column + spans[1] - 1
                    annotations.merges.append(((row, column), last))
                column += width
            row += height
            element.clear()


def parse_address(address: str) -> Position:
    letters = address.rstrip("0123456789")
    column = reduce(lambda total, letter: 26 * total + ord(letter) - ord("A") + 1, letters, 0)
    return int(address[len(letters) :]) - 1, column - 1


if __name__ == "__main__":
    for resource_id, limit in RESOURCE_LIMITS.items():
        # A lower limit is already in force, or the system does not support this one.
        with suppress(ValueError, OSError):
            resource.setrlimit(resource_id, (limit, limit))
    try:
        main(*json.loads(sys.argv[1]))
    except PasswordError:
        sys.exit(os.EX_NOPERM)
    except MemoryError:
        os.abort()
