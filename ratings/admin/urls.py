from django.contrib import admin
from django.urls import path
from django.views.generic import RedirectView

from ratings.accounts.idempotency import idempotent
from ratings.accounts.rate_limits import handle_rate_limit
from ratings.admin.views import backups, dashboard, exports, history, imports, invitations, photos

view = admin.site.admin_view

app_name = "admin"
urlpatterns = [
    path("login/", handle_rate_limit(admin.site.login), name="login"),
    path("", view(dashboard.show_dashboard), name="index"),
    path("password_change/", RedirectView.as_view(pattern_name="change-password")),
    path(
        "remove-sample/",
        view(idempotent(dashboard.remove_sample, atomic=True)),
        name="remove-sample",
    ),
    path("history/", view(history.list_change_sets), name="history"),
    path(
        "history/<int:change_set_id>/undo/",
        view(idempotent(history.undo_change_set, atomic=True)),
        name="undo",
    ),
    path(
        "history/<int:change_set_id>/erase/",
        view(idempotent(history.erase_change_set, atomic=True)),
        name="erase-history",
    ),
    path("backups/", view(backups.list_backups), name="backups"),
    path("backups/<str:name>/download/", view(backups.download_backup), name="download-backup"),
    path("backups/<str:name>/restore/", view(backups.restore_backup), name="restore-backup"),
    path("invite/", view(idempotent(invitations.show_invitation, atomic=True)), name="invite"),
    path("invite/poster/", view(invitations.show_poster), name="poster"),
    path(
        "participation/",
        view(idempotent(invitations.show_participation, atomic=True)),
        name="participation",
    ),
    *photos.urlpatterns,
    path("export/ratings/", view(exports.export_ratings), name="export-ratings"),
    path("export/neighbours/", view(exports.export_neighbours), name="export-neighbours"),
    *imports.RATING_IMPORT.get_urls(admin.site),
    *admin.site.get_urls(),
]
