"""Helpers for tests of the undo history."""

import json
from compression import zstd

from django.contrib.auth.models import User

from ratings import models
from ratings.services import history

CLUB_MODELS = [
    User,
    models.Person,
    models.Car,
    models.Photo,
    models.Rating,
    models.ClearedRating,
    models.CarListEntry,
    models.NameAlias,
]


def dump_club_data():
    """Return every row that an undo must restore, with its id."""
    tables = {model: list(model.objects.order_by("pk").values()) for model in CLUB_MODELS}
    return tables | {models.Tag: set(models.Tag.objects.values_list("name", "cars"))}


def get_scores(person_name):
    ratings = models.Rating.objects.filter(person__name=person_name)
    return {name: float(score) for name, score in ratings.values_list("car__name", "score")}


def undo_latest():
    return history.undo_change_set(models.ChangeSet.objects.first().pk)


def read_history_text():
    """Return the decompressed content of every change set."""
    entries = models.ChangeSet.objects.values_list("details", "row_changes")
    content = [(details, json.loads(zstd.decompress(data))) for details, data in entries]
    return json.dumps(content, ensure_ascii=False)
