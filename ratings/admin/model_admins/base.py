"""The base classes of every model admin."""

from datetime import datetime
from functools import partial
from typing import Any

from django.contrib import admin, messages
from django.contrib.admin.options import IS_POPUP_VAR
from django.contrib.admin.utils import unquote
from django.db import connection
from django.db.models import Model, QuerySet, Sum
from django.http import HttpRequest, HttpResponse
from django.urls import reverse
from django.utils.decorators import method_decorator
from django.utils.formats import date_format
from django.utils.text import capfirst
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from ratings.accounts.idempotency import idempotent
from ratings.admin.forms.concurrency import add_version_check
from ratings.admin.views.shortcuts import (
    MAX_LISTED_OBJECT_COUNT,
    Confirmation,
    add_success_message,
    render_admin_page,
)
from ratings.models import ChangeSet, Person
from ratings.services import deletion


def format_date(timestamp: datetime | None) -> str | None:
    """Rows created before the site stored dates have None."""
    return date_format(timestamp, "j M Y") if timestamp else None


@method_decorator(partial(idempotent, atomic=True), "changeform_view")
@method_decorator(partial(idempotent, atomic=True), "changelist_view")
@method_decorator(partial(idempotent, atomic=True), "delete_view")
class LargeTableAdmin[M: Model](admin.ModelAdmin[M]):
    """Has idempotent POSTs and version-checked forms, and never loads a whole table."""

    actions = ["delete_selected"]
    list_per_page = 50
    show_facets = admin.ShowFacets.NEVER
    show_full_result_count = False

    def changelist_view(self, request: HttpRequest, extra_context: Any = None) -> HttpResponse:
        title = capfirst(self.opts.verbose_name_plural)
        return super().changelist_view(request, {"title": title, **(extra_context or {})})

    def get_changelist_instance(self, request: HttpRequest) -> Any:
        changelist: Any = super().get_changelist_instance(request)
        if not (changelist.query or changelist.get_filters_params()):
            # Otherwise Django offers "Show all" on an unfiltered list.
            changelist.full_result_count = changelist.result_count
        return changelist

    def get_object(self, request: HttpRequest, object_id: str, from_field: Any = None) -> M | None:
        instance = super().get_object(request, object_id, from_field)
        if instance and request.method == "POST" and connection.in_atomic_block:
            # The row lock spans the version check and the save.
            queryset = self.get_queryset(request).filter(pk=instance.pk)
            return queryset.select_for_update(of=["self"]).first()
        return instance

    def get_form(
        self, request: HttpRequest, obj: M | None = None, change: bool = False, **kwargs: Any
    ) -> Any:
        form_class = super().get_form(request, obj, change=change, **kwargs)
        return add_version_check(form_class) if change else form_class

    def get_dependent_rows(self, queryset: QuerySet[M]) -> dict[str, QuerySet[Any]]:
        """Return, by label, the rows deleted with `queryset`. The confirmation counts them."""
        return {}

    def format_label(self, instance: M) -> str:
        return str(instance)

    def delete_records(self, queryset: QuerySet[M]) -> ChangeSet | None:
        queryset.delete()
        return None

    def delete_view(
        self, request: HttpRequest, object_id: str, extra_context: Any = None
    ) -> HttpResponse:
        instance = self.get_object(request, unquote(object_id))
        if not (instance and self.has_delete_permission(request, instance)):
            return super().delete_view(request, object_id, extra_context)  # Django's error.
        view_name = f"admin:{self.opts.app_label}_{self.opts.model_name}_change"
        queryset = self.get_queryset(request).filter(pk=instance.pk)
        if page := self._confirm_and_delete(
            request, queryset, reverse(view_name, args=[instance.pk])
        ):
            return page
        if IS_POPUP_VAR in request.POST:
            return self.response_delete(request, str(instance), instance.pk)
        return self.response_post_save_change(request, instance)

    @admin.action(permissions=["delete"], description=gettext_lazy("Delete the selected"))
    def delete_selected(self, request: HttpRequest, queryset: QuerySet[M]) -> HttpResponse | None:
        if queryset.exists():
            return self._confirm_and_delete(request, queryset, request.get_full_path())
        messages.info(request, _("Someone has already deleted these."))
        return None

    def _confirm_and_delete(
        self, request: HttpRequest, queryset: QuerySet[M], cancel_url: str
    ) -> HttpResponse | None:
        """Return the confirmation page or, once it is confirmed, delete and return None."""
        instances = queryset[:MAX_LISTED_OBJECT_COUNT]
        labels, total_count = [self.format_label(i) for i in instances], queryset.count()
        counts = [(self.opts.verbose_name_plural, total_count)] + [
            (label, count)
            for label, rows in self.get_dependent_rows(queryset).items()
            if (count := rows.count())
        ]
        state = labels, [count for _label, count in counts], queryset.aggregate(Sum("pk"))
        confirmation = Confirmation(request, "post", state)
        if confirmation.is_confirmed:
            self.log_deletions(request, instances)
            add_success_message(request, _("Deleted."), self.delete_records(queryset))
            return None
        is_undoable = deletion.can_undo_deletion(queryset)
        return render_admin_page(
            request,
            "confirm_deletion",
            _("Delete?") if is_undoable else _("Delete for good?"),
            labels=labels,
            is_truncated=total_count > len(labels),
            is_undoable=is_undoable,
            counts=counts,
            confirmation=confirmation,
            cancel_url=cancel_url,
            is_popup=IS_POPUP_VAR in request.GET,
        )


class PersonRecordAdmin[M: Model](LargeTableAdmin[M]):
    """A read-only list of rows that the site writes about a person, searched by their name."""

    list_select_related = ["person"]
    search_fields = ["person__search"]
    sortable_by = ()

    def get_search_results(
        self, request: HttpRequest, queryset: QuerySet[M], search_term: str
    ) -> tuple[QuerySet[M], bool]:
        if search_term:
            queryset = queryset.filter(person__in=Person.objects.search_by_name(search_term))
        return queryset, False

    def has_add_permission(self, request: HttpRequest) -> bool:
        return False

    def has_change_permission(self, request: HttpRequest, obj: M | None = None) -> bool:
        return False
