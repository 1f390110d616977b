"""Removes the sample data: the article's people and cars."""

from typing import NamedTuple

from django.db.models import Exists, OuterRef, QuerySet
from django.utils.translation import gettext as _

from ratings.models import Car, ChangeSet, Person, Rating
from ratings.services import history
from ratings.services.deletion import select_related_rows


class SampleRemoval(NamedTuple):
    person_count: int
    car_count: int
    change_set: ChangeSet | None

    def format_summary(self) -> str:
        message = _("Sample data removed. People: %(people)d. Cars: %(cars)d.")
        return message % {"people": self.person_count, "cars": self.car_count}


def get_sample_people() -> QuerySet[Person]:
    return Person.objects.filter(is_sample=True, user=None)


def get_sample_cars() -> QuerySet[Car]:
    """Return the sample cars that have no attribute, no photo, and only the sample's ratings."""
    rated = Rating.objects.filter(car=OuterRef("pk")).exclude(person__in=get_sample_people())
    blank = {"year": None, "price": None, "link": "", "tags": None, "photo": None}
    return Car.objects.filter(
        ~Exists(rated), is_sample=True, available=True, external_id=None, specifications=[], **blank
    )


def remove_sample() -> SampleRemoval:
    """Leaves no tombstones: a club may have a Сергей or a BMW of its own."""
    people, flagged_cars = get_sample_people(), Car.objects.filter(is_sample=True)
    with history.record_changes(ChangeSet.Operation.REMOVE_SAMPLE) as recorder:
        with recorder.track(*select_related_rows(people)):
            person_count = people.delete()[1].get(Person._meta.label, 0)
        with recorder.track(flagged_cars, *select_related_rows(get_sample_cars())):
            car_count = get_sample_cars().delete()[1].get(Car._meta.label, 0)
            flagged_cars.update(is_sample=False)
    return SampleRemoval(person_count, car_count, recorder.change_set)
