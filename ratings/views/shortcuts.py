"""Query string parameters and lookups that several views share."""

from collections.abc import Callable, Mapping
from typing import Any

from django.core.paginator import Page, Paginator
from django.http import HttpRequest, HttpResponseBase
from django.shortcuts import get_object_or_404

from ratings.models import Person

type View = Callable[..., HttpResponseBase]


def get_page(request: HttpRequest, items: Any, size: int, parameter: str = "page") -> Page[Any]:
    return Paginator(items, size).get_page(request.GET.get(parameter))


def get_choice[Choice: str](
    request: HttpRequest, name: str, options: Mapping[Choice, object]
) -> Choice:
    """Return the key of `options` that the parameter `name` holds, or else the first key."""
    return next((key for key in options if key == request.GET.get(name)), next(iter(options)))


def get_search_query(request: HttpRequest) -> str:
    return request.GET.get("q", "").strip()


def get_visible_person(request: HttpRequest, pk: int) -> Person:
    return get_object_or_404(Person.objects.filter_visible_to(request.user), pk=pk)
