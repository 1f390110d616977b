"""Applies to a backup what has been withdrawn since it was made: visibility, text and access.

The privacy log is the source. While the site's database is readable, its current state adds what
the log cannot see, such as changes made by SQL or by an earlier version.
"""

import secrets
from collections import Counter
from dataclasses import dataclass, field
from typing import Any

from django.conf import settings
from django.contrib.auth.models import User
from django.db import DEFAULT_DB_ALIAS
from django.utils import timezone

from ratings.db.batching import split_query_batches
from ratings.models import Invitation, NameAlias, Person, PrivacyDecision
from ratings.services import aliases, grants, privacy, privacy_log
from ratings.services.aliases import Kind, Reason
from ratings.services.privacy import Action, PublishedData, Subject
from ratings.services.privacy_log import Decision, Log, compute_digest

# It lists the grants that a restore dropped. They are not revoked, so a later one may return them.
DISPLACED_GRANTS_FILE_NAME = "set_aside"


@dataclass
class SiteState:
    """What a restore needs from the database that it replaces. Empty if that is unavailable."""

    is_same_site: bool = False
    log: Log = field(default_factory=dict)
    published: PublishedData = field(default_factory=lambda: PublishedData(set(), set()))
    person_names: dict[int, str] = field(default_factory=dict)
    # Former names and tombstones.
    aliases: list[NameAlias] = field(default_factory=list)
    # Those that the site has, and those that an earlier restore dropped.
    grants: set[str] = field(default_factory=set)
    accounts: list[User] = field(default_factory=list)
    invitations: list[Invitation] = field(default_factory=list)


def is_same_site(using: str) -> bool:
    """Return whether the backup `using` shares the site id or an account with the site."""
    site_markers, backup_markers = (
        {privacy_log.get_site_id(alias), *User.objects.using(alias).values_list("date_joined")}
        for alias in (DEFAULT_DB_ALIAS, using)
    )
    return bool(site_markers & backup_markers)


def load_site_state(using: str) -> SiteState:
    """Read the site's state, if the backup `using` is of the same site."""
    if not is_same_site(using):
        return SiteState()
    # A backup made by 0.1.0 on PostgreSQL lacks the site id.
    privacy_log.copy_site_id(DEFAULT_DB_ALIAS, using)
    log = privacy_log.load_from_table(PrivacyDecision.objects.all())
    hidden_keys = privacy.load_identity_keys(Person.objects.filter(hidden=True))
    unlogged_keys = hidden_keys - privacy.select_withdrawn(log, privacy.IDENTITY_SUBJECTS)
    file = settings.DATA_DIR / DISPLACED_GRANTS_FILE_NAME
    displaced_grants = file.read_text().splitlines() if file.exists() else []
    return SiteState(
        is_same_site=True,
        log=log | dict.fromkeys(unlogged_keys, Decision(Action.WITHDRAWN, timezone.now())),
        published=PublishedData.load(),
        person_names=dict(Person.objects.order_by().values_list("pk", "name")),
        aliases=list(
            NameAlias.objects.filter(kind=Kind.PERSON, reason__in=[Reason.RENAMED, Reason.DELETED])
        ),
        grants=load_all_grants(DEFAULT_DB_ALIAS) | set(displaced_grants),
        accounts=list(User.objects.only("date_joined", "password")),
        invitations=list(Invitation.objects.all()),
    )


def carry_over_log(site: SiteState, using: str) -> Log:
    """Merge the site's privacy log into the backup's; return the decisions that it lacked."""
    stored = privacy_log.load_from_table(PrivacyDecision.objects.using(using))
    from_file = privacy_log.read_file(privacy_log.get_site_id(using))
    decisions = [*stored.items(), *from_file, *site.log.items()]
    # The latest decision for each key wins.
    merged = dict(sorted(decisions, key=lambda item: item[1].decided_at))
    missing = {key: decision for key, decision in merged.items() if stored.get(key) != decision}
    privacy_log.save_to_table(missing, using)
    return missing


def apply_revocations(site: SiteState, log: Log, using: str) -> Counter[str]:
    """Modify the backup `using`. Count the grants by type, and "hidden", "renamed" and "note"."""
    people = Person.objects.using(using).order_by()
    hidden_count = people.filter(hidden=True).count()
    revoked_ids = _revoke_grants(site, log, using)
    counts = Counter({type_name: len(ids) for type_name, ids in revoked_ids.items()})
    privacy.hide_withdrawn_people(log, site.published.person_ids, using)
    # Version 0.1.0 recorded nothing when a member left, except by deleting their account.
    deleted_ids = {
        person_id
        for batch in split_query_batches(revoked_ids["account"])
        for person_id in people.filter(user__in=batch).values_list("pk", flat=True)
    }
    deleted_ids |= _carry_over_tombstones(site, log, using)
    for batch in split_query_batches(deleted_ids - site.published.person_ids):
        people.filter(pk__in=batch).update(hidden=True)
    counts["renamed"] = _replace_former_names(site, log, using)
    counts["note"] = privacy.erase_withdrawn_notes(log, site.published.notes, using)
    counts["hidden"] = people.filter(hidden=True).count() - hidden_count
    return counts


def _revoke_grants(site: SiteState, log: Log, using: str) -> dict[str, list[Any]]:
    """Return the primary keys of the affected rows, by grant type."""
    withdrawn, site_id = (
        privacy.select_withdrawn(log, [Subject.GRANT]),
        privacy_log.get_site_id(using),
    )

    def is_revoked(grant: str) -> bool:
        if site.is_same_site:
            return grant not in site.grants
        return grants.build_log_key(grant, site_id) in withdrawn

    revoked_ids = {}
    for type_name, (model, _key_fields, flag) in grants.GRANT_TYPES.items():
        stored = grants.load_grants(type_name, using)
        revoked_ids[type_name] = [pk for grant, pk in stored.items() if is_revoked(grant)]
        for batch in split_query_batches(revoked_ids[type_name]):
            rows = model._default_manager.using(using).filter(pk__in=batch)
            rows.update(**{flag: False}) if flag else rows.delete()
    for account in site.accounts:
        User.objects.using(using).filter(pk=account.pk, date_joined=account.date_joined).update(
            password=account.password
        )
    new_invitations = [Invitation(pk, secrets.token_hex(20)) for pk in revoked_ids["invitation"]]
    for invitation in site.invitations or new_invitations:
        invitation.save(using=using)
    return revoked_ids


def _carry_over_tombstones(site: SiteState, log: Log, using: str) -> set[int]:
    """Block the names deleted since from imports; return the ids of those that the backup has."""
    site_id, stored = privacy_log.get_site_id(using), NameAlias.objects.using(using)
    tombstones = [alias for alias in site.aliases if alias.reason == Reason.DELETED] + [
        NameAlias(kind=Kind.PERSON, reason=Reason.DELETED, key=key.identifier, secret=site_id)
        for key, decision in log.items()
        if key.subject == Subject.NAME and decision.action == Action.DELETED
    ]
    for tombstone in tombstones:
        tombstone.pk = None
    last_id = stored.order_by("pk").values_list("pk", flat=True).last() or 0
    stored.bulk_create(tombstones, ignore_conflicts=True)
    new_tombstones = stored.filter(pk__gt=last_id)
    names = dict(Person.objects.using(using).filter(is_sample=False).values_list("pk", "name"))
    person_ids = list(names)
    matches = aliases.match_aliases(new_tombstones, list(names.values()))
    # An import must update such a person, who stays hidden, without asking about a namesake.
    for batch in split_query_batches(alias.pk for alias in matches.values()):
        stored.filter(pk__in=batch).delete()
    return {person_ids[index] for index in matches}


def _replace_former_names(site: SiteState, log: Log, using: str) -> int:
    """Give renamed people their current name, or hide them if that is unknown or taken."""
    site_id, people = privacy_log.get_site_id(using), Person.objects.using(using)
    owner_ids = {
        key.identifier: key.owner_id for key in privacy.select_withdrawn(log, [Subject.FORMER_NAME])
    } | {
        compute_digest(alias.key, site_id): alias.person_id
        for alias in site.aliases
        if alias.person_id
    }
    renamed_count = 0
    for person in list(people.filter(is_sample=False).only("name", "key")) if owner_ids else []:
        owner_id = owner_ids.get(compute_digest(person.key, site_id))
        name = site.person_names.get(person.pk) or site.person_names.get(owner_id or 0)
        if not owner_id or name == person.name:
            continue
        row = people.filter(pk=person.pk)
        if name and not people.filter_by_name(name).exclude(pk=person.pk).exists():
            renamed_count += row.update(name=name)
            old_name, person.name = person.name, name
            aliases.create_alias(person, old_name, Reason.RENAMED)
        else:
            row.update(hidden=True)
    return renamed_count


def load_all_grants(using: str) -> set[str]:
    return {grant for name in grants.GRANT_TYPES for grant in grants.load_grants(name, using)}
