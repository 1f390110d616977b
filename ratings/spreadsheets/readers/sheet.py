"""A dictionary-encoded sheet: each distinct text is stored, and later parsed, once."""

import csv
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from string import ascii_uppercase
from typing import Any

import numpy as np
from django.utils.translation import gettext as _
from numpy.typing import NDArray

from ratings.constants import MAX_EXCEL_ROW_COUNT
from ratings.exceptions import UserError
from ratings.spreadsheets.options import ImportLimits
from ratings.utils.quoting import format_count, quote_text

# The text of a cell whose formula was saved without a value.
UNCALCULATED_FORMULA = "#FORMULA!"
# Small batches are freed before the garbage collector traverses them.
MAX_BATCH_ROW_COUNT, MAX_BATCH_CELL_COUNT = 256, 100_000


@dataclass(frozen=True)
class SheetFormat:
    encoding: str = ""
    delimiter: str = ""
    # Columns are aligned with runs of spaces, so an empty cell cannot be detected.
    is_aligned: bool = False
    sheet_names: Sequence[str] = ()
    # The worksheet that was read, and those that continue it past Excel's last row.
    selected_sheet_names: Sequence[str] = ()
    # The rows in which a merged cell spans several columns.
    merged_rows: Sequence[int] = ()
    # XLS and XLSB: number formats are unavailable, so 80% is read as 0.8.
    hides_percentages: bool = False


@dataclass(frozen=True)
class Sheet:
    texts: list[str]
    # Shape (rows, columns): each cell's index in `texts`, which is 0 for an empty cell.
    codes: NDArray[np.int32]
    format: SheetFormat

    def get_text(self, row: int, column: int) -> str:
        return self.texts[int(self.codes[row, column])]

    def get_texts(self, rows: Any, columns: Any = slice(None)) -> list[str]:
        """Return one row, or part of one column. `rows` and `columns` are NumPy indices."""
        return [self.texts[code] for code in self.codes[rows, columns].tolist()]

    def find_first_columns(self, rows: Any) -> NDArray[Any]:
        """Return the first non-empty column of each of `rows`."""
        return np.asarray((self.codes[rows] != 0).argmax(axis=-1))

    def cite_cell(self, row: int, column: int) -> str:
        """Return the cell's address and text, such as B2 “Kia”."""
        prefix, number, text = "", row + 1, self.get_text(row, column)
        if row >= MAX_EXCEL_ROW_COUNT and len(self.format.selected_sheet_names) > 1:
            index, offset = divmod(row - 1, MAX_EXCEL_ROW_COUNT - 1)
            prefix, number = quote_text(self.format.selected_sheet_names[index]) + "!", offset + 2
        return f"{prefix}{get_column_letter(column)}{number} {text and quote_text(text)}".strip()


class _Encoder(dict[str, int]):
    def __init__(self) -> None:
        self.texts = [""]

    def __missing__(self, cell: str) -> int:
        self[cell] = code = len(self.texts) if (text := cell.strip()) else 0
        if code:
            self.texts.append(text)
        return code


def build_sheet(
    rows: Iterable[list[str]],
    sheet_format: SheetFormat,
    limits: ImportLimits,
    on_batch: Callable[[], None] = lambda: None,
) -> Sheet:
    encoder, iterator = _Encoder(), iter(rows)
    blocks: list[tuple[int, NDArray[np.int32]]] = []
    height, width, row_count, batch_size = 0, 0, 0, 8
    while batch := _read_batch(iterator, batch_size, row_count):
        lengths = np.fromiter(map(len, batch), np.int64, len(batch))
        max_length = int(lengths.max())
        batch_size = min(MAX_BATCH_ROW_COUNT, 1 + MAX_BATCH_CELL_COUNT // (1 + max_length))
        check_cell_count(len(batch) * max_length, limits)
        block = np.zeros((len(batch), max_length), np.int32)
        codes = map(encoder.__getitem__, chain.from_iterable(batch))
        block[np.arange(max_length) < lengths[:, None]] = np.fromiter(codes, np.int32)
        filled_rows, filled_columns = block.nonzero()
        if len(filled_rows):
            block = block[: filled_rows[-1] + 1, : filled_columns.max() + 1].copy()
            blocks.append((row_count, block))
            height, width = row_count + len(block), max(width, block.shape[1])
        row_count += len(batch)
        if not len(blocks) % 64:
            on_batch()
        check_cell_count(max(row_count, height * width), limits)
        if len(encoder) > limits.distinct_cell_count:
            message = _(
                "The file has more than %(limit)s different values. Delete the columns that are "
                "not needed, or split it."
            )
            limit = format_count(limits.distinct_cell_count)
            raise UserError(message % {"limit": limit}, code="too_many_values")
    if not blocks:
        raise UserError(_("The file is empty. Choose another."), code="empty_file")
    cells = np.zeros((height, width), np.int32)
    for start, block in blocks:
        cells[start : start + len(block), : block.shape[1]] = block
    return Sheet(encoder.texts, cells, sheet_format)


def check_cell_count(cell_count: int, limits: ImportLimits) -> None:
    if cell_count > limits.cell_count:
        message = _(
            "The table spans more than %(limit)s cells. Delete any stray cell far from the rest, "
            "or split the file."
        )
        raise UserError(message % {"limit": format_count(limits.cell_count)}, code="too_many_cells")


def get_column_letter(column: int) -> str:
    quotient, remainder = divmod(column, 26)
    return (get_column_letter(quotient - 1) if quotient else "") + ascii_uppercase[remainder]


def _read_batch(rows: Iterable[list[str]], size: int, start: int) -> list[list[str]]:
    """Return the next `size` rows. `start` is the number of rows read so far."""
    batch: list[list[str]] = []
    try:
        batch.extend(islice(rows, size))
    except csv.Error:
        message = _(
            "Row %(row)d has a quotation mark out of place, or a cell that is far too long. "
            "Correct it, or save the file as XLSX."
        )
        raise UserError(message % {"row": start + len(batch) + 1}, code="invalid_csv") from None
    return batch
