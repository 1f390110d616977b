"""The undo history."""

from datetime import timedelta
from typing import Self

from django.db import models
from django.utils import timezone

RETENTION_PERIOD = timedelta(days=30)


class ChangeSetQuerySet(models.QuerySet["ChangeSet"]):
    def exclude_expired(self) -> Self:
        return self.filter(created_at__gt=timezone.now() - RETENTION_PERIOD)

    def defer_payload(self) -> Self:
        return self.defer("row_changes", "rating_upserts", "person_ids")


class ChangeSet(models.Model):
    """One import, merge or deletion, with the data that inverts it. See `services.history`."""

    class Operation(models.TextChoices):
        IMPORT_RATINGS = "import_ratings"
        IMPORT_CARS = "import_cars"
        MERGE_PEOPLE = "merge_people"
        MERGE_CARS = "merge_cars"
        DELETE_PEOPLE = "delete_people"
        DELETE_CARS = "delete_cars"
        DELETE_RATINGS = "delete_ratings"
        DELETE_TAGS = "delete_tags"
        REMOVE_SAMPLE = "remove_sample"

    # The permissions that each operation requires, and therefore its undo too.
    PERMISSIONS: dict[str, list[str]] = {
        Operation.IMPORT_RATINGS: [
            "ratings.add_rating",
            "ratings.change_rating",
            "ratings.add_person",
            "ratings.add_car",
        ],
        Operation.IMPORT_CARS: ["ratings.add_car", "ratings.change_car"],
        Operation.MERGE_PEOPLE: ["ratings.change_person", "ratings.delete_person"],
        Operation.MERGE_CARS: ["ratings.change_car", "ratings.delete_car"],
        Operation.DELETE_PEOPLE: ["ratings.delete_person"],
        Operation.DELETE_CARS: ["ratings.delete_car"],
        Operation.DELETE_RATINGS: ["ratings.delete_rating"],
        Operation.DELETE_TAGS: ["ratings.delete_tag"],
        Operation.REMOVE_SAMPLE: ["ratings.delete_person", "ratings.delete_car"],
    }

    operation = models.CharField(max_length=16, choices=Operation)
    created_at = models.DateTimeField(default=timezone.now, db_index=True)
    # The names and counts in the summary, which is rendered in the reader's language.
    details = models.JSONField(default=dict)
    # Zstandard-compressed JSON: see `services.history.rows`.
    row_changes = models.BinaryField()
    # A Zstandard-compressed array: see `services.history.rating_upserts`.
    rating_upserts = models.BinaryField()
    # The people whom the two payloads mention, as little-endian int64: an index for purging.
    person_ids = models.BinaryField(default=b"")

    objects = ChangeSetQuerySet.as_manager()

    class Meta:
        default_permissions = ()
        ordering = ["-id"]

    def __str__(self) -> str:
        return f"{self.operation} {self.pk}"
