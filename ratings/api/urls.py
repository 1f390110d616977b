"""Assembles the API from its routers."""

from collections.abc import Callable
from functools import wraps
from typing import Any

from django.conf import settings
from django.contrib.auth.decorators import login_not_required
from django.http import HttpRequest, HttpResponse
from django.utils.csp import CSP
from django.utils.translation import gettext as _
from django.views.decorators.csp import csp_override
from ninja import NinjaAPI, Swagger
from ninja.renderers import JSONRenderer

from ratings.api import cars, people, ratings, recommendations
from ratings.api.auth import Token, is_authorized
from ratings.api.errors import HANDLED_ERRORS, build_error_response, handle_error
from ratings.services.photos import MAX_PHOTO_BYTES
from ratings.utils.request_limits import limit_request_body

# By URL name, for the endpoints that exceed the site's default limit.
MAX_BODY_BYTES = {
    "store_ratings": 9 * 10**6,
    "show_photo": MAX_PHOTO_BYTES,
    "set_photo": MAX_PHOTO_BYTES,
    "delete_photo": MAX_PHOTO_BYTES,
}
# A browser sends no cookie to "*", so another site's script reads only what is public.
CORS_HEADERS = {"Access-Control-Allow-Origin": "*", "Access-Control-Allow-Headers": "Content-Type"}


class LocalSwagger(Swagger):
    template_cdn = str(settings.NINJA_DIR / "templates" / Swagger.template)


class UnicodeJsonRenderer(JSONRenderer):
    json_dumps_params = {"ensure_ascii": False}


api = NinjaAPI(
    title="carsite API",
    description=(
        "Writing needs a read-write token from the admin, sent as “Authorization: Bearer TOKEN”. "
        "On a private site, reading needs a token too. Repeating a write changes nothing. "
        "Wherever a path or a body takes an id, it also takes ext:VALUE, an `external_id`."
    ),
    auth=Token(),
    docs=LocalSwagger({"validatorUrl": None}),
    # Its stylesheet embeds its icons as data URLs.
    docs_decorator=csp_override({**settings.SECURE_CSP, "img-src": [CSP.SELF, "data:"]}),
    renderer=UnicodeJsonRenderer(),
    urls_namespace="api",
)
for module in people, cars, ratings, recommendations:
    api.add_router("", module.router, tags=[module.__name__.rpartition(".")[2]])
for error_class in HANDLED_ERRORS:
    api.add_exception_handler(error_class, handle_error)


def _wrap_view(view: Any) -> Callable[..., HttpResponse]:
    """Add CORS and a JSON body for a 405. `Token` replaces the site's sign-in check."""

    @login_not_required
    @wraps(view)
    def wrapper(request: HttpRequest, **kwargs: Any) -> HttpResponse:
        is_public = settings.SITE_URL and settings.SITE_IS_PUBLIC
        is_preflight = is_public and request.method == "OPTIONS"
        response: HttpResponse = (
            HttpResponse(status=204) if is_preflight else view(request, **kwargs)
        )
        if response.status_code == 405:
            methods = response["Allow"]
            message = _("Use one of: %(methods)s.") % {"methods": methods}
            response = build_error_response(405, (None, message))
            response["Allow"] = methods
        for name, value in CORS_HEADERS.items() if is_public else ():
            response[name] = value
        return response

    return wrapper


urlpatterns, app_name = api.urls[0], api.urls_namespace
for pattern in urlpatterns:
    pattern.callback = _wrap_view(pattern.callback)
    if max_bytes := MAX_BODY_BYTES.get(getattr(pattern, "name", "")):
        limit_request_body(max_bytes, is_authorized=is_authorized)(pattern.callback)
