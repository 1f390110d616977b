"""The superuser's pages that list, make, download, upload and restore backups."""

import shutil
from collections.abc import Callable
from functools import wraps
from operator import attrgetter
from pathlib import Path
from typing import Any

from django.contrib import messages
from django.contrib.auth.models import User
from django.core.exceptions import PermissionDenied
from django.core.files.uploadedfile import UploadedFile
from django.http import FileResponse, Http404, HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import redirect
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy, pgettext_lazy

from ratings.accounts.idempotency import discard_response, idempotent
from ratings.accounts.links import create_setup_path
from ratings.admin.views.shortcuts import Confirmation, render_admin_page
from ratings.constants import BACKUP_RETENTION_DAYS
from ratings.exceptions import UserError
from ratings.operations import data_directory
from ratings.operations.backups import archive, automatic, restore
from ratings.services.grants import ACCOUNT_FIELDS
from ratings.utils.filesystem import create_temporary_directory
from ratings.utils.request_limits import limit_request_body

MAX_UPLOAD_BYTES = 10**9
ORIGIN_LABELS = {
    "daily": pgettext_lazy("backup", "Automatic"),
    "manual": pgettext_lazy("backup", "Made by hand"),
    "uploaded": pgettext_lazy("backup", "Uploaded"),
    "before-restore": gettext_lazy("Before a restore"),
    "before-migration": gettext_lazy("Before an upgrade"),
}

type View = Callable[..., HttpResponseBase]


def is_superuser(request: HttpRequest) -> bool:
    return request.user.is_superuser


def protect_backup_view(view: View) -> View:
    """Require a superuser, and show a `UserError` or an `OSError` as a message on the list."""

    @wraps(view)
    def handle_request(request: HttpRequest, **arguments: Any) -> HttpResponseBase:
        if not is_superuser(request):
            raise PermissionDenied
        try:
            return view(request, **arguments)
        except (UserError, OSError) as error:
            messages.error(request, str(error))
            return discard_response(redirect("admin:backups"))

    return idempotent(handle_request)


@limit_request_body(MAX_UPLOAD_BYTES, is_authorized=is_superuser)
@protect_backup_view
def list_backups(request: HttpRequest) -> HttpResponse:
    if request.method == "POST":
        if "create" in request.POST:
            automatic.require_backup_space()
            archive.write_archive(data_directory.build_backup_path("manual", ".zip"))
            messages.success(
                request, _("The backup is ready. Download it to keep a copy elsewhere.")
            )
            return redirect("admin:backups")
        return redirect("admin:restore-backup", _store_upload(request.FILES.get("file")).name)
    backups = sorted(data_directory.list_backups(), key=attrgetter("modified_at"), reverse=True)
    rows = [(backup, ORIGIN_LABELS[backup.origin]) for backup in backups if backup.path.is_file()]
    return render_admin_page(
        request,
        "backups/list",
        _("Backups"),
        rows=rows,
        backup_status=automatic.get_backup_status(),
        retention_days=BACKUP_RETENTION_DAYS,
    )


@protect_backup_view
def download_backup(request: HttpRequest, name: str) -> FileResponse:
    return FileResponse(_get_backup(name).path.open("rb"), as_attachment=True)


@protect_backup_view
def restore_backup(request: HttpRequest, name: str) -> HttpResponse:
    backup = _get_backup(name)
    account = {field: getattr(request.user, field) for field in ACCOUNT_FIELDS}
    with archive.open_archive(backup.path) as contents:
        report = restore.preview_restore(contents)
        accounts = User.objects.using(contents.database.alias)
        administrators = accounts.filter(is_superuser=True, is_active=True)
        has_account = administrators.filter(**account).exists()
        confirmation = Confirmation(request, "post", report.lost_rating_count)
        if not confirmation.is_confirmed:
            return render_admin_page(
                request,
                "backups/confirm_restore",
                _("Restore this backup?"),
                backup=backup,
                origin=ORIGIN_LABELS[backup.origin],
                report=report,
                has_account=has_account,
                has_administrator=administrators.exists(),
                confirmation=confirmation,
            )
        # Running workers cannot change their key, and a later change would sign everyone out.
        report = restore.restore_backup(contents, keep_secret_key=True)
    # A session that began after the backup is stored again, so the superuser stays signed in.
    if has_account and not request.session.exists(request.session.session_key or ""):
        request.session.save(must_create=True)
    messages.success(request, f"{_('The backup is restored.')} {report.format_contents()}")
    return redirect(create_setup_path() or "admin:backups")


def _get_backup(name: str) -> data_directory.StoredBackup:
    for backup in data_directory.list_backups():
        if backup.path.name == name and backup.path.is_file():
            return backup
    raise Http404


def _store_upload(upload: UploadedFile[Any] | None) -> Path:
    if upload is None:
        raise UserError(_("Choose a backup file to upload."), code="missing_file")
    archive.require_free_space((upload.size or 0) + automatic.RESERVED_BYTES)
    path = data_directory.build_backup_path("uploaded")
    with create_temporary_directory(path.parent) as directory:
        # It keeps the uploaded name, which an error message shows.
        file = directory / Path(upload.name or path.name).name
        with file.open("wb") as output:
            shutil.copyfileobj(upload, output)
        file.chmod(0o600)
        with archive.open_archive(file):
            return file.rename(
                path.with_suffix(".sqlite3" if archive.is_database(file) else ".zip")
            )
