"""Creating, claiming, renaming and deleting accounts.

Hashing a password is slow, so each function does it before it opens a transaction.
"""

import secrets

from django.contrib.auth.hashers import make_password
from django.contrib.auth.models import User
from django.db import IntegrityError, transaction
from django.utils.text import slugify
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from ratings.accounts import links
from ratings.exceptions import UserError
from ratings.models import Link, Person
from ratings.services import aliases, deletion
from ratings.utils import names

NAME_TAKEN_ON_JOIN = gettext_lazy(
    "This name is taken. If it is you, sign in or ask the organiser for your personal link. "
    "If not, add a surname or an initial."
)
NAME_TAKEN_ON_RENAME = gettext_lazy(
    "This name is taken. If that is you too, ask the organiser to merge the two. "
    "If not, add a surname or an initial."
)


def create_member(name: str, password: str | None = None) -> User:
    """Without a `password`, the member can sign in again only by a personal link."""
    user = _build_user(name, make_password(password or None))
    add_person(user, name)
    return user


def add_person(user: User, name: str) -> None:
    """Save `user` with a new person called `name`. An existing person is never reused."""
    try:
        with transaction.atomic():
            user.save()
            Person.objects.create(name=name, user=user, is_self_registered=True)
    except IntegrityError as error:
        raise UserError(NAME_TAKEN_ON_JOIN, code="name_taken") from error


def claim_link(link: Link, password: str | None = None) -> User:
    """Consume `link` and return its person's account, creating it if there is none.

    A `password` replaces the account's, which ends its other sessions.
    """
    password_hash = make_password(password or None)
    with transaction.atomic():
        person = Person.objects.select_for_update().filter(links=link).first()
        if not (person and links.consume_link(link)):
            raise _build_used_link_error()
        user = person.user or _build_user(person.name, password_hash)
        if password:
            user.password = password_hash
        user.save()
        Person.objects.filter(pk=person.pk).update(user=user, is_sample=False)
    return user


def create_administrator(link: Link, username: str, password: str) -> User:
    password_hash = make_password(password)
    with transaction.atomic():
        if not links.consume_link(link):
            raise _build_used_link_error()
        return User.objects.create(
            username=username, password=password_hash, is_staff=True, is_superuser=True
        )


def rename_member(person: Person, name: str) -> None:
    """The former name becomes an alias, for signing in and for imports."""
    try:
        with transaction.atomic():
            person = Person.objects.select_for_update().filter(pk=person.pk).first() or person
            old_name, person.name = person.name, name
            # An import must not match a sheet's row to a name that the member chose.
            person.is_self_registered |= names.normalize_name(name) != person.key
            person.save(update_fields=["name", "is_self_registered"])
            aliases.record_rename(person, old_name)
    except IntegrityError as error:
        raise UserError(NAME_TAKEN_ON_RENAME, code="name_taken") from error


def delete_member(person: Person) -> None:
    """Delete `person` irreversibly, with every record of their current and former names."""
    deletion.erase_people(Person.objects.filter(pk=person.pk))


def _build_user(name: str, password_hash: str) -> User:
    # Members sign in by their person's name; the username only labels the account in the admin.
    prefix = slugify(name, allow_unicode=True)[:100] or "member"
    return User(username=f"{prefix}-{secrets.token_hex(4)}", password=password_hash)


def _build_used_link_error() -> UserError:
    return UserError(_("This link has already been used."), code="link_used")
