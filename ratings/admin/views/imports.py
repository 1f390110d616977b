"""The import of ratings or cars: upload, preview and confirmation."""

from dataclasses import dataclass
from typing import Any
from uuid import UUID

from django.contrib import messages
from django.contrib.admin import AdminSite
from django.core.exceptions import PermissionDenied
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import redirect
from django.urls import URLPattern, path
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from ratings.accounts.idempotency import discard_response, idempotent, store_response
from ratings.admin.forms.imports import PASTED_FILE_NAME, OptionsForm, UploadForm, normalize_options
from ratings.admin.views.preview import build_preview_context
from ratings.admin.views.shortcuts import add_success_message, render_admin_page
from ratings.exceptions import UserError
from ratings.models import ChangeSet
from ratings.services.sample_data import get_sample_people
from ratings.services.uploads import Upload
from ratings.spreadsheets.diagnostics import AmbiguousInputError
from ratings.spreadsheets.importer.pipeline import CarImporter, Importer, RatingImporter
from ratings.spreadsheets.importer.report import ImportReport, describe_format
from ratings.spreadsheets.options import (
    CAR_IMPORT_LIMITS,
    MEGABYTE,
    WEB_IMPORT_LIMITS,
    ImportLimits,
    ImportOptions,
)
from ratings.spreadsheets.readers.dispatch import format_size_error
from ratings.utils.quoting import format_count
from ratings.utils.request_limits import limit_request_body


@dataclass(frozen=True)
class ImportViews:
    importer_class: type[Importer[Any, Any]]
    limits: ImportLimits
    url_name: str
    upload_template: str
    upload_title: Any
    confirm_label: Any
    success_url_name: str

    def get_urls(self, site: AdminSite) -> list[URLPattern]:
        upload_view = limit_request_body(self.limits.file_bytes)(site.admin_view(self.upload_file))
        preview_view = site.admin_view(idempotent(self.preview_import, get_key=_get_import_key))
        return [
            path("import/", upload_view, name=self.url_name),
            # The preview's form carries pasted text.
            path(
                "import/<uuid:upload_id>/",
                limit_request_body(9 * MEGABYTE)(preview_view),
                name=f"{self.url_name}-preview",
            ),
            path(
                "import/<uuid:upload_id>/progress/",
                site.admin_view(get_progress),
                name=f"{self.url_name}-progress",
            ),
        ]

    def upload_file(self, request: HttpRequest) -> HttpResponse:
        self._check_permissions(request)
        form = UploadForm(
            self.limits, *((request.POST, request.FILES) if request.method == "POST" else ())
        )
        if form.is_valid():
            try:
                upload = Upload.from_file(request.user.pk, form.cleaned_data["file"])
                return discard_response(redirect(f"admin:{self.url_name}-preview", upload.id))
            except OSError:
                form.add_error(None, _("The server could not store the file. Is its disk full?"))
        context = {
            "form": form,
            "url_name": f"admin:{self.url_name}",
            "max_bytes": self.limits.file_bytes,
            "megabytes": self.limits.file_bytes // MEGABYTE,
            "max_rating_count": format_count(self.limits.record_count),
            "size_error": format_size_error(self.limits),
        }
        return render_admin_page(request, self.upload_template, self.upload_title, **context)

    def preview_import(self, request: HttpRequest, upload_id: UUID) -> HttpResponse:
        """The options are in the URL, so a POST imports exactly what the page showed."""
        self._check_permissions(request)
        upload, options = Upload(request.user.pk, upload_id), normalize_options(request.POST)
        if "discard" in request.POST:
            upload.delete()
            return redirect(f"admin:{self.url_name}")
        try:
            file_name = upload.read_name()
            text = (
                upload.path.read_text("utf-8-sig", "replace")
                if file_name == PASTED_FILE_NAME
                else ""
            )
            if request.POST.get("text", text).splitlines() != text.splitlines():
                return self.upload_file(request)  # The edited text needs a new preview.
            # After Back, the page's controls may differ from its URL.
            is_outdated = "import" in request.POST and options != normalize_options(request.GET)
            if is_outdated:
                messages.warning(request, _("Nothing is imported yet: check your changes first."))
            if is_outdated or "update" in request.POST:
                return discard_response(
                    redirect(f"{request.path}?{options.urlencode()}".removesuffix("?"))
                )
            return self._run_import(request, upload, "" if text else file_name, text)
        except FileNotFoundError:
            message = _("That file was imported already, or has expired. You can upload it again.")
            messages.warning(request, message)
            return discard_response(redirect(f"admin:{self.url_name}"))

    def _run_import(
        self, request: HttpRequest, upload: Upload, file_name: str, text: str
    ) -> HttpResponse:
        form = OptionsForm(request.GET)
        can_remove_sample = self.importer_class is RatingImporter and request.user.has_perms(
            ChangeSet.PERMISSIONS[ChangeSet.Operation.REMOVE_SAMPLE]
        )
        if not (can_remove_sample and get_sample_people().exists()):
            del form.fields["remove_sample"]
        dry_run = not form.is_valid() or request.method != "POST"
        importer = self.importer_class(ImportOptions.from_mapping(form.cleaned_data), self.limits)
        report, error = None, None
        try:
            report = importer.import_file(
                upload.path, file_name or _("pasted text"), dry_run, upload.record_progress
            )
        except AmbiguousInputError as exception:
            error = exception
        except UserError as exception:
            error = AmbiguousInputError(str(exception), code=exception.code)
        if report and not dry_run:
            upload.delete()
            return self._report_success(request, report)
        if not (importer.options.overwrite or (report and report.protection_notice)):
            del form.fields["overwrite"]
        if text:
            del form.fields["encoding"]
        context = build_preview_context(importer, form, error) | {
            "form": form,
            "report": report,
            "error": error,
            "file_name": file_name,
            "text_field": text and UploadForm(self.limits, initial={"text": text})["text"],
            "confirm_label": self.confirm_label,
            "switches": [field for field in form if field.name in ("remove_sample", "overwrite")],
            "properties": importer.table and describe_format(importer.table),
        }
        return render_admin_page(request, "imports/preview", _("Check the import"), **context)

    def _report_success(self, request: HttpRequest, report: ImportReport) -> HttpResponse:
        sentences = [
            _("The file is imported."),
            report.summary,
            report.sample_removal_notice,
            report.protection_notice,
        ]
        add_success_message(request, " ".join(filter(None, sentences)), report.change_set)
        # A repeated request gets this response, unless the import has been undone.
        change_sets = ChangeSet.objects.filter(
            pk__in=[report.change_set.pk] if report.change_set else []
        )
        return store_response(redirect(self.success_url_name), requires=change_sets)

    def _check_permissions(self, request: HttpRequest) -> None:
        if not request.user.has_perms(ChangeSet.PERMISSIONS[self.importer_class.operation]):
            raise PermissionDenied


def get_progress(request: HttpRequest, upload_id: UUID) -> HttpResponse:
    return JsonResponse(Upload(request.user.pk, upload_id).read_progress())


def _get_import_key(request: HttpRequest) -> str | None:
    """All confirmations of one upload are the same request, even from two tabs."""
    return None if {"update", "discard"} & request.POST.keys() else request.path


RATING_IMPORT = ImportViews(
    RatingImporter,
    WEB_IMPORT_LIMITS,
    url_name="import",
    upload_template="imports/upload",
    upload_title=gettext_lazy("Import a spreadsheet"),
    confirm_label=gettext_lazy("Import and see the matches"),
    success_url_name="people",
)
CAR_IMPORT = ImportViews(
    CarImporter,
    CAR_IMPORT_LIMITS,
    url_name="import-cars",
    upload_template="imports/car_upload",
    upload_title=gettext_lazy("Add many cars"),
    confirm_label=gettext_lazy("Import the cars"),
    success_url_name="admin:ratings_car_changelist",
)
