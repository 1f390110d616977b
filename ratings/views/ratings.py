"""My ratings, and saving one rating."""

import re
from typing import Any

import numpy as np
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.utils.translation import gettext as _
from django.views.decorators.http import require_safe
from django.views.decorators.vary import vary_on_headers

from ratings import snapshot
from ratings.accounts.permissions import is_fragment_request
from ratings.analytics.rating_order import get_rating_progress, order_cars_to_rate
from ratings.db.pagination import load_objects
from ratings.models import Car, Person
from ratings.views.contexts import build_neighbour_context
from ratings.views.decorators import require_member, require_member_post
from ratings.views.filters import build_car_filter
from ratings.views.forms import RatingForm
from ratings.views.recommendations import build_recommendation_context
from ratings.views.shortcuts import get_page, get_search_query
from ratings.views.writes import process_write

OFFERED_CAR_COUNT = 12
RATINGS_PER_PAGE = 20
# Keeps the URL within the server's limit on a request line.
MAX_SKIPPED_CAR_COUNT = 360


@require_safe
@vary_on_headers("X-Fragment")
@require_member
def list_own_ratings(request: HttpRequest, member: Person) -> HttpResponse:
    """A fragment request gets the matches; with `X-Fragment: all`, the recommendations too."""
    rated_ids = list(member.ratings.order_by("-pk").values_list("car", flat=True))
    context = build_neighbour_context(member) | {"progress": get_rating_progress(len(rated_ids))}
    if request.headers.get("X-Fragment", "all") != "all":
        return render(request, "includes/matches.html", context)
    context |= build_recommendation_context(request, member)
    if is_fragment_request(request):
        return render(request, "accounts/own_ratings.html#results", context)
    context |= _build_row_context(request, member, rated_ids)
    return render(request, "accounts/own_ratings.html", context)


@require_member_post(page="car")
def rate_car(request: HttpRequest, member: Person, pk: int) -> HttpResponse:
    return process_write(request, member, pk, RatingForm(request.POST), _describe_rating)


def _build_row_context(
    request: HttpRequest, member: Person, rated_ids: list[int]
) -> dict[str, Any]:
    """The cars to rate and a page of rated ones, under the request's search and filter."""
    query = get_search_query(request)
    car_filter = build_car_filter(request, Car.objects.search_by_name(query))
    if query:
        car_ids = np.fromiter(car_filter.cars.values_list("pk", flat=True), np.int64)
    else:
        car_ids = snapshot.fetch_ids(car_filter.cars)
        car_ids = order_cars_to_rate(snapshot.get_matrix(), car_ids, member.user_id or 0)
    unrated_ids = car_ids[~np.isin(car_ids, rated_ids)]

    # `from` lists the skipped cars. An offset would not do: others' ratings change the order.
    requested_ids = [int(pk) for pk in re.findall(r"[0-9]{1,18}", request.GET.get("from", ""))]
    skipped_ids = [pk for pk in requested_ids[-MAX_SKIPPED_CAR_COUNT:] if pk in unrated_ids]
    remaining_ids = unrated_ids[~np.isin(unrated_ids, skipped_ids)]
    offered_ids = remaining_ids[:OFFERED_CAR_COUNT].tolist()
    has_more = len(remaining_ids) > len(offered_ids)

    page = get_page(request, np.extract(np.isin(rated_ids, car_ids), rated_ids), RATINGS_PER_PAGE)
    page_ids = np.asarray(page.object_list).tolist()
    cars = load_objects(Car.objects.only("name", "year", "photo_version"), offered_ids + page_ids)
    ratings = member.ratings.filter(car__in=page_ids).order_by("-pk")
    return {
        "query": query,
        "filter": car_filter,
        "has_cars": len(car_ids) > 0,
        "offered_cars": [cars[pk] for pk in offered_ids if pk in cars],
        "next_skipped_ids": ".".join(map(str, skipped_ids + offered_ids)) if has_more else "",
        "has_skipped": bool(skipped_ids),
        "page": page,
        "rated_cars": [
            (cars[rating.car], rating)
            for rating in ratings.values_list("car", "score", "note", named=True)
            if rating.car in cars
        ],
    }


def _describe_rating(car: Car, values: dict[str, str]) -> str:
    score = values["score"]
    message = _("%(car)s: saved as %(score)s.") if score else _("%(car)s: rating cleared.")
    return message % {"car": car, "score": score}
