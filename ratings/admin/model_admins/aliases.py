"""Lists of the aliases and cleared ratings that imports apply."""

from typing import Any

from django.contrib import admin, messages
from django.db.models import Model, Q, QuerySet
from django.http import HttpRequest
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from ratings.admin.model_admins.base import PersonRecordAdmin, format_date
from ratings.admin.views.shortcuts import IMPORT_PERMISSIONS
from ratings.models import Car, ClearedRating, NameAlias, Person
from ratings.services import aliases


class ImportRuleAdmin[M: Model](PersonRecordAdmin[M]):
    """Accessible with the permissions that an import requires."""

    actions = ["forget"]
    list_display_links = None
    ordering = ["-pk"]

    def has_view_permission(self, request: HttpRequest, obj: M | None = None) -> bool:
        return request.user.has_perms(IMPORT_PERMISSIONS)

    def has_delete_permission(self, request: HttpRequest, obj: M | None = None) -> bool:
        return False

    @admin.action(permissions=["view"], description=gettext_lazy("Forget the selected"))
    def forget(self, request: HttpRequest, queryset: QuerySet[M]) -> None:
        self.delete_queryset(request, queryset)
        messages.success(
            request, _("Forgotten. The next import takes these as the sheet has them.")
        )


@admin.register(NameAlias)
class NameAliasAdmin(ImportRuleAdmin[NameAlias]):
    list_display = ["format_name", "reason", "format_target", "format_created_at"]
    fields = ("format_name", "reason", "format_target", "format_created_at")
    list_filter = ["kind", "reason"]
    list_select_related = ["person", "car"]
    search_help_text = gettext_lazy(
        "An import reads these names as listed here. A deleted person's name is not kept, but "
        "searching for it in full finds them."
    )

    def delete_queryset(self, request: HttpRequest, queryset: QuerySet[NameAlias]) -> None:
        aliases.delete_aliases(queryset)

    def get_search_results(
        self, request: HttpRequest, queryset: QuerySet[NameAlias], search_term: str
    ) -> tuple[QuerySet[Any], bool]:
        if search_term:
            queryset = queryset.filter(
                aliases.build_alias_filter(search_term)
                | Q(person__in=Person.objects.search_by_name(search_term))
                | Q(car__in=Car.objects.search_by_name(search_term))
            )
        return queryset, False

    @admin.display(description=gettext_lazy("name in a sheet"))
    def format_name(self, item: NameAlias) -> str:
        if item.occurrence == 1:
            return str(item)
        return _("%(name)s, occurrence %(number)d") % {"name": item, "number": item.occurrence}

    @admin.display(description=gettext_lazy("imported as"))
    def format_target(self, item: NameAlias) -> str:
        return str(item.person or item.car or _("Left out"))

    @admin.display(description=gettext_lazy("when"))
    def format_created_at(self, item: NameAlias) -> str | None:
        return format_date(item.created_at)


@admin.register(ClearedRating)
class ClearedRatingAdmin(ImportRuleAdmin[ClearedRating]):
    list_display = ["get_person_name", "get_car_name"]
    fields = ("get_person_name", "get_car_name")
    list_select_related = ["person", "car"]
    search_help_text = gettext_lazy("An import does not bring these ratings back.")

    @admin.display(description=gettext_lazy("person"))
    def get_person_name(self, item: ClearedRating) -> str:
        return item.person.name

    @admin.display(description=gettext_lazy("car"))
    def get_car_name(self, item: ClearedRating) -> str:
        return item.car.name
