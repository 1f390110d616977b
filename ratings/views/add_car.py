"""A member adds a car that a search did not find."""

from django import forms
from django.contrib import messages
from django.db import transaction
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from ratings.accounts import rate_limits
from ratings.accounts.idempotency import idempotent
from ratings.exceptions import UserError
from ratings.models import Car, Club, Person, Photo
from ratings.services import photos
from ratings.services.cars import find_near_matches, validate_attribute
from ratings.utils import names
from ratings.utils.request_limits import is_authenticated, limit_request_body
from ratings.views.decorators import require_member


class NewCarForm(forms.Form):
    name = forms.CharField(
        label=gettext_lazy("Name of the car"),
        help_text=gettext_lazy("Make and model, as everyone will see it."),
        max_length=names.MAX_NAME_LENGTH,
        validators=[names.validate_name],
    )
    year = forms.IntegerField(label=gettext_lazy("Year (optional)"), required=False)
    photo = forms.FileField(
        label=gettext_lazy("Photo (optional)"),
        required=False,
        widget=forms.FileInput({"accept": "image/*"}),
    )

    def clean_year(self) -> object:
        return validate_attribute("year", self.cleaned_data["year"])

    def clean_photo(self) -> Photo | None:
        file = self.cleaned_data["photo"]
        try:
            return photos.prepare_photo(file) if file else None
        except UserError as error:
            raise forms.ValidationError(str(error), code="invalid_photo") from None


@limit_request_body(photos.MAX_PHOTO_BYTES, is_authorized=is_authenticated)
@idempotent
@require_member
@rate_limits.handle_rate_limit
def add_car(request: HttpRequest, member: Person) -> HttpResponse:
    """Add the car once the member has been shown all near matches of its name."""
    if not Club.get_current().members_add_cars:
        message = _("In this club the organiser adds the cars. Tell them which one is missing.")
        error = {"title": _("Add a car"), "message": message}
        return render(request, "error.html", error, status=403)
    is_post = request.method == "POST"
    name = (request.POST if is_post else request.GET).get("name", "")[: names.MAX_NAME_LENGTH]
    name = names.replace_control_characters(name)
    form = (
        NewCarForm(request.POST, request.FILES) if is_post else NewCarForm(initial={"name": name})
    )
    near_matches = find_near_matches(name)
    has_unseen_matches = bool(
        {str(car.pk) for car in near_matches} - {*request.POST.getlist("seen")}
    )
    if form.is_valid():
        car, is_created = Car.objects.filter_by_name(name).first(), False
        if not car and not has_unseen_matches:
            with rate_limits.limit_added_cars(member):
                car, is_created = _get_or_create_car(**form.cleaned_data)
        if car:
            added = _("%(car)s is added. Now rate it.")
            exists = _("%(car)s was already on the site, and is unchanged. Now rate it.")
            messages.success(request, (added if is_created else exists) % {"car": car})
            return redirect(car)
    context = {
        "form": form,
        "near_matches": near_matches,
        "has_unseen_matches": is_post and has_unseen_matches,
        "is_photo_discarded": is_post and bool(form.cleaned_data.get("photo")),
    }
    return render(request, "cars/add_car.html", context)


@transaction.atomic
def _get_or_create_car(name: str, year: int | None, photo: Photo | None) -> tuple[Car, bool]:
    """If another member has just added `name`, their car keeps its year and photo."""
    defaults = {"name": names.normalize_whitespace(name), "year": year}
    car, is_created = Car.objects.get_or_create(key=names.normalize_name(name), defaults=defaults)
    if is_created and photo:
        photos.set_photo(car, photo)
    return car, is_created
