"""A member's shortlist and dismissed cars."""

from typing import NamedTuple

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.urls import reverse
from django.utils.html import format_html
from django.utils.translation import gettext as _
from django.views.decorators.http import require_safe

from ratings import recommendations
from ratings.analytics.car_statistics import CarStatistics, CarSummary
from ratings.models import Car, CarListEntry, Person, Rating
from ratings.recommendations import Recommendation
from ratings.services.car_lists import get_listed_cars
from ratings.views.contexts import load_tag_names
from ratings.views.decorators import require_member, require_member_post
from ratings.views.forms import CarListForm
from ratings.views.shortcuts import get_page
from ratings.views.writes import process_write

CARS_PER_PAGE = 20


class ShortlistColumn(NamedTuple):
    """A shortlisted car, with the member's rating of it or else their predicted one."""

    car: Car
    summary: CarSummary
    rating: Rating | None
    prediction: Recommendation | None


@require_safe
@require_member
def show_shortlist(request: HttpRequest, member: Person) -> HttpResponse:
    page = get_page(
        request, get_listed_cars(member, CarListEntry.ListType.SHORTLISTED), CARS_PER_PAGE
    )
    dismissed_cars = get_listed_cars(member, CarListEntry.ListType.DISMISSED)
    cars = list(page)
    columns = _build_columns(member, cars) if cars else []
    context = {
        "page": page,
        "columns": columns,
        # The table omits a row that has no value.
        "has": {
            "price": any(car.price is not None for car in cars),
            "link": any(car.link for car in cars),
            "prediction": any(column.prediction for column in columns),
            "rating": any(column.rating for column in columns),
        },
        "text_rows": _build_text_rows(cars),
        "dismissed_page": get_page(request, dismissed_cars, CARS_PER_PAGE, "dismissed"),
    }
    return render(request, "accounts/shortlist.html", context)


@require_member_post(page="car")
def update_car_list(request: HttpRequest, member: Person, pk: int) -> HttpResponse:
    return process_write(request, member, pk, CarListForm(request.POST), _describe_list_entry)


def _build_columns(member: Person, cars: list[Car]) -> list[ShortlistColumn]:
    load_tag_names(cars)
    ratings = {rating.car_id: rating for rating in member.ratings.filter(car__in=cars)}
    predictions = recommendations.predict_cars(member, cars)
    return [
        ShortlistColumn(car, summary, ratings.get(car.pk), predictions.get(car.pk))
        for car, summary in zip(cars, CarStatistics().summarize_cars(cars), strict=True)
    ]


def _build_text_rows(cars: list[Car]) -> list[tuple[str, list[str]]]:
    """Return a label and each car's text for the year, the tags and every specification."""
    specifications = [dict(car.specifications) for car in cars]
    labels = dict.fromkeys(label for texts in specifications for label in texts)
    rows = [
        (_("year"), [str(car.year or "") for car in cars]),
        (_("tags"), [", ".join(car.tag_names) for car in cars]),
        *((label, [texts.get(label, "") for texts in specifications]) for label in labels),
    ]
    return [(label, texts) for label, texts in rows if any(texts)]


def _describe_list_entry(car: Car, values: dict[str, str]) -> str:
    if values["mark"] == CarListEntry.ListType.SHORTLISTED:
        message, link_text, anchor = _("%(car)s is on your shortlist."), _("Open it"), ""
    elif values["mark"] == CarListEntry.ListType.DISMISSED:
        message, link_text, anchor = _("%(car)s will not be recommended."), _("Undo"), "#dismissed"
    else:
        return _("%(car)s is neither shortlisted nor dismissed now.") % {"car": car}
    url = reverse("shortlist") + anchor
    return format_html('{} <a href="{}">{}</a>', message % {"car": car}, url, link_text)
