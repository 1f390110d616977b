"""Deletes people, cars, ratings and tags.

Each `delete_*` returns the change set that undoes it, or None if it cannot be undone.
"""

from collections.abc import Iterable
from typing import Any

from django.contrib.auth.models import User
from django.db import transaction
from django.db.models import QuerySet

from ratings.db.batching import split_query_batches
from ratings.models import (
    Car,
    CarListEntry,
    ChangeSet,
    ClearedRating,
    NameAlias,
    Person,
    Photo,
    Rating,
    Tag,
)
from ratings.services import aliases, erasure, history
from ratings.services.cars import delete_unused_tags
from ratings.services.ratings import clear_ratings

Operation = ChangeSet.Operation
# Recording takes about 40 microseconds and 2 KB of memory for each rating, under the write lock.
MAX_UNDOABLE_RATING_COUNT = 250_000


def can_undo_deletion(records: QuerySet[Any]) -> bool:
    model = records.model
    if model in (Person, Car):
        records = Rating.objects.filter(**{f"{model._meta.model_name}__in": records})
    return model is Tag or (
        records.model is Rating and records.count() <= MAX_UNDOABLE_RATING_COUNT
    )


def delete_people(people: QuerySet[Person]) -> ChangeSet | None:
    """Also deletes their accounts, except staff accounts, so the site keeps its administrator."""
    if not can_undo_deletion(people):
        erase_people(people)
        return None
    with history.record_changes(Operation.DELETE_PEOPLE) as recorder:
        account_ids = split_query_batches(_fetch_account_ids(people))
        accounts = [User.objects.filter(pk__in=batch) for batch in account_ids]
        with recorder.track(*select_related_rows(people), *accounts, _select_tombstones(recorder)):
            _delete_with_accounts(people)
    return recorder.change_set


@transaction.atomic
def erase_people(people: QuerySet[Person]) -> None:
    """Like `delete_people`, but irreversible: they are also purged from the undo history."""
    history.purge_people(people.values_list("pk", flat=True))
    _delete_with_accounts(people)


def delete_cars(cars: QuerySet[Car]) -> ChangeSet | None:
    with history.record_changes(Operation.DELETE_CARS) as recorder:
        tracked = [*select_related_rows(cars), _select_tombstones(recorder)]
        with recorder.track(*(tracked if can_undo_deletion(cars) else [])):
            aliases.record_deletion(cars)
            cars.delete()
        delete_unused_tags()
    return recorder.change_set


def delete_ratings(ratings: QuerySet[Rating]) -> ChangeSet | None:
    with history.record_changes(Operation.DELETE_RATINGS) as recorder:
        batches = split_query_batches(
            ratings.order_by().values_list("person", flat=True).distinct()
        )
        tracked = [ratings, *(ClearedRating.objects.filter(person__in=ids) for ids in batches)]
        with recorder.track(*(tracked if can_undo_deletion(ratings) else [])):
            clear_ratings(ratings)
    return recorder.change_set


def delete_tags(tags: QuerySet[Tag]) -> ChangeSet | None:
    tagged = Car.tags.through.objects.filter(tag__in=tags.values("pk")).values("car")
    with (
        history.record_changes(Operation.DELETE_TAGS) as recorder,
        recorder.track(
            Car.objects.filter(pk__in=tagged), Tag.objects.filter(pk__in=tags.values("pk"))
        ),
    ):
        tags.delete()
    return recorder.change_set


def select_related_rows(records: QuerySet[Any]) -> Iterable[QuerySet[Any]]:
    """Lock these people or cars, and yield querysets of them and of the rows that undo restores.

    Personal links are left out: once revoked, they stay revoked.
    """
    model = records.model
    children = [Rating, ClearedRating, CarListEntry, NameAlias, *([Photo] if model is Car else [])]
    ids = records.select_for_update(of=["self"]).order_by("pk").values_list("pk", flat=True)
    for batch in split_query_batches(ids):
        yield model.objects.filter(pk__in=batch)
        for child in children:
            yield child._default_manager.filter(**{f"{model._meta.model_name}__in": batch})


def _select_tombstones(recorder: history.ChangeRecorder) -> QuerySet[NameAlias]:
    return NameAlias.objects.filter(person=None, car=None, created_at__gte=recorder.timestamp)


def _fetch_account_ids(people: QuerySet[Person]) -> list[int]:
    return list(people.filter(user__is_staff=False).values_list("user", flat=True))


def _delete_with_accounts(people: QuerySet[Person]) -> None:
    account_ids = _fetch_account_ids(people)
    with erasure.erase_traces(people):
        aliases.record_deletion(people)
        people.delete()
        for batch in split_query_batches(account_ids):
            User.objects.filter(pk__in=batch).delete()
