"""Joining, signing in and out, and following a one-time link."""

from collections.abc import Callable
from datetime import timedelta
from typing import Any

from django.conf import settings
from django.contrib import auth
from django.contrib.auth.decorators import login_not_required, login_required
from django.contrib.auth.models import User
from django.contrib.auth.views import LoginView, LogoutView
from django.dispatch import receiver
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import redirect, render
from django.utils.translation import gettext as _
from django.views.decorators.cache import never_cache
from django.views.decorators.debug import sensitive_post_parameters
from django.views.decorators.http import require_POST

from ratings.accounts import links, local_access, rate_limits
from ratings.accounts.forms import (
    AdministratorForm,
    JoinForm,
    NameForm,
    NewPasswordForm,
    RequestForm,
    SignInForm,
)
from ratings.accounts.idempotency import idempotent
from ratings.accounts.permissions import can_join_site, get_member
from ratings.accounts.services import add_person, claim_link, create_administrator, create_member
from ratings.exceptions import UserError
from ratings.models import Club
from ratings.views.shortcuts import View

# The longest that browsers keep a cookie.
PASSWORDLESS_SESSION_AGE = timedelta(days=400)


def protect_auth_form(view: View) -> View:
    """Decorate a view that changes the session.

    A duplicate may arrive without a session, so a `view` that needs one must require it itself.
    """
    view = idempotent(rate_limits.handle_rate_limit(view), restores_session=True)
    return login_not_required(sensitive_post_parameters()(never_cache(view)))


sign_in = protect_auth_form(
    LoginView.as_view(form_class=SignInForm, template_name="accounts/sign_in.html")
)


@receiver(auth.user_logged_in)
def extend_passwordless_session(request: HttpRequest, user: User, **kwargs: Any) -> None:
    if not user.has_usable_password():
        request.session.set_expiry(int(PASSWORDLESS_SESSION_AGE.total_seconds()))


@login_not_required
@require_POST
def sign_out(request: HttpRequest) -> HttpResponseBase:
    """A member without a password must confirm, because they cannot sign in again by name."""
    user = request.user
    if user.is_authenticated and not user.has_usable_password() and "confirm" not in request.POST:
        return render(request, "accounts/sign_out.html")
    return LogoutView.as_view()(request)


@protect_auth_form
def join_site(request: HttpRequest, token: str = "") -> HttpResponse:
    is_invited = links.is_invitation_token(token)
    if not (is_invited or can_join_site(request)):
        if request.user.is_authenticated:
            return redirect("me")
        if not settings.SITE_URL:
            return local_access.render_key_prompt(request)
        message = _("This site is private. Ask the organiser for the current invitation link.")
        return _render_error(request, 403, _("You need an invitation"), message)

    def create_user(name: str, password: str = "", **_other_fields: Any) -> User:
        limit = rate_limits.INVITED_JOINS if is_invited else rate_limits.JOINS
        with rate_limits.limit_joins(request, limit):
            return create_member(name, password)

    form = JoinForm(request, is_invited=is_invited)
    return _sign_in_by_form("accounts/join.html", form, create_user, club=Club.get_current())


@protect_auth_form
def follow_link(request: HttpRequest, token: str) -> HttpResponse:
    link = links.find_link(token)
    if not link:
        message = _(
            "It has been used or has expired. If you used it, sign in. "
            "Otherwise ask the organiser for a new one."
        )
        return _render_error(request, 404, _("This link no longer works"), message)
    if not link.person:
        return _sign_in_by_form(
            "accounts/setup.html",
            AdministratorForm(request),
            lambda **values: create_administrator(link, **values),
            success_url="admin:index",
        )
    user = link.person.user
    if user and not user.is_active:
        message = _("Ask the organiser to turn it on again. Then this link will work.")
        return _render_error(request, 403, _("This account is deactivated"), message)
    return _sign_in_by_form(
        "accounts/claim.html",
        NewPasswordForm(request, is_optional=not (user and user.has_usable_password())),
        lambda password: claim_link(link, password),
        person=link.person,
    )


@login_required
@rate_limits.handle_rate_limit
def create_own_person(request: HttpRequest) -> HttpResponse:
    """Give an administrator the person that they need to rate cars."""
    if get_member(request):
        return redirect("me")
    form = NameForm(request)
    if form.is_valid():
        try:
            user = User.objects.get(pk=request.user.pk)  # type: ignore[misc]
            add_person(user, form.cleaned_data["name"])
            return redirect("me")
        except UserError as error:
            form.add_error("name", str(error))
    return render(request, "accounts/create_person.html", {"form": form})


def _sign_in_by_form(
    template: str,
    form: RequestForm,
    get_user: Callable[..., User],
    success_url: str = "me",
    **context: Any,
) -> HttpResponse:
    """Render `form` or, once it is valid, sign in `get_user(**form.cleaned_data)`."""
    if form.is_valid():
        try:
            auth.login(form.request, get_user(**form.cleaned_data))
            return redirect(success_url)
        except UserError as error:
            form.add_error(None, str(error))
    return render(form.request, template, {"form": form, **context})


def _render_error(request: HttpRequest, status: int, title: str, message: str) -> HttpResponse:
    return render(request, "error.html", {"title": title, "message": message}, status=status)
