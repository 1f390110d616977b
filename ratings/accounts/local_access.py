"""The access key of a site without `CARSITE_URL`: a proxy can make any client look local."""

from typing import Any

from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse
from django.utils.crypto import constant_time_compare, salted_hmac

from ratings.models import Car, Club, Person, Rating

SAMPLE_PERSON_NAMES = ["Андрей", "Вячеслав", "Евгений", "Петр", "Сергей"]
SAMPLE_CAR_NAMES = ["Audi", "BMW", "Ford", "Toyota", "Volvo", "ВАЗ"]
KEY_COOKIE = "carsite_key"
KEY_COOKIE_MAX_AGE = 365 * 24 * 3600


def get_key_path() -> str:
    """The path changes only with `SECRET_KEY`, so it can be bookmarked."""
    return f"{reverse('people')}?key={_derive_key()}"


def has_key(request: HttpRequest) -> bool:
    return constant_time_compare(request.COOKIES.get(KEY_COOKIE, ""), _derive_key())


def follow_key_link(request: HttpRequest) -> HttpResponse | None:
    """Move a valid `key` query parameter to a cookie. Return None if there is none."""
    if not constant_time_compare(request.GET.get("key", ""), _derive_key()):
        return None
    response = redirect("people")
    response.set_cookie(
        KEY_COOKIE, _derive_key(), KEY_COOKIE_MAX_AGE, httponly=True, samesite="Lax"
    )
    return response


def render_key_prompt(request: HttpRequest) -> HttpResponse:
    return render(request, "locked.html", status=403)


def has_only_sample_data() -> bool:
    """Return whether every page shows only the article's unmodified people and cars."""
    # In this order, the query for a note scans at most the sample's thirty ratings.
    querysets: list[QuerySet[Any]] = [
        Person.objects.exclude(is_sample=True, name__in=SAMPLE_PERSON_NAMES),
        Car.objects.exclude(is_sample=True, name__in=SAMPLE_CAR_NAMES, photo_version="", link=""),
        Rating.objects.exclude(note=""),
        Club.objects.exclude(name=""),
    ]
    return not any(queryset.exists() for queryset in querysets)


def _derive_key() -> str:
    return salted_hmac("carsite.local", "key", algorithm="sha256").hexdigest()[:40]
