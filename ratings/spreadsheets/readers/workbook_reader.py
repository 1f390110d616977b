"""Reads one worksheet through the subprocess in `workbook_worker`."""

import csv
import io
import json
import os
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

from django.utils.translation import gettext as _

from ratings.constants import MAX_EXCEL_ROW_COUNT
from ratings.exceptions import UserError
from ratings.spreadsheets.diagnostics import Ambiguity, AmbiguousInputError, Resolution
from ratings.spreadsheets.options import ImportLimits
from ratings.spreadsheets.readers.sheet import UNCALCULATED_FORMULA, Sheet, SheetFormat, build_sheet
from ratings.utils.quoting import quote_text


def read_workbook(path: Path, sheet_name: str, limits: ImportLimits, *, is_numeric: bool) -> Sheet:
    arguments = [str(path), sheet_name, is_numeric, MAX_EXCEL_ROW_COUNT, UNCALCULATED_FORMULA]
    with subprocess.Popen(
        [
            sys.executable,
            "-P",
            Path(__file__).with_name("workbook_worker.py"),
            json.dumps(arguments),
        ],
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        env=os.environ | {"PYTHONIOENCODING": "utf-8:replace", "PYTHONUNBUFFERED": ""},
    ) as process:
        try:
            lines = _read_output(process)
            sheet_format = SheetFormat(**json.loads(next(lines)))
            if not sheet_format.selected_sheet_names:
                raise _build_sheet_error(sheet_name, sheet_format)
            return build_sheet(csv.reader(lines), sheet_format, limits)
        finally:
            process.kill()


def build_damage_error() -> UserError:
    message = _("The file is damaged, or is not a spreadsheet. Save it as CSV, XLSX, XLS or ODS.")
    return UserError(message, code="damaged_file")


def _read_output(process: subprocess.Popen[bytes]) -> Iterator[str]:
    """Yield the lines, then raise if `process` failed, so that no partial sheet is imported."""
    assert process.stdout
    with io.TextIOWrapper(process.stdout, "utf-8", "replace", newline="") as stream:
        yield from stream
    if (exit_code := process.wait()) == os.EX_NOPERM:
        message = _("The workbook has a password. Save a copy without one.")
        raise UserError(message, code="encrypted_workbook")
    if exit_code < 0:
        message = _(
            "The workbook is too large to open. Delete any stray cell far from the rest, "
            "or save the sheet as CSV."
        )
        raise UserError(message, code="workbook_too_large")
    if exit_code:
        raise build_damage_error()


def _build_sheet_error(requested_name: str, sheet_format: SheetFormat) -> AmbiguousInputError:
    text = _("Which sheet holds the table?")
    if requested_name:
        text = _("The workbook has no sheet %(name)s.") % {"name": quote_text(requested_name)}
    resolutions = [Resolution(quote_text(name), "sheet", name) for name in sheet_format.sheet_names]
    return AmbiguousInputError.from_ambiguities([Ambiguity("sheet", text, resolutions)])
