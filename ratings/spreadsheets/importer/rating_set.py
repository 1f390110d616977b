"""Turns a table into one score for each person and car."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from django.utils.translation import gettext as _
from numpy.typing import NDArray

from ratings.engine.data.matrix import MISSING_INDEX
from ratings.spreadsheets.diagnostics import AmbiguousInputError
from ratings.spreadsheets.importer.name_resolution import NameResolution, RawNames
from ratings.spreadsheets.options import Layout
from ratings.spreadsheets.parsing import dates
from ratings.spreadsheets.parsing.car_roles import YES
from ratings.spreadsheets.parsing.classification import EntryFilter
from ratings.spreadsheets.parsing.entries import extract_entries, join_columns
from ratings.spreadsheets.parsing.layout import RatingTable, build_no_ratings_error
from ratings.spreadsheets.parsing.validation import validate_entries


class RatingSet(NamedTuple):
    """Names, and parallel arrays with one item for each pair, sorted by person and then car."""

    person_names: list[str]
    car_names: list[str]
    person_indices: NDArray[Any]
    car_indices: NDArray[Any]
    # In hundredths of a point.
    scores: NDArray[np.int16]


class ParsedRatings:
    """The valid ratings of `table`, before their names are resolved.

    `translate_ids` receives a role and the values of a column of ids, and returns names.
    """

    def __init__(
        self, table: RatingTable, translate_ids: Callable[[str, Sequence[str]], list[str]]
    ) -> None:
        entries = EntryFilter(table, extract_entries(table)).filter_entries()
        table.used_rows = entries.rows
        validate_entries(table, entries)
        self.table, self.entries = table, entries.select_entries(entries.is_score)
        if not len(self.entries.rows):
            raise build_no_ratings_error()
        self.raw_names: dict[str, RawNames] = {}
        for role, axis in self.entries.axes.items():
            if not table.has_header or any(map(table.is_id_column, table.get_columns(role))):
                axis = axis._replace(names=translate_ids(role, axis.names))
            self.raw_names[role] = RawNames.from_axis(axis, table.layout != Layout.LIST)

    def find_hidden_people(self, people: NameResolution) -> list[int]:
        """Return the records of `people` that have a "yes" in a column with the role `hidden`."""
        sheet, columns = self.table.sheet, self.table.get_columns("hidden")
        codes = sheet.codes[np.ix_(self.entries.rows, np.array(columns, int))]
        yes_codes = [
            code
            for code in np.unique(codes)
            if YES.fullmatch(sheet.texts[code]) or sheet.texts[code] == "1"
        ]
        indices = np.unique(people.raw_names.indices[np.isin(codes, yes_codes).any(axis=1)])
        return sorted({people.record_indices[index] for index in indices} - {MISSING_INDEX})

    def build_rating_set(self, people: NameResolution, cars: NameResolution) -> RatingSet:
        """Of a repeated pair, keep one rating: by its names' priority, its date, then its row."""
        table, entries = self.table, self.entries
        person, car = (
            np.array(resolution.record_indices, np.int32)[resolution.raw_names.indices]
            for resolution in (people, cars)
        )
        scores = table.parser.parse_codes(entries.codes, "score")
        pairs = person.astype(np.int64) * len(cars.names) + car
        order = pairs.argsort(kind="stable")
        order = order[((person != MISSING_INDEX) & (car != MISSING_INDEX))[order]]
        is_last = np.diff(pairs[order], append=-1) != 0
        has_conflict = (np.diff(scores[order]) != 0) & ~is_last[:-1]
        if has_conflict.any():
            mask = np.isin(pairs[order], pairs[order[:-1][has_conflict]])
            indices = order[mask]
            priorities = [
                resolution.compute_priorities()[resolution.raw_names.indices[indices]]
                for resolution in (cars, people)
            ]
            orders = [
                indices[np.lexsort([times, *priorities, pairs[indices]])]
                for times in self._compute_times(indices)
            ]
            if len({scores[candidate][is_last[mask]].tobytes() for candidate in orders}) != 1:
                message = _(
                    "A car is rated again, and these dates do not show which rating is the latest. "
                    "Write them as 2026-05-31, or leave out their column to keep the lowest row"
                )
                rows, column = np.unique(entries.rows[indices]), table.date_columns[0]
                table.reject_cells(
                    "ambiguous_dates", message, rows, column, "ignore", "ignore_rows"
                )
                table.raise_if_unresolved()
            order[mask] = orders[0]
        replaced, order = np.sort(order[~is_last]), order[is_last]
        table.notes.pop("replaced", None)
        message = _("Replaced by another rating of the same car by the same person")
        table.note_cells("replaced", message, entries.rows[replaced], entries.columns[replaced])
        return RatingSet(people.names, cars.names, person[order], car[order], scores[order])

    def _compute_times(self, indices: NDArray[Any]) -> list[list[float]]:
        """Return the entries' sort keys by date, once for each possible reading of the dates."""
        table = self.table
        texts = join_columns(table.sheet, self.entries.rows[indices], table.date_columns[:2])
        if not any(texts):
            return [[0.0] * len(indices)]
        return dates.compute_sort_keys(texts, table.sample_column(table.date_columns[0]))


def raise_if_ambiguous(*resolutions: NameResolution) -> None:
    ambiguities = {item.text: item for resolution in resolutions for item in resolution.ambiguities}
    if ambiguities:
        message = _("Is each of these names one and the same, or shared by namesakes?")
        raise AmbiguousInputError(message, code="namesake", ambiguities=list(ambiguities.values()))
