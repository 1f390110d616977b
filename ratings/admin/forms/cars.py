"""The forms for a car and for a tag."""

from decimal import Decimal
from typing import Any

from django import forms
from django.core.exceptions import ValidationError
from django.core.files.uploadedfile import UploadedFile
from django.utils.formats import localize
from django.utils.translation import gettext_lazy as _
from django.utils.translation import pgettext_lazy

from ratings.admin.forms.fields import MultilineField
from ratings.constants import (
    MAX_SPECIFICATION_COUNT,
    MAX_SPECIFICATION_LABEL_LENGTH,
    MAX_SPECIFICATION_TEXT_LENGTH,
)
from ratings.exceptions import UserError
from ratings.models import Car, Photo, Tag
from ratings.services import photos
from ratings.services.cars import ATTRIBUTE_FIELDS, set_attributes, split_tags, validate_attribute
from ratings.utils import prices


def format_specifications(specifications: list[list[str]]) -> str:
    return "\n".join(" ".join(f"{label}: {text}".split()) for label, text in specifications)


class PriceField(forms.Field):
    def to_python(self, value: Any) -> Decimal | None:
        if isinstance(value, Decimal):
            return value
        return prices.parse_price(value).amount if value and value.strip() else None

    def prepare_value(self, value: Any) -> Any:
        return localize(prices.quantize_price(value)) if isinstance(value, Decimal) else value


class PhotoUpload(UploadedFile):  # type: ignore[type-arg]
    """An upload that has already been decoded into `photo`, or rejected with `error_message`."""

    photo: Photo | None = None
    error_message = ""

    def __init__(self, file: Any) -> None:
        super().__init__(file, file.name, size=file.size)
        try:
            self.photo = photos.prepare_photo(file)
        except UserError as error:
            self.error_message = str(error)


class CarForm(forms.ModelForm[Car]):
    price = PriceField(label=_("Price"), required=False, help_text=_("In the club's currency."))
    tag_names = forms.CharField(
        label=_("Tags"),
        required=False,
        widget=forms.TextInput({"class": "vTextField"}),
        help_text=_("With commas between them: estate, hybrid, seven seats."),
    )
    specifications = MultilineField(
        label=_("Specifications"),
        required=False,
        widget=forms.Textarea({"rows": 4}),
        help_text=_("One on each line, such as “Engine: 1.6 petrol”."),
    )
    new_photo = forms.FileField(
        label=_("New photo"),
        required=False,
        widget=forms.FileInput({"accept": "image/*,.heic,.heif"}),
        help_text=_("Where and when it was taken is not kept."),
    )
    remove_photo = forms.BooleanField(label=_("Remove the photo"), required=False)
    # Puts the photo into the row's version.
    shown_photo = forms.CharField(label=_("Photo"), required=False, widget=forms.HiddenInput)

    class Meta:
        model = Car
        fields = ["name", "year", "price", "link", "specifications", "available", "external_id"]
        labels = {"name": pgettext_lazy("of a car", "Name")}
        error_messages = {
            "link": {"invalid": _("A link must be an address that starts with http:// or https://")}
        }

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.initial["shown_photo"] = self.instance.photo_version
        self.initial["specifications"] = format_specifications(self.instance.specifications)
        if self.instance.pk:
            self.initial["tag_names"] = ", ".join(tag.name for tag in self.instance.tags.all())

    def clean_tag_names(self) -> str:
        return ", ".join(validate_attribute("tags", [self.cleaned_data["tag_names"]]))

    def clean_specifications(self) -> list[list[str]]:
        stored: list[list[str]] = self.instance.specifications
        # An imported label may hold a colon, and a text a line break: unedited lines keep them.
        unedited = {format_specifications([pair]): pair for pair in stored}
        lines = filter(None, map(str.strip, self.cleaned_data["specifications"].splitlines()))
        pairs = [unedited.get(line) or _parse_specification(line) for line in lines]
        if len(pairs) > MAX_SPECIFICATION_COUNT:
            message = _("A car can have at most %(limit)d specifications; got %(count)d.")
            values = {"limit": MAX_SPECIFICATION_COUNT, "count": len(pairs)}
            raise ValidationError(message, "specification_count", values)
        return pairs

    def clean_new_photo(self) -> Photo | None:
        upload: PhotoUpload | None = self.cleaned_data["new_photo"]
        if upload and upload.error_message:
            raise ValidationError(upload.error_message)
        return upload.photo if upload else None

    def full_clean(self) -> None:
        super().full_clean()
        if self.errors and "new_photo" in self.files and "new_photo" not in self.errors:
            # A browser does not resubmit a file with a redisplayed form.
            self.add_error("new_photo", _("Choose the photo again: it has not been saved."))

    def save_attributes(self) -> None:
        """Store the tags and the photo. Call after saving the car."""
        car, data = self.instance, self.cleaned_data
        attributes: Any = {
            name: data[name] for name in ATTRIBUTE_FIELDS if name in self.changed_data
        }
        if "tag_names" in self.changed_data:
            attributes["tags"] = [data["tag_names"]]
        set_attributes(car, **attributes)
        if data["new_photo"] or data["remove_photo"]:
            photos.set_photo(car, data["new_photo"])


class TagForm(forms.ModelForm[Tag]):
    class Meta:
        model = Tag
        fields = ["name"]

    def clean_name(self) -> str:
        match split_tags([self.cleaned_data["name"]]):
            case [tag]:
                return tag
        raise ValidationError(_("Give one tag, without commas or bars."))


def _parse_specification(line: str) -> list[str]:
    label, _colon, text = (part.strip() for part in line.partition(":"))
    if not (
        0 < len(label) <= MAX_SPECIFICATION_LABEL_LENGTH
        and 0 < len(text) <= MAX_SPECIFICATION_TEXT_LENGTH
    ):
        message = _(
            "A line must be a label of up to %(label_length)d characters, a colon, and a text of "
            "up to %(text_length)d; got “%(line).80s”."
        )
        values = {
            "label_length": MAX_SPECIFICATION_LABEL_LENGTH,
            "text_length": MAX_SPECIFICATION_TEXT_LENGTH,
            "line": line,
        }
        raise ValidationError(message, "specification_format", values)
    return [label, text]
