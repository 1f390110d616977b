"""The server's side of the write protocol in docs/members.md, and its plain-form fallback."""

from collections.abc import Callable
from decimal import Decimal
from typing import Any

from django.contrib import messages
from django.db import transaction
from django.http import Http404, HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import redirect
from django.utils.http import url_has_allowed_host_and_scheme
from django.utils.translation import gettext as _

from ratings.accounts.permissions import is_fragment_request
from ratings.accounts.write_ordering import get_timestamp_ms, record_write_if_newer
from ratings.exceptions import UserError
from ratings.models import Car, Person
from ratings.utils.formatting import format_decimal
from ratings.views.forms import CarListForm, RatingForm


def process_write(
    request: HttpRequest,
    member: Person,
    car_id: int,
    form: RatingForm | CarListForm,
    describe_result: Callable[[Car, dict[str, str]], str],
) -> HttpResponse:
    """Apply `form` to the car. Answer a script with an acknowledgement, and redirect a browser.

    `describe_result` builds the redirect's success message from the stored values.
    """
    try:
        car = Car.objects.only("name").get(pk=car_id)
    except Car.DoesNotExist:
        if not is_fragment_request(request):
            raise Http404 from None
        return _acknowledge_write(request, 404, code="car_deleted", error=_("The car was deleted."))

    try:
        ignored_fields, error = _apply_write(request, member, car, form), None
    except UserError as caught:
        ignored_fields, error = [], caught
    stored = form.load_values(member, car)
    values = {name: _format_value(value) for name, value in stored.items()}

    if is_fragment_request(request):
        if error:
            return _acknowledge_write(request, 400, code=error.code, error=str(error), **values)
        if any(stored[name] != form.cleaned_data[name] for name in ignored_fields):
            values |= {
                "code": "superseded",
                "error": _("It has been changed since, on another page."),
            }
        return _acknowledge_write(request, 200, **values)
    if error:
        message = _("%(car)s: not saved. %(problem)s")
        messages.error(request, message % {"car": car, "problem": error})
    else:
        messages.success(request, describe_result(car, values))
    next_url = request.POST.get("next", "")
    is_local = next_url.startswith("/") and url_has_allowed_host_and_scheme(next_url, None)
    return redirect(next_url if is_local else car)


def _apply_write(
    request: HttpRequest, member: Person, car: Car, form: RatingForm | CarListForm
) -> list[str]:
    """Save each field whose timestamp is its newest, and return the names of the others."""
    if not form.is_valid():
        error = next(iter(form.errors.as_data().values()))[0]
        raise UserError(error.messages[0], code=error.code or "invalid")
    ignored_fields = []
    with transaction.atomic():
        for name in form.cleaned_data:
            timestamp = request.POST.get(f"tapped_{name}", request.POST.get("tapped", ""))[:18]
            timestamp_ms = int(timestamp) if timestamp.isdecimal() else None
            if record_write_if_newer(member, request.path + name, timestamp_ms):
                form.save_field(member, car, name)
            else:
                ignored_fields.append(name)
    return ignored_fields


def _acknowledge_write(request: HttpRequest, status: int, **content: str) -> HttpResponse:
    body = {"ack": request.POST.get("tapped", ""), "now": get_timestamp_ms(), **content}
    return JsonResponse(body, status=status)


def _format_value(value: Any) -> str:
    return format_decimal(value) if isinstance(value, Decimal) else value or ""
