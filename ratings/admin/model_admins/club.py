"""The club's settings: one form, with no list."""

from typing import Any

from django.contrib import admin, messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.utils.translation import gettext as _

from ratings.admin.model_admins.base import LargeTableAdmin
from ratings.models import Club


@admin.register(Club)
class ClubAdmin(LargeTableAdmin[Club]):
    def get_form(self, *args: Any, **kwargs: Any) -> Any:
        return super().get_form(*args, labels={"name": _("The club’s name")}, **kwargs)

    def changelist_view(self, request: HttpRequest, extra_context: Any = None) -> HttpResponse:
        return redirect("admin:ratings_club_change", Club.get_current().pk)

    def get_object(self, request: HttpRequest, object_id: str, from_field: Any = None) -> Club:
        return super().get_object(request, object_id, from_field) or Club.get_current()

    def render_change_form(self, request: HttpRequest, context: Any, *args: Any, **kw: Any) -> Any:
        context |= {"title": _("The club"), "subtitle": None, "show_save_and_continue": False}
        return super().render_change_form(request, context, *args, **kw)

    def response_change(self, request: HttpRequest, obj: Club) -> HttpResponse:
        messages.success(request, _("The club’s settings are saved."))
        return redirect("admin:index")

    def has_add_permission(self, request: HttpRequest) -> bool:
        return False

    def has_delete_permission(self, request: HttpRequest, obj: Club | None = None) -> bool:
        return False
