"""Sliding-window rate limits, shared by all workers through the database.

Only the limited outcome counts: a wrong password, a completed join, an added car. An attempt is
recorded before it runs, so that concurrent ones count, and is deleted after any other outcome.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from datetime import timedelta
from functools import wraps
from ipaddress import ip_address, ip_network
from typing import Any, NamedTuple

from django.contrib.auth.models import User
from django.db import transaction
from django.db.models import Count
from django.http import HttpRequest, HttpResponseBase
from django.shortcuts import render
from django.utils import timezone
from django.utils.crypto import salted_hmac
from django.utils.translation import gettext as _
from django.utils.translation import gettext_noop

from ratings.models import Person, RateLimitEvent
from ratings.utils import names

type View = Callable[..., HttpResponseBase]


class RateLimit(NamedTuple):
    """At most `max_count` events in `WINDOW`. `description` is an untranslated noun phrase."""

    max_count: int
    description: str

    def build_bucket(self, *scope: object) -> dict[str, RateLimit]:
        """Map this limit's bucket for `scope`, a keyed hash, to the limit."""
        return {salted_hmac(__name__, repr((self, scope)), algorithm="sha256").hexdigest(): self}


WINDOW = timedelta(minutes=10)
PASSWORDS_BY_NAME_AND_ADDRESS = RateLimit(
    5, gettext_noop("Wrong passwords for one name from one address")
)
PASSWORDS_BY_NAME = RateLimit(50, gettext_noop("Wrong passwords for one name"))
PASSWORDS_BY_ADDRESS = RateLimit(50, gettext_noop("Wrong passwords from one address"))
JOINS = RateLimit(30, gettext_noop("New members from one address"))
# "This name is taken" reveals who is on the site, hidden or not.
TAKEN_NAMES = RateLimit(100, gettext_noop("Attempts with a taken name from one address"))
# Everyone at a meeting shares one address, and many share a first name.
INVITED_JOINS = JOINS._replace(max_count=500)
INVITED_TAKEN_NAMES = TAKEN_NAMES._replace(max_count=1000)
RENAMES = RateLimit(10, gettext_noop("Changes of name by one member"))
ADDED_CARS = RateLimit(10, gettext_noop("Cars added by one member"))


class RateLimitError(Exception):
    def __init__(self, limit: RateLimit) -> None:
        message = _("%(description)s: at most %(limit)d in ten minutes. Wait, then try again.")
        super().__init__(message % {"description": _(limit.description), "limit": limit.max_count})


def handle_rate_limit(view: View) -> View:
    """Turn a `RateLimitError` from `view` into a 429 page."""

    @wraps(view)
    def wrapper(request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponseBase:
        try:
            return view(request, *args, **kwargs)
        except RateLimitError as error:
            context = {"title": _("Too many attempts"), "message": str(error)}
            response = render(request, "error.html", context, status=429)
            response["Retry-After"] = str(WINDOW.seconds)
            return response

    return wrapper


def limit_password_attempt[T](
    request: HttpRequest, name: str, users: Sequence[User], check: Callable[[], T]
) -> T:
    """Return `check()`, which tries a password on the `users` called `name`. Failures count."""
    client_ip = _get_client_ip(request)
    # Behind a proxy that does not forward addresses, this limit would lock everyone out.
    buckets = PASSWORDS_BY_ADDRESS.build_bucket(client_ip) if client_ip else {}
    # The password's hash is in the scope, so that a new password resets the count.
    for account in [f"{user.pk} {user.password}" for user in users] or [
        names.build_search_key(name)
    ]:
        buckets |= PASSWORDS_BY_NAME_AND_ADDRESS.build_bucket(account, client_ip)
        buckets |= PASSWORDS_BY_NAME.build_bucket(account)
    return _count_failure(buckets, check)


def limit_name_attempt(
    request: HttpRequest, is_available: Callable[[], bool], limit: RateLimit
) -> bool:
    return _count_failure(limit.build_bucket(_get_client_ip(request)), is_available)


def limit_joins(request: HttpRequest, limit: RateLimit) -> AbstractContextManager[None]:
    return _count_success(limit.build_bucket(_get_client_ip(request)))


def limit_renames(member: Person) -> AbstractContextManager[None]:
    return _count_success(RENAMES.build_bucket(member.pk))


def limit_added_cars(member: Person) -> AbstractContextManager[None]:
    return _count_success(ADDED_CARS.build_bucket(member.pk))


def _count_failure[T](buckets: dict[str, RateLimit], check: Callable[[], T]) -> T:
    event_ids = _record_attempt(buckets)
    if result := check():
        RateLimitEvent.objects.filter(pk__in=event_ids).delete()
    return result


@contextmanager
def _count_success(buckets: dict[str, RateLimit]) -> Iterator[None]:
    event_ids = _record_attempt(buckets)
    try:
        yield
    except Exception:
        RateLimitEvent.objects.filter(pk__in=event_ids).delete()
        raise


@transaction.atomic
def _record_attempt(buckets: dict[str, RateLimit]) -> list[int]:
    """Add an event to each bucket and return their ids, or raise if any bucket is full."""
    events = RateLimitEvent.objects
    events.filter(created_at__lt=timezone.now() - WINDOW).delete()
    counts = events.filter(bucket__in=buckets).values_list("bucket").annotate(Count("pk"))
    for bucket, event_count in counts:
        if event_count >= buckets[bucket].max_count:
            raise RateLimitError(buckets[bucket])
    return [event.pk for event in events.bulk_create(RateLimitEvent(bucket=key) for key in buckets)]


def _get_client_ip(request: HttpRequest) -> str:
    """Return the client's IP address, or "" if `REMOTE_ADDR` may be a proxy's."""
    try:
        client_ip = ip_address(request.META["REMOTE_ADDR"])
    except ValueError:
        return ""
    client_ip = getattr(client_ip, "ipv4_mapped", None) or client_ip
    if client_ip.is_private and "X-Forwarded-For" not in request.headers:
        return ""
    # One IPv6 subscriber has a whole /64.
    return str(ip_network((client_ip, 64), strict=False) if client_ip.version == 6 else client_ip)
