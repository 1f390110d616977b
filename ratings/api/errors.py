"""Converts exceptions to the API's one error format: {"errors": [{"field", "message"}]}."""

from typing import Any

from django.core import exceptions
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.http.multipartparser import MultiPartParserError
from django.utils.translation import gettext as _
from ninja.errors import HttpError, ValidationError

from ratings.exceptions import UserError

MAX_ERROR_COUNT = 20
HANDLED_ERRORS = [
    UserError,
    exceptions.ValidationError,
    HttpError,
    MultiPartParserError,
    ValidationError,
]


class ApiError(UserError):
    def __init__(self, status: int, field: str, message: str) -> None:
        super().__init__(message)
        self.status, self.field = status, field


def build_error_response(status: int, *errors: tuple[str | None, str]) -> HttpResponse:
    details = [{"field": field, "message": message} for field, message in errors[:MAX_ERROR_COUNT]]
    headers = {"WWW-Authenticate": "Bearer"} if status == 401 else {}
    return JsonResponse({"errors": details}, status=status, headers=headers)


def handle_error(request: HttpRequest, error: Any) -> HttpResponse:
    match error:
        case ApiError():
            return build_error_response(error.status, (error.field, str(error)))
        case exceptions.ValidationError():
            is_conflict = any(errors[0].code == "unique" for errors in error.error_dict.values())
            details = ((field, messages[0]) for field, messages in error.message_dict.items())
            return build_error_response(409 if is_conflict else 422, *details)
        case ValidationError():
            return build_error_response(422, *map(_describe_schema_error, error.errors))
        case MultiPartParserError():
            return build_error_response(400, ("body", str(error)))
        case HttpError():
            message = _("The body must be a JSON object.")
            return build_error_response(error.status_code, ("body", message))
    return build_error_response(422, (None, str(error)))


def _describe_schema_error(error: dict[str, Any]) -> tuple[str, str]:
    """Return the innermost field of `error`, and its message, prefixed by any list index."""
    source, *path = error["loc"]
    if source == "body":
        # Django Ninja puts the name of the view's parameter first.
        path = path[1:] or ["body"]
    field = next(part for part in reversed(path) if isinstance(part, str))
    match path:
        case [list_name, int(index), *_]:
            return field, f"{list_name}[{index}]: {error['msg']}"
    return field, error["msg"]
