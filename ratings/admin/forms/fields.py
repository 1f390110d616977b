"""Form fields that the admin's forms share."""

from typing import Any

from django import forms
from django.utils.text import normalize_newlines


class UntrackedField(forms.Field):
    """A hidden field that is never required, and never counts as an edit."""

    widget = forms.HiddenInput

    def validate(self, value: Any) -> None:
        pass

    def has_changed(self, initial: Any, data: Any) -> bool:
        return False


class MultilineField(forms.CharField):
    """Converts the CRLF that a browser posts to LF, so that an unedited text has not changed."""

    def to_python(self, value: Any) -> Any:
        return normalize_newlines(super().to_python(value) or "")

    def has_changed(self, initial: Any, data: Any) -> bool:
        return super().has_changed(self.to_python(initial), data)
