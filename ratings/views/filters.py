"""The pages' car filter, read from the query string: `?tag=estate|SUV&tag=hybrid&min_year=2020`."""

from decimal import Decimal
from functools import cached_property
from typing import Any

from django import forms
from django.db import connection
from django.http import HttpRequest

from ratings.models import Car
from ratings.models.core import CarQuerySet
from ratings.services.cars import MAX_TAG_COUNT
from ratings.utils import names, prices

# The most used tags are shown as check boxes, and further ones are suggested in a text box.
MAX_CHECKBOX_COUNT, MAX_SUGGESTION_COUNT = 16, 300
MAX_TAG_PARAMETER_LENGTH = 2000
FILTER_PARAMETERS = {"tag", "tag_mode", "max_price", "min_year"}
# One raw query, because most pages run it, and the ORM would take longer to build it.
SELECT_CHOICES = """
    SELECT EXISTS (SELECT 1 FROM ratings_car WHERE price IS NOT NULL),
        EXISTS (SELECT 1 FROM ratings_car WHERE year IS NOT NULL), tag.key, tag.name
    FROM (SELECT 1) AS one LEFT JOIN (
        SELECT tag_id, count(*) AS car_count FROM ratings_car_tags GROUP BY tag_id
    ) AS usage ON true LEFT JOIN ratings_tag AS tag ON tag.id = usage.tag_id
    ORDER BY usage.car_count DESC, tag.sort
"""
YEAR_FIELD = forms.IntegerField(min_value=0, max_value=9999)


class CarFilter:
    """`cars` is the filtered query set. The other attributes are for includes/filter.html."""

    def __init__(self, request: HttpRequest, queryset: CarQuerySet) -> None:
        self._parameters, self._queryset = request.GET, queryset
        self.errors: dict[str, str] = {}
        self.max_price: Decimal | None = self._parse_limit(
            "max_price", lambda text: prices.parse_price(text).amount
        )
        self.min_year: int | None = self._parse_limit("min_year", YEAR_FIELD.clean)
        values = request.GET.getlist("tag")[:MAX_TAG_COUNT]
        # The form's check boxes send one parameter for each tag.
        if request.GET.get("tag_mode") == "any":
            values = ["|".join(values)]
        cleaned = (names.replace_control_characters(v[:MAX_TAG_PARAMETER_LENGTH]) for v in values)
        self._tag_values = [value for value in dict.fromkeys(cleaned) if value.strip("| ")]
        self.cars = queryset.filter_by_attributes(self._tag_values, self.max_price, self.min_year)
        self.is_active = bool(self._tag_values) or (self.max_price, self.min_year) != (None, None)

    @cached_property
    def choices(self) -> dict[str, Any]:
        """What the form offers. `tag_groups` are ANDed, and the tags within one are ORed."""
        with connection.cursor() as cursor:
            cursor.execute(SELECT_CHOICES)
            rows = cursor.fetchall()
        has_prices, has_years, _key, _name = rows[0]
        tags = {key: name for _has_prices, _has_years, key, name in rows if key}
        groups = [
            list(
                {
                    key: tags.get(key, tag)
                    for tag in value.split("|")
                    if (key := names.normalize_name(tag))
                }.values()
            )
            for value in self._tag_values
        ]
        selected = {tag for group in groups for tag in group}
        suggestions = [tag for tag in tags.values() if tag not in selected][:MAX_SUGGESTION_COUNT]
        return {
            "has_prices": has_prices or self._parameters.get("max_price"),
            "has_years": has_years or self._parameters.get("min_year"),
            "tag_groups": groups,
            "checked": groups if len(groups) > 1 else [[tag] for group in groups for tag in group],
            "unchecked": sorted(suggestions[:MAX_CHECKBOX_COUNT], key=names.build_sort_key),
            "suggestions": suggestions[MAX_CHECKBOX_COUNT:],
        }

    def list_tag_removals(self) -> list[tuple[list[str], list[str]]]:
        """Pair each tag group with the values of `tag` that remain without it."""
        groups = self.choices["tag_groups"]
        return [
            (group, ["|".join(other) for other in groups if other != group]) for group in groups
        ]

    def count_cars_without_price(self) -> int:
        """Count the cars that pass the other conditions, but have no price."""
        cars = self._queryset.filter_by_attributes(self._tag_values, min_year=self.min_year)
        return 0 if self.max_price is None else cars.filter(price=None).count()

    def count_cars_without_year(self) -> int:
        cars = self._queryset.filter_by_attributes(self._tag_values, self.max_price)
        return 0 if self.min_year is None else cars.filter(year=None).count()

    def list_other_parameters(self) -> list[tuple[str, str]]:
        """Return the parameters that the form must resend. A new filter resets the pagination."""
        return [
            (name, value)
            for name, values in self._parameters.lists()
            if name not in FILTER_PARAMETERS | {"page", "from"}
            for value in values
        ]

    def _parse_limit(self, name: str, parse: Any) -> Any:
        text = self._parameters.get(name, "").strip()
        try:
            return parse(text) if text else None
        except forms.ValidationError as error:
            self.errors[name] = error.messages[0]
            return None


def build_car_filter(request: HttpRequest, queryset: CarQuerySet | None = None) -> CarFilter:
    """`queryset` is what the page lists without a filter; by default, all cars."""
    return CarFilter(request, Car.objects.all() if queryset is None else queryset)
