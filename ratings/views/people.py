"""The first page, the list of people, and one person."""

from decimal import Decimal
from typing import Any

from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.utils.translation import gettext_lazy as _
from django.views.decorators.http import require_safe

from ratings import recommendations, similarity, snapshot
from ratings.accounts.permissions import get_member
from ratings.analytics.activity import get_recent_unrated_cars
from ratings.analytics.leaderboard import compute_leave_one_out_means
from ratings.constants import MAX_SCORE, SCORE_SCALE
from ratings.engine.measures import Measure
from ratings.models import Person
from ratings.views.contexts import (
    build_neighbour_context,
    load_tag_names,
)
from ratings.views.recommendations import build_recommendation_context
from ratings.views.shortcuts import get_choice, get_page, get_search_query, get_visible_person

PEOPLE_PER_PAGE = 24
RATINGS_PER_PAGE = 40
MATCHES_PER_CARD = 3
HOME_MATCH_COUNT = 5
FAVOURITE_CAR_COUNT = 5
FAVOURITE_FIELDS = "car", "car__name", "car__photo_version", "score"
RATING_ORDER = "-score", "car__sort", "car_id"

MEASURE_LABELS = {
    Measure.MATCH: _("Match"),
    Measure.EUCLIDEAN: _("Euclidean"),
    Measure.PEARSON: _("Pearson"),
}


@require_safe
def show_home(request: HttpRequest) -> HttpResponse:
    """Show a member's own summary. A visitor, a search or a page number gets `list_people`."""
    member = get_member(request)
    if not member or request.GET.keys() & {"q", "page"}:
        return list_people(request)
    new_cars = list(get_recent_unrated_cars(member))
    load_tag_names(new_cars)
    context = {
        "section": "home",
        "person": member,
        "has_ratings": member.ratings.exists(),
        "new_cars": new_cars,
        **build_neighbour_context(member, HOME_MATCH_COUNT),
        **build_recommendation_context(request, member),
    }
    return render(request, "people/home.html", context)


@require_safe
def list_people(request: HttpRequest) -> HttpResponse:
    query = get_search_query(request)
    people = snapshot.get_counted_people(query).only("name", "is_sample")
    paginator = Paginator(people, PEOPLE_PER_PAGE)
    if not query:
        paginator.count = snapshot.count_counted_people()
    page = paginator.get_page(request.GET.get("page"))
    neighbour_lists = similarity.find_neighbour_lists(list(page), Measure.MATCH, MATCHES_PER_CARD)
    cards = list(zip(page, neighbour_lists, strict=True))
    context = {"section": "everyone", "page": page, "cards": cards, "query": query}
    return render(request, "people/person_list.html", context)


@require_safe
def show_person(request: HttpRequest, pk: int) -> HttpResponse:
    """Show a person's overview. `averages` or `page` in the query string gets their ratings."""
    if request.GET.keys() & {"averages", "page"}:
        return list_person_ratings(request, pk)
    person = get_visible_person(request, pk)
    measure = get_choice(request, "by", MEASURE_LABELS)
    favourites = person.ratings.filter(score__gt=MAX_SCORE / 2).order_by(*RATING_ORDER)
    context = {
        "person": person,
        "tab": "overview",
        "measures": MEASURE_LABELS,
        "by": measure,
        "favourites": list(favourites.values(*FAVOURITE_FIELDS)[:FAVOURITE_CAR_COUNT]),
        "tag_preferences": recommendations.find_favourite_tags(person),
        **_summarize_ratings(person),
        **build_neighbour_context(person, similarity.DEFAULT_NEIGHBOUR_COUNT, measure),
        **build_recommendation_context(request, person),
    }
    return render(request, "people/person.html", context)


@require_safe
def list_person_ratings(request: HttpRequest, pk: int) -> HttpResponse:
    person = get_visible_person(request, pk)
    ratings = person.ratings.select_related("car").order_by(*RATING_ORDER)
    page = get_page(request, ratings, RATINGS_PER_PAGE)
    context = {
        "person": person,
        "tab": "ratings",
        "page": page,
        "rows": list(zip(page, compute_leave_one_out_means(person, list(page)), strict=True)),
        **_summarize_ratings(person),
    }
    return render(request, "people/person_ratings.html", context)


def _summarize_ratings(person: Person) -> dict[str, Any]:
    scores = snapshot.fetch_rating_triples([person.pk]).scores
    mean = Decimal(int(scores.sum())) / SCORE_SCALE / len(scores) if len(scores) else None
    return {"rating_count": len(scores), "mean_score": mean}
