"""Endpoints for ratings. Their docstrings appear in the OpenAPI document."""

from types import SimpleNamespace
from typing import Any

from django.db import transaction
from django.db.models import F
from django.http import HttpRequest
from ninja import Router, Status
from ninja.pagination import paginate

from ratings.api.schemas import BatchResult, RatingBatch, Reference, ScoreUpdate
from ratings.api.shortcuts import (
    Pagination,
    build_response_schemas,
    get_car,
    get_person,
    get_visible_people,
    resolve_references,
)
from ratings.constants import SCORE_SCALE
from ratings.models import Car
from ratings.schemas import ScoreSchema
from ratings.services.entities import create_missing_entities
from ratings.services.ratings import set_scores

router = Router()


@router.get(
    "/people/{person_id}/ratings", response=build_response_schemas({200: list[ScoreSchema]})
)
@paginate(Pagination)
def list_ratings(request: HttpRequest, person_id: Reference) -> Any:
    """Lists the cars that a person rated, by id, each with its score."""
    cars = Car.objects.filter(ratings__person=get_person(request, person_id))
    return cars.annotate(score=F("ratings__score")).order_by("ratings__car_id")


@router.put(
    "/people/{person_id}/ratings/{car_id}", response=build_response_schemas({200: ScoreSchema})
)
def set_rating(
    request: HttpRequest, person_id: Reference, car_id: Reference, body: ScoreUpdate
) -> Any:
    """Creates or replaces a rating."""
    person, car = get_person(request, person_id), get_car(car_id)
    set_scores({(person.pk, car.pk): int(body.score * SCORE_SCALE)}, by_member=False)
    return SimpleNamespace(car=car, score=body.score)


@router.delete("/people/{person_id}/ratings/{car_id}", response=build_response_schemas({204: None}))
def clear_rating(request: HttpRequest, person_id: Reference, car_id: Reference) -> Any:
    """Clears a rating, if there is one."""
    set_scores({(get_person(request, person_id).pk, get_car(car_id).pk): None}, by_member=False)
    return Status(204, None)


@router.post("/ratings", response=build_response_schemas({200: BatchResult}))
def store_ratings(request: HttpRequest, body: RatingBatch) -> Any:
    """Sets and clears ratings, all or none. Of a repeated pair, the last counts.

    An unknown `ext:` id creates the person or car, named after the id.
    """
    querysets: dict[str, Any] = {"person": get_visible_people(request), "car": Car.objects.all()}
    ids = {}
    with transaction.atomic():
        for field, queryset in querysets.items():
            references = [getattr(row, field) for row in body.ratings]
            external_ids = {value: "" for value in references if isinstance(value, str)}
            create_missing_entities(queryset.model, external_ids)
            ids[field] = resolve_references(queryset, references, field)
        scores = {
            (ids["person"][row.person], ids["car"][row.car]): (
                None if row.score is None else int(row.score * SCORE_SCALE)
            )
            for row in body.ratings
        }
        set_scores(scores, by_member=False)
    cleared_count = list(scores.values()).count(None)
    return {"stored": len(scores) - cleared_count, "cleared": cleared_count}
