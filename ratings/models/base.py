"""The base of people, cars and tags: a unique name, and the lookup keys derived from it."""

from collections.abc import Iterable
from typing import Any, Self

from django.core.exceptions import ValidationError
from django.core.validators import RegexValidator
from django.db import models
from django.utils.translation import gettext_lazy as _

from ratings.models.fields import NameField, NameKeyField, NameSearchField, NameSortField
from ratings.utils import names
from ratings.utils.fuzzy_matching import FuzzyIndex

MAX_EXTERNAL_ID_LENGTH = 200
KEY_BUILDERS = {
    "key": names.normalize_name,
    "search": names.build_search_key,
    "sort": names.build_sort_key,
}

validate_external_id = RegexValidator(
    r"\A[^/\x00\ud800-\udfff]+\Z", _("An external id cannot contain “/” or NUL; got “%(value)s”.")
)


def build_name_keys(name: str) -> dict[str, str]:
    return {field: build_key(name) for field, build_key in KEY_BUILDERS.items()}


class NamedQuerySet[N: NamedModel](models.QuerySet[N]):
    def filter_by_name(self, name: str) -> Self:
        return self.filter(key=names.normalize_query(name))

    def search_by_name(self, query: str) -> Self:
        """Keep the names that contain every word of `query`.

        Exact matches are ordered first, then prefix matches, then the others.
        """
        query = query[: names.MAX_NAME_LENGTH]
        search_key = names.build_search_key(query)
        if not search_key:
            return self.all()
        # In this order, the covering index decides most rows without a table lookup.
        rank = models.Case(
            models.When(~models.Q(search__startswith=search_key), then=3),
            models.When(~models.Q(search=search_key), then=2),
            models.When(~models.Q(key=names.normalize_query(query)), then=1),
            default=0,
        )
        conditions = (models.Q(search__contains=word) for word in names.split_search_terms(query))
        return self.filter(*conditions).order_by(rank, "sort", "id")

    def find_similar_ids(self, query: str, limit: int) -> list[int]:
        """Return the ids of up to `limit` names that approximately match `query`, best first."""
        return FuzzyIndex(dict(self.order_by("pk").values_list("pk", "name"))).search(query, limit)

    def update(self, **values: Any) -> int:
        if isinstance(name := values.get("name"), str):
            values |= build_name_keys(name)
        return super().update(**values)

    def bulk_update(self, objs: Iterable[Any], fields: Iterable[str], *args: Any, **kw: Any) -> int:
        objs, fields = list(objs), set(fields)
        if "name" in fields:
            fields.update(KEY_BUILDERS)
            for instance in objs:
                vars(instance).update(build_name_keys(instance.name))
        return super().bulk_update(objs, fields, *args, **kw)


class NamedModel(models.Model):
    name = NameField(_("name"), max_length=names.MAX_NAME_LENGTH, validators=[names.validate_name])
    key = NameKeyField(unique=True, editable=False)
    search = NameSearchField(editable=False)
    sort = NameSortField(editable=False, db_default="")

    objects = NamedQuerySet.as_manager()

    class Meta:
        abstract = True
        ordering = ["sort", "id"]
        constraints = [
            models.CheckConstraint(condition=~models.Q(key=""), name="%(class)s_has_a_name")
        ]

    def __str__(self) -> str:
        return self.name

    def save(self, **options: Any) -> None:
        fields: Iterable[str] = options.get("update_fields") or ()
        if "name" in fields:
            options["update_fields"] = {*fields, *KEY_BUILDERS}
        super().save(**options)

    def clean(self) -> None:
        self.name = names.normalize_whitespace(self.name)
        self.key = names.normalize_name(self.name)
        if type(self).objects.filter_by_name(self.name).exclude(pk=self.pk).exists():
            error = ValidationError(_("This name is already taken."), code="unique")
            raise ValidationError({"name": error})


class EntityModel(NamedModel):
    """A person or a car, which an API client may identify by an id of its own."""

    external_id = models.CharField(
        _("external id"),
        max_length=MAX_EXTERNAL_ID_LENGTH,
        null=True,
        blank=True,
        unique=True,
        validators=[validate_external_id],
        help_text=_("The id in another system that uses the API. It is case-sensitive."),
    )

    class Meta(NamedModel.Meta):
        abstract = True
