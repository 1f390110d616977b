"""Grants are the rows that give access: tokens, links, sessions, accounts and permissions."""

from collections.abc import Iterable
from datetime import datetime
from typing import Any, NamedTuple

from django.contrib.auth.models import Group, User
from django.contrib.sessions.models import Session
from django.db import DEFAULT_DB_ALIAS
from django.db.models import Model
from django.db.models.signals import post_save, pre_delete
from django.dispatch import receiver
from django.utils import timezone

from ratings.models import ApiToken, Invitation, Link, PrivacyDecision
from ratings.services import privacy_log

Subject, Action = PrivacyDecision.Subject, PrivacyDecision.Action


class GrantType(NamedTuple):
    model: type[Model]
    # They identify a row in every backup. An account's `date_joined` is unique to the microsecond.
    key_fields: list[str]
    # The boolean field that holds the grant. If empty, the row itself is the grant.
    flag: str = ""


ACCOUNT_FIELDS = ["pk", "date_joined"]
# The names are stored in the file `set_aside`.
GRANT_TYPES = {
    "token": GrantType(ApiToken, ["digest"]),
    "writing": GrantType(ApiToken, ["digest"], "can_write"),
    "link": GrantType(Link, ["digest"]),
    "invitation": GrantType(Invitation, ["token"]),
    "session": GrantType(Session, ["pk"]),
    "account": GrantType(User, ACCOUNT_FIELDS, "is_active"),
    "staff": GrantType(User, ACCOUNT_FIELDS, "is_staff"),
    "superuser": GrantType(User, ACCOUNT_FIELDS, "is_superuser"),
    "group": GrantType(User.groups.through, ["user", "group"]),
    "permission": GrantType(User.user_permissions.through, ["user", "permission"]),
    "group's": GrantType(Group.permissions.through, ["group", "permission"]),
}


def load_grants(type_name: str, using: str = DEFAULT_DB_ALIAS) -> dict[str, Any]:
    """Map each grant of one type, such as "token DIGEST", to the primary key of its row."""
    model, key_fields, flag = GRANT_TYPES[type_name]
    rows = model._default_manager.using(using).filter(**{flag: True} if flag else {})
    return {_format_grant(type_name, key): pk for pk, *key in rows.values_list("pk", *key_fields)}


def build_log_key(grant: str, site_id: str) -> privacy_log.Key:
    return privacy_log.Key(Subject.GRANT, privacy_log.compute_digest(grant, site_id))


def reinstate_accounts(accounts: Iterable[User], since: datetime) -> None:
    """Log restored `accounts` as active, or deactivate those that were revoked after `since`."""
    revocations = PrivacyDecision.objects.filter(action=Action.WITHDRAWN, decided_at__gt=since)
    for account in accounts:
        account.is_active &= not revocations.filter(
            **_build_row_key("account", account)._asdict()
        ).exists()
        account.save(update_fields=["is_active"])


@receiver(pre_delete, sender=ApiToken)
@receiver(pre_delete, sender=Invitation)
@receiver(pre_delete, sender=Link)
@receiver(pre_delete, sender=User)
def record_deleted_grant(instance: Model, using: str, **signal: Any) -> None:
    """Log the row's first grant type, without which the others give no access."""
    is_expired = isinstance(instance, Link) and instance.expires_at <= timezone.now()
    if using == DEFAULT_DB_ALIAS and not is_expired:
        _record_grant(_get_type_names(instance)[0], instance, Action.WITHDRAWN)


@receiver(post_save, sender=ApiToken)
@receiver(post_save, sender=User)
def record_saved_grants(instance: Model, created: bool, update_fields: Any, **signal: Any) -> None:
    for type_name in [] if created else _get_type_names(instance):
        flag = GRANT_TYPES[type_name].flag
        if flag and (update_fields is None or flag in update_fields):
            action = Action.ALLOWED if getattr(instance, flag) else Action.WITHDRAWN
            _record_grant(type_name, instance, action)


def _get_type_names(row: Model) -> list[str]:
    return [name for name, grant_type in GRANT_TYPES.items() if isinstance(row, grant_type.model)]


def _record_grant(type_name: str, row: Model, action: str) -> None:
    privacy_log.append_decisions([_build_row_key(type_name, row)], action)


def _build_row_key(type_name: str, row: Model) -> privacy_log.Key:
    key = [getattr(row, field) for field in GRANT_TYPES[type_name].key_fields]
    return build_log_key(_format_grant(type_name, key), privacy_log.get_site_id())


def _format_grant(type_name: str, key: list[Any]) -> str:
    return " ".join(map(str, [type_name, *key]))
