"""Finding, creating and renaming people and cars by name or by external id."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from contextlib import suppress
from typing import Any, cast

from django.core.exceptions import ValidationError
from django.db import transaction
from django.db.models import QuerySet

from ratings.db.batching import split_query_batches
from ratings.db.locks import acquire_advisory_lock
from ratings.models import EntityModel
from ratings.services import aliases
from ratings.utils import names


def find_ids(queryset: QuerySet[Any], references: Collection[int | str]) -> dict[int | str, int]:
    """Map `references` to ids in `queryset`. An int is an id, and a str is an external id."""
    lookups: dict[str, list[int | str]] = {
        "pk": [value for value in references if isinstance(value, int) and 0 <= value < 2**63],
        "external_id": [value for value in references if isinstance(value, str)],
    }
    return {
        row[0]: row[1]
        for field, values in lookups.items()
        for batch in split_query_batches(values)
        for row in queryset.order_by().filter(**{f"{field}__in": batch}).values_list(field, "id")
    }


def get_or_create_entity[E: EntityModel](
    model: type[E], name: str, external_id: str | None = None
) -> tuple[E, bool]:
    """Look up by `external_id`, or by `name` if that is None. Return the record and is_new."""
    objects = cast(QuerySet[E], model._default_manager.all())
    if external_id is None:
        defaults = {"name": names.normalize_whitespace(name)}
        return objects.get_or_create(key=names.normalize_name(name), defaults=defaults)
    is_new = bool(create_missing_entities(model, {external_id: name}))
    return objects.get(external_id=external_id), is_new


@transaction.atomic
def create_missing_entities(model: type[EntityModel], names_by_id: Mapping[str, str]) -> int:
    """Create a record for each external id that has none, and return how many were created.

    An empty name defaults to the external id. A name that is taken gets a suffix: "Ann (2)".
    """
    objects = model._default_manager.all()
    if len(find_ids(objects, names_by_id)) == len(names_by_id):
        return 0
    acquire_advisory_lock("create entities")
    existing = find_ids(objects, names_by_id)
    new_ids = [external_id for external_id in names_by_id if external_id not in existing]
    requested = [_clean_name(names_by_id[external_id] or external_id) for external_id in new_ids]
    unique_names = _make_names_unique(objects, requested)
    records = zip(new_ids, unique_names, strict=True)
    return len(objects.bulk_create(model(external_id=key, name=name) for key, name in records))


@transaction.atomic
def update_identity(entity: EntityModel, **changes: str | None) -> None:
    """Set `name` and `external_id`. A duplicate raises `ValidationError` with code "unique"."""
    old_name = entity.name
    vars(entity).update(changes)
    other_fields = {field.name for field in entity._meta.fields} - changes.keys()
    entity.full_clean(exclude=other_fields, validate_constraints=False)
    entity.save(update_fields=changes)
    if entity.name != old_name:
        aliases.record_rename(entity, old_name)


def _clean_name(text: str) -> str:
    """An external id may be blank or hold control characters, which a name may not."""
    name = names.replace_control_characters(text)
    with suppress(ValidationError):
        names.validate_name(name)
        return name
    return "?"


def _make_names_unique(queryset: QuerySet[Any], requested: list[str]) -> list[str]:
    """Give each of the `requested` names the lowest suffix that is not in use."""
    pending, unique_names = defaultdict(list), list(requested)
    used_keys: set[str] = set()
    for index, name in enumerate(requested):
        pending[names.normalize_name(name)].append(index)
    # Each round tries twice as many suffixes, so n namesakes cost log(n) queries.
    numbers = range(1, 2)
    while pending:
        candidates = [
            (key, number, names.normalize_name(names.add_suffix(requested[indices[0]], number)))
            for key, indices in pending.items()
            for number in numbers
        ]
        for batch in split_query_batches(candidate for _key, _number, candidate in candidates):
            used_keys.update(
                queryset.order_by().filter(key__in=batch).values_list("key", flat=True)
            )
        for key, number, candidate in candidates:
            if pending[key] and candidate not in used_keys:
                used_keys.add(candidate)
                index = pending[key].pop(0)
                unique_names[index] = names.add_suffix(requested[index], number)
        pending = defaultdict(list, {key: indices for key, indices in pending.items() if indices})
        numbers = range(numbers.stop, 2 * numbers.stop)
    return unique_names
