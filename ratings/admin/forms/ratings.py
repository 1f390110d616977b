"""Forms for one rating, and for rows of ratings in the change list and on a person's page."""

from typing import Any

from django import forms
from django.forms.models import BaseInlineFormSet, BaseModelFormSet
from django.urls import reverse
from django.utils.html import format_html
from django.utils.safestring import SafeString
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from ratings.admin.forms.concurrency import VersionedForm
from ratings.admin.forms.fields import MultilineField, UntrackedField
from ratings.models import Car, NamedModel, Person, Rating
from ratings.utils.formatting import format_decimal


class RatingForm(forms.ModelForm[Rating]):
    """An empty score, where the field allows it, means that the stored rating is to be cleared."""

    class Meta:
        field_classes = {"note": MultilineField}
        widgets = {"note": forms.Textarea({"rows": 3})}
        help_texts = {
            "note": gettext_lazy(
                "The member’s own words. You can remove them, but not change them. "
                "Giving the rating to another person removes them too."
            )
        }

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        if score := self.fields.get("score"):  # A read-only form has none.
            score.required |= not self.instance.pk
            score.help_text = "" if score.required else _("Empty it to clear the rating.")

    def clean_note(self) -> str:
        note: str = self.cleaned_data["note"]
        if "note" not in self.changed_data:
            return self.instance.note
        if note:
            message = _("Only its author can change a note. You can empty it.")
            raise forms.ValidationError(message, code="note_read_only")
        return note

    def clean(self) -> dict[str, Any] | None:
        person, car = self.cleaned_data.get("person"), self.cleaned_data.get("car")
        if person and person.pk and car:
            others = Rating.objects.exclude(pk=self.instance.pk)
            if existing := others.filter(person=person, car=car).first():
                message = _("This rating already exists, with a score of %(score)s.")
                message %= {"score": format_decimal(existing.score)}
                url = reverse("admin:ratings_rating_change", args=[existing.pk])
                html = format_html('{} <a href="{}">{}</a>', message, url, _("Open it"))
                self.add_error("car", forms.ValidationError(html, code="unique"))
        return super().clean()


class CarLabelWidget(forms.Widget):
    def __init__(self, car: Car) -> None:
        super().__init__()
        self.car = car

    def render(self, name: str, *args: Any, **kwargs: Any) -> SafeString:
        html = '<input type="hidden" name="{}" value="{}">{}'
        return format_html(html, name, self.car.pk, self.car)


class BaseRatingRowForm(RatingForm):
    # Declared, so that the inline can list it among its fields.
    version = UntrackedField(required=False)

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        rating = self.instance
        self.is_orphan = bool(rating.pk) and not (rating.person_id and rating.car_id)
        if not rating.pk:
            return
        # A row that was not edited is not validated, even if its rating has since changed.
        self.empty_permitted = True
        if "car" in self.fields:
            # An autocomplete widget costs one query for each row, and only new rows need it.
            self.fields["car"].widget = CarLabelWidget(rating.car)
            self.fields["car"].disabled, self.fields["car"].required = True, False
        if self.is_orphan:
            self.fields["score"].widget.attrs["disabled"] = True


class RatingRowForm(VersionedForm, BaseRatingRowForm):
    def clean(self) -> dict[str, Any] | None:
        if self.is_orphan:
            self.cleaned_data.pop("car", None)  # The placeholder keeps its label.
            raise forms.ValidationError(
                _("This person or car was deleted or merged. Save again to keep your other edits."),
                code="parent_missing",
            )
        return super().clean()


class RatingFormSet(BaseModelFormSet[Rating, RatingRowForm]):
    """Accepts rows whose rating has been cleared, which Django's formset would reject.

    Each row also posts its person and car. They identify the pair's current rating or, if there
    is none, a placeholder with a negative id and no score.
    """

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._posted_ratings: list[Rating] = []
        if self.is_bound:
            data: Any = self.data.copy()  # type: ignore[attr-defined]
            stored = {str(r.pk): r for r in super().get_queryset().select_for_update(of=["self"])}
            for index in range(min(self.initial_form_count(), self.total_form_count())):
                id_key = f"{self.add_prefix(index)}-id"
                rating = stored.get(data.get(id_key)) or self._find_by_pair(index)
                data[id_key] = str(rating.pk)
                self._posted_ratings.append(rating)
            self.data = data

    def get_queryset(self) -> Any:
        # The admin renders a bound formset by pairing this sequence with its forms.
        return self._posted_ratings if self.is_bound else super().get_queryset()

    def add_fields(self, form: RatingRowForm, index: int | None) -> None:
        super().add_fields(form, index)
        form.fields["id"] = UntrackedField(initial=form.instance.pk, required=False)

    def _find_by_pair(self, index: int) -> Rating:
        person = _find_record(Person, self.data.get(f"{self.add_prefix(index)}-person", ""))
        car = _find_record(Car, self.data.get(f"{self.add_prefix(index)}-car", ""))
        placeholder = Rating(pk=-1 - index, person=person, car=car, rated_at=None)
        placeholder._state.adding = False  # The change list refuses to add a row.
        return Rating.objects.filter(person=person.pk or 0, car=car.pk or 0).first() or placeholder


class RatingInlineFormSet(RatingFormSet, BaseInlineFormSet[Rating, Person, RatingRowForm]):
    pass


def _find_record[N: NamedModel](model: type[N], pk: str) -> N:
    record: Any = model.objects.filter(pk=pk).first() if pk.isdecimal() else None
    return record or model(name=_("(deleted)"))
