from typing import Any

from django.contrib import admin, messages
from django.contrib.auth.models import User
from django.db.models import Q, QuerySet
from django.http import HttpRequest
from django.utils.translation import gettext_lazy as _

from ratings.admin.model_admins.named import NamedModelAdmin
from ratings.admin.model_admins.ratings import RatingInline, save_or_clear_ratings
from ratings.admin.views import invitations
from ratings.analytics.activity import UNCLAIMED
from ratings.models import ChangeSet, Person
from ratings.services import deletion, merging

# A row posts up to six fields, and Django accepts 1,000 in a request.
MAX_INLINE_RATING_COUNT = 150


class StatusFilter(admin.SimpleListFilter):
    title = _("status")
    parameter_name = "status"
    statuses = {
        "member": (_("With an account"), Q(user__isnull=False)),
        "unclaimed": (_("Without an account"), UNCLAIMED),
        "hidden": (_("Hidden people"), Q(hidden=True)),
        "sample": (_("Sample people"), Q(is_sample=True)),
    }

    def lookups(self, request: HttpRequest, model_admin: Any) -> list[tuple[str, Any]]:
        return [(value, label) for value, (label, _condition) in self.statuses.items()]

    def queryset(self, request: HttpRequest, queryset: QuerySet[Person]) -> QuerySet[Person]:
        status = self.statuses.get(self.value() or "")
        return queryset.filter(status[1]) if status else queryset


@admin.register(Person)
class PersonAdmin(NamedModelAdmin[Person]):
    actions = ["personal_links", "merge", "delete_selected"]
    autocomplete_fields = ["user"]
    fields = ["name", "user", "hidden", "is_sample", "external_id", "render_ratings_link"]
    inlines = [RatingInline]
    list_display = ["get_name", "format_status", "format_created_at", "render_ratings_link"]
    list_filter = [StatusFilter]

    @admin.display(description=_("status"), empty_value="")
    def format_status(self, person: Person) -> str:
        labels = {
            _("has an account"): person.user_id,
            _("hidden"): person.hidden,
            _("sample data"): person.is_sample,
        }
        return ", ".join(str(label) for label, is_set in labels.items() if is_set)

    def get_inlines(self, request: HttpRequest, obj: Person | None) -> Any:
        if request.POST:  # The count may have crossed the limit since the form was rendered.
            return self.inlines if "ratings-TOTAL_FORMS" in request.POST else []
        return [] if obj and obj.ratings.count() > MAX_INLINE_RATING_COUNT else self.inlines

    def get_readonly_fields(self, request: HttpRequest, obj: Person | None = None) -> list[str]:
        return ["render_ratings_link", *([] if request.user.is_superuser else ["user"])]

    def save_model(self, request: HttpRequest, obj: Person, form: Any, change: bool) -> None:
        obj.is_sample &= not obj.user_id
        super().save_model(request, obj, form, change)
        if change and obj.user_id and "name" in form.changed_data:
            messages.info(request, merging.format_sign_in_notice(form.initial["name"], obj.name))
        if "user" in form.changed_data:
            # The links would now set another account's password.
            obj.links.all().delete()

    def save_formset(self, request: HttpRequest, form: Any, formset: Any, change: bool) -> None:
        ratings = formset.save(commit=False)
        for rating in formset.deleted_objects:
            rating.score = None
        save_or_clear_ratings(request, ratings + formset.deleted_objects)

    def get_dependent_rows(self, queryset: QuerySet[Person]) -> dict[str, QuerySet[Any]]:
        accounts = User.objects.filter(person__in=queryset, is_staff=False)
        return super().get_dependent_rows(queryset) | {str(_("accounts")): accounts}

    def delete_records(self, queryset: QuerySet[Person]) -> ChangeSet | None:
        return deletion.delete_people(queryset)

    @admin.action(permissions=["change"], description=_("Make personal links for the selected"))
    def personal_links(self, request: HttpRequest, people: QuerySet[Person]) -> Any:
        return invitations.issue_personal_links(request, people)
