from collections.abc import Sequence
from typing import Any

from django.contrib import admin, messages
from django.contrib.admin.options import BaseModelAdmin
from django.core.paginator import Paginator
from django.db.models import Q, QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import reverse
from django.utils.functional import cached_property
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from ratings import snapshot
from ratings.admin.forms.ratings import (
    RatingForm,
    RatingFormSet,
    RatingInlineFormSet,
    RatingRowForm,
)
from ratings.admin.model_admins.base import LargeTableAdmin, format_date
from ratings.admin.views.shortcuts import add_success_message
from ratings.analytics.activity import get_excluded_people
from ratings.models import Car, ChangeSet, Person, Rating
from ratings.models.fields import ScoreFormField
from ratings.services import deletion
from ratings.services.ratings import save_rating
from ratings.utils import names
from ratings.utils.formatting import format_decimal

MAX_SEARCH_TERM_COUNT = 8


def save_or_clear_ratings(request: HttpRequest, ratings: Sequence[Any]) -> None:
    """Save `ratings`, except those whose score is None, which are deleted as one change set."""
    cleared = Rating.objects.filter(pk__in=[r.pk for r in ratings if r.score is None])
    if cleared_count := cleared.count():
        message = gettext("Ratings cleared: %(count)d.") % {"count": cleared_count}
        add_success_message(request, message, deletion.delete_ratings(cleared))
    for rating in ratings:
        if rating.score is not None:
            had_note = bool(rating.note)
            save_rating(rating)
            if had_note and not rating.note:
                messages.warning(request, _("The note was removed, because someone else wrote it."))


class ScoreFieldMixin(BaseModelAdmin[Rating]):
    def formfield_for_dbfield(self, db_field: Any, request: HttpRequest, **kwargs: Any) -> Any:
        """An empty score deletes the rating, so it is valid only for a user who may do that."""
        if db_field.name != "score":
            return super().formfield_for_dbfield(db_field, request, **kwargs)
        can_delete = request.user.has_perm("ratings.delete_rating")
        return ScoreFormField(label=_("Score"), required=not can_delete)


class RatingInline(ScoreFieldMixin, admin.TabularInline[Rating, Person]):
    model = Rating
    form = RatingRowForm
    formset: Any = RatingInlineFormSet
    autocomplete_fields = ["car"]
    classes = ["ratings-inline"]
    extra = 1
    fields = ["car", "score", "version"]
    ordering = ["car__sort"]
    view_on_site = False

    def get_queryset(self, request: HttpRequest) -> QuerySet[Rating]:
        return super().get_queryset(request).select_related("person", "car")


class RatingPaginator(Paginator[Rating]):
    @cached_property
    def count(self) -> int:
        """Take an unfiltered count from the rating matrix: `COUNT(*)` scans the table."""
        ratings: Any = self.object_list
        if ratings.query.where:
            return super().count
        excluded_ratings = Rating.objects.filter(person__in=get_excluded_people())
        return snapshot.get_matrix().size + excluded_ratings.count()

    def validate_number(self, number: Any) -> int:
        """Clamp `number`, so that a last page that has since emptied can still be saved."""
        return super().validate_number(min(number, self.num_pages))


@admin.register(Rating)
class RatingAdmin(ScoreFieldMixin, LargeTableAdmin[Rating]):
    form = RatingForm
    autocomplete_fields = ["person", "car"]
    list_display = ["person", "car", "score", "format_rated_at", "format_origin", "note"]
    list_editable = ["score"]
    list_select_related = []
    paginator = RatingPaginator
    search_fields = ["person__search", "car__search"]
    search_help_text = _("A person, a car, or both.")

    def get_queryset(self, request: HttpRequest) -> QuerySet[Rating]:
        # A join would run for every rating before the sort, not only for one page.
        return super().get_queryset(request).prefetch_related("person", "car")

    @admin.display(description=_("rated"), ordering="rated_at")
    def format_rated_at(self, rating: Rating) -> str | None:
        return format_date(rating.rated_at)

    @admin.display(description=_("set by"), empty_value="")
    def format_origin(self, rating: Rating) -> object:
        if rating.set_by_member:
            return _("the member")
        return _("the admin or the API") if rating.set_on_site else None

    def format_label(self, instance: Rating) -> str:
        return f"{instance} ({format_decimal(instance.score)})"

    def get_fields(self, request: HttpRequest, obj: Rating | None = None) -> Any:
        # A form that was rendered without a note must not empty one written since.
        has_note = obj and ("note" in request.POST if request.POST else obj.note)
        return ["person", "car", "score", *["note"] * bool(has_note)]

    def get_changelist_form(self, request: HttpRequest, **kwargs: Any) -> Any:
        return super().get_changelist_form(request, form=RatingRowForm, **kwargs)

    def get_changelist_formset(self, request: HttpRequest, **kwargs: Any) -> Any:
        return super().get_changelist_formset(request, formset=RatingFormSet, **kwargs)

    def changelist_view(self, request: HttpRequest, extra_context: Any = None) -> HttpResponse:
        response = super().changelist_view(request, extra_context)
        changelist = (getattr(response, "context_data", None) or {}).get("cl")
        if changelist and changelist.formset and changelist.formset.is_bound:
            changelist.result_list = changelist.formset.get_queryset()
        return response

    def change_view(
        self, request: HttpRequest, object_id: str, form_url: str = "", extra_context: Any = None
    ) -> HttpResponse:
        is_cleared = object_id.isdecimal() and not Rating.objects.filter(pk=object_id).exists()
        if request.POST.get("score") and is_cleared and self.has_add_permission(request):
            warning = _("This rating was cleared while the page was open. Save to set it again.")
            messages.warning(request, warning)
            posted = {name: request.POST.get(name, "") for name in ("person", "car", "score")}
            return redirect(reverse("admin:ratings_rating_add", query=posted))
        return super().change_view(request, object_id, form_url, extra_context)

    def save_model(self, request: HttpRequest, obj: Rating, form: Any, change: bool) -> None:
        save_or_clear_ratings(request, [obj])

    def response_change(self, request: HttpRequest, obj: Any) -> HttpResponse:
        if obj.score is None:
            return self.response_post_save_change(request, obj)
        return super().response_change(request, obj)

    def delete_records(self, queryset: QuerySet[Rating]) -> ChangeSet | None:
        return deletion.delete_ratings(queryset)

    def get_search_results(
        self, request: HttpRequest, queryset: QuerySet[Rating], search_term: str
    ) -> tuple[QuerySet[Rating], bool]:
        if not search_term:
            return queryset, False
        if condition := _build_name_filter(search_term):
            return queryset.filter(condition), False
        # No single name has every term, so some may match the person and the rest the car.
        terms = sorted(names.split_search_terms(search_term))[:MAX_SEARCH_TERM_COUNT]
        conditions = [_build_name_filter(term) for term in terms]
        return queryset.filter(*conditions) if all(conditions) else queryset.none(), False


def _build_name_filter(text: str) -> Q:
    """Return the filter for ratings whose person or car matches `text`; empty if none does."""
    matches: dict[str, QuerySet[Any]] = {
        "person__in": Person.objects.search_by_name(text),
        "car__in": Car.objects.search_by_name(text),
    }
    # An OR with an empty subquery would still prevent the use of an index.
    return Q(
        *((lookup, rows) for lookup, rows in matches.items() if rows.exists()), _connector=Q.OR
    )
