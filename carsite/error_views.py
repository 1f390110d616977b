"""Error responses that state the cause and the remedy. They work without the database."""

import logging
from contextlib import suppress
from http import HTTPStatus

from django.conf import settings
from django.core.exceptions import TooManyFilesSent
from django.db import Error
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.middleware.csrf import REASON_BAD_ORIGIN, REASON_BAD_REFERER, get_token
from django.template.loader import render_to_string
from django.utils import translation
from django.utils.formats import number_format
from django.utils.translation import gettext as _

from ratings.db.errors import explain_database_error
from ratings.utils.request_limits import DEFAULT_MAX_BODY_BYTES

FOREIGN_ORIGIN_PREFIXES = (REASON_BAD_ORIGIN.split("%s")[0], REASON_BAD_REFERER.split("%s")[0])

logger = logging.getLogger(__name__)


def _render_error(request: HttpRequest, status: int, title: str, message: str) -> HttpResponse:
    if request.path.startswith("/api/"):
        return JsonResponse({"errors": [{"field": None, "message": message}]}, status=status)
    if "X-Fragment" in request.headers:
        return HttpResponse(message, "text/plain; charset=utf-8", status=status)
    context: dict[str, object] = {"title": title, "message": message}
    return HttpResponse(_render_page(request, status, context), status=status)


def _render_page(request: HttpRequest, status: int, context: dict[str, object]) -> str:
    """Render error.html with as much of the navigation as can work for `request`."""
    if not hasattr(request, "user"):
        # Rejected by the host check, which every link on the page would fail too.
        return render_to_string("error.html", context)
    if status != HTTPStatus.SERVICE_UNAVAILABLE:
        with suppress(Error):
            return render_to_string("error.html", context, request)
    # Context processors would query the database for the user.
    fallback = {"request": request, "csrf_token": get_token(request), "is_user_unknown": True}
    return render_to_string("error.html", context | fallback)


def render_bad_request(request: HttpRequest, exception: Exception) -> HttpResponse:
    message = _("The request was malformed or too large. Go back and try again.")
    if isinstance(exception, TooManyFilesSent):
        message = _("One upload may have up to %(limit)d files. Go back and choose fewer.")
        message %= {"limit": settings.DATA_UPLOAD_MAX_NUMBER_FILES}
    return _render_error(request, 400, _("That did not work"), message)


def render_forbidden(request: HttpRequest, exception: Exception) -> HttpResponse:
    message = _("Your account may not do this. Ask the organiser if you think it should.")
    return _render_error(request, 403, _("Not allowed"), message)


def render_not_found(request: HttpRequest, exception: Exception) -> HttpResponse:
    message = _("There is nothing at this address. It may have been removed or mistyped.")
    return _render_error(request, 404, _("Page not found"), message)


def render_method_not_allowed(request: HttpRequest) -> HttpResponse:
    if request.method == "GET":
        message = _("This address only receives a form. Go back, and use the page’s button.")
    else:
        message = _("This address does not take that kind of request. Nothing was changed.")
    return _render_error(request, 405, _("That did not work"), message)


def render_length_required(request: HttpRequest) -> HttpResponse:
    message = _("The request has a chunked body. Send it with a Content-Length header instead.")
    return _render_error(request, 411, _("That did not work"), message)


def render_body_too_large(
    request: HttpRequest, byte_count: int, max_bytes: int | None
) -> HttpResponse:
    """`max_bytes` is None if the view takes uploads, but the request is not authorised for them."""
    if max_bytes is None:
        message = _(
            "The request has %(size)s MB. More than %(limit)s MB is accepted here only from an "
            "account or token that may upload. Sign in, then try again."
        )
    else:
        message = _(
            "The request has %(size)s MB; the limit here is %(limit)s MB. Nothing was saved."
        )
    # Rounded up, so that it never appears equal to the limit.
    size = number_format(-(-byte_count // 10**5) / 10, 1, force_grouping=True)
    limit = number_format((max_bytes or DEFAULT_MAX_BODY_BYTES) // 10**6, force_grouping=True)
    return _render_error(request, 413, _("Too large"), message % {"size": size, "limit": limit})


def render_server_error(request: HttpRequest) -> HttpResponse:
    message = _("An internal error occurred, and is recorded in the server's log. Try again.")
    return _render_error(request, 500, _("Server error"), message)


def render_database_error(request: HttpRequest, error: Error) -> HttpResponse:
    response = _render_error(request, 503, _("Please try again"), explain_database_error(error))
    response["Retry-After"] = "10"
    return response


def render_csrf_failure(request: HttpRequest, reason: str = "") -> HttpResponse:
    if reason.startswith(FOREIGN_ORIGIN_PREFIXES):
        message = _(
            "The form came from another address than this site's. If you run the site, "
            "set CARSITE_URL to the address in the browser, with its scheme and port."
        )
    else:
        message = _("The form has expired, or cookies are off. Reload the page and try again.")
    return _render_error(request, 403, _("The form was not accepted"), message)


def render_disallowed_host(request: HttpRequest) -> HttpResponse:
    host = request.headers.get("Host")
    logger.warning("Refused host %r: CARSITE_URL is %s.", host, settings.SITE_URL or "not set")
    with translation.override(translation.get_language_from_request(request)):
        message = _(
            "The site does not answer to this host name. If you run the site, "
            "set CARSITE_URL to the address that members open."
        )
        return _render_error(request, 400, _("Wrong address"), message)


def render_local_only(request: HttpRequest) -> HttpResponse:
    with translation.override(translation.get_language_from_request(request)):
        message = _(
            "The site answers only on its own machine. To open it to others, "
            "set CARSITE_URL to the address that members open."
        )
        return _render_error(request, 403, _("This site is local"), message)
