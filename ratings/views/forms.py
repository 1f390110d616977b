"""Forms for a member's writes to one car, for `ratings.views.writes`.

`cleaned_data` holds only the fields to change, and `save_field` stores one of them. `load_values`
returns each field's stored value, in the type of its cleaned value.
"""

from typing import Any

from django import forms
from django.utils.translation import gettext_lazy as _

from ratings.models import Car, CarListEntry, Person
from ratings.models.core import MAX_NOTE_LENGTH
from ratings.models.fields import ScoreFormField
from ratings.services.car_lists import set_list_type
from ratings.services.ratings import set_note, set_score
from ratings.utils import names


class RatingForm(forms.Form):
    """A button sends a score, or an empty one to clear the rating.

    The text inputs also send their initial values, as `shown_score` and `shown_note`. An unedited
    one is ignored, so that a stale page overwrites nothing newer.
    """

    score = ScoreFormField(required=False)
    note = forms.CharField(max_length=MAX_NOTE_LENGTH, required=False)

    def clean_note(self) -> str:
        return names.replace_control_characters(self.cleaned_data["note"])

    def clean(self) -> dict[str, Any]:
        values = {name: value for name, value in self.cleaned_data.items() if name in self.data}
        if not values or ("shown_score" in self.data and values.get("score") is None):
            raise forms.ValidationError(self.fields["score"].error_messages["invalid"], "invalid")
        return {
            name: value
            for name, value in values.items()
            if self.data[name] != self.data.get(f"shown_{name}")
        }

    def save_field(self, member: Person, car: Car, name: str) -> None:
        if name == "score":
            set_score(member, car, self.cleaned_data["score"], by_member=True)
        else:
            set_note(member, car, self.cleaned_data["note"])

    def load_values(self, member: Person, car: Car) -> dict[str, Any]:
        rows = member.ratings.filter(car=car).values("score", "note")
        return dict(next(iter(rows), {"score": None, "note": ""}))


class CarListForm(forms.Form):
    """`mark` is the list to put the car on, or empty for neither."""

    mark = forms.ChoiceField(choices=CarListEntry.ListType, required=False)

    def clean(self) -> dict[str, Any]:
        if "mark" not in self.data:
            raise forms.ValidationError(_("Reload the page and try again."), "required")
        return self.cleaned_data

    def save_field(self, member: Person, car: Car, name: str) -> None:
        set_list_type(member, car, self.cleaned_data["mark"] or None)

    def load_values(self, member: Person, car: Car) -> dict[str, Any]:
        return {"mark": member.marks.filter(car=car).values_list("kind", flat=True).first() or ""}
