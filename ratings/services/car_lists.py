"""A member's private lists of shortlisted and dismissed cars. They affect no match."""

from django.db.models import QuerySet

from ratings.models import Car, CarListEntry, Person


def set_list_type(person: Person, car: Car, list_type: CarListEntry.ListType | None) -> None:
    """Put `car` on the list `list_type`, or on neither if it is None. Idempotent."""
    if list_type is None:
        person.marks.filter(car=car).delete()
        return
    CarListEntry.objects.bulk_create(
        [CarListEntry(person=person, car=car, kind=list_type)],
        update_conflicts=True,
        unique_fields=["person", "car"],
        update_fields=["kind"],
    )


def get_list_types(person: Person) -> dict[int, str]:
    """Map the id of each car on one of `person`'s lists to that list's type."""
    return dict(person.marks.values_list("car", "kind"))


def get_listed_cars(person: Person, list_type: CarListEntry.ListType) -> QuerySet[Car]:
    """Return the cars on that list, in the order in which they were added."""
    return Car.objects.filter(marks__person=person, marks__kind=list_type).order_by("marks__pk")
