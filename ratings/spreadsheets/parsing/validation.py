"""Rejects the scores and names that cannot be used, and asks about words and the scale."""

import re
from decimal import Decimal
from typing import Any

import numpy as np
from django.core.exceptions import ValidationError
from django.utils.translation import gettext as _
from numpy.typing import NDArray

from ratings.spreadsheets.diagnostics import Ambiguity, Resolution
from ratings.spreadsheets.options import Layout
from ratings.spreadsheets.parsing.cell_values import DATE_TYPES, EMAIL_PATTERN, WORD_TYPES, CellType
from ratings.spreadsheets.parsing.entries import Axis, Entries
from ratings.spreadsheets.parsing.layout import RatingTable
from ratings.spreadsheets.parsing.table import Table
from ratings.spreadsheets.readers.sheet import UNCALCULATED_FORMULA
from ratings.utils import names
from ratings.utils.formatting import format_decimal
from ratings.utils.quoting import MAX_REPORTED_EXAMPLES

COMMON_SCALES = 10, 20, 100
# A scale is proposed only if this share of the numbers is in its upper half. Fewer are typos.
MIN_UPPER_HALF_SHARE = 0.15

_DECLARED_SCALE = re.compile(r"\b(?:[01] ?(?:-|–|to|до) ?|out of |из )(10|20|100)\b", re.IGNORECASE)


def validate_entries(table: RatingTable, entries: Entries) -> None:
    _validate_values(table, entries)
    _validate_scale(table, entries)
    _ask_about_words(table, entries)
    for axis in entries.axes.values():
        _validate_names(table, entries, axis)
    table.raise_if_unresolved()


def is_valid_name(name: str) -> bool:
    try:
        names.validate_name(name)
    except ValidationError:
        return False
    return len(name) <= names.MAX_NAME_LENGTH and name != UNCALCULATED_FORMULA


def reject_names(table: Table, rows: Any, columns: Any, hint: str) -> None:
    message = _("A name is empty, has control characters, or is longer than %(limit)d characters")
    table.reject_cells(
        "invalid_name", message % {"limit": names.MAX_NAME_LENGTH}, rows, columns, hint
    )


def _validate_values(table: RatingTable, entries: Entries) -> None:
    def select_cells(*types: CellType, mask: NDArray[Any] | bool = True) -> tuple[Any, Any]:
        selected = np.isin(entries.types, types) & mask
        return entries.rows[selected], entries.columns[selected]

    texts, scale = table.sheet.texts, {"max": format_decimal(table.options.scale_max)}
    is_formula = entries.codes == (
        texts.index(UNCALCULATED_FORMULA) if UNCALCULATED_FORMULA in texts else -1
    )
    errors = {
        "uncalculated_formula": (
            _("A formula that was never calculated. Recalculate the workbook, and save it"),
            select_cells(CellType.MALFORMED, mask=is_formula),
        ),
        "not_a_number": (
            _("Not a plain number. Type a rating, or clear the cell"),
            select_cells(CellType.MALFORMED, CellType.CONTACT, mask=~is_formula),
        ),
        "date_as_score": (
            _("A date, perhaps made out of a rating. Format the cell as a number and retype it"),
            select_cells(*DATE_TYPES),
        ),
        "off_scale": (
            _("Not between 0 and %(max)s. Correct the cell, or the scale") % scale,
            select_cells(CellType.OFF_SCALE),
        ),
    }
    hints = ["ignore_rows"] if table.layout == Layout.LIST else ["ignore", "ignore_rows"]
    for code, (message, cells) in errors.items():
        table.reject_cells(code, message, *cells, *hints)
    cells = select_cells(CellType.NOT_RATED, CellType.NEVER_DRIVEN)
    table.note_cells("not_rated", _("Read as “not rated”"), *cells)
    table.note_cells("rounded", _("Rounded to two places"), *select_cells(CellType.ROUNDED))


def _validate_scale(table: RatingTable, entries: Entries) -> None:
    """Ask if the numbers suggest another scale than the one in force."""
    options, cell = table.options, (int(entries.rows[:1].sum()), int(entries.columns[:1].sum()))
    numbers = table.parser.parse_codes(entries.codes[entries.types >= CellType.OFF_SCALE], "number")
    if not len(numbers):
        return
    low, high, has_fractions = numbers.min(), numbers.max(), bool((numbers % 1).any())
    # Qualtrics exports the position of a choice, from 1, unless its author recoded the values.
    header_texts = (
        text for row in (table.header_row, *table.title_rows) for text in table.sheet.get_texts(row)
    )
    is_qualtrics = any(
        re.match(r'ResponseId$|Q\d+_\d+$|\{"ImportId', text) for text in header_texts
    )
    can_be_shifted = options.offset is None and low >= 1 and not has_fractions
    resolutions = []
    if (
        can_be_shifted
        and high == options.scale_max + 1
        and (is_qualtrics or (numbers == high).mean() > 0.05)
    ):
        text = _("They run from 1 to %(max)d, and 1 means a rating of 0") % {"max": high}
        resolutions.append(Resolution(text, "offset", "1"))
    elif can_be_shifted and is_qualtrics:
        text = _(
            "Qualtrics numbers a question's choices from 1. If your first choice was 0, these "
            "ratings are one too high: import them with an offset of 1"
        )
        table.note_cells("qualtrics_codes", text, *cell)
    if high > options.scale_max and not (resolutions and is_qualtrics):
        # A largest value of 6 or 7 may be the top of the scale.
        scales = [int(high)] * (high in (6, 7)) + [
            min((maximum for maximum in COMMON_SCALES if maximum >= high), default=0)
        ]
        scales = [
            maximum
            for maximum in scales
            if maximum
            and (numbers > max(maximum / 2, options.scale_max)).mean() >= MIN_UPPER_HALF_SHARE
        ]
        resolutions += [build_scale_resolution(maximum) for maximum in scales[::-1]]
    elif (
        table.sheet.format.hides_percentages and high <= 1 and has_fractions and not options.out_of
    ):
        percentages = Resolution(_("They are percentages: 0.8 is 80%"), "out_of", "1")
        resolutions += [percentages, build_scale_resolution(options.scale_max)]
    elif not options.out_of and (
        declared := _DECLARED_SCALE.search(table.headers[int(entries.columns[0])])
    ):
        resolutions += map(build_scale_resolution, [Decimal(declared[1]), options.scale_max])
    if resolutions:
        text = _("The numbers run from %(min)s to %(max)s. Which scale are they on?")
        text %= {"min": f"{low:g}", "max": f"{high:g}"}
        table.ambiguities.append(Ambiguity("scale", text, resolutions))


def build_scale_resolution(scale_max: Decimal | int) -> Resolution:
    text = _("0 to %(max)s") % {"max": format_decimal(Decimal(scale_max))}
    return Resolution(text, "out_of", str(scale_max))


def _ask_about_words(table: RatingTable, entries: Entries) -> None:
    indices = np.flatnonzero(np.isin(entries.types, WORD_TYPES))
    _codes, first_indices = np.unique(entries.codes[indices], return_index=True)
    scale_max, cells = table.options.scale_max, dict[str, tuple[int, int]]()
    for index in indices[np.sort(first_indices)[: 2 * MAX_REPORTED_EXAMPLES]].tolist():
        cell = int(entries.rows[index]), int(entries.columns[index])
        cells.setdefault(names.normalize_name(table.sheet.get_text(*cell)), cell)
    step = Decimal(1) if scale_max <= 10 else scale_max / 10
    scores = [step * number for number in range(int(scale_max / step) + 1)]
    for cell in cells.values():
        word = names.normalize_whitespace(table.sheet.get_text(*cell))
        blank = Resolution(_("Not rated"), "word", f"{word}=")
        resolutions = [
            Resolution(format_decimal(score), "word", f"{word}={score:f}") for score in scores
        ]
        hint = _("Give its score, as in %(score)s, or %(blank)s for “not rated”.")
        examples = (item for item in resolutions if word.startswith(f"{item.text} "))
        hint %= {"score": next(examples, resolutions[len(scores) // 2]), "blank": blank}
        text = _("%(cell)s is a word. Which rating is it?") % {"cell": table.sheet.cite_cell(*cell)}
        table.add_ambiguity(Ambiguity("word", text, [*resolutions, blank], hint), *cell)


def _validate_names(table: RatingTable, entries: Entries, axis: Axis) -> None:
    series = np.flatnonzero(axis.count_entries(entries.is_score)).tolist()
    invalid = [index for index in series if not is_valid_name(axis.names[index])]
    rows, columns = axis.rows[invalid], axis.columns[invalid]
    if invalid and table.layout == Layout.LIST:
        rows = entries.rows[entries.is_score & np.isin(axis.series_indices, invalid)]
        columns = columns[:1]
    reject_names(table, rows, columns, "ignore" if axis.is_header else "ignore_rows")
    if axis.role == "car" or table.get_explicit_columns("person"):
        return
    emails = np.array([index for index in series if EMAIL_PATTERN.search(axis.names[index])], int)
    # In an export, an address among other names is the name that a member chose.
    if not (table.is_export and 2 * len(emails) < len(series)):
        emails = emails[~table.is_known("person", [axis.names[index] for index in emails])]
        message = _("An e-mail address would become a public name. Type the person's name instead")
        hint = "ignore" if axis.is_header else "person"
        table.reject_cells("email_as_name", message, axis.rows[emails], axis.columns[emails], hint)
