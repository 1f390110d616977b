"""The backup format: a zip archive of a manifest, the secret key and a SQLite database."""

import json
import shutil
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path, PurePosixPath
from typing import NamedTuple
from zipfile import ZIP_DEFLATED, BadZipFile, ZipFile

from django.conf import settings
from django.core.management import call_command
from django.core.management.commands import migrate
from django.db import DatabaseError, connection
from django.db.backends.sqlite3.base import DatabaseWrapper
from django.template.defaultfilters import filesizeformat
from django.utils import timezone
from django.utils.translation import gettext as _

from ratings.constants import MIN_SECRET_KEY_LENGTH
from ratings.db.errors import is_corruption_error
from ratings.exceptions import UserError
from ratings.operations import migration_state
from ratings.operations.backups import postgresql, sqlite
from ratings.utils.filesystem import create_temporary_directory, write_atomically

FORMAT_VERSION = 1
MANIFEST_MEMBER, KEY_MEMBER, DATABASE_MEMBER = "manifest.json", "secret_key", "carsite.sqlite3"
MAX_TEXT_MEMBER_BYTES = 65536
SQLITE_SIGNATURE = b"SQLite format 3\0"
# What zipfile, zlib and json raise for a damaged file or another format.
FORMAT_ERRORS = (BadZipFile, zlib.error, EOFError, KeyError, RuntimeError, TypeError, ValueError)


class ArchiveContents(NamedTuple):
    # A temporary copy, migrated to the current schema.
    database: DatabaseWrapper
    secret_key: str


def write_archive(file: Path) -> None:
    with create_snapshot(file.parent) as snapshot:
        pack_snapshot(snapshot, file)


@contextmanager
def create_snapshot(parent: Path) -> Iterator[Path]:
    """Yield a temporary SQLite copy of the site under `parent`, without blocking writers."""
    if not migration_state.is_initialized(connection):
        message = _("There is no site in %(database)s. Check CARSITE_DATA_DIR and DATABASE_URL.")
        database = migration_state.describe_database(connection)
        raise UserError(message % {"database": database}, code="no_site")
    with create_temporary_directory(parent) as directory:
        snapshot = directory / DATABASE_MEMBER
        if connection.vendor == "sqlite":
            sqlite.copy_database(sqlite.get_database_file(), snapshot)
        else:
            postgresql.export_database(snapshot)
        snapshot.chmod(0o600)
        yield snapshot


def pack_snapshot(snapshot: Path, file: Path) -> None:
    manifest = {"format": FORMAT_VERSION, "made_at": timezone.now().isoformat(timespec="seconds")}
    with (
        write_atomically(file) as temporary_path,
        ZipFile(temporary_path, "w", ZIP_DEFLATED, compresslevel=1) as archive,
    ):
        archive.writestr(MANIFEST_MEMBER, json.dumps(manifest))
        archive.writestr(KEY_MEMBER, settings.SECRET_KEY)
        archive.write(snapshot, DATABASE_MEMBER)


@contextmanager
def open_archive(file: Path) -> Iterator[ArchiveContents]:
    """Copy, validate and migrate `file`, which is an archive or a SQLite database."""
    with create_temporary_directory(settings.DATA_DIR) as directory:
        copy = directory / DATABASE_MEMBER
        with _report_damage(file):
            secret_key = (_copy_database if is_database(file) else _extract_archive)(file, copy)
            _validate_database(copy)
        # Migrations that rewrite sessions read the key from the connection's settings.
        with sqlite.open_database(copy, SECRET_KEY=secret_key) as database:
            if migration_state.has_pending_migrations(database):
                call_command(migrate.Command(), database=database.alias, verbosity=0)
            yield ArchiveContents(database, secret_key)


def is_database(file: Path) -> bool:
    with file.open("rb") as stream:
        return stream.read(len(SQLITE_SIGNATURE)) == SQLITE_SIGNATURE


def require_free_space(byte_count: int) -> None:
    free_bytes = shutil.disk_usage(settings.DATA_DIR).free
    if byte_count > free_bytes:
        message = _("%(directory)s has %(free)s of free space; %(required)s is required.")
        sizes = {"free": filesizeformat(free_bytes), "required": filesizeformat(byte_count)}
        raise UserError(message % {"directory": settings.DATA_DIR, **sizes}, code="disk_full")


def _copy_database(file: Path, target: Path) -> str:
    """Copy the files as bytes: SQLite cannot open a WAL database in a read-only directory."""
    require_free_space(file.stat().st_size)
    shutil.copyfile(file, target)
    with suppress(FileNotFoundError):
        shutil.copyfile(f"{file.resolve()}-wal", f"{target}-wal")
    return str(settings.SECRET_KEY)


def _extract_archive(file: Path, target: Path) -> str:
    """Extract the database to `target`, and return the secret key."""
    with ZipFile(file) as archive:
        # An archive that was unpacked and zipped again has its members inside a directory.
        members = {PurePosixPath(member.filename).name: member for member in archive.infolist()}
        if any(
            member.header_offset < 0 or member.compress_type > ZIP_DEFLATED
            for member in members.values()
        ):
            raise BadZipFile

        def read_text(name: str) -> str:
            with archive.open(members[name]) as stream:
                return stream.read(MAX_TEXT_MEMBER_BYTES).decode().strip()

        if json.loads(read_text(MANIFEST_MEMBER))["format"] > FORMAT_VERSION:
            raise migration_state.build_newer_version_error()
        require_free_space(members[DATABASE_MEMBER].file_size)
        with archive.open(members[DATABASE_MEMBER]) as source, target.open("wb") as output:
            shutil.copyfileobj(source, output)
        secret_key = read_text(KEY_MEMBER)
    if len(secret_key) < MIN_SECRET_KEY_LENGTH:
        raise BadZipFile
    return secret_key


def _validate_database(file: Path) -> None:
    byte_count = file.stat().st_size
    with sqlite.open_database(file) as database:
        (page_size,) = database.connection.execute("PRAGMA page_size").fetchone()
        (result,) = database.connection.execute("PRAGMA quick_check(1)").fetchone()
        # SQLite detects missing pages, but reads the end of a truncated last page as zeros.
        if byte_count % page_size or result != "ok" or not migration_state.is_initialized(database):
            raise BadZipFile


@contextmanager
def _report_damage(file: Path) -> Iterator[None]:
    try:
        yield
    except (*FORMAT_ERRORS, DatabaseError) as error:
        if isinstance(error, DatabaseError) and not is_corruption_error(error):
            raise
        message = _(
            "The file %(file)s is damaged, or is not a carsite backup. Nothing was changed."
        )
        raise UserError(message % {"file": file.name}, code="invalid_backup") from error
