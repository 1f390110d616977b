"""The table within a sheet: its header, its columns' roles, and the diagnostics about its cells."""

import re
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from enum import Enum, auto
from functools import cache, cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy
from numpy.typing import NDArray

from ratings.exceptions import UserError
from ratings.spreadsheets.diagnostics import Ambiguity, AmbiguousInputError, Diagnostic, Resolution
from ratings.spreadsheets.options import ColumnRole, ImportOptions, Layout, parse_row_ranges
from ratings.spreadsheets.parsing.cell_values import CellParser, CellType
from ratings.spreadsheets.parsing.header_vocabulary import HeaderLabel, classify_header
from ratings.spreadsheets.readers.sheet import Sheet, get_column_letter
from ratings.utils import names
from ratings.utils.quoting import MAX_REPORTED_EXAMPLES, quote_text

if TYPE_CHECKING:
    from django_stubs_ext import StrOrPromise

MAX_TITLE_ROW_COUNT = 30
SAMPLE_ROW_COUNT = 200
# A grid can have a column for each person. Only this many are searched for labels.
MAX_SEARCHED_COLUMN_COUNT = 500

# Reasons for a role, shown in the preview.
BY_OPTION = gettext_lazy("As you chose")
BY_HEADER = gettext_lazy("From its header")
BY_VALUES = gettext_lazy("From its values")
BY_POSITION = gettext_lazy("From its position")
UNUSED = gettext_lazy("No role was recognised")

# Receives a role and some names, and returns a mask of those that the site has.
type NamePredicate = Callable[[str, Sequence[str]], NDArray[np.bool_]]


class ColumnType(Enum):
    """The most frequent type among a column's cells."""

    EMPTY = auto()
    TEXT = auto()
    CONTACTS = auto()
    DATES = auto()
    NUMBERS = auto()
    SCORES = auto()


NUMERIC_TYPES = ColumnType.NUMBERS, ColumnType.SCORES
_COLUMN_TYPES = {
    CellType.WORD: ColumnType.TEXT,
    CellType.CONTACT: ColumnType.CONTACTS,
    **dict.fromkeys([CellType.TIMESTAMP, CellType.DATE, CellType.PARTIAL_DATE], ColumnType.DATES),
    **dict.fromkeys([CellType.MALFORMED, CellType.OFF_SCALE], ColumnType.NUMBERS),
    **dict.fromkeys([CellType.SCORE_WORD, CellType.EXACT, CellType.ROUNDED], ColumnType.SCORES),
}


class RoleProposal(NamedTuple):
    role: str
    reason: StrOrPromise


class Table(ABC):
    """Rows and columns are zero-based indices into `sheet`.

    Parsing fills `roles` and the diagnostics. They remain valid for the preview after an error.
    """

    # None for cars, and for ratings until their roles are known.
    layout: Layout | None = None

    def __init__(self, sheet: Sheet, options: ImportOptions, is_known: NamePredicate) -> None:
        self.sheet, self.options, self.is_known = sheet, options, is_known
        self.parser = CellParser(sheet.texts, options)
        self.notes: dict[str, Diagnostic] = {}
        self.errors: dict[str, Diagnostic] = {}
        self.ambiguities: list[Ambiguity] = []
        self.hints: list[str] = []
        self.flagged_cells: list[tuple[int, int]] = []
        # The rows that have imported cells, if they are fewer than `body_rows`.
        self.used_rows: NDArray[Any] | None = None
        self.get_type = cache(self._infer_type)
        is_included = np.ones(len(sheet.codes), bool)
        for rows in parse_row_ranges(options.ignore_rows):
            is_included[rows] = False
        is_filled = np.asarray(sheet.codes.any(axis=1))
        self.ignored_rows = np.flatnonzero(is_filled & ~is_included)
        filled_rows = np.flatnonzero(is_filled & is_included).astype(np.int32)
        if not len(filled_rows):
            raise UserError(_("The file is empty. Choose another."), code="empty_file")

        first_rows = [sheet.get_texts(row) for row in filled_rows[:MAX_TITLE_ROW_COUNT]]
        index, self.headers = self.locate_header(first_rows)
        # Qualtrics adds a row of JSON under the header.
        has_json = any(cell[:2] == '{"' for row in first_rows[index + 1 :][:1] for cell in row)
        self.header_row, self.has_header = int(filled_rows[index]), True
        self.title_rows = np.delete(filled_rows[: index + 1 + has_json], index)
        self.body_rows = filled_rows[index + 1 + has_json :]
        self.note_rows("title", _("Titles, left out"), self.title_rows)
        self.note_rows("ignored_row", _("Rows left out as asked"), self.ignored_rows)

        self.explicit_roles = {
            column: role
            for reference, role in options.role_assignments
            for column in self.resolve_reference(reference)
        }
        is_used = np.asarray(sheet.codes[self.body_rows].any(axis=0)) | np.array(self.headers, bool)
        self.roles = dict.fromkeys(np.flatnonzero(is_used).tolist(), RoleProposal("ignore", UNUSED))
        ignored = self.get_explicit_columns(ColumnRole.IGNORE)
        self.columns: list[int] = sorted(self.roles.keys() - ignored)
        self.searched_columns = self.columns[:MAX_SEARCHED_COLUMN_COUNT]
        self.roles |= {
            key: RoleProposal(role, BY_OPTION) for key, role in self.explicit_roles.items()
        }
        self.note_cells("ignored_column", _("Columns left out as asked"), self.header_row, ignored)

    @abstractmethod
    def locate_header(self, rows: list[list[str]]) -> tuple[int, list[str]]:
        """Return the header's index in `rows`, the first non-empty rows, and its cells."""

    @abstractmethod
    def propose_roles(self) -> None:
        """Set `roles`, or raise `AmbiguousInputError`."""

    @cached_property
    def labels(self) -> dict[int, HeaderLabel]:
        labels = {column: classify_header(self.headers[column]) for column in self.searched_columns}
        return {column: label for column, label in labels.items() if label}

    def get_labelled_columns(self, *labels: HeaderLabel) -> list[int]:
        return [column for column, label in self.labels.items() if label in labels]

    def get_explicit_columns(self, role: str) -> list[int]:
        return sorted(column for column, value in self.explicit_roles.items() if value == role)

    def get_columns(self, role: str) -> list[int]:
        return sorted(column for column, proposal in self.roles.items() if proposal.role == role)

    def filter_by_type(self, columns: Iterable[int], *types: ColumnType) -> list[int]:
        return [column for column in columns if self.get_type(column) in types]

    def sample_column(self, column: int) -> list[str]:
        """Return the non-empty cells among the first `SAMPLE_ROW_COUNT` below the header."""
        return list(filter(None, self.sheet.get_texts(self.body_rows[:SAMPLE_ROW_COUNT], column)))

    def get_header_type(self, column: int) -> CellType:
        return self.parser.parse_text(self.headers[column]).type

    def is_row_counter(self, column: int) -> bool:
        numbers = [
            text.removesuffix(".") for text in self.sample_column(column) if text[0].isdigit()
        ]
        sequences = (list(map(str, range(start, start + len(numbers)))) for start in (0, 1))
        return bool(numbers) and numbers in sequences

    def is_kept(self, text: str) -> bool:
        return names.normalize_name(text) in map(names.normalize_name, self.options.keep)

    def assign_role(self, columns: Iterable[int], role: str, reason: StrOrPromise) -> None:
        """Set the role of those `columns` for which no option sets one."""
        for column in set(columns) - self.explicit_roles.keys():
            self.roles[column] = RoleProposal(role, reason)

    def treat_header_as_data(self) -> None:
        self.has_header, self.body_rows = False, np.insert(self.body_rows, 0, self.header_row)

    def has_referenced_header(self) -> bool:
        """Return whether an option refers to a column by its header, which proves a header."""
        references = {names.normalize_name(text) for text, _role in self.options.role_assignments}
        return bool(references.intersection(map(names.normalize_name, self.headers)))

    def format_reference(self, column: int, *, by_header: bool = False) -> str:
        """Return an option value that identifies `column`: its letter, or else its header."""
        keys, header = list(map(names.normalize_name, self.headers)), self.headers[column]
        is_usable = re.fullmatch(r"\w.{0,40}", header) and header.isprintable() and self.has_header
        if by_header and is_usable and keys.count(keys[column]) == 1:
            return header
        letter = get_column_letter(column)
        return "$" * (letter.lower() in keys) + letter

    def cite_headers(self, columns: Sequence[int]) -> str:
        return ", ".join(self.sheet.cite_cell(self.header_row, column) for column in columns[:12])

    def build_role_error(
        self, code: str, message: str, columns: Sequence[int], roles: dict[int, str], *hints: str
    ) -> AmbiguousInputError:
        """Ask about `columns`, which replace %(headers)s in `message`, and propose `roles`."""
        roles = {column: roles[column] for column in sorted(roles)[:MAX_REPORTED_EXAMPLES]}
        proposal = []
        for column, role in roles.items():
            self.roles[column] = RoleProposal(role, _("Proposed: please check"))
            value = f"{self.format_reference(column, by_header=True)}={role}"
            proposal.append(Resolution(get_column_letter(column), "column", value))
        text = message % {"headers": self.cite_headers(columns)}
        return AmbiguousInputError(text, *hints, code=code, proposal=proposal)

    def note_cells(self, code: str, text: str, rows: Any, columns: Any) -> None:
        """Report cells. `rows` and `columns` are indices, and are broadcast together."""
        self._add_diagnostic(self.notes, code, text, rows, columns)

    def note_rows(self, code: str, text: str, rows: Any) -> None:
        self.note_cells(code, text, rows, self.sheet.find_first_columns(rows))

    def reject_cells(self, code: str, text: str, rows: Any, columns: Any, *hints: str) -> None:
        if cells := self._add_diagnostic(self.errors, code, text, rows, columns):
            self.flagged_cells += cells
            self.hints = list(dict.fromkeys([*self.hints, *hints]))

    def add_ambiguity(self, ambiguity: Ambiguity, row: int, column: int) -> None:
        if len(self.ambiguities) < MAX_REPORTED_EXAMPLES:
            self.ambiguities.append(ambiguity)
            self.flagged_cells.append((row, column))

    def raise_if_unresolved(self) -> None:
        if errors := list(self.errors.values()):
            raise AmbiguousInputError(
                _("The file cannot be used until some cells are corrected."),
                *self.hints,
                code=errors[0].code,
                errors=errors,
                ambiguities=self.ambiguities,
            )
        if self.ambiguities:
            raise AmbiguousInputError.from_ambiguities(self.ambiguities)

    def _add_diagnostic(
        self, diagnostics: dict[str, Diagnostic], code: str, text: str, rows: Any, columns: Any
    ) -> list[tuple[int, int]]:
        rows, columns = np.broadcast_arrays(np.atleast_1d(rows), columns)
        first = slice(MAX_REPORTED_EXAMPLES)
        if cells := list(zip(rows[first].tolist(), columns[first].tolist(), strict=True)):
            previous = diagnostics.get(code, Diagnostic(code, text, 0, ()))
            examples = [*previous.examples, *(self.sheet.cite_cell(*cell) for cell in cells)]
            diagnostics[code] = Diagnostic(
                code, text, previous.total_count + len(rows), examples[first]
            )
        return cells

    def resolve_reference(self, reference: str) -> Sequence[int]:
        """Return the columns for a header, a letter, `$B` (always a letter) or a range `E:G`."""
        letters = {get_column_letter(column): column for column in range(len(self.headers))}
        key = names.normalize_name(reference)
        matches = [
            index for index, text in enumerate(self.headers) if names.normalize_name(text) == key
        ]
        ends = [letters.get(end, -1) for end in reference.upper().removeprefix("$").split(":")]
        if min(ends) >= 0 and (reference.startswith("$") or not matches):
            return range(min(ends), max(ends) + 1)
        if len(matches) == 1:
            return matches
        message = _("%(name)s does not name exactly one column. The first row has: %(headers)s.")
        headers = self.cite_headers(np.flatnonzero(np.array(self.headers, bool)).tolist())
        text = message % {"name": quote_text(reference), "headers": headers}
        raise AmbiguousInputError(text, code="unknown_column")

    def _infer_type(self, column: int) -> ColumnType:
        cell_types = self.parser.parse_codes(
            self.sheet.codes[self.body_rows[:SAMPLE_ROW_COUNT], column]
        )
        counts = Counter(map(_COLUMN_TYPES.get, cell_types.tolist()))
        # `max` returns the first of equals: the later type wins a tie.
        column_type = max(reversed(ColumnType), key=counts.__getitem__)
        return column_type if counts[column_type] else ColumnType.EMPTY
