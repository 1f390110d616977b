"""The club's own settings, its cars' photos, and members' private lists."""

from typing import Self

from django.db import models
from django.utils.translation import gettext_lazy as _

from ratings.models.core import Car, Person
from ratings.utils import names


class Club(models.Model):
    """A singleton: see `get_current`."""

    name = models.CharField(_("name"), max_length=80, blank=True, validators=[names.validate_name])
    currency = models.CharField(
        _("currency"), max_length=8, blank=True, help_text=_("Shown with prices, such as € or ₽.")
    )
    members_add_cars = models.BooleanField(_("members may add cars"), default=True)

    class Meta:
        verbose_name = _("club")
        verbose_name_plural = _("club")

    def __str__(self) -> str:
        return self.name or "carsite"

    @classmethod
    def get_current(cls) -> Self:
        """Return the stored club, or an unsaved one with the defaults."""
        # Raw SQL, because every page runs it, and the ORM takes longer to build it than to run it.
        return next(iter(cls.objects.raw("SELECT * FROM ratings_club WHERE id = 1")), cls(pk=1))


class Photo(models.Model):
    """Stored in the database, so that every host has it and a backup holds it."""

    car = models.OneToOneField(Car, models.CASCADE, primary_key=True, related_name="photo")
    image = models.BinaryField()
    thumbnail = models.BinaryField()

    def __str__(self) -> str:
        return str(self.car)


class CarListEntry(models.Model):
    """A car that a member dismissed or shortlisted. It is private, and is not a rating."""

    class ListType(models.TextChoices):
        DISMISSED = "dismissed"
        SHORTLISTED = "shortlisted"

    person = models.ForeignKey(Person, models.CASCADE, related_name="marks", db_index=False)
    car = models.ForeignKey(Car, models.CASCADE, related_name="marks")
    kind = models.CharField(max_length=16, choices=ListType)

    class Meta:
        db_table = "ratings_mark"
        constraints = [models.UniqueConstraint(fields=["person", "car"], name="one_mark_per_car")]

    def __str__(self) -> str:
        return f"{self.person}: {self.car}"
