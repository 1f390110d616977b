"""Records renames, merges and deletions of people and cars, so that no import reverts them."""

from collections.abc import Iterable, Sequence
from itertools import repeat
from typing import Any

from django.db import transaction
from django.db.models import Q, QuerySet

from ratings.models import ClearedRating, NameAlias, NamedModel, Person
from ratings.services import privacy
from ratings.services.privacy_log import compute_digest, get_site_id
from ratings.utils.names import MAX_NAME_LENGTH, normalize_name, replace_control_characters

Kind, Reason = NameAlias.Kind, NameAlias.Reason
# In a tombstone, this distinguishes a car's external id from a name.
EXTERNAL_ID_PREFIX = "ext:"


def get_entity_type(model: type[NamedModel]) -> str:
    """Return "person" or "car", which is also the name of the foreign key to `model`."""
    return Kind.PERSON.value if issubclass(model, Person) else Kind.CAR.value


@transaction.atomic
def record_rename(item: NamedModel, old_name: str) -> None:
    """Call once `item` has its new name. A sample person's old name stays free for others."""
    if isinstance(item, Person):
        if item.is_sample:
            return
        privacy.record_rename(item, old_name)
    create_alias(item, old_name, Reason.RENAMED)


@transaction.atomic
def record_merge(target: NamedModel, duplicate: NamedModel) -> None:
    """Call before deleting `duplicate`."""
    if isinstance(target, Person) and isinstance(duplicate, Person):
        privacy.record_merge(target, duplicate)
    field = get_entity_type(type(target))
    other_field = "car" if field == Kind.PERSON else "person"
    NameAlias.objects.filter(**{field: duplicate}).update(**{field: target})
    create_alias(target, duplicate.name, Reason.MERGED)
    already_cleared = ClearedRating.objects.filter(**{field: target}).values(other_field)
    cleared = ClearedRating.objects.filter(**{field: duplicate})
    cleared.exclude(**{f"{other_field}__in": already_cleared}).update(**{field: target})


@transaction.atomic
def record_deletion(queryset: QuerySet[Any]) -> None:
    """Call before deleting these people or cars. It replaces their names with tombstones."""
    entity_type, records = (
        get_entity_type(queryset.model),
        queryset.filter(is_sample=False).order_by(),
    )
    secret = ""
    if entity_type == Kind.PERSON:
        privacy.record_deletion(records)
        secret = get_site_id()
    aliases = NameAlias.objects.filter(**{f"{entity_type}__in": records.values("pk")})
    raw_names = [
        *aliases.values_list("name", "occurrence", "is_confirmed"),
        *((name, 1, False) for name in records.values_list("name", flat=True)),
    ]
    if entity_type == Kind.CAR:
        external_ids = records.exclude(external_id=None).values_list("external_id", flat=True)
        raw_names += [(EXTERNAL_ID_PREFIX + value, 1, False) for value in external_ids]
    aliases.delete()
    tombstones = (
        NameAlias(
            kind=entity_type,
            reason=Reason.DELETED,
            name="" if secret else name[:MAX_NAME_LENGTH],
            key=_build_key(normalize_name(name), secret),
            secret=secret,
            occurrence=occurrence,
            is_confirmed=is_confirmed,
        )
        for name, occurrence, is_confirmed in raw_names
    )
    NameAlias.objects.bulk_create(tombstones, ignore_conflicts=True)


def create_alias(item: NamedModel, name: str, reason: str) -> None:
    """Make `name` an alias of `item`, unless it already is an alias of another record."""
    entity_type, aliases = get_entity_type(type(item)), NameAlias.objects.using(item._state.db)
    alias = NameAlias(
        kind=entity_type, reason=reason, name=name, key=normalize_name(name), **{entity_type: item}
    )
    aliases.bulk_create([alias], ignore_conflicts=True)
    aliases.filter(key=normalize_name(item.name), occurrence=1, **{entity_type: item}).delete()


@transaction.atomic
def delete_aliases(aliases: Iterable[NameAlias]) -> None:
    """Delete `aliases`, so that an import treats their names as new."""
    site_id, digests = get_site_id(), []
    for alias in aliases:
        if alias.kind == Kind.PERSON and alias.occurrence == 1:
            digests.append(alias.key if alias.secret else compute_digest(alias.key, site_id))
        NameAlias.objects.filter(pk=alias.pk).delete()
    privacy.release_names(digests)


def find_aliases(
    model: type[NamedModel], raw_names: Sequence[str], occurrences: Iterable[int] | None = None
) -> dict[int, NameAlias]:
    """Map the index of each of `raw_names` that has an alias or a tombstone to that row."""
    entity_type = get_entity_type(model)
    aliases = NameAlias.objects.filter(kind=entity_type).select_related(entity_type)
    return match_aliases(aliases, raw_names, occurrences)


def match_aliases(
    aliases: Iterable[NameAlias], raw_names: Sequence[str], occurrences: Iterable[int] | None = None
) -> dict[int, NameAlias]:
    """Like `find_aliases`, among `aliases`. If a name matches several, the oldest wins."""
    by_key = {(alias.secret, alias.key, alias.occurrence): alias for alias in aliases}
    if not by_key:
        return {}
    secrets = {alias.secret for alias in by_key.values()}
    matches = {}
    pairs = zip(raw_names, repeat(1) if occurrences is None else occurrences, strict=False)
    for index, (name, occurrence) in enumerate(pairs):
        key = normalize_name(name)
        candidates = (
            by_key.get((secret, _build_key(key, secret), occurrence)) for secret in secrets
        )
        if alias := min(filter(None, candidates), key=lambda match: match.pk, default=None):
            matches[index] = alias
    return matches


def build_alias_filter(name: str) -> Q:
    """Match the aliases and tombstones of `name`."""
    key = normalize_name(replace_control_characters(name))
    secrets = NameAlias.objects.values_list("secret", flat=True).distinct()
    return Q(key__in=[_build_key(key, secret) for secret in secrets])


def _build_key(normalized_name: str, secret: str) -> str:
    return compute_digest(normalized_name, secret) if secret else normalized_name
