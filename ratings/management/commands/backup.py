from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from django.db import connection
from django.utils.translation import gettext as _

from ratings.exceptions import UserError
from ratings.management import base
from ratings.operations import migration_state
from ratings.operations.backups import archive


class Command(base.Command):
    help = "Write one archive of everything needed to restore the site. The site can keep running."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("file", type=Path, help="where to write it, such as carsite.zip")

    def handle(self, *, file: Path, **options: Any) -> None:
        file = file.resolve()
        if (file.exists() and not file.is_file()) or not file.parent.is_dir():
            message = _(
                "Cannot write a backup to %(file)s. Name a regular file in an existing directory."
            )
            raise UserError(message % {"file": file}, code="invalid_output_path")
        database = migration_state.describe_database(connection)
        if connection.vendor == "sqlite" and migration_state.get_postgresql_marker().exists():
            message = _(
                "This site last ran on PostgreSQL, but DATABASE_URL is not set, so the backup "
                "would hold old data. Give the site's settings, as in: "
                "carsite --env-file /etc/carsite.env backup FILE"
            )
            raise UserError(message, code="inactive_database")
        archive.write_archive(file)
        message = _("Saved the site in %(database)s to %(file)s")
        self.stdout.write(message % {"database": database, "file": file})
