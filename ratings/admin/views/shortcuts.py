"""Rendering, messages and confirmations for the admin's pages."""

import hashlib
from typing import Any

from django.contrib import admin, messages
from django.contrib.admin.helpers import ACTION_CHECKBOX_NAME
from django.contrib.admin.options import IS_POPUP_VAR
from django.http import HttpRequest, HttpResponse
from django.template.response import TemplateResponse
from django.urls import reverse
from django.utils.html import format_html
from django.utils.translation import gettext as _

from ratings.models import ChangeSet

IMPORT_PERMISSIONS = ChangeSet.PERMISSIONS[ChangeSet.Operation.IMPORT_RATINGS]
# How many objects a page names, and how many a deletion writes to the admin log.
MAX_LISTED_OBJECT_COUNT = 100


def render_admin_page(
    request: HttpRequest, template: str, title: str, **context: Any
) -> HttpResponse:
    context = {**admin.site.each_context(request), "title": title, **context}
    return TemplateResponse(request, f"admin/{template}.html", context)


def add_success_message(request: HttpRequest, text: str, change_set: ChangeSet | None) -> None:
    """Add a success message, with an Undo button if there is a `change_set`."""
    if change_set:
        url = reverse("admin:undo", args=[change_set.pk])
        text = format_html('{} <a class="button undo" href="{}">{}</a>', text, url, _("Undo"))
    messages.success(request, text)


class Confirmation:
    """A confirmation counts only if `state` is still what its page showed."""

    def __init__(self, request: HttpRequest, button_name: str, state: object) -> None:
        digest = hashlib.sha256(repr(state).encode()).hexdigest()
        is_submitted = button_name in request.POST
        self.is_outdated = is_submitted and request.POST.get("shown", digest) != digest
        self.is_confirmed = is_submitted and not self.is_outdated
        # These fields repeat the change list's action and its selection.
        names = ("action", "select_across", ACTION_CHECKBOX_NAME)
        self.hidden_fields = [(n, value) for n in names for value in request.POST.getlist(n)]
        self.hidden_fields.append(("shown", digest))
        if IS_POPUP_VAR in request.GET:
            self.hidden_fields.append((IS_POPUP_VAR, "1"))
