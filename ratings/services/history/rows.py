"""Row images: the JSON form in which a change set stores rows, equal on both database engines."""

import json
import zlib
from base64 import b64encode
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable
from compression import zstd
from typing import Any, NamedTuple

from django.apps import apps
from django.contrib.auth.models import User
from django.db.models import Model, QuerySet

from ratings.db.batching import split_query_batches
from ratings.models import Car, CarListEntry, ClearedRating, Person, Rating
from ratings.models.fields import NameKeyField

type Row = dict[str, Any]
type Key = tuple[int, ...]
type RowChanges = dict[type[Model], list[RowChange]]

# Other rows refer to these, so undo updates them in place. In order of insertion.
PARENT_MODELS: tuple[type[Model], ...] = (User, Person, Car)
# These are identified by person and car: their ids change when they are cleared and set again.
PAIR_MODELS = (Rating, ClearedRating, CarListEntry)

ENCODERS: dict[str, Callable[[Any], str]] = {
    "BinaryField": lambda value: b64encode(value).decode(),
    "DateTimeField": str,
    "DecimalField": str,
}


class RowChange(NamedTuple):
    """`before` is None for an insert, and `after` is None for a delete.

    For an update of a parent model, both hold the changed columns. Otherwise `before` is the
    whole row and `after` is a checksum, so a change set never holds a name that it inserted.
    """

    key: Key
    before: Row | None
    after: Any


def get_key_columns(model: type[Model]) -> list[str]:
    return ["person_id", "car_id"] if model in PAIR_MODELS else [model._meta.pk.attname]


def load_rows(queryset: QuerySet[Any]) -> dict[Key, Row]:
    """Return the row images of `queryset`. A car's image also holds the names of its `tags`."""
    model = queryset.model
    fields = [field for field in model._meta.concrete_fields if not isinstance(field, NameKeyField)]
    rows = list(queryset.order_by().values(*(field.attname for field in fields)))
    for field in fields:
        if encode := ENCODERS.get(field.get_internal_type()):
            for row in rows:
                if (value := row[field.attname]) is not None:
                    row[field.attname] = encode(value)
    if model is Car:
        _attach_tag_names(rows)
    keys = zip(*([row[column] for row in rows] for column in get_key_columns(model)), strict=True)
    return dict(zip(keys, rows, strict=True))


def load_rows_by_key(queryset: QuerySet[Any], keys: Collection[Key]) -> dict[Key, Row]:
    """Return at least the rows with these `keys`, by the key column with the fewest values."""
    columns = enumerate(get_key_columns(queryset.model))
    values = {column: {key[index] for key in keys} for index, column in columns}
    column = min(values, key=lambda column: len(values[column]))
    rows: dict[Key, Row] = {}
    for batch in split_query_batches(values[column]):
        rows |= load_rows(queryset.filter(**{f"{column}__in": batch}))
    return rows


def decode_row(model: type[Model], row: Row) -> Row:
    """Convert a row image to model field values, leaving out `tags`."""
    fields = (field for field in model._meta.concrete_fields if field.attname in row)
    return {field.attname: field.to_python(row[field.attname]) for field in fields}


def compute_checksum(row: Row | None) -> int | None:
    return None if row is None else zlib.crc32(ascii([*row.values()]).encode())


def compress_changes(changes: RowChanges) -> bytes:
    tables = {model._meta.db_table: rows for model, rows in changes.items() if rows}
    return zstd.compress(json.dumps(tables).encode())


def decompress_changes(data: bytes | memoryview) -> RowChanges:
    models = {model._meta.db_table: model for model in apps.get_models(include_auto_created=True)}
    return {
        models[table]: [RowChange(tuple(key), before, after) for key, before, after in rows]
        for table, rows in json.loads(zstd.decompress(data)).items()
    }


def get_deleted_rows(changes: RowChanges, model: type[Model]) -> list[Row]:
    return [before for _key, before, after in changes.get(model, ()) if before and after is None]


def get_person_id(model: type[Model], change: RowChange) -> int | None:
    if model is Person or model in PAIR_MODELS:
        return change.key[0]
    return (change.before or {}).get("person_id")


def _attach_tag_names(cars: Iterable[Row]) -> None:
    tag_names = defaultdict[int, list[str]](list)
    for car in cars:
        car["tags"] = tag_names[car["id"]]
    for batch in split_query_batches(list(tag_names)):
        pairs = Car.tags.through.objects.filter(car__in=batch).values_list("car", "tag__name")
        for car_id, name in sorted(pairs):
            tag_names[car_id].append(name)
