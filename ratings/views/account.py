"""A member's name, privacy and data."""

from typing import Any

from django.conf import settings
from django.contrib import auth, messages
from django.contrib.auth.decorators import login_required
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import redirect, render
from django.utils.translation import gettext as _
from django.views.decorators.http import require_safe

from ratings import spreadsheets
from ratings.accounts import data_export, rate_limits
from ratings.accounts.forms import (
    ChangePasswordForm,
    DeleteAccountForm,
    FirstPasswordForm,
    RenameForm,
)
from ratings.accounts.permissions import get_member
from ratings.accounts.services import delete_member, rename_member
from ratings.constants import BACKUP_RETENTION_DAYS
from ratings.exceptions import UserError
from ratings.models import Person
from ratings.services import privacy
from ratings.views.auth import protect_auth_form
from ratings.views.decorators import require_member, require_member_post


@require_safe
@require_member
def show_account(request: HttpRequest, member: Person) -> HttpResponse:
    return render(request, "accounts/account.html")


@require_member_post(page="account")
def set_hidden(request: HttpRequest, member: Person) -> HttpResponse:
    hidden = request.POST.get("hidden") != "no"
    privacy.set_hidden([member], hidden)
    messages.success(request, _("You are hidden now.") if hidden else _("You are visible again."))
    return redirect("account")


@require_member
@rate_limits.handle_rate_limit
def rename_self(request: HttpRequest, member: Person) -> HttpResponse:
    form = RenameForm(request, member)
    if form.is_valid():
        try:
            with rate_limits.limit_renames(member):
                rename_member(member, form.cleaned_data["name"])
            messages.success(request, _("Your name has been changed."))
            return redirect("account")
        except UserError as error:
            form.add_error("name", str(error))
    return render(request, "accounts/rename.html", {"form": form})


@require_safe
@require_member
def download_own_data(request: HttpRequest, member: Person, extension: str) -> HttpResponseBase:
    return spreadsheets.build_download_response(
        f"my-ratings.{extension}", data_export.HEADER, data_export.build_member_rows(member)
    )


@protect_auth_form
@login_required
def change_password(request: HttpRequest) -> HttpResponse:
    user: Any = request.user
    has_password = user.has_usable_password()
    form = ChangePasswordForm(request) if has_password else FirstPasswordForm(request)
    if not form.is_valid():
        context = {
            "form": form,
            "is_unencrypted": settings.SITE_URL.startswith("http:"),
            "title": _("Change password") if has_password else _("Set a password"),
        }
        return render(request, "accounts/password.html", context)
    auth.update_session_auth_hash(request, form.save())
    message = _("Your password has been changed.") if has_password else _("Your password is set.")
    messages.success(request, message)
    return redirect("account" if get_member(request) else "admin:index")


@protect_auth_form
@require_member
def delete_account(request: HttpRequest, member: Person) -> HttpResponse:
    form = DeleteAccountForm(request)
    if not form.is_valid():
        return render(
            request,
            "accounts/delete_account.html",
            {"form": form, "backup_retention_days": BACKUP_RETENTION_DAYS},
        )
    delete_member(member)
    auth.logout(request)
    messages.success(request, _("Your name and your ratings have been deleted."))
    return redirect("about")
