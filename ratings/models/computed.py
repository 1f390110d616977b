"""Data derived from the ratings. All of it can be recomputed."""

from collections.abc import Iterable
from itertools import batched

from django.db import connection, models, transaction
from django.urls import reverse
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from ratings.models.core import Person


class Revision(models.Model):
    """Tells every process what has changed. Only `triggers` writes to this table.

    A topic is a car's id, for that car's ratings, or one of the constants below. Its revision is
    the sum of its tokens. Any change replaces them with a random token, so a revision does not
    recur after a rollback, a flush or a restore.
    """

    # `Person.hidden` and `Person.is_sample`.
    PERSON_FLAGS = 0
    # The cars' tags and the fitted hyperparameters.
    MODEL_INPUTS = -1

    topic = models.BigIntegerField(db_index=True)
    token = models.BigIntegerField()
    # If only one rating changed: the replaced revision, and the id of that rating's person.
    previous = models.BigIntegerField(null=True)
    rater = models.BigIntegerField(null=True)

    def __str__(self) -> str:
        return f"{self.topic}: {self.token}"


# `bulk_create` would take longer than computing the lists does.
UPSERT_LIST = """
    INSERT INTO ratings_neighbours (person_id, entries, basis, computed_at) VALUES (%s, %s, %s, %s)
    ON CONFLICT (person_id) DO UPDATE
    SET entries = excluded.entries, basis = excluded.basis, computed_at = excluded.computed_at
"""


class NeighboursQuerySet(models.QuerySet["Neighbours"]):
    def replace_all(self, lists: Iterable[tuple[int, bytes]], basis: int) -> int:
        """Store (person id, entries) pairs in one transaction, and return their number."""
        now = connection.ops.adapt_datetimefield_value(timezone.now())
        with transaction.atomic(), connection.cursor() as cursor:
            self.all().delete()
            for batch in batched(lists, 5000, strict=False):
                cursor.executemany(UPSERT_LIST, [(*row, basis, now) for row in batch])
            return self.count()


class Neighbours(models.Model):
    """One person's most similar people, as `recompute` stored them."""

    # No constraint: someone deleted during a long `recompute` must not make it fail.
    person = models.OneToOneField(
        Person, models.CASCADE, primary_key=True, db_constraint=False, verbose_name=_("person")
    )
    entries = models.BinaryField()
    # The revision of the ratings that the list was computed from.
    basis = models.BigIntegerField()
    computed_at = models.DateTimeField(_("computed at"))

    objects = NeighboursQuerySet.as_manager()

    class Meta:
        verbose_name = _("stored neighbours")
        verbose_name_plural = _("stored neighbour lists")

    def __str__(self) -> str:
        return str(self.person)

    def get_absolute_url(self) -> str:
        return reverse("person", args=[self.person_id])


class FittedWeights(models.Model):
    """The kernel hyperparameters fitted to this site. One row, or none before the first fit."""

    weights = models.JSONField(default=dict)
    # The site's size at the time of the fit, which determines when the next one is due.
    ratings = models.BigIntegerField(default=0)
    taggings = models.BigIntegerField(default=0)
    # The sum of the excluded people's ids, so that excluding someone triggers a new fit.
    hidden = models.BigIntegerField(default=0)

    def __str__(self) -> str:
        return str(self.weights)


class MapAxes(models.Model):
    """The reference axes to which each new map is aligned, so that it cannot flip. One row."""

    # The arrays of a `PcaProjection`. They describe cars, and no single person.
    loadings = models.JSONField(default=list)

    def __str__(self) -> str:
        return str(self.loadings)
