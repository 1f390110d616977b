"""Accounts, personal links and API tokens. Deleting a link or a token revokes it."""

from typing import Any

from django.contrib import admin
from django.contrib.auth import admin as auth
from django.contrib.auth.hashers import make_password
from django.contrib.auth.models import Group, User
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.utils.decorators import method_decorator
from django.utils.translation import gettext as _

from ratings.accounts import tokens
from ratings.accounts.idempotency import idempotent, store_response
from ratings.admin.forms.auth import PasswordOnlyChangeForm
from ratings.admin.model_admins.base import LargeTableAdmin, PersonRecordAdmin
from ratings.admin.views.shortcuts import render_admin_page
from ratings.models import ApiToken, Link

admin.site.unregister([User, Group])


@admin.register(User)
@method_decorator(idempotent, "user_change_password")
class UserAdmin(auth.UserAdmin[User], LargeTableAdmin[User]):  # type: ignore[misc]
    """Hashes passwords outside any transaction, which on SQLite would block every writer."""

    change_password_form = PasswordOnlyChangeForm
    readonly_fields = ["last_login", "date_joined"]

    def add_view(self, request: Any, form_url: str = "", extra_context: Any = None) -> HttpResponse:
        if request.method == "POST" and self.has_add_permission(request):
            request.password_hash = make_password(request.POST.get("password1"))
        return super().add_view(request, form_url, extra_context)

    def save_form(self, request: Any, form: Any, change: bool) -> User:
        if change or not form.cleaned_data["set_usable_password"]:
            return super().save_form(request, form, change)
        form.cleaned_data["set_usable_password"] = False  # Or the form would hash again.
        user = super().save_form(request, form, change)
        user.password = request.password_hash
        return user


@admin.register(Group)
class GroupAdmin(auth.GroupAdmin, LargeTableAdmin[Group]):
    pass


@admin.register(Link)
class LinkAdmin(PersonRecordAdmin[Link]):
    list_display = ["person", "expires_at"]

    def get_queryset(self, request: HttpRequest) -> QuerySet[Link]:
        return Link.objects.exclude_expired().exclude(person=None).select_related("person")


@admin.register(ApiToken)
class ApiTokenAdmin(LargeTableAdmin[ApiToken]):
    list_display = ["name", "can_write", "created_at"]

    def save_model(self, request: HttpRequest, obj: Any, form: Any, change: bool) -> None:
        if not change:
            obj.secret = tokens.generate_token()
            obj.digest = tokens.hash_token(obj.secret)
        super().save_model(request, obj, form, change)

    def response_add(self, request: HttpRequest, obj: Any, *args: Any, **kw: Any) -> HttpResponse:
        # A message would store the token in a cookie.
        return store_response(
            render_admin_page(request, "new_token", _("Your new API token"), token=obj)
        )
