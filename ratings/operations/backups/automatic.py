"""The daily backup, its retention, and its status for the admin."""

import hashlib
from contextlib import suppress
from datetime import date, datetime
from pathlib import Path
from typing import NamedTuple

from django.conf import settings
from django.db import connection
from django.utils import timezone

from ratings.operations import data_directory
from ratings.operations.backups import archive, postgresql, sqlite
from ratings.utils.filesystem import delete_orphaned_directories

DAILY_BACKUP_COUNT = 7
WEEKLY_BACKUP_COUNT = 4
# Free space that a backup leaves for the site's own writes.
RESERVED_BYTES = 100 * 10**6
ERROR_FILE_NAME = "backup_error"


class BackupStatus(NamedTuple):
    last_backup_at: datetime | None
    # The message of the last automatic backup, if that failed.
    error: str | None


class DailyBackup:
    """Writes `daily-DATE.zip` once a day, unless the data is the same as at its last backup."""

    def __init__(self) -> None:
        self.checked_on: date | None = None
        self.data_digest = b""

    def run(self) -> None:
        try:
            _delete_obsolete_files()
            if self.checked_on != (today := timezone.now().date()):
                self._write_if_changed()
                self.checked_on = today
                _delete_obsolete_files()
        except Exception as error:
            with suppress(OSError):
                (settings.DATA_DIR / ERROR_FILE_NAME).write_text(str(error))
            raise
        (settings.DATA_DIR / ERROR_FILE_NAME).unlink(missing_ok=True)

    def _write_if_changed(self) -> None:
        file = data_directory.build_backup_path("daily", ".zip")
        if not file.exists():
            require_backup_space()
            with archive.create_snapshot(file.parent) as snapshot:
                digest = _compute_data_digest(snapshot)
                if digest != self.data_digest or not _list_daily_backups():
                    archive.pack_snapshot(snapshot, file)
            self.data_digest = digest


run_daily_backup = DailyBackup().run


def get_backup_status() -> BackupStatus:
    error = None
    with suppress(OSError):
        error = (settings.DATA_DIR / ERROR_FILE_NAME).read_text()
    backups = data_directory.list_backups()
    times = [backup.modified_at for backup in backups if backup.origin in ("daily", "manual")]
    return BackupStatus(max(times, default=None), error)


def require_backup_space() -> None:
    """A backup needs space for a copy of the database and for its archive."""
    if connection.vendor == "sqlite":
        query = "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size"
    else:
        query = "SELECT pg_database_size(current_database())"
    with connection.cursor() as cursor:
        cursor.execute(query)
        archive.require_free_space(2 * cursor.fetchone()[0] + RESERVED_BYTES)


def _delete_obsolete_files() -> None:
    for directory in settings.DATA_DIR, data_directory.get_backup_directory():
        # This prefix also matches the temporary directories of earlier versions.
        delete_orphaned_directories(directory, ".carsite-")
    data_directory.delete_expired_backups()
    older = _list_daily_backups()[DAILY_BACKUP_COUNT:]
    # The list is newest first, so each week maps to its earliest backup.
    by_week = {f"{backup.created_at:%G-%V}": backup for backup in older}
    for backup in set(older) - set(list(by_week.values())[:WEEKLY_BACKUP_COUNT]):
        backup.path.unlink(missing_ok=True)


def _list_daily_backups() -> list[data_directory.StoredBackup]:
    return [backup for backup in data_directory.list_backups() if backup.origin == "daily"]


def _compute_data_digest(snapshot: Path) -> bytes:
    digest = hashlib.sha256()
    with sqlite.open_database(snapshot) as database:
        for table in sorted(set(database.introspection.table_names()) - postgresql.EXCLUDED_TABLES):
            for row in database.connection.execute(f'SELECT * FROM "{table}" ORDER BY 1'):
                digest.update(repr((table, row)).encode())
    return digest.digest()
