"""Resolves a sheet's names to records, through aliases and the user's answers about namesakes."""

from collections import Counter
from collections.abc import Callable, Container, Sequence
from itertools import count
from math import inf
from typing import Any, NamedTuple, Self

import numpy as np
from django.utils.translation import gettext as _
from numpy.typing import NDArray

from ratings.engine.data.matrix import MISSING_INDEX
from ratings.models import NameAlias
from ratings.spreadsheets.diagnostics import Ambiguity, Resolution
from ratings.spreadsheets.importer.lookup import MISSING_ID, NameLookupResult
from ratings.spreadsheets.options import ImportOptions, SameName, parse_assignments
from ratings.spreadsheets.parsing.entries import Axis
from ratings.utils import names
from ratings.utils.quoting import quote_text

# Receives a role, names and their occurrences.
type NameLookup = Callable[[str, Sequence[str], Sequence[int]], list[NameLookupResult]]


class RawNames(NamedTuple):
    """The names that have ratings, as written. In a grid, a repeated name has several items."""

    role: str
    texts: list[str]
    # For each of `texts`: 2 for the second row or column with that name, and so on.
    occurrences: list[int]
    # For each rating: its index in `texts`.
    indices: NDArray[Any]

    @classmethod
    def from_axis(cls, axis: Axis, is_grid: bool) -> Self:
        result = cls(axis.role, [], [], np.zeros(len(axis.names), np.int32))
        counts, latest_indices = Counter[str](), dict[str, int]()
        for series_index in np.flatnonzero(axis.count_entries()).tolist():
            key = names.normalize_name(axis.names[series_index])
            counts[key] += 1
            if is_grid or key not in latest_indices:
                latest_indices[key] = len(result.texts)
                result.texts.append(axis.names[series_index])
                result.occurrences.append(counts[key])
            result.indices[series_index] = latest_indices[key]
        return result._replace(indices=result.indices[axis.series_indices])


class NameResolution:
    """The records that `raw_names` denote.

    `separated` holds the indices of ambiguous names that the user distinguished from a namesake.
    """

    def __init__(
        self,
        raw_names: RawNames,
        options: ImportOptions,
        look_up: NameLookup,
        separated: Container[int] = (),
    ) -> None:
        self.role, self.raw_names, self._look_up = raw_names.role, raw_names, look_up
        # For each record: its name, and its id or `MISSING_ID` if it is new.
        self.names: list[str] = []
        self.ids: list[int] = []
        # For each raw name: its record's index, or `MISSING_INDEX` if the record was deleted.
        self.record_indices: list[int] = []
        # These are keyed by the raw name's index.
        self.ambiguous: dict[int, NameLookupResult] = {}
        self.used_aliases: dict[int, NameAlias] = {}
        self.new_alias_reasons: dict[int, str] = {}
        self.confirmed_aliases: list[NameAlias] = []
        self.obsolete_aliases: list[NameAlias] = []
        self.ambiguities: list[Ambiguity] = []
        self._keys = list(map(names.normalize_name, raw_names.texts))
        self._taken_keys, self._index_by_identity = set(self._keys), dict[int | str, int]()
        self._resolve_names(options, separated)

    def find_new_records(self, record_indices: NDArray[Any]) -> list[int]:
        """Return the records to create. A car that only a deleted person rated is not created."""
        is_rated = np.bincount(record_indices, minlength=len(self.ids)) > 0
        return list(map(int, np.flatnonzero(is_rated & (np.array(self.ids) == MISSING_ID))))

    def compute_priorities(self) -> NDArray[np.float64]:
        """Rank the raw names of one record: its own name first, and then the newest alias."""
        priorities, first = np.full(len(self._keys), inf), dict[str, float]()
        for index in sorted({*self.used_aliases, *self.new_alias_reasons}):
            # An alias that this import creates is newer than any stored one.
            rank = self.used_aliases[index].pk if index in self.used_aliases else 2.0**50 + index
            is_first = self.raw_names.occurrences[index] == 1
            priorities[index] = first.setdefault(self._keys[index], rank if is_first else inf)
        return priorities

    def _resolve_names(self, options: ImportOptions, separated: Container[int]) -> None:
        same_name, matches = parse_assignments(options.same_name), parse_assignments(options.match)
        texts, first_indices = self.raw_names.texts, dict[str, int]()
        for index, result in enumerate(self._look_up(self.role, texts, self.raw_names.occurrences)):
            text, key, alias = texts[index], self._keys[index], result.alias
            is_repeat, is_separated = key in first_indices, index in separated
            decision = same_name.get(key, same_name.get(""))
            # Someone else may now have the name that `alias` records.
            is_in_use = result.id != MISSING_ID and not is_repeat
            if alias and result.is_unverified_alias and is_separated:
                self.obsolete_aliases.append(alias)
                alias, is_separated = None, False
            if alias and (alias.is_confirmed or is_separated or not is_in_use):
                self.used_aliases[index], target = alias, alias.person or alias.car
                self.confirmed_aliases += [alias] * is_separated
                record_index = (
                    self._add_record(NameLookupResult(target.pk), target.name)
                    if target
                    else MISSING_INDEX
                )
                if target and result.is_unverified_alias:
                    self.ambiguous[index] = NameLookupResult(target.pk, text)
            elif is_repeat and decision != SameName.SEPARATE:
                record_index = first_indices[key]
                self.new_alias_reasons[index] = NameAlias.Reason.MERGED
                if not decision:
                    message = _("%(name)s occurs more than once in the file.")
                    self.ambiguities.append(build_namesake_ambiguity(message, text))
            elif is_repeat or is_separated:
                record_index = self._add_suffixed_record(text)
                self.new_alias_reasons[index] = NameAlias.Reason.SEPARATED
            elif (
                not is_in_use
                and key in matches
                and (match := self._look_up_name(matches[key])).id != MISSING_ID
            ):
                record_index = self._add_record(match, text)
                self.new_alias_reasons[index] = NameAlias.Reason.MATCHED
            else:
                record_index = self._add_record(result, text)
                if result.is_unverified or (alias and (alias.car or self.role == "person")):
                    self.ambiguous[index] = result
            self.record_indices.append(record_index)
            first_indices.setdefault(key, record_index)

    def _add_record(self, result: NameLookupResult, name: str) -> int:
        identity = name if result.id == MISSING_ID else result.id
        if identity not in self._index_by_identity:
            self._index_by_identity[identity] = len(self.names)
            self.names.append(result.name or name)
            self.ids.append(result.id)
        return self._index_by_identity[identity]

    def _add_suffixed_record(self, name: str) -> int:
        for candidate in (names.add_suffix(name, number) for number in count(2)):
            if (key := names.normalize_name(candidate)) not in self._taken_keys:
                self._taken_keys.add(key)
                result = self._look_up_name(candidate)
                if not (result.is_unverified or result.alias or result.has_suffix):
                    break
        return self._add_record(result, candidate)

    def _look_up_name(self, name: str) -> NameLookupResult:
        return self._look_up(self.role, [name], [1])[0]


def build_namesake_ambiguity(message: str, name: str) -> Ambiguity:
    resolutions = [
        Resolution(str(label), "same_name", f"{name}={value}") for value, label in SameName.choices
    ]
    return Ambiguity("namesake", message % {"name": quote_text(name)}, resolutions)
