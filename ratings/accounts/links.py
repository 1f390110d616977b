"""Personal links, the link that creates the first administrator, and the invitation."""

from collections.abc import Sequence
from datetime import timedelta

from django.contrib.auth.models import User
from django.db import transaction
from django.urls import reverse
from django.utils import timezone
from django.utils.crypto import constant_time_compare
from django.utils.translation import gettext as _

from ratings.accounts import tokens
from ratings.models import Invitation, Link, Person

PERSONAL_LIFETIME = timedelta(days=14)
SETUP_LIFETIME = timedelta(days=1)


def create_personal_paths(people: Sequence[Person]) -> list[str]:
    """Create a link for each of `people`. Earlier links stay valid until one is used."""
    return _create_links(people, PERSONAL_LIFETIME)


def create_setup_path() -> str | None:
    """Create a link that sets up the first administrator, or return None if there is one."""
    return None if _has_administrator() else _create_links([None], SETUP_LIFETIME)[0]


def find_link(token: str) -> Link | None:
    """Return the valid link for `token` without consuming it: chat apps fetch previews."""
    link = Link.objects.exclude_expired().filter(digest=tokens.hash_token(token)).first()
    return None if link and not link.person_id and _has_administrator() else link


def consume_link(link: Link) -> bool:
    """Delete all links of `link.person`. Return False if `link` was already deleted."""
    deleted_count, _counts = Link.objects.filter(pk=link.pk).delete()
    Link.objects.filter(person=link.person).delete()
    return bool(deleted_count)


class LinkRevocationValidator:
    """Deletes a user's links on a password change, which Django reports only to validators."""

    def password_changed(self, password: str, user: User) -> None:
        Link.objects.filter(person__user=user).delete()

    def validate(self, password: str, user: User | None = None) -> None:
        pass

    def get_help_text(self) -> str:
        return _("A new password ends any personal link that is still unused.")


def get_invitation_path() -> str:
    """A migration creates the invitation, so this writes only if the row has been deleted."""
    invitation, _is_created = Invitation.objects.get_or_create(
        pk=1, defaults={"token": tokens.generate_token()}
    )
    return reverse("join", args=[invitation.token])


@transaction.atomic
def replace_invitation() -> None:
    # Not an update: the privacy log records a revocation on the deletion signal.
    Invitation.objects.all().delete()
    get_invitation_path()


def is_invitation_token(token: str) -> bool:
    return any(constant_time_compare(token, current.token) for current in Invitation.objects.all())


def _has_administrator() -> bool:
    return User.objects.filter(is_superuser=True, is_active=True).exists()


@transaction.atomic
def _create_links(people: Sequence[Person | None], lifetime: timedelta) -> list[str]:
    now = timezone.now()
    Link.objects.filter(expires_at__lte=now).delete()
    new_tokens = [tokens.generate_token() for _person in people]
    Link.objects.bulk_create(
        Link(digest=tokens.hash_token(token), person=person, expires_at=now + lifetime)
        for token, person in zip(new_tokens, people, strict=True)
    )
    return [reverse("link", args=[token]) for token in new_tokens]
