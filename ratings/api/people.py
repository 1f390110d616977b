"""Endpoints for people. Their docstrings appear in the OpenAPI document."""

from types import SimpleNamespace
from typing import Any

from django.db import transaction
from django.http import HttpRequest
from django.utils.translation import gettext as _
from ninja import Query, Router, Status
from ninja.pagination import paginate

from ratings import schemas, similarity, snapshot
from ratings.accounts.permissions import get_member
from ratings.analytics.projection import build_map
from ratings.api.errors import ApiError
from ratings.api.schemas import Limit, PersonCreation, PersonUpdate, Reference, SearchQuery
from ratings.api.shortcuts import (
    Pagination,
    build_response_schemas,
    get_person,
    require_undoable_deletion,
)
from ratings.engine.measures import Measure
from ratings.models import Person
from ratings.schemas import NamedSchema
from ratings.services.deletion import delete_people
from ratings.services.entities import get_or_create_entity, update_identity

router = Router()


@router.get("/people", response=build_response_schemas({200: list[NamedSchema]}))
@paginate(Pagination)
def list_people(request: HttpRequest, query: Query[SearchQuery]) -> Any:
    """Lists the people by name, without hidden people or an excluded sample."""
    return snapshot.get_counted_people(query.q)


@router.post("/people", response=build_response_schemas({200: NamedSchema, 201: NamedSchema}))
def create_person(request: HttpRequest, body: PersonCreation) -> Any:
    """Creates a person (201), or returns the one with this `external_id` or else `name` (200)."""
    person, is_new = get_or_create_entity(Person, body.name, body.external_id)
    if person.hidden and not is_new:
        field = "name" if body.external_id is None else "external_id"
        raise ApiError(409, field, _("This %(field)s is already taken.") % {"field": field})
    return Status(201 if is_new else 200, person)


@router.get("/people/{person_id}", response=build_response_schemas({200: NamedSchema}))
def show_person(request: HttpRequest, person_id: Reference) -> Any:
    """Returns one person."""
    return get_person(request, person_id)


@router.patch("/people/{person_id}", response=build_response_schemas({200: NamedSchema}))
def update_person(request: HttpRequest, person_id: Reference, body: PersonUpdate) -> Any:
    """Sets the fields in the body. A `name` or `external_id` that is taken gives a 409."""
    person = get_person(request, person_id)
    update_identity(person, **body.get_changes("name", "external_id"))
    return person


@router.delete("/people/{person_id}", response=build_response_schemas({204: None}))
def delete_person(request: HttpRequest, person_id: Reference) -> Any:
    """Deletes a person who has no account, with their ratings. The organiser can undo it."""
    with transaction.atomic():
        people = Person.objects.filter(pk=get_person(request, person_id).pk)
        if any(people.select_for_update().values_list("user", flat=True)):
            message = _("This person has an account, and can be deleted only in the admin.")
            raise ApiError(409, "person_id", message)
        require_undoable_deletion(people, "person_id")
        delete_people(people)
    return Status(204, None)


@router.get(
    "/people/{person_id}/similar",
    response=build_response_schemas({200: list[schemas.NeighbourSchema]}),
)
def list_neighbours(
    request: HttpRequest,
    person_id: Reference,
    by: Measure = Measure.MATCH,
    limit: Limit = similarity.DEFAULT_NEIGHBOUR_COUNT,
) -> Any:
    """Lists a person's most similar people, best first, as `similar --json` does."""
    return similarity.most_similar(get_person(request, person_id), by, limit)


@router.get(
    "/people/{person_id}/compare/{other_id}",
    response=build_response_schemas({200: schemas.ComparisonSchema}),
)
def compare_people(
    request: HttpRequest, person_id: Reference, other_id: Reference, page: Query[Pagination.Input]
) -> Any:
    """Returns two people's similarity, and a page of the cars that both rated, closest first."""
    first, second = get_person(request, person_id), get_person(request, other_id, "other_id")
    comparison: Any = similarity.compare(first, second)
    cars = Pagination().paginate_queryset(comparison, page, request)  # type: ignore[arg-type]
    return SimpleNamespace(likeness=comparison.likeness, first=first, second=second, cars=cars)


@router.get("/map", response=build_response_schemas({200: list[schemas.PointSchema]}))
def list_map_points(request: HttpRequest) -> Any:
    """Lists the people on the map of tastes. On a large site they are a stable sample."""
    member = get_member(request)
    return build_map([member.pk] if member else []).points
