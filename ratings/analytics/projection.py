"""The map of tastes: who is on it, how it is oriented, and what its axes mean.

Each new projection is aligned with the previous one, so that a write cannot flip the map. A request
stores nothing: `store_map_axes` runs in the scheduler, and gives all processes the same reference.
"""

import json
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from django.db.models import TextField
from django.db.models.functions import Cast

from ratings import snapshot
from ratings.analytics.sampling import fetch_sampled_ratings
from ratings.db.pagination import load_objects
from ratings.engine.analysis.projection import (
    PcaProjection,
    align_projection,
    fit_projection,
    project_people,
)
from ratings.engine.data.dataset import RatingTriples
from ratings.engine.data.matrix import Float64Array, IdArray
from ratings.models import Car, MapAxes, Person
from ratings.snapshot import Snapshot

MAX_CAPTION_CAR_COUNT = 3
# A caption names a car whose loading is at least this fraction of the axis's largest.
MIN_RELATIVE_LOADING = 0.4
# An axis measures generosity if its cosine with the all-ones vector reaches this.
MIN_GENEROSITY_COSINE = 0.8


class Point(NamedTuple):
    """In points of rating, so that the distance between two approximates the article's √d."""

    person: Person
    x: float
    y: float


class AxisCaption(NamedTuple):
    """People towards this end of an axis rate `cars` higher than others do, or else lower."""

    cars: list[Car]
    is_higher: bool
    # They rate nearly every car that way.
    is_generosity: bool


@dataclass(frozen=True)
class ProjectionMap:
    # In name order.
    points: list[Point] = field(default_factory=list)
    # People with ratings, but of none of the projected cars.
    omitted_people: list[Person] = field(default_factory=list)
    # By side: left, right, bottom and top. An axis along which nobody differs has none.
    captions: dict[str, AxisCaption] = field(default_factory=dict)
    explained_variance_ratio: float = 0


class _Layout(NamedTuple):
    projection: PcaProjection
    explained_variance_ratio: float
    # By person id; None for someone who cannot be projected.
    coordinates: dict[int, list[float] | None]


class _Reference:
    """The projection to align with: the stored one if it is new, else this process's latest."""

    stored_json: str | None = None
    projection: PcaProjection | None = None


def build_map(extra_ids: Iterable[int] = ()) -> ProjectionMap:
    """Return the map of everyone with ratings or, on a large site, of a sample and `extra_ids`."""
    state = snapshot.get_snapshot()
    if not state.matrix.size:
        return ProjectionMap()
    projection, ratio, coordinates = state.memoize(_compute_layout, _fetch_stored_json())
    if missing_ids := [pk for pk in extra_ids if pk not in coordinates and state.is_counted(pk)]:
        ratings = snapshot.fetch_rating_triples(missing_ids)
        coordinates = coordinates | _compute_coordinates(projection, ratings)

    people = Person.objects.exclude_hidden().select_labels().filter(pk__in=coordinates)
    rows = [(person, coordinates[person.pk]) for person in people.order_by("sort", "pk")]
    points = [Point(person, *position) for person, position in rows if position]
    omitted_people = [person for person, position in rows if not position]
    return ProjectionMap(points, omitted_people, _build_captions(projection), ratio)


def store_map_axes() -> None:
    """Store the current projection as every process's reference, if it has changed."""
    state, stored_json, loadings = snapshot.get_snapshot(), _fetch_stored_json(), []
    if state.matrix.size:
        projection = state.memoize(_compute_layout, stored_json).projection
        loadings = [array.round(6).tolist() for array in projection]
    if loadings != json.loads(stored_json or "[]"):
        MapAxes.objects.update_or_create(pk=1, defaults={"loadings": loadings})


def _fetch_stored_json() -> str | None:
    """Return the text unparsed, because it is mostly needed as a cache key."""
    return MapAxes.objects.values_list(Cast("loadings", TextField()), flat=True).first()


def _compute_layout(state: Snapshot, stored_json: str | None) -> _Layout:
    sample, reference = state.memoize(fetch_sampled_ratings), _Reference.projection
    if stored_json != _Reference.stored_json:
        arrays = json.loads(stored_json or "[]")
        reference = PcaProjection(*map(np.array, arrays)) if arrays else None
    projection, ratio = fit_projection(sample)
    if reference:
        projection = align_projection(projection, reference, sample)
    _Reference.stored_json, _Reference.projection = stored_json, projection
    return _Layout(projection, ratio, _compute_coordinates(projection, sample))


def _compute_coordinates(
    projection: PcaProjection, ratings: RatingTriples
) -> dict[int, list[float] | None]:
    person_ids, points = project_people(projection, ratings)
    coordinates = dict(zip(person_ids.tolist(), points.round(6).tolist(), strict=True))
    return {pk: coordinates.get(pk) for pk in np.unique(ratings.people).tolist()}


def _build_captions(projection: PcaProjection) -> dict[str, AxisCaption]:
    x, y = projection.axes.T
    descriptions = {
        side: _describe_direction(projection.car_ids, loadings)
        for side, loadings in {"left": -x, "right": x, "bottom": -y, "top": y}.items()
        if loadings.any()
    }
    car_ids = {pk for ids, *_flags in descriptions.values() for pk in ids}
    cars = load_objects(Car.objects.only("name"), car_ids)
    return {
        side: AxisCaption([cars[pk] for pk in ids if pk in cars], *flags)
        for side, (ids, *flags) in descriptions.items()
    }


def _describe_direction(car_ids: IdArray, loadings: Float64Array) -> tuple[list[int], bool, bool]:
    """Return the fields of an `AxisCaption`, with ids for the cars."""
    is_generosity = abs(loadings.sum()) >= MIN_GENEROSITY_COSINE * len(loadings) ** 0.5 > 1
    min_loading = MIN_RELATIVE_LOADING * abs(loadings).max()
    is_higher = loadings.sum() > 0 if is_generosity else loadings.max() >= min_loading
    weights = loadings if is_higher else -loadings
    top = np.argsort(-weights, stable=True)[:MAX_CAPTION_CAR_COUNT]
    return car_ids[top[weights[top] >= min_loading]].tolist(), bool(is_higher), bool(is_generosity)
