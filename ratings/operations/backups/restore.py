"""Replaces the site's data with a backup's in one transaction, after saving a safety copy."""

import heapq
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import groupby
from pathlib import Path

from django.conf import settings
from django.core.management import call_command
from django.db import DatabaseError, connection, transaction
from django.db.backends.sqlite3.base import DatabaseWrapper
from django.db.models import Max
from django.utils.translation import gettext as _

from ratings.db.errors import is_corruption_error
from ratings.models import SCALED_SCORE, Car, Neighbours, Person, PrivacyDecision, Rating, triggers
from ratings.operations import data_directory, migration_state
from ratings.operations.backups import archive, postgresql, revocations, sqlite
from ratings.operations.backups.revocations import SiteState
from ratings.utils.filesystem import write_atomically


@dataclass
class RestoreReport:
    # The backup's numbers of "people", "cars" and "ratings".
    row_counts: dict[str, int]
    # Whether the site's current passwords and secret key take precedence over the backup's.
    keeps_credentials: bool = False
    # The site's ratings that the backup lacks or scores differently.
    lost_rating_count: int = 0
    revocation_counts: Counter[str] = field(default_factory=Counter)
    safety_copy: Path | None = None

    def format_contents(self) -> str:
        return _("People: %(people)d. Cars: %(cars)d. Ratings: %(ratings)d.") % self.row_counts

    def format_loss(self) -> str:
        message = _(
            "Ratings on the site that the backup does not have, and that will go: %(count)d."
        )
        return message % {"count": self.lost_rating_count}

    def format_revocations(self) -> list[str]:
        labels = {
            "hidden": _("People who come back hidden, to respect a later decision"),
            "renamed": _("People who keep their new name"),
            "note": _("Notes that stay withdrawn"),
            "token": _("API tokens that stay revoked"),
            "link": _("Personal links that stay revoked"),
            "account": _("Accounts that come back inactive"),
        }
        counts = self.revocation_counts
        lines = [f"{label}: {counts[key]}." for key, label in labels.items() if counts[key]]
        if self.keeps_credentials:
            return [*lines, _("Passwords stay as they are now, and revoked access stays revoked.")]
        return [*lines, _("Accounts and passwords follow the backup.")]


def preview_restore(backup: archive.ArchiveContents, *, as_is: bool = False) -> RestoreReport:
    """Report what `restore_backup` would do now, and change nothing."""
    using, report, site = backup.database.alias, _build_report(backup, as_is), SiteState()
    with transaction.atomic(using):
        with _suppress_corruption():
            if _is_site_initialized():
                report.lost_rating_count = _count_lost_ratings(using)
                if not _is_site_outdated():
                    site = revocations.load_site_state(using)
        report.revocation_counts = _prepare_backup(backup.database, site, as_is)
        transaction.set_rollback(True, using)
    return report


def restore_backup(
    backup: archive.ArchiveContents, *, as_is: bool = False, keep_secret_key: bool = False
) -> RestoreReport:
    """Restore `backup`. With `as_is`, what has been withdrawn since it was made returns too."""
    source, report = backup.database, _build_report(backup, as_is)
    displaced_grants = set[str]()
    # This renews the revisions, which makes every running worker reload.
    triggers.install_triggers(source)
    Neighbours.objects.using(source.alias).delete()

    def prepare_under_lock(is_site_readable: bool) -> None:
        site = SiteState()
        if is_site_readable:
            site = revocations.load_site_state(source.alias)
            if connection.vendor == "sqlite":
                sqlite.advance_sequences(source, sqlite.read_sequences(connection))
            report.safety_copy = data_directory.build_backup_path("before-restore", ".zip")
            archive.write_archive(report.safety_copy)
        with transaction.atomic(source.alias):
            report.revocation_counts = _prepare_backup(source, site, as_is)
        displaced_grants.update(site.grants - revocations.load_all_grants(source.alias))

    # The key is written first, so that a full disk cannot separate it from its data.
    with write_atomically(settings.SECRET_KEY_FILE) as key_file:
        is_key_kept = keep_secret_key or report.keeps_credentials
        key_file.write_text(f"{settings.SECRET_KEY if is_key_kept else backup.secret_key}\n")
        if connection.vendor == "sqlite":
            _replace_sqlite(source, prepare_under_lock, report)
        else:
            is_initialized = _is_site_initialized()
            if migration_state.has_pending_migrations(connection):
                call_command("migrate", verbosity=0)
            postgresql.overwrite_database(source, lambda: prepare_under_lock(is_initialized))
    with write_atomically(settings.DATA_DIR / revocations.DISPLACED_GRANTS_FILE_NAME) as file:
        file.write_text("\n".join(displaced_grants))
    migration_state.mark_active_database(connection)
    return report


def _replace_sqlite(
    source: DatabaseWrapper, prepare: Callable[[bool], None], report: RestoreReport
) -> None:
    with _suppress_corruption():
        if _is_site_initialized():
            if _is_site_outdated():
                call_command("migrate", verbosity=0)
            with migration_state.lock_schema(connection):
                sqlite.overwrite_database(source, lambda: prepare(True))
            return
    with migration_state.lock_schema(connection):
        report.safety_copy = _quarantine_database()
        sqlite.overwrite_database(source, lambda: prepare(False))


def _quarantine_database() -> Path | None:
    """Move an unusable SQLite database into a new directory, and leave an empty file."""
    connection.close()
    database, directory = (
        sqlite.get_database_file(),
        data_directory.build_backup_path("before-restore"),
    )
    for file in (Path(f"{database}{suffix}") for suffix in ("", "-wal", "-shm")):
        if file.exists() and file.stat().st_size:
            directory.mkdir(mode=0o700, exist_ok=True)
            file.rename(directory / file.name)
    database.touch(0o600)
    return directory if directory.exists() else None


def _prepare_backup(source: DatabaseWrapper, site: SiteState, as_is: bool) -> Counter[str]:
    """Carry the privacy log over to `source` and, unless `as_is`, apply it."""
    log = revocations.carry_over_log(site, source.alias)
    # The log identifies people by id, so those ids must not be allocated again.
    last_id = PrivacyDecision.objects.using(source.alias).aggregate(id=Max("owner_id", default=0))
    sqlite.advance_sequences(source, {Person._meta.db_table: last_id["id"]})
    return Counter() if as_is else revocations.apply_revocations(site, log, source.alias)


def _build_report(backup: archive.ArchiveContents, as_is: bool) -> RestoreReport:
    using, models = backup.database.alias, {"people": Person, "cars": Car, "ratings": Rating}
    report = RestoreReport(
        {key: model._default_manager.using(using).count() for key, model in models.items()}
    )
    with _suppress_corruption():
        report.keeps_credentials = (
            not as_is and _is_site_initialized() and revocations.is_same_site(using)
        )
    return report


def _count_lost_ratings(using: str) -> int:
    if not revocations.is_same_site(using):
        return Rating.objects.count()
    rows = Rating.objects.order_by("person_id", "car_id").values_list("person", "car", SCALED_SCORE)
    # The size of the union of two sorted streams, in constant memory.
    union = groupby(heapq.merge(rows.iterator(), rows.using(using).iterator()))
    return sum(1 for _row in union) - rows.using(using).count()


def _is_site_initialized() -> bool:
    return not sqlite.is_database_file_empty() and migration_state.is_initialized(connection)


def _is_site_outdated() -> bool:
    """Unlike `has_pending_migrations`, it accepts a newer schema, so that a downgrade works."""
    applied, available = migration_state.load_migration_keys(connection)
    return applied < available


@contextmanager
def _suppress_corruption() -> Iterator[None]:
    try:
        yield
    except DatabaseError as error:
        if not is_corruption_error(error):
            raise
