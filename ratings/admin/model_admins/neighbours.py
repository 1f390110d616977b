"""A read-only view of the neighbour lists that `recompute` stored."""

from typing import Any

from django.contrib import admin
from django.http import HttpRequest
from django.template.loader import render_to_string
from django.utils.translation import gettext_lazy as _

from ratings import similarity
from ratings.admin.model_admins.base import PersonRecordAdmin
from ratings.models import Neighbours


@admin.register(Neighbours)
class NeighboursAdmin(PersonRecordAdmin[Neighbours]):
    fields = ("person", "computed_at", "is_current", "render_entries")
    readonly_fields = fields
    list_display = ["person", "computed_at"]
    ordering = ["person_id"]
    search_help_text = _(
        "The recompute command stores these lists. The site uses one only while it is current."
    )

    @admin.display(description=_("still current"), boolean=True)
    def is_current(self, neighbours: Neighbours) -> bool:
        return similarity.is_current(neighbours)

    @admin.display(description=_("Most similar people"))
    def render_entries(self, neighbours: Neighbours) -> str:
        context = {"neighbours": similarity.load_stored_neighbours(neighbours)}
        return render_to_string("admin/stored_list.html", context)

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False
