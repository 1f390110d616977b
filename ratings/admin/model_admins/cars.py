"""Cars, with their attributes and photos, and tags."""

from typing import Any

from django.contrib import admin
from django.db.models import Count, OuterRef, QuerySet
from django.http import HttpRequest, HttpResponse
from django.urls import URLPattern, path, reverse
from django.utils.html import format_html
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from ratings.admin.forms.cars import CarForm, PhotoUpload, TagForm, format_specifications
from ratings.admin.model_admins.base import LargeTableAdmin
from ratings.admin.model_admins.named import NamedModelAdmin
from ratings.admin.views import exports, imports
from ratings.models import Car, ChangeSet, Tag
from ratings.services import deletion
from ratings.services.cars import CarTag
from ratings.services.photos import MAX_PHOTO_BYTES
from ratings.utils import prices
from ratings.utils.request_limits import limit_request_body


@admin.register(Car)
class CarAdmin(NamedModelAdmin[Car]):
    form = CarForm
    list_display = [
        "get_name",
        "year",
        "format_price",
        "format_tags",
        "format_created_at",
        "render_ratings_link",
    ]
    list_filter = ["available"]
    readonly_fields = [
        "render_photo",
        "render_ratings_link",
        "format_tags",
        "format_specifications",
    ]

    def get_urls(self) -> list[URLPattern]:
        export = path(
            "export/", self.admin_site.admin_view(exports.export_cars), name="export-cars"
        )
        return [*imports.CAR_IMPORT.get_urls(self.admin_site), export, *super().get_urls()]

    @limit_request_body(MAX_PHOTO_BYTES)
    def add_view(self, *args: Any, **kwargs: Any) -> HttpResponse:
        return super().add_view(*args, **kwargs)

    @limit_request_body(MAX_PHOTO_BYTES)
    def change_view(self, *args: Any, **kwargs: Any) -> HttpResponse:
        return super().change_view(*args, **kwargs)

    def changeform_view(self, request: HttpRequest, *args: Any, **kwargs: Any) -> Any:
        # Decoding can take seconds, so it precedes the transaction, which blocks other writers.
        if file := request.FILES.get("new_photo"):
            request.FILES["new_photo"] = PhotoUpload(file)
        return super().changeform_view(request, *args, **kwargs)

    def get_queryset(self, request: HttpRequest) -> QuerySet[Car]:
        return super().get_queryset(request).prefetch_related("tags")

    def get_fields(self, request: HttpRequest, obj: Car | None = None) -> Any:
        photo = ["render_photo"] if obj and obj.photo_version else []
        if obj and not self.has_change_permission(request, obj):
            details = ["format_tags", "link", "format_specifications", *photo]
        else:
            photo += ["new_photo", "remove_photo"] if photo else ["new_photo"]
            details = ["tag_names", "link", "specifications", *photo, "shown_photo"]
        links = ["render_ratings_link"] if obj else []
        return ["name", "year", "price", *details, "available", "external_id", *links]

    def save_related(self, request: HttpRequest, form: Any, formsets: Any, change: bool) -> None:
        super().save_related(request, form, formsets, change)
        form.save_attributes()

    def delete_records(self, queryset: QuerySet[Car]) -> ChangeSet | None:
        return deletion.delete_cars(queryset)

    @admin.display(description=_("price"), ordering="price")
    def format_price(self, car: Car) -> str | None:
        return None if car.price is None else prices.format_price(car.price)

    @admin.display(description=_("tags"))
    def format_tags(self, car: Car) -> str:
        return ", ".join(car.tag_names)

    @admin.display(description=_("specifications"))
    def format_specifications(self, car: Car) -> str:
        return format_specifications(car.specifications)

    @admin.display(description=_("photo"))
    def render_photo(self, car: Car) -> str:
        url = reverse("car-photo", args=[car.pk, car.photo_version])
        return format_html('<img class="car-photo" src="{}" alt="{}">', url, car.name)


@admin.register(Tag)
class TagAdmin(LargeTableAdmin[Tag]):
    """Renames and deletes tags. A tag is created by giving it to a car."""

    form = TagForm
    list_display = ["name", "render_cars_link"]
    search_fields = ["search"]

    def get_search_results(
        self, request: HttpRequest, queryset: Any, search_term: str
    ) -> tuple[QuerySet[Tag], bool]:
        return queryset.search_by_name(search_term), False

    def has_add_permission(self, request: HttpRequest) -> bool:
        return False

    def delete_records(self, queryset: QuerySet[Tag]) -> ChangeSet | None:
        return deletion.delete_tags(queryset)

    def get_dependent_rows(self, queryset: QuerySet[Tag]) -> dict[str, QuerySet[Any]]:
        return {gettext("uses on cars"): CarTag.objects.filter(tag__in=queryset.values("pk"))}

    def get_queryset(self, request: HttpRequest) -> QuerySet[Tag]:
        # A subquery, because PostgreSQL cannot lock a row that is grouped.
        car_tags = CarTag.objects.filter(tag=OuterRef("pk")).values("tag")
        return super().get_queryset(request).annotate(car_count=car_tags.values(n=Count("*")))

    @admin.display(description=_("cars"), ordering="car_count")
    def render_cars_link(self, tag: Any) -> str:
        url = reverse("cars", query={"tag": tag.name})
        return format_html('<a href="{}">{}</a>', url, tag.car_count or 0)
