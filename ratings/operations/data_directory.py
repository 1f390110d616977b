"""The files in the data directory: their names, their protection and their owner."""

import os
import re
import shutil
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import NamedTuple

from django.conf import settings
from django.core.management import CommandError
from django.db import connection
from django.utils import timezone
from django.utils.translation import gettext as _

from ratings.constants import BACKUP_RETENTION_DAYS

BACKUP_NAME_PATTERN = re.compile(
    r"(?P<origin>daily|manual|uploaded|before-restore|before-migration)"
    r"-(?P<time>\d{4}-\d\d-\d\d|\d{8}-\d{6})(-\d{6})?(\.zip|\.sqlite3)?"
)
PROTECTED_FILE_NAMES = ["secret_key", "privacy_log", "set_aside", "on_postgresql"]
# Some file systems round modification times down to this many seconds.
MTIME_RESOLUTION_SECONDS = 2


class StoredBackup(NamedTuple):
    """A file in `backups/` that the site wrote, or a directory that holds a damaged database."""

    # From the file name, which decides retention. For a daily backup it is midnight UTC.
    created_at: datetime
    origin: str
    path: Path
    modified_at: datetime
    byte_count: int


def get_backup_directory() -> Path:
    return Path(settings.DATA_DIR, "backups")


def build_backup_path(origin: str, extension: str = "") -> Path:
    """Return a new path in the backup directory, and create that directory."""
    get_backup_directory().mkdir(mode=0o700, exist_ok=True)
    time_format = "%Y-%m-%d" if origin == "daily" else "%Y%m%d-%H%M%S-%f"
    return get_backup_directory() / f"{origin}-{timezone.now():{time_format}}{extension}"


def list_backups() -> list[StoredBackup]:
    """Return the stored backups, newest first. Files with other names are not the site's."""
    backups = []
    for path in get_backup_directory().glob("*"):
        if match := BACKUP_NAME_PATTERN.fullmatch(path.name):
            with suppress(ValueError, OSError):
                status = path.stat()
                modified_at = datetime.fromtimestamp(status.st_mtime, UTC)
                created_at = datetime.fromisoformat(match["time"]).replace(tzinfo=UTC)
                backups.append(
                    StoredBackup(created_at, match["origin"], path, modified_at, status.st_size)
                )
    return sorted(backups, reverse=True)


def delete_expired_backups() -> None:
    """Delete the backups that have reached `BACKUP_RETENTION_DAYS`, except the last daily one."""
    backups = list_backups()
    last_daily = next((backup for backup in backups if backup.origin == "daily"), None)
    cutoff = timezone.now() - timedelta(days=BACKUP_RETENTION_DAYS)
    for backup in backups:
        if backup.created_at <= cutoff and backup != last_daily:
            with suppress(FileNotFoundError):
                shutil.rmtree(backup.path) if backup.path.is_dir() else backup.path.unlink()


def reject_site_file(path: Path) -> None:
    """Raise `CommandError` if `path` is one of the site's own files, or a link to one."""
    # A PostgreSQL site may still have the SQLite file that it was moved from.
    databases = {settings.DATA_DIR / "carsite.sqlite3"}
    if connection.vendor == "sqlite":
        databases.add(connection.settings_dict["NAME"])
    suffixes = ("", "-wal", "-shm", "-journal")
    for file in [
        *(Path(f"{database}{suffix}") for database in databases for suffix in suffixes),
        *(settings.DATA_DIR / name for name in PROTECTED_FILE_NAMES),
        *get_backup_directory().glob("before-*"),
        *get_backup_directory().glob("before-*/*"),
    ]:
        is_same_file = path.exists() and file.exists() and path.samefile(file)
        if is_same_file or path.resolve() == file.resolve():
            message = _("%(file)s is one of the site's own files. Name a new file instead.")
            raise CommandError(message % {"file": path})


@contextmanager
def transfer_new_files(directory: Path, since: float) -> Iterator[None]:
    """Under root, `chown` the files modified after the timestamp `since` to `directory`'s owner."""
    _change_owner(directory, since)
    try:
        yield
    finally:
        _change_owner(directory, since)


def _change_owner(directory: Path, since: float) -> None:
    if os.geteuid() != 0 or (owner := directory.stat()).st_uid == 0:
        return
    # That user controls the directory, so symbolic and hard links in it are not followed.
    for _path, directory_names, file_names, parent_fd in os.fwalk(directory):
        for name in directory_names + file_names:
            with suppress(FileNotFoundError):
                status = os.lstat(name, dir_fd=parent_fd)
                is_hard_link = status.st_nlink > 1 and not stat.S_ISDIR(status.st_mode)
                is_recent = status.st_mtime >= since - MTIME_RESOLUTION_SECONDS
                if status.st_uid == 0 and is_recent and not is_hard_link:
                    os.chown(
                        name, owner.st_uid, owner.st_gid, dir_fd=parent_fd, follow_symlinks=False
                    )
