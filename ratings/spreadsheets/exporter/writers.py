"""Writes a header and rows as CSV or XLSX. No text becomes a formula."""

import csv
import io
import re
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import nullcontext
from functools import lru_cache
from itertools import batched, chain, islice
from pathlib import Path
from typing import IO, Any

from django.core.management.base import OutputWrapper
from django.http import FileResponse, StreamingHttpResponse
from django.utils.http import content_disposition_header
from django.utils.translation import gettext as _

from ratings.constants import MAX_EXCEL_ROW_COUNT
from ratings.exceptions import UserError
from ratings.utils.csv_escaping import escape_formulas
from ratings.utils.filesystem import write_atomically

# Each cell is text, a number, or None if it is empty.
type Rows = Iterable[Sequence[Any]]

XLSX_CONTENT_TYPE = "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"
CHUNK_ROW_COUNT = 500
TEXT_WIDTH, NUMBER_WIDTH = 28, 12
# XlsxWriter copies "<r>…" as markup, and does not escape overlapping sequences such as
# "_x0041_x0042_". Splitting the text into runs at these positions prevents both.
_RUN_BOUNDARY = re.compile("(?<=^<)(?=r>)|(?<=_)(?=x[0-9A-Fa-f]{4}_)")


def write_csv(stream: OutputWrapper | IO[str], header: Sequence[str], rows: Rows) -> None:
    for chunk in _generate_csv_chunks(header, rows):
        stream.write(chunk)


def write_file(path: Path, header: Sequence[str], rows: Rows) -> None:
    """Write XLSX or CSV, by the extension of `path`. A failure leaves an existing file intact."""
    if path.suffix.lower() in (".xls", ".ods"):
        message = _("The format %(extension)s cannot be written. Use .xlsx or .csv.")
        raise UserError(message % {"extension": path.suffix}, code="unsupported_format")
    if not (directory := path.resolve().parent).is_dir() and not path.exists():
        message = _("The directory %(directory)s does not exist.")
        raise UserError(message % {"directory": directory}, code="missing_directory")
    # A pipe or a device cannot be replaced.
    is_stream = path.exists() and not path.is_file()
    mode = path.stat().st_mode if path.exists() else 0o644
    with (
        nullcontext(path)
        if is_stream
        else write_atomically(path.resolve(), mode & 0o777) as target,
        target.open("wb") as file,
    ):
        if path.suffix.lower() == ".xlsx":
            _write_xlsx(file, header, rows)
        else:
            file.writelines(chunk.encode() for chunk in _generate_csv_chunks(header, rows))


def build_download_response(
    filename: str, header: Sequence[str], rows: Rows
) -> StreamingHttpResponse:
    """Send XLSX or CSV, by the extension of `filename`."""
    if filename.endswith(".xlsx"):
        file = tempfile.TemporaryFile()  # noqa: SIM115 (the response closes it)
        _write_xlsx(file, header, rows)
        file.seek(0)
        return FileResponse(
            file, as_attachment=True, filename=filename, content_type=XLSX_CONTENT_TYPE
        )
    return StreamingHttpResponse(
        # Excel detects UTF-8 only by a byte-order mark.
        chain(["\ufeff"], _generate_csv_chunks(header, rows)),
        content_type="text/csv; charset=utf-8",
        headers={"Content-Disposition": content_disposition_header(True, filename)},
    )


def _generate_csv_chunks(header: Sequence[str], rows: Rows) -> Iterator[str]:
    escape_text = lru_cache(4096)(escape_formulas)
    for batch in batched(chain([header], rows), CHUNK_ROW_COUNT, strict=False):
        csv.writer(chunk := io.StringIO(), lineterminator="\n").writerows(
            [
                [escape_text(cell) if isinstance(cell, str) else cell for cell in row]
                for row in batch
            ]
        )
        yield chunk.getvalue()


def _write_xlsx(file: IO[bytes], header: Sequence[str], rows: Rows) -> None:
    """Rows past Excel's last continue on further worksheets, which the import concatenates."""
    from xlsxwriter import Workbook
    from xlsxwriter.exceptions import FileCreateError

    iterator, split_runs = iter(rows), lru_cache(4096)(_RUN_BOUNDARY.split)
    with tempfile.TemporaryDirectory() as directory:
        book = Workbook(file, {"constant_memory": True, "tmpdir": directory, "use_zip64": True})
        bold, regular = book.add_format({"bold": True}), book.add_format()
        while (first := list(islice(iterator, 1))) or not book.worksheets():
            sheet = book.add_worksheet()
            sheet.freeze_panes(1, 0)
            sheet.set_row(0, None, bold)
            for column, cell in enumerate(first[0] if first else header):
                sheet.set_column(column, column, TEXT_WIDTH if type(cell) is str else NUMBER_WIDTH)
            for index, row in enumerate(
                islice(chain([header], first, iterator), MAX_EXCEL_ROW_COUNT)
            ):
                for column, cell in enumerate(row):
                    if not isinstance(cell, str):
                        if cell is not None:
                            sheet.write_number(index, column, cell)
                    elif len(runs := split_runs(cell)) > 1:
                        sheet.write_rich_string(index, column, runs[0], regular, *runs[1:])
                    else:
                        sheet.write_string(index, column, cell)
        try:
            book.close()
        except FileCreateError as error:
            raise OSError(str(error)) from error
