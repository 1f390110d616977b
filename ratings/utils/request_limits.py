"""Per-view limits on the size of a request body. `BodyLimitMiddleware` enforces them."""

from collections.abc import Callable
from typing import NamedTuple

from django.http import HttpRequest
from django.urls import Resolver404, resolve

DEFAULT_MAX_BODY_BYTES = 1_000_000


class BodyLimit(NamedTuple):
    max_bytes: int
    is_authorized: Callable[[HttpRequest], bool]


def is_authenticated(request: HttpRequest) -> bool:
    return request.user.is_authenticated


def is_staff(request: HttpRequest) -> bool:
    return request.user.is_staff


def limit_request_body[View: Callable[..., object]](
    max_bytes: int, *, is_authorized: Callable[[HttpRequest], bool] = is_staff
) -> Callable[[View], View]:
    """Let a view accept an upload of `max_bytes` from requests that pass `is_authorized`.

    The other form fields get `DEFAULT_MAX_BODY_BYTES` in addition. `is_authorized` runs before
    the body is read, so it may use only the headers and the session.
    """

    def decorate_view(view: View) -> View:
        vars(view)["body_limit"] = BodyLimit(max_bytes, is_authorized)
        return view

    return decorate_view


def get_body_limit(request: HttpRequest) -> BodyLimit | None:
    """Return the limit of the view for `request`, or None if the default applies."""
    try:
        return getattr(resolve(request.path_info).func, "body_limit", None)
    except Resolver404:
        return None
