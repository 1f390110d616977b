"""The invitation and personal links, and who has not used them."""

from typing import Any

from django.conf import settings
from django.contrib import messages
from django.contrib.auth.decorators import permission_required
from django.core.exceptions import PermissionDenied
from django.core.paginator import Paginator
from django.db.models import Q, QuerySet
from django.http import HttpRequest, HttpResponseBase
from django.shortcuts import redirect
from django.utils.translation import gettext as _

from ratings import spreadsheets
from ratings.accounts import links
from ratings.accounts.idempotency import store_response
from ratings.admin.views.shortcuts import MAX_LISTED_OBJECT_COUNT, Confirmation, render_admin_page
from ratings.analytics import activity
from ratings.models import Link, Person
from ratings.utils.qr_codes import render_qr_svg
from ratings.utils.urls import get_origin

# A link gives control of its account, so only a superuser may issue one for these accounts.
IS_PRIVILEGED = Q(user__is_staff=True) | Q(user__is_superuser=True)

require_permission = permission_required("ratings.change_person", raise_exception=True)


@require_permission
def show_invitation(request: HttpRequest) -> HttpResponseBase:
    if "sheet" in request.POST:
        return issue_personal_links(request, activity.get_unclaimed_people(), as_sheet=True)
    if "replace" in request.POST or "post" in request.POST:
        return _replace_invitation(request)
    return render_admin_page(
        request,
        "invite",
        _("Invite members"),
        unclaimed_count=activity.get_unclaimed_people().count(),
        days=links.PERSONAL_LIFETIME.days,
        **_build_invitation_context(request),
    )


def _replace_invitation(request: HttpRequest) -> HttpResponseBase:
    context = _build_invitation_context(request)
    confirmation = Confirmation(request, "post", context["invitation_url"])
    if not confirmation.is_confirmed:
        title = _("Replace the invitation link?")
        return render_admin_page(
            request, "replace_invitation", title, confirmation=confirmation, **context
        )
    links.replace_invitation()
    messages.success(request, _("The old invitation link no longer works."))
    return redirect("admin:invite")


@require_permission
def show_poster(request: HttpRequest) -> HttpResponseBase:
    context = _build_invitation_context(request)
    return render_admin_page(request, "poster", _("Invitation"), **context)


@require_permission
def show_participation(request: HttpRequest) -> HttpResponseBase:
    people = {
        "not_joined": activity.get_unclaimed_people(),
        "not_rating": activity.get_people_without_ratings(),
    }
    if (selected := people.get(request.POST.get("links", ""))) is not None:
        # The list is distributed, so it must not contain a link to a privileged account.
        return issue_personal_links(request, selected.exclude(IS_PRIVILEGED))
    groups: dict[str, QuerySet[Any]] = {**people, "unrated_cars": activity.get_unrated_cars()}
    paginators = {name: Paginator(rows, MAX_LISTED_OBJECT_COUNT) for name, rows in groups.items()}
    vars(paginators["not_rating"])["count"] = activity.count_people_without_ratings()
    pages = {name: paginator.page(1) for name, paginator in paginators.items()}
    return render_admin_page(request, "participation", _("Who has taken part"), **pages)


def issue_personal_links(
    request: HttpRequest, people: QuerySet[Person], *, as_sheet: bool = False
) -> HttpResponseBase:
    """Return new links as a page, or as a spreadsheet if `as_sheet` or there are too many.

    A repeated request gets the same links for as long as all of them are valid.
    """
    if not request.user.is_superuser and people.filter(IS_PRIVILEGED).exists():
        raise PermissionDenied
    origin, paths = get_origin(request), links.create_personal_paths(list(people))
    rows = [(person.name, origin + path) for person, path in zip(people, paths, strict=True)]
    response: HttpResponseBase
    if as_sheet or len(rows) > MAX_LISTED_OBJECT_COUNT:
        header = [_("Name"), _("Personal link")]
        response = spreadsheets.build_download_response("personal-links.xlsx", header, rows)
    else:
        response = render_admin_page(
            request,
            "personal_links",
            _("Personal links"),
            rows=rows,
            days=links.PERSONAL_LIFETIME.days,
            is_local=not settings.SITE_URL,
        )
    return store_response(response, requires=Link.objects.filter(person__in=people))


def _build_invitation_context(request: HttpRequest) -> dict[str, Any]:
    url = get_origin(request) + links.get_invitation_path()
    return {"invitation_url": url, "qr_code": render_qr_svg(url), "is_local": not settings.SITE_URL}
