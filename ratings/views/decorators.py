"""Decorators for a member's own views."""

from collections.abc import Callable
from functools import wraps
from typing import Any

from django.contrib import messages
from django.contrib.auth.decorators import login_required
from django.http import HttpRequest, HttpResponseBase, JsonResponse
from django.shortcuts import redirect, render
from django.urls import reverse
from django.utils.translation import gettext as _
from django.views.decorators.http import require_http_methods

from ratings.accounts.permissions import get_member, is_fragment_request
from ratings.models import Person
from ratings.views.shortcuts import View


def require_member(view: View) -> View:
    """Pass the signed-in person to `view`. Refuse a POST whose `member` field names another."""

    @login_required
    @wraps(view)
    def wrapper(request: HttpRequest, **kwargs: Any) -> HttpResponseBase:
        member = get_member(request)
        member_id = str(member and member.pk)
        if request.POST.get("member", member_id) == member_id:
            return view(request, member, **kwargs) if member else redirect("introduce")
        if is_fragment_request(request):
            return JsonResponse({"code": "member_mismatch"}, status=409)
        message = _("Someone else has signed in since that page was opened. Nothing was changed.")
        context = {"title": _("The form was not accepted"), "message": message}
        return render(request, "error.html", context, status=409)

    return wrapper


def require_member_post(page: str) -> Callable[[View], View]:
    """Decorate a POST-only member view whose button is on the page with the URL name `page`.

    A GET is a POST that was redirected through the sign-in page, which dropped its fields.
    """

    def decorate(view: View) -> View:
        @require_http_methods(["GET", "HEAD", "POST"])
        @require_member
        @wraps(view)
        def wrapper(request: HttpRequest, member: Person, **kwargs: Any) -> HttpResponseBase:
            if request.method == "POST":
                return view(request, member, **kwargs)
            message = _("You had been signed out, so nothing was changed. Please do that again.")
            messages.error(request, message)
            return redirect(reverse(page, kwargs=kwargs))

        return wrapper

    return decorate
