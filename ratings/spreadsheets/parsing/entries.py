"""The non-empty cells in the rating columns, in coordinate format, with their people and cars."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple, Self

import numpy as np
from django.utils.translation import gettext as _
from numpy.typing import NDArray

from ratings.spreadsheets.options import Layout
from ratings.spreadsheets.parsing.cell_values import CellType
from ratings.spreadsheets.parsing.header_vocabulary import is_aggregate_label
from ratings.spreadsheets.parsing.layout import RatingTable
from ratings.spreadsheets.parsing.surveys import extract_subjects
from ratings.spreadsheets.readers.sheet import Sheet
from ratings.utils import names


class Axis(NamedTuple):
    """The people or the cars. A series is the entries of one name: in a grid, a row or a column."""

    role: str
    # For each series: its name, and the cell that holds the name.
    names: list[str]
    rows: NDArray[Any]
    columns: NDArray[Any]
    # For each entry: its series.
    series_indices: NDArray[Any]
    # The names are in the header, and so each series is a column.
    is_header: bool = False

    def count_entries(self, mask: NDArray[Any] | slice = slice(None)) -> NDArray[Any]:
        """Return, for each series, the number of its entries that `mask` selects."""
        return np.bincount(self.series_indices[mask], minlength=len(self.names))


class Entries(NamedTuple):
    """Parallel arrays, in row-major order."""

    rows: NDArray[Any]
    columns: NDArray[Any]
    codes: NDArray[Any]
    types: NDArray[Any]
    axes: dict[str, Axis]

    @property
    def is_score(self) -> NDArray[np.bool_]:
        return self.types >= CellType.EXACT

    def select_entries(self, mask: NDArray[Any]) -> Self:
        if mask.all():
            return self
        axes = {
            role: axis._replace(series_indices=axis.series_indices[mask])
            for role, axis in self.axes.items()
        }
        return type(self)(
            self.rows[mask], self.columns[mask], self.codes[mask], self.types[mask], axes
        )


def extract_entries(table: RatingTable) -> Entries:
    name_columns = [*table.get_columns("person"), *table.get_columns("car")]
    if table.has_header:
        _reject_overflow(table, name_columns)
        _drop_repeated_headers(table, name_columns[0])
    if table.layout == Layout.LIST:
        return _extract_list(table)
    return _extract_grid(
        table, *(("person", "car") if table.layout == Layout.PEOPLE_IN_ROWS else ("car", "person"))
    )


def join_columns(sheet: Sheet, rows: NDArray[Any], columns: Iterable[int]) -> list[str]:
    parts = zip(*(sheet.get_texts(rows, column) for column in columns), strict=True)
    return [names.normalize_whitespace(" ".join(words)) for words in parts]


def _reject_overflow(table: RatingTable, name_columns: list[int]) -> None:
    """Reject cells beyond the last header, and rows of an aligned grid that stop short of it."""
    codes, rows, is_list = table.sheet.codes, table.body_rows, table.layout == Layout.LIST
    used = [*name_columns, *(table.get_columns("rating") if is_list else ())]
    last_column = max([*np.flatnonzero(np.array(table.headers, bool)).tolist(), *used])
    overflow = np.array([column for column in table.columns if column > last_column], int)
    row_indices, column_indices = codes[np.ix_(rows, overflow)].nonzero()
    message = _(
        "Beyond the last header. Add a header, clear the cell, or put a decimal comma in quotes"
    )
    table.reject_cells(
        "beyond_header", message, rows[row_indices], overflow[column_indices], "ignore"
    )
    table.assign_role(overflow.tolist(), "ignore", _("It has no header"))
    if table.sheet.format.is_aligned and not is_list:
        message = _(
            "Spaces do not show where this row's cells are. Put names that hold spaces in quotes, "
            "and a dash in each empty cell"
        )
        table.reject_cells(
            "misaligned_row", message, rows[codes[rows, last_column] == 0], last_column
        )


def _drop_repeated_headers(table: RatingTable, column: int) -> None:
    sheet = table.sheet
    header = list(map(str.lower, sheet.get_texts(table.header_row)))
    codes = [code for code, text in enumerate(sheet.texts) if text.lower() == header[column]]
    candidates = table.body_rows[np.isin(sheet.codes[table.body_rows, column], codes)].tolist()
    rows = [row for row in candidates if list(map(str.lower, sheet.get_texts(row))) == header]
    table.note_cells("repeated_header", _("Repeated headers, left out"), rows, column)
    table.body_rows = table.body_rows[~np.isin(table.body_rows, rows)]


def _extract_list(table: RatingTable) -> Entries:
    sheet, rows, [column] = table.sheet, table.body_rows, table.get_columns("rating")
    unused = sorted(set(table.get_columns("ignore")).intersection(table.columns))
    table.note_cells("unused_column", _("Other columns, left out"), table.header_row, unused)
    if not table.has_header and column + 1 in unused:
        _reject_split_cells(table, column + 1)
    codes = sheet.codes[rows, column]
    table.note_rows("unrated_row", _("Rows without a rating"), rows[codes == 0])
    rows, codes = rows[codes != 0], codes[codes != 0]
    axes = {
        role: _group_rows(role, sheet, rows, table.get_columns(role)) for role in ("person", "car")
    }
    columns = np.broadcast_to(np.int32(column), len(rows))
    return Entries(rows, columns, codes, table.parser.parse_codes(codes), axes)


def _extract_grid(table: RatingTable, row_role: str, column_role: str) -> Entries:
    sheet, rows, name_columns = table.sheet, table.body_rows, table.get_columns(row_role)
    columns = np.array(table.get_columns("rating"), np.int32)
    block = sheet.codes[np.ix_(rows, columns)]
    table.note_rows("unrated_row", _("Rows without a rating"), rows[~block.any(axis=1)])
    message, empty_columns = _("Columns without ratings, left out"), columns[~block.any(axis=0)]
    table.note_cells("unrated_column", message, table.header_row, empty_columns)
    table.assign_role(empty_columns.tolist(), "ignore", message)
    row_names = join_columns(sheet, rows, name_columns)
    subjects = extract_subjects(row_names, is_survey=False) if row_role == "car" else row_names
    # A total may be labelled in an earlier column, such as that of the row numbers.
    row_names = [
        subject
        or name
        or next(filter(is_aggregate_label, sheet.get_texts(row)[: name_columns[0]]), "")
        for subject, name, row in zip(subjects, row_names, rows.tolist(), strict=True)
    ]
    headers = [table.subjects.get(column, table.headers[column]) for column in columns.tolist()]
    row_indices, column_indices = block.nonzero()
    axes = {
        row_role: Axis(row_role, row_names, rows, np.full(len(rows), name_columns[0]), row_indices),
        column_role: Axis(
            column_role,
            list(map(names.normalize_whitespace, headers)),
            np.full(len(columns), table.header_row),
            columns,
            column_indices,
            is_header=True,
        ),
    }
    codes = block[row_indices, column_indices]
    return Entries(
        rows[row_indices], columns[column_indices], codes, table.parser.parse_codes(codes), axes
    )


def _reject_split_cells(table: RatingTable, column: int) -> None:
    """Without a header, only shorter rows reveal that "4,5" or "Mazda 3" was split in two."""
    rows, delimiter = table.body_rows, table.sheet.format.delimiter
    codes = table.sheet.codes[rows, column]
    texts = (table.sheet.texts[code] for code in codes[codes != 0])
    if delimiter == " " and not codes.all():
        message = _("Perhaps the rating, after a name that holds a space. Put the name in quotes")
        is_score = table.parser.parse_codes(codes) >= CellType.EXACT
        table.reject_cells("split_name", message, rows[is_score], column, "ignore")
    elif (
        delimiter == ","
        and not codes.all()
        and all(text.isdigit() and not text[2:] for text in texts)
    ):
        message = _("Perhaps the end of a rating. Put a decimal comma in quotes, or use a point")
        table.reject_cells("split_score", message, rows[codes != 0], column, "ignore")


def _group_rows(role: str, sheet: Sheet, rows: NDArray[Any], columns: Sequence[int]) -> Axis:
    """Make one series for each distinct name in `columns`, in order of first occurrence."""
    groups: NDArray[Any] = np.zeros(len(rows), np.int32)
    for column in columns:
        keys = groups.astype(np.int64) * len(sheet.texts) + sheet.codes[rows, column]
        _keys, first_indices, groups = np.unique(keys, return_index=True, return_inverse=True)
    order = first_indices.argsort()
    first_rows = rows[first_indices[order]]
    series_names = join_columns(sheet, first_rows, columns)
    series_indices = order.argsort().astype(np.int32)[groups]
    return Axis(
        role, series_names, first_rows, np.full(len(first_rows), columns[0]), series_indices
    )
