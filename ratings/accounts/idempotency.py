"""Idempotent POST requests: a form that is submitted twice gets its first response again.

Django masks the CSRF token differently on every page, so two identical bodies are one form sent
twice, by a double tap or a reload. A response may contain a token or a link, so it is stored
encrypted, under a key that derives from the request and is not stored.
"""

import hashlib
import json
import time
from base64 import b64decode, b64encode, urlsafe_b64encode
from collections.abc import Callable
from contextlib import nullcontext
from datetime import timedelta
from functools import wraps
from http import HTTPStatus
from typing import Any

from cryptography.fernet import Fernet
from django.apps import apps
from django.contrib import auth, messages
from django.contrib.auth.models import User
from django.contrib.messages.storage.base import Message
from django.contrib.messages.storage.cookie import MessageDecoder, MessageEncoder
from django.db import transaction
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse, HttpResponseBase, HttpResponseRedirect
from django.template.response import SimpleTemplateResponse
from django.utils import timezone
from django.utils.crypto import salted_hmac
from django.views.decorators.csrf import csrf_exempt, csrf_protect

from ratings.db.batching import split_query_batches
from ratings.models import IdempotencyRecord

# After this, a request without a response is treated as lost in a process crash.
PROCESSING_TIMEOUT = timedelta(minutes=2)
# Shorter than a personal link's lifetime, so that a stored response has no expired link.
RESPONSE_LIFETIME = timedelta(days=7)
SESSION_RESPONSE_LIFETIME = timedelta(minutes=10)
POLL_INTERVAL_SECONDS = 0.1

type View = Callable[..., HttpResponseBase]
type Payload = dict[str, Any]


def get_form_key(request: HttpRequest) -> object:
    """Identify a submission by its URL, fields and files. Return None if it has no CSRF token."""
    if "csrfmiddlewaretoken" not in request.POST:
        return None
    files = [(file.name, file.size) for _name, files in request.FILES.lists() for file in files]
    return [request.get_full_path(), list(request.POST.lists()), files]


def idempotent(
    view: View,
    *,
    atomic: bool = False,
    restores_session: bool = False,
    get_key: Callable[[HttpRequest], object] = get_form_key,
) -> View:
    """Make a duplicate POST wait for the first one, and replay its response and messages.

    Redirects are stored; other responses only if `view` calls `store_response`.

    Args:
        atomic: Run `view` and store its response in one transaction. Otherwise no transaction
            is open while `view` runs.
        restores_session: `view` signs a user in or out. The browser discards the first
            response with its cookies, so a replay signs the same user in or out.
        get_key: Returns a request's JSON-serialisable identity, or None to run `view` regardless.
    """

    def run_once(request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponseBase:
        if (key := get_key(request)) is None:
            return view(request, *args, **kwargs)
        record = _Record(key, None if restores_session else request.user.pk)
        while payload := record.acquire():
            if _is_valid(payload):
                return _replay_response(request, payload)
            record.rows.exclude(payload="").delete()
        try:
            response = view(request, *args, **kwargs)
        except Exception:
            if not atomic:  # Otherwise the rollback removes the record.
                record.rows.delete()
            raise
        if getattr(response, "is_stored", isinstance(response, HttpResponseRedirect)):
            lifetime = SESSION_RESPONSE_LIFETIME if restores_session else RESPONSE_LIFETIME
            record.save(_serialize_response(request, response, restores_session), lifetime)
        else:
            record.rows.delete()
        return response

    @wraps(view)
    def wrapper(request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponseBase:
        if request.method != "POST":
            return view(request, *args, **kwargs)
        with transaction.atomic() if atomic else nullcontext():
            return run_once(request, *args, **kwargs)

    @csrf_exempt  # `csrf_protect` below checks instead, so that its refusal can be inspected.
    @wraps(view)
    def session_wrapper(request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponseBase:
        response = csrf_protect(wrapper)(request, *args, **kwargs)
        # If the first response did arrive, it signed the user in, which rotated the CSRF token.
        if response.status_code == HTTPStatus.FORBIDDEN and request.user.is_authenticated:
            payload = _Record(get_key(request), None).load()
            if payload and payload["session"][0] == request.user.pk:
                return HttpResponseRedirect(payload["headers"]["Location"])
        return response

    return session_wrapper if restores_session else wrapper


def store_response[R: HttpResponseBase](response: R, requires: QuerySet[Any] | None = None) -> R:
    """Mark `response` for replay, for as long as every row now in `requires` exists."""
    vars(response)["is_stored"] = True
    if requires is not None:
        row_ids = list(requires.values_list("pk", flat=True))
        vars(response)["required_rows"] = {requires.model._meta.label: row_ids}
    return response


def discard_response[R: HttpResponseBase](response: R) -> R:
    """Mark a redirect as having changed nothing, so that a duplicate runs the view again."""
    vars(response)["is_stored"] = False
    return response


class _Record:
    """The `IdempotencyRecord` of one request. Its payload is empty while the view runs."""

    def __init__(self, key: object, user_id: object) -> None:
        identity = json.dumps([key, user_id])
        secret = salted_hmac("carsite.idempotency", identity, algorithm="sha256").digest()
        self.digest = hashlib.sha256(secret).hexdigest()
        self.cipher = Fernet(urlsafe_b64encode(secret))
        self.rows = IdempotencyRecord.objects.filter(pk=self.digest)

    def acquire(self) -> Payload | None:
        """Insert a pending record and return None, or wait for the stored payload."""
        while True:
            now = timezone.now()
            IdempotencyRecord.objects.filter(expires_at__lte=now).delete()
            record, is_created = IdempotencyRecord.objects.get_or_create(
                pk=self.digest, defaults={"expires_at": now + PROCESSING_TIMEOUT}
            )
            if is_created:
                return None
            while timezone.now() < record.expires_at and self.rows.filter(payload="").exists():
                time.sleep(POLL_INTERVAL_SECONDS)
            if payload := self.load():
                return payload

    def load(self) -> Payload | None:
        record = self.rows.exclude(payload="").first()
        return (
            json.loads(self.cipher.decrypt(record.payload), cls=MessageDecoder) if record else None
        )

    def save(self, payload: Payload, lifetime: timedelta) -> None:
        """An upsert, because the view may have restored a backup over the pending record."""
        token = self.cipher.encrypt(json.dumps(payload, cls=MessageEncoder).encode()).decode()
        IdempotencyRecord(self.digest, token, timezone.now() + lifetime).save()


def _serialize_response(request: HttpRequest, response: Any, includes_session: bool) -> Payload:
    if isinstance(response, SimpleTemplateResponse):
        response.render()
    body: bytes = response.getvalue()
    if response.streaming:
        response.streaming_content = [body]
    # A page has displayed its messages; a redirect leaves them for the next page.
    queued = messages.get_messages(request) if "Location" in response else []
    payload = {
        "status": response.status_code,
        "headers": dict(response.headers),
        "body": b64encode(body).decode(),
        "messages": [Message(item.level, str(item.message), item.extra_tags) for item in queued],
        "required_rows": getattr(response, "required_rows", {}),
    }
    _replace_messages(request, payload["messages"])
    if includes_session:
        user = request.user
        payload["session"] = [user.pk, isinstance(user, User) and user.get_session_auth_hash()]
    return payload


def _is_valid(payload: Payload) -> bool:
    user_id, session_hash = payload.get("session", [None, None])
    if user_id:
        user = User.objects.filter(pk=user_id, is_active=True).first()
        return user is not None and user.get_session_auth_hash() == session_hash
    return all(
        apps.get_model(label)._base_manager.filter(pk__in=batch).count() == len(batch)
        for label, row_ids in payload["required_rows"].items()
        for batch in split_query_batches(row_ids)
    )


def _replay_response(request: HttpRequest, payload: Payload) -> HttpResponse:
    match payload.get("session"):
        case [None, _]:
            auth.logout(request)
        case [user_id, _]:
            auth.login(request, User.objects.get(pk=user_id))
    _replace_messages(request, payload["messages"])
    if location := payload["headers"].get("Location"):
        return HttpResponseRedirect(location)
    body = b64decode(payload["body"])
    return HttpResponse(body, status=payload["status"], headers=payload["headers"])


def _replace_messages(request: HttpRequest, replacements: list[Message]) -> None:
    # Iterating removes the queued messages, which would otherwise be displayed twice.
    list(messages.get_messages(request))
    for message in replacements:
        messages.add_message(request, message.level, message.message, message.extra_tags or "")
