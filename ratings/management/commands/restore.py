import sys
from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from django.conf import settings
from django.db import connection
from django.utils.translation import gettext as _

from ratings.exceptions import UserError
from ratings.management import base
from ratings.operations.backups.archive import open_archive
from ratings.operations.backups.restore import RestoreReport, preview_restore, restore_backup
from ratings.operations.migration_state import describe_database


class Command(base.Command):
    help = "Replace all the site's data with a backup's, and save what is replaced."
    reads_own_files = True

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("file", type=Path, help="a backup, or a copy of the SQLite database")
        parser.add_argument(
            "--noinput", "--no-input", action="store_false", dest="interactive", help="do not ask"
        )
        parser.add_argument(
            "--as-is",
            action="store_true",
            help="also bring back what was revoked, and show people who have since hidden or left",
        )

    def handle(self, *, file: Path, interactive: bool, as_is: bool, **options: Any) -> None:
        with open_archive(file) as backup:
            if interactive:
                self.require_confirmation(preview_restore(backup, as_is=as_is))
            report = restore_backup(backup, as_is=as_is)
        summary = "\n".join([report.format_contents(), *report.format_revocations()])
        self.stdout.write(_("Restored %(file)s. %(summary)s") % {"file": file, "summary": summary})
        if report.safety_copy:
            message = _("What it replaced is saved in %(file)s")
            self.stdout.write(message % {"file": report.safety_copy})
        if not report.keeps_credentials and backup.secret_key != settings.SECRET_KEY:
            message = _(
                "The backup's secret key is now in %(file)s. To keep members signed in, restart "
                "the site if it is running, and put that key in CARSITE_SECRET_KEY if you set it."
            )
            self.print_notice(message % {"file": settings.SECRET_KEY_FILE})

    def require_confirmation(self, report: RestoreReport) -> None:
        lines = [report.format_contents(), report.format_loss(), *report.format_revocations()]
        question = _(
            "The backup is valid. %(summary)s\n"
            "It will replace everything in %(database)s. Type yes to continue:"
        )
        values = {"summary": "\n".join(lines), "database": describe_database(connection)}
        self.print_notice(question % values)
        if sys.stdin.readline().strip().lower() not in ("y", "yes", "да"):
            message = _("Nothing was changed. Answer yes, or use --noinput, to restore.")
            raise UserError(message, code="not_confirmed")
