"""Two people, car by car."""

from decimal import Decimal

from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_safe

from ratings import similarity, snapshot
from ratings.accounts.permissions import get_member
from ratings.models import Car, Rating
from ratings.views.match_calculation import build_match_calculation
from ratings.views.shortcuts import get_page, get_search_query, get_visible_person

PEOPLE_PER_PAGE = 48
CARS_PER_PAGE = 40
HIGHLIGHT_COUNT = 3
OFFERED_CAR_COUNT = 6
# Two scores that differ by at most this many points count as agreement.
MAX_AGREEMENT_GAP = Decimal("0.5")


@require_safe
def choose_comparison(request: HttpRequest, pk: int) -> HttpResponse:
    query = get_search_query(request)
    candidates = snapshot.get_counted_people(query).exclude(pk=pk)
    context = {
        "person": get_visible_person(request, pk),
        "page": get_page(request, candidates, PEOPLE_PER_PAGE),
        "query": query,
    }
    return render(request, "people/choose_comparison.html", context)


@require_safe
def compare_people(request: HttpRequest, pk: int, other_pk: int) -> HttpResponse:
    first, second = get_visible_person(request, pk), get_visible_person(request, other_pk)
    if first == second:
        return redirect("choose-other", pk)
    comparison = similarity.compare(first, second)
    page = get_page(request, comparison, CARS_PER_PAGE)
    calculation = build_match_calculation(comparison.terms, comparison.likeness.match)
    closest, furthest = comparison[:HIGHLIGHT_COUNT], comparison[-HIGHLIGHT_COUNT:][::-1]
    ratings = Rating.objects.filter(person__in=[first, second], car__in=[row.car for row in page])
    notes = {(rating.person_id, rating.car_id): rating.note for rating in ratings.exclude(note="")}
    context = {
        "first": first,
        "second": second,
        "likeness": comparison.likeness,
        "page": page,
        "rows": [
            (row, notes.get((first.pk, row.car.pk)), notes.get((second.pk, row.car.pk)))
            for row in page
        ],
        "agreements": [row for row in closest if row.gap <= MAX_AGREEMENT_GAP],
        "disagreements": [row for row in furthest if row.gap > MAX_AGREEMENT_GAP],
        "calculation": calculation,
        "score_summaries": [(first, calculation.first), (second, calculation.second)],
        "ssd": comparison.terms.ssd,
        "other_pages_ssd": comparison.terms.ssd - sum(row.square for row in page),
    }
    if (member := get_member(request)) and member in (first, second):
        other = second if member == first else first
        cars = Car.objects.filter(ratings__person=other).exclude(ratings__person=member)
        cars = cars.order_by("-ratings__score", "sort")[: OFFERED_CAR_COUNT + 1]
        context |= {
            "other": other,
            "offered_cars": list(cars)[:OFFERED_CAR_COUNT],
            "has_more_cars": len(cars) > OFFERED_CAR_COUNT,
        }
    return render(request, "people/comparison.html", context)
