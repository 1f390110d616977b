"""Optimistic concurrency control for the admin's forms, with one version for each row.

A form posts a hidden `version`: the values that it showed. If the row no longer has them, an
edit is rejected. The form then returns with the current values in the fields that were not
edited, and with the current version, so that submitting it again saves only the edits.
"""

import json
from typing import Any

from django import forms
from django.core.exceptions import ValidationError
from django.forms.formsets import DELETION_FIELD_NAME
from django.utils.translation import gettext as _

from ratings.admin.forms.fields import UntrackedField


class VersionedForm(forms.BaseForm):
    """Put first among the bases. Values are compared in the form that a widget posts them."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        values = {
            name: field.prepare_value(self.get_initial_for_field(field, name))
            for name, field in self.fields.items()
            if not (field.disabled or isinstance(field, UntrackedField | forms.FileField))
        }
        version = json.dumps(values, default=str)
        self.fields["version"] = UntrackedField(initial=version, required=False)
        self.conflicts = self._check_version(version) if self.is_bound else []

    def clean(self) -> dict[str, Any] | None:
        if self.conflicts:
            # A formset would ignore the errors of a row that is marked for deletion.
            self.cleaned_data[DELETION_FIELD_NAME] = False
            message = _(
                "Someone changed this while the page was open, so nothing was saved. "
                "%(changes)s Save again to apply your edits."
            )
            parameters = {"changes": " ".join(self.conflicts)}
            self.add_error(None, ValidationError(message, "version_conflict", parameters))
        return super().clean()

    def _check_version(self, version: str) -> list[str]:
        """Bring `self.data` to `version`. If it has edits, describe each outdated field."""
        stored, version_key = json.loads(version), self.add_prefix("version")
        try:
            shown = stored | dict(json.loads(self.data[version_key]))
        except KeyError, TypeError, ValueError:
            return []  # A script that posts no version gets no check.
        if shown == stored:
            return []
        data: Any = self.data.copy()  # type: ignore[attr-defined]
        data[version_key], conflicts = version, []
        has_edits = bool(self.files or data.get(self.add_prefix(DELETION_FIELD_NAME)))
        for name, value in stored.items():
            field, key = self.fields[name], self.add_prefix(name)
            posted = field.widget.value_from_datadict(data, self.files, key)
            is_edited = _is_different(field, shown[name], posted)
            has_edits |= is_edited and _is_different(field, value, posted)
            if _is_different(field, shown[name], value):
                conflicts.append(_describe_change(self[name], value, posted, is_edited))
                if not is_edited:
                    data.setlist(key, value if isinstance(value, list) else [value])
        self.data = data
        return conflicts if has_edits else []


def add_version_check[F: forms.BaseForm](form_class: type[F]) -> type[F]:
    metaclass: Any = type(form_class)
    subclass: type[F] = metaclass(form_class.__name__, (VersionedForm, form_class), {})
    return subclass


def _is_different(field: forms.Field, old: Any, new: Any) -> bool:
    try:
        # Choices are compared by id, so one that has been deleted raises no error.
        initial = old if isinstance(field, forms.ModelChoiceField) else field.to_python(old)
        return old != new and field.has_changed(initial, new)
    except ValidationError:
        return True


def _describe_change(bound: forms.BoundField, stored: Any, posted: Any, is_edited: bool) -> str:
    if bound.is_hidden:
        return _("%(label)s: changed.") % {"label": bound.label}
    values = {"stored": stored, "posted": posted}
    texts = {name: _format_value(bound.field, value) for name, value in values.items()}
    if is_edited:
        message = _("%(label)s — now: %(stored)s; yours: %(posted)s.")
    else:
        message = _("%(label)s — now: %(stored)s.")
    return message % {"label": bound.label, **texts}


def _format_value(field: Any, value: Any) -> str:
    if isinstance(field, forms.BooleanField):
        return _("yes") if value else _("no")
    if value and isinstance(field, forms.ModelChoiceField):
        ids = [pk for pk in (value if isinstance(value, list) else [value]) if str(pk).isdecimal()]
        value = ", ".join(map(str, field.queryset.filter(pk__in=ids)))  # type: ignore[union-attr]
    return _("empty") if value in field.empty_values else _("“%(value)s”") % {"value": value}
