"""The base of the people's and the cars' admins: search, the ratings filter and merging."""

from typing import Any

from django.contrib import admin, messages
from django.contrib.admin.views.main import ORDER_VAR
from django.core.exceptions import PermissionDenied
from django.db.models import Q, QuerySet, prefetch_related_objects
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.urls import URLPattern, path, reverse
from django.utils.html import format_html
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from ratings.accounts.idempotency import discard_response
from ratings.admin.model_admins.base import LargeTableAdmin, format_date
from ratings.admin.views.shortcuts import Confirmation, add_success_message, render_admin_page
from ratings.analytics.activity import has_ratings
from ratings.db.pagination import load_objects
from ratings.exceptions import UserError
from ratings.models import NamedModel, Rating
from ratings.services import aliases, merging

MAX_LISTED_CONFLICT_COUNT = 200
MAX_CANDIDATE_COUNT = 30
MAX_SUGGESTION_COUNT = 8


class RatedFilter(admin.SimpleListFilter):
    title = gettext_lazy("ratings")
    parameter_name = "rated"

    def lookups(self, request: HttpRequest, model_admin: Any) -> list[tuple[str, str]]:
        return [("yes", _("With ratings")), ("no", _("Without ratings"))]

    def queryset(self, request: HttpRequest, queryset: QuerySet[Any]) -> QuerySet[Any]:
        is_rated = has_ratings(queryset.model)
        return queryset.filter({"yes": is_rated, "no": ~is_rated}.get(self.value() or "", Q()))


class NamedModelAdmin[N: NamedModel](LargeTableAdmin[N]):
    actions = ["merge", "delete_selected"]
    search_fields = ["search"]

    def get_urls(self) -> list[URLPattern]:
        view = self.admin_site.admin_view(self.choose_duplicate)
        name = f"{self.opts.app_label}_{self.opts.model_name}_merge"
        return [path("<int:pk>/merge/", view, name=name), *super().get_urls()]

    def get_search_results(
        self, request: HttpRequest, queryset: Any, search_term: str
    ) -> tuple[QuerySet[N], bool]:
        results = queryset.search_by_name(search_term)
        # The closest names come first, unless the list is sorted by a column.
        if request.GET.get(ORDER_VAR):
            results = results.order_by(*queryset.query.order_by)
        return results, False

    def get_list_filter(self, request: HttpRequest) -> list[Any]:
        return [*super().get_list_filter(request), RatedFilter]

    def save_model(self, request: HttpRequest, obj: N, form: Any, change: bool) -> None:
        super().save_model(request, obj, form, change)
        if change and "name" in form.changed_data:
            aliases.record_rename(obj, form.initial["name"])

    def get_dependent_rows(self, queryset: QuerySet[N]) -> dict[str, QuerySet[Any]]:
        ratings = Rating.objects.filter(**{f"{self.opts.model_name}__in": queryset})
        return {_("ratings"): ratings, _("notes"): ratings.exclude(note="")}

    @admin.display(description=gettext_lazy("added"), ordering="created_at")
    def format_created_at(self, record: Any) -> str | None:
        return format_date(record.created_at)

    @admin.display(description=gettext_lazy("name"), ordering="sort")
    def get_name(self, record: N) -> str:
        return record.name

    @admin.display(description=gettext_lazy("ratings"))
    def render_ratings_link(self, record: N) -> str:
        if not record.pk:
            return self.get_empty_value_display()
        query = {f"{self.opts.model_name}__id__exact": record.pk}
        url = reverse("admin:ratings_rating_changelist", query=query)
        return format_html('<a href="{}">{}</a>', url, _("Edit ratings"))

    def has_merge_permission(self, request: HttpRequest) -> bool:
        return self.has_change_permission(request) and self.has_delete_permission(request)

    def choose_duplicate(self, request: HttpRequest, pk: int) -> HttpResponse:
        """List the records that match `q`, or else those with a similar name, to merge with."""
        if not self.has_merge_permission(request):
            raise PermissionDenied
        record, query = get_object_or_404(self.model, pk=pk), request.GET.get("q", "").strip()
        others: Any = self.model.objects.exclude(pk=pk)
        candidates = list(others.search_by_name(query)[:MAX_CANDIDATE_COUNT]) if query else []
        if not candidates:
            similar_ids = others.find_similar_ids(query or record.name, MAX_SUGGESTION_COUNT)
            candidates = list(load_objects(others, similar_ids).values())
        return render_admin_page(
            request,
            "choose_duplicate",
            _("Merge “%(name)s” with…") % {"name": record},
            opts=self.opts,
            record=record,
            query=query,
            candidates=candidates,
        )

    @admin.action(permissions=["merge"], description=gettext_lazy("Merge the selected duplicates"))
    def merge(self, request: HttpRequest, queryset: QuerySet[N]) -> HttpResponse | None:
        choices = list(queryset.order_by("pk")[: merging.MAX_MERGE_COUNT + 1])
        target_id = request.POST.get("keep")

        def get_precedence(record: N) -> tuple[bool, bool]:
            """The chosen record, then a member, then the oldest."""
            return str(record.pk) != target_id, not getattr(record, "user_id", None)

        try:
            plan = merging.MergePlan(sorted(choices, key=get_precedence))
        except UserError as error:
            messages.error(request, str(error))
            return discard_response(redirect(request.get_full_path()))
        confirmation = Confirmation(request, "confirm", plan.get_confirmed_state())
        if confirmation.is_confirmed:
            message = _("Merged into “%(name)s”.") % {"name": plan.target}
            add_success_message(request, message, plan.apply())
            self.log_change(request, plan.target, _("Merged with duplicates."))
            if plan.sign_in_notice:
                messages.warning(request, plan.sign_in_notice)
            return None
        conflicts = plan.conflicts[:MAX_LISTED_CONFLICT_COUNT]
        ratings = [rating for kept, dropped in conflicts for rating in (kept, *dropped)]
        prefetch_related_objects(ratings, "person", "car")
        return render_admin_page(
            request,
            "confirm_merge",
            _("Merge duplicates"),
            choices=choices,
            plan=plan,
            conflicts=conflicts,
            confirmation=confirmation,
        )
