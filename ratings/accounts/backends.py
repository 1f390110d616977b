"""Authentication by a person's name, or by the account's username."""

from typing import Any

from django.contrib.auth.backends import ModelBackend
from django.contrib.auth.hashers import make_password
from django.contrib.auth.models import User
from django.http import HttpRequest
from django.views.decorators.debug import sensitive_variables

from ratings.accounts import rate_limits
from ratings.models import NameAlias, Person
from ratings.utils import names

# A name can match two accounts, as when a member joins under an administrator's username.
MAX_CANDIDATE_COUNT = 2
FORMER_NAME_REASONS = [NameAlias.Reason.RENAMED, NameAlias.Reason.MERGED]


class NameBackend(ModelBackend):
    @sensitive_variables("password")
    def authenticate(
        self,
        request: HttpRequest | None,
        username: str | None = None,
        password: str | None = None,
        **kwargs: Any,
    ) -> User | None:
        if username is None or password is None:
            return None
        candidates = _find_candidates(username)
        if request is None:
            return _match_password(password, candidates)
        return rate_limits.limit_password_attempt(
            request, username, candidates, lambda: _match_password(password, candidates)
        )

    def get_user(self, user_id: Any) -> User | None:
        """Raw SQL, because every request runs it, and the ORM's join takes twice as long."""
        for user in User.objects.raw(
            "SELECT * FROM auth_user WHERE id = %s AND is_active", [user_id]
        ):
            for person in Person.objects.raw(
                "SELECT * FROM ratings_person WHERE user_id = %s", [user_id]
            ):
                person.user = user  # Also caches `user.person`.
            return user
        return None


def _find_candidates(raw_name: str) -> list[User]:
    """Return the accounts that match by name, username, former name, then search key."""
    name, users = names.replace_control_characters(raw_name), User.objects.order_by("pk")
    key, search_key = names.normalize_name(name), names.build_search_key(name)
    by_name = list(users.filter(person__key=key))
    by_username = sorted(
        users.filter(username__iexact=name), key=lambda user: user.username != name
    )
    renamed = users.filter(person__aliases__reason__in=FORMER_NAME_REASONS)
    aliases = list(renamed.values_list("pk", "person__aliases__name"))
    by_alias = [pk for pk, alias in aliases if names.normalize_name(alias) == key]
    candidates = [*by_name, *by_username, *users.filter(pk__in=by_alias)]
    if not by_name:
        by_similar_alias = [
            pk for pk, alias in aliases if names.build_search_key(alias) == search_key
        ]
        candidates += users.filter(person__search=search_key)[:MAX_CANDIDATE_COUNT]
        candidates += users.filter(pk__in=by_similar_alias)
    return list(dict.fromkeys(candidates))[:MAX_CANDIDATE_COUNT]


@sensitive_variables("password")
def _match_password(password: str, candidates: list[User]) -> User | None:
    """Every failure computes the same number of hashes, so its timing reveals no member."""
    usable = [user for user in candidates if user.is_active and user.has_usable_password()]
    for user in usable:
        if user.check_password(password):
            return user
    for _ in range(MAX_CANDIDATE_COUNT - len(usable)):
        make_password(password)
    return None
