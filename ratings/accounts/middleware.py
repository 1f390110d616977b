"""Sessions and access control for every request."""

from collections.abc import Callable
from typing import Any

from django.conf import settings
from django.contrib.auth.middleware import LoginRequiredMiddleware
from django.contrib.sessions import middleware as sessions
from django.http import HttpRequest, HttpResponse, HttpResponseBase, JsonResponse
from django.shortcuts import redirect
from django.utils.cache import patch_cache_control

from ratings.accounts import local_access
from ratings.accounts.permissions import (
    can_open_view,
    can_read_site,
    is_fragment_request,
)
from ratings.accounts.write_ordering import get_timestamp_ms


class SessionMiddleware(sessions.SessionMiddleware):
    """Sends a cookie only if the request changed it.

    Django deletes an unknown session cookie and renews the CSRF cookie in any response. If the
    response is delayed, that would overwrite the cookies of whoever has signed in since.
    """

    def process_request(self, request: HttpRequest) -> None:
        # rating.js compares this with its acknowledgements, so it precedes every query.
        vars(request)["received_at_ms"] = get_timestamp_ms()
        super().process_request(request)

    def process_response(self, request: HttpRequest, response: HttpResponse) -> HttpResponse:
        response = super().process_response(request, response)
        if not request.session.modified:
            response.cookies.pop(settings.SESSION_COOKIE_NAME, None)
        if request.META.get("CSRF_COOKIE") == request.COOKIES.get(settings.CSRF_COOKIE_NAME):
            response.cookies.pop(settings.CSRF_COOKIE_NAME, None)
        return response


class AccessControlMiddleware(LoginRequiredMiddleware):
    """Asks an anonymous visitor to sign in, or for a local site's key."""

    def process_request(self, request: HttpRequest) -> HttpResponseBase | None:
        return local_access.follow_key_link(request) if "key" in request.GET else None

    def process_view(
        self,
        request: HttpRequest,
        view_func: Callable[..., HttpResponseBase],
        view_args: tuple[Any, ...],
        view_kwargs: dict[Any, Any],
    ) -> HttpResponseBase | None:
        needs_account = hasattr(view_func, "login_url") or request.path.startswith("/admin/")
        if needs_account and is_fragment_request(request) and not request.user.is_authenticated:
            # A script cannot tell a redirect to the sign-in page from a captive portal's.
            return JsonResponse({"code": "signed_out"}, status=401)
        if can_open_view(request, view_func):
            return None
        if not settings.SITE_URL and not needs_account:
            return local_access.render_key_prompt(request)
        return super().process_view(request, view_func, view_args, view_kwargs)

    def process_response(
        self, request: HttpRequest, response: HttpResponseBase
    ) -> HttpResponseBase:
        # An import that was committed during rendering ends anonymous access to this page too.
        was_public = vars(request).pop("can_read_sample", False) and response.status_code == 200
        if was_public and not can_read_site(request):
            response = redirect(request.get_full_path())
        # A cached copy could be stale, even after Back, or show a member who has since hidden.
        if not response.has_header("Cache-Control"):
            patch_cache_control(response, private=True, no_cache=True, no_store=True)
        return response
