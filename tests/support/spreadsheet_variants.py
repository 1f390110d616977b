"""Rows of cells, saved in every supported way."""

import csv
import io

import openpyxl
import xlwt
from odf import opendocument, table, text


def serialize_csv(rows, separator=",", decimal_mark=".", newline="\n", quoting=csv.QUOTE_MINIMAL):
    cells = [
        [
            f"{cell:g}".replace(".", decimal_mark) if isinstance(cell, float) else cell
            for cell in row
        ]
        for row in rows
    ]
    output = io.StringIO()
    writer = csv.writer(output, delimiter=separator, lineterminator=newline, quoting=quoting)
    writer.writerows(cells)
    return output.getvalue()


def serialize_xlsx(rows, hidden=(), **more_sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, cells in {"First": rows, **more_sheets}.items():
        sheet = book.create_sheet(name)
        sheet.sheet_state = "hidden" if name in hidden else "visible"
        for row in cells:
            sheet.append(row)
    return _save_workbook(book)


def serialize_xls(rows):
    book = xlwt.Workbook()
    sheet = book.add_sheet("First")
    for number, row in enumerate(rows):
        for column, cell in enumerate(row):
            if cell is not None:
                sheet.write(number, column, cell)
    return _save_workbook(book)


def serialize_ods(rows):
    book, sheet = opendocument.OpenDocumentSpreadsheet(), table.Table(name="First")
    book.spreadsheet.addElement(sheet)
    for row in rows:
        sheet.addElement(line := table.TableRow())
        for cell in row or [None]:
            line.addElement(_build_ods_cell(cell))
    return _save_workbook(book)


WORKBOOK_SERIALIZERS = [serialize_xlsx, serialize_xls, serialize_ods]


def _build_ods_cell(value):
    if value is None:
        return table.TableCell()
    if not isinstance(value, str):
        return table.TableCell(valuetype="float", value=value)
    cell = table.TableCell(valuetype="string")
    cell.addElement(text.P(text=value))
    return cell


def _save_workbook(book):
    output = io.BytesIO()
    book.save(output)
    return output.getvalue()
