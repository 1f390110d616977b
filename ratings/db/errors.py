"""Classification of SQLite and PostgreSQL errors."""

from django.db import Error, IntegrityError
from django.utils.translation import gettext as _

# SQLite's primary result codes and PostgreSQL's SQLSTATEs.
BUSY_CODES = {5, 6, "40001", "40P01", "55P03"}
DISK_FULL_CODES = {10, 13, "53100"}
CORRUPTION_CODES = {11, 26, "XX001", "XX002"}
UNDEFINED_TABLE_CODE = "42P01"


def is_corruption_error(error: Error) -> bool:
    return _get_error_code(error) in CORRUPTION_CODES


def explain_database_error(error: Error) -> str:
    code = _get_error_code(error)
    if isinstance(error, IntegrityError):
        return _("The same data changed at the same moment, so nothing was saved. Try again.")
    if is_corruption_error(error):
        return _("The database is damaged. Bring back a backup with the restore command.")
    if code in BUSY_CODES:
        return _("The database is busy with other work, so nothing was saved. Try again shortly.")
    if code in DISK_FULL_CODES:
        return _("The disk is full or failing, so nothing was saved. Free some space and retry.")
    if code == UNDEFINED_TABLE_CODE or "no such table" in str(error):
        return _("The database is not set up yet. Run the migrate command, or start the site.")
    return _("The database did not answer as it should. Check that it is running, and try again.")


def _get_error_code(error: Error) -> int | str:
    cause = error.__cause__
    return getattr(cause, "sqlstate", None) or getattr(cause, "sqlite_errorcode", 0) & 0xFF
