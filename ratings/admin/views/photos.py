"""Uploading many photos: choose the files, check the preview, save."""

from typing import IO, cast
from uuid import UUID, uuid4

from django.conf import settings
from django.contrib import admin, messages
from django.contrib.auth.decorators import permission_required
from django.db import transaction
from django.http import Http404, HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import redirect
from django.urls import path
from django.utils.translation import gettext as _

from ratings.accounts.idempotency import idempotent
from ratings.admin.forms.photos import parse_rows, suggest_rows
from ratings.admin.views.shortcuts import render_admin_page
from ratings.models import Car
from ratings.services import photos
from ratings.services.photo_batches import PhotoBatch
from ratings.utils.request_limits import limit_request_body

PERMISSION = "ratings.change_car"
MAX_UPLOAD_BYTES = 1000 * 10**6
MAX_SUGGESTED_NAME_COUNT = 2000

require_permission = permission_required(PERMISSION, raise_exception=True)


def can_upload_photos(request: HttpRequest) -> bool:
    return request.user.is_staff and request.user.has_perm(PERMISSION)


@limit_request_body(MAX_UPLOAD_BYTES, is_authorized=can_upload_photos)
@require_permission
def upload_photos(request: HttpRequest) -> HttpResponseBase:
    if files := request.FILES.getlist("photos"):
        batch = PhotoBatch(request.user.pk, uuid4())
        try:
            batch.stage_files(cast(list[IO[bytes]], files))
            return redirect("admin:preview-photos", batch.id)
        except OSError as error:
            batch.delete()
            message = _("The server could not store the files: %(reason)s.")
            messages.error(request, message % {"reason": error.strerror})
    return render_admin_page(
        request,
        "photos/upload",
        _("Upload photos"),
        example_car=Car.objects.order_by("is_sample", "photo_version", "sort").first(),
        max_file_count=settings.DATA_UPLOAD_MAX_NUMBER_FILES,
        max_photo_megabytes=photos.MAX_PHOTO_BYTES // 10**6,
        max_total_megabytes=MAX_UPLOAD_BYTES // 10**6,
    )


@require_permission
def preview_photos(request: HttpRequest, batch_id: UUID) -> HttpResponseBase:
    batch = PhotoBatch(request.user.pk, batch_id)
    try:
        files = batch.list_files()
    except FileNotFoundError:
        messages.warning(request, _("That upload was already saved, or has expired."))
        return redirect("admin:upload-photos")
    rows = parse_rows(files, request.POST) if request.method == "POST" else suggest_rows(files)
    error_count = sum(bool(row.error) for row in rows)
    if request.method == "POST" and not error_count:
        assignments = [(row.car, row.index) for row in rows if row.car]
        for car, index in assignments:
            photos.set_photo(car, batch.load_photo(index))
        transaction.on_commit(batch.delete)
        counts = {"saved": len(assignments), "skipped": len(files) - len(assignments)}
        messages.success(
            request, _("Photos saved: %(saved)d. Files skipped: %(skipped)d.") % counts
        )
        return redirect("admin:ratings_car_changelist")
    car_names = Car.objects.order_by("sort").values_list("name", flat=True)
    return render_admin_page(
        request,
        "photos/preview",
        _("Check the photos"),
        batch_id=batch_id,
        rows=rows,
        matched_count=sum(bool(row.car) for row in rows),
        error_count=error_count,
        invalid_files=[file for file in files if file.error],
        car_names=car_names[:MAX_SUGGESTED_NAME_COUNT],
    )


@require_permission
def show_staged_thumbnail(request: HttpRequest, batch_id: UUID, index: int) -> HttpResponse:
    try:
        thumbnail = PhotoBatch(request.user.pk, batch_id).get_thumbnail_path(index).read_bytes()
    except OSError:
        raise Http404 from None
    return HttpResponse(thumbnail, "image/webp")


urlpatterns = [
    path("photos/", admin.site.admin_view(upload_photos), name="upload-photos"),
    path(
        "photos/<uuid:batch_id>/",
        admin.site.admin_view(idempotent(preview_photos, atomic=True)),
        name="preview-photos",
    ),
    path(
        "photos/<uuid:batch_id>/<int:index>/",
        admin.site.admin_view(show_staged_thumbnail),
        name="staged-thumbnail",
    ),
]
