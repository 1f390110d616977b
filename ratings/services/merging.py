"""Merges duplicate people or cars, with every row that refers to them."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from django.contrib.admin.models import LogEntry
from django.contrib.contenttypes.models import ContentType
from django.db import transaction
from django.db.models import Count, Exists, Model, OuterRef, QuerySet
from django.utils.translation import gettext as _

from ratings.db.batching import split_query_batches
from ratings.exceptions import UserError
from ratings.models import (
    Car,
    CarListEntry,
    ChangeSet,
    ClearedRating,
    NamedModel,
    Person,
    Photo,
    Rating,
)
from ratings.services import aliases, history
from ratings.services.cars import MAX_TAG_COUNT, set_tags
from ratings.services.deletion import select_related_rows
from ratings.utils import prices

MAX_MERGE_COUNT = 20
# The target takes each attribute from the first record that has it. The values are formatters.
ATTRIBUTE_FORMATTERS: dict[str, Callable[[Any], str]] = {
    "year": lambda year: f"{_('Year')}: {year}",
    "price": lambda price: f"{_('Price')}: {prices.format_price(price)}",
    "link": lambda link: f"{_('Link')}: {link}",
    "photo_version": lambda version: _("Photo"),
    "external_id": lambda external_id: f"{_('External id')}: {external_id}",
}


class RatingCollision(NamedTuple):
    """Ratings that have the same person and car after the merge."""

    kept: Rating
    dropped: list[Rating]

    @property
    def note(self) -> str:
        """The first note that is not empty. All are by one person about one car."""
        return next((rating.note for rating in (self.kept, *self.dropped) if rating.note), "")

    @property
    def is_conflict(self) -> bool:
        notes = ("", self.note)
        return any(r.score != self.kept.score or r.note not in notes for r in self.dropped)


class MergePlan:
    """The merge of `records` into the first of them. Build and apply it in one transaction.

    Of colliding ratings, a member's own is kept, then one set on the site, then that of the
    record that comes first in `records`.
    """

    def __init__(self, records: Sequence[NamedModel]) -> None:
        self.records = _lock_records(records)
        if not 2 <= len(self.records) <= MAX_MERGE_COUNT:
            message = _("A merge requires 2 to %(maximum)d different records; got %(count)d.")
            values = {"maximum": MAX_MERGE_COUNT, "count": len(self.records)}
            raise UserError(message % values, code="merge_count")
        self.target, *self.duplicates = self.records
        self.merges_people = isinstance(self.target, Person)
        self._field, self._other_field = (
            ("person", "car") if self.merges_people else ("car", "person")
        )
        members = [record for record in self.records if self.merges_people and record.user_id]
        if len(members) > 1:
            message = _("People who both have accounts cannot be merged. Delete one account first.")
            raise UserError(message, code="multiple_accounts")
        self.sign_in_notice = ""
        if members and members[0] != self.target:
            self.sign_in_notice = format_sign_in_notice(members[0].name, self.target.name)
        self._collisions = self._find_collisions()
        self.conflicts = [collision for collision in self._collisions if collision.is_conflict]
        self.dropped_attributes: list[str] = []
        self._attributes = self._merge_attributes()
        self._tag_names = [] if self.merges_people else self._merge_tag_names()

    def get_confirmed_state(self) -> object:
        """Return everything that the confirmation page shows."""
        ratings = [(r.pk, r.score, r.note) for c in self.conflicts for r in (c.kept, *c.dropped)]
        records = [(record.pk, record.name) for record in self.records]
        return records, ratings, self.dropped_attributes, bool(self.sign_in_notice)

    def apply(self) -> ChangeSet | None:
        target, operations = self.target, ChangeSet.Operation
        operation = operations.MERGE_PEOPLE if self.merges_people else operations.MERGE_CARS
        records = type(target).objects.filter(pk__in=[record.pk for record in self.records])
        with (
            history.record_changes(operation, target_id=target.pk, target_name=target.name) as log,
            log.track(*select_related_rows(records)),
        ):
            self._move_ratings()
            for duplicate in self.duplicates:
                self._move_rows(duplicate)
                (_inherit_account if self.merges_people else _inherit_photo)(target, duplicate)
                target.is_sample &= duplicate.is_sample
            # In reverse: an import prefers the row under the newest alias.
            for duplicate in reversed(self.duplicates):
                aliases.record_merge(target, duplicate)
                duplicate.delete()
            vars(target).update(self._attributes)
            target.save()
            if self._tag_names:
                set_tags({target.pk: self._tag_names})
            self._resolve_cleared_ratings()
        return log.change_set

    def _select_rows[M: Model](self, model: type[M], owners: Sequence[NamedModel]) -> QuerySet[M]:
        return model._default_manager.filter(**{f"{self._field}__in": owners})

    def _find_collisions(self) -> list[RatingCollision]:
        ratings, other = self._select_rows(Rating, self.records), self._other_field
        repeated = ratings.values(other).annotate(n=Count("pk")).filter(n__gt=1).values(other)
        colliding = ratings.filter(**{f"{other}__in": repeated}).order_by(f"{other}__sort", other)
        groups = defaultdict(list)
        for rating in colliding.select_for_update(of=["self"]):
            groups[getattr(rating, f"{other}_id")].append(rating)
        indices = {record.pk: index for index, record in enumerate(self.records)}

        def get_precedence(rating: Rating) -> tuple[bool, bool, int]:
            index = indices[getattr(rating, f"{self._field}_id")]
            return not rating.set_by_member, not rating.set_on_site, index

        ranked = (sorted(group, key=get_precedence) for group in groups.values())
        return [RatingCollision(kept, dropped) for kept, *dropped in ranked]

    def _merge_attributes(self) -> dict[str, Any]:
        dates = filter(None, (record.created_at for record in self.records))
        attributes: dict[str, Any] = {"created_at": min(dates, default=None)}
        specifications: dict[str, str] = {}
        for record in self.records:
            dropped = [
                format_value(value)
                for name, format_value in ATTRIBUTE_FORMATTERS.items()
                if (value := getattr(record, name, None)) not in (None, "")
                and attributes.setdefault(name, value) != value
            ] + [
                f"{label}: {text}"
                for label, text in getattr(record, "specifications", ())
                if specifications.setdefault(label, text) != text
            ]
            self.dropped_attributes += [f"{text} ({record})" for text in dropped]
        if specifications:
            attributes["specifications"] = [list(pair) for pair in specifications.items()]
        return attributes

    def _merge_tag_names(self) -> list[str]:
        names = list(dict.fromkeys(tag.name for car in self.records for tag in car.tags.all()))
        if surplus := names[MAX_TAG_COUNT:]:
            self.dropped_attributes.append(f"{_('Tags')}: {', '.join(surplus)}")
        return names[:MAX_TAG_COUNT]

    def _move_ratings(self) -> None:
        for batch in split_query_batches(r.pk for c in self._collisions for r in c.dropped):
            Rating.objects.filter(pk__in=batch).delete()
        for collision in self._collisions:
            if collision.note != collision.kept.note:
                Rating.objects.filter(pk=collision.kept.pk).update(note=collision.note)
        self._select_rows(Rating, self.duplicates).update(**{self._field: self.target})

    def _move_rows(self, duplicate: NamedModel) -> None:
        """Give the target the duplicate's admin log, and the list entries that it lacks."""
        listed = self._select_rows(CarListEntry, [self.target]).values(self._other_field)
        entries = self._select_rows(CarListEntry, [duplicate])
        entries.exclude(**{f"{self._other_field}__in": listed}).update(**{self._field: self.target})
        content_type = ContentType.objects.get_for_model(duplicate)
        log_entries = LogEntry.objects.filter(content_type=content_type, object_id=duplicate.pk)
        log_entries.update(object_id=self.target.pk)

    def _resolve_cleared_ratings(self) -> None:
        """Where one record has a rating that another had cleared, keep it as set on the site."""
        ratings = self._select_rows(Rating, [self.target])
        cleared = self._select_rows(ClearedRating, [self.target])
        same_pair = {self._other_field: OuterRef(self._other_field)}
        ratings.filter(Exists(cleared.filter(**same_pair))).update(set_on_site=True)
        cleared.filter(Exists(ratings.filter(**same_pair))).delete()


@transaction.atomic
def merge_records(records: Sequence[NamedModel]) -> MergePlan:
    """Merge `records` into the first of them, without a confirmation."""
    plan = MergePlan(records)
    plan.apply()
    return plan


def format_sign_in_notice(old_name: str, new_name: str) -> str:
    notice = _("The member “%(old)s” becomes “%(new)s”, and can sign in with either name.")
    return notice % {"old": old_name, "new": new_name}


def _lock_records(records: Sequence[NamedModel]) -> list[Any]:
    """Reload and lock `records`, so that none is rated or claimed during the merge."""
    ids = list(dict.fromkeys(record.pk for record in records))
    stored = type(records[0]).objects.select_for_update().in_bulk(ids) if ids else {}
    return [stored[pk] for pk in ids if pk in stored]


def _inherit_photo(target: Car, duplicate: Car) -> None:
    if not Photo.objects.filter(car=target).exists():
        Photo.objects.filter(car=duplicate).update(car=target)


def _inherit_account(target: Person, duplicate: Person) -> None:
    target.user_id = target.user_id or duplicate.user_id
    target.hidden |= duplicate.hidden
    # A merge with an imported person confirms the name.
    target.is_self_registered &= duplicate.is_self_registered
    if duplicate.user_id:
        # These links were made for an unclaimed person, and would now reset a member's password.
        target.links.all().delete()
