"""The import preview's excerpt of a sheet, and its controls."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from django.utils.translation import gettext as _

from ratings.admin.forms.imports import AUTOMATIC, OptionsForm
from ratings.spreadsheets.diagnostics import Ambiguity, AmbiguousInputError, Resolution
from ratings.spreadsheets.importer.pipeline import Importer
from ratings.spreadsheets.options import REPEATABLE_OPTIONS, ColumnRole, Layout, SameName
from ratings.spreadsheets.parsing.table import Table
from ratings.spreadsheets.readers.sheet import get_column_letter
from ratings.utils.quoting import quote_text, shorten_text

FIRST_ROW_COUNT, FIRST_COLUMN_COUNT, LAST_COUNT = 100, 40, 5


class ColumnMenu(NamedTuple):
    letter: str
    role: str
    reason: object
    # Each (value, label, is selected). The empty value leaves the role to the proposal.
    choices: list[tuple[str, str, bool]]


class PreviewRow(NamedTuple):
    number: str
    is_ignored: bool
    # Each (text, CSS class).
    cells: list[tuple[str, str]]


def build_preview_context(
    importer: Importer[Any, Any], form: OptionsForm, error: AmbiguousInputError | None
) -> dict[str, Any]:
    """Also removes the fields of `form` that do not apply to this file."""
    table, columns, rows = importer.table, [], []
    proposed = {resolution.text for resolution in error.proposal} if error else set()
    if table:
        row_indices = _select_indices(
            np.flatnonzero(table.sheet.codes.any(axis=1)), FIRST_ROW_COUNT, table, 0
        )
        column_indices = _select_indices(
            np.array(sorted(table.roles)), FIRST_COLUMN_COUNT, table, 1
        )
        columns = [
            _build_menu(table, column, importer.roles, form, proposed) for column in column_indices
        ]
        rows = _build_rows(table, row_indices, column_indices)
    sheet_names = table.sheet.format.sheet_names if table else []
    form.fields["sheet"].widget.choices = [
        AUTOMATIC,
        *((name, name) for name in sheet_names or filter(None, [form["sheet"].value()])),
    ]
    is_applicable = {
        "sheet": len(sheet_names) > 1,
        "encoding": not sheet_names,
        "forget": importer.profile,
        "no_header": table and table.layout in (None, Layout.LIST),
        **dict.fromkeys(["layout", "out_of", "offset"], table and "rating" in importer.roles),
    }
    controlled = {
        *(value for menu in columns for value, _label, _is_selected in menu.choices),
        *(row.number for row in rows),
    }
    return {
        "columns": columns,
        "rows": rows,
        "is_asking_for_roles": bool(error and (error.proposal or error.code == "no_names")),
        "proposal": [
            f"{table.cite_headers([column])} → {ColumnRole(table.roles[column].role).label}"
            for column in (table.roles if table else ())
            if table and get_column_letter(column) in proposed
        ],
        "row_count": table and int(table.sheet.codes.any(axis=1).sum()),
        "column_count": table and len(table.roles),
        "ambiguities": [
            _use_column_letters(table, ambiguity)
            for ambiguity in (error.ambiguities if error else ())
        ],
        "corrections": [
            field
            for field in form
            if field.name in is_applicable and (is_applicable[field.name] or field.value())
        ],
        # The answers that have no control in the excerpt.
        "answers": [
            Resolution(_describe_answer(option, value), option, value)
            for option in REPEATABLE_OPTIONS
            for value in form[option].value() or ()
            if option not in ("column", "ignore_rows") or value not in controlled
        ],
    }


def _select_indices(indices: Any, first_count: int, table: Table, axis: int) -> list[int]:
    """Return the first and the last `indices`, and those of the flagged cells on `axis`."""
    flagged = [cell[axis] for cell in table.flagged_cells[: first_count // 2]]
    return sorted({*indices[:first_count].tolist(), *indices[-LAST_COUNT:].tolist(), *flagged})


def _build_menu(
    table: Table, column: int, roles: Sequence[str], form: OptionsForm, proposed: set[str]
) -> ColumnMenu:
    letter, (role, reason) = get_column_letter(column), table.roles.get(column, ("ignore", ""))
    is_explicit = letter in proposed or f"${letter}={role}" in (form["column"].value() or ())
    choices = [
        (f"${letter}={value}", str(ColumnRole(value).label), is_explicit and value == role)
        for value in roles
    ]
    return ColumnMenu(
        letter,
        role,
        reason,
        [("", str(AUTOMATIC[1] if is_explicit else ColumnRole(role).label), False), *choices],
    )


def _build_rows(table: Table, rows: list[int], columns: list[int]) -> list[PreviewRow]:
    used_rows = set(
        np.intersect1d(
            table.body_rows if table.used_rows is None else table.used_rows, rows
        ).tolist()
    )
    ignored_rows = set(np.intersect1d(table.ignored_rows, rows).tolist())
    flagged = set(table.flagged_cells)
    header_roles = {Layout.PEOPLE_IN_ROWS: "car", Layout.PEOPLE_IN_COLUMNS: "person", None: "label"}

    def get_css_class(row: int, column: int) -> str:
        role = table.roles[column].role if column in table.roles else "ignore"
        if (row, column) in flagged:
            return "flagged"
        if table.has_header and row == table.header_row and role != "ignore":
            return header_roles.get(table.layout, "label") if role == "rating" else "label"
        return (role if row in used_rows else "ignore") if table.sheet.codes[row, column] else ""

    return [
        PreviewRow(
            str(row + 1),
            row in ignored_rows,
            [
                (shorten_text(table.sheet.get_text(row, column)), get_css_class(row, column))
                for column in columns
            ],
        )
        for row in rows
    ]


def _use_column_letters(table: Table | None, ambiguity: Ambiguity) -> Ambiguity:
    """Spell answers about columns as the menus do, so that the menus then show them."""
    resolutions = []
    for text, option, value in ambiguity.resolutions:
        if table and option == "column":
            reference, _sign, role = value.rpartition("=")
            value = f"${get_column_letter(table.resolve_reference(reference)[0])}={role}"
        resolutions.append(Resolution(text, option, value))
    return ambiguity._replace(resolutions=resolutions)


def _describe_answer(option: str, value: str) -> str:
    name, _sign, answer = value.rpartition("=")
    labels = (
        dict([*SameName.choices, *ColumnRole.choices]) if option in ("same_name", "column") else {}
    )
    return {
        "ignore": _("Leave out column %(letter)s")
        % {"letter": shorten_text(value.removeprefix("$"))},
        "ignore_rows": _("Leave out rows %(numbers)s") % {"numbers": shorten_text(value)},
        "keep": _("Import %(name)s") % {"name": quote_text(value)},
    }.get(
        option,
        f"{quote_text(name)} → {labels.get(answer) or shorten_text(answer) or _('Not rated')}",
    )
