"""Queries on participation: people and cars without ratings, and the most recent ones."""

from django.db.models import Exists, OuterRef, Q, QuerySet

from ratings import snapshot
from ratings.models import Car, CarListEntry, NamedModel, Person, Rating

# With `user IS NULL`, SQLite would use that column's index and then sort every unclaimed person.
UNCLAIMED = ~Q(user__gt=0) & Q(is_sample=False)


RECENT_ITEM_COUNT = 5


def has_ratings(model: type[NamedModel]) -> Exists:
    return Exists(Rating.objects.filter(**{str(model._meta.model_name): OuterRef("pk")}))


def get_unclaimed_people() -> QuerySet[Person]:
    return Person.objects.filter(UNCLAIMED)


def get_people_without_ratings() -> QuerySet[Person]:
    return Person.objects.filter(~has_ratings(Person))


def get_excluded_people() -> QuerySet[Person]:
    """Return the people whose ratings are not in the rating matrix."""
    hidden_ids = Person.objects.filter(hidden=True).values("pk")
    sample_ids = snapshot.get_snapshot().excluded_sample_ids
    return Person.objects.filter(Q(pk__in=hidden_ids) | Q(pk__in=sample_ids))


def count_people_without_ratings() -> int:
    """Take the number of raters from the rating matrix, to avoid one lookup for each person."""
    excluded_count = get_excluded_people().filter(has_ratings(Person)).count()
    return max(Person.objects.count() - excluded_count - len(snapshot.get_matrix().rater_ids), 0)


def get_unrated_cars() -> QuerySet[Car]:
    return Car.objects.filter(~has_ratings(Car))


def get_recent_people() -> QuerySet[Person]:
    return (
        Person.objects.exclude_hidden().filter(is_sample=False).order_by("-pk")[:RECENT_ITEM_COUNT]
    )


def get_recent_cars() -> QuerySet[Car]:
    return Car.objects.filter(is_sample=False).order_by("-pk")[:RECENT_ITEM_COUNT]


def get_recent_unrated_cars(person: Person) -> QuerySet[Car]:
    """Return the most recent cars that `person` has neither rated nor dismissed."""
    dismissed = person.marks.filter(kind=CarListEntry.ListType.DISMISSED)
    cars = Car.objects.exclude(pk__in=person.ratings.values("car"))
    return cars.exclude(pk__in=dismissed.values("car")).order_by("-pk")[:RECENT_ITEM_COUNT]
