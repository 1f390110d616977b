"""Helpers for tests that request pages."""

from html import unescape

from django.utils.html import strip_tags

from ratings.models import Person, Rating

PASSWORD = "a long test password"


def get_page_text(response):
    """Return the response's text without markup, with whitespace collapsed."""
    return " ".join(unescape(strip_tags(response.text.replace("<", " <"))).split())


def get_neighbour_names(neighbours):
    return [neighbour.person.name for neighbour in neighbours]


def get_comparison_path(first, second):
    return f"/people/{first.pk}/compare/{second.pk}/"


def create_raters(count, cars):
    """Create `count` people who each rate all `cars`, with scores derived from their ids."""
    start = Person.objects.count()
    people = Person.objects.bulk_create(
        Person(name=f"Person {start + index}") for index in range(count)
    )
    Rating.objects.bulk_create(
        Rating(person=person, car=car, score=(person.pk * car.pk + person.pk // 6) % 6)
        for person in people
        for car in cars
    )
    return people
