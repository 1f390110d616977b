"""The list of cars, one car, and its photo."""

from typing import Any

from django.db.models import Case, When
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render
from django.utils.translation import gettext_lazy as _
from django.views.decorators.cache import cache_control
from django.views.decorators.http import require_safe

from ratings import recommendations
from ratings.accounts.permissions import get_member
from ratings.analytics.car_statistics import (
    CarOrder,
    CarStatistics,
    find_extreme_raters,
    get_ratings_with_notes,
)
from ratings.models import Car, Photo
from ratings.models.core import CarQuerySet
from ratings.services.cars import find_near_matches
from ratings.views.contexts import build_neighbour_context, load_tag_names
from ratings.views.filters import build_car_filter
from ratings.views.shortcuts import get_choice, get_page, get_search_query

CARS_PER_PAGE = 24
RATERS_PER_PAGE = 48
NOTES_PER_PAGE = 8
SIMILAR_CAR_COUNT = 4
MIN_CAR_SIMILARITY = 0.02
PHOTO_MAX_AGE_SECONDS = 365 * 24 * 3600

ORDER_LABELS = {
    CarOrder.RATING: _("Best rated"),
    CarOrder.COUNT: _("Most rated"),
    CarOrder.DIVISIVE: _("Most divisive"),
    CarOrder.NAME: _("A–Z"),
}


@require_safe
def list_cars(request: HttpRequest) -> HttpResponse:
    query, statistics = get_search_query(request), CarStatistics()
    order = get_choice(request, "by", ORDER_LABELS)
    if query and "by" not in request.GET:
        order = CarOrder.NAME  # Keeps the search's order: the closest names first.
    cars, near_matches = _search_cars(query)
    car_filter = build_car_filter(request, cars)
    page = get_page(request, statistics.rank_cars(order, car_filter.cars), CARS_PER_PAGE)
    load_tag_names(page)
    context = {
        "page": page,
        "summaries": statistics.summarize_cars(page),
        "min_rating_count": statistics.required_rating_count,
        "query": query,
        "near_matches": near_matches,
        "is_approximate": any(car in near_matches for car in page),
        "filter": car_filter,
        "orders": ORDER_LABELS,
        "by": order,
    }
    return render(request, "cars/car_list.html", context)


def _search_cars(query: str) -> tuple[CarQuerySet, list[Car]]:
    """Return the cars to list for `query`, and the near matches whose names do not contain it.

    If no name contains `query`, the near matches are the cars to list.
    """
    cars = Car.objects.search_by_name(query)
    if not query or len(ids := set(cars.values_list("pk", flat=True))) >= CARS_PER_PAGE:
        return cars, []
    near_matches = [car for car in find_near_matches(query, CARS_PER_PAGE) if car.pk not in ids]
    if near_matches and not ids:
        ranks = [When(pk=car.pk, then=rank) for rank, car in enumerate(near_matches)]
        cars = Car.objects.filter(pk__in=[car.pk for car in near_matches]).order_by(Case(*ranks))
    return cars, near_matches


@require_safe
def show_car(request: HttpRequest, pk: int) -> HttpResponse:
    car, statistics = get_object_or_404(Car, pk=pk), CarStatistics()
    raters = statistics.get_raters(car)
    fans, critics = find_extreme_raters(raters)
    similar_cars = recommendations.find_similar_cars(car, SIMILAR_CAR_COUNT)
    load_tag_names([car, *(similar.car for similar in similar_cars)])
    context: dict[str, Any] = {
        "car": car,
        "summary": statistics.summarize_cars([car])[0],
        "fans": fans,
        "critics": critics,
        "page": get_page(request, raters, RATERS_PER_PAGE),
        "has_more_raters": len(raters) > len(fans.people) + len(critics.people),
        "notes": get_page(request, get_ratings_with_notes(car), NOTES_PER_PAGE, "notes"),
        "similar_cars": [
            similar for similar in similar_cars if similar.similarity >= MIN_CAR_SIMILARITY
        ],
    }
    if member := get_member(request):
        context |= {
            "own_rating": member.ratings.filter(car=car).first(),
            "list_type": member.marks.filter(car=car).values_list("kind", flat=True).first(),
            "prediction": recommendations.predict(member, car),
            **build_neighbour_context(member),
        }
    return render(request, "cars/car.html", context)


@require_safe
@cache_control(private=True, max_age=PHOTO_MAX_AGE_SECONDS, immutable=True)
def show_photo(request: HttpRequest, pk: int, version: str, size: str) -> HttpResponse:
    """`version` is a digest of the photo, so the response for one URL never changes."""
    photos = Photo.objects.values_list(size, flat=True)
    data = get_object_or_404(photos, car=pk, car__photo_version=version)
    return HttpResponse(data, "image/webp")
