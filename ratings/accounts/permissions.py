"""Access rules. A view needs read access unless it is marked `login_not_required`."""

from collections.abc import Callable
from typing import Any

from django.conf import settings
from django.http import HttpRequest, HttpResponseBase
from django.utils.functional import SimpleLazyObject

from ratings.accounts import local_access
from ratings.models import Person


def can_open_view(request: HttpRequest, view: Callable[..., HttpResponseBase]) -> bool:
    """A public view loads no session here, so it works while the database is down."""
    return not getattr(view, "login_required", True) or can_read_site(request)


def can_join_site(request: HttpRequest) -> bool:
    """Whether the visitor may join without an invitation."""
    return settings.SITE_IS_PUBLIC or (not settings.SITE_URL and local_access.has_key(request))


def can_read_club_data(request: HttpRequest) -> bool:
    """Whether the visitor may see more than the sample data."""
    return can_join_site(request) or request.user.is_authenticated


def can_read_site(request: HttpRequest) -> bool:
    """Anyone may also read a local site that holds only the sample data."""
    if can_read_club_data(request):
        return True
    attributes = vars(request)
    if "can_read_sample" not in attributes:
        attributes["can_read_sample"] = (
            not settings.SITE_URL and local_access.has_only_sample_data()
        )
    return bool(attributes["can_read_sample"])


def get_member(request: HttpRequest) -> Person | None:
    """Return the signed-in user's person. An administrator may have none."""
    return getattr(request.user, "person", None)


def is_fragment_request(request: HttpRequest) -> bool:
    """Whether a page's script sent `request`."""
    return "X-Fragment" in request.headers


def get_template_context(request: HttpRequest) -> dict[str, Any]:
    return {
        "member": SimpleLazyObject(lambda: get_member(request)),
        "can_read_site": SimpleLazyObject(lambda: can_read_site(request)),
        "can_join_site": can_join_site(request),
    }
