"""The admin that lists and deletes import profiles."""

from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest
from django.utils.translation import gettext_lazy as _

from ratings.admin.model_admins.aliases import ImportRuleAdmin
from ratings.admin.model_admins.base import format_date
from ratings.models import ImportProfile
from ratings.spreadsheets.importer.profiles import describe_answers


@admin.register(ImportProfile)
class ImportProfileAdmin(ImportRuleAdmin[ImportProfile]):
    list_display = ["title", "format_answers", "format_updated_at"]
    fields = ("title", "format_answers", "format_updated_at")
    list_select_related = []
    search_fields = ["title"]
    search_help_text = _("A file with these headers is imported with these answers.")

    def get_search_results(
        self, request: HttpRequest, queryset: QuerySet[ImportProfile], search_term: str
    ) -> tuple[QuerySet[ImportProfile], bool]:
        return queryset.filter(title__icontains=search_term.replace("\0", "")), False

    @admin.display(description=_("answers"))
    def format_answers(self, profile: ImportProfile) -> str:
        return "; ".join(describe_answers(profile))

    @admin.display(description=_("when"))
    def format_updated_at(self, profile: ImportProfile) -> str | None:
        return format_date(profile.updated_at)
