"""Checks that run before a view, and error responses that Django has no handler for."""

import logging
import threading
from collections.abc import Callable
from ipaddress import IPv4Address, IPv6Address, ip_address
from pathlib import Path
from urllib.parse import urlsplit

from django.conf import settings
from django.core.exceptions import DisallowedHost
from django.db import Error, IntegrityError, InterfaceError, OperationalError, connection
from django.http import HttpRequest, HttpResponse, HttpResponseBase, HttpResponseNotAllowed
from django.utils.deprecation import MiddlewareMixin

from carsite import error_views
from ratings.accounts.permissions import can_open_view
from ratings.db.errors import is_corruption_error
from ratings.models import Revision
from ratings.utils.request_limits import DEFAULT_MAX_BODY_BYTES, get_body_limit

type View = Callable[..., HttpResponseBase]

FORWARDING_HEADERS = (
    "Forwarded",
    "Via",
    "X-Forwarded-For",
    "X-Forwarded-Host",
    "X-Forwarded-Proto",
    "X-Real-IP",
)

logger = logging.getLogger(__name__)


class SqliteReconnectMiddleware(MiddlewareMixin):
    """Reconnects when the database file's inode changes, as after restoring a damaged database.

    An open connection would keep writing to the unlinked file.
    """

    thread_state = threading.local()

    def process_request(self, request: HttpRequest) -> None:
        try:
            inode = Path(connection.settings_dict["NAME"]).stat().st_ino
        except OSError:
            inode = None
        if connection.vendor == "sqlite" and getattr(self.thread_state, "inode", inode) != inode:
            connection.close()
        self.thread_state.inode = inode


class HealthCheckMiddleware(MiddlewareMixin):
    """Answers /healthz before the host and HTTPS checks, since probes use an IP and plain HTTP."""

    def process_request(self, request: HttpRequest) -> HttpResponse | None:
        if request.path != "/healthz":
            return None
        try:
            Revision.objects.exists()
        except Error as error:
            logger.error("The health check's query failed: %s", error)
            return HttpResponse("database unavailable\n", "text/plain", status=503)
        return HttpResponse("ok\n", "text/plain")


class HostAndProxyMiddleware(MiddlewareMixin):
    """Restricts a local site to loopback. On any other site, applies the proxy's headers."""

    def process_request(self, request: HttpRequest) -> HttpResponse | None:
        if settings.SITE_IS_LAN:
            # There is no proxy, so the peer is the client whatever the header says.
            request.META["HTTP_X_FORWARDED_FOR"] = request.META["REMOTE_ADDR"]
        try:
            request.get_host()
        except DisallowedHost:
            return error_views.render_disallowed_host(request)
        if settings.SITE_URL:
            _apply_proxy_headers(request)
        elif not _is_local_request(request):
            return error_views.render_local_only(request)
        return None


def _is_local_request(request: HttpRequest) -> bool:
    peer = _parse_ip_address(request.META.get("REMOTE_ADDR", ""))
    is_forwarded = any(header in request.headers for header in FORWARDING_HEADERS)
    return peer is not None and peer.is_loopback and not is_forwarded


def _apply_proxy_headers(request: HttpRequest) -> None:
    """Restore the scheme, host and client address of the browser's request."""
    site_url = urlsplit(settings.SITE_URL)
    # A proxy that omits the scheme would otherwise cause a redirect loop.
    request.META.setdefault("HTTP_X_FORWARDED_PROTO", site_url.scheme)
    # Absolute URLs are built from the host, which a proxy may replace or strip of its port.
    if request.headers.get("Origin") != f"{request.scheme}://{request.get_host()}":
        request.META["HTTP_HOST"] = site_url.netloc
    # A proxy has a loopback or private address, and appends the last entry itself.
    peer = _parse_ip_address(request.META.get("REMOTE_ADDR", ""))
    client = _parse_ip_address(request.headers.get("X-Forwarded-For", "").rpartition(",")[2])
    if client and not (peer and peer.is_global):
        request.META["REMOTE_ADDR"] = str(client)


def _parse_ip_address(text: str) -> IPv4Address | IPv6Address | None:
    try:
        return ip_address(text.strip())
    except ValueError:
        return None


class DatabaseErrorMiddleware(MiddlewareMixin):
    """Responds with 503 when the database is locked, full, corrupt or unreachable."""

    def process_view(self, request: HttpRequest, view: View, *_: object) -> HttpResponse | None:
        # Later middleware loads the session, and `process_exception` covers only the view.
        try:
            can_open_view(request, view)
        except Error as error:
            return self.process_exception(request, error)
        return None

    def process_exception(self, request: HttpRequest, error: Exception) -> HttpResponse | None:
        # An IntegrityError occurs when, for example, a car is deleted while it is being rated.
        is_transient = isinstance(error, OperationalError | InterfaceError | IntegrityError)
        if isinstance(error, Error) and (is_transient or is_corruption_error(error)):
            logger.error("Database error at %r: %s", request.path, error)
            return error_views.render_database_error(request, error)
        return None


class BodyLimitMiddleware(MiddlewareMixin):
    """Rejects a request by its Content-Length.

    It resolves the URL itself, because the CSRF check reads the body even for a 404 response.
    """

    def process_request(self, request: HttpRequest) -> HttpResponse | None:
        # Django reads a chunked body as empty. A proxy may send a bodiless GET as chunked.
        if "Transfer-Encoding" in request.headers and request.method in ("PATCH", "POST", "PUT"):
            return error_views.render_length_required(request)
        length = request.META.get("CONTENT_LENGTH") or ""
        byte_count = int(length) if str(length).isdecimal() else 0
        if byte_count <= DEFAULT_MAX_BODY_BYTES:
            return None
        if (limit := get_body_limit(request)) is None:
            return error_views.render_body_too_large(request, byte_count, DEFAULT_MAX_BODY_BYTES)
        if byte_count > limit.max_bytes + DEFAULT_MAX_BODY_BYTES:
            return error_views.render_body_too_large(request, byte_count, limit.max_bytes)
        try:
            is_authorized = limit.is_authorized(request)
        except Error as error:
            return error_views.render_database_error(request, error)
        return (
            None if is_authorized else error_views.render_body_too_large(request, byte_count, None)
        )


class MethodNotAllowedMiddleware(MiddlewareMixin):
    """Adds a body to Django's empty 405 response."""

    def process_response(
        self, request: HttpRequest, response: HttpResponseBase
    ) -> HttpResponseBase:
        if isinstance(response, HttpResponseNotAllowed) and not response.content:
            page = error_views.render_method_not_allowed(request)
            response.content, response["Content-Type"] = page.content, page["Content-Type"]
        return response
