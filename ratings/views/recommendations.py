"""The Why page, Choose together, and the list of recommendations that other pages include."""

from operator import countOf
from typing import Any

from django.core.paginator import Page, Paginator
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render
from django.views.decorators.http import require_safe

from ratings import recommendations, snapshot
from ratings.accounts.permissions import get_member
from ratings.db.pagination import load_objects
from ratings.exceptions import UserError
from ratings.models import Car, CarListEntry, Person
from ratings.recommendations import MAX_GROUP_SIZE
from ratings.services.car_lists import get_list_types, get_listed_cars
from ratings.views.contexts import load_tag_names
from ratings.views.filters import FILTER_PARAMETERS, build_car_filter
from ratings.views.shortcuts import get_search_query, get_visible_person

PEOPLE_PER_PAGE = 12
# A longer number could overflow the database's 64-bit integer.
MAX_ID_LENGTH = 18


class CarSelection:
    """The cars that a page may recommend to `people`: those that pass the request's filter.

    A member's lists are private, so they apply only if the signed-in member is among `people`.
    """

    def __init__(self, request: HttpRequest, people: list[Person]) -> None:
        member, self.filter = get_member(request), build_car_filter(request)
        self.is_own = member in people
        self._list_types = get_list_types(member) if member and self.is_own else {}
        self.dismissed_count = countOf(self._list_types.values(), CarListEntry.ListType.DISMISSED)
        self.cars = self.filter.cars
        if member and self.dismissed_count:
            self.cars = self.cars.exclude(
                pk__in=get_listed_cars(member, CarListEntry.ListType.DISMISSED)
            )

    def annotate_cars(self, cars: list[Car]) -> None:
        """Set `tag_names` and `list_type` on each of `cars`."""
        load_tag_names(cars)
        for car in cars:
            vars(car)["list_type"] = self._list_types.get(car.pk)


@require_safe
def show_explanation(request: HttpRequest, pk: int, car_pk: int) -> HttpResponse:
    person, car = get_visible_person(request, pk), get_object_or_404(Car, pk=car_pk)
    context = {
        "person": person,
        "car": car,
        "is_own": person == get_member(request),
        "explanation": recommendations.explain_prediction(person, car),
    }
    return render(request, "recommendations/explanation.html", context)


@require_safe
def show_group_recommendations(request: HttpRequest) -> HttpResponse:
    """The group and the filter are query parameters, so that the URL can be shared."""
    people, query = _get_group_members(request), get_search_query(request)
    ids = [person.pk for person in people]
    page = _paginate_candidates(request, query, ids) if len(ids) < MAX_GROUP_SIZE else None
    context: dict[str, Any] = {
        # Each person, with the ids of the group after a tap on them.
        "members": [(person, [pk for pk in ids if pk != person.pk] or "") for person in people],
        "candidates": [(person, [*ids, person.pk]) for person in page or ()],
        "page": page,
        "query": query,
        "search_parameters": [("people", pk) for pk in list(map(str, ids)) or [""]]
        + [
            (name, value)
            for name in sorted(FILTER_PARAMETERS)
            for value in request.GET.getlist(name)
        ],
    }
    if len(people) > 1:
        selection = CarSelection(request, people)
        try:
            choices = recommendations.recommend_for_group(people, among=selection.cars)
        except UserError as error:
            context["error"] = error
        else:
            selection.annotate_cars([choice.car for choice in choices])
            context |= {"choices": choices, "selection": selection}
    return render(request, "recommendations/group.html", context)


def build_recommendation_context(request: HttpRequest, person: Person) -> dict[str, Any]:
    """Return the context of includes/recommendations.html."""
    selection = CarSelection(request, [person])
    results = recommendations.recommend(person, among=selection.cars)
    selection.annotate_cars([result.car for result in results])
    reason = (
        None if results else recommendations.explain_empty_recommendations(person, selection.cars)
    )
    return {"recommendations": results, "empty_reason": reason, "selection": selection}


def _paginate_candidates(request: HttpRequest, query: str, member_ids: list[int]) -> Page[Person]:
    people = snapshot.get_counted_people(query).only("name", "is_sample")
    paginator = Paginator(people.exclude(pk__in=member_ids), PEOPLE_PER_PAGE)
    if not query:
        member_count = sum(map(snapshot.get_snapshot().is_counted, member_ids))
        paginator.count = snapshot.count_counted_people() - member_count
    return paginator.get_page(request.GET.get("page"))


def _get_group_members(request: HttpRequest) -> list[Person]:
    """Return the people of the `people` parameter; without it, the signed-in member."""
    if "people" not in request.GET:
        return [member] if (member := get_member(request)) else []
    values = list(filter(None, request.GET.getlist("people")))
    if not all(value.isdecimal() and len(value) <= MAX_ID_LENGTH for value in values):
        raise Http404
    ids = list(dict.fromkeys(map(int, values)))
    people = load_objects(Person.objects.filter_visible_to(request.user), ids)
    if len(people) < len(ids):
        raise Http404
    return list(people.values())
