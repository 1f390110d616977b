"""Computes what an import of ratings would change. It only reads the database."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import IntEnum
from functools import partial
from itertools import chain
from typing import Any

import numpy as np
from django.db.models import Case, Q, QuerySet, Value, When
from django.utils.translation import gettext as _
from numpy.typing import NDArray

from ratings.db.batching import split_query_batches
from ratings.models import SCALED_SCORE, ClearedRating, Person, Rating
from ratings.spreadsheets.diagnostics import AmbiguousInputError
from ratings.spreadsheets.importer.lookup import MISSING_ID, NameLookupResult, look_up_names
from ratings.spreadsheets.importer.name_resolution import NameResolution, build_namesake_ambiguity
from ratings.spreadsheets.importer.rating_set import ParsedRatings, RatingSet, raise_if_ambiguous
from ratings.spreadsheets.options import ImportOptions, SameName, parse_assignments
from ratings.utils import names
from ratings.utils.quoting import MAX_REPORTED_EXAMPLES, quote_text

NO_SCORE = -1
# A batch of people loads all of their ratings at once, so it is this many times smaller.
PERSON_BATCH_DIVISOR = 16
SET_ON_SITE = Q(set_on_site=True) | Q(set_by_member=True)


class ChangeType(IntEnum):
    NEW = 0
    CHANGED = 1
    UNCHANGED = 2
    # The score differs, but was set or cleared on the site.
    PROTECTED = 3


@dataclass
class ImportPlan:
    ratings: RatingSet
    people: NameResolution
    cars: NameResolution
    # For each rating: its `ChangeType`, and the stored score or `NO_SCORE`.
    change_types: NDArray[np.int8]
    old_scores: NDArray[np.int16]
    # Previously imported ratings that the file lacks: their number, and some (person, car) ids.
    missing_count: int = 0
    missing_examples: list[tuple[int, int]] = field(default_factory=list)
    # Namesakes on the site that the user identified with the file's names, each with its role.
    verified: list[tuple[str, NameLookupResult]] = field(default_factory=list)
    # For each role: the indices of the records to create.
    new_records: dict[str, list[int]] = field(default_factory=dict)
    # Indices into `people.names`.
    hidden_people: list[int] = field(default_factory=list)

    @property
    def axes(self) -> list[tuple[NameResolution, NDArray[Any]]]:
        """The people and the cars, each with the record index of every rating."""
        return [(self.people, self.ratings.person_indices), (self.cars, self.ratings.car_indices)]

    def add_missing(
        self, person_ids: NDArray[Any], car_ids: NDArray[Any], mask: NDArray[Any]
    ) -> None:
        self.missing_count += int(mask.sum())
        indices = np.flatnonzero(mask)[: MAX_REPORTED_EXAMPLES - len(self.missing_examples)]
        self.missing_examples += zip(
            person_ids[indices].tolist(), car_ids[indices].tolist(), strict=True
        )


def build_plan(parsed: ParsedRatings, options: ImportOptions) -> ImportPlan:
    """Match names literally, and ask where that would change the ratings of a namesake."""
    separated: dict[str, set[int]] = {"person": set(), "car": set()}
    look_up = partial(look_up_names, exclude_sample=options.remove_sample)
    while True:
        people, cars = (
            NameResolution(parsed.raw_names[role], options, look_up, indices)
            for role, indices in separated.items()
        )
        plan = compare_ratings(
            parsed.build_rating_set(people, cars), people, cars, options.overwrite
        )
        is_final = True
        for resolution, index, decision in _find_affected_namesakes(plan, options):
            result = resolution.ambiguous[index]
            if decision == SameName.MERGE:
                plan.verified.append((resolution.role, result))
            elif decision == SameName.SEPARATE and index not in separated[resolution.role]:
                separated[resolution.role].add(index)
                is_final = False
            else:
                resolution.ambiguities.append(
                    build_namesake_ambiguity(_explain_namesake(result), result.name)
                )
        raise_if_ambiguous(people, cars)
        if is_final:
            _validate_matches(plan, options)
            plan.new_records = {
                resolution.role: resolution.find_new_records(indices)
                for resolution, indices in plan.axes
            }
            plan.hidden_people = parsed.find_hidden_people(people)
            return plan


def compare_ratings(
    ratings: RatingSet, people: NameResolution, cars: NameResolution, overwrite: bool
) -> ImportPlan:
    """Classify each of `ratings` by the stored score and cleared mark of its pair."""
    size = len(ratings.scores)
    plan = ImportPlan(
        ratings, people, cars, np.zeros(size, np.int8), np.full(size, NO_SCORE, np.int16)
    )
    if not size:
        return plan
    is_protected = np.zeros(size, bool)
    person_ids, car_ids = np.array(people.ids), np.array(cars.ids)
    pairs = ratings.person_indices.astype(np.int64) * len(car_ids) + ratings.car_indices
    person_order, car_order = person_ids.argsort(), car_ids.argsort()
    # The second query overrides the first for a rating that was cleared and then set again.
    for queryset in (
        ClearedRating.objects.values_list("person", "car", Value(NO_SCORE), Value(1)),
        Rating.objects.values_list(
            "person", "car", SCALED_SCORE, Case(When(SET_ON_SITE, then=1), default=0)
        ),
    ):
        for person_id, car_id, score, is_set in _fetch_columns(
            queryset, person_ids[person_ids != MISSING_ID]
        ):
            car, has_car = _search_sorted(car_ids[car_order], car_id)
            person = person_order[person_ids[person_order].searchsorted(person_id)]
            indices, has_pair = _search_sorted(pairs, person * len(car_ids) + car_order[car])
            mask = has_car & has_pair
            plan.old_scores[indices[mask]], is_protected[indices[mask]] = score[mask], is_set[mask]
            plan.add_missing(person_id, car_id, ~mask & (is_set == 0))
    plan.change_types[plan.old_scores != NO_SCORE] = ChangeType.CHANGED
    plan.change_types[is_protected & (not overwrite)] = ChangeType.PROTECTED
    plan.change_types[plan.old_scores == ratings.scores] = ChangeType.UNCHANGED
    # People whom the file lacks entirely count as missing only for the file's cars.
    all_ids = list(Person.objects.filter(is_sample=False).order_by().values_list("pk", flat=True))
    imported = Rating.objects.exclude(SET_ON_SITE).values_list("person", "car")
    for person_id, car_id in _fetch_columns(imported, np.setdiff1d(all_ids, person_ids)):
        plan.add_missing(person_id, car_id, np.isin(car_id, car_ids))
    return plan


def _find_affected_namesakes(
    plan: ImportPlan, options: ImportOptions
) -> Iterator[tuple[NameResolution, int, str]]:
    """Yield each ambiguous raw name whose ratings differ, with its `--same-name` value."""
    decisions = parse_assignments(options.same_name)
    # A bare "merge" that resolves the file's repeated names does not apply to the site's records.
    has_repeats = max(plan.people.raw_names.occurrences + plan.cars.raw_names.occurrences) > 1
    default = "" if has_repeats and decisions.get("") == SameName.MERGE else decisions.get("", "")
    for resolution, record_indices in (axis for axis in plan.axes if axis[0].ambiguous):
        changed = set(np.unique(record_indices[plan.change_types <= ChangeType.CHANGED]).tolist())
        protected = set(
            np.unique(record_indices[plan.change_types == ChangeType.PROTECTED]).tolist()
        )
        for index in resolution.ambiguous:
            decision = decisions.get(
                names.normalize_name(resolution.raw_names.texts[index]), default
            )
            record_index = resolution.record_indices[index]
            if record_index in changed or (decision and record_index in protected):
                yield resolution, index, decision


def _explain_namesake(result: NameLookupResult) -> str:
    if result.alias:
        return _(
            "%(name)s was renamed, merged or deleted, and the site now has another of that name. "
            "Does the file mean the new one?"
        )
    return _("%(name)s is on the site as a sample person, or joined without a personal link.")


def _validate_matches(plan: ImportPlan, options: ImportOptions) -> None:
    for assignment in options.match:
        [key] = parse_assignments([assignment])
        if not any(
            names.normalize_name(text) == key and (index < 0 or resolution.ids[index] != MISSING_ID)
            for resolution in (plan.people, plan.cars)
            for text, index in zip(
                resolution.raw_names.texts, resolution.record_indices, strict=True
            )
        ):
            message = _("%(match)s must give a name in the file, and then one on the site.")
            raise AmbiguousInputError(
                message % {"match": quote_text(assignment)}, code="invalid_match"
            )


def _fetch_columns(
    queryset: QuerySet[Any, Any], person_ids: NDArray[Any]
) -> Iterator[NDArray[Any]]:
    """Yield the integer rows of `queryset` for `person_ids`, in arrays of shape (columns, rows)."""
    for batch in split_query_batches(np.sort(person_ids).tolist(), PERSON_BATCH_DIVISOR):
        compiler = queryset.filter(person__in=batch).query.get_compiler(queryset.db)
        # The ORM would convert each value in Python, which takes longer than the query.
        values = chain.from_iterable(chain.from_iterable(compiler.execute_sql()))
        yield np.fromiter(values, np.int64).reshape(-1, compiler.col_count).T


def _search_sorted(
    sorted_values: NDArray[Any], queries: NDArray[Any]
) -> tuple[NDArray[Any], NDArray[Any]]:
    """Return the index of each of `queries` in `sorted_values`, and a mask of those present."""
    indices = sorted_values.searchsorted(queries).clip(max=len(sorted_values) - 1)
    return indices, sorted_values[indices] == queries
