"""Person, Car and Rating."""

from collections.abc import Iterable
from decimal import Decimal
from functools import cached_property
from typing import Any, Self

from django.conf import settings
from django.core.validators import MaxValueValidator, MinValueValidator, URLValidator
from django.db import models
from django.db.models.functions import Abs, Cast, Round
from django.db.models.lookups import LessThan
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from ratings.constants import MAX_SCORE, SCORE_SCALE
from ratings.models.base import EntityModel, NamedModel, NamedQuerySet
from ratings.utils import names
from ratings.utils.urls import build_url

MAX_NOTE_LENGTH = 280
# A score as an integer. It is rounded because SQLite stores decimals as floats.
SCALED_SCORE = Cast(Round(models.F("score") * SCORE_SCALE), models.BigIntegerField())


class PersonQuerySet(NamedQuerySet["Person"]):
    def exclude_hidden(self) -> Self:
        return self.filter(hidden=False)

    def select_labels(self) -> Self:
        """Load only the fields that identify a person. Reading another raises an error."""
        labels = self.order_by().only("name", "is_sample", "external_id")
        return labels.fetch_mode(models.FETCH_RAISE)

    def filter_visible_to(self, user: Any) -> Self:
        """Exclude hidden people, unless `user` is staff or is that person."""
        if user.is_staff:
            return self.all()
        if user.is_authenticated:
            return self.filter(models.Q(hidden=False) | models.Q(user=user.pk))
        return self.exclude_hidden()


class Person(EntityModel):
    user = models.OneToOneField(
        settings.AUTH_USER_MODEL, models.SET_NULL, null=True, blank=True, verbose_name=_("account")
    )
    hidden = models.BooleanField(
        _("hidden"),
        default=False,
        db_default=False,
        help_text=_("A hidden person is in nobody's lists, and only staff see their page."),
    )
    # The name is unverified, so an import asks before it matches a row to this person.
    is_self_registered = models.BooleanField(default=False, db_default=False, editable=False)
    is_sample = models.BooleanField(_("sample data"), default=False, db_default=False)
    created_at = models.DateTimeField(_("added"), null=True, default=timezone.now, editable=False)

    objects = PersonQuerySet.as_manager()  # type: ignore[misc]

    class Meta(NamedModel.Meta):
        verbose_name = _("person")
        verbose_name_plural = _("people")
        indexes = [
            models.Index(fields=["sort", "id", "hidden", "search"], name="people_by_name"),
            models.Index(fields=["id"], condition=models.Q(hidden=True), name="hidden_people"),
            models.Index(fields=["id"], condition=models.Q(is_sample=True), name="sample_people"),
        ]

    def get_absolute_url(self) -> str:
        return build_url("person", self.pk)


class Tag(NamedModel):
    """A category of cars, such as "estate" or "electric"."""

    class Meta(NamedModel.Meta):
        verbose_name = _("tag")
        verbose_name_plural = _("tags")


class CarQuerySet(NamedQuerySet["Car"]):
    def filter_by_attributes(
        self,
        tags: Iterable[str] = (),
        max_price: Decimal | None = None,
        min_year: int | None = None,
    ) -> Self:
        """Keep the cars that satisfy every item of `tags`; within an item, "|" means "or".

        A car without a price fails any `max_price`, and one without a year any `min_year`.
        """
        limits = {"price__lte": max_price, "year__gte": min_year}
        cars = self.filter(**{name: value for name, value in limits.items() if value is not None})
        for alternatives in tags:
            if keys := set(map(names.normalize_query, alternatives.split("|"))) - {""}:
                tagged = Car.tags.through.objects.filter(tag__key__in=keys)
                cars = cars.filter(pk__in=tagged.values("car"))
        return cars


class Car(EntityModel):
    """Only the name is required."""

    tags = models.ManyToManyField(Tag, related_name="cars", blank=True, verbose_name=_("tags"))
    year = models.PositiveSmallIntegerField(
        _("year"),
        null=True,
        blank=True,
        validators=[MinValueValidator(1800), MaxValueValidator(2200)],
    )
    price = models.DecimalField(
        _("price"),
        max_digits=14,
        decimal_places=2,
        null=True,
        blank=True,
        validators=[MinValueValidator(0)],
    )
    link = models.CharField(
        _("link"),
        max_length=2000,
        blank=True,
        db_default="",
        default="",
        validators=[URLValidator(["http", "https"])],
    )
    # [label, text] pairs, in display order.
    specifications = models.JSONField(_("specifications"), default=list, db_default=[], blank=True)
    available = models.BooleanField(
        _("available"),
        default=True,
        db_default=True,
        help_text=_("An unavailable car keeps its ratings, but is not recommended."),
    )
    # The hash of its `Photo`, or empty. It is part of the photo's URL, which is cached for ever.
    photo_version = models.CharField(max_length=16, db_default="", default="", editable=False)
    is_sample = models.BooleanField(_("sample data"), default=False, db_default=False)
    created_at = models.DateTimeField(_("added"), null=True, default=timezone.now, editable=False)

    objects = CarQuerySet.as_manager()  # type: ignore[misc]

    class Meta(NamedModel.Meta):
        verbose_name = _("car")
        verbose_name_plural = _("cars")
        indexes = [
            models.Index(fields=["sort", "id"], name="cars_by_name"),
            models.Index(
                fields=["id"], condition=models.Q(available=False), name="unavailable_cars"
            ),
        ]

    def get_absolute_url(self) -> str:
        return build_url("car", self.pk)

    @property
    def has_photo(self) -> bool:
        return bool(self.photo_version)

    @cached_property
    def tag_names(self) -> list[str]:
        return [tag.name for tag in self.tags.all()]


class Rating(models.Model):
    """One score. 0 is a valid score; an unrated car has no row."""

    # The constraint and the index below already lead with these columns.
    person = models.ForeignKey(
        Person, models.CASCADE, related_name="ratings", db_index=False, verbose_name=_("person")
    )
    car = models.ForeignKey(
        Car, models.CASCADE, related_name="ratings", db_index=False, verbose_name=_("car")
    )
    score = models.DecimalField(_("score"), max_digits=3, decimal_places=2)
    set_by_member = models.BooleanField(
        _("set by the member"), default=False, db_default=False, editable=False
    )
    # By the member, in the admin or through the API. An import keeps such a rating.
    set_on_site = models.BooleanField(default=False, db_default=False, editable=False)
    note = models.CharField(
        _("note"), max_length=MAX_NOTE_LENGTH, blank=True, db_default="", default=""
    )
    rated_at = models.DateTimeField(_("rated"), null=True, default=timezone.now, editable=False)

    class Meta:
        verbose_name = _("rating")
        verbose_name_plural = _("ratings")
        constraints = [
            models.UniqueConstraint(fields=["person", "car"], name="one_rating_per_car"),
            models.CheckConstraint(
                condition=models.Q(score__gte=0, score__lte=MAX_SCORE),
                name="score_on_the_scale",
                violation_error_message=_("A score runs from 0 to 5."),
            ),
            # PostgreSQL's column type enforces this; SQLite's accepts any number.
            models.CheckConstraint(
                condition=LessThan(
                    Abs(models.F("score") * 100 - Round(models.F("score") * 100)), Decimal("1e-6")
                ),
                name="score_in_hundredths",
            ),
        ]
        indexes = [
            # A covering index for the queries of `snapshot`.
            models.Index(fields=["car", "person", "score"], name="ratings_by_car"),
            models.Index(
                fields=["car", "rated_at"],
                condition=models.Q(note__gt=""),
                name="ratings_with_notes",
            ),
        ]

    def __str__(self) -> str:
        return f"{self.person}: {self.car}"

    def get_absolute_url(self) -> str:
        return build_url("person", self.person_id)
