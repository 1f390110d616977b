"""The undo history: its list, and the confirmations to undo or erase an entry."""

from collections.abc import Callable
from functools import wraps

from django.contrib import messages
from django.core.exceptions import PermissionDenied
from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.utils.translation import gettext as _

from ratings.accounts.idempotency import discard_response
from ratings.admin.views.shortcuts import Confirmation, render_admin_page
from ratings.exceptions import UserError
from ratings.models import ChangeSet
from ratings.models.history import RETENTION_PERIOD
from ratings.services import history

ENTRIES_PER_PAGE = 50


def get_permitted_operations(request: HttpRequest) -> list[str]:
    permissions = ChangeSet.PERMISSIONS
    return [name for name in permissions if request.user.has_perms(permissions[name])]


def list_change_sets(request: HttpRequest) -> HttpResponse:
    if not (operations := get_permitted_operations(request)):
        raise PermissionDenied
    change_sets = ChangeSet.objects.exclude_expired().filter(operation__in=operations)
    page = Paginator(change_sets.defer_payload(), ENTRIES_PER_PAGE).get_page(request.GET.get("p"))
    return render_admin_page(
        request,
        "history/list",
        _("Undo history"),
        page=page,
        entries=[(change_set, history.format_summary(change_set)) for change_set in page],
        retention_days=RETENTION_PERIOD.days,
    )


def load_change_set(
    view: Callable[[HttpRequest, ChangeSet], HttpResponse],
) -> Callable[[HttpRequest, int], HttpResponse]:
    """Pass `view` the entry, if the user may undo it. A `UserError` is shown above the list."""

    @wraps(view)
    def call_view(request: HttpRequest, change_set_id: int) -> HttpResponse:
        try:
            change_set = history.get_change_set(change_set_id, for_update=request.method == "POST")
            if change_set.operation not in get_permitted_operations(request):
                raise PermissionDenied
            return view(request, change_set)
        except UserError as error:
            messages.error(request, str(error))
            return discard_response(redirect("admin:history"))

    return call_view


@load_change_set
def undo_change_set(request: HttpRequest, change_set: ChangeSet) -> HttpResponse:
    plan = history.UndoPlan(change_set, for_update=request.method == "POST")
    report = plan.report
    confirmation = Confirmation(request, "post", report.get_confirmed_state())
    if confirmation.is_confirmed:
        plan.apply()
        messages.success(request, _("Undone."))
        for line in report.format_skipped():
            messages.warning(request, f"{_('Stays as it is')} — {line}")
        return redirect("admin:history")
    return render_admin_page(
        request,
        "history/confirm_undo",
        _("Undo this?"),
        change_set=change_set,
        summary=history.format_summary(change_set),
        writes=report.format_writes(),
        skipped=report.format_skipped(),
        confirmation=confirmation,
    )


@load_change_set
def erase_change_set(request: HttpRequest, change_set: ChangeSet) -> HttpResponse:
    confirmation = Confirmation(request, "post", change_set.pk)
    if confirmation.is_confirmed:
        history.erase_change_set(change_set)
        messages.success(request, _("The entry is erased."))
        return redirect("admin:history")
    return render_admin_page(
        request,
        "history/confirm_erase",
        _("Erase this entry?"),
        change_set=change_set,
        summary=history.format_summary(change_set),
        confirmation=confirmation,
    )
