"""Records privacy decisions, and enforces them when old data returns by restore, import or undo.

A person is identified by their id and by the digest of each name that they have had. Enforcement
only hides and erases: it never makes anything visible.
"""

from collections.abc import Collection, Container, Iterable, Iterator
from contextlib import contextmanager
from datetime import datetime
from itertools import chain
from typing import Any, NamedTuple, Self

from django.db import DEFAULT_DB_ALIAS, transaction
from django.db.models import QuerySet
from django.db.models.signals import post_save
from django.dispatch import receiver

from ratings.db.batching import split_query_batches
from ratings.models import NameAlias, Person, PrivacyDecision, Rating
from ratings.services import privacy_log
from ratings.services.privacy_log import Key, Log, compute_digest, get_site_id
from ratings.utils.names import normalize_name

Subject, Action = PrivacyDecision.Subject, PrivacyDecision.Action
IDENTITY_SUBJECTS = [Subject.PERSON, Subject.NAME]
WITHDRAWAL_ACTIONS = [Action.WITHDRAWN, Action.DELETED]


class PublishedData(NamedTuple):
    """What is public at one moment. Enforcement skips it, since it is already visible."""

    person_ids: set[int]
    # Person id, car id and text.
    notes: set[tuple[int, int, str]]

    @classmethod
    def load(cls) -> Self:
        person_ids = Person.objects.filter(hidden=False).order_by().values_list("pk", flat=True)
        notes = Rating.objects.filter(note__gt="").values_list("person", "car", "note")
        return cls(set(person_ids), set(notes))


@transaction.atomic
def set_hidden(people: Iterable[Person], hidden: bool) -> None:
    for batch in split_query_batches(people):
        rows = Person.objects.filter(pk__in=[person.pk for person in batch])
        rows.update(hidden=hidden)
        # The name is logged even if a restore has just removed the row.
        site_id = get_site_id()
        keys = [
            _build_name_key(person.name, person.pk, site_id)
            for person in batch
            if not person.is_sample
        ]
        privacy_log.append_decisions([*keys, *load_identity_keys(rows)], _get_action(hidden))


@receiver(post_save, sender=Person)
def record_saved_person(instance: Person, created: bool, raw: bool, **signal: Any) -> None:
    """Log the stored `hidden` flag. A person who was never hidden needs no entry."""
    if raw or (created and not instance.hidden):
        return
    stored = Person.objects.filter(pk=instance.pk)
    hidden = stored.filter(hidden=True).exists()
    if hidden or PrivacyDecision.objects.filter(owner_id=instance.pk).exists():
        privacy_log.append_decisions(load_identity_keys(stored), _get_action(hidden))


def record_rename(person: Person, old_name: str) -> None:
    site_id = get_site_id()
    for name, action in (old_name, Action.WITHDRAWN), (person.name, Action.ALLOWED):
        key = _build_name_key(name, person.pk, site_id)._replace(subject=Subject.FORMER_NAME)
        privacy_log.append_decisions([key], action)
    _add_identity_keys(person, [_build_name_key(old_name, person.pk, site_id)])


def record_merge(target: Person, duplicate: Person) -> None:
    """Make the later decisions of `target` apply to `duplicate` too."""
    _add_identity_keys(target, load_identity_keys(Person.objects.filter(pk=duplicate.pk)))


def record_merge_undo(target_id: int, duplicates: QuerySet[Person]) -> None:
    """Revert `record_merge` for those of the restored `duplicates` that are visible."""
    keys = load_identity_keys(duplicates.filter(hidden=False))
    owned_keys = (key._replace(owner_id=target_id) for key in keys)
    privacy_log.append_decisions(owned_keys, Action.RELEASED)


def record_deletion(people: QuerySet[Person]) -> None:
    privacy_log.append_decisions(load_identity_keys(people), Action.DELETED)


def record_note_withdrawal(ratings: QuerySet[Rating]) -> None:
    """Call before the notes of `ratings` are replaced, emptied or deleted."""
    for owner_id, note in list(ratings.filter(note__gt="").values_list("person", "note")):
        # A backup may hold the note under the id of a duplicate that has been merged since.
        merged = PrivacyDecision.objects.filter(owner_id=owner_id, subject=Subject.PERSON)
        person_ids = {owner_id, *map(int, merged.values_list("identifier", flat=True))}
        digest = compute_digest(note, get_site_id())
        keys = (Key(Subject.NOTE, digest, person_id) for person_id in person_ids)
        privacy_log.append_decisions(keys, Action.WITHDRAWN)


def release_names(digests: Iterable[str]) -> None:
    """Record that these names no longer identify anyone who hid, was renamed or was deleted."""
    for batch in split_query_batches(digests):
        rows = PrivacyDecision.objects.filter(subject=Subject.NAME, identifier__in=batch)
        privacy_log.append_decisions(privacy_log.load_from_table(rows), Action.RELEASED)


@contextmanager
def enforce_decisions(since: datetime | None = None) -> Iterator[None]:
    """Apply the decisions made after `since` to the people and notes that the block publishes.

    A person published under someone's former name is hidden, since the log lacks the new name.
    With `since`, earlier decisions about visible people are retracted, as an undo requires.
    """
    withdrawals = PrivacyDecision.objects.filter(action__in=WITHDRAWAL_ACTIONS).exclude(owner_id=0)
    if not withdrawals.exists():
        yield
        return
    published = PublishedData.load()
    recent = withdrawals.filter(decided_at__gt=since) if since else withdrawals
    released = PrivacyDecision.objects.filter(action=Action.RELEASED).values("identifier")
    log = privacy_log.load_from_table(
        recent.exclude(subject=Subject.FORMER_NAME, identifier__in=released)
    )
    for key in select_withdrawn(log, [Subject.FORMER_NAME]):
        log[key._replace(subject=Subject.NAME)] = log[key]
    yield
    hide_withdrawn_people(log, published.person_ids)
    erase_withdrawn_notes(log, published.notes)
    if since:
        returned = Person.objects.filter(hidden=False, pk__in=withdrawals.values("owner_id"))
        returned_keys = privacy_log.load_from_table(
            withdrawals.filter(subject__in=IDENTITY_SUBJECTS, owner_id__in=returned.values("pk"))
        )
        privacy_log.append_decisions(returned_keys, Action.ALLOWED)


def hide_withdrawn_people(
    log: Log, exempt_ids: Container[int], using: str = DEFAULT_DB_ALIAS
) -> None:
    """Hide everyone outside `exempt_ids` whose id or name `log` marks as withdrawn or deleted."""
    withdrawn = {(key.subject, key.identifier) for key in select_withdrawn(log, IDENTITY_SUBJECTS)}
    visible = Person.objects.using(using).filter(hidden=False)
    keys = build_identity_keys(visible, exempt_ids) if withdrawn else ()
    person_ids = {key.owner_id for key in keys if (key.subject, key.identifier) in withdrawn}
    for batch in split_query_batches(person_ids):
        visible.filter(pk__in=batch).update(hidden=True)


def erase_withdrawn_notes(
    log: Log, exempt_notes: Container[tuple[int, int, str]], using: str = DEFAULT_DB_ALIAS
) -> int:
    """Empty the notes outside `exempt_notes` that `log` marks as withdrawn; return their count."""
    withdrawn, site_id = select_withdrawn(log, [Subject.NOTE]), get_site_id(using)
    ratings = Rating.objects.using(using).filter(note__gt="")
    rating_ids = [
        pk
        for pk, person_id, car_id, note in ratings.values_list("pk", "person", "car", "note")
        if (person_id, car_id, note) not in exempt_notes
        and Key(Subject.NOTE, compute_digest(note, site_id), person_id) in withdrawn
    ]
    for batch in split_query_batches(rating_ids):
        ratings.filter(pk__in=batch).update(note="")
    return len(rating_ids)


def select_withdrawn(log: Log, subjects: Collection[str]) -> set[Key]:
    return {key for key in log if key.subject in subjects and log[key].action in WITHDRAWAL_ACTIONS}


def load_identity_keys(people: QuerySet[Person]) -> set[Key]:
    """Return the current keys of `people`, and those that the log holds for them."""
    logged = PrivacyDecision.objects.filter(
        subject__in=IDENTITY_SUBJECTS, owner_id__in=people.values("pk")
    ).exclude(action=Action.RELEASED)
    return {*build_identity_keys(people), *privacy_log.load_from_table(logged)}


def build_identity_keys(people: QuerySet[Person], exempt_ids: Container[int] = ()) -> Iterator[Key]:
    """Yield a key for each id, name and alias. A sample person's name identifies nobody."""
    people, site_id = people.order_by(), get_site_id(people.db)
    for person_id in people.values_list("pk", flat=True):
        if person_id not in exempt_ids:
            yield Key(Subject.PERSON, str(person_id), person_id)
    aliases = NameAlias.objects.using(people.db).filter(person__in=people.values("pk"))
    for person_id, normalized_name in chain(
        people.filter(is_sample=False).values_list("pk", "key"),
        # A later occurrence of a name in a sheet is a namesake of the first.
        aliases.filter(occurrence=1).values_list("person", "key"),
    ):
        if person_id not in exempt_ids:
            yield Key(Subject.NAME, compute_digest(normalized_name, site_id), person_id)


def _add_identity_keys(person: Person, keys: Iterable[Key]) -> None:
    owned_keys = (key._replace(owner_id=person.pk) for key in keys)
    privacy_log.append_decisions(owned_keys, _get_action(person.hidden))


def _build_name_key(name: str, person_id: int, site_id: str) -> Key:
    return Key(Subject.NAME, compute_digest(normalize_name(name), site_id), person_id)


def _get_action(hidden: bool) -> str:
    return Action.WITHDRAWN if hidden else Action.ALLOWED
