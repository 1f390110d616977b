"""Records of changes made on the site, which an import must not revert."""

from django.db import models
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from ratings.models.core import Car, Person
from ratings.utils import names


class ClearedRating(models.Model):
    person = models.ForeignKey(Person, models.CASCADE, related_name="cleared", db_index=False)
    car = models.ForeignKey(Car, models.CASCADE, related_name="cleared")

    class Meta:
        verbose_name = _("cleared rating")
        verbose_name_plural = _("cleared ratings")
        constraints = [models.UniqueConstraint(fields=["person", "car"], name="cleared_once")]

    def __str__(self) -> str:
        return f"{self.person}: {self.car}"


class NameAlias(models.Model):
    """Maps a name in a sheet to a person or a car. A row with neither is a tombstone."""

    class Kind(models.TextChoices):
        PERSON = "person", _("person")
        CAR = "car", _("car")

    class Reason(models.TextChoices):
        RENAMED = "renamed", _("Renamed")
        MERGED = "merged", _("Merged")
        MATCHED = "matched", _("Matched in an import")
        SEPARATED = "separated", _("Kept apart from a namesake")
        DELETED = "deleted", _("Deleted")

    kind = models.CharField(_("kind"), max_length=8, choices=Kind)
    reason = models.CharField(_("what was done"), max_length=16, choices=Reason)
    # In a person's tombstone, `name` is empty and `key` is an HMAC keyed with `secret`.
    name = models.CharField(_("name"), max_length=names.MAX_NAME_LENGTH, blank=True)
    key = models.TextField()
    secret = models.CharField(max_length=64, blank=True)
    # 2 for the second row or column of that name in a grid.
    occurrence = models.PositiveIntegerField(default=1)
    # The organiser has confirmed that the record that now has this name is a different one.
    is_confirmed = models.BooleanField(default=False)
    person = models.ForeignKey(Person, models.CASCADE, null=True, related_name="aliases")
    car = models.ForeignKey(Car, models.CASCADE, null=True, related_name="aliases")
    created_at = models.DateTimeField(_("when"), default=timezone.now)

    class Meta:
        db_table = "ratings_rememberedname"
        verbose_name = _("remembered name")
        verbose_name_plural = _("remembered names")
        constraints = [
            models.UniqueConstraint(fields=["kind", "key", "occurrence"], name="remembered_once")
        ]

    def __str__(self) -> str:
        return self.name or str(_("Someone who was deleted"))
