"""Validation and storage of a car's attributes, and the adding of cars by members."""

import re
from collections.abc import Iterable, Mapping, Sequence
from decimal import Decimal
from typing import Any, TypedDict, Unpack

from django.core.exceptions import ValidationError
from django.core.validators import ProhibitNullCharactersValidator
from django.db import transaction
from django.utils.translation import gettext as _

from ratings.db.batching import split_query_batches
from ratings.db.pagination import load_objects
from ratings.models import Car, Club, Tag
from ratings.services import aliases
from ratings.utils import names

ATTRIBUTE_FIELDS = ("year", "price", "link")
MAX_TAG_COUNT = 50
MAX_NEAR_MATCH_COUNT = 6

CarTag = Car.tags.through


class CarAttributes(TypedDict, total=False):
    """An omitted key leaves its attribute unchanged. None, "" and [] clear it."""

    year: int | None
    price: Decimal | None
    link: str
    tags: Sequence[str]
    available: bool


def split_tags(texts: Iterable[str]) -> list[str]:
    """Split `texts` at commas and vertical bars, and drop empty and duplicate tags."""
    tags: dict[str, str] = {}
    for text in texts:
        for tag in re.split("[,|]", text):
            tags.setdefault(names.normalize_name(tag), names.normalize_whitespace(tag))
    return [tag for key, tag in tags.items() if key]


def validate_attribute(name: str, value: Any) -> Any:
    """Return the cleaned `value` of attribute `name`, or raise `ValidationError`."""
    if name == "link" and value:
        value = value.strip()
        ProhibitNullCharactersValidator()(value)
    if name != "tags":
        field: Any = Car._meta.get_field(name)
        return field.clean(field.get_default() if value in (None, "") else value, None)
    tags = split_tags(value or ())
    if len(tags) > MAX_TAG_COUNT:
        message = _("A car can have at most %(limit)d tags; got %(count)d.")
        raise ValidationError(message, "tag_count", {"limit": MAX_TAG_COUNT, "count": len(tags)})
    for tag in tags:
        Tag._meta.get_field("name").run_validators(tag)
    return tags


def set_attributes(car: Car, **attributes: Unpack[CarAttributes]) -> None:
    """Store all `attributes`, or none and raise a `ValidationError` keyed by attribute."""
    values, errors = {}, {}
    for name, value in attributes.items():
        try:
            values[name] = validate_attribute(name, value)
        except ValidationError as error:
            errors[name] = error
    if errors:
        raise ValidationError(errors)
    fields = {name: values[name] for name in values if name != "tags"}
    if any(value not in (None, "", []) for value in values.values()):
        # Removing the sample must not delete a car that the club has edited.
        fields["is_sample"] = False
    with transaction.atomic():
        Car.objects.filter(pk=car.pk).update(**fields)
        if "tags" in values:
            set_tags({car.pk: values["tags"]})
    car.refresh_from_db()


@transaction.atomic
def set_tags(tags_by_car: Mapping[int, Sequence[str]]) -> None:
    """Replace each car id's tags with validated ones. An existing tag keeps its spelling."""
    keys = {tag: names.normalize_name(tag) for tags in tags_by_car.values() for tag in tags}
    tag_names = {key: tag for tag, key in reversed(keys.items())}
    ids = _fetch_tag_ids(tag_names)
    new = (Tag(name=tag) for key, tag in tag_names.items() if key not in ids)
    if Tag.objects.bulk_create(new, ignore_conflicts=True):
        ids = _fetch_tag_ids(tag_names)

    pairs = {(car, ids[keys[tag]]) for car, tags in tags_by_car.items() for tag in tags}
    stored = {
        (car, tag): pk
        for batch in split_query_batches(tags_by_car)
        for pk, car, tag in CarTag.objects.filter(car__in=batch).values_list("pk", "car", "tag")
    }
    for batch in split_query_batches(stored[pair] for pair in stored.keys() - pairs):
        CarTag.objects.filter(pk__in=batch).delete()
    added = (CarTag(car_id=car, tag_id=tag) for car, tag in sorted(pairs - stored.keys()))
    CarTag.objects.bulk_create(added, ignore_conflicts=True)
    delete_unused_tags()


def delete_unused_tags() -> None:
    """Call after deleting cars."""
    Tag.objects.filter(cars=None).delete()


def _fetch_tag_ids(keys: Iterable[str]) -> dict[str, int]:
    return {
        key: pk
        for batch in split_query_batches(keys)
        for key, pk in Tag.objects.filter(key__in=batch).values_list("key", "pk")
    }


def can_add_car(name: str) -> bool:
    """Return whether members may add cars and no car is called `name`."""
    return Club.get_current().members_add_cars and not Car.objects.filter_by_name(name).exists()


def find_near_matches(name: str, limit: int = MAX_NEAR_MATCH_COUNT) -> list[Car]:
    """Return the cars of which `name` may be a former name or a misspelling, best first."""
    renamed = [alias.car_id for alias in aliases.find_aliases(Car, [name]).values() if alias.car_id]
    ids = list(dict.fromkeys([*renamed, *Car.objects.find_similar_ids(name, limit)]))
    return list(load_objects(Car.objects.prefetch_related("tags"), ids[:limit]).values())
