"""Model and form fields for names and scores."""

from decimal import Decimal
from typing import TYPE_CHECKING, Any

from django import forms
from django.db import models
from django.utils.formats import localize
from django.utils.translation import gettext_lazy as _

from ratings.constants import MAX_SCORE
from ratings.utils import names

if TYPE_CHECKING:
    _CharField = models.CharField[str, str]
    _TextField = models.TextField[str, str]
else:
    _CharField, _TextField = models.CharField, models.TextField


class NameField(_CharField):
    """Strips bidirectional controls on save, so that no output has to escape them."""

    def get_prep_value(self, value: Any) -> Any:
        text = super().get_prep_value(value)
        return text and names.strip_bidi_controls(text)

    def deconstruct(self) -> Any:
        name, _path, args, kwargs = super().deconstruct()
        return name, "django.db.models.CharField", args, kwargs


class NameKeyField(_TextField):
    """Derived from `name` in `pre_save`, which, unlike `Model.save`, runs in `bulk_create`."""

    build_key = staticmethod(names.normalize_name)

    def pre_save(self, model_instance: Any, add: bool) -> str:
        value = self.build_key(model_instance.name)
        setattr(model_instance, self.attname, value)
        return value


class NameSearchField(NameKeyField):
    build_key = staticmethod(names.build_search_key)


class NameSortField(NameKeyField):
    build_key = staticmethod(names.build_sort_key)


class ScoreFormField(forms.DecimalField):
    """Accepts a decimal point or a decimal comma in every language."""

    def __init__(self, **options: Any) -> None:
        message = _("Give a number from 0 to 5, with at most two decimal places.")
        error_codes = ["invalid", "min_value", "max_value", "max_decimal_places"]
        super().__init__(
            min_value=0,
            max_value=MAX_SCORE,
            decimal_places=2,
            widget=forms.TextInput({"inputmode": "decimal", "size": 5, "autocomplete": "off"}),
            error_messages=dict.fromkeys(error_codes, message),
            **options,
        )

    def to_python(self, value: Any) -> Any:
        # Python reads "0_5" as 5.
        text = "" if value is None else str(value).strip().replace(",", ".").replace("_", " ")
        score = super().to_python(text)
        return abs(score) if score is not None and score.is_zero() else score  # Not -0.

    def prepare_value(self, value: Any) -> Any:
        return localize(value.normalize()) if isinstance(value, Decimal) else value
