"""Bearer token authentication."""

from django.http import HttpRequest
from django.utils.translation import gettext as _
from ninja.security import HttpBearer

from ratings.accounts import tokens
from ratings.accounts.permissions import can_read_site
from ratings.api.errors import ApiError
from ratings.models import ApiToken


def is_read_request(request: HttpRequest) -> bool:
    """The session endpoints take a POST only for its body; they store nothing."""
    return request.method in ("GET", "HEAD") or request.path.startswith("/api/session/")


class Token(HttpBearer):
    """A read needs a token only where the pages need a sign-in. A write always needs one.

    A cookie never authorises a write, so the API needs no CSRF protection.
    """

    def __call__(self, request: HttpRequest) -> object:
        is_read = is_read_request(request)
        token: ApiToken | None = super().__call__(request)
        if not token and not (is_read and can_read_site(request)):
            message = _("Send a token from the admin, as “Authorization: Bearer TOKEN”.")
            raise ApiError(401, "Authorization", message)
        if token and not (is_read or token.can_write):
            raise ApiError(403, "Authorization", _("This token can only read."))
        return token or request.user

    def authenticate(self, request: HttpRequest, token: str) -> ApiToken:
        if record := ApiToken.objects.filter(digest=tokens.hash_token(token)).first():
            return record
        raise ApiError(401, "Authorization", _("This token is unknown, or has been revoked."))


def is_authorized(request: HttpRequest) -> bool:
    """Authenticate `request` without reading its body."""
    try:
        return Token()(request) is not None
    except ApiError:
        return False
