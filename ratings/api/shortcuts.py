"""Lookups, pagination and response declarations that the endpoints share."""

from collections.abc import Iterable
from typing import Any

from django.contrib.auth.models import AnonymousUser
from django.db.models import QuerySet
from django.http import HttpRequest
from django.utils.translation import gettext as _
from ninja import Field, Schema
from ninja.pagination import LimitOffsetPagination

from ratings.api.auth import is_read_request
from ratings.api.errors import ApiError
from ratings.api.schemas import ErrorResponse, Limit
from ratings.models import Car, EntityModel, Person
from ratings.services import deletion
from ratings.services.entities import find_ids

ERROR_STATUSES = frozenset({400, 401, 403, 404, 409, 413, 422, 503})
# The HTTP server rejects a request line that a long list of tags makes too long.
URI_TOO_LONG = {"responses": {414: {"description": "Too long", "content": {"text/html": {}}}}}


class Pagination(LimitOffsetPagination):
    class Input(Schema):
        limit: Limit = 100
        offset: int = Field(0, ge=0, le=10**9, description="The number of results to skip.")


def build_response_schemas(success_schemas: dict[int, Any]) -> dict[Any, Any]:
    return {**success_schemas, ERROR_STATUSES: ErrorResponse}


def get_visible_people(request: HttpRequest) -> QuerySet[Person]:
    """A session cookie reveals hidden people only to a read."""
    user = request.user if is_read_request(request) else AnonymousUser()
    return Person.objects.filter_visible_to(user)


def get_person(request: HttpRequest, reference: int | str, field: str = "person_id") -> Person:
    return _get_entity(get_visible_people(request), reference, field)


def get_car(reference: int | str) -> Car:
    return _get_entity(Car.objects.all(), reference, "car_id")


def resolve_references(
    queryset: QuerySet[Any], references: Iterable[int | str], field: str
) -> dict[int | str, int]:
    """Map each of `references` to its id in `queryset`, or raise a 404 for the first unknown."""
    references = dict.fromkeys(references)
    ids = find_ids(queryset, references)
    for reference in references:
        if reference not in ids:
            raise _build_not_found_error(queryset, reference, field)
    return ids


def require_undoable_deletion(records: QuerySet[Any], field: str) -> None:
    if not deletion.can_undo_deletion(records):
        message = _(
            "A deletion of more than %(count)d ratings cannot be undone, "
            "and is possible only in the admin."
        )
        raise ApiError(409, field, message % {"count": deletion.MAX_UNDOABLE_RATING_COUNT})


def _get_entity[E: EntityModel](queryset: QuerySet[E], reference: int | str, field: str) -> E:
    lookup = "pk" if isinstance(reference, int) else "external_id"
    if entity := queryset.order_by().filter(**{lookup: reference}).first():
        return entity
    raise _build_not_found_error(queryset, reference, field)


def _build_not_found_error(queryset: QuerySet[Any], reference: int | str, field: str) -> ApiError:
    is_car = queryset.model is Car
    message = _("No car has the id %(id)s.") if is_car else _("No person has the id %(id)s.")
    label = reference if isinstance(reference, int) else f"ext:{reference}"
    return ApiError(404, field, message % {"id": label})
