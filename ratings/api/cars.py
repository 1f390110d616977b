"""Endpoints for cars. Their docstrings appear in the OpenAPI document."""

from typing import Any

from django.db import transaction
from django.http import HttpRequest, HttpResponse
from django.utils.translation import gettext as _
from ninja import File, Query, Router, Status, UploadedFile
from ninja.pagination import paginate

from ratings import recommendations
from ratings.api.errors import ApiError
from ratings.api.schemas import CarCreation, CarSearchQuery, CarUpdate, Limit, Reference
from ratings.api.shortcuts import (
    URI_TOO_LONG,
    Pagination,
    build_response_schemas,
    get_car,
    require_undoable_deletion,
)
from ratings.models import Car, Photo
from ratings.schemas import CarSchema, NamedSchema, SimilarCarSchema
from ratings.services import photos
from ratings.services.cars import CarAttributes, set_attributes
from ratings.services.deletion import delete_cars
from ratings.services.entities import get_or_create_entity, update_identity

router = Router()
WEBP_RESPONSE = {"responses": {200: {"description": "OK", "content": {"image/webp": {}}}}}
CAR_RESPONSES = build_response_schemas({200: CarSchema})
ATTRIBUTE_NAMES = list(CarAttributes.__annotations__)


@router.get(
    "/cars", response=build_response_schemas({200: list[NamedSchema]}), openapi_extra=URI_TOO_LONG
)
@paginate(Pagination)
def list_cars(request: HttpRequest, query: Query[CarSearchQuery]) -> Any:
    """Lists the cars, by name."""
    return query.filter_cars().search_by_name(query.q)


@router.post("/cars", response=build_response_schemas({200: NamedSchema, 201: NamedSchema}))
def create_car(request: HttpRequest, body: CarCreation) -> Any:
    """Creates a car (201), or returns the one with this `external_id` or else `name` (200).

    In both cases it sets the other fields in the body.
    """
    with transaction.atomic():
        car, is_new = get_or_create_entity(Car, body.name, body.external_id)
        set_attributes(car, **body.get_changes(*ATTRIBUTE_NAMES))
    return Status(201 if is_new else 200, car)


@router.get("/cars/{car_id}", response=CAR_RESPONSES)
def show_car(request: HttpRequest, car_id: Reference) -> Any:
    """Returns one car with its attributes."""
    return get_car(car_id)


@router.patch("/cars/{car_id}", response=CAR_RESPONSES)
def update_car(request: HttpRequest, car_id: Reference, body: CarUpdate) -> Any:
    """Sets the fields in the body; `null` clears one. A `name` that is taken gives a 409."""
    with transaction.atomic():
        car = get_car(car_id)
        update_identity(car, **body.get_changes("name", "external_id"))
        set_attributes(car, **body.get_changes(*ATTRIBUTE_NAMES))
    return car


@router.delete("/cars/{car_id}", response=build_response_schemas({204: None}))
def delete_car(request: HttpRequest, car_id: Reference) -> Any:
    """Deletes a car with its ratings. The organiser can undo it."""
    cars = Car.objects.filter(pk=get_car(car_id).pk)
    require_undoable_deletion(cars, "car_id")
    delete_cars(cars)
    return Status(204, None)


@router.get(
    "/cars/{car_id}/similar", response=build_response_schemas({200: list[SimilarCarSchema]})
)
def list_similar_cars(
    request: HttpRequest, car_id: Reference, limit: Limit = recommendations.DEFAULT_TOP_N
) -> Any:
    """Lists the cars most similar to this one, best first."""
    return recommendations.find_similar_cars(get_car(car_id), limit)


@router.get(
    "/cars/{car_id}/photo", response=build_response_schemas({}), openapi_extra=WEBP_RESPONSE
)
def show_photo(request: HttpRequest, car_id: Reference) -> Any:
    """Returns a car's photo."""
    if image := Photo.objects.filter(car=get_car(car_id)).values_list("image", flat=True).first():
        return HttpResponse(image, "image/webp")
    raise ApiError(404, "car_id", _("This car has no photo."))


@router.post("/cars/{car_id}/photo", response=CAR_RESPONSES)
def set_photo(request: HttpRequest, car_id: Reference, photo: File[UploadedFile]) -> Any:
    """Adds or replaces a car's photo."""
    car = get_car(car_id)
    photos.set_photo(car, photos.prepare_photo(photo.open()))
    return car


@router.delete("/cars/{car_id}/photo", response=build_response_schemas({204: None}))
def delete_photo(request: HttpRequest, car_id: Reference) -> Any:
    """Removes a car's photo, if it has one."""
    photos.set_photo(get_car(car_id), None)
    return Status(204, None)
