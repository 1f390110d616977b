from typing import Any

from django.core.management import CommandError
from django.core.management.commands import migrate
from django.db import connections
from django.utils.translation import gettext as _

from ratings.operations.backups import sqlite
from ratings.operations.data_directory import build_backup_path
from ratings.operations.migration_state import (
    load_migration_keys,
    lock_schema,
    run_in_schema_transaction,
)
from ratings.utils.filesystem import write_atomically


class Command(migrate.Command):
    """Django's `migrate`, under a lock, in one transaction, and after a safety copy."""

    def handle(self, *args: Any, **options: Any) -> None:
        self.database = connections[options["database"]]
        with lock_schema(self.database):
            if not (options["plan"] or options["check_unapplied"]):
                try:
                    self.save_safety_copy()
                except OSError as error:
                    raise CommandError(error) from error
            with run_in_schema_transaction(self.database):
                super().handle(*args, **options)

    def save_safety_copy(self) -> None:
        applied, available = load_migration_keys(self.database)
        if self.database.vendor == "sqlite" and applied and available - applied:
            copy = build_backup_path("before-migration", ".sqlite3")
            with write_atomically(copy) as temporary_path:
                sqlite.copy_database(self.database.settings_dict["NAME"], temporary_path)
            message = _("Saved the database as it was before this upgrade: %(file)s")
            self.stderr.write(message % {"file": copy}, style_func=str)

    def migration_progress_callback(self, action: str, *args: Any, **kwargs: Any) -> None:
        if action.endswith("apply_success") and self.database.vendor == "postgresql":
            # PostgreSQL cannot alter a table that has pending deferred constraint checks.
            self.database.check_constraints()
        super().migration_progress_callback(action, *args, **kwargs)
